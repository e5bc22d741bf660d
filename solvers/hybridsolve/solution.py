"""The answer of a linear solve."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hybridsolve.backend.kernel import Array
from hybridsolve.direct.plan import FactorPlan
from hybridsolve.errors import Stop
from hybridsolve.settings import Settings


class Inertia(NamedTuple):
    """How many eigenvalues have each sign. None is zero: a singular matrix has no factor."""

    positive: int
    negative: int


@dataclass(frozen=True, eq=False)
class Solution:
    """`residual` is the recomputed ||b - A x|| / ||b||; `settings` hold what `auto` chose, and `why` its reason.

    `history` is the method's own estimate of that residual, at the start and after each iteration. `plan` describes
    the factor, if there is one.
    """

    x: Array
    reason: Stop
    iterations: int
    residual: float
    settings: Settings
    device: str
    history: Sequence[float] = ()
    plan: FactorPlan | None = None
    inertia: Inertia | None = None
    why: str | None = None


def worst(solutions: Iterable[Solution]) -> Solution:
    """Return the last one, with the largest residual and the most iterations of any."""
    solutions = list(solutions)
    iterations, poorest = max(each.iterations for each in solutions), max(solutions, key=lambda each: each.residual)
    verdict = {name: getattr(poorest, name) for name in ("reason", "residual", "history")}
    return replace(solutions[-1], iterations=iterations, **verdict)
