"""Solving linear equations among unknowns for some of them, by sparse Gaussian elimination on the host."""

from typing import Any

import numpy as np
import scipy

from dgfem.mesh.cell_types import Array

PIVOT_SHARE = 0.05
"""Of an equation's largest term: the least that the term which it is solved for may be."""
CANCELLED = 1e-7
"""What is left of an equation that only repeats others, whose numbers were typed."""


def eliminated(equations: Any, is_held: Array, sizes: Array) -> tuple[Any, Array, Any]:
    """Return the sparse projector that gives all unknowns from the independent ones, the dependent unknowns, and the
    equations that are left among held unknowns alone. `sizes` are the unknowns' usual ones, to compare their terms."""
    count = equations.shape[1]
    scaled = scipy.sparse.csr_array(equations * sizes)
    scaled = scipy.sparse.csr_array(scaled / abs(scaled).max(axis=1).toarray().reshape(-1, 1).clip(min=1e-300))
    scaled.data[np.abs(scaled.data) < 1e-13] = 0
    scaled.eliminate_zeros()
    solved, pivots, rest = _peeled(scaled, is_held)
    in_turn, more, left = _one_by_one(rest, is_held)
    rows, dependent = scipy.sparse.vstack([*solved, in_turn], "csr"), np.concatenate([*pivots, more])
    rows = rows / rows[np.arange(len(dependent)), dependent].reshape(-1, 1) if dependent.size else rows
    placed = scipy.sparse.csr_array(
        (np.ones(len(dependent)), (dependent, np.arange(len(dependent)))), (count, len(dependent))
    )
    projector = scipy.sparse.csr_array(scipy.sparse.eye_array(count) - placed @ rows)
    is_dependent = np.bincount(dependent, minlength=count) > 0
    projector.data[
        projector.indices == np.where(is_dependent, np.arange(count), -1).repeat(np.diff(projector.indptr))
    ] = 0
    projector.eliminate_zeros()
    while is_dependent[projector.indices].any():  # no dependent unknown depends on itself, however indirectly
        projector = projector @ projector
    return scipy.sparse.csr_array(projector * sizes[:, None] / sizes), dependent, left / sizes


def _peeled(equations: Any, is_held: Array) -> tuple[list[Any], list[Array], Any]:
    """Solve, many at a time, the equations that have an unknown of their own. Most ties and rigid bodies have."""
    solved, pivots = [], []
    while equations.nnz:
        is_own = (np.bincount(equations.indices, minlength=len(is_held)) == 1) & ~is_held
        terms = scipy.sparse.csr_array(abs(equations) * is_own)
        has_pivot = terms.max(axis=1).toarray().ravel() >= PIVOT_SHARE
        if 50 * has_pivot.sum() < len(has_pivot):  # a chain would take a round for each link
            break
        solved.append(equations[has_pivot])
        pivots.append(np.ravel(terms[has_pivot].argmax(axis=1)))
        equations = equations[~has_pivot]
    return solved, pivots, equations


def _one_by_one(equations: Any, is_held: Array) -> tuple[Any, Array, Any]:
    """Each equation loses the earlier pivots, and is solved for the large term that the fewest others have."""
    uses, rank = np.bincount(equations.indices, minlength=len(is_held)), dict[int, int]()
    solved, left = list[dict[int, float]](), list[dict[int, float]]()
    for start, end in zip(equations.indptr[:-1], equations.indptr[1:], strict=True):
        terms = dict(zip(equations.indices[start:end].tolist(), equations.data[start:end].tolist(), strict=True))
        while pivots := terms.keys() & rank.keys():
            earlier = solved[rank[pivot := min(pivots, key=rank.__getitem__)]]
            factor = terms[pivot] / earlier[pivot]
            for unknown, value in earlier.items():
                terms[unknown] = terms.get(unknown, 0.0) - factor * value
            del terms[pivot]
        free = {unknown: abs(value) for unknown, value in terms.items() if not is_held[unknown]}
        if (largest := max(free.values(), default=0.0)) > CANCELLED:
            large = (unknown for unknown, size in free.items() if size >= PIVOT_SHARE * largest)
            rank[min(large, key=lambda unknown: (uses[unknown], -free[unknown]))] = len(solved)
            solved.append({unknown: value for unknown, value in terms.items() if abs(value) > 1e-13 * largest})
        else:
            left.append({unknown: value for unknown, value in terms.items() if abs(value) > CANCELLED})
    return _sparse(solved, len(is_held)), np.array(list(rank), np.int64), _sparse(left, len(is_held))


def _sparse(rows: list[dict[int, float]], width: int) -> Any:
    values, columns = [value for row in rows for value in row.values()], [column for row in rows for column in row]
    return scipy.sparse.csr_array((values, columns, np.cumsum([0, *map(len, rows)])), (len(rows), width), float)
