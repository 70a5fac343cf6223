#!/usr/bin/env python3
"""Time the window join that QuestDB has published figures for, with default settings.

Each of 50M trades gets the mean, least and greatest bid and ask among 150M prices, within a second
each way. There are 1,000 symbols with a Zipf exponent of 2, and the result is the top 10 trades.
Each run is the first call of a process of its own. The tables are in memory.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import windrow as wr

SYMBOLS = 1000
DAY = 86_400_000_000
SECOND = 1_000_000
BATCH_ROWS = 1_000_000
COLUMNS = ["bid", "ask"]
# Each statistic's name in pandas, NumPy and SQL.
STATISTICS = ["mean", "min", "max"]
RESULTS = {f"{name}_{column}": (name, column) for column in COLUMNS for name in STATISTICS}

# The forked runs find them here, and so share them.
tables: dict[str, pa.Table] = {}


def ticks(rng: np.random.Generator, rows: int, columns: list[str]) -> pa.Table:
    """Rows that are evenly spread over one day. The symbol is a dictionary, as it is in QuestDB."""
    names = pa.array([f"S{number}" for number in range(SYMBOLS)])
    weights = 1 / np.arange(1, SYMBOLS + 1) ** 2
    batches = []
    for first in range(0, rows, BATCH_ROWS):
        numbers = np.arange(first, min(rows, first + BATCH_ROWS))
        symbols = rng.choice(SYMBOLS, len(numbers), p=weights / weights.sum()).astype(np.int32)
        keys = {
            "symbol": pa.DictionaryArray.from_arrays(symbols, names),
            "ts": pa.array(numbers * (DAY // rows), pa.timestamp("us")),
        }
        values = {name: rng.uniform(10, 30, len(numbers)) for name in columns}
        batches.append(pa.record_batch(keys | values))
    return pa.Table.from_batches(batches)


def as_tables() -> Iterable[pa.RecordBatch]:
    around = wr.over("symbol", "ts").rolling("2s", center=True, closed="both")
    features = {result: getattr(around, name)(column) for result, (name, column) in RESULTS.items()}
    return wr.window_join(tables["trades"], tables["prices"], **features).to_batches()


def as_streams() -> Iterable[pa.RecordBatch]:
    calls = (f"{name}({column}) OVER w AS {result}" for result, (name, column) in RESULTS.items())
    query = f"""
        SELECT *, {", ".join(calls)} FROM trades
        WINDOW w AS (FROM prices PARTITION BY symbol ORDER BY ts
                     RANGE BETWEEN INTERVAL 1 SECOND PRECEDING AND INTERVAL 1 SECOND FOLLOWING)"""
    return wr.stream(query, sorted=True, **tables)


def top_ten(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """The trades with the highest mean bid plus mean ask."""
    best = []
    for batch in batches:
        scores = pc.add(batch["mean_bid"], batch["mean_ask"])
        batch = batch.append_column("score", scores)
        best.append(batch.take(pc.top_k_unstable(scores, 10)))
    return pa.Table.from_batches(best).sort_by([("score", "descending"), ("ts", "ascending")])[:10]


def check(trades: pa.Table) -> None:
    """Compares some results with a scan of their prices."""
    prices = tables["prices"]
    step = DAY // len(prices)
    for trade in trades.set_column(1, "ts", trades["ts"].cast(pa.int64())).to_pylist():
        first = max(0, -((SECOND - trade["ts"]) // step))
        near = prices[first : (trade["ts"] + SECOND) // step + 1]
        near = near.filter(pc.equal(near["symbol"].cast(pa.string()), trade["symbol"]))
        for result, (name, column) in RESULTS.items():
            np.testing.assert_allclose(trade[result], getattr(np, name)(near[column].to_numpy()))


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def run(join: Callable[[], Iterable[pa.RecordBatch]], threads: int) -> tuple[float, int]:
    """Its seconds, and the process's peak memory."""
    with wr.config(threads=threads):
        start = time.perf_counter()
        best = top_ten(join())
        seconds = time.perf_counter() - start
    check(best)
    return seconds, peak_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times as many rows")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    tables["trades"] = ticks(rng, round(50_000_000 * args.scale), ["price"])
    tables["prices"] = ticks(rng, round(150_000_000 * args.scale), COLUMNS)
    print(f"The process has {peak_bytes() / 1e9:.2f} GB with its tables.\n")
    print("| Call | Threads | Median seconds | Peak GB |\n|---|--:|--:|--:|")
    fork = multiprocessing.get_context("fork")
    for name, join in [("window_join", as_tables), ("stream, sorted", as_streams)]:
        for threads in sorted({1, multiprocessing.cpu_count()}, reverse=True):
            runs = []
            for _ in range(args.repeats):
                with ProcessPoolExecutor(1, fork) as process:
                    runs.append(process.submit(run, join, threads).result())
            seconds, peak = np.median(runs, axis=0)
            print(f"| {name} | {threads} | {seconds:.1f} | {peak / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main()
