#!/usr/bin/env python3
"""Time the CLI from file to file, with and without a memory limit that makes it spill.

It needs Linux, where a process's peak memory comes in kilobytes.
"""

import argparse
import math
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from job_list import JOBS, Job
from job_tables import table_file
from jobs import checksums
from peers import Checksum, read

NAMES = ["clicks/lag", "clicks/total", "clicks/spent_7_days", "facts/rank", "facts/rank_in_store"]


def run(command: list[str]) -> tuple[float, float]:
    """Its seconds, and its peak megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"windrow failed on {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def checksum_of(path: Path) -> Checksum:
    return checksums(read(path))[0]


def print_row(job: Job, args: argparse.Namespace, worker: ProcessPoolExecutor) -> None:
    path = worker.submit(table_file, job.table, args.rows, 1).result()
    cells = []
    totals = []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.arrow"
        command = [args.windrow, "--silent", "-e", job.sql(f"'{path}'"), "-o", str(out)]
        for flags in ([], ["--memory-limit", args.limit]):
            runs = sorted(run(command + flags) for _ in range(args.repeats))
            seconds, megabytes = runs[len(runs) // 2]
            cells.append(f"{seconds:.1f} | {megabytes:,.0f}")
            totals.append(worker.submit(checksum_of, out).result())
    if not all(math.isclose(a, b) for a, b in zip(*totals)):
        sys.exit(f"{job.name}: the results differ: {totals}")
    print(f"| {job.name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--limit", default="200MB")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    print(f"| Job | Seconds | Peak MB | Seconds in {args.limit} | Peak MB |")
    print("|---|--:|--:|--:|--:|")
    # A child's peak starts at its parent's, so the tables stay out of this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        for job in JOBS:
            if job.name in NAMES:
                print_row(job, args, worker)


if __name__ == "__main__":
    main()
