"""One interface to each kind of table. pandas and Polars are imported only once they are in use."""

import importlib
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from .matrix import Matrix
from .table import Frame, Table

# For each package, the classes of its values, each with the class of ours that reads it. Ours are in
# the module that is named as the package is.
_FRAMES = {
    "pandas": {"DataFrame": "PandasTable"},
    "polars": {"DataFrame": "PolarsTable", "LazyFrame": "PolarsTable"},
    "pyarrow": {"Table": "ArrowTable", "RecordBatch": "ArrowTable"},
}
_ARRAYS = {
    "numpy": {"ndarray": "NumpyColumn"},
    "pandas": {
        "Series": "PandasSeries",
        "Index": "PandasColumn",
        "api.extensions.ExtensionArray": "PandasColumn",
    },
    "polars": {"Series": "PolarsSeries"},
    "pyarrow": {"Array": "ArrowColumn", "ChunkedArray": "ArrowColumn"},
}
_MATRICES = {
    "numpy": {"ndarray": "NumpyMatrix"},
    "pandas": {"DataFrame": "PandasMatrix"},
    "polars": {"DataFrame": "PolarsMatrix"},
    "pyarrow": {"Table": "ArrowMatrix", "RecordBatch": "ArrowMatrix"},
}


class _Readers(dict[type, Callable[[Any], Any] | None]):
    """The class of ours that reads a class of values, if there is one. Each is looked for once."""

    def __init__(self, packages: dict[str, dict[str, str]]) -> None:
        self._packages = packages

    def __missing__(self, kind: type) -> Callable[[Any], Any] | None:
        self[kind] = None
        for package, classes in self._packages.items():
            for theirs, ours in classes.items():
                if package in sys.modules and issubclass(kind, _class(package, theirs)):
                    # An old version fails to import, and must do so again for the next value.
                    del self[kind]
                    self[kind] = getattr(importlib.import_module(f".{package}", __name__), ours)
        return self[kind]


def _class(package: str, name: str) -> Any:
    return attrgetter(name)(sys.modules[package])


_frame_readers = _Readers(_FRAMES)
_array_readers = _Readers(_ARRAYS)
_matrix_readers = _Readers(_MATRICES)


def _is_instance(value: object, package: str, name: str) -> bool:
    return package in sys.modules and isinstance(value, _class(package, name))


def is_data_frame(table: object) -> bool:
    """Whether it is pandas' or Polars', and in memory."""
    return _is_instance(table, "pandas", "DataFrame") or _is_instance(table, "polars", "DataFrame")


def is_lazy(table: object) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].LazyFrame)


def as_table(table: Any) -> Frame:
    reader = _frame_readers[type(table)]
    if reader is not None:
        frame: Frame = reader(table)
        return frame
    if dimensions_of(table):
        raise TypeError("expected a table; give an array in place of a name: w.mean(array)")
    return as_table(as_reader(table).read_all())


def empty_frame(kind: str) -> Frame:
    """A table without columns, of a kind that `Frame.kind` has named."""
    makers: dict[str, Callable[[], Any]] = {
        "pandas.DataFrame": lambda: importlib.import_module("pandas").DataFrame(),
        "polars.DataFrame": lambda: importlib.import_module("polars").DataFrame(),
        "pyarrow.Table": lambda: pa.table({}),
        "pyarrow.RecordBatch": lambda: pa.record_batch({}),
    }
    return as_table(makers[kind]())


def as_reader(table: Any) -> pa.RecordBatchReader:
    if isinstance(table, pa.RecordBatchReader):
        return table
    if hasattr(table, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(table)
    if hasattr(table, "__arrow_c_array__"):
        return pa.Table.from_batches([pa.record_batch(table)]).to_reader()
    raise TypeError(
        "expected a table of pandas, Polars or pyarrow, or an object with __arrow_c_stream__, "
        f"not {type(table).__name__}"
    )


def dimensions_of(value: object) -> int:
    """1 for an array or a Series, 2 for a matrix or a table in memory, and 0 for anything else."""
    if isinstance(value, np.ndarray):
        if value.ndim not in (1, 2):
            cause = f"an array must have one dimension or two, not the shape {value.shape}"
            raise ValueError(cause)
        return value.ndim
    return 1 if _array_readers[type(value)] else 2 if _matrix_readers[type(value)] else 0


def array_as_table(array: Any) -> Table:
    """A table of one column, whose results are arrays of the same kind."""
    reader = _array_readers[type(array)]
    assert reader is not None
    table: Table = reader(array)
    table.source = array
    return table


def as_matrix(matrix: Any) -> Matrix:
    reader = _matrix_readers[type(matrix)]
    assert reader is not None
    read: Matrix = reader(matrix)
    return read
