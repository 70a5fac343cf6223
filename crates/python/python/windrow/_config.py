"""The threads and the memory that calls may use."""

import os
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


_current = Settings()


def settings() -> Settings:
    return _current


class config:
    """Sets what each call in this process may use. In a `with`, it lasts to the block's end.

    `threads` is by default one for each core. `memory_limit` is in bytes or a size such as "2GB",
    and by default half of the machine's. Past it, rows spill to `spill_dir`, which is by default
    the temporary folder. None restores a default, and what is left out stays as it is.
    """

    def __init__(
        self,
        *,
        threads: int | None = _UNCHANGED,
        memory_limit: int | str | None = _UNCHANGED,
        spill_dir: str | os.PathLike[str] | None = _UNCHANGED,
    ) -> None:
        global _current
        new = self._previous = _current
        if threads is not _UNCHANGED:
            count = 0 if threads is None else whole_number("threads", threads, 1, _MAX_THREADS)
            new = replace(new, threads=count)
        if memory_limit is not _UNCHANGED:
            new = replace(new, memory_limit=None if memory_limit is None else _bytes(memory_limit))
        if spill_dir is not _UNCHANGED:
            new = replace(new, spill_dir=None if spill_dir is None else _folder(spill_dir))
        _current = new

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        global _current
        _current = self._previous


def _bytes(size: int | str) -> int:
    number = _native.parse_size(size) if isinstance(size, str) else size
    return whole_number("memory_limit", number, least=1)


def _folder(path: str | os.PathLike[str]) -> str:
    if not os.path.isdir(path):
        raise NotADirectoryError(f"spill_dir {os.fspath(path)!r} is no folder")
    return os.path.abspath(path)
