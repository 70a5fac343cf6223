import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import windrow as wr

w = wr.over("g", "ts")


def test_an_error_names_the_window_the_column_and_the_cause(df):
    with pytest.raises(wr.InvalidWindowError, match="window `r`, column `g`: avg takes") as caught:
        wr.with_columns(df, r=w.rolling(3).mean("g"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.window, copy.column) == ("r", "g")
    assert isinstance(copy, ValueError)


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (
            lambda df: wr.with_columns(df, r=w.mean("z")),
            wr.InvalidWindowError,
            "`r`, column `z`: no such",
        ),
        (
            lambda df: wr.evaluate(df[["x", "x"]], wr.shift("x")),
            wr.InvalidWindowError,
            "several columns",
        ),
        (
            lambda df: wr.with_columns(df, w.sum("x"), x=w.max("x")),
            wr.InvalidWindowError,
            "several columns",
        ),
        (lambda df: wr.with_columns(df, w.size()), wr.InvalidWindowError, "give it a name"),
        (lambda df: wr.with_columns(df, r=df.x), TypeError, "expected an expression"),
        (lambda df: wr.with_columns(df, {"r": w.size()}), TypeError, "pass named ones as"),
        (lambda df: wr.restore("state.bin"), TypeError, "restore takes the bytes"),
        (lambda df: wr.with_columns([1], r=w.size()), TypeError, "expected a table"),
        (lambda df: wr.with_columns(df.x, r=w.size()), TypeError, "in place of a name"),
        (lambda df: wr.shift({1: 2}), TypeError, "not dict"),
        (lambda df: wr.shift(np.ones((2, 2, 2))), ValueError, "one dimension or two"),
        (lambda df: wr.shift(np.array(1.0)), ValueError, "one dimension or two"),
        (lambda df: wr.shift(np.ones((2, 2), complex)), wr.InvalidDataError, "may hold booleans"),
        (lambda df: wr.shift(np.ones(2, complex)), wr.InvalidDataError, "can't be converted"),
        (lambda df: wr.over(df.g[:5]).sum(df.x), wr.InvalidDataError, "column `g`: it has 5 rows"),
        (lambda df: wr.over(df.g[::-1]).sum(df.x), wr.InvalidDataError, "its index differs"),
        (lambda df: wr.rolling("5s").sum(np.ones(2)), wr.InvalidWindowError, "as with order_by"),
        (lambda df: wr.rolling("5s").sum(df.x), wr.InvalidWindowError, "column `index`"),
        (lambda df: wr.evaluate(df, w.call("nope")), ValueError, "unknown function `nope`"),
        (lambda df: wr.over().sum(np.array([2**62] * 2)), wr.ResultOverflowError, r"sum\(array\)"),
        (
            lambda df: wr.sql("SELECT x FROM t WHERE x", t=df),
            wr.InvalidWindowError,
            "WHERE takes booleans",
        ),
        (lambda df: wr.sql("SELECT x FROM u", t=df), wr.InvalidWindowError, "pass the table `u`"),
        (
            lambda df: wr.sql("SELECT x FROM t", t=df, dialect="x"),
            ValueError,
            "dialect is standard",
        ),
        (lambda df: wr.diff(df.ts.dt.to_period("s")), wr.InvalidWindowError, "is no number"),
        (
            lambda df: wr.over().std(df.ts.diff(), 2),
            wr.InvalidWindowError,
            "doesn't take this type",
        ),
        (lambda df: w.rolling(-1), ValueError, "window must be at least 0"),
        (lambda df: w.rolling(2.5), TypeError, "window must be a whole number"),
        (lambda df: w.rolling(2, 3), ValueError, "min_periods must be at most 2"),
        (lambda df: w.rolling(2, closed="up"), ValueError, "closed must be one of"),
        (lambda df: w.rolling("1M"), ValueError, "fixed length of time"),
        (lambda df: w.rolling("1MS"), ValueError, "fixed length of time"),
        (lambda df: w.rolling("-5s"), ValueError, "fixed length of time"),
        (lambda df: w.rolling("5"), ValueError, "fixed length of time"),
        (lambda df: w.rolling(pd.offsets.BDay(2)), ValueError, "fixed length of time"),
        (lambda df: w.rolling(pd.Timedelta(0)), ValueError, "above 0"),
        (lambda df: w.ewm(), ValueError, "exactly one of"),
        (lambda df: w.ewm(span=0.5), ValueError, "span must be at least 1"),
        (lambda df: w.ewm(span=2, times="ts"), ValueError, "with times"),
        (lambda df: w.quantile("x", 2), ValueError, "from 0 to 1"),
        (lambda df: wr.over("g", descending=True), ValueError, "0 keys"),
        (lambda df: wr.config(threads=0), ValueError, "threads must be at least 1"),
        (lambda df: wr.config(memory_limit="much"), ValueError, "no size"),
        (lambda df: wr.config(spill_dir=__file__), NotADirectoryError, "no folder"),
    ],
)
def test_a_refusal(df, action, kind, message):
    with pytest.raises(kind, match=message):
        action(df)


def test_a_result_that_is_too_large_is_refused():
    table = pa.table({"i": np.arange(200_000)})
    with pytest.raises(wr.LimitError, match="window `lists`"), wr.config(memory_limit="20MB"):
        wr.sql("SELECT array_agg(i) OVER () AS lists FROM t", t=table)


def test_a_name_may_hold_any_character():
    df = pd.DataFrame({"a\0b": [1, 2]})
    assert wr.with_columns(df, **{"c\0d": wr.over().sum("a\0b")})["c\0d"].tolist() == [3, 3]
