"""What the rest of the package needs of an array of two dimensions, or of a whole table as one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Parts = list[tuple[Sequence[int], Any]]
"""For each group of columns, their positions and their results end to end."""


class Matrix(ABC):
    shape: tuple[int, int]
    # pandas' index and columns.
    labels: tuple[Any, Any] = (None, None)

    @abstractmethod
    def dtypes(self) -> Sequence[Hashable]:
        """That of each column, or just one if that is sure to be the dtype of all."""

    @abstractmethod
    def stack(self, columns: Sequence[int], axis: int) -> Any:
        """Columns of one dtype as one array: column after column, or row after row for axis 1."""

    @abstractmethod
    def unstack(self, parts: Parts, axis: int) -> Any:
        """A matrix of this kind, from arrays that are laid out as `stack` lays them."""

    @abstractmethod
    def as_floats(self) -> "Matrix": ...

    def _in_order(self, by_column: Any, columns: Sequence[int], axis: int) -> Any:
        """An array that has column after column, as `stack` gives it."""
        return take(by_column, _transposed(len(columns), self.shape[0])) if axis else by_column

    def _columns_of(self, parts: Parts, axis: int) -> list[Any]:
        """Each column's results, as a slice of its part."""
        rows = self.shape[0]
        results = {}
        for columns, values in parts:
            by_column = take(values, _transposed(rows, len(columns))) if axis else values
            for at, column in enumerate(columns):
                results[column] = by_column[at * rows : (at + 1) * rows]
        return [results[column] for column in range(self.shape[1])]


def _transposed(rows: int, columns: int) -> NDArray[np.intp]:
    return np.arange(rows * columns).reshape(rows, columns).T.ravel()


def take(array: Any, positions: NDArray[np.intp]) -> Any:
    """Some values of an array of any kind, by position. A Series of pandas' gets a new index."""
    taken = array.gather(positions) if hasattr(array, "gather") else array.take(positions)
    return taken.reset_index(drop=True) if hasattr(taken, "reset_index") else taken
