"""What a live state computes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .. import _native
from .._errors import InvalidWindowError
from .._evaluate import check_labels, with_labels
from .._spec import Operand, Values, leaves


@dataclass(slots=True)
class Columns:
    """As `with_columns` adds them: a label and a node for each."""

    results: tuple[tuple[Hashable, Operand], ...]


@dataclass(slots=True)
class Select:
    text: str
    dialect: str


Request: TypeAlias = Columns | Select


def request_of(replacing: Sequence[Any], named: dict[str, Any]) -> Request:
    if replacing and isinstance(replacing[0], str):
        if len(replacing) > 1 or named.keys() - {"dialect"}:
            raise TypeError("beside a statement, `live` takes only a dialect")
        select = Select(replacing[0], named.get("dialect", "standard"))
        # These refuse a malformed statement and an unknown dialect now, and not with the first rows.
        _native.Query(select.text)
        _native.Job([], dialect=select.dialect)
        return select
    labelled = with_labels(replacing, named)
    check_labels(labelled, ())
    for label, expr in labelled:
        if any(isinstance(leaf, Values) for leaf in leaves([expr._node])):
            cause = "an array has no rows that keep coming, so name a column in its place"
            raise InvalidWindowError(f"window `{label}`: {cause}", str(label))
    return Columns(tuple((label, expr._node) for label, expr in labelled))
