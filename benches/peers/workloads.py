"""What is raced: one window expression over one table, and each peer's best spelling of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tables import Table

ONE = Table(None, "sorted")
MID = Table(5000, "sorted")
TINY = Table(10, "sorted")
MID_BATCHED = Table(5000, "batched")
TINY_BATCHED = Table(10, "batched")
ONE_SHUFFLED = Table(None, "shuffled")
MID_SHUFFLED = Table(5000, "shuffled")
TINY_SHUFFLED = Table(10, "shuffled")


@dataclass(frozen=True)
class Workload:
    name: str
    table: Table
    call: str
    frame: str = ""
    order: str | None = "t"
    key: str = "g"
    polars: Callable[[Any], Any] | None = None  # takes the polars module
    bottleneck: Callable[[Any, Any], Any] | None = None  # takes the module and the columns
    talib: Callable[[Any, Any], Any] | None = None  # the same
    pandas: Callable[[Any], Any] | None = None  # takes a data frame, or its groups

    @property
    def partition(self) -> str | None:
        return self.key if self.table.partition_rows else None

    @property
    def sql(self) -> str:
        clauses = (
            self.partition and f"PARTITION BY {self.partition}",
            self.order and f"ORDER BY {self.order}",
            self.frame,
        )
        return f"{self.call} OVER ({' '.join(filter(None, clauses))})"


def rows(n: int) -> str:
    return f"ROWS BETWEEN {n - 1} PRECEDING AND CURRENT ROW"


RUNNING = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
RANGE = "RANGE BETWEEN 1000 PRECEDING AND CURRENT ROW"


def row_number(name: str, table: Table, key: str = "g") -> Workload:
    return Workload(name, table, "row_number()", key=key, polars=lambda pl: pl.col("t").cum_count())


def running_sum(name: str, table: Table) -> Workload:
    return Workload(name, table, "sum(i)", RUNNING, polars=lambda pl: pl.col("i").cum_sum())


def moving_avg(name: str, table: Table, n: int, column: str = "xn") -> Workload:
    return Workload(
        name,
        table,
        f"avg({column})",
        rows(n),
        polars=lambda pl: pl.col(column).rolling_mean(n, min_samples=1),
        bottleneck=lambda bn, c: bn.move_mean(c[column], n, min_count=1),
    )


def moving_max(name: str, table: Table, n: int) -> Workload:
    return Workload(
        name,
        table,
        "max(x)",
        rows(n),
        polars=lambda pl: pl.col("x").rolling_max(n, min_samples=1),
        bottleneck=lambda bn, c: bn.move_max(c["x"], n, min_count=1),
        talib=lambda ta, c: ta.MAX(c["x"], n),
    )


def moving_median(name: str, n: int) -> Workload:
    return Workload(
        name,
        ONE,
        "median(x)",
        rows(n),
        polars=lambda pl: pl.col("x").rolling_median(n, min_samples=1),
        bottleneck=lambda bn, c: bn.move_median(c["x"], n, min_count=1),
    )


def range_sum(name: str, table: Table) -> Workload:
    return Workload(
        name,
        table,
        "sum(x)",
        RANGE,
        polars=lambda pl: pl.col("x").rolling_sum_by("t", "1000i", closed="both"),
    )


WORKLOADS = [
    # One partition, already sorted: the specialists' home ground.
    running_sum("one/running_sum", ONE),
    Workload(
        "one/sum_i64_100",
        ONE,
        "sum(i)",
        rows(100),
        polars=lambda pl: pl.col("i").rolling_sum(100, min_samples=1),
        bottleneck=lambda bn, c: bn.move_sum(c["i"], 100, min_count=1),
    ),
    moving_avg("one/avg_nulls_100", ONE, 100),
    moving_max("one/max_10", ONE, 10),
    moving_max("one/max_10000", ONE, 10_000),
    Workload(
        "one/stddev_100",
        ONE,
        "stddev_samp(x)",
        rows(100),
        polars=lambda pl: pl.col("x").rolling_std(100, min_samples=2),
        bottleneck=lambda bn, c: bn.move_std(c["x"], 100, min_count=2, ddof=1),
        talib=lambda ta, c: ta.STDDEV(c["x"], 100, (100 / 99) ** 0.5),
    ),
    # TA-Lib can't skip missing values, so it races only this average.
    replace(moving_avg("one/avg_100", ONE, 100, "x"), talib=lambda ta, c: ta.SMA(c["x"], 100)),
    Workload(
        "one/corr_100",
        ONE,
        "corr(x, y)",
        rows(100),
        polars=lambda pl: pl.rolling_corr("x", "y", window_size=100, min_samples=2),
        talib=lambda ta, c: ta.CORREL(c["x"], c["y"], 100),
    ),
    range_sum("one/range_sum", ONE),
    Workload(
        "one/range_max",
        ONE,
        "max(x)",
        RANGE,
        polars=lambda pl: pl.col("x").rolling_max_by("t", "1000i", closed="both"),
    ),
    Workload("one/per_row_max", ONE, "max(x)", "ROWS BETWEEN o PRECEDING AND CURRENT ROW"),
    moving_median("one/median_21", 21),
    moving_median("one/median_1001", 1001),
    Workload("one/distinct_100", ONE, "count(DISTINCT c)", rows(100)),
    # Partitions of about 5,000 rows, already sorted.
    Workload("mid/rank", MID, "rank()", order="k", polars=lambda pl: pl.col("k").rank("min")),
    Workload("mid/lag", MID, "lag(x)", polars=lambda pl: pl.col("x").shift(1)),
    Workload(
        "mid/fill_forward",
        MID,
        "last_value(xn IGNORE NULLS)",
        RUNNING,
        polars=lambda pl: pl.col("xn").forward_fill(),
    ),
    Workload("mid/peer_sum", MID, "sum(i)", order="k"),
    moving_avg("mid/avg_nulls_100", MID, 100),
    moving_max("mid/max_100", MID, 100),
    range_sum("mid/range_sum", MID),
    Workload("mid/groups_min", MID, "min(i)", "GROUPS BETWEEN 5 PRECEDING AND 5 FOLLOWING", "k"),
    # Partitions of about 10 rows, already sorted.
    row_number("tiny/row_number", TINY),
    row_number("tiny/row_number_text", TINY, key="s"),
    running_sum("tiny/running_sum", TINY),
    moving_avg("tiny/avg_nulls_3", TINY, 3),
    Workload("tiny/whole_sum", TINY, "sum(x)", order=None, polars=lambda pl: pl.col("x").sum()),
    # Sorted rows that arrive in batches, as they do inside an engine.
    moving_max("stream/max_100", MID_BATCHED, 100),
    range_sum("stream/range_sum", MID_BATCHED),
    running_sum("stream/tiny_running_sum", TINY_BATCHED),
    # Rows in random order: partitioning and sorting are part of the job.
    moving_max("shuffled/one_max_100", ONE_SHUFFLED, 100),
    moving_avg("shuffled/mid_avg_100", MID_SHUFFLED, 100),
    running_sum("shuffled/tiny_running_sum", TINY_SHUFFLED),
    row_number("shuffled/mid_row_number_text", MID_SHUFFLED, key="s"),
]
