"""Under a launcher that lets a job outlive a rank, waits for that rank fail, even if it never said a word."""

import os
import shutil
import sys
import unittest

from support import HERE, MPICC, SKIPPED, Case, Job, hiding_death_of, succeed

HYDRA = "mpiexec.hydra"


def start(*words: str, ranks: int = 2, **settings: str) -> Job:
    settings = {"pml_dr_timeout": "2s", "pml_finalize_timeout": "100ms", **settings}
    environment = {**os.environ, **{f"WEFT_MCA_{name}": value for name, value in settings.items()}}
    return Job(HYDRA, "-n", ranks, *hiding_death_of(1), "./deaths", *words, env=environment)


class Deaths(Case):
    """Each job sleeps for a few seconds, so a test starts all of its own at once."""

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        succeed(MPICC, "-o", "deaths", HERE / "deaths.c")

    def assert_all_fail(self, jobs: dict[str, Job]) -> None:
        for name, job in jobs.items():
            with self.subTest(name):
                result = job.end()
                self.assertNotEqual(result.status, 0)
                self.assertRegex(result.errors, r"MPI_\w+ on rank \d+: lost rank 1 ")

    def test_every_way_of_waiting_fails(self) -> None:
        ways = ("receive", "any", "probe", "test", "iprobe", "bcast", "board", "send", "finalize")
        self.assert_all_fail({f"{way} over {btl}": start(way, btl=f"self,{btl}")
                              for way in ways for btl in ("sm", "tcp")})

    def test_every_protocol_notices(self) -> None:
        self.assert_all_fail({f"{way} by {pml} over {btl}": start(way, pml=pml, btl=f"self,{btl}")
                              for way, pml in (("receive", "uniq"), ("receive", "dr"), ("board", "dr"))
                              for btl in ("sm", "tcp", "sm,tcp")} | {"many": start("any", ranks=12)})

    def test_a_death_in_the_middle_of_a_send_is_noticed(self) -> None:
        self.assert_all_fail({"midway": start("midway", btl="self,sm")})

    def test_a_program_that_handles_errors_is_not_held_in_finalize(self) -> None:
        for job in [start("receive", "return", btl=f"self,{btl}") for btl in ("sm", "tcp")]:
            assert job.process.stdout
            self.assertEqual(job.process.stdout.readline(), b"rank 0: 1 1\n")
            job.end()

    def test_no_rank_takes_a_collective_for_done_that_lacks_the_dead_ranks_part(self) -> None:
        ways = ("allreduce", "barrier", "bcast")
        jobs = {way: start(way, "return", "stay", ranks=8, btl="self,sm") for way in ways}
        for way, job in jobs.items():
            with self.subTest(way):
                assert job.process.stdout
                lines = sorted(job.process.stdout.readline() for _ in range(7))
                self.assertEqual(lines, [f"rank {rank} failed\n".encode() for rank in (0, *range(2, 8))])
            job.process.terminate()
            job.end()


if __name__ == "__main__":
    if not shutil.which(HYDRA):
        print(f"skipped: needs {HYDRA} (./dev setup --all)")
        sys.exit(SKIPPED)
    unittest.main()
