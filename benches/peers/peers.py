"""Each peer, loaded with a table and ready to run a workload.

Peers get their best case: data preloaded in their own format, the sort order declared where
they can use it, and no duty to keep the result or to return rows in input order.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from workloads import Workload

Checksum = tuple[int, float]  # count and sum of the result's non-null values
Run = Callable[[], Callable[[], Checksum]]  # the timed step returns the untimed one

# The cores that this process may use, as under `taskset`. DuckDB and ClickHouse must be told.
CORES: int = pa.cpu_count()


class Unsupported(Exception):
    """The peer has no way to say this workload."""


def read(path: Path) -> pa.Table:
    return pa.ipc.open_file(path).read_all()


def checksum_query(sql: str) -> str:
    return f"SELECT count(w), sum(w) FROM (SELECT {sql} AS w FROM data) AS q"


def sort_keys(w: Workload) -> str:
    return ", ".join(filter(None, (w.partition, w.order)))


def duckdb(w: Workload, path: Path) -> Run:
    import duckdb

    db = duckdb.connect(config={"threads": CORES})
    db.execute("SET enable_progress_bar = false")
    db.from_arrow(read(path)).create("data")
    sql = w.sql
    if w.table.is_sorted and not w.partition and "UNBOUNDED" in w.frame:
        sql = sql.replace("ORDER BY t ", "")  # takes its streaming operator, with no sort

    def run() -> Callable[[], Checksum]:
        count, total = db.execute(checksum_query(sql)).fetchall()[0]
        return lambda: (count, float(total))

    return run


def datafusion(w: Workload, path: Path) -> Run:
    import datafusion

    ctx = datafusion.SessionContext()
    table = read(path).combine_chunks()
    if w.table.is_sorted:
        needed = [c for c in table.column_names if c in set(_words(w.sql))]
        # It lives as long as `run` does.
        copy = tempfile.NamedTemporaryFile(suffix=".arrow", dir=path.parent)  # noqa: SIM115
        with pa.ipc.new_file(copy.name, table.select(needed).schema) as writer:
            writer.write_table(table.select(needed), max_chunksize=8192)
        ctx.sql(
            f"CREATE EXTERNAL TABLE data STORED AS ARROW WITH ORDER ({sort_keys(w)}) "
            f"LOCATION '{copy.name}'"
        ).collect()
    else:
        copy = None
        batches = table.to_batches(8192)
        ctx.register_record_batches("data", [batches[::2], batches[1::2]])
    sql = w.sql.replace(" IGNORE NULLS)", ") IGNORE NULLS")

    def run(_keep: object = copy) -> Callable[[], Checksum]:
        count, total = (c[0].as_py() for c in ctx.sql(checksum_query(sql)).collect()[0].columns)
        return lambda: (count, float(total))

    return run


def _words(sql: str) -> list[str]:
    return "".join(c if c.isalnum() else " " for c in sql).split()


def clickhouse(w: Workload, path: Path) -> Run:
    from chdb import session

    db = session.Session()
    engine = f"MergeTree ORDER BY ({sort_keys(w)})" if w.table.is_sorted else "Memory"
    db.query(f"SET max_threads = {CORES}")
    db.query("SET query_plan_reuse_storage_ordering_for_window_functions = 1")
    db.query(
        "CREATE TABLE data (g Int64, s String, t Int64, k Int64, i Int64, x Float64, "
        f"xn Nullable(Float64), c Int64, o Int64, y Float64) ENGINE = {engine}"
    )
    db.query(f"INSERT INTO data SELECT * FROM file('{path}', Arrow)")
    if w.table.is_sorted:
        db.query("OPTIMIZE TABLE data FINAL")
    sql = (
        w.sql.replace(" IGNORE NULLS", "")  # its last_value skips nulls by default
        .replace("median", "quantileExactInclusive(0.5)")
        .replace("lag(x)", "lag(toNullable(x))")
    )
    query = f"SELECT count(w), sum(w) FROM (SELECT {sql} AS w FROM data) WHERE isFinite(w)"

    def run() -> Callable[[], Checksum]:
        count, total = str(db.query(query, "CSV")).split(",")
        return lambda: (int(count), float(total))

    return run


def polars(w: Workload, path: Path, engine: str = "in-memory") -> Run:
    import polars as pl

    if w.polars is None:
        raise Unsupported
    frame = pl.DataFrame(read(path)).rechunk()
    expr = w.polars(pl)
    if not w.table.is_sorted:
        expr = expr.over(w.partition or pl.lit(0), order_by=w.order)
    else:
        frame = frame.set_sorted(w.partition or w.order)
        expr = expr.over(w.partition) if w.partition else expr
    query = frame.lazy().select(w=expr)

    def run() -> Callable[[], Checksum]:
        out = query.collect(engine=engine)["w"]
        return lambda: (out.count(), out.cast(pl.Float64).sum())

    return run


def polars_streaming(w: Workload, path: Path) -> Run:
    return polars(w, path, engine="streaming")


def bottleneck(w: Workload, path: Path) -> Run:
    import bottleneck as bn
    import numpy as np

    move = w.bottleneck
    if move is None or w.partition or not w.table.is_sorted:
        raise Unsupported
    table = read(path)
    columns = {name: table[name].to_numpy().copy() for name in ("i", "x", "xn")}

    def run() -> Callable[[], Checksum]:
        out = move(bn, columns)
        return lambda: (int(np.count_nonzero(~np.isnan(out))), float(np.nansum(out)))

    return run


def talib(w: Workload, path: Path) -> Run:
    """It leaves out the first, shorter frames, which Polars fills in for the checksum."""
    import numpy as np
    import polars as pl
    import talib as ta

    move = w.talib
    if move is None or w.polars is None or w.partition or not w.table.is_sorted:
        raise Unsupported
    table = read(path)
    columns = {name: table[name].to_numpy().copy() for name in ("x", "y")}
    head = pl.DataFrame(table.slice(0, 20_000)).select(w.polars(pl)).to_series().to_numpy()

    def checksum(out: np.ndarray) -> Checksum:
        out[: len(head)] = head
        return int(np.count_nonzero(~np.isnan(out))), float(np.nansum(out))

    return lambda: partial(checksum, move(ta, columns))


def pandas(w: Workload, path: Path) -> Run:
    compute = w.pandas
    if compute is None or not w.table.is_sorted:
        raise Unsupported
    frame = read(path).drop_columns("s").to_pandas()

    def run() -> Callable[[], Checksum]:
        out = compute(frame.groupby(w.partition, sort=False) if w.partition else frame)
        return lambda: (int(out.count()), float(out.sum()))

    return run


PEERS: dict[str, Callable[[Workload, Path], Run]] = {
    peer.__name__: peer
    for peer in (
        duckdb,
        datafusion,
        clickhouse,
        polars,
        polars_streaming,
        bottleneck,
        talib,
        pandas,
    )
}
