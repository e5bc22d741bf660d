"""Preconditioned conjugate gradients.

Hestenes and Stiefel, "Methods of conjugate gradients for solving linear systems", 1952.
"""

import math
from collections.abc import Callable
from functools import partial

from hybridsolve.backend.vectors import Dots
from hybridsolve.errors import SolveError, Stop
from hybridsolve.krylov.monitor import Monitor
from hybridsolve.matrices.block import Operator

CURVATURE, SQUARE = 2, 3
"""Slots of the dot products. The first two take turns with the residual times its preconditioned form."""


def cg(matrix: Operator, preconditioner: Operator, monitor: Monitor) -> bool:
    """Improve `monitor.x` from `monitor.residual`; return whether the recurrence reached its goal."""
    backend, x, residual = monitor.backend, monitor.x, monitor.residual
    work, direction = backend.empty(x.size), backend.zeros(x.size)
    precondition: Callable[[], object] = partial(preconditioner.apply, residual, work)
    if getattr(preconditioner, "is_replayable", False):
        precondition = backend.replayable(precondition)
    dots, previous, turn = Dots(backend, x.size, 4), None, 0
    while True:  # the host waits for the device once in a step
        precondition()
        aligned = dots.take(turn, residual, work)
        dots.add_ratio(direction, work, 1.0, aligned, aligned if previous is None else previous, direction)
        curved = dots.take(CURVATURE, direction, matrix.apply(direction, work))
        dots.add_ratio(x, x, 1.0, aligned, curved, direction)
        dots.add_ratio(residual, residual, -1.0, aligned, curved, work)
        dots.take(SQUARE, residual, residual)
        values = dots.values()
        if values[CURVATURE] <= 0 or values[turn] <= 0:
            # Our preconditioners are definite whenever the matrix is.
            raise SolveError(
                Stop.INDEFINITE,
                f"the matrix is not positive definite: CG found that out in iteration {monitor.iterations + 1}",
            )
        if monitor.is_done(math.sqrt(values[SQUARE])):
            return monitor.is_settled()
        previous, turn = aligned, 1 - turn
