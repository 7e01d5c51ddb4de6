"""Jobs on hosts that are cramped, lose a cable, or lose a rank that the launcher does not miss."""

import os
import shutil
import signal
import unittest
from pathlib import Path

from hosts import TwoHosts, bytes_sent, plug, shell, start_job
from support import MPIEXEC, PREFIX, Case, Job, main_in_namespaces, ring_lines, run, succeed, wait_for

PLENTY = 4 << 20  # bytes: far more than probes take
# Keeps the launcher from seeing that its rank was killed.
HIDE_DEATH = ("sh", "-c", '"$@" || sleep 600', "sh")


def wait_for_traffic(link: str) -> None:
    before = bytes_sent(link)
    wait_for(lambda: bytes_sent(link) > before + PLENTY)


def is_connected(address: str) -> bool:
    return bool(shell(f"ip netns exec host0 ss --no-header --tcp state established dst {address}"))


class Cramped(Case):
    def test_a_job_needs_no_room_in_dev_shm(self) -> None:
        shell("mount -t tmpfs -o size=4k,nr_inodes=1 tiny /dev/shm")
        self.addCleanup(shell, "umount /dev/shm")
        self.assertEqual(succeed(MPIEXEC, "--mca", "btl", "self,sm", "-n", 8, "./rank").lines, ring_lines(8, 8))

    def test_a_limit_on_file_size_is_named_and_the_job_goes_on(self) -> None:
        result = succeed("prlimit", "--fsize=10000", MPIEXEC, "-n", 3, "./rank")
        self.assertEqual(result.lines, ring_lines(3, 3))
        self.assertIn("ulimit -f", result.errors)

    @unittest.skipIf(os.environ.get("WEFT_SANITIZE"), "UBSan opens a pipe to check an object's type")
    def test_ranks_that_run_out_of_files_name_the_limit(self) -> None:
        result = run(MPIEXEC, "--mca", "btl", "self,tcp", "-n", 16, "prlimit", "--nofile=12", "./rank")
        self.assertNotEqual(result.status, 0)
        self.assertIn("ulimit -n", result.errors)

    def test_many_ranks_share_one_core(self) -> None:
        result = succeed("taskset", "-c", min(os.sched_getaffinity(0)), MPIEXEC, "-n", 64, "./rank")
        self.assertEqual(result.lines, ring_lines(64, 64))

    def test_an_ordinary_user_can_use_every_local_transport(self) -> None:
        for part in ("bin", "lib"):  # the build tree may be in a private folder
            shutil.copytree(PREFIX / part, Path("prefix", part), symlinks=True)
        shell("chmod -R a+rX .")
        environment = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(self.folder / "prefix/lib")}
        for transport in ("sm", "tcp"):
            result = succeed("prefix/bin/mpiexec", "--mca", "btl", f"self,{transport}", "-n", 3, "./rank",
                             user=65534, group=65534, extra_groups=[], env=environment)
            self.assertEqual((result.lines, result.errors), (ring_lines(3, 3), ""))


class Failures(TwoHosts):
    def tearDown(self) -> None:
        Path("stop").unlink(missing_ok=True)

    def assert_death_is_an_error(self, job: Job, reason: str) -> None:
        os.kill(job.ready(2)[1], signal.SIGKILL)
        result = job.end()
        self.assertNotEqual(result.status, 0)
        self.assertRegex(result.errors, f"on rank 0: lost rank 1 on .*{reason}")

    def test_a_dead_neighbour_ends_a_wait(self) -> None:
        for scenario in ("wait", "wait-for-any"):
            with self.subTest(scenario):
                job = Job("mpiexec.hydra", "-n", 2, *HIDE_DEATH, "./rank", scenario)
                self.assert_death_is_an_error(job, "over sm: its process has ended")

    def test_a_dead_peer_on_another_host_ends_a_wait(self) -> None:
        self.plug_two()
        for pml in ("ob1", "uniq", "dr"):
            with self.subTest(pml):
                job = start_job(*HIDE_DEATH, "./rank", "wait", pml=pml, pml_dr_timeout="1s")
                self.assert_death_is_an_error(job, "tcp:(red|blue)")

    def test_ob1_hangs_up_every_rail_when_it_loses_one(self) -> None:
        self.plug_two()
        job = start_job("./rank", "survive", pml="ob1")
        try:
            job.ready(2)
            wait_for_traffic("blue")
            shell("ip netns exec host0 ss --kill --tcp dst 10.1.0.2")
            if is_connected("10.1.0.2"):
                self.skipTest("this kernel cannot kill a connection")
            wait_for(lambda: not is_connected("10.2.0.2"))
            self.assertIsNone(job.process.poll())
        finally:
            Path("stop").touch()
            job.end()

    def test_dr_leaves_a_rail_that_is_cut_and_uses_it_again_once_it_is_mended(self) -> None:
        self.plug_two()
        job = start_job("./rank", "stream", pml="dr")
        try:
            job.ready(2)
            wait_for_traffic("red")
            shell("ip -n host1 link set red down")
            for _ in range(3):  # more than can have been under way
                wait_for_traffic("blue")
            shell("ip -n host1 link set red up")
            wait_for_traffic("red")
        finally:
            Path("stop").touch()
            result = job.end()
        self.assertEqual(result.status, 0, result)
        self.assertRegex(result.errors, r"(?s)tcp:red to rank 1 .* is down.*tcp:red to rank 1 .* is back.*repaired")

    def test_dr_outlasts_a_reset_of_every_connection_and_a_blackout(self) -> None:
        plug("red", "10.1.0.1/24", "10.1.0.2/24")
        job = start_job("./rank", "stream", pml="dr")
        try:
            job.ready(2)
            for fault in ("ip netns exec host0 ss --kill --tcp dst 10.1.0.2",
                          "ip -n host1 link set red down; sleep 1; ip -n host1 link set red up"):
                shell(fault)
                wait_for_traffic("red")
        finally:
            Path("stop").touch()
            result = job.end()
        self.assert_ended(result, 0, r"(?s)is down.*is back")

    def test_the_rails_of_each_protocol_are_explained(self) -> None:
        self.plug_two()
        for pml, rails in (("ob1", r"tcp:\w+ \+ tcp:\w+"), ("uniq", r"tcp:\w+")):
            result = start_job("./rank", pml=pml, explain="true").end()
            self.assert_ended(result, 0, rf"weft: rank 0\n  protocol: pml/{pml}\n.*\n  to rank 1: {rails}\n")


if __name__ == "__main__":
    main_in_namespaces("mpiexec.hydra", "ss")
