"""A state for each key, which can be saved."""

import os
import threading
from typing import Any

import pyarrow as pa

from .._errors import Error, InvalidDataError
from .._expr import Expr
from .._inputs import refusing
from .._tables import as_table
from .._tables.numpy import import_scalar
from . import stored
from .plan import LivePlan
from .request import Request, request_of
from .sample import Sample


class Live:
    """Windows over rows that keep coming. `wr.live` and `wr.restore` make one.

    Each row gets the results that one table of all rows so far would give it. After an error, the
    state is as it was before the call.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        # Types are known only with the first rows. Until then, these two hold what was promised.
        self._plan: LivePlan | None = None
        self._times: list[pa.Scalar] = []
        self._is_finished = False
        self._lock = threading.Lock()

    def update(self, table: Any, /) -> Any:
        """Takes the next rows, and gives those that are final, as `with_columns` or `sql` would.

        If no window looks ahead, those are the table's own. They may be in any order, but a row that
        is earlier than its key's last row of an earlier call is an `InvalidDataError`.
        """
        return self._evaluate(table, True)

    def peek(self, table: Any, /) -> Any:
        """Gives what `update` would, and keeps nothing."""
        return self._evaluate(table, False)

    def advance(self, time: Any, /) -> Any:
        """Promises that no later row is earlier than this value of the first order key.

        It gives the rows that are now final, and frees the keys that no later frame can reach.
        """
        with refusing(None, "(time)"):
            scalar = import_scalar(time)
        if not scalar.is_valid:
            raise InvalidDataError("the time to advance to can't be missing")
        with self._lock:
            output = pa.table({}) if self._plan is None else self._plan.advance(scalar)
            if not (self._plan and self._plan.rows):
                self._times.append(scalar)
            return output

    def finish(self) -> Any:
        """Ends the input, and gives the rows that still wait."""
        with self._lock:
            output = pa.table({}) if self._plan is None else self._plan.finish()
            self._is_finished = True
            return output

    def save(self) -> bytes:
        """The state and its windows, for `wr.restore`. Later releases read them too."""
        with self._lock:
            plan = self._plan
            header = stored.Header(self._request, tuple(self._times), self._is_finished)
            if plan is None:
                return stored.write(header, b"")
            header.sample = plan.sample
            header.rows = plan.rows
            return stored.write(header, plan.save())

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.save(),)

    def _evaluate(self, table: Any, keeps: bool) -> Any:
        with self._lock:
            plan = self._plan
            if plan is not None and plan.rows:
                return plan.update(table, keeps)
            if self._is_finished:
                raise InvalidDataError("the rows have been finished, so nothing can follow them")
            frame = as_table(table)
            plan = LivePlan(self._request, Sample.of(frame, self._request))
            for time in list(self._times):
                try:
                    plan.advance(time)
                except Error:
                    # Only now is it known that `advance` should have refused it.
                    self._times.remove(time)
                    raise
            output = plan.update_frame(frame, keeps)
            if keeps:
                self._plan = plan
                self._times = [] if plan.rows else self._times
            return output


def live(*replacing: str | Expr | list[Expr], **named: str | Expr | list[Expr]) -> Live:
    """A state for rows that keep coming, with the arguments of `with_columns` or the text of `sql`.

        live = wr.live(trend=w.rolling("5min").mean("price"))
        live = wr.live("SELECT *, lag(price) OVER (ORDER BY ts) AS before FROM t", dialect="duckdb")

    A window that needs its partition's last row is refused with the first batch.
    """
    return Live(stored.as_restored(request_of(replacing, named)))


def restore(saved: bytes, /) -> Live:
    """The state that `Live.save` wrote. Its later results are the original's, bit for bit.

    Damaged bytes and a later format are refused. Unlike pickle, it runs no code from the bytes.
    """
    if isinstance(saved, str | os.PathLike):
        raise TypeError("restore takes the bytes that `save` gave: use `Path(...).read_bytes()`")
    header, state = stored.read(saved)
    restored = Live(header.request)
    restored._times = list(header.times)
    restored._is_finished = header.is_finished
    if header.sample is not None:
        restored._plan = LivePlan(header.request, header.sample)
        restored._plan.restore(state, header.rows)
    return restored
