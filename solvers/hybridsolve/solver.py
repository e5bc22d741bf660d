"""Setting a solve up, what `auto` chooses, and running it to a verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, noise, norm
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.superlu import SuperLU, factorization_work
from hybridsolve.errors import SolveError, Stop
from hybridsolve.inverses import AFFORDABLE_WORK, Structure, band_factor, check_settings, preconditioner
from hybridsolve.krylov.bicgstab import bicgstab
from hybridsolve.krylov.cg import cg
from hybridsolve.krylov.gmres import gmres
from hybridsolve.krylov.monitor import Monitor, Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.formats import best_format, stored_as
from hybridsolve.settings import Method, Settings

KRYLOV_METHODS = {"cg": cg, "gmres": gmres, "bicgstab": bicgstab}

SMALL_UNKNOWNS, SMALL_WORK = 50_000, 1e9
PATIENCE = 150
"""Iterations after which `auto` turns to a factorisation, if one is affordable."""
MULTIGRID_ITERATIONS = 5_000
REFINEMENT_STEPS = 5
REFINEMENT_VECTORS = 8
DISTURBANCE = 100.0
"""The residual, beside b's, of noise that a multigrid solve removes at almost no cost."""
DISTURBANCE_REDUCTION, PROBE_REDUCTION = 1e-5, 1e-3
"""Until CG meets negative curvature, the residual's part along a negative eigenvector never shrinks. A random residual
of n unknowns has about n^-1/2 of its length there; once it has fallen to this share of that, there is none. A
disturbance needs the smaller share, because the matrix has damped its part along a barely negative eigenvector."""


@dataclass(frozen=True, eq=False)
class Solution:
    """`residual` is the recomputed ||b - A x|| / ||b||; `settings` hold what `auto` chose.

    `history` is the method's own estimate of that residual, at the start and after each iteration.
    """

    x: Array
    reason: Stop
    iterations: int
    residual: float
    settings: Settings
    device: str
    history: Sequence[float] = ()


def worst(solutions: Iterable[Solution]) -> Solution:
    """Return the one of largest residual, with the most iterations of any, and the last settings."""
    solutions = list(solutions)
    iterations, settings = max(solution.iterations for solution in solutions), solutions[-1].settings
    return replace(max(solutions, key=lambda solution: solution.residual), iterations=iterations, settings=settings)


class Solver:
    """A matrix with its factor or preconditioner, built once for any number of right-hand sides."""

    def __init__(
        self, matrix: BlockMatrix, settings: Settings, structure: Structure, progress: Progress | None = None
    ) -> None:
        check_settings(settings, structure.symmetric, bool(structure.coarse_spaces), bool(structure.coordinates))
        self.matrix, self._asked, self._structure, self._progress = matrix, settings, structure, progress
        self._free_choice = settings.method == "auto" and settings.preconditioner == "auto"
        self._may_switch = self._free_choice and settings.max_iterations is None
        self._definite, self._unproven = structure.symmetric, structure.unproven
        try:
            self._set_up(self._free_choice and self._prefers_factor())
        except SolveError as error:
            self._recover(error)
        if not (self.settings.method == "cg" and self.settings.preconditioner == "multilevel"):
            self._prove_definite()

    def solve(self, b: Array, start: Array | None = None) -> Solution:
        """Return the solution for device vectors `b` and `start`, or raise `SolveError`."""
        try:
            solution = self._solve(b, start)
        except SolveError as error:
            self._recover(error)
            solution = self._solve(b, start)
        self._prove_definite()
        return solution

    def _solve(self, b: Array, start: Array | None) -> Solution:
        backend = self.matrix.backend
        if not 0 < norm(backend, b) < math.inf:
            if download(b).any():
                raise SolveError(Stop.BREAKDOWN, "the right-hand side's norm is beyond double precision; rescale it")
            return Solution(backend.zeros(b.size), Stop.CONVERGED, 0, 0.0, self.settings, backend.name)
        x = backend.zeros(b.size) if start is None else start.copy()
        monitor = Monitor(self.matrix, b, x, self.settings.rtol, self._progress)
        reason = monitor.verdict(settled=False)
        if not reason and self.settings.method in KRYLOV_METHODS:
            disturbance = DISTURBANCE * monitor.relative_residual * self._unproven
            if disturbance:
                monitor.disturb(disturbance)
            if self._may_switch and not (reason := self._iterate(monitor, PATIENCE)) and self._work <= AFFORDABLE_WORK:
                self._set_up(factor=True)
                return self._solve(b, start)
            reason = reason or self._iterate(monitor, self.settings.max_iterations or 0)
            self._unproven &= min(monitor.history) > disturbance * DISTURBANCE_REDUCTION / math.sqrt(b.size)
        elif not reason:
            reason = self._refine(monitor)
        if not reason:
            error = SolveError(
                Stop.MAX_ITERATIONS,
                f"{self.settings.method} with preconditioner '{self.settings.preconditioner}' did not converge: the "
                f"relative residual is {monitor.relative_residual:.1e} after {monitor.iterations} iterations",
            )
            error.history = monitor.history
            raise error
        if self._structure.unproven:
            self._structure.project(x)
        return Solution(
            x, reason, monitor.iterations, monitor.relative_residual, self.settings, backend.name, monitor.history
        )

    def _recover(self, error: SolveError) -> None:
        """Set up again for a matrix that turned out indefinite, if that is allowed; else raise the error."""
        allowed = self._definite and self._structure.may_be_indefinite and self._free_choice
        if error.reason is not Stop.INDEFINITE or not allowed:
            raise error
        self._definite = False
        self._set_up(factor=self._work <= AFFORDABLE_WORK)

    def _prove_definite(self) -> None:
        """Raise unless the symmetric part is definite: solve for random loads by Cholesky or by CG."""
        if self._unproven:
            matrix, structure = self.matrix, replace(self._structure, symmetric=True, unproven=False)
            if not self._structure.symmetric:
                matrix = matrix.symmetric_part()
            probe = Solver(matrix, Settings(rtol=PROBE_REDUCTION / math.sqrt(matrix.shape[0])), structure)
            probe.solve(structure.project(noise(matrix.backend, matrix.shape[0])))
            self._unproven = False

    @cached_property
    def _work(self) -> float:
        return factorization_work(self.matrix)

    def _prefers_factor(self) -> bool:
        if self._structure.defeats_aggregation:
            return self._work <= AFFORDABLE_WORK
        small = self.matrix.backend.name == "cpu" and self.matrix.shape[0] <= SMALL_UNKNOWNS
        return small and self._work <= SMALL_WORK

    def _set_up(self, factor: bool) -> None:
        matrix, structure, settings = self.matrix, self._structure, self._asked
        if factor:
            general: Method = "cholesky" if self._definite else "lu"
            banded = settings.ordering != "auto" and self._definite
            ordering = settings.ordering if banded else "auto"
            settings = replace(
                settings, method="band_cholesky" if banded else general, ordering=ordering, max_iterations=None
            )
        elif settings.method == "auto":
            settings = replace(settings, method="cg" if self._definite else "gmres")
        if settings.method in KRYLOV_METHODS and settings.preconditioner == "auto":
            settings = replace(settings, preconditioner=structure.best_preconditioner)
        cycles = settings.preconditioner in ("amg", "multilevel")
        if settings.format == "auto":
            settings = replace(settings, format=best_format(matrix, settings.method in KRYLOV_METHODS and not cycles))
        self._unproven &= settings.method not in ("cholesky", "band_cholesky")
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
        if settings.max_iterations is None:
            settings = replace(settings, max_iterations=MULTIGRID_ITERATIONS if cycles else 1000 + 10 * matrix.shape[0])
        self.settings, self._product = settings, stored_as(matrix, settings.format)
        self._inverse = preconditioner(matrix, settings, structure, definite=settings.method == "cg")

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
