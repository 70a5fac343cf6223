#!/usr/bin/env python3
"""Time the installed Python package beside pandas, from a pandas frame to a pandas Series.

Rows are in time order, with 2,000 symbols interleaved and one price in a hundred missing. pandas
isn't charged for putting its grouped results back in the frame's order.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import windrow as wr

SYMBOLS = 2000
WINDOWS: dict[str, Callable[[Any], Any]] = {
    "rolling(20, min_periods=5)": lambda rows: rows.rolling(20, min_periods=5),
    "ewm(span=20)": lambda rows: rows.ewm(span=20),
}


def make_frame(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    names = np.array([f"S{number:04}" for number in range(SYMBOLS)], object)
    ids = rng.integers(0, SYMBOLS, rows)
    columns = {
        "str": pd.Series(names[ids], dtype="str"),
        "object": pd.Series(names[ids], dtype=object),
        "category": pd.Categorical.from_codes(ids, names),
        "int64": ids,
        "price": np.where(rng.random(rows) < 0.01, np.nan, rng.normal(100, 15, rows)),
    }
    return pd.DataFrame(columns)


def with_pandas(df: pd.DataFrame, key: str | None, window: str) -> pd.Series:
    prices = df["price"] if key is None else df.groupby(key, sort=False)["price"]
    return WINDOWS[window](prices).mean()


def with_windrow(df: pd.DataFrame, key: str | None, window: str) -> pd.Series:
    return wr.evaluate(df, WINDOWS[window](wr.over(by=key)).mean("price"))


def median_ms(run: Callable[[], pd.Series], repeats: int) -> tuple[float, pd.Series]:
    times = []
    for _ in range(repeats):
        result = None  # Its memory is free for the next run.
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    df = make_frame(args.rows)
    print("| mean over | key | pandas, ms | windrow, ms | ratio |\n|---|---|--:|--:|--:|")
    for window in WINDOWS:
        for key in ["str", "object", "category", "int64", None]:
            theirs, want = median_ms(partial(with_pandas, df, key, window), args.repeats)
            ours, got = median_ms(partial(with_windrow, df, key, window), args.repeats)
            in_order = want if key is None else want.droplevel(0).sort_index()
            np.testing.assert_allclose(got, in_order, rtol=1e-9)
            cells = f"{theirs:.0f} | {ours:.1f} | {theirs / ours:.1f}x"
            print(f"| `{window}` | {key or 'none'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
