"""What the stress of a loaded body adds to its stiffness."""

from dataclasses import replace
from typing import Any

import numpy as np

from dgfem.fe.pointwise import Jet, Point
from dgfem.mesh.cell_types import Array
from dgfem.physics.elasticity import as_tensor, strain
from dgfem.physics.tensors import NORMAL, ZZ


def elastic_strain(at: Point) -> Array:
    """That of the known `displacement`, with the parts that plane stress leaves free. It may start `about` another."""
    deformed = _strain_by_deformation(at.displacement, at.about) if at.about else 0.0
    return (strain(at.displacement) + deformed + at.added_strain - at.free_strain(at)) @ at.completion


def stress_softening(u: Jet, w: Jet, at: Point) -> Any:
    """-s_ij dw_k/dx_i du_k/dx_j, which is positive under compression."""
    stress = at.stiffness @ elastic_strain(at) + (NORMAL * at.pressure.value[0] if at.pressure else 0.0)
    around = stress[ZZ] * (w.value[0] * at.inverse_radius) * (u.value[0] * at.inverse_radius)
    return -np.trace(w.gradient @ as_tensor(stress, at) @ u.gradient.T) - around


def deformed_shape(u: Jet, w: Jet, at: Point) -> Any:
    """What the `displacement` itself adds to the stiffness, by turning and stretching the material."""
    of_u, of_w = (_strain_by_deformation(own, at.displacement) for own in (u, w))
    return of_w @ (at.stiffness @ (strain(u) + of_u)) + strain(w) @ (at.stiffness @ of_u)


def _strain_by_deformation(u: Jet, known: Jet) -> Array:
    """Return the change of Green's strain with u, less the linear strain."""
    components = strain(replace(u, value=u.value * 0.0, gradient=known.gradient.T @ u.gradient))
    components[ZZ] += known.value[0] * u.at.inverse_radius * (u.value[0] * u.at.inverse_radius)
    return components


def stress_stiffening(u: Jet, w: Jet, at: Point) -> Any:
    return -stress_softening(u, w, at)
