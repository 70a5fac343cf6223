#!/usr/bin/env python3
"""Measure the share of windrow's work that stays on one thread, for the jobs and the race.

It samples the CLI with Linux's perf, and counts the moments in which just one thread works. Those
include the ends of parallel phases, where one thread has run out of tasks.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from job_list import JOBS
from job_tables import table_file
from workloads import WORKLOADS

SAMPLES_PER_SECOND = 5000
# Where a thread without a task spins.
IDLE = re.compile(r"crossbeam|rayon_core::(sleep|registry)|sched_yield")


def serial_share(command: list[str], folder: Path) -> float:
    data = str(folder / "perf.data")
    record = ["perf", "record", "-e", "cpu-clock:u", "-F", str(SAMPLES_PER_SECOND), "-o", data]
    subprocess.run([*record, *command], capture_output=True, check=True)
    lines = subprocess.check_output(["perf", "script", "-F", "time,ip,sym", "-i", data], text=True)
    times = [float(line.split(":")[0]) for line in lines.splitlines() if not IDLE.search(line)]
    # The middle half of the samples leaves out reading and writing the files.
    middle = times[len(times) // 4 : -len(times) // 4]
    threads = Counter(int(time * SAMPLES_PER_SECOND) for time in middle)
    return sum(count == 1 for count in threads.values()) / len(middle)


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
            flags = ["--sorted"] * is_sorted
            yield workload.name, ["-e", query, *flags], 100 if is_sorted else 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--only", default="", help="a regular expression over names")
    parser.add_argument("--rows", type=int, default=5_000_000)
    args = parser.parse_args()

    shares = []
    print("| Name | Share |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, flags, repeats in cases(args.rows, args.only):
            command = [args.windrow, *flags, "-o", str(Path(folder) / "out.arrow")]
            shares.append(serial_share([*command, "--bench", str(repeats)], Path(folder)))
            print(f"| {name} | {shares[-1]:.1%} |", flush=True)
    print(f"median {statistics.median(shares):.1%}; worst {max(shares):.1%}")


if __name__ == "__main__":
    main()
