"""Keeps recent windows, expressions and plans, so that a call in a loop builds none of them again.

None of them holds a table's rows, and none is changed once it is made.
"""

from typing import Any

MAX_ENTRIES = 1024

recent: dict[object, Any] = {}


def keep(key: object, value: Any) -> None:
    # Unlike the eviction of one entry, this needs no lock.
    if len(recent) >= MAX_ENTRIES:
        recent.clear()
    recent[key] = value
