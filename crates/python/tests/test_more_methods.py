"""Places of extremes, weighted means, forward windows and the functions behind `call`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import windrow as wr

nan = np.nan
w = wr.over("g")


@pytest.mark.parametrize(
    ("method", "function"),
    [
        ("argmax", lambda v: v[::-1].argmax()),
        ("argmin", lambda v: v[::-1].argmin()),
        ("linear_mean", lambda v: np.average(v, weights=range(1, len(v) + 1))),
        ("max_drawdown", lambda v: (v / np.maximum.accumulate(v) - 1).min()),
        ("prod", np.prod),
    ],
)
@pytest.mark.parametrize("column", ["tied", "n"])
def test_a_moving_statistic(df, method, function, column):
    want = df.groupby("g")[column].transform(lambda s: s.rolling(3).apply(function, raw=True))
    assert_series_equal(wr.evaluate(df, getattr(w.rolling(3), method)(column)), want)


def test_a_weighted_sum(df):
    for options in [{}, {"ignore_na": True}, {"min_periods": 3}]:
        want = df.groupby("g").x.transform(lambda s, o=options: s.ewm(span=4, **o).sum())
        assert_series_equal(wr.evaluate(df, w.ewm(span=4, **options).sum("x")), want)


@pytest.mark.parametrize("min_periods", [None, 0, 2])
@pytest.mark.parametrize("method", ["sum", "max", "std"])
def test_a_forward_window(df, method, min_periods):
    ahead = pd.api.indexers.FixedForwardWindowIndexer(window_size=3)
    want = getattr(df.x.rolling(ahead, min_periods), method)()
    assert_series_equal(getattr(wr.rolling(3, min_periods, forward=True), method)(df.x), want)


def test_a_forward_window_of_time_leaves_out_its_end():
    series = pd.Series([1, 2, 4, 8], pd.to_datetime([0, 1, 2, 9], unit="s"))
    assert wr.rolling("2s", forward=True).sum(series).tolist() == [3, 6, 4, 8]
    with pytest.raises(ValueError, match="neither center nor closed"):
        wr.rolling(2, center=True, forward=True)


def test_a_value_holds_until_the_next_time():
    series = pd.Series([1, 3, 5, 100], pd.to_datetime([0, 10, 14, 20], unit="s"))
    assert_allclose(wr.rolling("8s").time_weighted_mean(series), [nan, 1, 2, 4.5])
    keys = wr.over(order_by=np.array([0, 10, 14, 20]))
    assert_allclose(keys.time_weighted_mean(series), [2.6] * 4)


@pytest.mark.parametrize("method", ["idxmin", "idxmax"])
def test_the_label_of_the_first_extreme(df, method):
    for index in [df.index, pd.Index(df.ts), df.index.astype(str)]:
        frame = df.set_axis(index)
        want = frame.groupby("g").n.transform(method)
        assert_series_equal(wr.evaluate(frame, getattr(w, method)("n")), want)
    levels = df.set_index(["g", "ts"])
    assert getattr(wr.over(), method)(levels.x).iloc[0] == getattr(levels.x, method)()
    values = np.array([2, nan, 5, 1, 5, 1])
    for array in [values, pl.Series(values), pa.array(values, from_pandas=True)]:
        got = np.asarray(getattr(wr.over(), method)(array))
        assert got.tolist() == [getattr(pd.Series(values), method)()] * 6


def test_call_reaches_the_further_functions():
    df = pd.DataFrame({"x": [1, 4, 4, 2], "gap": [0, nan, 6, nan], "c": pd.Categorical([*"babc"])})
    rows = wr.over()
    got = wr.with_columns(
        df,
        entropy=rows.call("entropy", "c"),
        histogram=rows.call("histogram", "x"),
        geomean=rows.call("geomean", "x"),
        sem=rows.call("sem", "x"),
        fsum=rows.call("fsum", "x"),
        top=rows.call("max", "x", 3),
        top_categories=rows.call("max", "c", 2),
        median=rows.call("median", "x", distinct=True),
        mode=rows.call("mode", "c", distinct=True, order_by="x"),
        last_mode=rows.call("mode", "gap", order_by="x", descending=True),
        fill=rows.call("fill", "gap", order_by="x"),
    )
    first = got.iloc[0]
    assert dict(first.histogram) == {1: 1, 2: 1, 4: 2}
    assert (list(first.top), list(first.top_categories)) == ([4, 4, 2], ["c", "b"])
    numbers = first[["entropy", "geomean", "sem", "fsum", "median", "last_mode"]].tolist()
    assert_allclose(numbers, [1.5, 32**0.25, df.x.sem(ddof=0), 11, 2, 6])
    assert (first["mode"], got.fill.tolist()) == ("b", [0, 6, 6, 2])
