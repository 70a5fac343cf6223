"""Computes a window along each column or each row of a matrix, as one call.

The series are laid end to end as one array, and a group key says which series each value is in.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._errors import InvalidDataError, column_error
from ._native import repeat_each
from ._results import results_of
from ._spec import Implicit, Named, Operand, Values, leaves, substitute, text_of
from ._tables import array_as_table, as_matrix
from ._tables.matrix import Matrix, take


def evaluate_matrices(node: Named) -> Any:
    """The node must read a matrix, and no names. The result is of the first matrix's kind."""
    assert node.first_array is not None
    read = leaves([node])
    axis = int(Implicit.EACH_ROW in read)
    matrices = {it: as_matrix(it.array) for it in read if isinstance(it, Values) and it.is_matrix}
    main = matrices[node.first_array]
    for leaf in read:
        if isinstance(leaf, Values):
            _check_alignment(node, leaf, matrices.get(leaf), main, axis)
    if axis == 1:
        matrices = {leaf: _of_one_dtype(node, matrix) for leaf, matrix in matrices.items()}

    parts = []
    for columns in _like_columns(list(matrices.values())):
        series = main.shape[0] if axis else len(columns)
        length = main.shape[axis]
        arrays = {leaf: matrix.stack(columns, axis) for leaf, matrix in matrices.items()}
        new_leaves: dict[Operand, Operand] = {leaf: Values(it) for leaf, it in arrays.items()}
        for leaf in read:
            along = None if leaf in matrices else _along_series(leaf, main, axis)
            if along is not None:
                new_leaves[leaf] = Values(take(along, np.tile(np.arange(length), series)))
        stacked = substitute(node, new_leaves, Values(repeat_each(series, length)))
        table = array_as_table(arrays[node.first_array])
        [result] = results_of(table, [(node.text, stacked)])
        parts.append((columns, table.array(result, None)))
    return main.unstack(parts, axis)


def _like_columns(matrices: list[Matrix]) -> list[Sequence[int]]:
    """The positions of the columns, in groups that have one dtype in each matrix."""
    dtypes = [each for matrix in matrices if len(set(each := matrix.dtypes())) > 1]
    if not dtypes:
        return [range(matrices[0].shape[1])] if all(it.dtypes() for it in matrices) else []
    groups: dict[tuple[Hashable, ...], list[int]] = {}
    for position, key in enumerate(zip(*dtypes)):
        groups.setdefault(key, []).append(position)
    return list(groups.values())


def _of_one_dtype(node: Named, matrix: Matrix) -> Matrix:
    """A row runs across all columns, so columns of different dtypes are read as floats."""
    groups = _like_columns([matrix])
    if len(groups) < 2:
        return matrix
    for columns in groups:
        stacked = matrix.stack(columns, 0)
        if not array_as_table(stacked).has_exact_floats(0):
            cause = "along axis=1, columns of different dtypes must hold numbers that fit floats"
            raise column_error(InvalidDataError, node.text, text_of(Values(stacked)), cause)
    return matrix.as_floats()


def _along_series(leaf: Operand, main: Matrix, axis: int) -> Any:
    """The array that an operand of one dimension has for each series, if it has one."""
    if isinstance(leaf, Values):
        return leaf.array
    labels = main.labels[axis]
    if leaf is Implicit.ROW_LABEL:
        return np.arange(main.shape[axis], dtype=np.int64) if labels is None else labels
    return labels if leaf is Implicit.INDEX and labels is not None and labels.nlevels == 1 else None


def _check_alignment(
    node: Named, leaf: Values, matrix: Matrix | None, main: Matrix, axis: int
) -> None:
    """Values are matched by position, so those that pandas would match otherwise are refused."""
    refusal = partial(column_error, InvalidDataError, node.text, text_of(leaf))
    if matrix is not None:
        if matrix.shape != main.shape:
            raise refusal(f"it has the shape {matrix.shape}, but the other has {main.shape}")
        pairs = list(zip(matrix.labels, main.labels))
    else:
        table = array_as_table(leaf.array)
        if table.rows != main.shape[axis]:
            raise refusal(f"it has {table.rows} values, but each series has {main.shape[axis]}")
        pairs = [(table.index, main.labels[axis])]
    if any(own is not None and other is not None and not own.equals(other) for own, other in pairs):
        raise refusal("its labels differ from those of the DataFrame")
