"""Strain energy and error norms, per unit thickness."""

import math

import numpy as np

from dgfem.case.expression import evaluate_vector
from dgfem.fields.displacement import Displacement
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import interpolate
from dgfem.spaces.tables import CellPoints, cell_quadrature

ERROR_EXTRA_DEGREE = 6


def strain_energy(field: Displacement) -> float:
    return sum(_work(field, at, np.zeros((1, 1, 1, 1))) for at in cell_quadrature(field.space)) / 2


def error_norms(field: Displacement, exact: list[float | str]) -> tuple[float, float]:
    """Return the L2 norm of the error, and the root of its stress : strain summed over the cells."""
    key, square, work = ("exact", "displacement"), 0.0, 0.0
    for at in cell_quadrature(field.space, ERROR_EXTRA_DEGREE):
        error = interpolate(at.values, field.nodal[at.cells, : at.values.shape[1]]) - evaluate_vector(
            exact, at.points, key
        )
        square += float(np.einsum("cq,cqa,cqa->", at.weights, error, error))
        slopes = np.stack([evaluate_vector(exact, at.points, key, axis) for axis in range(len(exact))], axis=-1)
        work += _work(field, at, slopes)
    return math.sqrt(square), math.sqrt(work)


def _work(field: Displacement, at: CellPoints, reference: Array) -> float:
    """Return the integral of stress : strain, for the field less one with these (cell, point, d, d) gradients."""
    strain, stress = field.strain_and_stress(at.cells, field.gradients(at) - reference)
    density = np.einsum("cqv,cqv->cq", strain, stress)
    if (bulk := field.materials.volumetric[field.materials.index[at.cells]]).any():
        density += bulk[:, None] * (field.dilatation[at.cells, None] - np.trace(reference, axis1=2, axis2=3)) ** 2
    return float((at.weights * density).sum())
