"""The calls that `calls.py` times. Each peer is given its own types, and its fastest spelling."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bottleneck as bn
import numbagg
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import talib
import windrow as wr

from job_tables import skewed, times

Run = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    name: str
    windrow: Run
    peers: dict[str, Run]


def case(name: str, windrow: Run, **peers: Run) -> Case:
    return Case(name, windrow, peers)


def small(rng: np.random.Generator, scale: float) -> Iterator[Case]:
    """1,000 rows, beside the library that holds them."""
    values = rng.normal(100, 5, round(1000 * scale))
    in_pandas = pd.Series(values)
    in_polars = pl.Series(values)
    symbols = [f"S{number}" for number in skewed(rng, 10, len(values), 0.8)]
    polars_frame = pl.DataFrame({"symbol": symbols, "price": values})
    pandas_frame = polars_frame.to_pandas()
    yield case(
        "numpy/mean", lambda: wr.rolling(20).mean(values), polars=lambda: in_polars.rolling_mean(20)
    )
    yield case(
        "pandas/mean",
        lambda: wr.rolling(20).mean(in_pandas),
        pandas=lambda: in_pandas.rolling(20).mean(),
    )
    yield case(
        "pandas/ewm",
        lambda: wr.ewm(span=20).mean(in_pandas),
        pandas=lambda: in_pandas.ewm(span=20).mean(),
    )
    yield case("pandas/shift", lambda: wr.shift(in_pandas), pandas=in_pandas.shift)
    yield case(
        "polars/std",
        lambda: wr.rolling(20).std(in_polars),
        polars=lambda: in_polars.rolling_std(20),
    )
    yield case(
        "polars/grouped",
        lambda: wr.with_columns(polars_frame, m=wr.over("symbol").rolling(20).mean("price"))["m"],
        polars=lambda: polars_frame.with_columns(m=pl.col("price").rolling_mean(20).over("symbol"))[
            "m"
        ],
    )
    yield case(
        "pandas/grouped",
        lambda: wr.evaluate(pandas_frame, wr.over("symbol").cumsum("price")),
        pandas=lambda: pandas_frame.groupby("symbol")["price"].cumsum(),
    )


def series(rng: np.random.Generator, scale: float) -> Iterator[Case]:
    """One NumPy array, beside the libraries that are made for one."""
    for size, rows in [("100k", 100_000), ("4M", 4_000_000)]:
        for each in _of_one_array(rng, round(rows * scale)):
            yield Case(f"{size}/{each.name}", each.windrow, each.peers)


def _of_one_array(rng: np.random.Generator, rows: int) -> Iterator[Case]:
    x = rng.normal(100, 5, rows)
    y = rng.normal(100, 5, rows)
    narrow = x.astype(np.float32)
    gaps = np.where(rng.random(rows) < 0.01, np.nan, x)
    in_polars = pl.Series(x)
    narrow_in_polars = pl.Series(narrow)
    alpha = 2 / 21
    yield case(
        "mean",
        lambda: wr.rolling(20).mean(x),
        bottleneck=lambda: bn.move_mean(x, 20),
        talib=lambda: talib.SMA(x, 20),
    )
    yield case(
        "mean_with_gaps",
        lambda: wr.rolling(20, 1).mean(gaps),
        bottleneck=lambda: bn.move_mean(gaps, 20, 1),
    )
    yield case(
        "max_float32",
        lambda: wr.rolling(20).max(narrow),
        bottleneck=lambda: bn.move_max(narrow, 20),
        polars=lambda: narrow_in_polars.rolling_max(20),
    )
    yield case(
        "max",
        lambda: wr.rolling(20).max(x),
        talib=lambda: talib.MAX(x, 20),
        polars=lambda: in_polars.rolling_max(20),
    )
    yield case(
        "std",
        lambda: wr.rolling(20).std(x, ddof=0),
        bottleneck=lambda: bn.move_std(x, 20),
        talib=lambda: talib.STDDEV(x, 20),
    )
    yield case(
        "corr",
        lambda: wr.rolling(20).corr(x, y),
        talib=lambda: talib.CORREL(x, y, 20),
        numbagg=lambda: numbagg.move_corr(x, y, window=20),
    )
    yield case("median", lambda: wr.rolling(21).median(x), bottleneck=lambda: bn.move_median(x, 21))
    # Bottleneck's ranks run from -1 to 1.
    yield case(
        "rank",
        lambda: wr.rolling(10).rank(x),
        bottleneck=lambda: 5.5 + 4.5 * bn.move_rank(x, 10),
        polars=lambda: in_polars.rolling_rank(10),
    )
    yield case(
        "ewm",
        lambda: wr.ewm(span=20).mean(x),
        talib=lambda: talib.EMA(x, 20),
        polars=lambda: in_polars.ewm_mean(span=20),
        numbagg=lambda: numbagg.move_exp_nanmean(x, alpha=alpha),
    )
    yield case(
        "ewm_std",
        lambda: wr.ewm(span=20).std(x),
        polars=lambda: in_polars.ewm_std(span=20),
        numbagg=lambda: numbagg.move_exp_nanstd(x, alpha=alpha),
    )
    yield case(
        "ffill",
        lambda: wr.ffill(gaps),
        bottleneck=lambda: bn.push(gaps),
        pandas=pd.Series(gaps).ffill,
    )


def panel(rng: np.random.Generator, scale: float) -> Iterator[Case]:
    """A row for each day and a column for each stock, and then a row for each day and stock."""
    x = rng.normal(100, 5, (round(2000 * scale), 500))
    frame = pd.DataFrame(x)
    wide = pd.DataFrame(rng.normal(100, 5, (round(250 * scale), 4000)))
    yield case(
        "array/mean",
        lambda: wr.rolling(20).mean(x),
        bottleneck=lambda: bn.move_mean(x, 20, axis=0),
        numbagg=lambda: numbagg.move_mean(x, window=20, axis=0),
    )
    yield case(
        "array/std",
        lambda: wr.rolling(20).std(x),
        bottleneck=lambda: bn.move_std(x, 20, axis=0, ddof=1),
    )
    yield case(
        "array/max", lambda: wr.rolling(20).max(x), bottleneck=lambda: bn.move_max(x, 20, axis=0)
    )
    yield case(
        "array/rank_across",
        lambda: wr.over(axis=1).rank(x),
        bottleneck=lambda: bn.nanrankdata(x, axis=1),
    )
    yield case(
        "frame/mean", lambda: wr.rolling(20).mean(frame), pandas=lambda: frame.rolling(20).mean()
    )
    yield case(
        "frame/ewm_4000_columns",
        lambda: wr.ewm(span=20).mean(wide),
        pandas=lambda: wide.ewm(span=20).mean(),
    )

    day, stock = np.indices(x.shape).reshape(2, -1)
    volume = rng.normal(100, 5, x.size)
    long = pl.DataFrame({"day": day, "stock": stock, "close": x.ravel(), "volume": volume})
    yield case("long/nested_factor", lambda: _factor(long), polars=lambda: _factor_in_polars(long))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.parquet"
        unread = ((pl.col("close") + number).alias(f"unread_{number}") for number in range(18))
        long.with_columns(unread).write_parquet(path)
        ours = wr.over("stock", "day").rolling(20).mean("close")
        theirs = pl.col("close").rolling_mean(20).over("stock", order_by="day")
        yield case(
            "long/lazy_parquet",
            lambda: wr.with_columns(pl.scan_parquet(path), mean=ours).select("mean").collect(),
            polars=lambda: pl.scan_parquet(path).select(theirs).collect(),
        )


def _factor(long: pl.DataFrame) -> Any:
    """How a stock's rank by its z-score has moved with its rank by volume, over ten days."""
    by_stock = wr.over("stock", "day")
    by_day = wr.over("day")
    month = by_stock.rolling(20)
    score = (wr.col("close") - month.mean("close")) / month.std("close")
    return wr.evaluate(long, by_stock.rolling(10).corr(by_day.rank(score), by_day.rank("volume")))


def _factor_in_polars(long: pl.DataFrame) -> Any:
    close = pl.col("close")
    score = (close - close.rolling_mean(20)) / close.rolling_std(20)
    ranks = pl.col("score", "volume").rank().cast(pl.Float64)
    steps = long.lazy().with_columns(score=score.over("stock")).with_columns(ranks.over("day"))
    return steps.select(pl.rolling_corr("score", "volume", window_size=10).over("stock")).collect()


def live(rng: np.random.Generator, scale: float) -> Iterator[Case]:
    """Three features of rows that keep coming. Each side starts afresh, and gives the last results."""
    for size in (100, 1000):
        batches = _ticks(rng, skewed(rng, 200, round(100_000 * scale), 0.8)).to_batches(size)
        yield case(f"batches_of_{size}", partial(_live, batches), loop=partial(_by_hand, batches))
    rows = round(4_000_000 * scale)
    for name, symbols, size in [
        ("batches_of_8192/2000_keys", skewed(rng, 2000, rows, 0.8), 8192),
        ("batches_of_8192/200000_keys", skewed(rng, 200_000, rows, 0.8), 8192),
        ("one_row_a_key", np.arange(rows) % 30_000, 30_000),
    ]:
        table = _ticks(rng, symbols)
        batches = table.to_batches(size)
        at_once = partial(_all_at_once, pl.DataFrame(table), len(batches[-1]))
        yield case(name, partial(_live, batches), polars=at_once)


def _ticks(rng: np.random.Generator, symbols: Any) -> Any:
    rows = len(symbols)
    texts = pa.array(symbols).cast(pa.string())
    return pa.table({"symbol": texts, "ts": np.arange(rows), "price": rng.normal(100, 5, rows)})


def _live(batches: list[Any]) -> Any:
    w = wr.over("symbol", "ts")
    state = wr.live(
        mean=w.rolling(20, 1).mean("price"),
        ema=w.ewm(alpha=0.1, adjust=False).mean("price"),
        total=w.cumsum("price"),
    )
    for batch in batches:
        results = state.update(batch)
    return results.select(["mean", "ema", "total"])


def _by_hand(batches: list[Any]) -> Any:
    recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=20))
    emas: dict[str, float] = {}
    totals: dict[str, float] = defaultdict(float)
    for batch in batches:
        results = []
        for symbol, price in zip(batch["symbol"].to_pylist(), batch["price"].to_pylist()):
            prices = recent[symbol]
            prices.append(price)
            ema = emas[symbol] = 0.9 * emas.get(symbol, price) + 0.1 * price
            totals[symbol] += price
            results.append((sum(prices) / len(prices), ema, totals[symbol]))
    return results


def _all_at_once(frame: pl.DataFrame, last_rows: int) -> Any:
    price = pl.col("price")
    return frame.select(
        mean=price.rolling_mean(20, min_samples=1).over("symbol"),
        ema=price.ewm_mean(alpha=0.1, adjust=False).over("symbol"),
        total=price.cum_sum().over("symbol"),
    ).tail(last_rows)


def join(rng: np.random.Generator, scale: float) -> Iterator[Case]:
    """Windows over 3M rows at the rows of another table. Both are Polars frames in time order."""

    def tables(left_rows: int, keys: int, power: float, days: float) -> list[pl.DataFrame]:
        counts = [round(left_rows * scale), round(3_000_000 * scale)]
        symbols = np.split(skewed(rng, keys, sum(counts), power), counts[:1])
        left, right = (
            _ticks(rng, it).set_column(1, "ts", times(rng, len(it), days)) for it in symbols
        )
        return [pl.DataFrame(left).drop("price"), pl.DataFrame(right)]

    w = wr.over("symbol", "ts")
    trades, quotes = tables(1_000_000, 1000, 2, 0.02)
    yield case(
        "as_of",
        lambda: wr.window_join(trades, quotes, price=w.expanding().last("price")).select("price"),
        polars=lambda: trades.join_asof(
            quotes, on="ts", by="symbol", check_sortedness=False
        ).select("price"),
    )
    yield case(
        "second_each_way",
        lambda: _joined(trades, quotes, w.rolling("2s", center=True, closed="both")),
        polars=partial(_by_stacking, trades, quotes),
    )
    for name, rows in [("few_labels", 20_000), ("many_labels", 1_000_000)]:
        labels, events = tables(rows, 200_000, 0.2, 60)
        week = w.rolling("168h", min_periods=1)
        yield case(
            name, partial(_joined, labels, events, week), polars=partial(_by_pairs, labels, events)
        )


STATISTICS = ["mean", "min", "max"]


def _joined(left: pl.DataFrame, right: pl.DataFrame, window: Any) -> Any:
    features = {name: getattr(window, name)("price") for name in STATISTICS}
    return wr.window_join(left, right, **features).select(STATISTICS)


def _statistics_of(price: pl.Expr) -> dict[str, pl.Expr]:
    return {name: getattr(price, name)() for name in STATISTICS}


def _by_stacking(left: pl.DataFrame, right: pl.DataFrame) -> Any:
    """A rolling window over both tables' rows, of which the left ones have no price."""
    stacked = pl.concat([right, left], how="diagonal").sort("ts")
    frames = stacked.rolling("ts", period="2s", offset="-1s", closed="both", group_by="symbol")
    results = frames.agg(**_statistics_of(pl.col("price"))).unique(["symbol", "ts"])
    return left.join(results, on=["symbol", "ts"], how="left", maintain_order="left").select(
        STATISTICS
    )


def _by_pairs(left: pl.DataFrame, right: pl.DataFrame) -> Any:
    """Each left row meets all right rows of its key, which pays if those are few."""
    pairs = left.lazy().with_row_index().join(right.lazy(), on="symbol", how="left")
    age = pl.col("ts") - pl.col("ts_right")
    recent = pl.col("price").filter(
        age.is_between(pl.duration(days=0), pl.duration(days=7), "left")
    )
    return (
        pairs.group_by("index")
        .agg(**_statistics_of(recent))
        .sort("index")
        .select(STATISTICS)
        .collect()
    )


GROUPS = {"small": small, "series": series, "panel": panel, "live": live, "join": join}
