"""SELECT statements over a table or a stream."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from . import _native
from ._engine import Job, start, to_arrow
from ._errors import InvalidWindowError
from ._inputs import HostColumn, Inputs
from ._tables import as_reader, as_table, is_data_frame
from ._tables.table import Origin, Result
from ._uses import Use, use_of_argument


def sql(text: str, /, *, dialect: str = "standard", **tables: Any) -> Any:
    """Runs a SELECT of columns and windows on the table that it names after FROM.

        wr.sql("SELECT *, rank() OVER (ORDER BY price) AS place FROM t", t=df)

    The result is of the table's kind, in its order and with its index. QUALIFY and LIMIT keep some
    of its rows. `dialect` is standard, duckdb, presto, spark or hive.
    """
    query = _native.Query(text)
    table = as_table(_source(query, tables))
    names = [str(label) for label in table.labels]
    bound = query.bind(names)
    inputs = Inputs(table.rows)
    read = {names[at]: HostColumn(table, at, names[at]) for at in bound.columns_read}
    uses = {names[at]: Use[use] for at, use in bound.columns_read.items()}
    windows, origins = _read_columns(bound.windows, read, uses, inputs)
    job = Job(windows, bound.qualify, bound.limit, dialect)

    passed = list(range(len(names)))
    if job.qualify is None:
        outputs = inputs.evaluate(job)
        kept = table if job.limit is None else table.head(job.limit)
    else:
        passed = sorted({at for _, at in bound.items if at < len(names)})
        kept, outputs = inputs.qualify(job, table, passed)
    columns: dict[int, int | Result] = {at: place for place, at in enumerate(passed)}
    columns.update(enumerate(map(Result, outputs, origins), len(names)))
    # A label that is no text, as pandas allows, stays what it is.
    labels = dict(zip(names, table.labels))
    return kept.select([(labels.get(name, name), columns[at]) for name, at in bound.items])


def _read_columns(
    windows: list[_native.Window], read: dict[str, HostColumn], uses: dict[str, Use], inputs: Inputs
) -> tuple[list[_native.Window], list[Origin | None]]:
    """Adds each column under its name, in the form that its most demanding use needs.

    A window that picks from a column of codes gets codes of its own, which keep equal objects apart.
    """
    for window in windows:
        for position, name in enumerate(window.arguments):
            if name is not None and _use_of(window, position) is Use.COMPUTE:
                uses[name] = Use.COMPUTE
    shared = {name: column.read(uses[name], None) for name, column in read.items()}
    for name, column in shared.items():
        inputs.add(name, column)

    bound = []
    origins = []
    for window in windows:
        name = next(iter(window.arguments), None)
        origin = None
        if name is not None:
            use = _use_of(window, 0)
            origin = read[name].origin(window.function, use, None)
            if origin and origin.is_picked and origin.column is not shared[name]:
                # Its name is only for errors, and must not hide the column's own.
                position = inputs.place(f"{name} (picked)", origin.column)
                window = window.with_first_argument_at(position)
        bound.append(window)
        origins.append(origin)
    return bound, origins


def _use_of(window: _native.Window, position: int) -> Use:
    # The default of `lag` is a value, and so the first argument can't be codes.
    if window.function in ("lag", "lead") and len(window.arguments) == 3:
        return Use.COMPUTE
    return use_of_argument(window.function, position, window.distinct)


def stream(
    text: str, /, *, sorted: bool = False, dialect: str = "standard", **tables: Any
) -> pa.RecordBatchReader:
    """Runs a SELECT as `sql` does, on a stream of batches, and gives a stream of batches.

    The source is a pyarrow reader, or anything with `__arrow_c_stream__`. It is read as results are
    asked for. `sorted=True` promises that each window's partitions come together and in its order,
    so that rows come out as soon as they are final. Otherwise they wait for the input's end, and
    spill past the memory limit.
    """
    query = _native.Query(text)
    reader = _reader(_source(query, tables))
    bound = query.bind(reader.schema.names)
    job = Job(bound.windows, bound.qualify, bound.limit, dialect, bool(sorted))
    batches = _Batches(reader, bound, job)
    return pa.RecordBatchReader.from_batches(batches.schema, batches)


def _reader(source: Any) -> pa.RecordBatchReader:
    if not is_data_frame(source):
        return as_reader(source)
    frame = as_table(source)
    exact = {
        at: HostColumn(frame, at, str(frame.labels[at])).read(Use.COMPUTE, None)
        for at in frame.misread_by_arrow()
    }
    table = as_reader(source).read_all()
    for position, column in exact.items():
        field = table.field(position)
        # Text that only we hold as a dictionary is right as it is.
        if pa.types.is_dictionary(field.type) or not pa.types.is_dictionary(column.type):
            table = table.set_column(position, field.with_type(column.type), column)
    return table.to_reader()


def _source(query: _native.Query, tables: dict[str, Any]) -> Any:
    wanted = query.source
    matches = [name for name in tables if name == wanted]
    matches = matches or [name for name in tables if name.lower() == wanted.lower()]
    if len(matches) != 1:
        given = ", ".join(tables) or "none"
        raise InvalidWindowError(f"pass the table `{wanted}` as a keyword; those given: {given}")
    return tables[matches[0]]


class _Batches:
    """After a failure it keeps failing, where a bare generator would seem to have ended.

    Nothing that it holds refers back to it, so dropping it frees the operator at once.
    """

    def __init__(self, reader: pa.RecordBatchReader, bound: _native.BoundQuery, job: Job) -> None:
        runner = _Runner(reader, bound, job)
        self.schema = runner.schema
        self._batches = runner.run(reader)
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self

    def __next__(self) -> pa.RecordBatch:
        if self._failure is not None:
            raise self._failure
        try:
            return next(self._batches)
        except BaseException as failure:
            self._failure = failure
            raise


class _Runner:
    """Pushes the columns that a query reads, and gives those that it selects."""

    def __init__(self, reader: pa.RecordBatchReader, bound: _native.BoundQuery, job: Job) -> None:
        width = len(reader.schema)
        self._read = sorted({*bound.columns_read, *(at for _, at in bound.items if at < width)})
        self._operator = start(pa.schema(map(reader.schema.field, self._read)), job)
        outputs = self._read + list(range(width, width + len(job.windows)))
        self._selected = [outputs.index(at) for _, at in bound.items]
        fields = [
            reader.schema.field(at).with_name(name) if at < width else pa.field(name, column.type)
            for (name, at), column in zip(bound.items, self._take(0))
        ]
        self.schema = pa.schema(fields, reader.schema.metadata)

    def run(self, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        batches = iter(reader)
        with closing(self._operator):
            while not self._operator.is_done:
                batch = next(batches, None)
                if batch is None:
                    self._operator.finish()
                    yield from self._finished()
                    return
                self._operator.push(batch.select(self._read))
                yield from self._finished()

    def _finished(self) -> Iterator[pa.RecordBatch]:
        while batches := pa.Table.from_arrays(self._take(1), schema=self.schema).to_batches():
            yield from batches

    def _take(self, max_batches: int) -> list[pa.ChunkedArray]:
        outputs = self._operator.take(max_batches)
        return [to_arrow(outputs[position]) for position in self._selected]
