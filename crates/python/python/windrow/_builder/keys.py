"""A window's partition and order keys."""

from dataclasses import dataclass, replace
from typing import Any

from .._spec import INDEX, Call, Constant, Key, Operand
from .columns import Column, as_operand


@dataclass(frozen=True)
class Keys:
    by: tuple[Operand, ...]
    order: tuple[Key, ...]

    def call(self, function: str, *args: Operand | Constant, **modifiers: Any) -> Call:
        return Call(function, args, self.by, self.order, **modifiers)

    def ordered_by(self, *order: Key) -> "Keys":
        return replace(self, order=order)

    def along(self, column: Column = None) -> "Keys":
        """With a key to measure distances along: the column, the order key, or else the index."""
        if column is None:
            return self if self.order else self.ordered_by(Key(INDEX))
        key = Key(as_operand(column))
        is_same = [each.operand for each in self.order] == [key.operand]
        return self if is_same else self.ordered_by(key)
