"""Threads, signals, forks and memory."""

import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import windrow as wr

VALUES = np.random.default_rng(1).normal(size=140_000)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it forks, signals or reads /proc")


def means():
    return wr.rolling(50).mean(VALUES)


def test_any_number_of_threads_and_callers_gives_the_same_bits():
    want = means()
    for threads in [1, 3]:
        with wr.config(threads=threads), ThreadPoolExecutor(2) as callers:
            for got in [callers.submit(means) for _ in range(2)]:
                assert_array_equal(got.result(), want)


@on_linux
def test_it_starts_the_threads_that_were_asked_for():
    script = """
import pathlib, numpy as np, windrow as wr
wr.config(threads=5)
wr.rolling(2).mean(np.ones(140_000))
print(*(task.read_text() for task in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    numbers = [name.removeprefix("windrow-") for name in names]
    assert sorted(filter(str.isdigit, numbers)) == list("01234")


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_after_a_fork():
    want = means()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(means).get(60), want)


@on_linux
def test_another_thread_runs_during_a_call_and_ctrl_c_stops_it():
    """Left alone, the call would take many minutes."""
    rng = np.random.default_rng(1)
    rows = 1_000_000
    offsets = {name: rng.integers(0, rows, rows) for name in "abx"}
    mode = "mode(x) OVER (ROWS BETWEEN a PRECEDING AND b FOLLOWING)"
    text = f"SELECT {', '.join(f'{mode} AS m{n}' for n in range(30))} FROM t"
    table = pa.table(offsets)
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            wr.sql(text, t=table)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert wr.shift(np.array([1.0, 2]))[1] == 1


def test_rows_spill_past_the_memory_limit(tmp_path: Path):
    keys = np.arange(len(VALUES)) % 1000
    peaks = wr.over(by=keys).cummax
    want = peaks(VALUES)
    folder = tmp_path / "spill"
    folder.mkdir()
    with wr.config(threads=1, memory_limit="4MB", spill_dir=folder):
        assert_array_equal(peaks(VALUES), want)
        assert len(wr.over("k", "x").top_n(pa.table({"k": keys, "x": VALUES}), 2)) == 2000
        folder.rmdir()
        with pytest.raises(wr.SpillError, match="spill file"):
            peaks(VALUES)
    assert_array_equal(peaks(VALUES), want)


def test_a_limit_error_names_a_limit_that_will_do():
    with wr.config(memory_limit="2MB"), pytest.raises(wr.LimitError) as refusal:
        wr.over().median(VALUES)
    with wr.config(memory_limit=re.search(r'memory_limit="(\w+)"', str(refusal.value))[1]):
        assert wr.over().median(VALUES)[0] == pytest.approx(np.median(VALUES))


def test_blocks_that_overlap_each_end_their_own_settings():
    small = wr.config(memory_limit="2MB").__enter__()
    with ThreadPoolExecutor(1) as other_thread:
        later = other_thread.submit(lambda: wr.config(threads=1).__enter__()).result()
        with pytest.raises(wr.LimitError):
            wr.over().median(VALUES)
        small.__exit__()
        assert len(wr.over().median(VALUES)) == len(VALUES)
        other_thread.submit(later.__exit__).result()
    assert len(wr.over().median(VALUES)) == len(VALUES)


@on_linux
def test_a_stream_that_is_dropped_early_frees_its_files_without_a_collection(tmp_path: Path):
    def spill_files():
        return [it for it in Path("/proc/self/fd").iterdir() if tmp_path in it.resolve().parents]

    table = pa.table({"x": VALUES})
    gc.disable()
    try:
        with wr.config(threads=1, memory_limit="4MB", spill_dir=tmp_path):
            text = "SELECT rank() OVER (ORDER BY x) FROM t"
            with wr.stream(text, t=table.to_reader(10_000)) as ranks:
                ranks.read_next_batch()
                assert spill_files()
            del ranks
            assert not spill_files()
    finally:
        gc.enable()
