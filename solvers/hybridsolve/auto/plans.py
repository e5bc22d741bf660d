"""The plan with which a linear solve starts, and the plans that it falls back on."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from hybridsolve.auto.costs import Costs, Use
from hybridsolve.direct.factors import factorize
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.condensed import base_of, is_condensed
from hybridsolve.matrices.formats import best_format
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.updated import Updated
from hybridsolve.settings import DIRECT_METHODS, KRYLOV_METHODS, Method, Settings
from hybridsolve.solving.structure import Structure

TYPICAL_STEPS, SADDLE_STEPS, POOR_STEPS = 20, 45, 1_000
"""What `auto` expects of multigrid: usually, in a saddle-point form, and on a matrix that defeats aggregation."""
PATIENCE = 40
"""From this iteration on, `auto` turns to a factorisation once that is cheaper than the steps still to come."""
FORESIGHT = 4
"""Those count as at most this many times the steps so far."""
CHECKED_UNKNOWN = 3e-7
"""A caller that refines does so more readily after a factor, at about these seconds for each unknown."""
MULTIGRID_ITERATIONS = 5_000
WORK_VECTORS, COLUMNS_AT_ONCE = 8, 32
SPARED_VECTORS = 70
"""A coarse factor leaves room for GMRES."""
ROUNDED_ENTRIES = {"cpu": 4_000_000, "gpu": 20_000_000}
"""A smaller matrix lies mostly in the cache, so single precision would gain less than its copies cost."""
STIFFENINGS = 1e-14, 1e-12, 1e-10
NOT_DEFINITE = "the matrix is not positive definite"
ROUNDING_FAILURES = Stop.SINGULAR, Stop.INDEFINITE, Stop.BREAKDOWN

Outcome = TypeVar("Outcome")


class Plan(NamedTuple):
    """Settings that a `Solver` can take, and the reason for them if `auto` chose the method."""

    settings: Settings
    why: str | None


class Planner:
    """Plans the solves of one matrix for so many `loads`. Only with no method or preconditioner named is it free."""

    def __init__(self, matrix: BlockMatrix, asked: Settings, structure: Structure, loads: int) -> None:
        self._matrix, self._asked, self._structure, self._loads = matrix, asked, structure, loads
        self._is_condensed = is_condensed(matrix)
        self._is_free = asked.method == "auto" and asked.preconditioner == "auto"
        self._is_free &= asked.format != "matrix_free" and asked.precision != "mixed"
        self._definite = structure.symmetric
        self._rounds = matrix.product_entries >= ROUNDED_ENTRIES[matrix.backend.name] or isinstance(
            base_of(matrix), MatrixFree
        )
        self._costs = Costs(matrix, asked.ordering, structure.coordinates, structure.row_groups)
        columns = min(loads, COLUMNS_AT_ONCE)
        reserved = 8 * matrix.shape[0] * (WORK_VECTORS + 5 * columns + loads)
        solves = 1 + -(-loads // columns)  # the first tries the factor out
        self.use = Use(solves, columns, reserved, 1 if structure.symmetric else 2)

    def first(self) -> Plan:
        if not self._is_free:
            return self._plan(self._asked.method, None)
        typical = SADDLE_STEPS if self._is_condensed else TYPICAL_STEPS
        steps = POOR_STEPS if self._structure.defeats_aggregation else typical
        solves = self._loads + (len(self._matrix.update.weights) if isinstance(self._matrix, Updated) else 0)
        checking = CHECKED_UNKNOWN * self._matrix.shape[0] * self._structure.rounded
        iterating, hopeful = self._costs.iterating(steps * solves), self._costs.guess(self.use) + checking
        method, factoring = self._factoring(iterating) if hopeful < iterating else (None, hopeful)
        if factoring >= iterating and (difficulty := self._structure.difficulty()) > 1:  # finding that out takes time
            iterating *= difficulty
            method, factoring = self._factoring(iterating) if hopeful < iterating else (None, hopeful)
        by_factor = f"{factoring:.2g} s{' or more' * (not method)} by a factor"
        if factoring == math.inf:
            by_factor = "no room for a factor"
        why = f"an estimated {iterating:.2g} s by iteration, and {by_factor}"
        return self._plan(method if method and factoring < iterating else "auto", why)

    def fallback(self, failed: Settings, error: SolveError) -> Plan:
        """Return the first of the later plans that may mend this failure, or raise it if there is none."""
        if failed.precision == "mixed" and self._asked.precision == "auto" and error.reason in ROUNDING_FAILURES:
            self._rounds = False
            return Plan(replace(failed, precision="double"), "single precision failed")
        for later in (self._if_indefinite, self._if_pivots_fail, self._if_stalled) if self._is_free else ():
            if plan := later(failed, error.reason):
                return plan
        raise error

    def abandons(self, steps: int, steps_to_come: float) -> bool:
        """Say whether an iteration should give way to a factorisation."""
        return (
            steps >= PATIENCE * (1 + self._is_condensed)
            and self._is_free
            and self._prefers_factor(min(steps_to_come, FORESIGHT * steps))
        )

    def _if_indefinite(self, failed: Settings, reason: Stop) -> Plan | None:
        if reason is Stop.INDEFINITE and self._definite and self._structure.may_be_indefinite:
            self._definite = False
            return self._plan("ldlt" if self._factoring()[1] < math.inf else "gmres", NOT_DEFINITE)
        return None

    def _if_pivots_fail(self, failed: Settings, reason: Stop) -> Plan | None:
        if reason is Stop.BREAKDOWN and failed.method == "ldlt":
            return self._plan("lu", f"{NOT_DEFINITE}, and needs its rows swapped")
        return None

    def _if_stalled(self, failed: Settings, reason: Stop) -> Plan | None:
        stalled = reason in (Stop.MAX_ITERATIONS, Stop.BREAKDOWN, Stop.SINGULAR) and failed.method not in DIRECT_METHODS
        if stalled and self._prefers_factor(math.inf):
            return self._plan(self._factoring()[0], f"{failed.method} with {failed.preconditioner} stalled")
        return None

    def _prefers_factor(self, steps: float) -> bool:
        return not self._asked.max_iterations and self._factor_seconds < steps * self._loads * self._costs.step

    @cached_property
    def _factor_seconds(self) -> float:
        return self._factoring()[1]

    def _factoring(self, to_beat: float = math.inf) -> tuple[Method, float]:
        if self._definite:
            return self._costs.definite(self.use, to_beat)
        return "ldlt" if self._structure.symmetric else "lu", self._costs.sparse(self.use, to_beat)

    def _plan(self, method: Method, why: str | None) -> Plan:
        matrix = self._matrix
        if method == "auto":  # on a saddle-point form, GMRES needs half the iterations, unless it must restart often
            has_cycle = self._asked.preconditioner in ("auto", "amg", "multilevel")
            method = "cg" if self._definite and not (self._is_condensed and has_cycle) else "gmres"
        settings = replace(self._asked, method=method)
        iterative = settings.method not in DIRECT_METHODS
        if not iterative:
            settings = replace(settings, preconditioner="none", max_iterations=None)
        elif settings.preconditioner == "auto":
            settings = replace(settings, preconditioner=self._structure.best_preconditioner)
        cycles = settings.preconditioner in ("amg", "multilevel")
        if settings.precision == "auto" or not iterative:
            rounds = self._rounds and cycles and settings.method in KRYLOV_METHODS
            settings = replace(settings, precision="mixed" if rounds else "double")
        if not iterative and isinstance(base_of(matrix), MatrixFree):
            settings = replace(settings, format="bsr")
        if settings.format == "auto":
            settings = replace(settings, format=best_format(base_of(matrix), iterative and not cycles))
        if iterative and settings.max_iterations is None:
            settings = replace(settings, max_iterations=MULTIGRID_ITERATIONS if cycles else 1000 + 10 * matrix.shape[0])
        return Plan(settings, why)


def with_coarse_factor(structure: Structure, unknowns: int) -> Structure:
    """Where aggregation would fail on the coarsest space, let multigrid factor its matrix, if that fits."""

    def factor(coarse: BlockMatrix, definite: bool) -> Operator | None:
        use = Use(0, reserved_bytes=8 * SPARED_VECTORS * unknowns, sides=2 - definite)
        fits = Costs(coarse, "auto", None).sparse(use) < math.inf
        try:
            return factorize(coarse, "cholesky" if definite else "lu") if fits else None
        except SolveError:  # a coarse basis may be dependent, and the iteration judges the matrix itself
            return None

    return replace(structure, coarse_solver=factor)


def least_stiffened(attempt: Callable[[float], Outcome]) -> Outcome:
    """Try ever larger shares of the diagonal, for a matrix that is definite, but not as it was rounded."""
    for share in STIFFENINGS[:-1]:
        try:
            return attempt(share)
        except SolveError as error:
            if error.reason not in ROUNDING_FAILURES:
                raise
    return attempt(STIFFENINGS[-1])
