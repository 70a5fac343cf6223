#!/usr/bin/env python3
"""Time a moving sum through the C library's stream, on batches that pyarrow has exported.

The clock covers each push, each result and the release of both.
"""

import argparse
import ctypes
import statistics
import sys
import time

import numpy as np
import pyarrow as pa

WINDOW = b"sum(x) OVER (PARTITION BY k ORDER BY t ROWS 9 PRECEDING)"
BATCH_ROWS = 2048
MORE_COLUMNS = 50
# The values are those of windrow.h.
FLAGS = {"None": 0, "WHOLE_BUFFERS": 16, "SORTED": 1, "SORTED and RESULTS_ONLY": 5}
SCHEMA_BYTES = 72


class ArrowArray(ctypes.Structure):
    _fields_ = [
        ("length", ctypes.c_int64),
        ("unread", ctypes.c_int64 * 7),
        ("release", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("private_data", ctypes.c_void_p),
    ]


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if library[f"windrow_{name}"](*arguments):
        library.windrow_last_error.restype = ctypes.c_char_p
        sys.exit(library.windrow_last_error().decode())


def make_table(rows: int, more_columns: int) -> pa.Table:
    numbers = np.arange(rows)
    read = {"k": numbers // 1000, "t": numbers, "x": numbers % 97}
    return pa.table(read | {f"c{index}": numbers + index for index in range(more_columns)})


def take_results(library: ctypes.CDLL, stream: ctypes.c_void_p) -> int:
    """Releases the batches that are ready, and counts their rows."""
    rows = 0
    out = ArrowArray()
    while True:
        call(library, "stream_next", stream, ctypes.byref(out))
        if not out.release:
            return rows
        rows += out.length
        out.release(ctypes.byref(out))


def time_stream(library: ctypes.CDLL, table: pa.Table, flags: int) -> float:
    schema = ctypes.create_string_buffer(SCHEMA_BYTES)
    table.schema._export_to_c(ctypes.addressof(schema))
    batches = table.to_batches(BATCH_ROWS)
    arrays = [ArrowArray() for _ in batches]
    for batch, array in zip(batches, arrays):
        batch._export_to_c(ctypes.addressof(array))
    windows = (ctypes.c_char_p * 1)(WINDOW)
    plan = ctypes.c_void_p()
    stream = ctypes.c_void_p()

    start = time.perf_counter()
    call(library, "plan_from_sql", schema, windows, ctypes.c_size_t(1), None, ctypes.byref(plan))
    call(library, "stream_new", plan, flags, None, ctypes.byref(stream))
    rows = 0
    for array in arrays:
        call(library, "stream_push", stream, ctypes.byref(array))
        rows += take_results(library, stream)
    call(library, "stream_finish", stream)
    rows += take_results(library, stream)
    library.windrow_stream_free(stream)
    library.windrow_plan_free(plan)
    seconds = time.perf_counter() - start

    if rows != len(table):
        sys.exit(f"{rows} of {len(table)} rows came out")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the shared library's path")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()

    library = ctypes.CDLL(args.library)
    tables = [make_table(args.rows, more) for more in (0, MORE_COLUMNS)]
    print(f"| Flags | ns a row | With {MORE_COLUMNS} more columns |\n|---|--:|--:|")
    for name, flags in FLAGS.items():
        cells = []
        for table in tables:
            times = [time_stream(library, table, flags) for _ in range(args.repeats)]
            cells.append(f"{1e9 * statistics.median(times) / args.rows:.0f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
