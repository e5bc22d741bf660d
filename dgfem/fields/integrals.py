"""Strain energy and error norms, per unit thickness."""

import math

import numpy as np

from dgfem.case.expression import evaluate_vector
from dgfem.fields.displacement import Displacement
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import determinant, interpolate
from dgfem.spaces.tables import CellPoints, cell_quadrature

ERROR_EXTRA_DEGREE = 6


def strain_energy(field: Displacement) -> float:
    return sum(_work(field, at, _gradients(field, at)) for at in cell_quadrature(field.space)) / 2


def error_norms(field: Displacement, exact: list[float | str]) -> tuple[float, float]:
    """Return the L2 norm of the error, and the root of its stress : strain summed over the cells."""
    key, square, work = ("exact", "displacement"), 0.0, 0.0
    for at in cell_quadrature(field.space, ERROR_EXTRA_DEGREE):
        error = interpolate(at.values, field.nodal[at.cells, : at.values.shape[1]]) - evaluate_vector(
            exact, at.points, key
        )
        square += float(np.einsum("cq,cqa,cqa->", at.weights, error, error))
        slopes = np.stack([evaluate_vector(exact, at.points, key, axis) for axis in range(len(exact))], axis=-1)
        work += _work(field, at, _gradients(field, at) - slopes)
    return math.sqrt(square), math.sqrt(work)


def _gradients(field: Displacement, at: CellPoints) -> Array:
    scaled = field.scaled_gradients(at.cells, at.reference_gradients, at.jacobians)
    return scaled / determinant(at.jacobians)[..., None, None]


def _work(field: Displacement, at: CellPoints, gradients: Array) -> float:
    return float(np.einsum("cq,cqv,cqv->", at.weights, *field.strain_and_stress(at.cells, gradients)))
