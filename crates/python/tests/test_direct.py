"""The short way of small calls, and the cache that serves it, change no result."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import windrow as wr
from windrow import _cache

METHODS = {
    "rolling": "mean sum min max std var median rank count skew first last argmax nunique prod",
    "expanding": "mean sum max std",
    "ewm": "mean sum std",
    "over": "mean sum min max count shift diff pct_change ffill bfill cumsum cummax rank prod",
}
WINDOWS = {
    "rolling": lambda w: w.rolling(4, 2),
    "expanding": lambda w: w.expanding(0),
    "ewm": lambda w: w.ewm(span=3),
    "over": lambda w: w,
}
ARRAYS = {
    "numpy": lambda it: it,
    "pandas": lambda it: pd.Series(it, name="x"),
    "polars": lambda it: pl.Series("x", it),
    "arrow": pa.array,
}


def columns():
    """In turns, so that a plan for one meets the next."""
    rng = np.random.default_rng(3)
    plain = rng.integers(1, 9, 40)
    odd = np.where(rng.random(40) < 0.3, rng.choice([np.nan, np.inf, -0.0], 40), plain)
    yield from (plain / 4, odd, plain, odd.astype("f4"), plain.astype("f4"), plain.astype("i2"))
    yield from (plain.astype("u1"), plain + 2**60, plain > 3, (plain / 4)[::2], plain[:0] / 4)


def outcome(call):
    try:
        result = call()
    except wr.Error as error:
        return type(error), str(error), []
    values = result.to_pylist() if isinstance(result, pa.Array | pa.ChunkedArray) else list(result)
    values = [None if it is pd.NA or it is np.ma.masked else it for it in values]
    dtype = getattr(result, "dtype", None) or result.type
    return type(result), (str(dtype), getattr(result, "name", None)), values


def assert_same_both_ways(call, monkeypatch):
    first, again = outcome(call), outcome(call)
    with monkeypatch.context() as patch:
        patch.setattr(_cache, "recent", {})
        for module in ("_results", "_evaluate"):
            patch.setattr(f"windrow.{module}.direct_plan", lambda *_: None)
        general = outcome(call)
    for got in (first, again):
        assert got[:2] == general[:2]
        for value, wanted in zip(got[2], general[2], strict=True):
            is_float = isinstance(wanted, float | np.floating)
            assert value == (pytest.approx(wanted, rel=1e-6, nan_ok=True) if is_float else wanted)


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("window", WINDOWS)
def test_an_array_gets_the_general_result(kind, window, monkeypatch):
    for name in METHODS[window].split():
        method = getattr(WINDOWS[window](wr.over()), name)
        for values in columns():
            assert_same_both_ways(lambda m=method, v=values: m(ARRAYS[kind](v)), monkeypatch)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("window", WINDOWS)
def test_a_table_gets_the_general_result(kind, window, monkeypatch):
    keys = [
        lambda rows: rows % 3,
        lambda rows: np.array(["a", "b"])[rows % 2],
        lambda rows: rows % 2 / 2,
    ]
    for name in METHODS[window].split():
        expr = getattr(WINDOWS[window](wr.over("g", "t")), name)("x")
        for turn, values in enumerate(columns()):
            rows = np.arange(len(values))
            data = {"x": values, "g": keys[turn % 3](rows), "t": -rows}
            table = kind(dict(reversed(data.items())) if turn % 2 else data)
            assert_same_both_ways(lambda t=table, e=expr: wr.evaluate(t, e), monkeypatch)


def test_arguments_that_are_equal_in_python_are_told_apart():
    x = np.array([1.0, 2.0])
    assert [str(wr.shift(x, fill_value=it)[0]) for it in (0.0, -0.0, 0.0)] == ["0.0", "-0.0", "0.0"]
    assert wr.rolling(1).sum(x).tolist() == [1, 2]
    for window in (True, 1.0):
        with pytest.raises(TypeError, match="whole number"):
            wr.rolling(window)
    by = ["a"]
    table = pl.DataFrame({"a": [1, 1], "b": [1, 2]})
    assert wr.evaluate(table, wr.over(by).size()).to_list() == [2, 2]
    by.append("b")
    assert wr.evaluate(table, wr.over(by).size()).to_list() == [1, 1]


def test_a_pair_of_arrays_gets_the_general_result(monkeypatch):
    for first in columns():
        for second in columns():
            assert_same_both_ways(
                lambda a=first, b=second: wr.rolling(3).cov(a, b[::-1].copy()), monkeypatch
            )
    with pytest.raises(wr.InvalidDataError, match="has the shape|values, but"):
        wr.rolling(3).cov(np.ones(4), np.ones((3, 2)))


def test_an_error_names_the_array_that_has_it():
    assert wr.over().cumsum(pl.Series("small", [1, 2])).to_list() == [1, 3]
    with pytest.raises(wr.ResultOverflowError, match="`large`"):
        wr.over().cumsum(pl.Series("large", [2**62, 2**62]))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: wr.rolling(3).mean(x),
        lambda x: wr.rolling(3).corr(x, x),
        lambda x: wr.over(x).rolling(3).sum(x),
        lambda x: wr.rolling(3).std(x.reshape(40, 40)),
        lambda x: wr.rolling(3).sum(x.reshape(40, 40)),
        lambda x: wr.evaluate(pl.DataFrame({"y": x.copy()}), wr.over(x).sum("y")),
    ],
)
def test_no_call_keeps_its_input(call):
    gc.disable()
    try:
        values = np.arange(1600.0)
        alive = weakref.ref(values)
        call(values)
        del values
        assert alive() is None
    finally:
        gc.enable()


def test_the_cache_is_bounded():
    for width in range(1, 2 * _cache.MAX_ENTRIES):
        assert wr.rolling(width, 1).sum(np.ones(2))[1] == min(width, 2)
    assert len(_cache.recent) <= _cache.MAX_ENTRIES
    assert pickle.loads(pickle.dumps(wr.rolling(2))).sum(np.ones(2))[1] == 2


@pytest.mark.parametrize(
    "call", [lambda it: wr.shift(it, 0), wr.ffill, wr.rolling(1).max, wr.over().cummax]
)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize("shape", [(6,), (1,), (6, 1), (2, 40)])
def test_no_result_aliases_its_input(call, dtype, shape):
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    for given in (values, (pd.Series if len(shape) == 1 else pd.DataFrame)(values, copy=False)):
        assert not np.shares_memory(np.asarray(call(given)), values)
    assert call(values).flags.writeable


def test_a_series_is_as_pandas_would_make_it():
    series = pd.Series([1.0, 2, 4], pd.Index(list("abc"), name="key"), name=("x", 1))
    got = wr.rolling(2).mean(series)
    pd.testing.assert_series_equal(got, series.rolling(2).mean())
    got.index.name = "other"
    got.iloc[0] = 9
    assert series.index.name == "key"
    assert pickle.loads(pickle.dumps(got)).to_frame().iloc[0, 0] == 9
