"""Polars' lazy frames and expressions."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import windrow as wr

FRAME = pl.DataFrame(
    {"g": list("abab") * 50, "t": range(200, 0, -1), "x": np.arange(200.0) ** 2 % 17}
)
w = wr.over("g", "t")


def test_nothing_is_read_until_it_is_collected():
    reads = []
    source = FRAME.lazy().map_batches(lambda rows: reads.append(1) or rows)
    exprs = {"m": w.rolling(3).mean("x"), "r": w.rank(w.diff("x"))}
    lazy = wr.with_columns(source, **exprs)
    assert lazy.collect_schema()["m"] == pl.Float64
    assert not reads
    assert_frame_equal(lazy.collect(), wr.with_columns(FRAME, **exprs))
    assert reads == [1]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "then",
    [
        lambda it: it.filter(pl.col("x") > 8),
        lambda it: it.filter(pl.col("t") < 20, g="a"),
        lambda it: it.head(5),
        lambda it: it.tail(5),
        lambda it: it.slice(7, 3).select("s"),
    ],
)
def test_no_filter_and_no_limit_goes_below_a_window(then, engine, tmp_path):
    FRAME.write_parquet(tmp_path / "rows.parquet", row_group_size=16)
    scan = pl.scan_parquet(tmp_path / "rows.parquet")
    want = then(wr.with_columns(FRAME, s=w.cumsum("x")))
    for lazy in (
        wr.with_columns(scan, s=w.cumsum("x")),
        scan.with_columns(s=w.cumsum("x").to_polars()),
    ):
        assert_frame_equal(then(lazy).collect(engine=engine), want)


def test_an_expression_among_those_of_polars():
    got = FRAME.select(pl.col("x") - w.mean("x").to_polars(), n=wr.over().size().to_polars())
    assert_frame_equal(
        got, FRAME.select(pl.col("x") - pl.col("x").mean().over("g"), n=pl.lit(200, pl.Int64))
    )
    assert FRAME.select(w.shift("x").to_polars()).columns == ["x"]
    grouped = FRAME.select(wr.over().cumsum("x").to_polars().over("g"))
    assert_frame_equal(grouped, FRAME.select(pl.col("x").cum_sum().over("g")))


@pytest.mark.parametrize(
    "series",
    [
        pl.Series(["low", None, "high"], dtype=pl.Enum(["low", "high"])),
        pl.Series(["b", "a", None], dtype=pl.Categorical),
        pl.Series([1.5, None, 2.5], dtype=pl.Float32),
        pl.Series([1, 2, 3], dtype=pl.Datetime("ms", "Europe/Paris")),
        pl.Series(["a", "more than twelve bytes", None]),
        pl.Series([None] * 3),
    ],
)
@pytest.mark.parametrize("rows", [0, 3])
def test_the_schema_is_that_of_the_results(series, rows):
    frame = series.head(rows).to_frame("x")
    exprs = {"x": wr.shift("x"), "most": wr.over().cummax("x"), "rank": wr.over().rank("x")}
    lazy = wr.with_columns(frame.lazy(), **exprs)
    assert_frame_equal(lazy.collect(), wr.with_columns(frame, **exprs))
    assert lazy.collect_schema() == lazy.collect().schema


def test_names_are_only_names():
    frame = pl.DataFrame({"windrow": [1, 2], "^a.*$": [3, 4], "ab": [5, 6], "*": [7, 8]})
    got = wr.with_columns(frame.lazy(), a=wr.shift("^a.*$"), b=wr.shift("*"), c=wr.shift("windrow"))
    assert got.collect().row(1) == (2, 4, 6, 8, 3, 7, 1)


def test_an_array_in_an_expression():
    expr = wr.over(np.arange(200) % 3).cumsum("x")
    assert_frame_equal(
        wr.with_columns(FRAME.lazy(), s=expr).collect(), wr.with_columns(FRAME, s=expr)
    )


def test_a_wrong_window_is_refused_at_once_and_wrong_rows_later():
    with pytest.raises(wr.InvalidWindowError, match="column `y`"):
        wr.with_columns(FRAME.lazy(), s=w.cumsum("y"))
    lazy = wr.with_columns(pl.LazyFrame({"x": [2**62, 2**62]}), s=wr.over().cumsum("x"))
    with pytest.raises(pl.exceptions.PolarsError, match="ResultOverflowError: window `s`"):
        lazy.collect()


def test_with_one_thread_in_polars():
    script = """
import polars as pl, windrow as wr
lazy = wr.with_columns(pl.LazyFrame({"x": range(300_000)}), s=wr.shift("x"), c=wr.over().cumsum("x"))
assert [it["s"][-1] for it in pl.collect_all([lazy, lazy])] == [299_998] * 2
"""
    env = os.environ | {"POLARS_MAX_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env=env, timeout=120)
