"""Lengths of time, as pandas and Polars spell them."""

import re
from datetime import timedelta
from fractions import Fraction

import numpy as np

from .._spec import NANOSECONDS_PER_DAY, Span

_SECOND = 10**9
_UNITS = {
    name: nanoseconds
    for names, nanoseconds in {
        "ns nanosecond nanoseconds": 1,
        "us µs microsecond microseconds": 10**3,
        "ms millisecond milliseconds": 10**6,
        "s S sec second seconds": _SECOND,
        "m T min Min minute minutes": 60 * _SECOND,
        "h H hr hour hours": 3600 * _SECOND,
        "d D day days": NANOSECONDS_PER_DAY,
        "w W week weeks": 7 * NANOSECONDS_PER_DAY,
    }.items()
    for name in names.split()
}
_TERM = r"(\d+(?:\.\d+)?|\.\d+) *([^\W\d]+)"


def is_duration(value: object) -> bool:
    # pandas' offsets have a `freqstr`.
    return isinstance(value, (str, timedelta, np.timedelta64)) or hasattr(value, "freqstr")


def span_of(name: str, value: object) -> Span:
    """A positive length."""
    if isinstance(value, timedelta):
        # pandas' subclass has nanoseconds too.
        length = value // timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0)
        span = Span(int(length), value.days)
    elif isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        span = _parse(name, f"{int(value.astype(np.int64)) * step}{unit}")
    else:
        span = _parse(name, str(getattr(value, "freqstr", value)))
    if not 0 < span.nanoseconds < 2**63:
        raise ValueError(f"{name} must be above 0 and below 292 years, not {value!r}")
    return span


def _parse(name: str, text: str) -> Span:
    spelled = f"1{text}" if text in _UNITS else text.strip()
    terms = re.findall(_TERM, spelled)
    if not re.fullmatch(f"(?:{_TERM} *)+", spelled) or any(unit not in _UNITS for _, unit in terms):
        raise ValueError(
            f"{name} must be a fixed length of time such as '90s', '1h30min' or '7D', "
            f"not {text!r}; for months and years, use an INTERVAL in windrow.sql"
        )
    lengths = [(Fraction(amount) * _UNITS[unit], _UNITS[unit]) for amount, unit in terms]
    in_days = sum(length for length, unit in lengths if unit >= NANOSECONDS_PER_DAY)
    return Span(round(sum(length for length, _ in lengths)), in_days // NANOSECONDS_PER_DAY)
