"""A result has the dtype that the table's own library would give."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import windrow as wr

VALUES = [3, 1, 4, 1, 5, 9, 2, 6]


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "int16", "Float32", "Float64", "Int32", "Int64"]
)
def test_as_in_pandas(dtype):
    frame = pd.DataFrame({"g": [0, 1] * 4, "x": pd.array(VALUES, dtype)})
    groups = frame.groupby("g").x
    w = wr.over("g")
    for name in ["cumsum", "cummax", "shift", "diff", "ffill", "rank"]:
        got = wr.evaluate(frame, getattr(w, name)("x"))
        want = getattr(groups, name)()
        # pandas' Float32 for the differences of Int16 is a quirk.
        pd.testing.assert_series_equal(got, want, check_dtype=(name, dtype) != ("diff", "int16"))
    for name in ["sum", "max", "median", "std", "count"]:
        pd.testing.assert_series_equal(
            wr.evaluate(frame, getattr(w, name)("x")), groups.transform(name)
        )
    for name in ["mean", "max", "std"]:
        got = getattr(wr.rolling(3), name)(frame.x)
        pd.testing.assert_series_equal(got, getattr(frame.x.rolling(3), name)())


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_as_in_polars(dtype):
    x = pl.Series("x", VALUES, dtype)
    pairs = [
        (getattr(wr.rolling(3), it)(x), getattr(x, f"rolling_{it}")(3))
        for it in ["mean", "sum", "std", "max", "median"]
    ]
    pairs += [(wr.ewm(span=3).mean(x), x.ewm_mean(span=3)), (wr.over().cumsum(x), x.cum_sum())]
    pairs += [
        (wr.diff(x), x.diff()),
        (wr.evaluate(x.to_frame(), wr.col("x") / 2 + wr.shift("x")), x / 2 + x.shift()),
    ]
    for got, want in pairs:
        assert got.dtype == want.dtype == dtype
        np.testing.assert_allclose(got, want, rtol=1e-6)


def test_no_value_is_rounded_for_a_dtype():
    sums = wr.over().cumsum(pd.Series([100, 100, 100], dtype="int8"))
    assert sums.tolist() == [100, 200, 300]
    floats = pl.DataFrame({"x": pl.Series([None, 1], dtype=pl.Float32)})
    assert wr.evaluate(floats, wr.col("x").fillna(2**24 + 1)).to_list() == [2**24 + 1, 1]
    # Float32 is summed in Float64, and rounded once.
    assert wr.over().cumsum(np.float32([2**24, 1, 1])).tolist() == [2**24, 2**24, 2**24 + 2]
