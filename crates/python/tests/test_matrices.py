"""Arrays of two dimensions, and whole tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import windrow as wr

CALLS = {
    "mean": lambda w, it: w.rolling(5, 2).mean(it),
    "sum": lambda w, it: w.rolling(4, center=True).sum(it),
    "max": lambda w, it: w.rolling(70, 1).max(it),
    "std": lambda w, it: w.rolling(5).std(it),
    "ewm": lambda w, it: w.ewm(span=4).mean(it),
    "shift": lambda w, it: w.shift(it, -2),
    "rank": lambda w, it: w.rank(it, pct=True),
    "corr": lambda w, it: w.rolling(6).corr(it, it * it),
}
LAYOUTS = {
    "C": lambda it: it,
    "F": np.asfortranarray,
    "strided": lambda it: np.repeat(it, 2, axis=1)[:, ::2],
    "reversed": lambda it: it[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda it: it.astype(it.dtype.newbyteorder()),
}


def matrix(rows=67, columns=35):
    rng = np.random.default_rng(2)
    values = rng.normal(10, 3, (rows, columns))
    return np.where(rng.random(values.shape) < 0.1, np.nan, values)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_each_series_gets_what_it_would_alone(call, axis, dtype):
    values = (np.nan_to_num(matrix()) if dtype == "i4" else matrix()).astype(dtype)
    want = np.apply_along_axis(lambda series: call(wr.over(), series), axis, values)
    for layout in LAYOUTS.values():
        got = call(wr.over(axis=axis), layout(values))
        assert got.dtype == want.dtype
        assert_allclose(got, want, rtol=1e-6)


def test_rare_values_stay_in_their_frames():
    values = matrix()
    plain = wr.rolling(3, 1).mean(values)
    values[[9, 10, 20, 30, 31], [0, 0, 1, 2, 2]] = [1.7e308, 1.7e308, np.inf, np.inf, -np.inf]
    got = wr.rolling(3, 1).mean(values)
    assert_allclose(got, np.apply_along_axis(wr.rolling(3, 1).mean, 0, values))
    assert np.isfinite(got[10, 0]) and got[22, 1] == np.inf and np.isnan(got[31, 2])
    assert_array_equal(got[:, 3:], plain[:, 3:])


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_a_large_matrix(threads):
    values = matrix(2100, 300)
    frame = pd.DataFrame(values)
    with wr.config(threads=threads):
        assert_allclose(wr.rolling(20, 5).mean(values), frame.rolling(20, 5).mean())
        assert_allclose(wr.rolling(20, 5).std(values), frame.rolling(20, 5).std())


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (1, 1), (0, 40), (1, 40)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_matrix_with_few_values(shape, axis):
    for given in (np.ones(shape), pd.DataFrame(np.ones(shape))):
        got = wr.over(axis=axis).rolling(2, 1).mean(given)
        assert type(got) is type(given)
        assert_array_equal(got, np.ones(shape), strict=False)


def test_a_frame_keeps_its_labels_and_each_column_its_dtype():
    index = pd.date_range("2025", periods=4, name="day")
    frame = pd.DataFrame(
        {
            "a": [1.0, 2, 3, 5],
            "b": pd.array([1, None, 3, 4]),
            "c": np.float32([4, 3, 2, 1]),
            "d": [7, 8, 9, 9],
        },
        index,
    ).rename_axis(columns="stock")
    assert_frame_equal(wr.rolling("2D").mean(frame), frame.rolling("2D").mean())
    assert_frame_equal(wr.shift(frame), frame.shift())
    assert_frame_equal(wr.over().cumsum(frame), frame.cumsum())
    plain = frame[["a", "c", "d"]]
    assert_frame_equal(wr.over(axis=1).rank(plain), plain.rank(axis=1))
    result = wr.rolling(1).max(frame[["a"]])
    result.iloc[0, 0] = -1
    assert frame.iloc[0, 0] == 1


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table, pa.record_batch])
def test_a_table_comes_back_as_its_kind(kind):
    table = kind({"a": [1.0, None, 3.0], "b": [4, 2, 6], "c": [0.5, 1.5, 2.5]})
    got = wr.shift(table)
    assert type(got) is type(table)
    assert pa.table(got).to_pydict() == {
        "a": [None, 1, None],
        "b": [None, 4, 2],
        "c": [None, 0.5, 1.5],
    }
    across = wr.over(axis=1).cummax(table)
    assert pa.table(across).to_pydict() == {"a": [1, None, 3], "b": [4, 2, 6], "c": [4, 2, 6]}


def test_a_key_has_a_value_for_each_place_in_a_series():
    values = np.arange(8.0).reshape(2, 4)
    sectors = np.array(["x", "y", "x", "y"])
    assert wr.over(sectors, axis=1).mean(values).tolist() == [[1, 2, 1, 2], [5, 6, 5, 6]]
    assert wr.over(order_by=np.array([1, 0])).cumsum(values)[0].tolist() == [4, 6, 8, 10]
    masked = np.ma.array(values, mask=values == 1)
    assert wr.over(axis=1).count(masked).tolist() == [[3] * 4, [4] * 4]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wr.rolling(2).corr(np.ones((3, 2)), np.ones((2, 3))), "has the shape"),
        (lambda: wr.over(np.ones(2)).sum(np.ones((3, 2))), "each series has 3"),
        (lambda: wr.over(axis=1).sum(np.ones(3)), "axis=1 takes an array of two"),
        (lambda: wr.over(axis=1).sum(pd.DataFrame({"a": [1], "b": ["x"]})), "different dtypes"),
        (lambda: wr.over(axis=1).sum(pd.DataFrame({"a": [2**60 + 1], "b": [0.5]})), "fit floats"),
        (lambda: wr.rolling(2).mean(pd.DataFrame({"a": [1], "b": ["x"]})), "column `b`"),
        (lambda: wr.rolling(2).cov(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})), "labels"),
        (
            lambda: wr.evaluate(pd.DataFrame({"a": [1]}), wr.over("a").sum(np.ones((1, 1)))),
            "one dim",
        ),
    ],
)
def test_a_refusal(call, cause):
    with pytest.raises(wr.Error, match=cause):
        call()
