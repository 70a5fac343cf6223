#!/usr/bin/env python3
"""Time whole DataFusion queries over unsorted Parquet files, with windrow on and off.

Each run is a `windrow-sql` process of its own, in the default configuration, and the sides take
turns. EXPLAIN ANALYZE runs the query and drops its rows. Off the clock, each side also writes its
rows to a file, and the two must agree.
"""

import argparse
import contextlib
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from report import print_geomean

QUERIES = Path(__file__).with_name("queries")
# Each file of queries, and the statements that go before them.
GROUPS = {
    "numbers": [],
    "events": [],
    "memory": ["SET datafusion.runtime.memory_limit = '700M'"],
}
STOCK = ["SET windrow.enabled = false"]


def make_tables() -> Path:
    folder = Path(tempfile.gettempdir()) / "windrow-race"
    folder.mkdir(exist_ok=True)
    if not (folder / "events.parquet").exists():
        with contextlib.chdir(folder):
            duckdb.connect().execute((QUERIES / "tables.sql").read_text())
    return folder


def read_queries(group: str) -> list[tuple[str, str]]:
    text = (QUERIES / f"{group}.sql").read_text()
    return re.findall(r"^-- (\w+)\n(.*?);", text, re.DOTALL | re.MULTILINE)


def run(command: list[str]) -> float:
    """Its seconds, which are infinite if it runs out of memory."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if "Resources exhausted" in done.stderr:
        return math.inf
    if done.returncode:
        sys.exit(f"{command}: {done.stderr}")
    return seconds


def fingerprint(command: list[str], query: str) -> tuple[float, ...]:
    """Of rows in any order: the sum of their hashes, and each float column weighted by those."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/out.parquet"
        subprocess.run([*command, f"COPY ({query}) TO '{path}'"], capture_output=True, check=True)
        rows = duckdb.connect().read_parquet(path)
        floats = [name for name, kind in zip(rows.columns, rows.types) if kind == "DOUBLE"]
        exact = ", ".join(f'"{name}"' for name in rows.columns if name not in floats)
        weight = f"(hash({exact}) % 1000)"
        sums = [f"sum({weight})", *(f'sum({weight} * "{name}")' for name in floats)]
        totals: tuple[float, ...] = rows.aggregate(", ".join(sums)).fetchall()[0]
        return totals


def time_sides(program: str, settings: list[str], query: str, repeats: int) -> list[float]:
    """The median seconds without windrow, and with it."""
    sides = [[program, *settings, *STOCK], [program, *settings]]
    turns = [[run([*side, f"EXPLAIN ANALYZE {query}"]) for side in sides] for _ in range(repeats)]
    # Writing Parquet takes memory of its own, so the check has no limit.
    theirs = fingerprint([program, *STOCK], query)
    ours = fingerprint([program], query)
    if ours[0] != theirs[0] or not all(map(math.isclose, ours, theirs)):
        sys.exit(f"{query}: windrow gives {ours}, but DataFusion gives {theirs}")
    return [statistics.median(times) for times in zip(*turns)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of windrow-sql")
    parser.add_argument("--only", default="", help="a regular expression over group/query")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    program = str(args.program.resolve())
    with contextlib.chdir(make_tables()):
        for group, settings in GROUPS.items():
            ratios = {}
            print(f"\n| {group} | Stock, s | windrow, s | Times as fast |\n|---|--:|--:|--:|")
            for name, query in read_queries(group):
                if not re.search(args.only, f"{group}/{name}"):
                    continue
                stock, ours = time_sides(program, settings, query, args.repeats)
                print(f"| {name} | {stock:.2f} | {ours:.2f} | {stock / ours:.1f} |", flush=True)
                if math.isfinite(stock + ours):
                    ratios[name] = stock / ours
            if ratios:
                print_geomean(ratios, "where both ran")


if __name__ == "__main__":
    main()
