#!/usr/bin/env python3
"""Run the examples of docs/clusters.md beside Spark's and Dask's own windows, on this machine.

Each query reads Parquet, and ends in a sum of its results, on which the two sides must agree.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MANUAL = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
SPARK_EXAMPLE, DASK_EXAMPLE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
FILES = 4


def write_sales(folder: str, rows: int, shops: int) -> None:
    rng = np.random.default_rng(1)
    columns = {
        "shop": rng.integers(0, shops, rows),
        "day": rng.permutation(rows),
        "sales": rng.random(rows) * 100,
    }
    sales = pd.DataFrame(columns)
    for part in range(FILES):
        sales.iloc[part::FILES].to_parquet(f"{folder}/{part}.parquet", index=False)


def result_of(example: str, sales: Any) -> Any:
    names = {"sales": sales, "__name__": "__main__"}
    exec(example, names)  # noqa: S102
    return names["result"]


def race(name: str, theirs: Callable[[], float], ours: Callable[[], float], repeats: int) -> None:
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
    times: list[list[float]] = [[], []]
    for _ in range(repeats):
        for run, own in zip([theirs, ours], times, strict=True):
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    engine, windrow = map(statistics.median, times)
    print(f"| {name} | {engine:.2f} | {windrow:.2f} | {engine / windrow:.1f} |", flush=True)


def race_spark(folder: str, repeats: int) -> None:
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1")
    spark = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    sales = spark.read.parquet(folder)
    sales.createOrReplaceTempView("t")

    def total(rows: Any) -> float:
        return float(rows.selectExpr("sum(trend * (day % 7))").first()[0])

    query = re.findall('SQL = "(.*)"', SPARK_EXAMPLE)[0]
    for frame in ["6 PRECEDING", "99 PRECEDING"]:
        ours = result_of(SPARK_EXAMPLE.replace("6 PRECEDING", frame), sales)
        theirs = spark.sql(query.replace("6 PRECEDING", frame))
        race(f"Spark, {frame}", partial(total, theirs), partial(total, ours), repeats)
    spark.stop()


def race_dask(folder: str, repeats: int) -> None:
    import dask.dataframe as dd

    def with_pandas(part: pd.DataFrame) -> pd.DataFrame:
        part = part.sort_values("day", ignore_index=True)
        means = part.groupby("shop")["sales"].rolling(7, min_periods=1).mean()
        return part.assign(trend=means.droplevel(0))

    def total(rows: Any) -> float:
        return float((rows["trend"] * (rows["day"] % 7)).sum().compute())

    sales = dd.read_parquet(folder)
    theirs = sales.shuffle("shop").map_partitions(with_pandas)
    ours = result_of(DASK_EXAMPLE, sales)
    race(
        "Dask, with pandas on each partition", partial(total, theirs), partial(total, ours), repeats
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--shops", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Engine | Its own, s | With windrow, s | Times as fast |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write_sales(folder, args.rows, args.shops)
        race_spark(folder, args.repeats)
        race_dask(folder, args.repeats)


if __name__ == "__main__":
    main()
