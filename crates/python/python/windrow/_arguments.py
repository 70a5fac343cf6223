"""Checks of plain arguments."""

import operator
from typing import SupportsIndex

_LARGEST = 2**63 - 1


def whole_number(name: str, value: object, least: int = -_LARGEST, most: int = _LARGEST) -> int:
    # A test for the protocol takes as long as a small window does.
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def check_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
