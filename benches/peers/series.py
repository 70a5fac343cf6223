"""Rolling and exponentially weighted statistics, raced against pandas and Polars.

Their names start with `series/`, and they run only if asked for: `race.py --only series/`.
"""

from collections.abc import Callable
from typing import Any

from tables import Table
from workloads import MID, ONE, RUNNING, Workload, rows

WIDTH = 100
ALPHA = 0.1
HALF_LIFE = 300  # in units of the order key


def rolling(
    name: str,
    call: str,
    polars: Callable[[Any], Any],
    pandas: Callable[[Any], Any],
    table: Table = ONE,
) -> Workload:
    return Workload(f"series/{name}", table, call, rows(WIDTH), polars=polars, pandas=pandas)


def exponential(
    name: str,
    call: str,
    polars: Callable[[Any], Any] | None,
    pandas: Callable[[Any], Any],
    table: Table = ONE,
) -> Workload:
    return Workload(f"series/{name}", table, call, RUNNING, polars=polars, pandas=pandas)


def ewm_mean(name: str, alpha: float, table: Table = ONE) -> Workload:
    return exponential(
        name,
        f"ewm_avg(x, alpha => {alpha})",
        lambda pl: pl.col("x").ewm_mean(alpha=alpha),
        lambda df: df["x"].ewm(alpha=alpha).mean(),
        table,
    )


def skewness(name: str, table: Table) -> Workload:
    return rolling(
        name,
        f"skewness_samp(x, min_count => {WIDTH})",
        lambda pl: pl.col("x").rolling_skew(WIDTH, bias=False),
        lambda df: df["x"].rolling(WIDTH).skew(),
        table,
    )


def ewm_mean_by_time(df: Any) -> Any:
    times = df["t"].to_numpy().view("datetime64[ns]")
    return df["x"].ewm(halflife=f"{HALF_LIFE}ns", times=times, adjust=False).mean()


SERIES = [
    skewness("skewness", ONE),
    skewness("mid_skewness", MID),
    rolling(
        "kurtosis",
        f"kurtosis_samp(x, min_count => {WIDTH})",
        lambda pl: pl.col("x").rolling_kurtosis(WIDTH, bias=False),
        lambda df: df["x"].rolling(WIDTH).kurt(),
    ),
    rolling(
        "avg_min_count",
        "avg(xn, min_count => 90)",
        lambda pl: pl.col("xn").rolling_mean(WIDTH, min_samples=90),
        lambda df: df["xn"].rolling(WIDTH, min_periods=90).mean(),
    ),
    rolling(
        "stddev_min_count",
        "stddev_samp(xn, min_count => 90)",
        lambda pl: pl.col("xn").rolling_std(WIDTH, min_samples=90),
        lambda df: df["xn"].rolling(WIDTH, min_periods=90).std(),
    ),
    rolling(
        "corr",
        f"corr(x, i, min_count => {WIDTH})",
        lambda pl: pl.rolling_corr("x", pl.col("i").cast(pl.Float64), window_size=WIDTH),
        lambda df: df["x"].rolling(WIDTH).corr(df["i"]),
    ),
    rolling(
        "rank",
        f"rank(ties => 'average', min_count => {WIDTH} ORDER BY x)",
        lambda pl: pl.col("x").rolling_rank(WIDTH),
        lambda df: df["x"].rolling(WIDTH).rank(),
    ),
    ewm_mean("ewm_mean", ALPHA),
    # Its weights last so long that a thread must read all rows before its own.
    ewm_mean("ewm_mean_slow", 0.00001),
    ewm_mean("mid_ewm_mean", ALPHA, MID),
    exponential(
        "ewm_mean_nulls",
        f"ewm_avg(xn, alpha => {ALPHA}, adjust => false)",
        lambda pl: pl.col("xn").ewm_mean(alpha=ALPHA, adjust=False).forward_fill(),
        lambda df: df["xn"].ewm(alpha=ALPHA, adjust=False).mean(),
    ),
    exponential(
        "ewm_mean_by_time",
        f"ewm_avg(x, half_life => {HALF_LIFE}, adjust => false)",
        lambda pl: pl.col("x").ewm_mean_by("t", half_life=f"{HALF_LIFE}i"),
        ewm_mean_by_time,
    ),
    exponential(
        "ewm_var",
        f"ewm_var(x, alpha => {ALPHA})",
        lambda pl: pl.col("x").ewm_var(alpha=ALPHA, min_samples=2),
        lambda df: df["x"].ewm(alpha=ALPHA).var(),
    ),
    exponential(
        "ewm_std",
        f"ewm_stddev(x, alpha => {ALPHA})",
        lambda pl: pl.col("x").ewm_std(alpha=ALPHA, min_samples=2),
        lambda df: df["x"].ewm(alpha=ALPHA).std(),
    ),
    exponential(
        "ewm_cov",
        f"ewm_covar(x, i, alpha => {ALPHA})",
        None,
        lambda df: df["x"].ewm(alpha=ALPHA).cov(df["i"]),
    ),
    exponential(
        "ewm_corr",
        f"ewm_corr(x, i, alpha => {ALPHA})",
        None,
        lambda df: df["x"].ewm(alpha=ALPHA).corr(df["i"]),
    ),
]
