"""Prepares pandas' methods for a window join, where a column outside a window is the left table's."""

from collections.abc import Iterator
from dataclasses import replace

from .._errors import InvalidWindowError
from .._spec import Apply, Call, Cast, Constant, Named, Operand, Used, walk


def at_left_rows(root: Operand, window: str) -> Operand:
    """A copy in which no method reads its own column outside its windows. Errors name `window`."""
    copies: dict[int, Operand] = {}

    def copy(node: Operand) -> Operand:
        return copies.get(id(node), node)

    for node, _ in walk([root], set(), is_leaf=_is_over_right_table):
        if isinstance(node, Named) and node.method is not None:
            copies[id(node)] = _method_at_left_rows(node, window)
        elif isinstance(node, Named) and node.value is not None:
            copies[id(node)] = replace(node, value=copy(node.value))
        elif isinstance(node, Cast | Used):
            copies[id(node)] = replace(node, operand=copy(node.operand))
        elif isinstance(node, Apply):
            operands = (it if isinstance(it, Constant) else copy(it) for it in node.operands)
            copies[id(node)] = replace(node, operands=tuple(operands))
    return copy(root)


def _is_over_right_table(node: Operand) -> bool:
    return isinstance(node, Call) or (isinstance(node, Named) and node.method is not None)


def _method_at_left_rows(node: Named, window: str) -> Named:
    assert node.method is not None
    assert node.value is not None
    parts = list(_parts(node.value))
    calls = [part for part in parts if isinstance(part, Call)]
    cause = None
    if node.method.name in ("rank", "cumcount"):
        cause = "a rank is a row's place among the rows of its own table, and a left row has none"
        cause += " among the right ones; expanding().count() counts those so far"
    elif node.method.name == "quantile" and any(it.function == "nth_value" for it in calls):
        # Its `n` comes from another window, which would be that of the current right row.
        cause = "a window join interpolates quantiles only linearly; for one of the values"
        cause += ' themselves, use call("quantile_disc", ...)'
    if cause is not None:
        raise InvalidWindowError(f"window `{window}`: {cause}", window)
    if len(calls) == len(parts):
        return node
    # As `cumsum` does, it reads the row's own value, so its result is that of the current row.
    return replace(node, value=Call("lag", (node, Constant(0)), calls[0].by, calls[0].order))


def _parts(value: Operand) -> Iterator[Operand]:
    """The windows and the columns that a method's own operators read."""
    nodes = walk([value], set(), is_leaf=lambda node: isinstance(node, Call | Named))
    return (node for node, _ in nodes if not isinstance(node, Apply | Cast | Used))
