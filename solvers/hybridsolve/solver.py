"""Setting a solve up, what `auto` chooses, and running it to a verdict."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, norm
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.superlu import SuperLU, factorization_work
from hybridsolve.errors import SolveError, Stop
from hybridsolve.inverses import AFFORDABLE_WORK, Structure, band_factor, check_settings, preconditioner
from hybridsolve.krylov.bicgstab import bicgstab
from hybridsolve.krylov.cg import cg
from hybridsolve.krylov.gmres import gmres
from hybridsolve.krylov.monitor import Monitor, Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.settings import Method, Settings

KRYLOV_METHODS = {"cg": cg, "gmres": gmres, "bicgstab": bicgstab}

SMALL_UNKNOWNS, SMALL_WORK = 50_000, 1e9
PATIENCE = 150
"""Iterations after which `auto` turns to a factorisation, if one is affordable."""
MULTIGRID_ITERATIONS = 5_000
REFINEMENT_STEPS = 5
REFINEMENT_VECTORS = 8


@dataclass(frozen=True, eq=False)
class Solution:
    """`residual` is the recomputed ||b - A x|| / ||b||; `settings` hold what `auto` chose."""

    x: Array
    reason: Stop
    iterations: int
    residual: float
    settings: Settings


class Solver:
    """A matrix with its factor or preconditioner, built once for any number of right-hand sides."""

    def __init__(
        self, matrix: BlockMatrix, settings: Settings, structure: Structure, progress: Progress | None = None
    ) -> None:
        check_settings(settings, structure.symmetric, bool(structure.coarse_spaces), bool(structure.coordinates))
        self.matrix, self._structure, self._progress = matrix, structure, progress
        self._free_choice = settings.method == "auto" and settings.preconditioner == "auto"
        self._may_switch = self._free_choice and settings.max_iterations is None
        self._set_up(settings, self._free_choice and self._prefers_factor())

    def solve(self, b: Array, start: Array | None = None) -> Solution:
        """Return the solution for device vectors `b` and `start`, or raise `SolveError`."""
        backend = self.matrix.backend
        if not 0 < norm(backend, b) < math.inf:
            if download(b).any():
                raise SolveError(Stop.BREAKDOWN, "the right-hand side's norm is beyond double precision; rescale it")
            return Solution(backend.zeros(b.size), Stop.CONVERGED, 0, 0.0, self.settings)
        x = backend.zeros(b.size) if start is None else start.copy()
        monitor = Monitor(self.matrix, b, x, self.settings.rtol, self._progress)
        reason = monitor.verdict(settled=False)
        if self.settings.method in KRYLOV_METHODS:
            if self._may_switch:
                reason = reason or self._iterate(monitor, PATIENCE)
                if not reason and self._work <= AFFORDABLE_WORK:
                    self._set_up(self.settings, factor=True)
                    return self.solve(b, start)
            reason = reason or self._iterate(monitor, self.settings.max_iterations or 0)
        else:
            reason = reason or self._refine(monitor)
        if not reason:
            raise SolveError(
                Stop.MAX_ITERATIONS,
                f"{self.settings.method} with preconditioner '{self.settings.preconditioner}' did not converge: the "
                f"relative residual is {monitor.relative_residual:.1e} after {monitor.iterations} iterations",
            )
        return Solution(x, reason, monitor.iterations, monitor.relative_residual, self.settings)

    @cached_property
    def _work(self) -> float:
        return factorization_work(self.matrix)

    def _prefers_factor(self) -> bool:
        if self._structure.defeats_aggregation:
            return self._work <= AFFORDABLE_WORK
        small = self.matrix.backend.name == "cpu" and self.matrix.shape[0] <= SMALL_UNKNOWNS
        return small and self._work <= SMALL_WORK

    def _set_up(self, settings: Settings, factor: bool) -> None:
        matrix, structure = self.matrix, self._structure
        if factor:
            general: Method = "cholesky" if structure.symmetric else "lu"
            banded = settings.ordering != "auto" and structure.symmetric
            ordering = settings.ordering if banded else "auto"
            settings = replace(
                settings, method="band_cholesky" if banded else general, ordering=ordering, max_iterations=None
            )
        elif settings.method == "auto":
            settings = replace(settings, method="cg" if structure.symmetric else "gmres")
        if settings.format == "auto":
            settings = replace(settings, format="csr" if matrix.block == (1, 1) else "bsr")
        self._inverse: Operator
        if settings.method == "band_cholesky":
            layout = BandLayout.of(matrix, settings.ordering, structure.coordinates)
            self.settings = replace(settings, preconditioner="none", ordering=layout.ordering)
            self._inverse = band_factor(matrix, layout, 8 * REFINEMENT_VECTORS * matrix.shape[0], self._progress)
            return
        if settings.method not in KRYLOV_METHODS:
            self.settings = replace(settings, preconditioner="none")
            self._inverse = SuperLU(matrix, definite=settings.method == "cholesky")
            return
        if settings.preconditioner == "auto":
            settings = replace(settings, preconditioner=structure.best_preconditioner)
        if settings.max_iterations is None:
            cycles = settings.preconditioner in ("amg", "multilevel")
            settings = replace(settings, max_iterations=MULTIGRID_ITERATIONS if cycles else 1000 + 10 * matrix.shape[0])
        self.settings = settings
        self._inverse = preconditioner(matrix, settings.preconditioner, structure, definite=settings.method == "cg")
        as_csr = settings.format == "csr" and matrix.block != (1, 1)
        self._product = BlockMatrix.from_scipy(matrix.backend, matrix.to_scipy()) if as_csr else matrix

    def _iterate(self, monitor: Monitor, limit: int) -> Stop | None:
        """Run the Krylov method, restarting it from the true residual whenever it returns too early."""
        method, monitor.limit = KRYLOV_METHODS[self.settings.method], limit
        while monitor.iterations < limit:
            before = monitor.iterations
            if reason := monitor.verdict(settled=method(self._product, self._inverse, monitor)):
                return reason
            if monitor.iterations == before:
                raise SolveError(Stop.BREAKDOWN, f"{self.settings.method} broke down; try 'gmres' or 'lu'")
        return None

    def _refine(self, monitor: Monitor) -> Stop:
        backend, correction = monitor.backend, monitor.backend.empty(monitor.x.size)
        for step in range(REFINEMENT_STEPS):
            combine(backend, monitor.x, 1.0, monitor.x, 1.0, self._inverse.apply(monitor.residual, correction))
            if reason := monitor.verdict(settled=step > 0):
                return reason
        raise SolveError(
            Stop.SINGULAR,
            f"the matrix is singular to working precision: its factors leave a relative residual of "
            f"{monitor.relative_residual:.1e}",
        )
