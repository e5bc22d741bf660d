"""The interior-penalty terms, which join cells, tie parts and hold weak supports. docs/formulation.md derives them.

SIPG: Arnold, "An interior penalty finite element method with discontinuous elements", 1982.
NIPG: Rivière, Wheeler and Girault, "Improved energy estimates for interior penalty, constrained and discontinuous
Galerkin methods for elliptic problems", 1999.
IIPG: Dawson, Sun and Wheeler, "Compatible algorithms for coupled flow and transport", 2004.
On a support: Nitsche, "Über ein Variationsprinzip zur Lösung von Dirichlet-Problemen", 1971.
The weighted average: Ern, Stephansen and Zunino, "A discontinuous Galerkin method with weighted averages", 2009.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from dgfem.fe.pointwise import Jet, Point
from dgfem.fe.symbols import smaller
from dgfem.mesh.cell_types import Array
from dgfem.model.model import Discretization

MARGIN = 2.0
"""The automatic penalty over the bound that proves stability; the bound is nearly sharp on linear simplices."""
NEGLIGIBLE = 1e-100
"""Stands for an automatic penalty of zero, which would switch its flux weights off."""
THETA = {"sipg": -1.0, "nipg": 1.0, "iipg": 0.0, "continuous": -1.0}


def interior_penalty(u: Jet, w: Jet, at: Point) -> Any:
    """-[w] . ({sigma(u)} n - eta [u]) + theta {sigma(w)} n . [u], on a facet with two sides or one."""
    return at.theta * mean_traction(w, at) @ gap(u, at) - jump(w, at) @ numerical_traction(u, at)


def jump(u: Jet, at: Point) -> Array:
    """Across a tie's gap, each side turns a rigid arm to the point midway. So a rigid motion has no jump."""
    if not at.has_gap:
        return u.jump
    return u.jump + sum(side.gradient - side.gradient.T for side in u) @ at.arm * 0.5


def gap(u: Jet, at: Point) -> Array:
    """Return the jump in the directions that are held, less the value at which they are held."""
    return at.projector @ jump(u, at) - at.prescribed


def numerical_traction(u: Jet, at: Point) -> Array:
    """Return what the cell beyond, or a support, exerts."""
    return at.projector @ (mean_traction(u, at) - penalized(gap(u, at), at))


def mean_traction(u: Jet, at: Point) -> Array:
    return average([side.at.flux(side) @ at.normal for side in u], at)


def average(by_side: Iterable[Any], at: Point) -> Any:
    return sum(weight * value for weight, value in zip(flux_weights(at), by_side, strict=True))


def flux_weights(at: Point) -> list[Any]:
    """The softer side leads."""
    if not (at.beyond and at.automatic):
        return [0.5, 0.5] if at.beyond else [1.0]
    own, other = (trace_constant(side) * side.modulus for side in at)
    return [other / (own + other), own / (own + other)]


def penalized(opening: Array, at: Point) -> Array:
    """Return eta [u]. The automatic eta is the sum over the sides of weight^2 c n.C.n."""
    scales, absolute = penalty_factors(at)
    if not at.automatic:
        return absolute * opening
    tractions = [side.flux(Jet(0 * opening, np.outer(opening, at.normal), side)) @ at.normal for side in at]
    return sum(scale * traction for scale, traction in zip(scales, tractions, strict=True))


def penalty_factors(at: Point) -> tuple[list[Any], Any]:
    """Return what multiplies each side's n.C.n in eta, and what multiplies the identity."""
    if not at.automatic:
        return [0.0 for _ in at], at.absolute / size_power(at)
    sides = zip(flux_weights(at), at, strict=True)
    return [at.automatic * weight**2 * trace_constant(side) for weight, side in sides], 0.0


def stable_penalty(at: Point) -> Any:
    """Return the numeric `penalty` that the trace inequality proves to be enough for SIPG at this facet."""
    return average([trace_constant(side) * side.modulus / len(list(at)) for side in at], at) * size_power(at)


def trace_constant(at: Point) -> Any:
    return at.cell_measures[1] / at.side_measures[0]


def size_power(at: Point) -> Any:
    """Return h^exponent, where h is the smaller |K| / |F|."""
    sizes = (side.cell_measures[0] / side.side_measures[0] for side in at)
    return reduce(smaller, sizes) ** at.exponent if at.exponent else 1.0


@dataclass(frozen=True)
class Penalty:
    """The laws read these as data. Either `absolute` or `automatic` is zero."""

    theta: float
    absolute: float
    exponent: float
    automatic: float

    @classmethod
    def of(cls, choice: Discretization) -> "Penalty":
        absolute = 0.0 if choice.penalty == "auto" else choice.strength
        automatic = 0.0 if absolute else MARGIN * choice.strength
        return cls(THETA[choice.method], *map(float, (absolute, choice.penalty_exponent, automatic)))

    @property
    def is_symmetric(self) -> bool:
        return self.theta == -1

    @property
    def strength(self) -> float:
        return self.absolute + self.automatic / MARGIN

    def at(self, strength: float) -> "Penalty":
        """Return the same kind of penalty at another strength."""
        if self.automatic:
            return replace(self, automatic=MARGIN * strength or NEGLIGIBLE)
        return replace(self, absolute=float(strength))
