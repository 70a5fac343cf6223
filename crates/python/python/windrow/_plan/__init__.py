"""Turns the descriptions in `_spec` into the library's expressions over one table.

    finder     the column that a name or an array stands for
    scope      gives each operand in the form that its use needs
    windows    a `Call`, with the host's rules for defaults, NaN and empty frames
    joins      pandas' methods, as a window join needs them
    operators  an `Apply`, with pandas' answers
    casts      the numbers that a function computes with
    dtypes     the dtype that the table's own library would give
    direct     the same as all of those for single windows over plain numbers, in a plan to reuse
    terms      what all of those give: an expression, and what is known of its values

Nothing is computed here. The library evaluates all results in one plan.
"""

from .._errors import LimitError
from .._spec import MAX_DEPTH, Apply, Call, Named, Operand, children, walk
from .._uses import Use
from .dtypes import method_result
from .operators import lower_operation
from .scope import Scope
from .terms import Term
from .windows import lower_window


def lower(scope: Scope, root: Operand, name: str) -> Term:
    """The term for the result of this name. What earlier results share with it is lowered once."""
    _lower_nodes(scope, [root], name)
    return scope.read(root, scope.use_for_picking(Use.COPY))


def _lower_nodes(
    scope: Scope, roots: list[Operand], name: str, around: Named | None = None
) -> None:
    scope.window = name
    is_joined = scope.in_windows is not scope
    for node, part in walk(roots, scope.visited, _is_call if is_joined else None):
        if is_joined and isinstance(node, Call):
            _lower_operands_of_join(scope, node, part)
        scope.part = part or around
        if isinstance(node, Call):
            scope.computed[node] = lower_window(scope, node)
        elif isinstance(node, Apply):
            scope.computed[node] = lower_operation(scope, node)
        elif isinstance(node, Named):
            if node.value is None:
                cause = f"the expression nests past the limit of {MAX_DEPTH} levels"
                raise LimitError(f"window `{name}`: {cause}", name)
            term = scope.read(node.value, Use.COPY)
            if node.method is not None:
                columns = [scope.in_windows.read(it, Use.COPY) for it in node.method.columns]
                term = method_result(scope.table, node.method, term, columns)
            scope.computed[node] = term


def _is_call(node: Operand) -> bool:
    return isinstance(node, Call)


def _lower_operands_of_join(scope: Scope, call: Call, part: Named | None) -> None:
    """All are the right table's, and the keys are the left one's too."""
    _lower_nodes(scope.in_windows, children(call), scope.window, part)
    scope.in_windows.part = part
    assert scope.in_left_keys is not None
    keys = [*call.by, *(key.operand for key in call.order)]
    _lower_nodes(scope.in_left_keys, keys, scope.window, part)
