"""Exponentially weighted windows."""

import math
from typing import Any

from .._expr import Column, as_operand
from .._spec import Call, Cast, Numbers, Operand
from .columns import Windows, per_column
from .frames import SO_FAR
from .keys import Keys


class Ewm(Windows):
    """The window that `ewm` gives. Its methods take columns as those of `Over` do."""

    _is_moving = True

    def __init__(self, keys: Keys, **modifiers: Any) -> None:
        self._keys = keys
        self._modifiers = modifiers

    def _call(self, function: str, *columns: Operand, bias: bool = False) -> Call:
        numbers = (Cast(column, Numbers.FINITE) for column in columns)
        return self._keys.call(function, *numbers, frame=SO_FAR, bias=bool(bias), **self._modifiers)

    @per_column
    def mean(self, column: Operand, /) -> Call:
        """The weighted mean."""
        return self._call("ewm_avg", column)

    @per_column
    def sum(self, column: Operand, /) -> Call:
        """The weighted sum. As in pandas, it takes neither `times` nor `adjust=False`."""
        return self._call("ewm_sum", column)

    @per_column
    def var(self, column: Operand, /, bias: bool = False) -> Call:
        """The weighted variance. With `bias`, it isn't corrected for the sample's size."""
        return self._call("ewm_var", column, bias=bias)

    @per_column
    def std(self, column: Operand, /, bias: bool = False) -> Call:
        """The weighted standard deviation."""
        return self._call("ewm_stddev", column, bias=bias)

    @per_column
    def cov(self, column: Operand, /, other: Column, bias: bool = False) -> Call:
        """The weighted covariance with another column."""
        return self._call("ewm_covar", column, as_operand(other), bias=bias)

    @per_column
    def corr(self, column: Operand, /, other: Column) -> Call:
        """The weighted correlation with another column."""
        return self._call("ewm_corr", column, as_operand(other))


def alpha_of(name: str, value: float) -> float:
    """The weight of the newest row, from one of the four ways to give it."""
    if name == "com" and value >= 0:
        return 1 / (1 + float(value))
    if name == "span" and value >= 1:
        return 2 / (1 + float(value))
    if name == "halflife" and value > 0:
        return -math.expm1(-math.log(2) / value)
    if name == "alpha" and 0 < value <= 1:
        return float(value)
    need = {"com": "at least 0", "span": "at least 1", "halflife": "above 0"}
    raise ValueError(f"{name} must be {need.get(name, 'above 0 and at most 1')}, not {value!r}")
