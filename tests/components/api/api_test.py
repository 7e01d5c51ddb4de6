"""What shows only from outside a job: fatal errors, the libraries' exports, and the generator's complaints."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PREFIX = Path(os.environ["WEFT_PREFIX"])
SOURCE = Path(__file__).parents[3]
GENERATED = PREFIX / "components/api/generated"


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


class FatalErrors(unittest.TestCase):
    def check(self, mistake: str, ranks: int, status: int, message: str) -> None:
        job = run(PREFIX / "bin/mpiexec", "-n", str(ranks), PREFIX / "tests/bin/fatal", mistake)
        self.assertIn(message, job.stderr)
        self.assertEqual(job.returncode, status)

    def test_a_bad_argument_ends_every_rank_with_its_class(self) -> None:
        self.check("rank", 3, 6, "MPI_ERR_RANK: MPI_Send on rank 2: dest is 5, but the communicator has ranks 0 to 2")

    def test_a_fatal_handler_that_was_set_ends_a_collective_that_cannot_finish(self) -> None:
        job = run(PREFIX / "bin/mpiexec", "-n", "2", PREFIX / "tests/bin/fatal", "counts")
        first_to_see_it = {15: "MPI_ERR_TRUNCATE: MPI_Allreduce on rank 0", 2: "MPI_ERR_COUNT: MPI_Allreduce on rank 1"}
        self.assertIn(job.returncode, first_to_see_it)
        self.assertIn(f"{first_to_see_it[job.returncode]}: the ranks' counts disagree", job.stderr)

    def test_an_unsupported_call_is_named(self) -> None:
        self.check("file", 2, 55, "MPI_File_open on rank 1: Weft does not support this call")

    def test_abort_gives_its_code_to_the_launcher(self) -> None:
        self.check("abort", 2, 42, "MPI_Abort")

    def test_calls_outside_the_life_of_the_library(self) -> None:
        self.check("early", 1, 16, "MPI_Barrier: MPI_Init has not been called")
        self.check("twice", 1, 16, "already initialized")
        self.check("late", 1, 16, "MPI_Barrier: MPI_Finalize has been called")
        self.check("late-group", 1, 16, "MPI_Comm_create_from_group: MPI_Finalize has been called")


class Libraries(unittest.TestCase):
    def test_each_exports_what_its_header_declares_and_only_mpi_names(self) -> None:
        for abi, library in (("standard", "libmpi_abi.so.1"), ("mpich", "libmpich.so.12")):
            declared = set(re.findall(r"^\w+ (P?MPIX?_\w+)\(", (GENERATED / abi / "mpi.h").read_text(), re.MULTILINE))
            exported = set(run("nm", "-Dj", "--defined-only", PREFIX / "lib" / library).stdout.split())
            self.assertGreater(len(declared), 1300)
            self.assertEqual(declared - exported, set())
            self.assertEqual({name for name in exported if not name.startswith(("MPI", "PMPI"))}, set())

    def test_the_support_page_is_current(self) -> None:
        page = "mpi-support.md"
        self.assertTrue(
            (SOURCE / "docs" / page).read_bytes() == (GENERATED / page).read_bytes(), "build the target mpi_support"
        )


class Generator(unittest.TestCase):
    def test_a_bad_declaration_is_refused_with_its_place(self) -> None:
        for declarations, complaint in (
            ("Send(colour c)", "bad.api:1: colour is neither a kind nor a C type"),
            ("Send(int a)\nSend(int b)", "bad.api:2: MPI_Send is also declared at"),
            ("warm Send()", "bad.api:1: unknown word warm"),
            ("Send(int a", "bad.api:1: expected `Name(parameters)`"),
        ):
            with self.subTest(declarations), tempfile.TemporaryDirectory() as folder:
                Path(folder, "bad.api").write_text(declarations)
                result = run(sys.executable, "-B", SOURCE / "components/api/generator/generate.py", folder, folder)
                self.assertEqual(result.returncode, 1)
                self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
