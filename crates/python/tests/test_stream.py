from itertools import count

import pyarrow as pa
import pytest

import windrow as wr

SCHEMA = pa.schema({"t": pa.int64()})
NEXT = "SELECT t, lead(t) OVER (ORDER BY t) AS next FROM t"


def reader(lists):
    return pa.RecordBatchReader.from_batches(SCHEMA, (pa.record_batch([t], SCHEMA) for t in lists))


def test_sorted_rows_come_out_before_the_input_ends():
    endless = reader([2 * n, 2 * n + 1] for n in count())
    results = wr.stream(NEXT, t=endless, sorted=True)
    assert results.schema.names == ["t", "next"]
    assert results.read_next_batch().to_pydict() == {"t": [0], "next": [1]}


def test_limit_stops_reading():
    endless = reader([n] for n in count())
    assert wr.stream(f"{NEXT} LIMIT 2", t=endless, sorted=True).read_all()["next"].to_pylist() == [
        1,
        2,
    ]


def test_unsorted_rows_keep_their_order():
    got = wr.stream(NEXT, t=reader([[3, 1], [], [2]])).read_all()
    assert got.to_pydict() == {"t": [3, 1, 2], "next": [None, 2, 3]}


def test_a_false_promise_is_an_error_for_good():
    results = wr.stream(NEXT, t=reader([[1, 3], [2]]), sorted=True)
    for _ in range(2):
        with pytest.raises(wr.InvalidDataError, match="window `next`"):
            results.read_all()


def test_an_error_of_the_source_arrives_as_it_is():
    def failing():
        yield [1]
        raise ZeroDivisionError("in the source")

    with pytest.raises(ZeroDivisionError, match="in the source"):
        wr.stream(NEXT, t=reader(failing())).read_all()


def test_a_window_is_checked_before_any_row_is_read():
    with pytest.raises(wr.InvalidWindowError, match="column `t`"):
        wr.stream("SELECT bool_or(t) OVER () FROM t", t=reader([]))
