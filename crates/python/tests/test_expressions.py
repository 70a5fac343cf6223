"""Operators, choices and nested windows, against pandas."""

import copy
import operator
import pickle
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import windrow as wr
from windrow import _native, col

nan = np.nan
inf = np.inf
w = wr.over()
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
LEVELS = ["low", "mid", "high"]
RISKS = ["mid", None, "high", "low"]


@pytest.fixture
def mixed():
    columns = {
        "x": [1.5, nan, -7, 0, inf, -2.5],
        "y": [-2, 3, 0, 0, inf, nan],
        "n": [7, -7, 3, 0, -4, 5],
        "k": [-2, 3, 0, 4, -3, 5],
        "flag": [True, False, True, True, False, False],
    }
    return pd.DataFrame(columns, index=[5, 3, 3, 9, 1, 0])


@pytest.mark.parametrize("op", [*ARITHMETIC, *COMPARISONS])
def test_an_operator_is_as_in_pandas(mixed, op):
    for a, b in ["xy", "xn", "nk", "kx", "nn", ("flag", "x")]:
        want = op(mixed[a], mixed[b])
        assert_series_equal(wr.evaluate(mixed, op(col(a), col(b))), want)
        assert_series_equal(wr.evaluate(mixed, op(mixed[a], col(b))), want)
        got = wr.evaluate(mixed, op(mixed[a].to_numpy(), col(b)))
        assert_series_equal(got, want, check_names=False)
    for name in "xn":
        for value in [3, -2.5, 0, True, nan, np.int64(-3), np.float32(2), np.array(2)]:
            series = mixed[name]
            assert_series_equal(wr.evaluate(mixed, op(col(name), value)), op(series, value))
            assert_series_equal(wr.evaluate(mixed, op(value, col(name))), op(value, series))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["x", "n"])
def test_a_function_is_as_in_pandas(mixed, name):
    ours, theirs = col(name), mixed[name]
    for expr, want in [
        (ours, theirs),
        (-ours, -theirs),
        (abs(ours), abs(theirs)),
        (ours**5, theirs**5),
        (ours**-0.5, theirs**-0.5),
        (2.0**ours, 2.0**theirs),
        (ours.sign(), np.sign(theirs)),
        (ours.log(), np.log(theirs)),
        (ours.exp(), np.exp(theirs)),
        (ours.sqrt().isna(), np.sqrt(theirs).isna()),
        (ours.sqrt().fillna(-1), np.sqrt(theirs).fillna(-1)),
        (ours.fillna(0.5), theirs.fillna(0.5)),
        (wr.where(ours > 0, ours, nan), theirs.where(theirs > 0)),
        ((ours > 0) & ~(ours > 4) | False, (theirs > 0) & ~(theirs > 4)),
    ]:
        assert_series_equal(wr.evaluate(mixed, expr), want)


def test_booleans_count_as_numbers(mixed):
    flag = col("flag")
    assert wr.evaluate(mixed, flag + flag - w.shift(flag, fill_value=False)).tolist()[:3] == [
        2,
        -1,
        2,
    ]
    assert wr.evaluate(mixed, wr.where("flag", flag, 5)).tolist() == [1, 5, 1, 1, 5, 5]
    assert wr.evaluate(mixed, w.sum(col("n") > 0)).tolist() == [3] * 6


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_null_gives_null_and_nan_is_a_value_outside_pandas(kind):
    table = kind({"x": [1.0, None, 0.0], "n": [-7, 7, None]})
    x = col("x")
    got = wr.with_columns(
        table, a=x > 0, b=x != 1, c=(x / x).isna(), d=col("n") % 3, e=col("n") % 0, f=~(x > 0)
    )
    assert pa.table(got).drop_columns(["x", "n"]).to_pydict() == {
        "a": [True, None, False],
        "b": [False, None, True],
        "c": [False, True, False],
        "d": [2, 1, None],
        "e": [None] * 3,
        "f": [False, None, True],
    }


def test_constants_of_other_types():
    times = pd.Series(pd.to_datetime(["2025-01-01", None, "2025-01-04"]), name="t")
    df = times.to_frame().assign(d=[Decimal("1.5"), None, Decimal(-2)], s=["a", None, "t"])
    t = col("t")
    for limit in [datetime(2025, 1, 2), pd.Timestamp("2025-01-02"), "2025-01-02", date(2025, 1, 2)]:
        assert wr.evaluate(df, t > limit).tolist() == [False, False, True]
    for length in [timedelta(hours=5), pd.Timedelta(7), np.timedelta64(2, "D")]:
        assert_array_equal(wr.evaluate(df, length + t), times + length)
    since = times - times[2]
    assert_array_equal(wr.evaluate(df, (t - times[2]) % timedelta(2)), since % timedelta(2))
    assert wr.evaluate(df, col("d") * Decimal("0.1")).tolist()[::2] == [
        Decimal(n) / 100 for n in (15, -20)
    ]
    assert wr.evaluate(df, col("s") == "t").tolist() == [False, False, True]
    assert_series_equal(wr.evaluate(df, col("s").fillna("t")), df.s.fillna("t"))
    assert wr.evaluate(df, wr.where(t.isna(), "t", "s")).tolist() == ["s", "t", "s"]


@pytest.mark.parametrize("op", COMPARISONS)
def test_categories_and_objects_compare_as_they_should(op):
    ranks = pd.Series([1, nan, 2, 0])
    text = pd.Series(RISKS, dtype="string")
    thirds = [None if pd.isna(rank) else Fraction(int(rank), 3) for rank in ranks]

    def by_value(a, b):
        return op(a, b).fillna(op is operator.ne).tolist()

    df = pd.DataFrame(
        {
            "ordered": pd.Categorical(RISKS, LEVELS, ordered=True),
            "bins": pd.cut(ranks, [-1, 0, 1, 2]),
            "thirds": thirds,
            "months": pd.PeriodIndex(["2025-02", None, "2025-03", "2025-01"], freq="M"),
            "listed": pd.Categorical(RISKS, LEVELS),
            "objects": pd.Series(RISKS, dtype=object),
            "text": text[::-1].array,
        }
    )
    for name in ["ordered", "bins", "thirds", "months"]:
        assert_array_equal(wr.evaluate(df, op(col(name), df[name][0])), op(ranks, 1))
        assert_array_equal(wr.evaluate(df, op(col(name), w.max(name))), op(ranks, 2))
        got = wr.evaluate(df, op(w.shift(name, -1), col(name)))
        assert_array_equal(got, op(ranks.shift(-1), ranks))
    for name in ["listed", "objects"]:
        assert wr.evaluate(df, op(col(name), "kin")).tolist() == by_value(text, "kin")
        assert wr.evaluate(df, op(w.ffill(name), col("text"))).tolist() == by_value(
            text.ffill(), df.text
        )
        assert wr.evaluate(df, op(col(name), col("text"))).tolist() == by_value(text, df.text)


def test_ordered_categories_compare_only_with_their_own():
    df = pd.DataFrame({"c": pd.Categorical(RISKS, LEVELS, ordered=True)})
    assert not wr.evaluate(df, col("c") == "none").any()
    with pytest.raises(wr.InvalidWindowError, match="column `c`: ordered categories"):
        wr.evaluate(df, col("c") < "none")
    enums = pl.DataFrame({"c": pl.Series(RISKS, dtype=pl.Enum(LEVELS))})
    assert wr.evaluate(enums, w.shift("c") < "high").to_list() == [None, True, None, False]
    assert wr.evaluate(enums, w.max(w.shift("c", fill_value="none")))[0] == "none"
    for expr in [col("c"), col("c").fillna("low")]:
        assert wr.evaluate(enums, expr).dtype == enums["c"].dtype


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([None, 2**60 + 1, None, 3, None], dtype="Int64"),
        pd.Series([None, 1, None, 3, None], dtype="int32[pyarrow]"),
        pd.Series([None, "a", None, "c", None], dtype="string"),
        pd.Series([None, "a", None, "c", None], dtype=object),
        pd.Series([None, Fraction(1, 3), None, 7, None]),
        pd.Series(pd.Categorical([None, "z", None, "c", None], ["z", "c"])),
        pd.cut(pd.Series([None, 1, None, 9, None]), [0, 5.5, 10]),
        pd.cut(pd.Series([None, 1, None, 9, None]), [0, 5.5, 10]).astype("interval"),
        pd.Series(pd.PeriodIndex([None, "2025-01", None, "2025-03", None], freq="M")),
    ],
    ids=lambda series: str(series.dtype),
)
def test_choices_and_nested_picks_keep_their_dtype(series):
    df = series.to_frame("x")
    x = col("x")
    value = series[3]
    for expr, want in [
        (x.fillna(value), series.where(series.notna(), value)),
        (wr.where(x.isna(), value, x), series.where(series.notna(), value)),
        (x.fillna(w.shift(x)), series.take([0, 1, 1, 3, 3])),
        (w.ffill(x, limit_area="inside"), series.take([0, 1, 1, 3, 4])),
        (w.bfill(x, limit_area="outside"), series.take([1, 1, 2, 3, 4])),
        (w.shift(w.max(w.shift(x, 2)), fill_value=value), series.take([3, 1, 1, 1, 1])),
    ]:
        assert_series_equal(wr.evaluate(df, expr), want.set_axis(df.index), check_names=False)


def test_an_inner_result_has_the_dtype_of_a_second_call():
    df = pd.DataFrame({"n": [1, 5, 2], "m": pd.array([1, 5, 2])})
    inners = [w.shift, w.diff, w.cumsum, lambda x: w.shift(x, fill_value=0)]
    for name in df:
        for inner in inners:
            for outer in [w.sum, w.max, w.bfill, wr.rolling(2, 1).max, wr.expanding().median]:
                in_steps = wr.evaluate(wr.with_columns(df, inner(name)), outer(name))
                assert_series_equal(wr.evaluate(df, outer(inner(name))), in_steps, check_exact=True)
    big = pd.DataFrame({"x": [2**60, 2**60 + 1, 3]})
    assert wr.evaluate(big, wr.rolling(2, 1).max(w.cumsum("x")))[2] == 2**61 + 4
    assert wr.evaluate(big, col("x") - w.shift("x"))[1] == 1
    assert_series_equal(wr.evaluate(df, col("m") / 2), df.m / 2)
    assert_series_equal(wr.evaluate(df, w.shift("n").fillna(0)), df.n.shift().fillna(0))


def test_a_sum_that_is_nan_is_not_the_sum_of_no_values():
    df = pd.DataFrame({"g": [1, 1, 1, 2], "x": [inf, nan, -inf, nan]})
    assert_array_equal(wr.evaluate(df, wr.over("g").sum("x")), [nan, nan, nan, 0])


def test_an_expression_stands_wherever_a_column_can(df):
    odd = col("n") % 2
    keys = wr.over(odd, -col("y"))
    steps = df.assign(odd=df.n % 2, down=-df.y, high=df.x > 10)
    plain = wr.over("odd", "down")
    got = wr.evaluate(df, keys.expanding().call("sum", "y", filter=col("x") > 10))
    assert_series_equal(got, wr.evaluate(steps, plain.expanding().call("sum", "y", filter="high")))
    assert_frame_equal(keys.top_n(df, 3), plain.top_n(steps, 3)[list(df)])
    by_rank = wr.over("g", wr.over("g").rank(col("y") - w.mean("y")))
    assert_frame_equal(by_rank.latest(df, 2), wr.over("g", "y").latest(df, 2))
    assert wr.evaluate(df, w.shift("n", fill_value=-col("n"))).iloc[0] == -df.n.iloc[0]
    later = col("ts") + timedelta(1)
    got = wr.evaluate(df, wr.over(order_by=later).rolling("9s", on=later).sum("y"))
    assert_series_equal(got, wr.evaluate(df, wr.rolling("9s", on="ts").sum("y")))
    assert_series_equal(w.cumsum(col(df.y) * 2), (df.y * 2).cumsum())


def test_a_call_is_one_plan_and_a_plain_call_asks_for_no_type(df, monkeypatch):
    jobs = []
    job = _native.Job
    monkeypatch.setattr("windrow._results.Job", lambda *args: jobs.append(args[0]) or job(*args))
    wr.with_columns(df, a=w.rank(w.diff("x") / w.std(w.shift("y"))), b=w.interpolate("x"))
    assert len(jobs) == 1
    monkeypatch.setattr("windrow._plan.terms.Step._plan_alone", None)
    monkeypatch.setattr("windrow._results.direct_plan", lambda *_: None)
    wr.with_columns(df, a=w.rolling(3).mean("n"), b=w.cumsum("y"), c=w.sum("y"), d=w.shift("n"))
    assert all(expr.source for expr in jobs[1])
    wr.with_columns(df, a=w.rank("x", pct=True), b=w.sum("x"), c=w.cumsum("x"))


def test_shared_and_deep_expressions():
    df = pd.DataFrame({"x": [1.0, 2.0], "c": pd.Categorical(["a", None])})
    df["p"] = pd.period_range("2025", periods=2)
    doubled, chosen, chain = col("x"), [col("c"), col("p")], col("x")
    for _ in range(50):
        doubled = doubled + doubled
        chosen = [wr.where(it.isna(), it, it) for it in chosen]
    for _ in range(250):
        chain = chain + 1
    for clone in [lambda it: it, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]:
        assert wr.evaluate(df, clone(doubled)).tolist() == [2**50, 2**51]
        assert wr.evaluate(df, clone(wr.over(chain)).sum(clone(chain))).tolist() == [251, 252]
    assert_frame_equal(wr.evaluate(df, chosen), df[["c", "p"]])
    for step in [lambda it: it + 1, w.shift, lambda it: it % 7]:
        for depth in [300, 5000]:
            deep = col("x")
            for _ in range(depth):
                deep = step(deep)
            with pytest.raises(wr.LimitError, match="256 levels"):
                wr.evaluate(df, pickle.loads(pickle.dumps(deep)))


def test_everything_pickles(df):
    keys = wr.over(df.g, [wr.INDEX, col("y") * 2])
    for window in [keys, keys.rolling(3), keys.rolling("9s", on="ts"), keys.ewm(span=3)]:
        clone = pickle.loads(pickle.dumps(window))
        assert_series_equal(wr.evaluate(df, clone.std("x")), wr.evaluate(df, window.std("x")))
    for expr in [keys.quantile("x", 0.3, "midpoint"), keys.any(col("x") > df.y), col(wr.INDEX)]:
        assert_series_equal(
            wr.evaluate(df, pickle.loads(pickle.dumps(expr))), wr.evaluate(df, expr)
        )


def test_refusals(df):
    with pytest.raises(TypeError, match="no truth value"):
        bool(col("x") > 0)
    with pytest.raises(TypeError, match="not list"):
        col("x") + [1]
    with pytest.raises(wr.InvalidWindowError, match=r"window `r`, column `g`: `\(g \+ 1\)`"):
        wr.with_columns(df, r=w.mean(col("g") + 1) * 2)
    with pytest.raises(wr.InvalidWindowError, match="give it a name"):
        wr.with_columns(df, col("x") + col("y"))
    with pytest.raises(wr.ResultOverflowError):
        wr.evaluate(df, col("n") * 2**62)


def test_sql_has_expressions_where_and_qualify(df):
    df = df.assign(g=df.g.astype("category"), o=[object() for _ in range(len(df))])
    text = """SELECT o, g, y - lag(y) OVER (PARTITION BY g) AS change, lag(lag(g) OVER ()) OVER () AS h
        FROM t WHERE x > 10 QUALIFY change > 0 OR n = 1 LIMIT 20"""
    want = df[df.x > 10]
    want = want.assign(change=want.groupby("g", observed=True).y.diff(), h=want.g.shift(2))
    want = want[(want.change > 0) | (want.n == 1)][["o", "g", "change", "h"]].head(20)
    assert_frame_equal(wr.sql(text, t=df), want)
    text = "SELECT n * 2 AS m FROM t WHERE x > 10"
    doubled = (df.n[df.x > 10] * 2).tolist()
    for table in [df[["n", "x"]], pl.from_pandas(df[["n", "x"]]), pa.table(df[["n", "x"]])]:
        assert pa.table(wr.sql(text, t=table))["m"].to_pylist() == doubled
        assert wr.stream(text, t=table).read_all()["m"].to_pylist() == doubled
        assert len(wr.sql("SELECT * FROM t WHERE n < 0", t=table)) == 0


def test_sql_over_pandas_has_three_values_and_no_nan():
    df = pd.DataFrame({"x": [0, nan, 2, 1], "c": pd.Categorical(RISKS, LEVELS)})
    text = "SELECT x / x IS NULL AS a, x > 1 AS b, c < 'low' AS c FROM t"
    want = {
        "a": [True, True, False, False],
        "b": [False, None, True, False],
        "c": [False, None, True, False],
    }
    assert wr.sql(text, t=df).to_dict("list") == want
    assert wr.stream(text, t=df).read_all().to_pydict() == want
