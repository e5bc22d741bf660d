"""The V-cycle of a hierarchy that pyamg has built on the host, on either device."""

import importlib.util
from functools import partial
from typing import Any

import numpy as np

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.columns import Scratch
from hybridsolve.backend.kernel import Array
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.preconditioners.pyamg_smoothers import Smoothing, by_columns

LARGEST_INVERTED = 600
_DIRECT_SOLVERS = "'pinv'", "'pinv2'", "'lu'", "'cholesky'", "'splu'"


def has_pyamg() -> bool:
    return importlib.util.find_spec("pyamg") is not None


def smoothed_aggregation(matrix: BlockMatrix, near_null: Array | None, symmetric: bool) -> Any:
    """Return pyamg's hierarchy, with its defaults. It is the same each time."""
    import pyamg

    rows, modes = matrix.to_scipy().copy(), None if near_null is None else np.array(download(near_null), float)
    state = np.random.get_state()
    try:
        np.random.seed(0)
        return pyamg.smoothed_aggregation_solver(
            rows.tocsr() if matrix.block == (1, 1) else rows,
            None if modes is None else modes.reshape(rows.shape[0], -1),
            symmetry="hermitian" if symmetric else "nonsymmetric",
        )
    finally:
        np.random.set_state(state)


def is_symmetric(hierarchy: Any) -> bool:
    """Say whether its cycle can serve CG."""
    is_galerkin = all(not (level.R != level.P.T).nnz for level in hierarchy.levels[:-1])
    return is_galerkin and bool(hierarchy.symmetric_smoothing or len(hierarchy.levels) == 1)


def pyamg_cycle(backend: Backend, hierarchy: Any) -> Operator:
    cycle: Operator = _CoarsestLevel(backend, hierarchy)
    for level in hierarchy.levels[-2::-1]:
        cycle = _Level(backend, level, cycle)
    return cycle


class _CoarsestLevel:
    def __init__(self, backend: Backend, hierarchy: Any) -> None:
        rows, self._backend, self._inverse = hierarchy.levels[-1].A, backend, None
        self._solve = partial(hierarchy.coarse_solver, rows)
        if rows.shape[0] <= LARGEST_INVERTED and hierarchy.coarse_solver.name() in _DIRECT_SOLVERS:
            self._inverse = BlockMatrix.from_dense(backend, by_columns(self._solve, np.eye(rows.shape[0])), (1, 1))

    def apply(self, x: Array, out: Array) -> Array:
        if self._inverse:
            return self._inverse.apply(x, out)
        out[...] = self._backend.upload(by_columns(self._solve, x))
        return out


class _Level:
    def __init__(self, backend: Backend, level: Any, coarser: Operator) -> None:
        self._matrix, self._restriction, self._prolongation = (
            BlockMatrix.from_scipy(backend, own) for own in (level.A, level.R, level.P)
        )
        known: dict[Any, Any] = {}
        self._before, self._after = (
            Smoothing(self._matrix, level.A, own, known) for own in (level.presmoother, level.postsmoother)
        )
        self._coarser, self._fine, self._coarse = coarser, Scratch(backend), Scratch(backend)

    def apply(self, x: Array, out: Array) -> Array:
        out.fill(0)
        self._before.smooth(x, out, is_zero=True)
        residual = self._matrix.residual(x, out, self._fine.shaped(*x.shape))
        load, correction = self._coarse.shaped(2, self._restriction.shape[0], *x.shape[1:])
        self._coarser.apply(self._restriction.apply(residual, load), correction)
        self._prolongation.multiply_add(1.0, correction, 1.0, out, out)
        self._after.smooth(x, out, is_zero=False)
        return out
