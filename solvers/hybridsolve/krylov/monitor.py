"""When to stop. The methods trust their recurrences; the monitor checks them against the true residual."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, divide, multiply, noise, norm
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix

Progress: TypeAlias = Callable[[str], None]
"""Told how far the work is."""

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)
FLOOR_SHARE = 0.02
"""A recurrence runs until it is this far under the rounding floor; further steps change nothing."""
FLOOR_ALLOWANCE = 8.0
"""A true residual within this many floors is rounding: the backward error is a few units in the last place."""
LARGEST_ROUNDING_RESIDUAL = 1e-2
"""Above this relative residual, rounding has left no trustworthy digit."""
FLOOR_REFRESH = 10.0
DISTURBANCE = 100.0
"""The residual, beside the first, of noise that a multigrid solve removes at almost no cost."""
DISTURBANCE_REDUCTION, PROBE_REDUCTION = 1e-5, 1e-3
"""Until CG meets negative curvature, the residual's part along a negative eigenvector never shrinks. A random residual
of n unknowns has about n^-1/2 of its length there; once it has fallen to this share of that, there is none. A
disturbance needs the smaller share, because the matrix has damped its part along a barely negative eigenvector."""


class Monitor:
    """Follows one solve of A x = b, and updates `residual` and `relative_residual` in `verdict`.

    The goal is relative to the smaller of b and the first residual. Prescribed values times a large penalty inflate
    b, and a start that already has those values takes them out of the measure.
    """

    def __init__(self, matrix: BlockMatrix, b: Array, x: Array, rtol: float, progress: Progress | None) -> None:
        self.matrix, self.backend, self.b, self.x = matrix, matrix.backend, b, x
        self.iterations = self.limit = 0
        self.abandon: Callable[[int, float], bool] = lambda done, to_come: False
        """Is told the steps so far and those that their rate predicts, and may end the iteration."""
        self.residual = matrix.residual(b, x, self.backend.empty(b.size))
        self._progress, self._rtol = progress, rtol
        self._b_norm, self._true_norm = norm(self.backend, b), norm(self.backend, self.residual)
        self._goal = rtol * min(self._b_norm, self._true_norm)
        self._floor, self._floor_found_at = 0.0, math.inf
        self._undisturbed = math.inf
        self.history = [self.relative_residual]

    @property
    def relative_residual(self) -> float:
        return self._true_norm / self._b_norm

    def is_done(self, estimate: float, x_is_current: bool = True) -> bool:
        """Count one iteration, whose recurrence puts the residual's norm at `estimate`."""
        self.iterations += 1
        if not math.isfinite(estimate):
            raise SolveError(Stop.BREAKDOWN, f"the residual is not finite after {self.iterations} iterations")
        self.history.append(estimate / self._b_norm)
        if self._progress:
            self._progress(f"iteration {self.iterations}, residual {self.history[-1]:.1e}")
        if x_is_current and estimate * FLOOR_REFRESH < self._floor_found_at:
            self._floor, self._floor_found_at = self._rounding_floor(), estimate
        if self.is_small(estimate):
            return True
        fallen = math.log(self.history[0] / self.history[-1])
        missing = math.log(estimate / max(self._goal, self._floor, TINY))
        if self.abandon(self.iterations, self.iterations * missing / fallen if fallen > 0 else math.inf):
            self.limit = self.iterations
        return self.iterations >= self.limit

    def is_small(self, estimate: float) -> bool:
        return estimate <= max(self._goal, min(FLOOR_SHARE * self._floor, self._undisturbed))

    def reached_goal(self) -> Stop | None:
        """Judge the residual as it was last computed."""
        return Stop.CONVERGED if self._true_norm <= self._goal else None

    def verdict(self, settled: bool = True) -> Stop | None:
        """Recompute the residual; return why x is an answer, or None if it is not one yet.

        The rounding limit counts only once a method has `settled`, that is, has nothing left to gain.
        """
        self._true_norm = norm(self.backend, self.matrix.residual(self.b, self.x, self.residual))
        if reason := self.reached_goal():
            return reason
        if not self.is_rounding() or not settled:
            return None
        if self.relative_residual > max(LARGEST_ROUNDING_RESIDUAL, self._rtol):
            raise SolveError(
                Stop.SINGULAR,
                f"the matrix is singular to working precision: rounding holds the relative residual at "
                f"{self.relative_residual:.1e}",
            )
        return Stop.CONVERGED if self.relative_residual <= self._rtol else Stop.ROUNDING_LIMIT

    def failure(self, method: str, preconditioner: str) -> SolveError:
        """Return the error of an iteration that has run out of steps."""
        error = SolveError(
            Stop.MAX_ITERATIONS,
            f"{method} with preconditioner '{preconditioner}' did not converge: the relative residual is "
            f"{self.relative_residual:.1e} after {self.iterations} iterations",
        )
        error.history = self.history
        return error

    def is_rounding(self) -> bool:
        """Say whether the last recomputed residual is what rounding x alone would leave."""
        self._floor = self._rounding_floor()
        return self._true_norm <= FLOOR_ALLOWANCE * self._floor

    def disturb(self) -> None:
        """Add noise to x that gives the residual a part along every eigenvector.

        The recurrence may then run on under the rounding floor until that is gone, which saves a second solve.
        """
        backend, change, size = self.backend, noise(self.backend, self.x.size), DISTURBANCE * self._true_norm
        self._undisturbed = size * DISTURBANCE_REDUCTION / math.sqrt(self.x.size)
        divide(backend, change, change, self.matrix.row_sums)
        length = norm(backend, self.matrix.apply(change, self.residual))
        combine(backend, self.x, 1.0, self.x, size / (length or math.inf), change)
        self.verdict(settled=False)

    def has_removed_disturbance(self) -> bool:
        return min(self.history) <= self._undisturbed / self._b_norm < math.inf

    def _rounding_floor(self) -> float:
        """Estimate eps || |A| |x| ||, which is what rounding x alone adds to the residual."""
        weighted = multiply(self.backend, self.backend.empty(self.x.size), self.matrix.row_sums, self.x)
        return EPSILON * norm(self.backend, weighted)
