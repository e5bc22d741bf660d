"""Solving by the planner's first plan, and by its later ones if that fails."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from hybridsolve.auto.plans import COLUMNS_AT_ONCE, Plan, Planner, with_coarse_factor
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import noise
from hybridsolve.errors import SolveError, Stop
from hybridsolve.krylov.monitor import PROBE_REDUCTION, Progress
from hybridsolve.krylov.refinement import Forces
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.condensed import is_condensed, unconstrained
from hybridsolve.settings import CHOLESKY_METHODS, DIRECT_METHODS, Method, Settings
from hybridsolve.solution import Solution
from hybridsolve.solving.linear import Solver
from hybridsolve.solving.structure import Structure, check_settings

NEXT_FACTOR: dict[tuple[Method, Stop], Method] = {("cholesky", Stop.INDEFINITE): "ldlt", ("ldlt", Stop.BREAKDOWN): "lu"}


class AutoSolver:
    """Solves for any number of right-hand sides, and replaces its `Solver` when that fails and a later plan may not.

    `loads` is how many `auto` should expect. With `stiffening`, the diagonal is raised by that share, for a caller that
    wants corrections from a matrix that rounding has made singular.
    """

    def __init__(
        self,
        matrix: BlockMatrix,
        settings: Settings,
        structure: Structure,
        progress: Progress | None = None,
        loads: int = 1,
        stiffening: float = 0.0,
    ) -> None:
        check_settings(settings, structure.symmetric, bool(structure.coarse_spaces), bool(structure.coordinates))
        if stiffening:
            matrix, structure = matrix.stiffened(stiffening), structure.stiffened(matrix, stiffening)
            if settings.format == "matrix_free":  # that has assembled it
                settings = replace(settings, format="bsr")
        self.matrix, self._structure, self._progress = matrix, with_coarse_factor(structure, matrix.shape[0]), progress
        self._planner = Planner(matrix, settings, structure, loads)
        self._set_up(self._planner.first(), structure.unproven)
        by_disturbance = self.settings.method == "cg" and self.settings.preconditioner == "multilevel"
        if not by_disturbance or is_condensed(matrix):
            self._prove_definite()

    def solve(self, b: Array, start: Array | None = None) -> Solution:
        """Return the solution for device vectors `b` and `start`, or raise `SolveError`."""
        return next(self.solve_each([b], start))

    def solve_each(
        self,
        loads: Sequence[Array],
        start: Array | None = None,
        forces: Sequence[Forces | None] = (),
        imposed: Sequence[Array | None] = (),
    ) -> Iterator[Solution]:
        """Yield the solution for each vector, which may be on the host. A factor takes many in one pass.

        For a `Condensed` matrix, `imposed` has the device vector g of each load that is of the form f + C^T g.
        """
        changes: list[Array] = []
        for index, (load, *known) in enumerate(zip_longest(loads, forces, imposed)):
            if not changes and index + 1 < len(loads) and self.settings.method in DIRECT_METHODS:
                changes = self._solver.first_changes(loads[index : index + COLUMNS_AT_ONCE], start)
            b, solution = self.matrix.backend.upload(load, np.float64), None
            while not solution:
                solution = self._attempt(self._solver.solve, b, start, changes.pop(0) if changes else None, *known)
            self._prove_definite()
            yield solution

    def approximate(self, residual: Array, reduction: float) -> Solution:
        """Return a correction that lowers a residual to about this share, for a caller that refines."""
        return self._attempt(self._solver.approximate, residual, reduction) or self.approximate(residual, reduction)

    def _attempt(self, solve: Callable[..., Solution], *arguments: object) -> Solution | None:
        """Return None if the solve failed, and the next plan has been set up."""
        try:
            return replace(solve(*arguments), why=self._why)
        except SolveError as error:
            plan = self._planner.fallback(self.settings, error)
            self._solver.release()
            self._set_up(plan, self._solver.unproven)
        return None

    def _set_up(self, plan: Plan, unproven: bool) -> None:
        planner, unproven = self._planner, unproven and plan.settings.method not in CHOLESKY_METHODS
        room = planner.use.reserved_bytes
        try:
            solver = Solver(
                self.matrix, plan.settings, self._structure, self._progress, room, planner.abandons, unproven
            )
        except SolveError as error:
            return self._set_up(planner.fallback(plan.settings, error), unproven)
        self._solver, self.settings, self.factor, self._why = solver, solver.settings, solver.factor, plan.why

    def _prove_definite(self) -> None:
        """Raise unless the symmetric part is definite: solve for random loads by Cholesky or by CG.

        Of a `Condensed` matrix this asks it of the base, as its iterations do.
        """
        if self._solver.unproven:
            matrix, structure = (
                unconstrained(self.matrix),
                replace(self._structure, symmetric=True, unproven=False, rounded=True),
            )
            if not self._structure.symmetric:
                matrix = matrix.symmetric_part()
            probe = AutoSolver(matrix, Settings(rtol=PROBE_REDUCTION / math.sqrt(matrix.shape[0])), structure)
            probe.solve(structure.project(noise(matrix.backend, matrix.shape[0])))
            self._solver.unproven = False


def first_factor(matrix: BlockMatrix, settings: Settings, structure: Structure) -> AutoSolver:
    """Factor by the method that the settings name or, if the matrix does not allow that, by a more general one."""
    while True:
        try:
            return AutoSolver(matrix, settings, structure)
        except SolveError as error:
            if (settings.method, error.reason) not in NEXT_FACTOR:
                raise
            settings = replace(settings, method=NEXT_FACTOR[settings.method, error.reason])
