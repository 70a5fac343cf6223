"""`wr.window_join`, and `OVER (FROM ...)` in `wr.sql` and `wr.stream`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import windrow as wr

W = wr.over("g", "ts")
KINDS = {
    "pandas": lambda df: df,
    "polars": pl.from_pandas,
    "table": lambda df: pa.Table.from_pandas(df, preserve_index=False),
}
FEATURES = {
    "mean": lambda: W.rolling(5, 2).mean("x"),
    "by_time": lambda: W.rolling("20s").max("x"),
    "centered": lambda: W.rolling("20s", center=True).count("x"),
    "spread": lambda: W.rolling(9, 3).std("x"),
    "quartile": lambda: W.rolling(9, 1).quantile("x", 0.25),
    "corr": lambda: W.rolling(9, 3).corr("x", "y"),
    "middle": lambda: W.expanding().median("x"),
    "ema": lambda: W.ewm(span=4).mean("x"),
    "ema_by_time": lambda: W.ewm(halflife="10s").mean("y"),
    "before": lambda: W.shift("n", 2, fill_value=7),
    "after": lambda: W.shift("g", -1),
    "total": lambda: W.cumsum("x"),
    "peak": lambda: W.cummax("x"),
    "change": lambda: W.diff("x"),
    "filled": lambda: W.ffill("x"),
    "gain": lambda: wr.col("y") - W.rolling(3, 1).sum(wr.col("x") * 2),
    "nested": lambda: W.rolling(4, 1).max(W.diff("y")),
}
AS_OF = "last_value(bid) OVER (FROM quotes PARTITION BY s ORDER BY t)"
TRADES = pd.DataFrame({"s": ["a", "b", "a"], "t": [10, 10, 21]}, index=[7, 7, 3])
QUOTES = pd.DataFrame({"s": ["a", "c", "a"], "t": [8, 9, 21], "bid": [2, 0, 8]})


def values(table, name):
    column = table[name]
    return [None if pd.isna(it) else it for it in pa.array(column).to_pylist()]


@pytest.fixture
def distinct(df):
    return df.assign(ts=df.ts + pd.to_timedelta(np.arange(len(df)), "ms"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("feature", FEATURES)
def test_some_rows_joined_with_their_table_get_their_plain_windows(distinct, kind, feature):
    rows = np.random.default_rng(1).permutation(len(distinct))[:50]
    whole = KINDS[kind](distinct)
    wanted = values(wr.with_columns(whole, r=FEATURES[feature]()), "r")
    joined = wr.window_join(KINDS[kind](distinct.iloc[rows]), whole, r=FEATURES[feature]())
    assert values(joined, "r") == pytest.approx([wanted[row] for row in rows])


@pytest.mark.parametrize("exact", [True, False])
def test_the_last_row_is_an_as_of_join(df, exact):
    left = df[["g", "ts"]].iloc[::3].reset_index(drop=True)
    wanted = pd.merge_asof(left, df, on="ts", by="g", allow_exact_matches=exact)
    got = wr.window_join(left, df, y=W.expanding().last("y"), allow_exact_matches=exact)
    pd.testing.assert_frame_equal(got, wanted[["g", "ts", "y"]])


@pytest.mark.parametrize("left", KINDS)
@pytest.mark.parametrize("right", KINDS)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_the_result_is_of_the_left_tables_kind(left, right, dtype):
    trades = KINDS[left](TRADES.astype({"s": dtype}))
    quotes = KINDS[right](QUOTES.astype({"s": "category"}))
    last = wr.over("s", "t").expanding().last
    joined = wr.window_join(trades, quotes, bid=last("bid"), seen=last("s"))
    by_sql = wr.sql(f"SELECT {AS_OF} AS bid FROM trades", trades=trades, quotes=quotes)
    assert type(joined) is type(by_sql) is type(trades)
    assert values(joined, "bid") == values(by_sql, "bid") == [2, None, 8]
    assert values(joined, "seen") == ["a", None, "a"]


def test_the_left_frames_index_stays():
    joined = wr.window_join(TRADES, QUOTES, bid=wr.over("s", "t").expanding().last("bid"))
    assert joined.index.equals(TRADES.index)
    assert list(TRADES) == ["s", "t"]


def test_a_missing_key_matches_a_missing_key_of_any_kind():
    left = pd.DataFrame({"k": [np.nan, 1.0]})
    right = pa.table({"k": [None, 1, 1], "x": [1, 2, 4]})
    assert wr.window_join(left, right, r=wr.over("k").sum("x"))["r"].tolist() == [1, 6]


@pytest.mark.parametrize(
    ("quotes", "feature", "message"),
    [
        (QUOTES, lambda w: w.rank("bid"), "a left row has none"),
        (QUOTES, lambda w: w.cumcount(), "a left row has none"),
        (QUOTES, lambda w: w.cumcount(ascending=False), "a left row has none"),
        (QUOTES, lambda w: w.rolling(3).quantile("bid", 0.5, interpolation="lower"), "linearly"),
        (
            QUOTES.drop(columns="s"),
            lambda w: w.shift("bid"),
            "left table's key `s`.*right table's `s`",
        ),
        (QUOTES.assign(s=1), lambda w: w.shift("bid"), "left table's key `s`.*right table's `s`"),
        (QUOTES, lambda w: wr.col("bid") - w.shift("bid"), "`bid`"),
    ],
)
def test_a_refusal_names_the_window(quotes, feature, message):
    with pytest.raises(wr.InvalidWindowError, match=f"`r`.*{message}"):
        wr.window_join(TRADES, quotes, r=feature(wr.over("s", "t")))


@pytest.mark.parametrize("other", [[2025], pd.PeriodIndex(["2025-01"], freq="M")])
def test_a_period_matches_only_periods_of_its_length(other):
    years = pd.DataFrame({"t": pd.PeriodIndex(["2025"], freq="Y"), "x": 7})
    others = pd.DataFrame({"t": other, "x": 7})
    total = wr.over("t").sum("x")
    assert wr.window_join(years, years, r=total)["r"].tolist() == [7]
    for left, right in [(years, others), (others, years)]:
        with pytest.raises(wr.InvalidWindowError, match="key `t`.*extension type"):
            wr.window_join(left, right, r=total)


def test_sql_names_a_table_that_is_not_given():
    with pytest.raises(wr.Error, match="quotes"):
        wr.sql(f"SELECT {AS_OF} FROM trades", trades=TRADES)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_stream_joins_another_stream(is_sorted):
    doubled = wr.stream("SELECT s, t, 2 * bid AS bid FROM quotes", quotes=QUOTES)
    query = f"SELECT t, {AS_OF} AS bid FROM trades"
    joined = wr.stream(query, sorted=is_sorted, trades=TRADES, quotes=doubled)
    assert joined.read_all().to_pydict() == {"t": [10, 10, 21], "bid": [4, None, 16]}


def test_a_stream_checks_the_promised_time_order():
    query = f"SELECT {AS_OF} FROM trades"
    with pytest.raises(wr.InvalidDataError, match="row 2 of the right table"):
        wr.stream(query, sorted=True, trades=TRADES, quotes=QUOTES[::-1]).read_all()


def test_a_right_table_that_fails_fails_the_stream():
    batch = pa.RecordBatch.from_pandas(QUOTES)

    def batches():
        yield batch
        raise OSError("the source broke")

    quotes = pa.RecordBatchReader.from_batches(batch.schema, batches())
    with pytest.raises(Exception, match="the source broke"):
        wr.stream(f"SELECT {AS_OF} FROM trades", trades=TRADES, quotes=quotes).read_all()
