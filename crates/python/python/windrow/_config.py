"""The threads and the memory that calls may use."""

import os
import threading
import weakref
from dataclasses import dataclass, replace
from typing import Any, Self

from . import _native
from ._arguments import whole_number

_MAX_THREADS = 1024
_UNCHANGED: Any = object()


@dataclass(frozen=True)
class Settings:
    threads: int = 0  # One for each core.
    memory_limit: int | None = None
    spill_dir: str | None = None


@dataclass(eq=False)
class _Change:
    """What one call to `config` has set."""

    values: dict[str, Any]
    thread: int
    source: "weakref.ref[config]"
    is_block: bool = False


# Blocks in different threads end in any order, so none can just restore what it found. Each takes its
# own change out of this list, and the settings are worked out again.
_changes: list[_Change] = []
_base = Settings()
_current = Settings()
_lock = threading.RLock()


def settings() -> Settings:
    return _current


def _apply_changes() -> None:
    global _base, _current
    # A change whose object is gone can't begin a block any more, so it is for good.
    while _changes and _changes[0].source() is None:
        _base = replace(_base, **_changes.pop(0).values)
    _current = replace(_base, **{k: v for change in _changes for k, v in change.values.items()})


class config:
    """Sets what each call in this process may use. In a `with`, it lasts to the block's end.

    `threads` is by default one for each core. `memory_limit` is in bytes or a size such as "2GB",
    and by default half of what the process may use. Past it, rows spill to `spill_dir`, which is by
    default the temporary folder. None restores a default, and what is left out stays as it is.
    """

    def __init__(
        self,
        *,
        threads: int | None = _UNCHANGED,
        memory_limit: int | str | None = _UNCHANGED,
        spill_dir: str | os.PathLike[str] | None = _UNCHANGED,
    ) -> None:
        values: dict[str, Any] = {}
        if threads is not _UNCHANGED:
            count = 0 if threads is None else whole_number("threads", threads, 1, _MAX_THREADS)
            values["threads"] = count
        if memory_limit is not _UNCHANGED:
            values["memory_limit"] = None if memory_limit is None else _bytes(memory_limit)
        if spill_dir is not _UNCHANGED:
            values["spill_dir"] = None if spill_dir is None else _folder(spill_dir)
        self._change = _Change(values, threading.get_ident(), weakref.ref(self))
        with _lock:
            _changes.append(self._change)
            _apply_changes()

    def __enter__(self) -> Self:
        with _lock:
            self._change.is_block = True
            if self._change not in _changes:
                _changes.append(self._change)
                _apply_changes()
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            if self._change not in _changes:
                return
            position = _changes.index(self._change)
            thread = threading.get_ident()
            # What this thread has set inside the block ends with it.
            later = _changes[position + 1 :]
            _changes[position:] = [it for it in later if it.is_block or it.thread != thread]
            _apply_changes()


def _bytes(size: int | str) -> int:
    number = _native.parse_size(size) if isinstance(size, str) else size
    return whole_number("memory_limit", number, least=1)


def _folder(path: str | os.PathLike[str]) -> str:
    if not os.path.isdir(path):
        raise NotADirectoryError(f"spill_dir {os.fspath(path)!r} is no folder")
    return os.path.abspath(path)
