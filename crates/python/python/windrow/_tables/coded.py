"""Columns that go into the library as numbers, so that their values come back untouched."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

DEFAULT_CODE = -2
"""Stands for the `fill_value` of a shift."""


@dataclass(frozen=True)
class Coded:
    # Each row's position in `entries`, or null where its value is missing.
    codes: pa.ChunkedArray
    # A NumPy array of objects, or one of pandas' arrays.
    entries: Any

    @staticmethod
    def of(positions: NDArray[Any], is_missing: NDArray[np.bool_], entries: Any) -> "Coded":
        return Coded(pa.chunked_array([pa.array(positions, mask=is_missing)]), entries)

    def decode(self, codes: pa.ChunkedArray, default: object) -> Any:
        """An array of the entries' kind, or of objects if that kind can't hold the default."""
        positions = codes.fill_null(-1).to_numpy()
        is_default = positions == DEFAULT_CODE
        positions = np.maximum(positions, -1)
        if isinstance(self.entries, np.ndarray):
            values = np.append(self.entries, boxed(None))[positions]
        else:
            values = self.entries.take(positions, allow_fill=True)
        if is_default.any():
            defaults = boxed(default).repeat(is_default.sum())
            try:
                values[is_default] = defaults
            except (TypeError, ValueError):
                values = np.asarray(values.astype(object))
                values[is_default] = defaults
        return values


def boxed(value: object) -> NDArray[np.object_]:
    """An array of this one object, even if it is a sequence."""
    return np.fromiter([value], object, 1)
