#!/usr/bin/env python3
"""Time windows that have reason to be slow, each beside a plain twin, on sorted rows."""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from job_tables import skewed
from tables import ENGINE_BATCH_ROWS

Layout = Literal["whole", "batched", "skewed"]


@dataclass(frozen=True)
class Query:
    windows: list[str]
    table: Layout = "whole"


def over(frame: str, *calls: str, key: str = "t", by: str = "") -> list[str]:
    partition = by and f"PARTITION BY {by} "
    return [f"{call} OVER ({partition}ORDER BY {key} {frame} PRECEDING)" for call in calls]


PER_ROW = over("ROWS o", "max(x)")
FIVE = ["sum(x)", "avg(x)", "min(x)", "max(x)", "count(x)"]
TABLES_BY_LABEL: list[tuple[Layout, str]] = [("whole", ""), ("batched", ", in a stream")]
LABELS = 100_000
# A query, then those whose times add up to its twin's.
PAIRS = {
    "stddev of 100,000 rows": [
        Query(over("ROWS 99999", "stddev(x)")),
        Query(over("ROWS 999", "stddev(x)")),
    ],
    "a day in a time zone": [
        Query(over("RANGE INTERVAL '1' DAY", "sum(x)", key="zoned")),
        Query(over("RANGE 86400", "sum(x)")),
    ],
    "7 days in a time zone, in skewed partitions": [
        Query(over("RANGE INTERVAL '7' DAY", "sum(x)", key="zoned", by="g"), "skewed"),
        Query(over("RANGE 604800", "sum(x)", by="g"), "skewed"),
    ],
    **{
        f"a dictionary of 100,000 labels as the key{suffix}": [
            Query(over("ROWS 9", "sum(x)", by=key), table) for key in ("label", "g")
        ]
        for table, suffix in TABLES_BY_LABEL
    },
    "max of Decimal128": [Query(over("ROWS 99", "max(money)")), Query(over("ROWS 99", "max(i)"))],
    "per-row max in a stream": [Query(PER_ROW, "batched"), Query(PER_ROW)],
    **{
        f"five windows over {frame}": [
            Query(over(frame, *FIVE)),
            *(Query(over(frame, call)) for call in FIVE),
        ]
        for frame in ["ROWS 99", "RANGE 1000"]
    },
}


def make_table(rows: int) -> pa.Table:
    rng = np.random.default_rng(1)
    seconds = np.cumsum(rng.integers(1, 20, rows))
    integers = rng.integers(-1_000_000, 1_000_000, rows)
    labels = pa.array([f"customer-{n:09d}" for n in range(LABELS)])
    groups = np.sort(rng.integers(0, LABELS, rows, dtype=np.int32))
    return pa.table(
        {
            "g": groups,
            "label": pa.DictionaryArray.from_arrays(groups, labels),
            "t": seconds,
            "zoned": pa.array(seconds * 1_000_000, pa.timestamp("us", "Europe/Berlin")),
            "i": integers,
            "money": pa.array(integers).cast(pa.decimal128(21, 2)),
            "x": rng.normal(100, 15, rows),
            "o": rng.integers(0, 1000, rows),
        }
    )


def make_skewed_table(rows: int) -> pa.Table:
    """Two years of events. A few partitions have most of them, and the others have few a day."""
    rng = np.random.default_rng(1)
    seconds = 1_700_000_000 + rng.integers(0, 730 * 86_400, rows)
    table = pa.table(
        {
            "g": skewed(rng, LABELS, rows, 1.0),
            "t": seconds,
            "zoned": pa.array(seconds * 1_000_000, pa.timestamp("us", "Europe/Berlin")),
            "x": rng.normal(100, 15, rows),
        }
    )
    return table.sort_by([("g", "ascending"), ("t", "ascending")])


def time_query(binary: str, query: Query, folder: Path, repeats: int) -> float:
    path = folder / f"{query.table}.arrow"
    items = ", ".join(f"{window} AS w{n}" for n, window in enumerate(query.windows))
    command = [binary, "-e", f"SELECT {items} FROM '{path}'", "-o", str(folder / "out.arrow")]
    command += ["--sorted", "--bench", str(repeats)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = re.search(r"^window: (\S+) s$", done.stderr, re.MULTILINE)
    if done.returncode or not seconds:
        sys.exit(f"windrow failed on {items}: {done.stderr}")
    return 1000 * float(seconds[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    args = parser.parse_args()

    plain = make_table(args.rows)
    tables = {"whole": plain, "batched": plain, "skewed": make_skewed_table(args.rows)}
    print("| Window | ms | Its twin, ms | Times as long |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, table in tables.items():
            batch_rows = ENGINE_BATCH_ROWS if name == "batched" else None
            with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as writer:
                writer.write_table(table, max_chunksize=batch_rows)
        for name, queries in PAIRS.items():
            own, *parts = (time_query(args.windrow, it, folder, args.repeats) for it in queries)
            print(f"| {name} | {own:.1f} | {sum(parts):.1f} | {own / sum(parts):.2f} |", flush=True)


if __name__ == "__main__":
    main()
