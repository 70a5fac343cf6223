"""Columns that go into the library as numbers, so that their values come back untouched."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True)
class Coded:
    # Each row's position in `entries`, or null where its value is missing.
    codes: pa.ChunkedArray
    # A NumPy array of objects, or one of pandas' arrays.
    entries: Any

    @staticmethod
    def of(positions: NDArray[Any], is_missing: NDArray[np.bool_], entries: Any) -> "Coded":
        return Coded(pa.chunked_array([pa.array(positions, mask=is_missing)]), entries)

    def decode(self, codes: pa.ChunkedArray) -> Any:
        """An array of the entries' kind. For lists of codes, an array of such lists."""
        if not pa.types.is_integer(codes.type):
            entries = np.append(_as_objects(self.entries), boxed(None))
            lists = codes.to_pylist()
            decoded = (it and entries[[-1 if c is None else c for c in it]] for it in lists)
            return np.fromiter(decoded, object)
        positions = codes.fill_null(-1).to_numpy()
        if isinstance(self.entries, np.ndarray):
            return np.append(self.entries, boxed(None))[positions]
        return self.entries.take(positions, allow_fill=True)


def join_entries(parts: Sequence[Any], are_arrays: Sequence[bool]) -> Any:
    """Arrays of entries and boxed constants, as one array: of their dtype if that holds them all."""
    if len(parts) == 1:
        return parts[0]
    first, *others = (part for part, is_array in zip(parts, are_arrays) if is_array)
    if not isinstance(first, np.ndarray) and all(it.dtype == first.dtype for it in others):

        def in_dtype(constant: NDArray[np.object_]) -> Any:
            entry = first.take([-1], allow_fill=True)
            entry[np.array([True])] = constant
            return entry

        with suppress(TypeError, ValueError):
            alike = [it if is_array else in_dtype(it) for it, is_array in zip(parts, are_arrays)]
            return type(first)._concat_same_type(alike)
    return np.concatenate([_as_objects(part) for part in parts])


def _as_objects(entries: Any) -> NDArray[np.object_]:
    return np.asarray(entries.astype(object))


def boxed(value: object) -> NDArray[np.object_]:
    """An array of this one object, even if it is a sequence."""
    return np.fromiter([value], object, 1)
