"""A job that hangs says what each rank is waiting for."""

import os
import select
import signal
import time
import unittest

from support import HERE, MPICC, MPIEXEC, PATIENCE, Case, Job, Word, run, succeed

CYCLE = "  a cycle, in which each rank waits for the next: "
WORLD = "on MPI_COMM_WORLD"


class Hangs(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        succeed(MPICC, "-o", "hangs", HERE / "hangs.c")

    def assert_reports(self, scene: str, ranks: int, lines: list[str], *options: Word) -> None:
        """Asks until the ranks have got as far as they can. Any order of the lines will do."""
        job = Job(MPIEXEC, *options, "-n", ranks, "./hangs", scene)
        job.ready(ranks)
        assert job.process.stderr
        expected = sorted(["mpiexec: where the ranks are:", *lines])
        report: list[str] = []
        deadline = time.monotonic() + PATIENCE
        while sorted(report) != expected and job.process.poll() is None and time.monotonic() < deadline:
            job.process.send_signal(signal.SIGQUIT)
            if select.select([job.process.stderr], [], [], PATIENCE)[0]:
                report = os.read(job.process.stderr.fileno(), 65536).decode().splitlines()
        job.process.terminate()
        self.assertEqual(job.end().status, -signal.SIGTERM)
        self.assertCountEqual(report, expected)

    def test_two_ranks_that_both_send_first(self) -> None:
        lines = [
            f"  rank {i}: in MPI_Ssend, for a send of 4 bytes to rank {1 - i} with tag {i} {WORLD}" for i in (0, 1)
        ]
        for pml in ("ob1", "dr", "uniq"):
            with self.subTest(pml):
                self.assert_reports("sends", 2, [*lines, f"{CYCLE}0 -> 1 -> 0"], "--mca", "pml", pml)

    def test_a_ring_is_one_group_and_its_cycle_leaves_out_a_bystander(self) -> None:
        lines = [
            f"  ranks 0-4: in MPI_Recv, for a receive of 4 bytes from "
            f"ranks 1, 2, 3, 4, 1 (in that order) with tag 7 {WORLD}",
            f"{CYCLE}1 -> 2 -> 3 -> 4 -> 1",
        ]
        self.assert_reports("ring", 5, lines)
        self.assert_reports("ring", 5, lines, "--mca", "btl", "self,tcp", "--mca", "progress_awake_time", "3600s")

    def test_a_wrong_tag_source_or_communicator_is_a_near_miss(self) -> None:
        miss = "    near miss: a message of 4 bytes has come, but it"
        self.assert_reports(
            "near_misses",
            3,
            [
                f"  rank 0: in MPI_Recv, for a receive of 4 bytes from rank 1 with tag 7 {WORLD}",
                f"{miss} has tag 8",
                f"{miss} is from rank 2 of that communicator",
                f"{miss} is on another communicator",
                "    other messages that have come and have no receive: 1",
                "  ranks 1-2: in MPI_Finalize, for the other ranks",
            ],
        )

    def test_collectives_that_do_not_match(self) -> None:
        lines = [
            f"  rank 0: in MPI_Bcast, for a collective's message from rank 1 {WORLD}",
            f"  rank 1: in MPI_Reduce, for a collective's message from rank 0 {WORLD}",
            f"{CYCLE}0 -> 1 -> 0",
        ]
        self.assert_reports("mismatch", 2, lines, "--mca", "coll", "basic")

    def test_a_rank_that_stays_away_from_a_collective_in_shared_memory(self) -> None:
        lines = [
            f"  rank 0: in MPI_Recv, for a receive of 4 bytes from rank 1 with tag 7 {WORLD}",
            "  rank 1: in MPI_Barrier, for the part of rank 0",
            f"{CYCLE}0 -> 1 -> 0",
        ]
        self.assert_reports("absent", 2, lines, "--mca", "coll_sm_after_calls", 0)

    def test_ranks_that_probe_poll_or_are_elsewhere(self) -> None:
        first, second = (f"a receive of 0 bytes from rank {i} with any tag {WORLD}" for i in (0, 1))
        self.assert_reports(
            "assorted",
            4,
            [
                "  rank 0: not in MPI: computing, stopped, or waiting for something else",
                '  rank 1: in MPI_Probe, for a message from any rank with tag 3 on "halo\\n"',
                f"  rank 2: in MPI_Waitany, for {first}",
                f"  rank 3: polling in MPI_Testall, for {first}",
                *[f"    also pending: {second}"] * 2,
            ],
        )

    def test_the_time_limit_reports_too(self) -> None:
        result = run(MPIEXEC, "--timeout", 0.3, "-n", 2, "sleep", 600)
        self.assert_ended(
            result, 124, "time limit.*\n.*where the ranks are:\n  ranks 0-1: not in MPI: has not called MPI_Init\n$"
        )


if __name__ == "__main__":
    unittest.main()
