#!/usr/bin/env python3
"""Race the windrow CLI on whole jobs, with rows in the order in which users have them.

`race.py` mostly times kernels on sorted rows. Here nothing is grouped beforehand: trades and
clicks come in time order with their keys interleaved, and facts in no order at all. Prints a
Markdown table of milliseconds in memory. Peers get their best case, as in `peers.py`. They are
DuckDB, Polars and R's collapse, for which `Rscript` must be on the path.
"""

import argparse
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from job_list import IN_COLLAPSE, JOBS, Job
from job_tables import table_file
from peers import CORES, Checksum, read
from race import agree, time_copy
from report import Outcome, draw, print_row, print_summary, print_table_head

PEER_BUDGET_S = 1.5
COLLAPSE = Path(__file__).with_name("collapse.R")
Run = Callable[[], Callable[[], list[Checksum]]]  # the timed step returns the untimed one
Result = tuple[float, list[Checksum]]


def checksums(table: pa.Table) -> list[Checksum]:
    columns = (column.cast("float64", safe=False) for column in table.columns)
    return [(pc.count(column).as_py(), pc.sum(column).as_py()) for column in columns]


def duckdb(job: Job, path: Path) -> Run:
    import duckdb

    db = duckdb.connect(config={"threads": CORES})
    db.execute("SET enable_progress_bar = false")
    db.from_arrow(read(path)).create("data")
    totals = ", ".join(f"count(w{n}), sum(w{n})" for n in range(len(job.select)))

    def run() -> Callable[[], list[Checksum]]:
        row = db.execute(f"SELECT {totals} FROM ({job.sql('data')})").fetchall()[0]
        return lambda: [(count, float(total)) for count, total in zip(row[::2], row[1::2])]

    return run


def polars(job: Job, path: Path, engine: str = "in-memory") -> Run:
    import polars as pl

    query = job.polars(pl, pl.DataFrame(read(path)).rechunk().lazy())

    def run() -> Callable[[], list[Checksum]]:
        out = query.collect(engine=engine)
        return lambda: checksums(out.to_arrow())

    return run


def polars_streaming(job: Job, path: Path) -> Run:
    return polars(job, path, engine="streaming")


PEERS: dict[str, Callable[[Job, Path], Run]] = {
    peer.__name__: peer for peer in (duckdb, polars, polars_streaming)
}


def time_peer(name: str, index: int, path: Path, repeats: int) -> Result:
    run = PEERS[name](JOBS[index], path)
    times: list[float] = []
    while len(times) < repeats and sum(times) < PEER_BUDGET_S:
        start = time.perf_counter()
        totals = run()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times), totals()


def run_peer(name: str, job: Job, path: Path, repeats: int) -> Result:
    """Runs in a process of its own, so that no peer inherits another's threads or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(time_peer, name, JOBS.index(job), path, repeats).result()


def run_collapse(code: str, path: Path, repeats: int) -> Result:
    with tempfile.NamedTemporaryFile(dir=path.parent) as copy:
        # R's reader takes Arrow's stream format alone.
        table = with_integers_of_r(read(path))
        with pa.ipc.new_stream(copy.name, table.schema) as writer:
            writer.write_table(table)
        arguments = [copy.name, code, repeats, PEER_BUDGET_S, CORES]
        printed = subprocess.check_output(["Rscript", COLLAPSE, *map(str, arguments)], text=True)
    seconds, *totals = map(str.split, printed.splitlines())
    return float(seconds[0]), [(int(count), float(total)) for count, total in totals]


def with_integers_of_r(table: pa.Table) -> pa.Table:
    """R's own integers have 32 bits. It reads wider ones as floats, which are slower keys."""
    for index, column in enumerate(table.columns):
        if column.type == pa.int64() and pc.max(pc.abs(column)).as_py() < 2**31:
            table = table.set_column(index, table.column_names[index], column.cast(pa.int32()))
    return table


def run_windrow(binary: str, job: Job, path: Path, repeats: int) -> Result:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        out = Path(folder) / "out.arrow"
        command = [binary, "-e", job.sql(f"'{path}'"), "-o", str(out), "--bench", str(repeats)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = re.search(r"^window: (\S+) s$", done.stderr, re.MULTILINE)
        if done.returncode or not seconds:
            sys.exit(f"windrow failed on {job.name}: {done.stderr}")
        return float(seconds[1]), checksums(read(out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--only", default="", help="a regular expression over job names")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="where to draw the results")
    args = parser.parse_args()

    jobs = [job for job in JOBS if re.search(args.only, job.name)]
    if not jobs:
        sys.exit(f"no job matches {args.only}")
    copy = time_copy(args.rows, 3 * args.repeats)
    outcomes = []
    print_table_head()
    for job in jobs:
        path = table_file(job.table, args.rows, args.seed)
        results = {name: run_peer(name, job, path, args.repeats) for name in PEERS}
        if job.name in IN_COLLAPSE:
            results["collapse"] = run_collapse(IN_COLLAPSE[job.name], path, args.repeats)
        seconds, ours = run_windrow(args.windrow, job, path, args.repeats)
        for name, (_, theirs) in results.items():
            if not all(agree(a, b) for a, b in zip(ours, theirs, strict=True)):
                sys.exit(f"{job.name}: windrow gives {ours}, but {name} gives {theirs}")
        fastest = min(results, key=results.__getitem__)
        outcomes.append(Outcome(job.name, fastest, results[fastest][0], seconds, copy))
        print_row(outcomes[-1])

    print_summary(outcomes)
    if args.chart:
        draw(outcomes, args.rows, args.chart)


if __name__ == "__main__":
    main()
