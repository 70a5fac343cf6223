"""SELECT statements over a table or a stream."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from . import _native
from ._engine import start, to_arrow
from ._errors import InvalidWindowError
from ._inputs import HostColumn, Inputs
from ._native import Job
from ._tables import as_reader, as_table, is_data_frame
from ._tables.table import Frame, Origin, Result, Table, has_unordered_categories
from ._uses import Use


def sql(text: str, /, *, dialect: str = "standard", **tables: Any) -> Any:
    """Runs a SELECT of columns, windows and expressions on the table that it names after FROM.

        wr.sql("SELECT *, rank() OVER (ORDER BY price) AS place FROM t", t=df)

    The result is of the table's kind, in its order and with its index. WHERE, QUALIFY and LIMIT
    keep some of its rows. `dialect` is standard, duckdb, presto, spark or hive.
    """
    query = _native.Query(text)
    table = as_table(_source(query, tables))
    names = [str(label) for label in table.labels]
    inputs = Inputs(table.rows)
    statement, origins = read_columns(query, names, table, inputs)
    job = Job(statement, table.nan_is_missing, dialect=dialect)

    passed = list(range(len(names)))
    if statement.filters_rows:
        passed = sorted({at for _, at in statement.items if at < len(names)})
        kept, outputs = inputs.qualify(job, table, passed)
    else:
        outputs = inputs.evaluate(job)
        kept = table if statement.limit is None else table.head(statement.limit)
    columns: dict[int, int | Result] = {at: place for place, at in enumerate(passed)}
    columns.update(enumerate(map(Result, outputs, origins), len(names)))
    # A label that is no text, as pandas allows, stays what it is.
    labels = dict(zip(names, table.labels))
    return kept.select([(labels.get(name, name), columns[at]) for name, at in statement.items])


def read_columns(
    query: _native.Query, names: list[str], table: Table, inputs: Inputs
) -> tuple[_native.Statement, list[Origin | None]]:
    """Gives each use of a column the form that it needs, and each computed item its origin."""
    uses = query.bind(names).uses
    hosts = {used.column: HostColumn(table, used.column, names[used.column]) for used in uses}
    forms = {}
    reads = []
    for used in uses:
        host = hosts[used.column]
        form = host.origin(Use.COMPUTE if used.needs_values else Use[used.kind], None)
        position = inputs.place(host.name, form.column)
        forms[position] = form
        reads.append((used, _read(used, position, form.column.type, form.is_only_listed)))
    statement = query.bind(names, reads)
    sources = (expr.source for expr in statement.windows)
    return statement, [it and forms[it[0]].after(it[1]) for it in sources]


def _read(
    used: _native.ColumnUse, position: int, kind: pa.DataType, is_only_listed: bool
) -> _native.Expr:
    """pandas' unordered categories sort rows in their listed order, but compare by their values."""
    column = _native.Expr.column(position)
    if not is_only_listed:
        return column
    # Text is computed with only as a further order key of a RANGE frame.
    is_text = pa.types.is_string(kind.value_type) or pa.types.is_large_string(kind.value_type)
    if used.kind == "COMPARE" or (used.kind == "COMPUTE" and not is_text):
        return column.without_category_order(pa.chunked_array([], kind.value_type))
    return column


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
    source = _source(query, tables)
    frame = as_table(source) if is_data_frame(source) else None
    reader = as_reader(source) if frame is None else _frame_reader(source, frame)
    schema = reader.schema
    statement, read = _project(query, schema, frame)
    nan_is_missing = frame is not None and frame.nan_is_missing
    job = Job(statement, nan_is_missing, dialect=dialect, is_sorted=bool(sorted))
    batches = _Batches(_Runner(schema, read, statement, job), reader)
    return pa.RecordBatchReader.from_batches(batches.schema, batches)


def _project(
    query: _native.Query, schema: pa.Schema, frame: Frame | None
) -> tuple[_native.Statement, list[int]]:
    """The statement over only the columns that it reads or selects, and their positions."""
    whole = query.bind(schema.names)
    selected = (at for _, at in whole.items if at < len(schema))
    read = sorted({*(used.column for used in whole.uses), *selected})
    places = {at: place for place, at in enumerate(read)}
    # pandas' stream has its index after the columns.
    dtypes = {at: frame.dtype(at) for at in read if frame and at < len(frame.labels)}
    reads = []
    for used in whole.uses:
        at = used.column
        is_only_listed = has_unordered_categories(dtypes.get(at))
        reads.append((used, _read(used, places[at], schema.field(at).type, is_only_listed)))
    return query.bind(schema.names, reads), read


def _frame_reader(source: Any, frame: Frame) -> pa.RecordBatchReader:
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

    def __init__(self, runner: "_Runner", reader: pa.RecordBatchReader) -> None:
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

    def __init__(
        self, schema: pa.Schema, read: list[int], statement: _native.Statement, job: Job
    ) -> None:
        width = len(schema)
        self._read = read
        self._operator = start(pa.schema(map(schema.field, read)), job)
        outputs = [*read, *range(width, width + len(statement.windows))]
        places = {at: place for place, at in enumerate(outputs)}
        self._selected = [places[at] for _, at in statement.items]
        fields = [
            schema.field(at).with_name(name) if at < width else pa.field(name, column.type)
            for (name, at), column in zip(statement.items, self._take(0))
        ]
        self.schema = pa.schema(fields, schema.metadata)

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
        while table := pa.Table.from_arrays(self._take(1), schema=self.schema):
            yield from table.to_batches()

    def _take(self, max_batches: int) -> list[pa.ChunkedArray]:
        outputs = self._operator.take(max_batches)
        return [to_arrow(outputs[position]) for position in self._selected]
