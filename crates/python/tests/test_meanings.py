"""What keys, names and results mean."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import windrow as wr

nan = np.nan


def test_missing_order_keys_come_last_in_both_directions():
    df = pd.DataFrame({"t": [2, nan, 1, 2, 3]})
    assert wr.evaluate(df, wr.over(order_by="t").cumcount()).tolist() == [1, 4, 0, 2, 3]
    falling = wr.over(order_by="t", descending=True)
    assert wr.evaluate(df, falling.cumcount()).tolist() == [1, 4, 3, 2, 0]
    assert wr.over(order_by="t").latest(df).index.tolist() == [4]


def test_each_order_key_has_its_direction():
    df = pd.DataFrame({"a": [1, 1, 0], "b": [1, 2, 0]})
    w = wr.over(order_by=["a", "b"], descending=[False, True])
    assert wr.evaluate(df, w.cumcount()).tolist() == [2, 1, 0]


def test_a_descending_window_of_time_looks_at_later_times():
    df = pd.DataFrame({"t": pd.to_datetime([0, 1, 5], unit="s"), "x": [1, 10, 100]})
    w = wr.over(order_by="t", descending=True)
    for on in [None, "t"]:
        assert wr.evaluate(df, w.rolling("2s", on=on).sum("x")).tolist() == [11, 10, 100]


@pytest.mark.parametrize(
    "keys",
    [
        [nan, 1.0, nan, 1.0],
        pd.array([None, "a", nan, "a"], object),
        pd.array([None, "a", None, "a"], "string"),
        pd.Categorical([None, "a", None, "a"]),
        pd.to_datetime([None, "2025", None, "2025"]),
    ],
)
def test_missing_group_keys_are_one_group(keys):
    df = pd.DataFrame({"x": [1, 10, 100, 1000]})
    df["g"] = pd.Series(keys, dtype=getattr(keys, "dtype", None))
    assert wr.evaluate(df, wr.over("g").sum("x")).tolist() == [101, 1010, 101, 1010]


def test_the_index_is_a_key():
    df = pd.DataFrame({"x": [1, 10, 100]}, pd.Index([3, 1, 2], name="day"))
    for key in [wr.INDEX, "day", df.index]:
        assert wr.evaluate(df, wr.over(order_by=key).cumsum("x")).tolist() == [111, 10, 110]
    levels = df.set_index(pd.Index(["a", "b", "a"], name="shop"), append=True)
    assert wr.evaluate(levels, wr.over("shop", "day").cumsum("x")).tolist() == [101, 10, 100]
    with pytest.raises(wr.InvalidWindowError, match="several levels"):
        wr.evaluate(levels, wr.over(order_by=wr.INDEX).cumsum("x"))


def test_a_day_is_24_hours_where_the_clocks_change():
    times = pd.date_range("2025-03-29", periods=80, freq="h", tz="Europe/Paris")
    series = pd.Series(np.arange(80.0), times, name="x")
    pd.testing.assert_series_equal(wr.rolling("1D").sum(series), series.rolling("1D").sum())


def test_ordered_categories_follow_their_order():
    sizes = ["small", "large", "medium"]
    order = ["small", "medium", "large"]
    frames = [
        pd.DataFrame({"size": pd.Categorical(sizes, order, ordered=True)}),
        pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(order))}),
    ]
    for df in frames:
        assert list(wr.evaluate(df, wr.over(order_by="size").cumcount())) == [0, 2, 1]
        assert list(wr.evaluate(df, wr.over().rank("size"))) == [1, 3, 2]
        assert list(wr.sql("SELECT rank() OVER (ORDER BY size) AS r FROM t", t=df)["r"]) == [
            1,
            3,
            2,
        ]
        largest = wr.evaluate(df, wr.over().cummax("size"))
        assert list(largest) == ["small", "large", "large"]
        assert largest.dtype == df["size"].dtype


def test_ordered_categories_in_sql_and_in_streams():
    def chunk(codes, categories):
        return pa.DictionaryArray.from_arrays(codes, categories, ordered=True)

    table = pa.table(
        {
            "c": pa.chunked_array([chunk([1, 0], ["z", "b"]), chunk([2], ["z", "b", "a"])]),
            "n": [1, 2, 3],
        }
    )
    text = """SELECT min(c) OVER () AS least, max_by(n, c) OVER () AS at, lag(c, 1, '-') OVER w AS before,
        string_agg(c ORDER BY c) OVER () AS joined FROM t WINDOW w AS (ORDER BY c)"""
    want = {"least": ["z"] * 3, "at": [3] * 3, "before": ["z", "-", "b"], "joined": ["z,b,a"] * 3}
    assert wr.sql(text, t=table).to_pydict() == want
    assert wr.stream(text, t=table).read_all().to_pydict() == want
    assert wr.over(order_by="c").top_n(table, 1)["n"].to_pylist() == [2]
    assert wr.evaluate(table, wr.over().rank(wr.shift("c"))).to_pylist() == [None, 2, 1]
    middles = wr.sql("SELECT quantile_disc(c, [0, 0.5]) OVER () AS q FROM t", t=table)
    assert middles["q"].to_pylist() == [["z", "b"]] * 3
    with pytest.raises(wr.InvalidDataError, match="differ between chunks"):
        wr.over().max(pa.chunked_array([chunk([0], ["a", "b"]), chunk([0], ["b", "a"])]))


def test_nan_is_missing_only_in_pandas_and_numpy():
    values = np.array([1, nan, 3, 5])
    means = wr.rolling(2, min_periods=1).mean
    assert_array_equal(means(values), [1, 1, 3, 4])
    assert_array_equal(means(values.astype(np.float32)), [1, 1, 3, 4])
    assert_array_equal(
        means(pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)))), [1, 1, 3, 4]
    )
    assert_array_equal(means(pa.array(values)), [1, nan, nan, 4])
    assert_array_equal(means(pl.Series(values)), [1, nan, nan, 4])
    counted = wr.sql("SELECT count(x) OVER () AS n FROM t", t=pd.DataFrame({"x": values}))
    assert counted.n.tolist() == [3] * 4


def test_infinity_is_a_value():
    assert_array_equal(wr.rolling(2).sum(np.array([1, np.inf, 2, 3])), [nan, np.inf, np.inf, 5])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_result_replaces_a_column_in_its_place_and_others_see_the_old_one(kind):
    table = kind({"x": [1, 2], "y": [10, 20]})
    w = wr.over()
    got = wr.with_columns(table, z=w.sum("x"), x=w.cumsum("x"))
    assert list(pa.table(got).to_pydict().items()) == [
        ("x", [1, 3]),
        ("y", [10, 20]),
        ("z", [3, 3]),
    ]
    assert pa.table(table).to_pydict() == {"x": [1, 2], "y": [10, 20]}


def test_one_call_takes_several_columns():
    df = pd.DataFrame({"a": [1, 2], 7: [10, 20]})
    sums = wr.over().cumsum(["a", 7])
    pd.testing.assert_frame_equal(wr.with_columns(df, sums), df.cumsum())
    pd.testing.assert_frame_equal(wr.evaluate(df, sums), df.cumsum())
    assert list(wr.with_columns(df, sum=sums).columns) == ["a", 7, "a_sum", "7_sum"]


def test_series_compose_with_arithmetic(df):
    w = wr.over(by=df.g)
    groups = df.groupby("g").x
    want = (df.x - groups.transform("mean")) / groups.transform("std")
    pd.testing.assert_series_equal((df.x - w.mean(df.x)) / w.std(df.x), want)


def test_an_expression_or_an_array_stands_for_a_column(df):
    w = wr.over(by=df.g.str[0])
    got = wr.evaluate(df, w.max(w.diff("y")))
    want = df.y.groupby(df.g.str[0]).diff().groupby(df.g.str[0]).transform("max")
    pd.testing.assert_series_equal(got, want)


def test_any_function_is_reachable():
    df = pd.DataFrame({"t": [1, 2, 9], "x": [2, 4, 18], "s": list("aba"), "f": [True, False, True]})
    w = wr.over(order_by="t")
    got = wr.with_columns(
        df,
        slope=w.call("regr_slope", "x", "t"),
        session=w.call("session_number", 3),
        joined=w.rolling(2, 1).call("string_agg", "s", pa.scalar("+")),
        kinds=w.expanding().call("count", "s", distinct=True, filter="f"),
    )
    assert got.slope.tolist() == pytest.approx([2, 2, 2])
    assert got.session.tolist() == [1, 1, 2]
    assert got.joined.tolist() == ["a", "a+b", "b+a"]
    assert got.kinds.tolist() == [1, 1, 1]
