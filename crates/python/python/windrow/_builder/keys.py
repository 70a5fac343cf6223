"""A window's partition and order keys."""

from dataclasses import dataclass, replace
from typing import Any

from .._expr import Column, as_operand
from .._spec import INDEX, Call, Constant, Key, Operand, reduce_flat


@dataclass(slots=True)
class Keys:
    by: tuple[Operand, ...]
    order: tuple[Key, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        operands = [*self.by, *(key.operand for key in self.order)]
        return reduce_flat(operands, Keys, self.by, self.order)

    def call(self, function: str, *args: Operand | Constant, **modifiers: Any) -> Call:
        return Call(function, args, self.by, self.order, **modifiers)

    def ordered_by(self, *order: Key) -> "Keys":
        return replace(self, order=order)

    def along(self, column: Column = None) -> "Keys":
        """With the column as the first order key. Without one or any other, that is the index.

        A column that isn't among the keys takes the direction of the first.
        """
        if column is None:
            return self if self.order else self.ordered_by(Key(INDEX))
        operand = as_operand(column)
        new = Key(operand, descending=bool(self.order) and self.order[0].descending)
        first = next((key for key in self.order if key.operand == operand), new)
        return self.ordered_by(first, *(key for key in self.order if key.operand != operand))
