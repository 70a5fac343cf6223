"""No conversion changes a value, on its way in or on its way out."""

import enum
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import windrow as wr

BIG = 2**60 + 1
WINTER = datetime.fromisoformat("2024-01-01T00:00+01:00")
SUMMER = datetime.fromisoformat("2024-07-01T00:00+02:00")
Color = enum.Enum("Color", ["RED", "BLUE"])
all_rows = wr.over()


def objects(*values):
    return pd.Series(np.fromiter(values, object), dtype=object)


PAIRS = [
    (date(2024, 1, 1), 45000),
    (date(2024, 1, 1), datetime(2024, 1, 1, 9)),
    (WINTER, SUMMER),
    (WINTER, WINTER.astimezone(UTC)),
    (WINTER, datetime(2024, 1, 1)),
    (time(9, tzinfo=UTC), time(10, tzinfo=UTC)),
    (timedelta(1), 5),
    (pd.Timestamp(1), pd.Timestamp(2)),
    (pd.Timedelta(1), pd.Timedelta(2)),
    (BIG, 0.5),
    (np.int64(BIG), 0.5),
    (2**70, 2**70 + 1),
    (1, True),
    (Decimal("1.5"), Decimal("1.50")),
    (Fraction(1, 3), Fraction(1, 2)),
    (b"a", "a"),
    ("a\0b", "a\0c"),
    ("\udc80", "a"),
    (101, "A7"),
    ((1, "a"), (1, "b")),
    (uuid.UUID(int=2), uuid.UUID(int=1)),
    (Color.RED, Color.BLUE),
]


@pytest.mark.parametrize(("one", "other"), [*PAIRS, ([1], [1.5]), ({"a": 1}, {"b": 2})])
def test_copied_objects_are_the_very_same(one, other):
    series = objects(one, None, other, np.nan)
    text = "SELECT last_value(x) IGNORE NULLS OVER (ROWS UNBOUNDED PRECEDING) AS x FROM t"
    for filled in [
        wr.ffill(series),
        wr.ffill(series.to_numpy()),
        wr.sql(text, t=series.to_frame("x")).x,
    ]:
        assert list(map(id, filled)) == list(map(id, [one, one, other, other]))
    assert list(map(id, wr.shift(objects(one, one), fill_value=other))) == [id(other), id(one)]


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_objects_are_equal_as_keys_where_python_has_them_equal(one, other):
    df = objects(one, None, other, one, pd.NA).to_frame("k")
    sizes = [3, 2, 3, 3, 2] if one == other else [2, 2, 1, 2, 2]
    assert wr.evaluate(df, wr.over("k").size()).tolist() == sizes
    assert wr.sql("SELECT count(*) OVER (PARTITION BY k) AS n FROM t", t=df).n.tolist() == sizes
    assert wr.evaluate(df, all_rows.nunique("k"))[0] == len({one, other})


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_objects_are_ordered_as_in_python_or_refused(one, other):
    df = objects(one, other).to_frame("k")
    try:
        greatest = max(one, other)
    except TypeError:
        with pytest.raises(wr.InvalidDataError, match="column `k`: its values can't be compared"):
            wr.evaluate(df, all_rows.max("k"))
        return
    assert wr.evaluate(df, all_rows.max("k"))[0] == greatest
    places = [1, 0] if other < one else [0, 1]
    assert wr.evaluate(df, wr.over(order_by="k").cumcount()).tolist() == places


@pytest.mark.parametrize(
    "pair", [(date(2024, 1, 1), 45000), (WINTER, datetime(2024, 1, 1)), (np.int64(BIG), 0.5)]
)
def test_objects_that_arrow_would_change_are_not_computed_with(pair):
    df = objects(*pair).to_frame("x")
    for action in [
        lambda: wr.evaluate(df, wr.diff("x")),
        lambda: wr.evaluate(df, wr.over(order_by="x").call("session_number", 1)),
        lambda: wr.sql("SELECT array_agg(x) OVER () FROM t", t=df),
        lambda: wr.stream("SELECT x FROM t", t=df),
    ]:
        with pytest.raises(wr.InvalidDataError, match="column `x`: its values can't be converted"):
            action()


def test_times_among_objects_are_measured_exactly():
    assert wr.diff(objects(pd.Timestamp(1), pd.Timestamp(3)))[1] == pd.Timedelta(2)
    assert wr.diff(objects(pd.Timedelta(1), pd.Timedelta(3)))[1] == pd.Timedelta(2)
    df = objects(WINTER, SUMMER).to_frame("t")
    text = """SELECT lag(t, 0) OVER w AS t, count(*) OVER w AS n FROM t
        WINDOW w AS (ORDER BY t RANGE INTERVAL 1 YEAR PRECEDING)"""
    got = wr.sql(text, t=df)
    assert (got.t[1] is SUMMER, got.n.tolist()) == (True, [1, 2])


@pytest.mark.parametrize(
    ("series", "default"),
    [
        (pd.Series([1, 2], dtype="M8[ns]"), pd.Timestamp.max),
        (pd.Series([1, 2], dtype="M8[ns]"), np.datetime64("2025-01-01")),
        (pd.Series([1, 2], dtype="M8[ns]"), np.datetime64("2025-01-01T09")),
        (pd.Series([1, 2], dtype="m8[ns]"), pd.Timedelta(7)),
        (pd.Series([1, 2], dtype="m8[ns]"), np.timedelta64(2, "h")),
        (pd.Series(pd.to_datetime([1, 2], utc=True)), pd.Timestamp(7, tz="Asia/Tokyo")),
        (pd.Series([1, 2], dtype="uint64"), 2**64 - 1),
        (pd.Series([1, 2]), np.int64(BIG)),
        (pd.Series(pd.period_range("2025", periods=2, freq="M")), pd.Period("2020-01")),
        (pd.cut(pd.Series([1, 9]), [0, 5, 10]), pd.Interval(5, 10)),
    ],
)
def test_a_default_is_what_it_is_in_pandas(series, default):
    got = wr.shift(series, fill_value=default)
    pd.testing.assert_series_equal(got, series.shift(fill_value=default), check_exact=True)


@pytest.mark.parametrize("default", [0.5, np.inf, np.float32(0.5), 1e30])
def test_a_default_that_would_round_the_column_is_refused(default):
    assert wr.shift(pd.Series([1, 2]), fill_value=default).tolist() == [default, 1]
    with pytest.raises(wr.InvalidDataError, match="column `id`.*floats"):
        wr.evaluate(pd.DataFrame({"id": [BIG, 2]}), all_rows.shift("id", fill_value=default))


def test_a_whole_default_leaves_large_integers_exact():
    assert wr.shift(pd.Series([BIG, 2]), fill_value=0.0).tolist() == [0, BIG]


def test_a_default_that_is_finer_than_its_column_is_refused():
    with pytest.raises(wr.InvalidWindowError, match="finer time"):
        wr.shift(np.array([1, 2], "M8[s]"), fill_value=pd.Timestamp(7))


@pytest.mark.parametrize("dtype", ["S", "U", ">U3", [("name", "U3")], "T"])
def test_text_goes_on_after_a_zero(dtype):
    if dtype == "T" and np.__version__.startswith("1."):
        pytest.skip("text of any length came with NumPy 2")
    keys = np.array(["a\0b", "a\0c", "a", "a\0b"], dtype)
    assert wr.over(by=keys).size().tolist() == [2, 1, 1, 2]


@pytest.mark.parametrize(
    "data",
    [
        np.array([BIG, 5, 7]),
        np.array([1.5, 2.5, 3.5], ">f4"),
        np.array([1, 2, 3], "M8[D]"),
        np.array([1, 2, 3], "M8[m]"),
        np.array([1, 2, 3], "m8[10ms]"),
        np.array(["a\0b", "b", "c"]),
        np.array([Color.RED, 1, "c"], object),
    ],
    ids=lambda data: str(data.dtype),
)
def test_a_masked_value_is_missing_and_the_others_stay(data):
    filled = wr.ffill(np.ma.array(data, mask=[0, 1, 0]))
    assert np.array_equal(filled, data[[0, 0, 2]])


@pytest.mark.parametrize("unit", ["D", "Y"])
def test_a_date_that_arrow_does_not_reach_is_refused(unit):
    with pytest.raises(wr.InvalidDataError, match="can't be converted"):
        wr.shift(np.array([2**50], f"M8[{unit}]"))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integers_beside_a_gap_are_floats_only_where_that_is_exact(dtype):
    assert wr.shift(pd.Series([2**53, 0], dtype=dtype)).dtype == "float64"
    df = pd.DataFrame({"id": [BIG, 0]}, dtype=dtype)
    text = "SELECT lag(id) OVER w AS a, array_agg(id) OVER w AS l FROM t WINDOW w AS ()"
    for got in [wr.shift(df.id), wr.rolling(2).max(df.id), wr.sql(text, t=df).a]:
        assert (got.dtype.numpy_dtype, got.tolist()) == (dtype, [pd.NA, BIG])
    assert wr.shift(df.id.to_numpy()).tolist() == [None, BIG]
    assert wr.diff(pd.Series([0, BIG])).tolist() == [pd.NA, BIG]
    assert wr.rolling(2).var(pd.Series([BIG, BIG + 2], dtype=dtype))[1] == 2
    gaps = pd.DataFrame({"id": pd.array([BIG, None], "Int64")})
    assert list(wr.sql(text, t=gaps).l[0]) == [BIG, None]


@pytest.mark.parametrize(
    "array",
    [
        pd.array(["p", "q", "p"], "string"),
        pd.array(["p", "q", "p"], "string[python]"),
        pd.array([BIG, BIG + 1, BIG]),
        pd.Series([1.5, 2, 1.5]).array,
        objects(1, "q", 1).array,
        pd.to_datetime([1, 2, 1], utc=True).array,
        pd.PeriodIndex(["2025", "2026", "2025"], freq="Y").array,
        pd.arrays.SparseArray([1, 2, 1]),
        pd.arrays.ArrowExtensionArray(pa.array([1, 2, 1])),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (1, "a")]),
    ],
    ids=lambda array: str(array.dtype),
)
def test_an_array_of_pandas_is_a_column(array):
    df = pd.DataFrame({"x": [1, 2, 4]})
    assert wr.evaluate(df, wr.over(array).cumsum("x")).tolist() == [1, 2, 5]
    assert list(wr.shift(array, 0)) == list(array)


def test_a_write_to_a_result_changes_no_input():
    df = pd.DataFrame({"x": [1.0, 2.0], "s": ["a", "b"], "n": pd.array([1, 2])})
    df.index.name = "row"
    before = df.copy()
    for got in [
        wr.with_columns(df, y=all_rows.cumsum("x")),
        wr.sql("SELECT * FROM t", t=df),
        wr.sql("SELECT * FROM t LIMIT 1", t=df),
        wr.evaluate(df, wr.shift(["x", "s", "n"], 0)),
        all_rows.top_n(df, 2),
    ]:
        for column, value in {"x": 9.0, "s": "z", "n": 9}.items():
            got.loc[0, column] = value
        got.index.name = "changed"
        pd.testing.assert_frame_equal(df, before)
    assert df.index.name == "row"
