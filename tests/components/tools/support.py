"""What the tests of the launchers share. WEFT_PREFIX names the Weft under test."""

import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PREFIX = Path(os.environ["WEFT_PREFIX"]).resolve()
MPIEXEC, MPICC, WEFT = (PREFIX / "bin" / name for name in ("mpiexec", "mpicc", "weft"))
PATIENCE = 60  # seconds; only a hang takes this long
SKIPPED = 77

Word = str | Path | int


@dataclass
class Result:
    status: int
    output: str
    errors: str

    @property
    def lines(self) -> list[str]:
        return sorted(self.output.splitlines())


class Job:
    """A running command. All that it starts inherits one end of a pipe, so the other end shows when all have gone."""

    def __init__(self, *command: Word, **options: Any) -> None:  # noqa: ANN401
        self.witness, inherited = os.pipe()
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options["pass_fds"] = [inherited, *options.get("pass_fds", [])]
        self.process = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        os.close(inherited)

    def ready(self, ranks: int) -> list[int]:
        """Waits for each rank to print "ready RANK PID", and returns the process ids."""
        assert self.process.stdout
        lines = [self.process.stdout.readline().split() for _ in range(ranks)]
        assert all(lines), self.end()
        return [int(pid) for _, _, pid in sorted(lines)]

    def end(self, feed: bytes | None = None) -> Result:
        try:
            output, errors = self.process.communicate(feed, timeout=PATIENCE)
            assert select.select([self.witness], [], [], PATIENCE)[0], "a process outlived the job"
        finally:
            self.process.kill()
            os.close(self.witness)
        return Result(self.process.returncode, (output or b"").decode("latin-1"), (errors or b"").decode("latin-1"))


def run(*command: Word, **options: Any) -> Result:  # noqa: ANN401
    return Job(*command, **options).end()


def succeed(*command: Word, **options: Any) -> Result:  # noqa: ANN401
    result = run(*command, **options)
    assert result.status == 0, f"{command} ended with {result.status}:\n{result.output}{result.errors}"
    return result


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)


def hiding_death_of(rank: int) -> tuple[str, ...]:
    """Goes before a program under Hydra. The shell keeps the launcher's socket open, and leaves the rank unreaped."""
    return ("sh", "-c", f'[ $PMI_RANK = {rank} ] || exec "$@"; "$@" & exec sleep 600', "sh")


def ring_lines(size: int, per_host: int) -> list[str]:
    return sorted(f"rank {rank} of {size}, {per_host} here" for rank in range(size))


class Case(unittest.TestCase):
    """Runs in an empty folder that holds ./rank, built with mpicc."""

    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name).resolve()
        os.chdir(cls.folder)
        succeed(MPICC, "-o", "rank", HERE / "rank.c")

    def assert_ended(self, result: Result, status: int, reason: str) -> None:
        self.assertEqual(result.status, status, result)
        self.assertRegex(result.errors, reason)


def main_in_namespaces(*needed: str) -> None:
    """Runs the calling file's tests with a network, processes, mounts and a host name of their own, or skips them."""
    if "WEFT_TEST_ISOLATED" in os.environ:
        succeed("sh", "-ec", "mount -t tmpfs run /run; mount -t sysfs sys /sys; ip link set lo up; hostname localhost")
        unittest.main()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    isolate = "unshare --net --uts --ipc --pid --fork --kill-child --mount-proc".split()
    missing = [program for program in ("ip", *needed) if not shutil.which(program)]
    if missing or os.geteuid() != 0 or run(*isolate, "true").status != 0:
        print(f"skipped: needs root, namespaces, and {', '.join(needed)} (./dev setup --all)")
        sys.exit(SKIPPED)
    os.environ["WEFT_TEST_ISOLATED"] = "1"
    # The shell stays on as the first process, to reap orphans.
    os.execvp("unshare", [*isolate, "sh", "-c", '"$@"; exit', "sh", sys.executable, "-B", *sys.argv])
