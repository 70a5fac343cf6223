"""The jobs: a select list over one table, and the peers' best spellings of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    name: str
    select: list[str]
    polars: Callable[[Any, Any], Any]  # takes the module and a lazy frame
    qualify: str = ""

    @property
    def table(self) -> str:
        return self.name.split("/")[0]

    def sql(self, source: str) -> str:
        items = ", ".join(f"{item} AS w{n}" for n, item in enumerate(self.select))
        return f"SELECT {items} FROM {source}" + (
            f" QUALIFY {self.qualify}" if self.qualify else ""
        )


def over(keys: Any, make: Callable[[Any], list[Any]], **order: Any) -> Callable[[Any, Any], Any]:
    """Rows in time order need no `order_by`, which spares Polars its sort."""
    return lambda pl, frame: frame.select(
        expr.over(keys, **order).alias(f"w{n}") for n, expr in enumerate(make(pl.col))
    )


def by_symbol(call: str, frame: str = "") -> str:
    return f"{call} OVER (PARTITION BY symbol ORDER BY ts {frame})"


def by_visitor(call: str, frame: str = "") -> str:
    return f"{call} OVER (PARTITION BY visitor ORDER BY ts {frame})"


RUNNING = "ROWS UNBOUNDED PRECEDING"

JOBS = [
    # 2,000 symbols of very different sizes, in time order.
    Job("trades/lag", [by_symbol("lag(price)")], over("symbol", lambda c: [c("price").shift(1)])),
    Job(
        "trades/peak",
        [by_symbol("max(price)", RUNNING)],
        over("symbol", lambda c: [c("price").cum_max()]),
    ),
    Job(
        "trades/running_volume",
        [by_symbol("sum(size)", RUNNING)],
        over("symbol", lambda c: [c("size").cum_sum()]),
    ),
    Job(
        "trades/avg_20",
        [by_symbol("avg(price)", "ROWS 19 PRECEDING")],
        over("symbol", lambda c: [c("price").rolling_mean(20, min_samples=1)]),
    ),
    Job(
        "trades/volume_5min",
        [by_symbol("sum(size)", "RANGE INTERVAL '5' MINUTE PRECEDING")],
        over("symbol", lambda c: [c("size").rolling_sum_by("ts", "5m", closed="both")]),
    ),
    Job(
        "trades/ten_features",
        [
            by_symbol("lag(price)"),
            by_symbol("sum(size)", RUNNING),
            *(
                by_symbol(f"{f}(price)", f"ROWS {n - 1} PRECEDING")
                for n in (20, 200)
                for f in ("avg", "stddev_samp", "min", "max")
            ),
        ],
        over(
            "symbol",
            lambda c: [
                c("price").shift(1),
                c("size").cum_sum(),
                *(
                    getattr(c("price"), f"rolling_{f}")(n, min_samples=1)
                    for n in (20, 200)
                    for f in ("mean", "std", "min", "max")
                ),
            ],
        ),
    ),
    Job(
        "trades/day_average",
        ["avg(price) OVER (PARTITION BY symbol)"],
        over("symbol", lambda c: [c("price").mean()]),
    ),
    Job(
        "trades/ten_largest",
        ["price"],
        lambda pl, f: (
            f.group_by("symbol").agg(pl.col("price").top_k(10)).select(pl.col("price").explode())
        ),
        "row_number() OVER (PARTITION BY symbol ORDER BY price DESC) <= 10",
    ),
    # A UUID for every ten rows, in time order.
    Job(
        "clicks/number",
        [by_visitor("row_number()")],
        over("visitor", lambda c: [c("ts").cum_count()]),
    ),
    Job(
        "clicks/lag", [by_visitor("lag(amount)")], over("visitor", lambda c: [c("amount").shift(1)])
    ),
    Job(
        "clicks/total",
        ["sum(amount) OVER (PARTITION BY visitor)"],
        over("visitor", lambda c: [c("amount").sum()]),
    ),
    Job(
        "clicks/spent_7_days",
        [by_visitor("sum(amount)", "RANGE INTERVAL '7' DAY PRECEDING")],
        over("visitor", lambda c: [c("amount").rolling_sum_by("ts", "7d", closed="both")]),
    ),
    Job(
        "clicks/distinct_pages",
        ["count(DISTINCT page) OVER (PARTITION BY visitor)"],
        over("visitor", lambda c: [c("page").n_unique()]),
    ),
    Job(
        "clicks/two_groupings",
        [by_visitor("row_number()"), "avg(amount) OVER (PARTITION BY page)"],
        lambda pl, f: f.select(
            w0=pl.col("ts").cum_count().over("visitor"), w1=pl.col("amount").mean().over("page")
        ),
    ),
    Job(
        "clicks/latest",
        ["amount"],
        lambda pl, f: f.unique("visitor", keep="last").select("amount"),
        "row_number() OVER (PARTITION BY visitor ORDER BY ts DESC) = 1",
    ),
    Job(
        "clicks/rank_by_text",
        ["dense_rank() OVER (ORDER BY visitor)"],
        lambda pl, f: f.select(pl.col("visitor").rank("dense")),
    ),
    # Integer keys, in no order.
    Job(
        "facts/region_total",
        ["sum(sales) OVER (PARTITION BY region)"],
        over("region", lambda c: [c("sales").sum()]),
    ),
    Job(
        "facts/three_key_total",
        ["sum(sales) OVER (PARTITION BY region, store, item)"],
        over(["region", "store", "item"], lambda c: [c("sales").sum()]),
    ),
    Job(
        "facts/store_median",
        ["median(sales) OVER (PARTITION BY store)"],
        over("store", lambda c: [c("sales").median()]),
    ),
    Job(
        "facts/rank",
        ["rank() OVER (ORDER BY sales)"],
        lambda pl, f: f.select(pl.col("sales").rank("min")),
    ),
    Job(
        "facts/rank_in_store",
        ["rank() OVER (PARTITION BY store ORDER BY sales DESC)"],
        over("store", lambda c: [c("sales").rank("min", descending=True)]),
    ),
    Job(
        "facts/item_running_sum",
        [f"sum(sales) OVER (PARTITION BY item ORDER BY id {RUNNING})"],
        over("item", lambda c: [c("sales").cum_sum()], order_by="id"),
    ),
    Job(
        "facts/top_3",
        ["sales"],
        lambda pl, f: (
            f.group_by("store").agg(pl.col("sales").top_k(3)).select(pl.col("sales").explode())
        ),
        "rank() OVER (PARTITION BY store ORDER BY sales DESC) <= 3",
    ),
]

# The jobs that R's collapse can do, as lists of results. It has no moving windows, and no rank
# within a group. `lag_by`, `largest` and `min_rank` are in collapse.R.
IN_COLLAPSE = {
    "trades/lag": "list(lag_by(price, symbol))",
    "trades/peak": "list(BY(price, symbol, cummax, use.g.names = FALSE))",
    "trades/running_volume": "list(fcumsum(size, symbol))",
    "trades/day_average": "list(fmean(price, symbol, TRA = 'fill'))",
    "trades/ten_largest": "list(largest(price, symbol, 10))",
    "clicks/number": "list(fcumsum(alloc(1L, length(visitor)), visitor))",
    "clicks/lag": "list(lag_by(amount, visitor))",
    "clicks/total": "list(fsum(amount, visitor, TRA = 'fill'))",
    "clicks/distinct_pages": "list(fndistinct(page, visitor, TRA = 'fill'))",
    "clicks/two_groupings": (
        "list(fcumsum(alloc(1L, length(visitor)), visitor), fmean(amount, page, TRA = 'fill'))"
    ),
    "clicks/latest": "list(flast(amount, visitor, use.g.names = FALSE))",
    "clicks/rank_by_text": "list(qG(visitor, sort = TRUE))",
    "facts/region_total": "list(fsum(sales, region, TRA = 'fill'))",
    "facts/three_key_total": "list(fsum(sales, list(region, store, item), TRA = 'fill'))",
    "facts/store_median": "list(fmedian(sales, store, TRA = 'fill'))",
    "facts/rank": "list(min_rank(sales))",
    "facts/item_running_sum": "list(fcumsum(sales, item, o = id))",
    "facts/top_3": "list(largest(sales, store, 3))",
}
