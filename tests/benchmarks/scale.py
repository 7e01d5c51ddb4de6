"""Prints the tables of docs/limits.md: python3 tests/benchmarks/scale.py build/release"""

import subprocess
import sys
import time
from pathlib import Path

JOB_SIZES = (2, 25, 250)
LARGE_JOB = 100_000
MIB = 1 << 20
AMOUNTS = (
    ("receives", 1_000_000, "Pending receives, matched newest first"),
    ("messages", 1_000_000, "Unexpected messages, received newest first"),
    ("cancels", 1_000_000, "Pending sends, cancelled newest first"),
    ("communicators", 100_000, "Communicators, with a message each way"),
)


def job(build: Path, ranks: int, *arguments: str) -> list[float]:
    command = [str(build / "bin/mpiexec"), "-n", str(ranks), str(build / "tests/bin/scale"), *arguments]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def seconds_to_start_and_end(build: Path, ranks: int) -> float:
    began = time.monotonic()
    job(build, ranks)
    return time.monotonic() - began


def print_ranks(build: Path) -> None:
    print("| Ranks | Start and end | Heap of a rank | Its memory | Once all pairs have talked |\n|--:|--:|--:|--:|--:|")
    heaps = []
    for ranks in JOB_SIZES:
        seconds = min(seconds_to_start_and_end(build, ranks) for _ in range(2))
        heap, idle, talked = job(build, ranks, "ranks")
        heaps.append(heap)
        print(f"| {ranks} | {seconds:.3f} s | {heap / 1024:.1f} KiB | {idle / MIB:.2f} MiB | {talked / MIB:.2f} MiB |")
    per_peer = (heaps[-1] - heaps[-2]) / (JOB_SIZES[-1] - JOB_SIZES[-2])
    for_large_job = per_peer * LARGE_JOB / MIB
    print(f"\nAn idle peer takes {per_peer:.0f} bytes of heap: {for_large_job:.1f} MiB in a job of {LARGE_JOB:,}.\n")


def print_amounts(build: Path) -> None:
    print("| On two ranks | Number | Time | For a tenth as many | Bytes each |\n|---|--:|--:|--:|--:|")
    for name, count, title in AMOUNTS:
        (seconds, size), (tenth, _) = (job(build, 2, name, str(number)) for number in (count, count // 10))
        print(f"| {title} | {count:,} | {seconds:.3f} s | {tenth:.3f} s | {size:.0f} |")


if __name__ == "__main__":
    print_ranks(Path(sys.argv[1]))
    print_amounts(Path(sys.argv[1]))
