"""`wr.live` gives what `with_columns` and `sql` give for all rows at once."""

import datetime
import pickle
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import windrow as wr

W = wr.over("k", "t")
FIXTURE = Path(__file__).with_name("live-v1.bin")
KINDS = {
    "pandas": lambda df: df,
    "polars": pl.from_pandas,
    "table": lambda df: pa.Table.from_pandas(df, preserve_index=False),
    "batch": lambda df: pa.RecordBatch.from_pandas(df, preserve_index=False),
}
FEATURES = {
    "number": lambda: W.cumcount(),
    "before": lambda: W.shift("n"),
    "with_default": lambda: W.shift("n", 2, fill_value=7),
    "text_before": lambda: W.shift("text"),
    "grade_before": lambda: W.shift("grade"),
    "best_grade": lambda: W.cummax("grade"),
    "total": lambda: W.cumsum("n"),
    "narrow_total": lambda: W.cumsum("small"),
    "flags": lambda: W.rolling(3, 1).sum("flag"),
    "mean": lambda: W.rolling(5, 2).mean("x"),
    "by_time": lambda: W.rolling("20s").max("x"),
    "peak_at": lambda: W.rolling(4, 1).idxmax("x"),
    "ema": lambda: W.ewm(span=4).mean("x"),
    "middle": lambda: W.expanding().median("x"),
    "gain": lambda: (wr.col("x") / W.shift("x") - 1).fillna(0),
    "rises": lambda: W.cumsum(W.diff("x") > 0),
    "next": lambda: W.shift("text", -1),
    "centered": lambda: W.rolling(3, 1, center=True).mean("n"),
}


def table(rows=120):
    """Its first rows have no gaps, so a plan that went by their values would be wrong for the rest."""
    rng = np.random.default_rng(1)
    has_gap = (rng.random(rows) < 0.3) & (np.arange(rows) > 20)
    grades = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "k": rng.choice(["a", "b", "a key of some length"], rows),
            "t": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(rows) * 3, "s"),
            "x": np.where(has_gap, np.nan, rng.normal(10, 2, rows)),
            "n": rng.integers(0, 100, rows),
            "small": rng.integers(0, 9, rows).astype("int32"),
            "flag": rng.random(rows) < 0.5,
            "text": pd.array(np.where(has_gap, None, rng.choice(["p", "q"], rows)), "string"),
            "grade": pd.Categorical(rng.choice(grades.categories, rows), dtype=grades),
        }
    )


def slices(rows):
    edges = [0, 0, 15, 16, 70, len(rows)]
    return [rows[start:end] for start, end in pairwise(edges)]


def run(live, batches):
    """With a save and a restore before each call."""
    parts = []
    for batch in batches:
        live = wr.restore(live.save())
        parts.append(live.update(batch))
    return [*parts, wr.restore(live.save()).finish()]


def records(tables):
    rows = []
    for part in tables:
        arrow = pa.Table.from_pandas(part) if isinstance(part, pd.DataFrame) else pa.table(part)
        rows += arrow.select([it for it in arrow.column_names if "index" not in it]).to_pylist()
    return sorted(rows, key=lambda row: row["id"])


def assert_same(parts, whole):
    assert all(type(part) is type(whole) for part in parts)
    for got, wanted in zip(records(parts), records([whole]), strict=True):
        assert list(got) == list(wanted)
        for name, value in wanted.items():
            is_float = isinstance(value, float)
            assert got[name] == (pytest.approx(value, nan_ok=True) if is_float else value), name


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table_gets_the_results_of_one_table(kind, name):
    rows = KINDS[kind](table())
    features = {name: FEATURES[name]()}
    assert_same(run(wr.live(**features), slices(rows)), wr.with_columns(rows, **features))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "text",
    [
        "SELECT id, sum(n) OVER (PARTITION BY k ORDER BY t ROWS 2 PRECEDING) AS s, grade FROM t",
        "SELECT *, lead(text) OVER (PARTITION BY k ORDER BY t) AS later FROM t",
        "SELECT id, k, lag(x) OVER (ORDER BY t) AS before FROM t WHERE n > 30",
        "SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY t) <= 2",
        "SELECT id, row_number() OVER () AS place FROM t",
    ],
)
def test_statements(kind, text):
    rows = KINDS[kind](table())
    assert_same(run(wr.live(text), slices(rows)), wr.sql(text, t=rows))


def test_rows_that_wait_keep_their_dtypes_and_their_index():
    df = table().astype({"k": "category", "n": "Int64"}).set_index(["id", "flag"])
    df["zoned"] = df.t.dt.tz_localize("Asia/Tokyo")
    df[7] = df.text.astype(object).where(df.text.notna(), None)
    later = W.shift("x", -1)
    got = pd.concat(run(wr.live(later=later), slices(df))[1:]).sort_index()
    pd.testing.assert_frame_equal(got, wr.with_columns(df, later=later))


@pytest.mark.parametrize("periods", [1, -1])
@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2025", periods=4, freq="M"),
        pd.interval_range(0, 4),
        [Decimal("1.5"), Decimal("2.5"), Decimal("123.5"), None],
    ],
)
def test_values_that_pandas_holds_in_its_own_way(values, periods):
    df = pd.DataFrame({"k": 1, "t": range(4), "v": values})
    moved = W.shift("v", periods)
    parts = [part for part in run(wr.live(moved=moved), [df[:2], df[2:]]) if len(part)]
    pd.testing.assert_frame_equal(pd.concat(parts), wr.with_columns(df, moved=moved))


def test_batches_like_the_last_one_keep_their_schema_and_replace_columns():
    rows = KINDS["batch"](table()[["id", "k", "t", "x"]]).replace_schema_metadata({"a": "b"})
    features = {"x": W.cumsum("x"), "number": W.cumcount()}
    live = wr.live(**features)
    parts = [live.update(rows[start : start + 10]) for start in range(0, 100, 10)]
    live.peek(rows[110:])
    parts.append(live.update(rows[100:]))
    whole = wr.with_columns(rows, **features)
    assert all(part.schema.equals(whole.schema, check_metadata=True) for part in parts)
    assert_same(parts, whole)


def test_later_batches_may_have_other_types_that_hold_the_same_values():
    live = wr.live(total=W.cumsum("n"))
    live.update(pd.DataFrame({"k": ["a"], "t": [1], "n": [5]}))
    later = pd.DataFrame(
        {"n": [np.nan, 2.0], "t": np.int32([2, 3]), "k": pd.Categorical(["a", "a"])}
    )
    assert live.update(later).total[1] == 7
    assert live.update(pl.DataFrame({"k": ["a"], "t": [4], "n": [1]}))["total"][0] == 8
    for column, values in [("n", [0.5]), ("n", ["1"]), ("t", [datetime.date(2025, 1, 1)])]:
        with pytest.raises(wr.InvalidDataError, match=f"column `{column}`.*first rows"):
            live.update(pd.DataFrame({"k": ["a"], "t": [5], "n": [1], column: values}))
    with pytest.raises(wr.InvalidWindowError, match="no such column"):
        live.update(pd.DataFrame({"k": ["a"], "t": [5]}))
    assert live.update(pd.DataFrame({"k": ["a"], "t": [5], "n": [1]})).total[0] == 9


def test_text_of_another_kind_of_table_may_follow_polars_views():
    live = wr.live(n=W.cumcount())
    live.update(pl.DataFrame({"k": ["a"], "t": [1]}))
    assert live.update(pa.table({"k": ["a"], "t": [2]}))["n"].to_pylist() == [1]
    later = pl.DataFrame({"k": ["a"], "t": [3]}).cast({"k": pl.Categorical})
    assert live.update(later)["n"].to_list() == [2]


def test_floats_are_not_rounded_to_the_first_batchs_type():
    live = wr.live(total=W.cumsum("x"))
    live.update(pa.table({"k": [1], "t": [1], "x": np.float32([1])}))
    with pytest.raises(wr.InvalidDataError, match="rounded"):
        live.update(pa.table({"k": [1], "t": [2], "x": [0.1]}))


def test_large_integers_after_small_ones_stay_exact():
    live = wr.live(peak=W.rolling(2, 1).max("n"))
    live.update(pd.DataFrame({"k": [1], "t": [1], "n": [1]}))
    assert (
        int(live.update(pd.DataFrame({"k": [1], "t": [2], "n": [2**60 + 1]})).peak[0]) == 2**60 + 1
    )


def test_a_time_that_was_advanced_to_before_any_row_holds():
    live = wr.live(total=W.cumsum("x"))
    assert len(live.advance(5)) == 0
    live.advance("no time")
    live = pickle.loads(pickle.dumps(live))
    with pytest.raises(wr.InvalidDataError, match="no time"):
        live.update(pa.table({"k": [1], "t": [5], "x": [1]}))
    with pytest.raises(wr.InvalidDataError, match="late"):
        live.update(pa.table({"k": [1], "t": [4], "x": [1]}))
    assert live.update(pa.table({"k": [1], "t": [5], "x": [1]}))["total"].to_pylist() == [1]
    live.finish()
    with pytest.raises(wr.InvalidDataError, match="finished"):
        live.update(pa.table({"k": [1], "t": [6], "x": [1]}))


def test_an_overflow_and_a_passed_limit_lose_nothing():
    live = wr.live(total=W.cumsum("n"))
    live.update(pa.table({"k": [0], "t": [0], "n": [2**62]}))
    with pytest.raises(wr.ResultOverflowError):
        live.update(pa.table({"k": [0, 0], "t": [1, 2], "n": [1, 2**62]}))
    many = pa.table({"k": np.arange(100_000), "t": [1] * 100_000, "n": [1] * 100_000})
    with wr.config(memory_limit="1MB"), pytest.raises(wr.LimitError):
        live.update(many)
    assert live.update(many)["total"][:2].to_pylist() == [2**62 + 1, 1]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: wr.live(n=W.cumcount(ascending=False)).update(table()), "last row"),
        (lambda: wr.live(x=wr.col("x") + np.ones(3)), "an array"),
        (lambda: wr.live("SELECT FROM"), "line 1"),
        (lambda: wr.live("SELECT * FROM t LIMIT 3").update(table()), "LIMIT"),
    ],
)
def test_a_refusal(make, cause):
    with pytest.raises(wr.InvalidWindowError, match=cause):
        make()


def test_categories_that_would_order_rows_by_one_batchs_list_are_refused():
    df = pd.DataFrame({"k": 1, "t": pd.Categorical(["b", "a"], ["b", "a"]), "x": 1.0})
    with pytest.raises(wr.InvalidDataError, match="must be ordered"):
        wr.live(total=W.cumsum("x")).update(df)


def test_a_missing_time_is_refused_before_any_rows():
    with pytest.raises(wr.InvalidDataError, match="missing"):
        wr.live(n=W.cumcount()).advance(None)


def test_a_late_row_names_an_unnamed_index():
    live = wr.live(total=wr.rolling("1h").sum("x"))
    rows = pd.DataFrame({"x": [1.0, 2.0]}, pd.date_range("2025-01-01", periods=2))
    live.update(rows[1:])
    with pytest.raises(wr.InvalidDataError, match="index = '2025-01-01.*an earlier batch$"):
        live.update(rows[:1])


def test_a_later_version_is_refused():
    saved = bytearray(wr.live(n=W.cumcount()).save())
    saved[len(b"windrow python live")] = 2
    with pytest.raises(wr.InvalidDataError, match="version 2"):
        wr.restore(saved)


def test_a_state_of_version_1_goes_on():
    """It was saved after the first 70 rows, with all the features. Never write it again."""
    df = table()
    features = {name: make() for name, make in FEATURES.items()}
    live = wr.restore(FIXTURE.read_bytes())
    rest = pd.concat([live.update(df[70:]), live.finish()])
    assert set(range(70, 120)) < set(rest.id)
    assert_same([rest], wr.with_columns(df, **features).loc[rest.index])
