"""Each method beside the pandas method of the same name."""

from datetime import timedelta
from itertools import product

import numpy as np
import pandas as pd
import pytest

import windrow as wr

w = wr.over(by="g", order_by="ts")
INTERPOLATIONS = ["linear", "lower", "higher", "midpoint", "nearest"]
# windrow has the answers of pandas 3. pandas 2 lacks some of them, and has another rolling `sem`.
IS_PANDAS_2 = pd.__version__.startswith("2.")


def check(df, expr, theirs, **options):
    """`theirs` takes one group, indexed by time."""
    numbered = df.reset_index(drop=True)
    parts = [
        theirs(group.set_index("ts", drop=False)).set_axis(group.index)
        for _, group in numbered.groupby("g")
    ]
    want = pd.concat(parts).sort_index().set_axis(df.index)
    got = wr.evaluate(df, expr)
    pd.testing.assert_series_equal(got, want, check_names=False, rtol=1e-6, atol=1e-6, **options)


STATISTICS = [
    *((name, {}) for name in ["sum", "mean", "min", "max", "median", "std", "var", "sem"]),
    *((name, {}) for name in ["skew", "kurt", "count", "nunique", "first", "last"]),
    ("std", {"ddof": 0}),
    ("std", {"ddof": 2}),
    ("var", {"ddof": 3}),
    *(("quantile", {"q": q, "interpolation": how}) for q in (0.3, 0.5) for how in INTERPOLATIONS),
]


@pytest.mark.parametrize("column", ["x", "n"])
@pytest.mark.parametrize(("name", "options"), STATISTICS)
def test_a_statistic_of_the_whole_group(df, column, name, options):
    got = wr.evaluate(df, getattr(w, name)(column, **options))
    want = df.groupby("g")[column].transform(pd.Series.kurt if name == "kurt" else name, **options)
    pd.testing.assert_series_equal(got, want, check_dtype=name != "quantile")


@pytest.mark.parametrize(
    ("kind", "window", "column"),
    [
        ("rolling", {"window": 6, "min_periods": 3}, "x"),
        ("rolling", {"window": 2, "min_periods": 0}, "x"),
        ("rolling", {"window": 5}, "n"),
        ("rolling", {"window": "1min"}, "x"),
        ("expanding", {}, "x"),
    ],
)
def test_the_statistics_of_a_moving_window(df, kind, window, column):
    for name, options in STATISTICS:
        if IS_PANDAS_2 and name in ("sem", "nunique", "first", "last"):
            continue
        expr = getattr(getattr(w, kind)(**window), name)(column, **options)

        def theirs(group, name=name, options=options):
            return getattr(getattr(group[column], kind)(**window), name)(**options)

        check(df, expr, theirs, obj=f"{name} {options}")


@pytest.mark.parametrize("window", [0, 1, 4, 5, "30s", "45s"])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("closed", [None, "left", "both", "neither"])
def test_the_ends_of_a_moving_window(df, window, center, closed):
    options = {"min_periods": 0, "center": center, "closed": closed}
    check(df, w.rolling(window, **options).sum("y"), lambda g: g.y.rolling(window, **options).sum())


@pytest.mark.parametrize(
    "window",
    [
        "1min30s",
        "1.5 minutes",
        "90000ms",
        timedelta(seconds=90),
        pd.Timedelta("90s"),
        np.timedelta64(90, "s"),
        pd.offsets.Second(90),
    ],
)
def test_the_spellings_of_a_length_of_time(df, window):
    check(df, w.rolling(window).sum("y"), lambda g: g.y.rolling("90s").sum())


@pytest.mark.parametrize(
    ("method", "ascending", "pct"), list(product(["average", "min", "max"], *[[True, False]] * 2))
)
def test_a_moving_rank(df, method, ascending, pct):
    expr = w.rolling(7, 2).rank("tied", method, ascending, pct)
    check(df, expr, lambda g: g.tied.rolling(7, 2).rank(method, ascending, pct))


@pytest.mark.parametrize("ddof", [0, 1, 2])
def test_two_columns(df, ddof):
    check(df, w.rolling(9, 4).cov("x", "y", ddof), lambda g: g.x.rolling(9, 4).cov(g.y, ddof=ddof))
    check(df, w.rolling(9, 4).corr("x", "y"), lambda g: g.x.rolling(9, 4).corr(g.y))


def test_booleans_count_as_numbers(df):
    check(df, w.rolling(3).mean("flag"), lambda g: g.flag.rolling(3).mean())
    check(df, w.ewm(span=3).mean("flag"), lambda g: g.flag.ewm(span=3).mean())
    check(df, w.cumsum("flag"), lambda g: g.flag.cumsum())
    for name in ["mean", "sum", "any", "all", "max"]:
        want = df.groupby("g").flag.transform(name)
        pd.testing.assert_series_equal(wr.evaluate(df, getattr(w, name)("flag")), want)


@pytest.mark.parametrize(
    "decay",
    [
        {"com": 2, "min_periods": 5},
        {"span": 6, "adjust": False, "ignore_na": True},
        {"halflife": 4},
        {"alpha": 0.3, "adjust": False},
    ],
)
def test_exponential_weights(df, decay):
    ours = w.ewm(**decay)
    check(df, ours.mean("x"), lambda g: g.x.ewm(**decay).mean())
    check(df, ours.var("x", bias=True), lambda g: g.x.ewm(**decay).var(bias=True))
    check(df, ours.std("x"), lambda g: g.x.ewm(**decay).std())
    check(df, ours.cov("x", "y"), lambda g: g.x.ewm(**decay).cov(g.y))
    check(df, ours.corr("x", "y"), lambda g: g.x.ewm(**decay).corr(g.y))


@pytest.mark.parametrize("adjust", [True, False])
def test_weights_that_fall_with_time(df, adjust):
    if IS_PANDAS_2 and not adjust:
        pytest.skip("pandas 2 has no answer")
    df = df.drop_duplicates("ts")
    expr = wr.over("g").ewm(halflife="30s", times="ts", adjust=adjust).mean("y")
    check(df, expr, lambda g: g.y.ewm(halflife="30s", times=g.ts, adjust=adjust).mean())


@pytest.mark.parametrize("method", ["average", "min", "max", "first", "dense"])
@pytest.mark.parametrize("na_option", ["keep", "top", "bottom"])
def test_a_rank_in_the_group(df, method, na_option):
    for ascending, pct in product([True, False], repeat=2):
        options = {"method": method, "ascending": ascending, "na_option": na_option, "pct": pct}
        got = wr.evaluate(df, w.rank("tied", **options))
        pd.testing.assert_series_equal(got, df.groupby("g").tied.rank(**options))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ["cumsum", "cumprod", "cummin", "cummax", "ffill", "bfill"]),
        *((name, {"skipna": False}) for name in ["cumsum", "cummax"]),
        *((name, {"periods": n}) for name in ["shift", "diff", "pct_change"] for n in [0, 1, -2]),
        ("shift", {"fill_value": 0}),
        *(
            (name, {"limit": limit, "limit_area": area})
            for name, limit, area in product(["ffill", "bfill"], [None, 1], ["inside", "outside"])
        ),
    ],
)
def test_a_step_along_the_group(df, name, options):
    unfilled = {"fill_method": None} if name == "pct_change" else {}
    ours = getattr(w, name)("x", **options)
    check(df, ours, lambda g: getattr(g.x, name)(**options, **unfilled))


@pytest.mark.parametrize("method", ["linear", "time"])
@pytest.mark.parametrize("direction", [None, "backward", "both"])
def test_interpolation(df, method, direction):
    df = df.drop_duplicates("ts").copy()
    df.iloc[[*range(9), *range(-9, 0)], 2] = np.nan
    for limit, area in product([None, 1], [None, "inside", "outside"]):
        options = {"limit": limit, "limit_direction": direction, "limit_area": area}
        expr = w.interpolate("x", method, **options)
        check(df, expr, lambda g, options=options: g.x.interpolate(method, **options))


def test_counts_of_rows_and_other_options(df):
    groups = df.groupby("g")
    pairs = [
        (w.cumcount(), groups.cumcount()),
        (w.cumcount(ascending=False), groups.cumcount(ascending=False)),
        (w.size(), groups.x.transform("size")),
        (w.nunique("tied", dropna=False), groups.tied.transform("nunique", dropna=False)),
        (w.sum("x", min_count=1), groups.x.transform("sum", min_count=1)),
        (w.sum("x", min_count=2), groups.x.transform("sum", min_count=2)),
        (w.prod("x"), groups.x.transform("prod")),
        (w.cumsum("n"), groups.n.cumsum()),
        (w.shift("n"), groups.n.shift()),
        (w.diff("ts"), groups.ts.diff()),
    ]
    for expr, want in pairs:
        pd.testing.assert_series_equal(wr.evaluate(df, expr), want, check_names=False)


def test_top_n_and_latest(df):
    df = df.reset_index(drop=True)
    by_n = wr.over("g", "n", descending=True)
    first = df.sort_values("n", ascending=False, kind="stable").groupby("g").head(3)
    pd.testing.assert_frame_equal(by_n.top_n(df, 3), first.sort_index())
    with_ties = df[df.groupby("g").n.rank(method="min", ascending=False) <= 3]
    pd.testing.assert_frame_equal(by_n.top_n(df, 3, ties=True), with_ties)
    last = df.sort_values("n", kind="stable").drop_duplicates("g", keep="last")
    pd.testing.assert_frame_equal(wr.over("g", "n").latest(df), last.sort_index())
    pd.testing.assert_frame_equal(wr.over("g").latest(df, 2), df.groupby("g").tail(2))
    pd.testing.assert_frame_equal(wr.over("g").top_n(df, 2), df.groupby("g").head(2))
    assert by_n.top_n(df, 0).shape == (0, df.shape[1])
