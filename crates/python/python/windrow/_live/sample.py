"""The columns of the first batch without their rows, and later columns in the same types."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _native
from .._errors import CONVERSION_ERRORS
from .._inputs import refusing
from .._plan.finder import ColumnFinder
from .._plan.terms import decoded
from .._spec import Implicit, leaves
from .._tables.table import CATEGORY, Frame
from .request import Request, Select

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(slots=True)
class SampleColumn:
    label: Hashable
    # No rows, but a dictionary has its entries.
    values: pa.ChunkedArray
    dtype_name: str | None = None
    # What distances are measured along, if that isn't the values.
    axis: pa.ChunkedArray | None = None

    @property
    def input_type(self) -> pa.DataType:
        """Each batch has its own dictionary, so only one whose order matters isn't decoded."""
        kind = self.values.type
        if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
            # pyarrow can't pick from views of text.
            kind = pa.dictionary(kind.index_type, pa.large_string(), kind.ordered)
        if pa.types.is_dictionary(kind) and kind.ordered and self.dtype_name != CATEGORY:
            return pa.dictionary(pa.int32(), kind.value_type, ordered=True)
        if pa.types.is_decimal128(kind) and self.dtype_name == "object":
            # Objects have as many digits as the largest of their batch.
            return pa.decimal128(38, kind.scale)
        return decoded(kind)


@dataclass(slots=True)
class Sample:
    """A plan depends on nothing else, so a saved state that has this gets the same one again."""

    kind: str
    # The table's own, and then the levels of pandas' index or else the rows' positions.
    columns: tuple[SampleColumn, ...]
    width: int
    # The positions of those that windows read.
    read: tuple[int, ...]

    @staticmethod
    def of(frame: Frame, request: Request) -> "Sample":
        read = _positions_read(frame, request)
        width = len(frame.labels)
        columns = []
        for position, label in enumerate(all_labels(frame)):
            column = SampleColumn(label, pa.chunked_array([pa.nulls(0)]))
            # One that only passes through needs no type of Arrow's, unless rows wait.
            with refusing(None, str(label)) if position in read else suppress(*CONVERSION_ERRORS):
                column.values = _without_rows(frame.column(position))
                column.dtype_name = frame.dtype_name(position)
                if position in read and column.dtype_name != CATEGORY:
                    axis = frame.axis(position)
                    column.axis = None if axis is None else _without_rows(axis)
            columns.append(column)
        if frame.index is None:
            columns.append(SampleColumn(None, pa.chunked_array([pa.nulls(0, pa.int64())])))
        return Sample(frame.kind(), tuple(columns), width, tuple(sorted(read)))

    @property
    def has_index(self) -> bool:
        return self.kind == "pandas.DataFrame"


def all_labels(frame: Frame) -> Sequence[Hashable]:
    """Those of its columns, and then those of its index's levels."""
    return frame.labels if frame.index is None else [*frame.labels, *frame.index.names]


def _positions_read(frame: Frame, request: Request) -> set[int]:
    if isinstance(request, Select):
        names = [str(label) for label in frame.labels]
        return {used.column for used in _native.Query(request.text).bind(names).uses}
    finder = ColumnFinder(frame)
    positions = set()
    for label, node in request.results:
        for leaf in leaves([node]):
            if leaf is Implicit.ROW_LABEL and frame.index is None:
                positions.add(len(frame.labels))
            else:
                # An index of several levels is refused as no one column.
                found = Implicit.INDEX if leaf is Implicit.ROW_LABEL else leaf
                positions.add(finder.find(found, str(label))[1])
    return positions


def _without_rows(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if not (pa.types.is_dictionary(kind) and kind.ordered and column.num_chunks):
        return pa.chunked_array([pa.nulls(0, kind)])
    entries = max((chunk.dictionary for chunk in column.chunks), key=len)
    codes = pa.nulls(0, kind.index_type)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, entries, ordered=True)])


def in_type(column: pa.ChunkedArray, wanted: pa.DataType, label: Hashable) -> pa.Array:
    """A later batch's column as one array of the first batch's type, if that changes no value."""
    with refusing(None, str(label), f"held in {wanted}, the type that the first rows gave it"):
        if column.type != wanted:
            column = _converted(column, wanted)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _converted(column: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), wanted)])
    if pa.types.is_run_end_encoded(column.type):
        return _converted(pc.run_end_decode(column), wanted)
    is_dictionary = pa.types.is_dictionary(column.type)
    is_ordered = is_dictionary and column.type.ordered
    if is_dictionary and not pa.types.is_dictionary(wanted):
        entries = pa.large_string() if column.type.value_type in _TEXT else column.type.value_type
        chunks = [it.dictionary.cast(entries).take(it.indices) for it in column.chunks]
        return _converted(pa.chunked_array(chunks, entries), wanted)
    if pa.types.is_dictionary(wanted) != is_ordered or _family(column.type) != _family(wanted):
        raise TypeError(f"they are {column.type}")
    if re.search("(string|binary)_view", str(wanted)):
        # pyarrow 18 crashes when it exports the views that its own cast has made.
        return pa.chunked_array([pa.array(column.to_pylist(), wanted)])
    converted = column.cast(wanted)
    if pa.types.is_floating(wanted) and pa.types.is_floating(column.type):
        # pyarrow rounds floats without a word.
        before, after = (it.cast(pa.float64()).to_numpy() for it in (column, converted))
        if not np.array_equal(before, after, equal_nan=True):
            raise ValueError("some would be rounded")
    return converted


def _family(kind: pa.DataType) -> Hashable:
    """Types of one family have values in common, and pyarrow refuses to cast any other."""
    kind = decoded(kind)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "number"
    if pa.types.is_timestamp(kind):
        return "timestamp", kind.tz is None
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return "list", _family(kind.value_type)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return str(kind)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return "binary"
    # The name without its digits and its parameters: decimal, duration, time and so on.
    return "text" if kind in _TEXT else re.split(r"[\d(\[]", str(kind))[0]
