"""Each way in which a job can end gives one reason and the right status. Job.end() checks that no process is left."""

import os
import re
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import MPIEXEC, Case, Job, Result, run, succeed, wait_for

LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
STAY = "echo ready $PMI_RANK $$; while :; do sleep 1; done"


class Endings(Case):
    def assert_blames(self, result: Result, status: int, reason: str) -> None:
        self.assert_ended(result, status, f"mpiexec: {reason}")
        self.assertEqual(result.errors.replace("mpiexec: where the ranks are", "").count("mpiexec:"), 1, result)

    def test_a_killed_rank_is_named_and_not_those_that_lost_it(self) -> None:
        job = Job(MPIEXEC, "-n", 4, "./rank", "wait")
        os.kill(job.ready(4)[3], signal.SIGKILL)
        self.assert_blames(job.end(), 137, r"rank 3 \(pid \d+\) was killed by signal 9")

    def test_ranks_whose_connections_break_leave_the_last_word_to_mpiexec(self) -> None:
        job = Job(MPIEXEC, "--mca", "btl", "self,tcp", "-n", 4, "./rank", "wait")
        os.kill(job.ready(4)[1], signal.SIGKILL)
        self.assert_ended(job.end(), 137, r"\Ampiexec: rank 1 .* signal 9 .*\n\Z")

    def test_a_rank_is_missed_behind_a_wrapper_that_goes_on(self) -> None:
        unreaped = '"$@" & exec sleep 600'
        for wrapper in (unreaped, '"$@"; sleep 600', './rank > /dev/null; "$@"; sleep 600'):
            with self.subTest(wrapper):
                # Before Linux 6.15, a process that has been reaped leaves no cause behind.
                knows_why = wrapper == unreaped or LINUX >= (6, 15)
                unknown = (1, r"rank 1 \(pid \d+\) ended without calling MPI_Finalize")
                command = (MPIEXEC, "-n", 3, "sh", "-c", wrapper, "sh", "./rank")
                job = Job(*command, "wait")
                pid = job.ready(3)[1]
                os.kill(pid, signal.SIGKILL)
                killed = (137, rf"rank 1 \(pid {pid}\) was killed by signal 9")
                self.assert_blames(job.end(), *(killed if knows_why else unknown))
                left = (5, "rank 1 exited with code 5 without")
                self.assert_blames(run(*command, "leave", 5), *(left if knows_why else unknown))

    def test_a_wrapper_may_go_on_after_its_program_has_finalized(self) -> None:
        self.assertEqual(succeed(MPIEXEC, "-n", 2, "sh", "-c", "./rank >&2; sleep 0.3; echo more").output, "more\n" * 2)

    def test_an_abort_gives_its_code_and_keeps_unflushed_output(self) -> None:
        for code, status in ((7, 7), (0, 0), (256, 1), (-1, 255)):
            with self.subTest(code):
                result = run(MPIEXEC, "-n", 3, "./rank", "abort", code)
                self.assert_blames(result, status, f"rank 1 aborted the job with code {code}")
                self.assertEqual(result.output, "last words\n")

    def test_leaving_without_finalize_is_a_failure(self) -> None:
        for code, status in ((0, 1), (5, 5)):
            with self.subTest(code):
                result = run(MPIEXEC, "-n", 3, "./rank", "leave", code)
                self.assert_blames(result, status, "rank 1 exited .* without calling MPI_Finalize")

    def test_leaving_before_init_ends_those_that_wait_there(self) -> None:
        for leaver, waiter in (("true", "sleep 0.2; ./rank"), ("sleep 0.2", "./rank")):
            result = run(MPIEXEC, "-n", 2, "sh", "-c", waiter, ":", "-n", 1, "sh", "-c", leaver)
            self.assert_blames(result, 1, "rank 2 exited without calling MPI_Init")

    def test_programs_that_never_call_mpi_may_end_when_they_like(self) -> None:
        self.assertEqual(succeed(MPIEXEC, "-n", 1, "true", ":", "-n", 1, "sh", "-c", "sleep 0.3; echo late").output,
                         "late\n")

    def test_a_first_message_that_is_never_received_is_no_failure(self) -> None:
        one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]  # so that the sender ends first
        for _ in range(5):
            self.assertEqual(run(*one_core, MPIEXEC, "-n", 2, "./rank", "unreceived").status, 0)

    def test_a_failure_before_init_ends_the_job(self) -> None:
        result = run(MPIEXEC, "-n", 1, "sleep", 600, ":", "-n", 1, "sh", "-c", "echo why; exit 3")
        self.assert_blames(result, 3, "rank 1 exited with code 3")
        self.assertEqual(result.output, "why\n")

    def test_a_failure_after_finalize_lets_the_others_finish(self) -> None:
        result = run(MPIEXEC, "-n", 2, "./rank", "fail-late", 4)
        self.assert_blames(result, 4, "rank 1 exited with code 4")
        self.assertEqual(result.output, "results saved\n")

    def test_a_program_that_cannot_start_is_reported_once(self) -> None:
        self.assert_blames(run(MPIEXEC, "-n", 4, "absent"), 127, "cannot start absent: No such file")
        self.assert_blames(run(MPIEXEC, "-n", 4, "/dev/null"), 126, "cannot start /dev/null: Permission denied")

    def test_a_signal_is_passed_on_and_then_ends_mpiexec(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number):
                script = f"trap 'echo caught; exit' {number.value}; {STAY}"
                job = Job("env", "--default-signal", MPIEXEC, "-n", 2, "sh", "-c", script)
                job.ready(2)
                job.process.send_signal(number)
                result = job.end()
                self.assert_blames(result, -number, f"the job was ended by signal {number.value}")
                self.assertEqual(result.output, "caught\n" * 2)

    def test_ranks_that_ignore_the_signal_are_killed(self) -> None:
        job = Job(MPIEXEC, "-n", 2, "sh", "-c", f"trap '' TERM; {STAY}")
        job.ready(2)
        job.process.terminate()
        self.assertEqual(job.end().status, -signal.SIGTERM)

    def test_a_user_signal_reaches_the_ranks_and_an_ignored_one_nobody(self) -> None:
        job = Job("env", "--ignore-signal=HUP", MPIEXEC, "-n", 2, "sh", "-c", f"trap 'exit 0' USR1; {STAY}")
        job.ready(2)
        job.process.send_signal(signal.SIGHUP)
        job.process.send_signal(signal.SIGUSR1)
        self.assertEqual(job.end().status, 0)

    def test_ctrl_z_stops_the_ranks_and_they_go_on_afterwards(self) -> None:
        job = Job("env", "--default-signal", MPIEXEC, "--mca", "pml", "dr", "--mca", "btl", "self,tcp", "-n", 3,
                  "./rank", "stream")
        pids = [*job.ready(3), job.process.pid]
        job.process.send_signal(signal.SIGTSTP)
        wait_for(lambda: all(") T " in Path(f"/proc/{pid}/stat").read_text() for pid in pids))
        time.sleep(0.5)  # longer than dr waits for a rail
        Path("stop").touch()
        job.process.send_signal(signal.SIGCONT)
        self.assertEqual(job.end().status, 0)

    def test_a_killed_launcher_takes_its_ranks_along(self) -> None:
        for script in ("exec ./rank compute", "./rank compute; true", "setsid --wait ./rank compute; true",
                       f"sh -c '{STAY}'; true"):
            with self.subTest(script):
                job = Job(MPIEXEC, "-n", 2, "sh", "-c", script)
                job.ready(2)
                job.process.kill()
                self.assertEqual(job.end().status, -signal.SIGKILL)

    def test_what_a_rank_leaves_behind_is_ended_but_not_the_shells_own_filter(self) -> None:
        script = """exec "$0" -n 1 sh -c 'setsid sleep 600 >&- 2>&- & echo done' > >(tr a-z A-Z)"""
        self.assertEqual(succeed("bash", "-c", script, MPIEXEC).output, "DONE\n")

    def test_the_time_limit_ends_a_job_that_hangs(self) -> None:
        result = run(MPIEXEC, "--timeout", "0.5", "-n", 2, "./rank", "wait")
        self.assert_blames(result, 124, "the job reached its time limit of 0.5 s")

    def test_the_time_limit_holds_while_nobody_reads_the_output(self) -> None:
        unread, output = os.pipe()
        self.assert_blames(run(MPIEXEC, "--timeout", "0.3", "-n", 2, "yes", stdout=output), 124, "the job reached")
        os.close(unread)
        os.close(output)

    def test_output_that_cannot_be_written_ends_the_job(self) -> None:
        with open("/dev/full", "w") as full:
            self.assert_blames(run(MPIEXEC, "-n", 2, "yes", stdout=full), 1, "cannot write .*: No space left")
        with open("small", "w") as small:
            result = run("prlimit", "--fsize=1000", MPIEXEC, "-n", 2, "yes", stdout=small)
            self.assert_blames(result, 1, "cannot write .*: File too large")
        job = Job(MPIEXEC, "-n", 2, "yes")
        subprocess.run(["head", "-n1"], stdin=job.process.stdout, stdout=subprocess.DEVNULL, check=True)
        assert job.process.stdout
        job.process.stdout.close()
        job.process.stdout = None
        self.assertEqual(job.end().status, 128 + signal.SIGPIPE)

    def test_nonsense_on_the_start_up_socket_ends_the_job(self) -> None:
        for writer in ("echo hello", "echo cmd=abort exitcode=x", "echo cmd=put", "head -c 100000 /dev/zero",
                       "echo cmd=cannot_start status=1", "yes cmd=get_maxes"):
            with self.subTest(writer):
                result = run(MPIEXEC, "-n", 1, "bash", "-c", f"{writer} >&$PMI_FD; sleep 600")
                self.assert_blames(result, 1, "rank 0 .*start-up")

    def test_too_few_open_files_names_the_limit(self) -> None:
        self.assert_blames(run("prlimit", "--nofile=64", MPIEXEC, "-n", 32, "true"), 1, ".*ulimit -n")


if __name__ == "__main__":
    unittest.main()
