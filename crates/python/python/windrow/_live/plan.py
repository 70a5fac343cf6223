"""The library's state, and the columns of each batch on their way in and out of it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _native
from .._config import settings
from .._engine import to_arrow
from .._errors import InvalidDataError, column_error
from .._inputs import Inputs, refusing
from .._plan.finder import ColumnFinder
from .._spec import Name
from .._tables import as_table, empty_frame
from .._tables.numpy import without_nan
from .._tables.table import Frame, Origin, Result
from .lowering import SampleTable, lowered
from .request import Request
from .sample import Sample, all_labels, in_type


class LivePlan:
    """Where rows wait or are dropped, the output's other columns go through the library too."""

    def __init__(self, request: Request, sample: Sample) -> None:
        self.sample = sample
        # How many it has taken.
        self.rows = 0
        self._table = SampleTable(sample)
        # That of the latest batch, which is the kind of what `advance` and `finish` give.
        self._kind = sample.kind
        self._inputs = Inputs(0)
        # For each input of the library's: a position in the sample, and whether it is that one's axis.
        self._sources: list[tuple[int, bool]] = []
        for position in sample.read:
            self._add_input(position, False)
            if self._table.axis(position) is not None:
                self._add_input(position, True)
        self._lowered = lowered(request, self._table, self._inputs)
        self._native = self._start()
        self._holds_rows = self._native.looks_ahead or self._lowered.filters_rows
        if self._holds_rows:
            for position in sorted(set(self._passed_positions()) - set(sample.read)):
                self._add_input(position, False)
            self._native = self._start()
        # For pyarrow's batches with this schema, which need no conversion.
        self._direct: tuple[pa.Schema, _native.BatchLayout] | None = None

    def _add_input(self, position: int, is_axis: bool) -> None:
        column = self._table.axis(position) if is_axis else self._table.column(position)
        label = self.sample.columns[position].label
        self._inputs.place("index" if label is None else str(label), column)
        self._sources.append((position, is_axis))

    def _start(self) -> _native.Live:
        columns = [to_arrow(column).chunk(0) for column in self._inputs.columns]
        # A C string can't hold every name.
        names = [name.replace("\0", " ") for name in self._inputs.names]
        self._schema = pa.schema(zip(names, (column.type for column in columns)))
        return _native.Live(self._batch(columns, 0), self._lowered.job)

    def _batch(self, columns: list[pa.Array], rows: int) -> pa.RecordBatch:
        if columns:
            return pa.RecordBatch.from_arrays(columns, schema=self._schema)
        return pa.record_batch([pa.nulls(rows)], [""]).select([])

    def _passed_positions(self) -> list[int]:
        """Those of the sample's columns that the output has."""
        width = self.sample.width
        levels = range(width, len(self.sample.columns)) if self.sample.has_index else ()
        return [*(at for _, at in self._lowered.items if at < width), *levels]

    def update(self, table: Any, keeps: bool) -> Any:
        direct = self._direct
        is_batch = type(table) is pa.RecordBatch
        if is_batch and direct is not None and table.schema.equals(direct[0], True):
            output = self._native.update_directly(table, direct[1], keeps, settings())
            self.rows += keeps and len(table)
            return output
        output = self.update_frame(as_table(table), keeps)
        if is_batch:
            self._direct = self._direct_layout(table, output)
        return output

    def update_frame(self, frame: Frame, keeps: bool) -> Any:
        lowered = self._lowered
        labels = [column.label for column in self.sample.columns[: self.sample.width]]
        if self._holds_rows and (added := [it for it in frame.labels if it not in labels]):
            cause = "the first rows had no such column, and rows that wait share their columns"
            raise column_error(InvalidDataError, None, str(added[0]), cause)
        needed = [at for at, _ in self._sources]
        if not lowered.assigns and not self._holds_rows:
            needed += [at for _, at in lowered.items if at < len(labels)]
        places = self._places_in(frame, needed)
        columns = [
            self._read(frame, position, places[position], is_axis, field.type)
            for (position, is_axis), field in zip(self._sources, self._schema)
        ]
        outputs = self._native.update(self._batch(columns, frame.rows), keeps, settings())
        if keeps:
            self.rows += frame.rows
            self._kind = frame.kind()
        if self._holds_rows:
            return self._output(outputs, frame.kind())
        results = self._results(outputs, frame.kind())
        if lowered.assigns:
            added_items = (item for item in lowered.items if item[1] >= len(labels))
            return frame.assign({label: results[at] for label, at in added_items})
        sources: dict[int, Any] = places | results
        return frame.select([(label, sources[at]) for label, at in lowered.items])

    def advance(self, time: pa.Scalar) -> Any:
        column = pa.chunked_array([pa.repeat(time, 1)])
        return self._output(self._native.advance(column, settings()), self._kind)

    def finish(self) -> Any:
        return self._output(self._native.finish(settings()), self._kind)

    def save(self) -> bytes:
        return self._native.save(settings())

    def restore(self, state: bytes, rows: int) -> None:
        self._native.restore(state, settings())
        self.rows = rows

    def _places_in(self, frame: Frame, positions: Sequence[int]) -> dict[int, int | None]:
        """Where a batch has these columns of the sample. It has no column of the rows' positions."""
        sample = self.sample
        labels = all_labels(frame)
        finder = ColumnFinder(frame)
        places: dict[int, int | None] = {}
        for position in positions:
            label = sample.columns[position].label
            place = position + (len(frame.labels) - sample.width) * (position >= sample.width)
            if position >= sample.width and not sample.has_index:
                places[position] = None
            elif place < len(labels) and labels[place] == label:
                places[position] = place
            elif position >= sample.width:
                cause = "the first rows had it in their index, and these don't"
                raise column_error(InvalidDataError, None, str(label or "index"), cause)
            else:
                places[position] = finder.find(Name(label), None)[1]
        return places

    def _read(
        self, frame: Frame, position: int, place: int | None, is_axis: bool, kind: pa.DataType
    ) -> pa.Array:
        if place is None:
            return pa.array(np.arange(self.rows, self.rows + frame.rows, dtype=np.int64))
        label = self.sample.columns[position].label
        with refusing(None, str(label)):
            axis = frame.axis(place) if is_axis else None
            column = frame.column(place) if axis is None else axis
        if self._table.nan_is_missing and not frame.nan_is_missing:
            column = without_nan(column)
        return in_type(column, kind, label)

    def _results(self, outputs: list[_native.Column], kind: str) -> dict[int, Result]:
        """By their positions among the items."""
        columns = outputs[len(self._sources) :]
        results = (export(column) for export, column in zip(self._lowered.exports, columns))
        if not self._has_dtypes_for(kind):
            results = (Result(result.values) for result in results)
        return dict(enumerate(results, self.sample.width))

    def _has_dtypes_for(self, kind: str) -> bool:
        return kind.partition(".")[0] == self.sample.kind.partition(".")[0]

    def _output(self, outputs: list[_native.Column], kind: str) -> Any:
        """A table of the rows that the library gave."""
        held = {at: it for (at, is_axis), it in zip(self._sources, outputs) if not is_axis}

        def passed(position: int) -> Result:
            column = self._table.column(position)
            values = to_arrow(held.get(position, column))
            if not self._has_dtypes_for(kind):
                return Result(values)
            sample = self.sample.columns[position]
            is_encoded = pa.types.is_dictionary(sample.values.type) and sample.dtype_name is None
            if is_encoded and not pa.types.is_nested(values.type):
                values = values.dictionary_encode()
            return Result(values, Origin(column, self._table.dtype(position), True))

        width = self.sample.width
        results = self._results(outputs, kind)
        items = [(it, results[at] if at >= width else passed(at)) for it, at in self._lowered.items]
        levels: list[tuple[Hashable, Result]] = [(None, Result(_positions(outputs)))]
        if self.sample.has_index:
            columns = list(enumerate(self.sample.columns))[width:]
            levels = [(column.label, passed(at)) for at, column in columns]
        return empty_frame(kind).with_index(levels).select(items)

    def _direct_layout(
        self, batch: pa.RecordBatch, output: pa.RecordBatch
    ) -> tuple[pa.Schema, _native.BatchLayout] | None:
        """If a batch like the last one needs no conversion, on its way in or out."""
        schema = batch.schema
        sample = self.sample
        labels = [column.label for column in sample.columns[: sample.width]]
        if self._holds_rows or self._lowered.converts_results or schema.names != labels:
            return None
        inputs = [position for position, _ in self._sources]
        is_plain = (
            self._has_dtypes_for("pyarrow")
            and all(at < sample.width for at in inputs)
            and [schema.types[at] for at in inputs] == self._schema.types
            and all(map(_is_plain, [*schema, *output.schema]))
        )
        if not is_plain:
            return None
        outputs = [at for _, at in self._lowered.items]
        return schema, _native.BatchLayout(batch, inputs, output, outputs)


def _positions(outputs: list[_native.Column]) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(len(to_arrow(outputs[0])) if outputs else 0)])


def _is_plain(field: pa.Field) -> bool:
    """Whether it passes through the library's copy of Arrow as it is."""
    kind = field.type
    is_special = isinstance(kind, pa.DictionaryType | pa.BaseExtensionType)
    return not is_special and not pa.types.is_nested(kind) and "\0" not in field.name
