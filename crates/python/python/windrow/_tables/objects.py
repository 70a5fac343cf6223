"""Columns of Python objects. pyarrow's own conversion would coerce some to fit the others."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _native
from .._config import settings
from .._engine import to_arrow
from .._errors import CONVERSION_ERRORS
from .._uses import Use
from .coded import Coded

# Arrow holds each of these exactly, in a column that has no other and no time zone.
_PLAIN_TYPES = frozenset({bool, int, float, bytes, Decimal, date, time, datetime, timedelta})


class Objects:
    """Rows mostly share a few objects, so each is looked at once, and found by its address."""

    def __init__(self, array: NDArray[np.object_]) -> None:
        array = np.ascontiguousarray(array)
        addresses = np.frombuffer(array, np.intp).astype(np.int64, copy=False)
        column = pa.chunked_array([addresses])
        codes, first_rows = map(to_arrow, _native.code_addresses(column, settings().threads))
        self._codes = codes.chunk(0)
        self._objects: NDArray[np.object_] = array[first_rows.to_numpy()]

    def column(self) -> pa.ChunkedArray:
        """Values that equal the objects. It fails if Arrow has none."""
        entries = exact_column(self._objects) if self._plain is None else self._plain
        if pa.types.is_string(entries.type) and entries.num_chunks == 1 and not entries.null_count:
            text = pa.DictionaryArray.from_arrays(self._codes, entries.chunk(0), safe=False)
            return pa.chunked_array([text])
        return entries.take(self._codes)

    def coded(self, use: Use) -> Coded | None:
        """Numbers that are equal and ordered as Python has the objects, unless Arrow's serve."""
        if use > Use.SORT or (use > Use.COPY and self._plain is not None):
            return None
        codes = self._codes.to_numpy()
        is_missing = self._find_missing()
        if use is Use.COPY:
            return Coded.of(codes, is_missing[codes], self._objects)
        present = self._objects[~is_missing]
        try:
            distinct = dict.fromkeys(present)
        except TypeError:
            # Lists and dicts have no hash, but Arrow can compare them.
            return None
        entries = list(distinct) if use is Use.EQUAL else sorted(distinct)
        place_of = {entry: place for place, entry in enumerate(entries)}
        places = np.zeros(len(self._objects), np.int64)
        places[~is_missing] = [place_of[value] for value in present]
        return Coded.of(places[codes], is_missing[codes], np.fromiter(entries, object))

    def _find_missing(self) -> NDArray[np.bool_]:
        if self._plain is None:
            return np.fromiter(map(is_missing, self._objects), np.bool_)
        return np.asarray(self._plain.is_null(), np.bool_)

    @cached_property
    def _plain(self) -> pa.ChunkedArray | None:
        """The objects in Arrow, if their one type shows that nothing is lost."""
        with suppress(*CONVERSION_ERRORS):
            entries = _inferred(self._objects)
            if pa.types.is_string(entries.type):
                return entries
            present = self._objects[np.asarray(entries.is_valid(), np.bool_)]
            types = set(map(type, present))
            has_zones = types <= {time, datetime} and any(value.tzinfo for value in present)
            if len(types) <= 1 and types <= _PLAIN_TYPES and not has_zones:
                return entries
        return None


def is_missing(value: object) -> bool:
    """None, NaN, NaT or NA, as in pandas, which need not be installed."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(np.isnan(value))
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def exact_column(objects: NDArray[np.object_]) -> pa.ChunkedArray:
    """Converts objects, and checks that each comes back equal."""
    objects = np.fromiter((None if is_missing(it) else it for it in objects), object)
    column = _inferred(objects)
    # pyarrow takes pandas' times for Python's, which stop at microseconds.
    if any(getattr(it, "nanosecond", 0) or getattr(it, "nanoseconds", 0) for it in objects):
        if pa.types.is_timestamp(column.type):
            column = _inferred(objects, pa.timestamp("ns", column.type.tz))
        elif pa.types.is_duration(column.type):
            column = _inferred(objects, pa.duration("ns"))
    for value, converted in zip(objects, column.to_pylist()):
        if not _are_equal(value, converted):
            raise TypeError(f"{value!r} would become {converted!r} in a column of {column.type}")
    return column


def _inferred(objects: NDArray[np.object_], kind: pa.DataType = None) -> pa.ChunkedArray:
    return chunked(pa.array(objects, kind, from_pandas=True))


def chunked(array: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _are_equal(value: Any, converted: Any) -> bool:
    if converted is None:
        return is_missing(value)
    if isinstance(value, list | tuple | np.ndarray) and isinstance(converted, list):
        return len(value) == len(converted) and all(map(_are_equal, value, converted))
    if isinstance(value, dict) and isinstance(converted, dict):
        return all(_are_equal(value.get(key), item) for key, item in converted.items())
    if isinstance(value, np.integer):
        # NumPy would compare it with a float by rounding it first.
        return bool(int(value) == converted)
    if isinstance(value, datetime) and isinstance(converted, datetime):
        # Across zones, an hour that the clocks repeat equals nothing, but has a distance.
        return (value.tzinfo is None) == (converted.tzinfo is None) and not value - converted
    return bool(value == converted)
