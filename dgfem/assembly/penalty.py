"""The facet terms' weights: the flux average and the penalty. docs/formulation.md derives them."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.assembly.materials import Law
from dgfem.case.model import Discretization
from dgfem.mesh.cell_types import Array, CellType

MARGIN = 2.0
"""The automatic penalty over the bound that proves stability; the bound is nearly sharp on linear simplices."""
NEGLIGIBLE = 1e-100
"""Stands for an automatic penalty of zero, which would switch its flux weights off."""
THETA = {"sipg": -1.0, "nipg": 1.0, "iipg": 0.0, "continuous": -1.0}


def reference_trace_constant(cell_type: CellType, degree: int) -> float:
    """Bound the sum over facets of a polynomial's mean square, by its mean square over the reference cell."""
    dimension = cell_type.dimension
    if cell_type.is_simplex:
        return (dimension + 1) * (degree + 1) * (degree + dimension) / dimension
    return dimension * (degree + 1) * (degree + 2)


@dataclass(frozen=True)
class Penalty:
    """eta = absolute / h^exponent + automatic * (sum over the sides of weight^2 trace n.C.n); one factor is zero."""

    theta: float
    absolute: float
    exponent: float
    automatic: float
    moduli: Array
    """(material,): the stiffness that weighs the flux average."""

    @classmethod
    def of(cls, choice: Discretization, materials: Law) -> "Penalty":
        absolute = 0.0 if choice.penalty == "auto" else choice.strength
        return cls(
            theta=THETA[choice.method],
            absolute=absolute,
            exponent=choice.penalty_exponent,
            automatic=0.0 if absolute else MARGIN * choice.strength,
            moduli=materials.moduli,
        )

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
        return replace(self, absolute=strength)

    def flux_weights(self, traces: Array, materials: Array) -> Array:
        """Return the (side, facet) weights of the flux average, for one side or two. The softer side leads."""
        compliance = 1 / (traces * self.moduli[materials]) if self.automatic else np.ones(traces.shape)
        return compliance / compliance.sum(axis=0)
