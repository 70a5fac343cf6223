"""SELECT statements over a table or a stream."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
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

    `OVER (FROM name ...)` is a window over another of the tables, at this one's rows.
    The result is of the table's kind, in its order and with its index. WHERE, QUALIFY and LIMIT
    keep some of its rows. `dialect` is standard, duckdb, presto, spark or hive.
    """
    query = _native.Query(text)
    table = as_table(_source(query.source, tables))
    joined = [as_table(_source(name, tables)) for name in query.joined_sources]
    names = [str(label) for label in table.labels]
    inputs = Inputs(table.rows)
    statement, origins = read_columns(query, table, inputs, joined)
    job = Job(statement, any(it.nan_is_missing for it in [table, *joined]), dialect=dialect)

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
    query: _native.Query, table: Table, inputs: Inputs, joined: Sequence[Table] = ()
) -> tuple[_native.Statement, list[Origin | None]]:
    """Gives each use of a column the form that it needs, and each computed item its origin."""
    tables = [table, *joined]
    inputs.joined = [Inputs(it.rows) for it in joined]
    names = [[str(label) for label in it.labels] for it in tables]
    hosts: dict[tuple[int, int], HostColumn] = {}
    forms = {}
    reads = []
    for used in query.bind(names[0], joined=names[1:]).uses:
        own = tables[used.table]
        new_host = HostColumn(own, used.column, names[used.table][used.column])
        host = hosts.setdefault((used.table, used.column), new_host)
        # Codes can be decoded only into their own kind of table.
        is_foreign = type(own) is not type(table)
        form = host.origin(Use.COMPUTE if used.needs_values or is_foreign else Use[used.kind], None)
        position = [inputs, *inputs.joined][used.table].place(host.name, form.column)
        forms[used.table, position] = None if is_foreign else form
        reads.append((used, _read(used, position, form.column.type, form.is_only_listed)))
    statement = query.bind(names[0], reads, names[1:])
    origins: list[Origin | None] = []
    for expr in statement.windows:
        source = expr.source
        own_table = 0 if expr.table is None else 1 + query.joined_sources.index(expr.table)
        origin = source and forms[own_table, source[0]]
        origins.append(origin.after(source[1]) if origin and source else None)
    return statement, origins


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
    spill past the memory limit. With `OVER (FROM name ...)`, it promises instead that all tables
    are in the order of the first ORDER BY key.
    """
    query = _native.Query(text)
    sources = [_Stream(_source(name, tables)) for name in [query.source, *query.joined_sources]]
    statement = _project(query, sources)
    nan_is_missing = any(it.frame is not None and it.frame.nan_is_missing for it in sources)
    job = Job(statement, nan_is_missing, dialect=dialect, is_sorted=bool(sorted))
    own, *joined = sources
    runner = _Runner(own.reader.schema, own.read, statement, job, [it.projected() for it in joined])
    batches = _Batches(runner, own.reader)
    return pa.RecordBatchReader.from_batches(batches.schema, batches)


class _Stream:
    """One of a statement's sources."""

    def __init__(self, source: Any) -> None:
        self.frame = as_table(source) if is_data_frame(source) else None
        self.reader = as_reader(source) if self.frame is None else _frame_reader(source, self.frame)
        # The positions of the columns that the statement reads or selects.
        self.read: list[int] = []

    def read_for(self, used: _native.ColumnUse) -> _native.Expr:
        at = used.column
        # pandas' stream has its index after the columns.
        dtype = self.frame.dtype(at) if self.frame and at < len(self.frame.labels) else None
        kind = self.reader.schema.field(at).type
        return _read(used, bisect_left(self.read, at), kind, has_unordered_categories(dtype))

    def projected(self) -> pa.RecordBatchReader:
        read = self.read
        schema = pa.schema(map(self.reader.schema.field, read))
        return pa.RecordBatchReader.from_batches(schema, (it.select(read) for it in self.reader))


def _project(query: _native.Query, sources: list[_Stream]) -> _native.Statement:
    """The statement over only the columns that it reads or selects. The sources are told of them."""
    names, *joined = (it.reader.schema.names for it in sources)
    whole = query.bind(names, joined=joined)
    for table, source in enumerate(sources):
        selected = [at for _, at in whole.items if at < len(names) and table == 0]
        source.read = sorted({*(it.column for it in whole.uses if it.table == table), *selected})
    reads = [(used, sources[used.table].read_for(used)) for used in whole.uses]
    return query.bind(names, reads, joined)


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


def _source(wanted: str, tables: dict[str, Any]) -> Any:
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
        self,
        schema: pa.Schema,
        read: list[int],
        statement: _native.Statement,
        job: Job,
        joined: list[pa.RecordBatchReader],
    ) -> None:
        width = len(schema)
        self._read = read
        self._operator = start(pa.schema(map(schema.field, read)), job, joined)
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
