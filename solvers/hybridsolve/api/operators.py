"""The `LinearOperator`s of SciPy and CuPy: solving with a caller's, and handing out a preconditioner as one."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from hybridsolve.api.inputs import is_on_gpu, load_columns, with_hierarchy
from hybridsolve.auto.plans import MULTIGRID_ITERATIONS
from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.choice import BYTES_PER_ENTRY, choose_backend
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import Operator
from hybridsolve.settings import KRYLOV_METHODS, Device, Preconditioner, Settings
from hybridsolve.solution import Solution, worst
from hybridsolve.solving.linear import Solver
from hybridsolve.solving.structure import Structure, check_settings

PROBES = 8
ASYMMETRY = 1e-10


class AppliedInverse(LinearOperator):  # type: ignore[misc]
    """CuPy's solvers take any object with a `shape` and a `matvec`, so those accept its arrays too."""

    def __init__(self, backend: Backend, inverse: Operator, size: int, is_symmetric: bool) -> None:
        super().__init__(np.float64, (size, size))
        self._backend, self._inverse, self._is_symmetric = backend, inverse, is_symmetric

    def matvec(self, x: Array) -> Array:
        return self._matvec(x) if is_on_gpu(x) else super().matvec(x)

    def _matvec(self, x: Array) -> Array:
        if x.dtype.kind == "c":
            return self._matvec(x.real) + 1j * self._matvec(x.imag)
        given = self._backend.upload(x if self._backend.name == "gpu" else download(x), np.float64)
        result = self._inverse.apply(given, self._backend.empty(x.shape))
        return _for_cupy(result).astype(x.dtype, copy=False) if is_on_gpu(x) else download(result)

    _matmat = _matvec

    def _adjoint(self) -> Any:
        return self if self._is_symmetric else LinearOperator(self.shape, self._matvec, dtype=self.dtype).adjoint()


def _for_cupy(array: Array) -> Array:
    import cupy

    return cupy.asarray(array)


def is_operator(matrix: Any) -> bool:
    return hasattr(matrix, "matvec")


class _Products:
    """A matrix of which only the products are known. Random ones tell the size of its rows, and its symmetry."""

    compensated_residual = None

    def __init__(self, backend: Backend, operator: Any) -> None:
        self.backend, self.shape, self._operator = backend, tuple(operator.shape), operator
        if self.shape != (self.shape[0],) * 2 or not self.shape[0]:
            raise SettingsError(f"the matrix must be square and not empty, and its shape is {self.shape}")
        self._probes = np.random.default_rng(0).standard_normal((PROBES, self.shape[0]))
        self._images = np.array([download(self._times(probe)) for probe in self._probes])
        if np.iscomplexobj(self._images) or not np.isfinite(self._images).all():
            raise SettingsError("the matrix must be real and finite")
        if not self._images.any(axis=0).all():
            raise SolveError(Stop.SINGULAR, "the matrix is singular: one of its rows is zero")

    def apply(self, x: Array, out: Array) -> Array:
        out[...] = self.backend.upload(self._times(x), np.float64)
        return out

    def residual(self, b: Array, x: Array, out: Array) -> Array:
        return combine(self.backend, out, 1.0, b, -1.0, self.backend.upload(self._times(x), np.float64))

    @cached_property
    def row_sums(self) -> Array:
        """A sparse row's sum of absolute values is about twice its length."""
        return self.backend.upload(2 / math.sqrt(PROBES) * np.linalg.norm(self._images, axis=0), np.float64)

    @cached_property
    def is_symmetric(self) -> bool:
        projected = self._probes @ self._images.T
        return bool(np.abs(projected - projected.T).max() <= ASYMMETRY * np.abs(projected).max())

    def _times(self, x: Array) -> Array:
        """The operator gets a copy, which it may change or return."""
        product = self._operator.matvec((_for_cupy(x) if is_on_gpu(self._operator) else download(x)).copy()).reshape(-1)
        return product if self.backend.name == "gpu" else download(product)


def solve_operator(
    operator: Any, b: Array, settings: Settings, device: Device | Backend, hierarchy: Any, progress: Progress | None
) -> Solution:
    inverse: Preconditioner = "none" if hierarchy is None else "pyamg"
    if settings.method not in ("auto", *KRYLOV_METHODS) or settings.preconditioner not in ("auto", inverse):
        raise SettingsError(
            "a LinearOperator has no entries to factor or to precondition; give the sparse matrix, or choose cg, "
            "gmres or bicgstab with no preconditioner or with a hierarchy"
        )
    entries = hierarchy.levels[0].A.nnz if hasattr(hierarchy, "levels") else 0
    device = "gpu" if device == "auto" and is_on_gpu(operator) else device
    backend = choose_backend(device, entries, BYTES_PER_ENTRY * entries, settings.device_memory)
    with backend.capped(settings.device_memory):
        matrix: Any = _Products(backend, operator)
        loads, is_free = load_columns(b, matrix.shape[0]), settings.method == "auto"
        settings, structure = with_hierarchy(
            settings, Structure(symmetric=matrix.is_symmetric), hierarchy, matrix.shape
        )
        settings = replace(settings, preconditioner=inverse, format="bsr")  # that leaves the matrix as it is
        check_settings(settings, structure.symmetric, False, False)
        limit = 1000 + 10 * matrix.shape[0] if hierarchy is None else MULTIGRID_ITERATIONS

        def solved(method: Any) -> Solution:
            chosen = replace(settings, method=method, max_iterations=settings.max_iterations or limit)
            solver = Solver(matrix, chosen, structure, progress, 0, lambda *_: False, False)
            solutions = [solver.solve(backend.upload(load, np.float64), None, None, None, None) for load in loads]
            x = np.column_stack([download(solution.x) for solution in solutions]).reshape(np.shape(b))
            return replace(worst(solutions), x=x, settings=replace(solver.settings, format="matrix_free"))

        try:
            return solved(settings.method if settings.method != "auto" else "cg" if structure.symmetric else "gmres")
        except SolveError as error:
            if not (is_free and error.reason is Stop.INDEFINITE):
                raise
        return solved("gmres")
