"""Setting a solve up, what `auto` chooses, and running it to a verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, norm
from hybridsolve.direct.superlu import SuperLU, factorization_work
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.bicgstab import bicgstab
from hybridsolve.krylov.cg import cg
from hybridsolve.krylov.gmres import gmres
from hybridsolve.krylov.monitor import Monitor, Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.preconditioners.jacobi import Identity, Jacobi
from hybridsolve.preconditioners.multigrid import CoarseSpace, multigrid
from hybridsolve.settings import Settings

KRYLOV_METHODS = {"cg": cg, "gmres": gmres, "bicgstab": bicgstab}

SMALL_UNKNOWNS, SMALL_WORK = 50_000, 1e9
AFFORDABLE_WORK = 4e11
"""About two minutes of SuperLU."""
PATIENCE = 150
"""Iterations after which `auto` turns to a factorisation, if one is affordable."""
MULTIGRID_ITERATIONS = 5_000
REFINEMENT_STEPS = 5


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What the caller knows about the matrix. The callables run only if a preconditioner needs them.

    `near_null` gives (unknown, vector) low-energy modes of the matrix. `coarse_spaces` gives nested subspaces, and
    those modes on the last. `defeats_aggregation` says that there are low-energy modes beyond these.
    """

    symmetric: bool
    near_null: Callable[[], Array | None] = lambda: None
    coarse_spaces: Callable[[], tuple[Sequence[CoarseSpace], Array]] | None = None
    defeats_aggregation: bool = False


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

    def __init__(self, matrix: BlockMatrix, settings: Settings, structure: Structure) -> None:
        check_settings(settings, structure.symmetric, structure.coarse_spaces is not None)
        self.matrix, self._structure = matrix, structure
        self._free_choice = settings.method == "auto" and settings.preconditioner == "auto"
        self._may_switch = self._free_choice and settings.max_iterations is None
        self._row_sums = matrix.absolute_row_sums()
        self._set_up(settings, self._free_choice and self._prefers_factor())

    def solve(self, b: Array, start: Array | None = None, progress: Progress | None = None) -> Solution:
        """Return the solution for device vectors `b` and `start`, or raise `SolveError`."""
        backend = self.matrix.backend
        if not 0 < norm(backend, b) < math.inf:
            if download(b).any():
                raise SolveError(Stop.BREAKDOWN, "the right-hand side's norm is beyond double precision; rescale it")
            return Solution(backend.zeros(b.size), Stop.CONVERGED, 0, 0.0, self.settings)
        x = backend.zeros(b.size) if start is None else start.copy()
        monitor = Monitor(self.matrix, self._row_sums, b, x, self.settings.rtol, progress)
        reason = monitor.verdict(settled=False)
        if self.settings.method in KRYLOV_METHODS:
            if self._may_switch:
                reason = reason or self._iterate(monitor, PATIENCE)
                if not reason and self._work <= AFFORDABLE_WORK:
                    self._set_up(self.settings, factor=True)
                    return self.solve(b, start, progress)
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
            settings = replace(settings, method="cholesky" if structure.symmetric else "lu", max_iterations=None)
        elif settings.method == "auto":
            settings = replace(settings, method="cg" if structure.symmetric else "gmres")
        if settings.format == "auto":
            settings = replace(settings, format="csr" if matrix.block == (1, 1) else "bsr")
        self._inverse: Operator
        if settings.method not in KRYLOV_METHODS:
            self.settings = replace(settings, preconditioner="none")
            self._inverse = SuperLU(matrix, definite=settings.method == "cholesky")
            return
        if settings.preconditioner == "auto":
            settings = replace(settings, preconditioner="multilevel" if structure.coarse_spaces else "amg")
        if settings.max_iterations is None:
            cycles = settings.preconditioner in ("amg", "multilevel")
            settings = replace(settings, max_iterations=MULTIGRID_ITERATIONS if cycles else 1000 + 10 * matrix.shape[0])
        self.settings = settings
        self._inverse = self._preconditioner()
        as_csr = settings.format == "csr" and matrix.block != (1, 1)
        self._product = BlockMatrix.from_scipy(matrix.backend, matrix.to_scipy()) if as_csr else matrix

    def _preconditioner(self) -> Operator:
        matrix, structure, name = self.matrix, self._structure, self.settings.preconditioner
        if name == "none":
            return Identity(matrix.backend)
        definite = self.settings.method == "cg"
        if name in ("jacobi", "block_jacobi"):
            return Jacobi(matrix, definite, pointwise=name == "jacobi")
        if name == "amg" or not structure.coarse_spaces:
            return multigrid(matrix, definite, structure.near_null())

        def factor(coarse: BlockMatrix) -> Operator | None:
            wanted = structure.defeats_aggregation and factorization_work(coarse) <= AFFORDABLE_WORK
            return SuperLU(coarse, definite) if wanted else None

        spaces, near_null = structure.coarse_spaces()
        return multigrid(matrix, definite, near_null, spaces, factor)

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


def check_settings(settings: Settings, symmetric: bool, has_coarse_spaces: bool) -> None:
    """Refuse a combination that cannot work, with the reason."""
    if settings.method in ("cg", "cholesky") and not symmetric:
        raise SettingsError(
            f"method '{settings.method}' needs a symmetric matrix, and this one is not; choose gmres, bicgstab or lu"
        )
    if settings.method in ("cholesky", "lu") and settings.preconditioner not in ("auto", "none"):
        raise SettingsError(f"method '{settings.method}' is direct and takes no preconditioner; leave that out")
    if settings.preconditioner == "multilevel" and not has_coarse_spaces:
        raise SettingsError("preconditioner 'multilevel' needs coarse spaces; give prolongations, or choose 'amg'")
