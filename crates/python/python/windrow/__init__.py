"""Fast window functions for pandas, Polars, Arrow and NumPy.

import windrow as wr

w = wr.over(by="symbol", order_by="ts")
wr.with_columns(df, trend=w.rolling("5min").mean("price"), ema=w.ewm(span=20).mean("price"))
wr.with_columns(df, gain=wr.col("price") / w.shift("price") - 1)
wr.window_join(trades, quotes, bid=w.expanding().last("bid"))
wr.sql("SELECT *, rank() OVER (ORDER BY price) AS place FROM t", t=df)
"""

from ._builder.ewm import Ewm
from ._builder.over import Over, over
from ._builder.rolling import Rolling
from ._config import config
from ._errors import (
    Error,
    InvalidDataError,
    InvalidWindowError,
    LimitError,
    ResultOverflowError,
    SpillError,
)
from ._evaluate import evaluate, with_columns
from ._expr import Expr, col, where
from ._join import window_join
from ._live import Live, live, restore
from ._native import __version__
from ._spec import INDEX
from ._sql import sql, stream

# Over all rows, in the order in which they come.
_all_rows = over()
rolling = _all_rows.rolling
expanding = _all_rows.expanding
ewm = _all_rows.ewm
shift = _all_rows.shift
diff = _all_rows.diff
pct_change = _all_rows.pct_change
ffill = _all_rows.ffill
bfill = _all_rows.bfill

__all__ = [
    "INDEX",
    "Error",
    "Ewm",
    "Expr",
    "InvalidDataError",
    "InvalidWindowError",
    "LimitError",
    "Live",
    "Over",
    "ResultOverflowError",
    "Rolling",
    "SpillError",
    "__version__",
    "bfill",
    "col",
    "config",
    "diff",
    "evaluate",
    "ewm",
    "expanding",
    "ffill",
    "live",
    "over",
    "pct_change",
    "restore",
    "rolling",
    "shift",
    "sql",
    "stream",
    "where",
    "window_join",
    "with_columns",
]
