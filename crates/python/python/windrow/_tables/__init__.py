"""One interface to each kind of table. pandas and Polars are imported only once they are in use."""

import sys
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from .arrow import ArrowTable
from .numpy import NumpyColumn
from .table import Frame, Table

_PANDAS_ARRAYS = ("Index", "api.extensions.ExtensionArray")


def _is_instance(value: object, package: str, *classes: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(value, attrgetter(*classes)(module))


def is_data_frame(table: object) -> bool:
    """Whether it is pandas' or Polars', and in memory."""
    return _is_instance(table, "pandas", "DataFrame") or _is_instance(table, "polars", "DataFrame")


def as_table(table: Any) -> Frame:
    if _is_instance(table, "pandas", "DataFrame"):
        from .pandas import PandasTable

        return PandasTable(table)
    if _is_instance(table, "polars", "DataFrame", "LazyFrame"):
        from .polars import PolarsTable

        return PolarsTable(table)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return ArrowTable(table)
    if is_array(table):
        raise TypeError("expected a table; give an array in place of a name: w.mean(array)")
    return ArrowTable(as_reader(table).read_all())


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


def is_array(value: object) -> bool:
    return (
        isinstance(value, np.ndarray | pa.Array | pa.ChunkedArray)
        or _is_instance(value, "pandas", "Series", *_PANDAS_ARRAYS)
        or _is_instance(value, "polars", "Series")
    )


def array_as_table(array: Any) -> Table:
    """A table of one column, whose results are arrays of the same kind."""
    if isinstance(array, np.ndarray):
        return NumpyColumn(array)
    if isinstance(array, pa.Array):
        return ArrowTable(pa.RecordBatch.from_arrays([array], [""]))
    if isinstance(array, pa.ChunkedArray):
        return ArrowTable(pa.Table.from_arrays([array], [""]))
    if _is_instance(array, "pandas", *_PANDAS_ARRAYS):
        from .pandas import PandasColumn

        return PandasColumn(array)
    return as_table(array.to_frame())
