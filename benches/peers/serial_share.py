#!/usr/bin/env python3
"""Measure the share of windrow's work that stays on one thread, for the jobs and the race.

The CLI calls the library on its main thread, which sleeps while the pool works. So that thread's
processor time is the serial work. A run of one repeat is taken off, which leaves out reading and
writing files. It needs Linux.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from job_list import JOBS
from job_tables import table_file
from workloads import WORKLOADS


def processor_seconds(command: list[str], repeats: int) -> tuple[float, float]:
    """Those of the main thread, and of all threads."""
    process = subprocess.Popen([*command, "--bench", str(repeats)], stderr=subprocess.DEVNULL)
    # The main thread's counters can be read until the process is reaped.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    nanoseconds = Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"windrow failed: {command}")
    return int(nanoseconds) / 1e9, usage.ru_utime + usage.ru_stime


def cases(rows: int, only: str) -> Iterator[tuple[str, list[str], int]]:
    """Each one's name, its flags, and enough repeats to outweigh its files."""
    for job in JOBS:
        if re.search(only, job.name):
            yield job.name, ["-e", job.sql(f"'{table_file(job.table, rows, 1)}'")], 16
    folder = Path(tempfile.gettempdir()) / "windrow-race"
    folder.mkdir(exist_ok=True)
    for workload in WORKLOADS:
        if re.search(only, workload.name):
            query = f"SELECT {workload.sql} AS w FROM '{workload.table.file(folder, rows, 1)}'"
            is_sorted = workload.table.is_sorted
            flags = ["--sorted", "--unchecked"] * is_sorted
            yield workload.name, ["-e", query, *flags], 100 if is_sorted else 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--only", default="", help="a regular expression over names")
    parser.add_argument("--rows", type=int, default=5_000_000)
    args = parser.parse_args()

    shares = []
    print("| Name | Serial, ms | All threads, ms | Share |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, flags, repeats in cases(args.rows, args.only):
            command = [args.windrow, *flags, "-o", str(Path(folder) / "out.arrow")]
            once = processor_seconds(command, 1)
            often = processor_seconds(command, 1 + repeats)
            serial, total = (1000 * (b - a) / repeats for a, b in zip(once, often, strict=True))
            shares.append(serial / total)
            print(f"| {name} | {serial:.1f} | {total:.1f} | {shares[-1]:.1%} |", flush=True)
    print(f"median {statistics.median(shares):.1%}; worst {max(shares):.1%}")


if __name__ == "__main__":
    main()
