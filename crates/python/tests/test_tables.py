"""Each kind of table and array, in and out."""

import subprocess
import sys
from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import windrow as wr
from windrow import _native
from windrow._inputs import Inputs
from windrow._tables.numpy import import_values, take_numbers
from windrow._tables.table import Result

TABLE = pa.table({"g": ["a", "b", "a", "b", "a"], "x": [3, 10, 1, 20, 2], "s": list("vwxyz")})
KINDS = {
    "pandas": (lambda t: t.to_pandas(), pd.DataFrame),
    "polars": (pl.DataFrame, pl.DataFrame),
    "lazy": (pl.LazyFrame, pl.LazyFrame),
    "chunks": (lambda t: pa.Table.from_batches(t.to_batches(2), t.schema), pa.Table),
    "batch": (lambda t: pa.record_batch([c.combine_chunks() for c in t], t.schema), pa.RecordBatch),
    "reader": (lambda t: t.to_reader(2), pa.Table),
    "duckdb": (duckdb.from_arrow, pa.Table),
}


@pytest.fixture(params=KINDS)
def run(request):
    """Calls a function on a table of one kind, and gives the result's columns."""
    make, kind = KINDS[request.param]

    def run(function, table=TABLE):
        got = function(make(table))
        assert isinstance(got, kind)
        if kind is pd.DataFrame:
            return pa.Table.from_pandas(got, preserve_index=False).to_pydict()
        return pa.table(got.collect() if kind is pl.LazyFrame else got).to_pydict()

    return run


def test_a_table_comes_back_as_its_kind(run):
    w = wr.over("g", "x")
    got = run(lambda t: wr.with_columns(t, total=w.cumsum("x"), before=w.shift("s"), n=w.size()))
    added = {
        "total": [6, 10, 1, 30, 3],
        "before": ["z", None, None, "w", "x"],
        "n": [3, 2, 3, 2, 3],
    }
    assert got == TABLE.to_pydict() | added
    assert run(w.latest) == {"g": ["a", "b"], "x": [3, 20], "s": ["v", "y"]}
    assert run(wr.with_columns) == TABLE.to_pydict()


def test_a_table_without_rows(run):
    w = wr.over("g", "x")
    empty = TABLE.slice(0, 0)
    got = run(lambda t: wr.with_columns(t, a=w.rolling(2).mean("x"), b=w.rank("x")), empty)
    assert got == {"g": [], "x": [], "s": [], "a": [], "b": []}
    assert run(w.latest, empty) == empty.to_pydict()


RANK = "rank() OVER (PARTITION BY g ORDER BY x)"


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("SELECT row_number() OVER () AS n FROM t", {"n": [1, 2, 3, 4, 5]}),
        ("SELECT S, x AS y FROM T LIMIT 2", {"s": ["v", "w"], "y": [3, 10]}),
        ("SELECT s, sum(x) OVER () AS n FROM 't' LIMIT 3", {"s": list("vwx"), "n": [36] * 3}),
        ("SELECT s, sum(x) OVER () AS n FROM t LIMIT 0", {"s": [], "n": []}),
        ("SELECT s FROM t LIMIT 99999999999999999999999", {"s": list("vwxyz")}),
        (f"SELECT s, x FROM t QUALIFY {RANK} = 2", {"s": ["y", "z"], "x": [20, 2]}),
        (f"SELECT {RANK} AS r FROM t QUALIFY r < 3 LIMIT 3", {"r": [1, 1, 2]}),
        (
            f"SELECT s, count(*) OVER () AS n FROM t QUALIFY {RANK} = 1",
            {"s": ["w", "x"], "n": [5, 5]},
        ),
        ("SELECT * EXCLUDE (g, s) FROM t LIMIT 1", {"x": [3]}),
        (
            f"SELECT * REPLACE ({RANK} AS x) FROM t LIMIT 2",
            {"g": ["a", "b"], "x": [3, 1], "s": ["v", "w"]},
        ),
    ],
)
def test_a_statement(run, text, want):
    assert list(run(lambda t: wr.sql(text, t=t)).items()) == list(want.items())
    streamed = wr.stream(text, t=TABLE.to_reader(2)).read_all()
    assert list(streamed.to_pydict().items()) == list(want.items())


def test_a_dialect():
    got = wr.sql(f"SELECT {RANK} AS r FROM t", t=TABLE, dialect="spark")
    assert got["r"].type == pa.int32()


def test_pandas_keeps_its_index_in_sql(df):
    got = wr.sql(f"SELECT y FROM t QUALIFY {RANK} = 1", t=df.dropna())
    kept = df.dropna()[df.dropna().groupby("g").x.rank().to_numpy() == 1]
    pd.testing.assert_frame_equal(got, kept[["y"]])


def test_columns_that_no_window_names_are_not_converted():
    objects = [object(), 1, "a"]
    for df in [
        pd.DataFrame({"o": objects}),
        pl.DataFrame({"o": pl.Series(objects, dtype=pl.Object)}),
    ]:
        assert list(wr.with_columns(df, n=wr.over().cumcount())["o"]) == objects
        kept = wr.sql("SELECT * FROM t QUALIFY row_number() OVER () <= 2", t=df)
        assert list(kept["o"]) == objects[:2]
        with pytest.raises(wr.InvalidDataError, match="window `n`, column `o`: its values can't"):
            wr.with_columns(df, n=wr.over(order_by="o").cumcount())


def test_columns_that_pass_through_are_not_copied(df):
    copies_on_write = not pd.__version__.startswith("2.")
    for got in [wr.with_columns(df, r=wr.shift("y")), wr.sql("SELECT y FROM t", t=df)]:
        assert np.shares_memory(got.y.to_numpy(), df.y.to_numpy()) == copies_on_write
    got = wr.with_columns(TABLE, r=wr.shift("x"))
    assert got["x"].chunk(0).buffers()[1].address == TABLE["x"].chunk(0).buffers()[1].address


@pytest.mark.parametrize("column", ["y", "n", "ts", "flag"])
def test_a_result_can_be_written_without_changing_the_input(df, column):
    before = df.copy()
    got = wr.with_columns(df, r=wr.shift(column, 0))
    got.iloc[:, -1] = got.r.iloc[5]
    got.iloc[0, 3] = 7.0
    array = wr.shift(df[column].to_numpy(), 0)
    array[:] = array[5]
    pd.testing.assert_frame_equal(df, before)


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([2**60 + 1, None, 3], dtype="Int64"),
        pd.Series([1.5, None, 3], dtype="Float64"),
        pd.Series([1.5, None, 3], dtype="float32"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 3], dtype="int32[pyarrow]"),
        pd.Series(["a", None, "c"], dtype="string"),
        pd.Series(["a", None, "c"]),
        pd.Series(["a", "a", "c"], dtype=object),
        pd.Series(["z", None, "c"], dtype="category"),
        pd.Series([7, None, 3], dtype="category"),
        pd.Series(pd.Categorical(["z", None, "c"], ["z", "c"], ordered=True)),
        pd.cut(pd.Series([1, None, 9]), [0, 5.5, 10]),
        pd.Series(pd.PeriodIndex(["2025-01", None, "2025-03"], freq="M")),
        pd.Series(pd.to_datetime(["2025", None, "2026"]).tz_localize("Asia/Tokyo")),
        pd.Series(pd.to_timedelta([1, None, 3], "s")),
        pd.Series([date(2025, 1, 1), None, date(2025, 1, 3)]),
        pd.Series([Decimal("1.5"), None, Decimal("2.5")]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_picked_values_keep_their_pandas_dtype(series):
    pd.testing.assert_series_equal(wr.ffill(series), series.ffill(), check_exact=True)
    text = "SELECT lag(x, 0) OVER () AS x FROM t"
    pd.testing.assert_frame_equal(wr.sql(text, t=series.to_frame("x")), series.to_frame("x"))
    assert wr.over(by=series).size().sum() == 3 + 2 * series.duplicated().sum()


def test_a_default_that_is_no_category_is_not_lost():
    for series in [
        pd.Series(["a", "b"], dtype="category"),
        pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])),
    ]:
        assert list(wr.shift(series, fill_value="none")) == ["none", "a"]


@pytest.mark.parametrize("missing", [np.nan, pd.NA, pd.NaT])
def test_a_default_may_be_missing(missing):
    assert wr.shift(pd.Series(["a", "b"]), fill_value=missing).isna().tolist() == [True, False]


def test_an_index_keeps_its_zone():
    times = pd.date_range("2025", periods=2, tz="Asia/Tokyo")
    assert wr.shift(times)[1] == times[0]


@pytest.mark.parametrize("value", ["a", b"a"])
def test_views_with_gaps(value):
    assert wr.over().cummax(pl.Series([value, None])).to_list() == [value, None]


def test_sums_of_nullable_integers_stay_exact():
    series = pd.Series([2**60, None, 1], dtype="Int64")
    pd.testing.assert_series_equal(wr.over().cumsum(series), series.cumsum(), check_exact=True)


def test_equal_objects_are_one_key_wherever_they_lie():
    keys = np.array([f"key {row % 3}" for row in range(9)] * 2, object)
    assert_array_equal(wr.over(by=keys).size(), [6] * 18)
    assert_array_equal(wr.over(by=keys[::2]).size(), [3] * 9)


@pytest.mark.parametrize(
    "array",
    [
        np.array([1, 0, 2, 0, 4])[::2],
        np.array([1, 2, 4], ">f8"),
        np.array([1, 2, 4], np.float16),
        np.array([1, 2.0, 4], object),
        pd.Series([1, 2, 4]),
        pd.Series([1, 2, 4], dtype="Sparse[int]"),
        pd.Series(map(Decimal, "124")),
        pd.Index([1, 2, 4]),
        pl.Series([1, 2, 4]),
        pa.array([0, 1, 2, 4]).slice(1),
        pa.chunked_array([[1], [2, 4]]),
    ],
)
def test_an_array_comes_back_as_its_kind(array):
    got = wr.expanding().mean(array)
    assert isinstance(got, pa.Array if isinstance(array, pa.Array) else type(array))
    assert_array_equal(got, [1, 1.5, 7 / 3])


def test_numpy_has_other_ways_to_be_missing():
    assert_array_equal(wr.ffill(np.ma.array([1.0, 2, 3], mask=[0, 1, 0])), [1, 1, 3])
    for unit in ["D", "m", "ns"]:
        days = np.array(["2025-01-01", "NaT"], f"datetime64[{unit}]")
        assert_array_equal(wr.ffill(days), days[[0, 0]])


def test_gaps_in_a_long_column_of_several_chunks():
    rng = np.random.default_rng(1)
    values = np.where(rng.random(140_001) < 0.01, np.nan, 1.0)
    keys = pa.chunked_array([["a"] * 70_003, ["a"] * 69_998])
    want = np.r_[np.nan, values[:-1]]
    assert_array_equal(wr.shift(values), want)
    assert_array_equal(wr.over(by=keys).shift(values), want)


def test_it_works_without_pandas_and_polars():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import numpy as np, pyarrow as pa, windrow as wr
assert wr.rolling("2s", on=np.array([0, 1], "M8[s]")).sum(np.array([1, 2])).tolist() == [1, 3]
assert wr.sql("SELECT sum(x) OVER () AS s FROM t", t=pa.table({"x": [1]}))["s"].to_pylist() == [1]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_floats_go_in_and_come_out_without_a_copy():
    values = np.array([1, np.nan, 3])
    column = import_values(values)
    assert column.chunk(0).buffers()[1].address == values.ctypes.data
    inputs = Inputs(len(values))
    inputs.place("x", column)
    job = _native.Job(_native.Query("SELECT lag(x) OVER () FROM t").bind(["x"]).windows)
    result = Result(inputs.evaluate(job)[0])
    address = result.arrow().chunk(0).buffers()[1].address
    assert take_numbers(result).ctypes.data == address


@pytest.mark.filterwarnings("error")
def test_many_new_pandas_columns_are_what_one_at_a_time_gives():
    frame = pd.DataFrame({"x": [1.0, 2, 4], "m7": ["a", "b", "c"]}, index=[5, 5, 2])
    frame = frame.rename_axis(columns="measure")
    windows = {f"m{width}": wr.rolling(width, 1).sum("x") for width in range(1, 151)}
    got = wr.with_columns(frame, **windows)
    assert list(got) == ["x", "m7", *(name for name in windows if name != "m7")]
    few = {name: windows[name] for name in ["m7", "m2", "m150"]}
    want = wr.with_columns(frame, **few)
    pd.testing.assert_frame_equal(got[list(want)], want)
