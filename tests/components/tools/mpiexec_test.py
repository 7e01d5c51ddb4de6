"""mpiexec's options, streams and binding, and the substitution of Weft for another MPI."""

import os
import pty
import shlex
import subprocess
import unittest
from pathlib import Path

from support import MPICC, MPIEXEC, PREFIX, WEFT, Case, Job, Result, Word, ring_lines, run, succeed


def shell(ranks: int, script: str, *options: Word) -> Result:
    return succeed(MPIEXEC, *options, "-n", ranks, "sh", "-c", script)


class Starting(Case):
    def test_ranks_find_each_other(self) -> None:
        self.assertEqual(succeed(MPIEXEC, "-n", 5, "./rank").lines, ring_lines(5, 5))

    def test_a_program_started_alone_is_one_rank(self) -> None:
        self.assertEqual(succeed("./rank", env={}).lines, ring_lines(1, 1))

    def test_what_people_type_for_other_launchers_works(self) -> None:
        for words in ("-np 2", "--np=2", "--oversubscribe --allow-run-as-root -n 2", "-H localhost:2", "-ppn 2 --",
                      "--map-by :OVERSUBSCRIBE --bind-to NONE -n 2", "-mca btl self,sm -genvall -n 2"):
            with self.subTest(words):
                self.assertEqual(succeed(PREFIX / "bin/mpirun", *words.split(), "rank").lines, ring_lines(2, 2))

    def test_several_programs_make_one_job_and_ranks_raise_their_file_limit(self) -> None:
        program = ["./rank", "surroundings"]
        result = succeed("prlimit", "--nofile=100:500", MPIEXEC, "-n", 1, *program, ":", "-n", 2, *program)
        self.assertEqual(result.lines, ["rank 0 app 0 files 500", "rank 1 app 1 files 500", "rank 2 app 1 files 500"])

    def test_a_script_may_run_mpi_programs_in_turn(self) -> None:
        self.assertEqual(shell(2, "./rank && ./rank").lines, sorted(ring_lines(2, 2) * 2))

    def test_variables_and_directories_reach_the_right_ranks(self) -> None:
        show = ["sh", "-c", 'echo "$PMI_RANK $A $B $C $(pwd)"']
        result = succeed(MPIEXEC, "-x", "A=1=1", "-genv", "B", "2 2", "-env", "C", "3", "-n", 1, *show,
                         ":", "-x", "A=4", "-wdir", "/", "-n", 1, *show)
        self.assertEqual(result.lines, [f"0 1=1 2 2 3 {self.folder}", "1 4 2 2  /"])

    def test_settings_reach_a_rank_that_cannot_see_the_file(self) -> None:
        Path("job.yaml").write_text("btl: [self, sm]\nlog_level: error\n")
        script = f"rm job.yaml; '{WEFT}' info --get btl; '{WEFT}' info --get log_level"
        result = shell(1, script, "--config", "job.yaml", "--mca", "log_level", "off")
        self.assertEqual(result.output.split(), ["self,sm", "off"])

    def test_a_mistake_is_named_once_and_before_anything_starts(self) -> None:
        Path("hosts").write_text("localhost\nother slot=2\n")
        for words, named in {
            "--mca blt self": "blt", "--mca log_level banana": "banana", "--mca btl self,nosuch": "nosuch",
            "-x WEFT_MCA_pml=nosuch": "nosuch", "--config absent.yaml": "absent.yaml", "--nonsense": "--nonsense",
            "-n 0": "'0'", "-n 2x": "2x", "-n 99999999999": "99999999999", "--timeout nan": "nan",
            "--bind-to board": "board", "--map-by l3cache": "l3cache", "--tag-output=no": "takes no value",
            "-H a,,b": "not a host", "-f hosts": "hosts:2", "-f absent": "absent", "-wdir absent": "absent",
            "true :": "its own -n", "-n 1000000000": "open files",
        }.items():
            with self.subTest(words):
                result = run(MPIEXEC, "-n", 3, *words.split(), "echo", "started")
                self.assertEqual((result.status, result.output, result.errors.count("mpiexec:")), (1, "", 1))
                self.assertIn(named, result.errors)

    def test_no_library_is_loaded_from_the_working_directory(self) -> None:
        Path("decoys").mkdir()
        for name in ("libstdc++.so.6", "libm.so.6"):
            Path("decoys", name).write_text("not a library")
        self.assertEqual(succeed(MPIEXEC, "-n", 1, "../rank", cwd="decoys").lines, ring_lines(1, 1))

    def test_every_tool_has_help_and_a_version(self) -> None:
        for tool in ("mpiexec", "mpirun", "mpicc", "mpicxx"):
            self.assertIn("Usage:", succeed(PREFIX / "bin" / tool, "--help").output)
            self.assertRegex(succeed(PREFIX / "bin" / tool, "--version").output, r"\(Weft\) \d+\.\d+")

    def test_ranks_that_fit_share_out_the_cpus_and_others_are_unbound(self) -> None:
        cpus = sorted(os.sched_getaffinity(0))[:2]

        def masks(ranks: int, *options: str) -> list[int]:
            result = succeed("taskset", "-c", ",".join(map(str, cpus)), MPIEXEC, *options, "-n", ranks,
                             "grep", "Cpus_allowed:", "/proc/self/status")
            return sorted(int(line.split()[1].replace(",", ""), 16) for line in result.lines)

        each = [1 << cpu for cpu in cpus]
        self.assertEqual(masks(len(cpus)), each)
        self.assertEqual(masks(3), [sum(each)] * 3)
        self.assertEqual(masks(2, "--bind-to", "none"), [sum(each)] * 2)

    def test_only_rank_zero_reads_the_input(self) -> None:
        job = Job(MPIEXEC, "--tag-output", "-n", 3, "cat", stdin=subprocess.PIPE)
        self.assertEqual(job.end(b"one\ntwo\n").output, "[0] one\n[0] two\n")

    def test_lines_stay_whole_and_streams_apart(self) -> None:
        script = 'for i in $(seq 50); do printf "$PMI_RANK"; printf %9000s; echo "$PMI_RANK"; done; echo oh >&2'
        result = shell(4, script)
        self.assertEqual(result.lines, [f"{rank}{' ' * 9000}{rank}" for rank in range(4) for _ in range(50)])
        self.assertEqual(result.errors, "oh\n" * 4)

    def test_output_with_no_lines_passes_unchanged(self) -> None:
        self.assertTrue(shell(1, "head -c 5000000 /dev/zero").output == "\0" * 5000000)

    def test_at_a_terminal_a_rank_prompts_and_reads(self) -> None:
        keyboard, terminal = pty.openpty()
        script = 'test -t 1 && printf "name? " && read name && echo "hello $name" >&2'
        job = Job("setsid", "--ctty", "--wait", MPIEXEC, "-n", 1, "sh", "-c", script, stdin=terminal, stdout=terminal)
        self.assertEqual(os.read(keyboard, 100), b"name? ")
        os.write(keyboard, b"you\n")
        self.assertEqual(job.end().errors, "hello you\n")

    def test_a_program_built_for_another_mpi_loads_weft_despite_its_run_path(self) -> None:
        compiler = shlex.split(succeed(MPICC, "-compile-info").output)
        signature = "int MPI_Get_library_version(char* text, int* length)"
        Path("other.c").write_text(f'#include <stdio.h>\n{signature} {{ return *length = sprintf(text, "Other"); }}')
        Path("ask.c").write_text(f"#include <stdio.h>\n{signature};\n"
                                 "int main(void) { char t[8192]; int n; MPI_Get_library_version(t, &n); puts(t); }")
        for library in ("libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"):
            with self.subTest(library):
                succeed(*compiler, "-shared", "-fPIC", f"-Wl,-soname,{library}", "other.c", "-o", library)
                succeed(*compiler, "ask.c", f"./{library}", f"-Wl,--disable-new-dtags,-rpath,{self.folder}", "-oask")
                self.assertEqual(succeed(MPIEXEC, "--no-substitution", "-n", 1, "./ask").output, "Other\n")
                self.assertIn("Weft", shell(1, "./ask").output)
                self.assertIn("Weft", succeed(WEFT, "exec", "./ask").output)

    def test_sanitized_programs_still_start(self) -> None:
        Path("plain.c").write_text("int main(void) { return 42; }")
        for sanitizer in ("address", "leak", "thread"):
            with self.subTest(sanitizer):
                succeed("cc", f"-fsanitize={sanitizer}", "plain.c", "-o", "plain")
                self.assertEqual(run(MPIEXEC, "-n", 1, "env", "./plain").status, run("./plain").status)
                self.assertEqual(shell(1, "./plain; echo $?").output, succeed("sh", "-c", "./plain; echo $?").output)

    def test_weft_exec_passes_on_settings_and_arguments(self) -> None:
        result = succeed(WEFT, "exec", "--mca", "btl", "self", WEFT, "info", "--get", "btl")
        self.assertEqual(result.output, "self\n")
        words = ["--help", "--mca", "a", "--", "-n", "info", "a b", ""]
        self.assertEqual(succeed(WEFT, "exec", "printf", "%s,", *words).output, ",".join(words) + ",")
        self.assert_ended(run(WEFT, "exec", "absent"), 127, "cannot start absent")


if __name__ == "__main__":
    unittest.main()
