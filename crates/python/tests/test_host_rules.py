"""The rules of pandas and of Polars hold in their own tables, also in nested expressions."""

import re
import subprocess
import sys
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import windrow as wr
from windrow._tables.versions import OLDEST

nan = np.nan
inf = np.inf
w = wr.over()
LEVELS = ["low", "mid", "high"]
RISKS = ["mid", None, "high", "low"]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([2**60 + 1, None, 2**60 + 3, 5], dtype="Int64"),
        pd.Series([2**60 + 1, 4, 2**60 + 3, 5]),
        pd.Series(pd.Categorical(RISKS, LEVELS, ordered=True)),
        pd.cut(pd.Series([5, None, 9, 1]), [0, 3, 6, 9]),
        pd.Series(pd.period_range("2025", periods=4, freq="M")),
        pd.Series([(2, "b"), None, (3, "a"), (1, "z")]),
        pl.Series(RISKS, dtype=pl.Enum(LEVELS)),
        pa.DictionaryArray.from_arrays([1, None, 2, 0], LEVELS, ordered=True),
    ],
)
def test_a_nested_expression_is_as_a_second_call(column):
    kind = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(column), pa.record_batch)
    table = kind({"x": column})
    for inner in [w.shift, w.ffill]:
        for outer in [w.shift, w.cummax, w.rank, lambda x: wr.over(order_by=x).cumcount()]:
            in_steps = wr.evaluate(wr.with_columns(table, x=inner("x")), outer("x"))
            nested = wr.evaluate(table, outer(inner("x")))
            if outer == w.rank and kind is pd.DataFrame:
                # Large integers with a gap are nullable, but only once they are a column.
                nested = nested.astype(in_steps.dtype)
            assert nested.equals(in_steps)
    values = column.to_pylist() if isinstance(column, pa.Array) else list(column)
    greatest = wr.evaluate(table, w.max(w.shift("x")))[0]
    assert getattr(greatest, "as_py", lambda: greatest)() == values[2]


def test_nan_from_an_inner_expression_is_missing_only_in_pandas():
    sold = {"sold": [4.0, 2, 0, 0]}
    best_first = w.rank(w.pct_change("sold"), ascending=False)
    assert_array_equal(wr.evaluate(pd.DataFrame(sold), best_first), [nan, 1, 2, nan])
    assert wr.evaluate(pl.DataFrame(sold), best_first).to_list() == [None, 2, 3, 1]


@pytest.fixture
def ties():
    times = pd.to_datetime([2, 1, 2, 2], unit="D")
    return pd.DataFrame({"t": times, "seq": [3, 9, 1, 2], "x": [1.0, 2, 4, 8]})


@pytest.mark.parametrize("order_by", [["t", "seq"], ["seq", "t"], "seq"])
@pytest.mark.parametrize("closed", ["right", "left", "both"])
def test_on_comes_first_and_other_keys_break_its_ties(ties, order_by, closed):
    ordered = ties.sort_values(["t", "seq"])
    keys = wr.over(order_by=order_by)
    for window in ["2D", 2]:
        want = ordered.rolling(window, on="t", closed=closed).sum().x.sort_index()
        got = wr.evaluate(ties, keys.rolling(window, on="t", closed=closed).sum("x"))
        pd.testing.assert_series_equal(got, want)
    want = ordered.x.ewm(halflife="1D", times=ordered.t).mean().sort_index()
    assert_allclose(wr.evaluate(ties, keys.ewm(halflife="1D", times="t").mean("x")), want)


def test_on_keeps_the_direction(ties):
    for order_by, on in [(["t", "seq"], "t"), ("seq", "t"), (["t", "seq"], ties.t)]:
        window = wr.over(order_by=order_by, descending=True).rolling("2D", on=on)
        assert wr.evaluate(ties, window.sum("x")).tolist() == [1, 15, 13, 9]
    with pytest.raises(wr.InvalidWindowError, match="column `tt`: no such"):
        wr.evaluate(ties, wr.rolling(2, on="tt").sum("x"))


def test_unordered_categories_sort_as_listed_and_rank_by_value():
    df = pd.DataFrame({"c": pd.Categorical(["b", "c", "a"], ["c", "b", "a"])})
    places = df.c.sort_values().index.argsort().tolist()
    assert wr.evaluate(df, wr.over(order_by="c").cumcount()).tolist() == places == [1, 0, 2]
    text = "SELECT rank() OVER (ORDER BY c) AS r FROM t"
    assert wr.sql(text, t=df).r.tolist() == [2, 1, 3]
    assert wr.stream(text, t=df).read_all()["r"].to_pylist() == [2, 1, 3]
    pd.testing.assert_series_equal(w.rank(df.c), df.c.rank())
    assert w.max(df.c).tolist() == ["c"] * 3


def test_a_moving_extreme_keeps_the_categories():
    levels = ["low", "mid", "high"]
    risk = ["mid", "low", "high", "low"]
    pairs = wr.rolling(2, min_periods=1)
    for series in [
        pd.Series(pd.Categorical(risk, levels, ordered=True)),
        pl.Series(risk, dtype=pl.Enum(levels)),
    ]:
        assert list(pairs.max(series)) == ["mid", "mid", "high", "high"]
        assert pairs.max(series).dtype == series.dtype
    assert list(pairs.max(pd.Categorical(risk, levels))) == ["mid", "mid", "low", "low"]


def test_a_quantile_of_categories_follows_their_numbers():
    sizes = pd.Series(pd.Categorical([1, 2, 3], [3, 1, 2]))
    assert wr.over().quantile(sizes, 0, "lower").tolist() == [1, 1, 1]


def test_an_enum_is_ordered_in_a_stream():
    df = pl.DataFrame({"c": pl.Series(RISKS, dtype=pl.Enum(LEVELS))})
    got = wr.stream("SELECT c, rank() OVER (ORDER BY c) AS r FROM t", t=df).read_all()
    assert got.to_pydict() == {"c": RISKS, "r": [2, 4, 3, 1]}


@pytest.mark.parametrize("method", ["mean", "var", "std"])
def test_ewm_skips_an_infinity_only_in_pandas_and_numpy(method):
    series = pd.Series([1, 3, inf, 2, -inf, 7, 4])
    ours = getattr(wr.ewm(span=3), method)
    want = getattr(series.ewm(span=3), method)()
    assert_allclose(ours(series), want)
    assert_allclose(ours(series.to_numpy()), want)
    assert not np.isfinite(ours(pl.Series(series.to_numpy()))[-1])


def test_periods_are_measured_from_their_starts():
    days = pd.PeriodIndex(["2025-01-01", "2025-01-02", "2025-01-05"], freq="D")
    series = pd.Series([1, nan, 9], days, name="x")
    pd.testing.assert_series_equal(wr.rolling("2D").sum(series), series.rolling("2D").sum())
    assert w.interpolate(series, "time").tolist() == [1, 3, 9]
    want = series.ewm(halflife="1D", times=days.to_timestamp()).mean()
    assert_allclose(wr.ewm(halflife="1D").mean(series), want)


@pytest.mark.parametrize("window", ["1d", "1w", "24h", "1d12h", timedelta(days=2)])
@pytest.mark.parametrize("month", [3, 10])
def test_days_follow_the_calendar_in_polars(window, month):
    start = datetime(2024, month, 20)
    times = pl.datetime_range(start, start + timedelta(20), "6h", eager=True)
    df = pl.DataFrame({"t": times.dt.replace_time_zone("Europe/Paris")}).with_row_index("x")
    want = df["x"].rolling_sum_by(df["t"], window)
    assert wr.evaluate(df, wr.rolling(window, on="t").sum("x")).to_list() == want.to_list()


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("extreme", ["min", "max"])
def test_extremes_treat_nan_as_polars_does(extreme, dtype):
    df = pl.DataFrame(
        {"g": [1, 1, 1, 1, 1, 2], "x": pl.Series([nan, 2, nan, 5, 1, nan], dtype=dtype)}
    )
    x = pl.col("x")
    by_g = wr.over("g")
    for ours, theirs in [
        (getattr(by_g, extreme), getattr(x, extreme)()),
        (getattr(by_g, f"cum{extreme}"), getattr(x, f"cum_{extreme}")()),
        (getattr(by_g.expanding(), extreme), getattr(x, f"cum_{extreme}")()),
        (getattr(by_g.rolling(2), extreme), getattr(x, f"rolling_{extreme}")(2)),
    ]:
        got = wr.evaluate(df, ours("x"))
        assert got.dtype == dtype
        assert_array_equal(got, df.select(theirs.over("g"))["x"])


def test_interpolate_does_not_pass_over_an_infinity():
    series = pd.Series([1, nan, inf, nan, 5, nan, -inf, nan, inf, nan])
    assert_array_equal(w.interpolate(series), [1, inf, inf, inf, 5, -inf, -inf, nan, inf, inf])
    assert np.isnan(w.interpolate(pl.Series([1.0, None, nan, None, 5.0])).to_numpy()[1:4]).all()


@pytest.mark.parametrize(
    "times", [[0, 1, 2, 3, nan, inf], pd.to_datetime([0, 1, 2, 3, None, None])]
)
def test_a_row_without_a_time_is_not_filled_and_fills_no_other(times):
    df = pd.DataFrame({"t": times, "x": [0, nan, 2, nan, 100, nan]})
    got = wr.evaluate(df, wr.over(order_by="t").interpolate("x", "values", limit_direction="both"))
    assert_array_equal(got, [0, 1, 2, 2, 100, nan])


@pytest.mark.parametrize(
    "store",
    [
        lambda df, expr: df.__setitem__("m", expr),
        lambda df, expr: df.__setitem__(["m", "n"], [expr, expr]),
        lambda df, expr: df.loc.__setitem__((slice(None), "m"), expr),
        lambda df, expr: df.assign(m=expr),
        lambda df, expr: df.insert(0, "m", expr),
        lambda df, expr: pd.DataFrame({"x": df.x, "m": expr}),
        lambda df, expr: pd.Series(expr, df.index),
        lambda df, expr: np.asarray(expr),
    ],
)
def test_an_expression_is_not_stored_as_a_column(df, store):
    with pytest.raises(TypeError, match="use windrow.with_columns"):
        store(df, wr.over("g").mean(df.x))


@pytest.mark.parametrize("name", OLDEST)
def test_an_older_library_is_refused(name):
    script = f"""
import {name} as library, windrow as wr
table = library.DataFrame({{"x": [1]}})
library.__version__ = "1.5.3"
wr.with_columns(table)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], check=False, capture_output=True, text=True
    )
    assert f"windrow needs {name} {OLDEST[name]} or later, not 1.5.3" in run.stderr


def test_the_oldest_versions_are_those_declared_and_tested():
    tests = Path(__file__).parent
    project = tomllib.loads((tests.parent / "pyproject.toml").read_text())["project"]
    extras = [extra for [extra] in project["optional-dependencies"].values()]
    declared = dict(each.split(">=") for each in project["dependencies"] + extras)
    tested = dict(re.findall(r"(.+)==(.+)", (tests / "requirements-oldest.txt").read_text()))
    assert OLDEST.items() <= declared.items()
    assert all(re.fullmatch(rf"{it}(\.0)*", tested[name]) for name, it in declared.items())
