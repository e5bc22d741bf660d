"""Setting one method up for a matrix, and running it to a verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, multiply, noise, norm
from hybridsolve.direct.factors import Factor, factorize
from hybridsolve.direct.schur import Substructures, schur
from hybridsolve.errors import SolveError, Stop
from hybridsolve.krylov.bicgstab import bicgstab
from hybridsolve.krylov.cg import cg
from hybridsolve.krylov.equilibration import Equilibrated, EquilibratedInverse
from hybridsolve.krylov.gmres import gmres
from hybridsolve.krylov.minres import minres
from hybridsolve.krylov.monitor import EPSILON, Matrix, Monitor, Progress
from hybridsolve.krylov.refinement import Forces, refine, typical_forces
from hybridsolve.krylov.saddle_point import BlockPreconditioner, Krylov, SaddleIterate, SaddlePoint
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.condensed import Condensed, base_of, is_condensed, stiffness_ratio
from hybridsolve.matrices.formats import stored_as
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.updated import sparse_part, with_update_of
from hybridsolve.settings import DIRECT_METHODS, Settings
from hybridsolve.solution import Solution
from hybridsolve.solving.preconditioning import petsc_solver, preconditioner
from hybridsolve.solving.structure import Structure

ITERATIONS: dict[str, Callable[[Operator, Operator, Monitor], bool]] = {
    "cg": cg,
    "gmres": gmres,
    "bicgstab": bicgstab,
    "schur": schur,
}
SADDLE_ITERATIONS: dict[str, Krylov] = {"cg": minres, "gmres": gmres, "bicgstab": bicgstab}
"""For a `Condensed` matrix. Its saddle-point form is indefinite, so MINRES stands in for CG."""
SUBSTITUTIONS = 60


class Solver:
    """A matrix with its factor or preconditioner, built once for any number of right-hand sides.

    `settings` leave nothing to `auto` but the ordering. A factor leaves `reserved_bytes` of memory to the caller.
    `abandon` goes to each solve's `Monitor`. While `unproven` holds, iterations also test for definiteness.
    """

    def __init__(
        self,
        matrix: BlockMatrix,
        settings: Settings,
        structure: Structure,
        progress: Progress | None,
        reserved_bytes: int,
        abandon: Callable[[int, float], bool],
        unproven: bool,
    ) -> None:
        self.matrix, self.settings, self.unproven = matrix, settings, unproven
        self._structure, self._progress, self._abandon = structure, progress, abandon
        self.factor: Factor | None = None
        self._petsc = petsc_solver(matrix, settings, structure, progress) if settings.method == "petsc" else None
        self._product: Operator = matrix
        self._inverse: Operator
        factoring = settings.ordering, structure.coordinates, structure.row_groups, reserved_bytes, progress
        if settings.method in DIRECT_METHODS:
            self._inverse = self.factor = factorize(matrix, settings.method, *factoring)
        elif not self._petsc:
            self._inverse = preconditioner(matrix, settings, structure, definite=settings.method in ("cg", "schur"))
            if not getattr(self._inverse, "is_rounded", False):
                self.settings = replace(settings, precision="double")
            if isinstance(sparse := sparse_part(matrix), Condensed) and settings.method in SADDLE_ITERATIONS:
                product = with_update_of(matrix, stored_as(sparse.base, settings.format))
                self._product = saddle = SaddlePoint(sparse, product)
                self._inverse = BlockPreconditioner(saddle, self._inverse, triangular=settings.method != "cg")
            else:
                self._product = with_update_of(matrix, stored_as(sparse, settings.format))
        if settings.method == "schur":
            self._inverse = parts = Substructures(matrix, self._inverse, *factoring)
            self.factor = parts.factor
        if self.factor:
            self.settings = replace(settings, ordering=self.factor.plan.ordering)

    def approximate(self, residual: Array, reduction: float) -> Solution:
        """Return a correction that lowers a residual to about this share, for a caller that refines."""
        backend = self.matrix.backend
        if not norm(backend, residual):
            return self._solution(backend.zeros(residual.size), Stop.CONVERGED, 0, 0.0, (), 0.0)
        monitor = self._monitor(residual, backend.zeros(residual.size), reduction)
        change = self._correct(monitor, residual, reduction, False)[0]
        return self._solution(change, Stop.ROUNDING_LIMIT, monitor.iterations, 1.0, monitor.history, 1.0)

    def first_changes(self, loads: Sequence[Array], start: Array | None) -> list[Array]:
        """Return what the factor adds to `start` for each load, all in one pass. `solve` takes one as `change`."""
        backend, block = self.matrix.backend, np.array([download(load) for load in loads], np.float64)
        if start is not None:
            block -= download(self.matrix.apply(start, backend.empty(start.size)))
        return list(download(self._inverse.apply(backend.upload(block.T), backend.empty(block.T.shape))).T)

    def solve(
        self, b: Array, start: Array | None, change: Array | None, forces: Forces | None, imposed: Array | None
    ) -> Solution:
        """Return the solution for device vectors `b` and `start`, or raise `SolveError`."""
        backend, rounded = self.matrix.backend, self._structure.rounded
        if not 0 < norm(backend, b) < math.inf:
            if download(b).any():
                raise SolveError(Stop.BREAKDOWN, "the right-hand side's norm is beyond double precision; rescale it")
            return self._solution(backend.zeros(b.size), Stop.CONVERGED, 0, 0.0, (), 0.0)
        if not rounded:
            forces = typical_forces(self.matrix, b)
        elif self.settings.method in DIRECT_METHODS:  # it ends at the rounding limit in any case
            forces = None
        if self._petsc:
            return self._petsc.solve(b, start, rounded, forces)
        x = backend.zeros(b.size) if start is None else start.copy()
        monitor = self._monitor(b, x, self.settings.rtol)
        if monitor.reached_goal():
            forces = None
        elif self.settings.method in ITERATIONS:
            if self.unproven:
                monitor.disturb()
            self._iterate(monitor, self._product, self._inverse, imposed)
            self.unproven &= not monitor.has_removed_disturbance()
        else:
            self._substitute(monitor, change)
        compensated = None if rounded else self.matrix.compensated_residual
        reason = refine(monitor, partial(self._correct, monitor), compensated, forces)
        # Both a disturbance and the rounding of stiff constraints' forces leave more than rounding in the placeholders.
        if self._structure.unproven or is_condensed(self.matrix):
            self._structure.project(x)
        return self._solution(x, reason, monitor.iterations, monitor.relative_residual, monitor.history, monitor.error)

    def release(self) -> None:
        """Free the preconditioner, which the traceback of a failed solve would keep alive."""
        self._product = self._inverse = self.matrix

    def _monitor(self, b: Array, x: Array, rtol: float) -> Monitor:
        monitor = Monitor(self.matrix, b, x, rtol, self._progress)
        monitor.limit, monitor.abandon = self.settings.max_iterations or 0, self._abandon
        monitor.amplification = stiffness_ratio(self.matrix)
        return monitor

    def _correct(self, monitor: Monitor, residual: Array, reduction: float, equilibrate: bool) -> tuple[Array, float]:
        matrix, settings = self.matrix, self.settings
        if self._petsc:
            return self._petsc.correct(monitor, residual, reduction)
        if settings.method not in ITERATIONS:  # a factor errs on a correction as it did on the answer
            change = self._inverse.apply(residual, matrix.backend.empty(residual.size))
            return change, norm(matrix.backend, change) / (norm(matrix.backend, monitor.x) or math.inf)
        measured: Matrix = matrix
        product, inverse = self._product, self._inverse
        # CG's steps do not depend on the rows' scale, and a saddle-point form has its own.
        if equilibrate and settings.method in ("gmres", "bicgstab") and not isinstance(product, SaddlePoint):
            measured = product = scaled = Equilibrated(matrix)
            residual = scaled.scaled(residual)
            inverse = inverse if settings.preconditioner == "none" else EquilibratedInverse(matrix, inverse)
        with monitor.correction(measured, residual, reduction) as inner:
            self._iterate(inner, product, inverse)
        return inner.x, inner.error

    def _solution(
        self, x: Array, reason: Stop, iterations: int, residual: float, history: Sequence[float], error: float
    ) -> Solution:
        plan = self.factor.plan if self.factor else None
        inertia = self.factor.inertia if self.factor and self.settings.method == "ldlt" else None
        run = self.settings, self.matrix.backend.name, history
        return Solution(x, reason, iterations, residual, *run, plan, inertia, error=error)

    def _iterate(self, monitor: Monitor, product: Operator, inverse: Operator, imposed: Array | None = None) -> None:
        """Run the iteration, restarting it from the true residual whenever it returns too early."""
        settings = self.settings
        improve = partial(ITERATIONS[settings.method], product, inverse, monitor)
        if isinstance(product, SaddlePoint):
            improve = partial(
                SaddleIterate(product, monitor, imposed).improve, SADDLE_ITERATIONS[settings.method], inverse
            )
        while monitor.iterations < monitor.limit:
            before = monitor.iterations
            if isinstance(base := base_of(self.matrix), MatrixFree):
                base.expect(monitor.residual_norm)
            if monitor.verdict(settled=improve()):
                return
            if monitor.iterations == before:
                raise SolveError(Stop.BREAKDOWN, f"{settings.method} broke down; try 'gmres' or 'lu'")
        raise monitor.failure(settings.method, settings.preconditioner)

    def _substitute(self, monitor: Monitor, change: Array | None) -> None:
        """Solve by the factor, and correct x until the backward error is rounding, or stops falling."""
        backend = monitor.backend
        for step in range(SUBSTITUTIONS):
            if step or change is None:
                change = self._inverse.apply(monitor.residual, backend.empty(monitor.x.size))
            combine(backend, monitor.x, 1.0, monitor.x, 1.0, change := backend.upload(change))
            before, passed = monitor.relative_residual, monitor.verdict(settled=step > 0)
            stalled = step > 0 and not monitor.relative_residual < 0.9 * before
            if passed and (stalled or monitor.is_rounding()):
                if not self._structure.rounded:
                    left = norm(backend, change) / norm(backend, monitor.x) if step else 0.0
                    monitor.error = max(monitor.error, left or self._rounding_error)
                return
            if stalled:
                break
        raise SolveError(
            Stop.SINGULAR,
            f"the matrix is singular to working precision: its factors leave a relative residual of "
            f"{monitor.relative_residual:.1e}",
        )

    @cached_property
    def _rounding_error(self) -> float:
        """The relative error that a residual of rounding noise stands for."""
        backend, size = self.matrix.backend, self.matrix.shape[0]
        random = noise(backend, size)
        residual = multiply(backend, backend.empty(size), random, self.matrix.row_sums)
        return EPSILON * norm(backend, self._inverse.apply(residual, backend.empty(size))) / norm(backend, random)
