"""Strain energy and error norms, per unit thickness."""

import math
from collections.abc import Iterator

import numpy as np

from dgfem.case.expression import evaluate_vector
from dgfem.fields.displacement import Displacement
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import interpolate
from dgfem.spaces.space import Space
from dgfem.spaces.tables import CellPoints, cell_quadrature

ERROR_EXTRA_DEGREE = 6
MOST_KEPT_SLOPES = 20_000_000

Sample = tuple[CellPoints, Array, Array]


def strain_energy(field: Displacement) -> float:
    return sum(_work(field, at, np.zeros((1, 1, 1, 1))) for at in cell_quadrature(field.space)) / 2


class ExactSamples:
    """An exact displacement and its gradient at quadrature points. With `keep`, later passes reuse them if they fit."""

    def __init__(self, space: Space, exact: list[float | str], keep: bool = False) -> None:
        self._space, self._exact = space, exact
        self._kept: list[Sample] = []
        for sample in self._evaluate() if keep else ():
            self._kept.append(sample)
            if len(self._kept) * sample[2].size > MOST_KEPT_SLOPES:
                self._kept = []
                break

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._kept or self._evaluate())

    def _evaluate(self) -> Iterator[Sample]:
        exact, key = self._exact, ("exact", "displacement")
        for at in cell_quadrature(self._space, ERROR_EXTRA_DEGREE):
            slopes = [evaluate_vector(exact, at.points, key, axis) for axis in range(len(exact))]
            yield at, evaluate_vector(exact, at.points, key), np.stack(slopes, axis=-1)


def error_norms(field: Displacement, exact: ExactSamples) -> tuple[float, float]:
    """Return the L2 norm of the error, and the root of its stress : strain summed over the cells."""
    square, work = 0.0, 0.0
    for at, values, slopes in exact:
        error = interpolate(at.values, field.nodal[at.cells, : at.values.shape[1]]) - values
        square += float(np.einsum("cq,cqa,cqa->", at.weights, error, error))
        work += _work(field, at, slopes)
    return math.sqrt(square), math.sqrt(work)


def _work(field: Displacement, at: CellPoints, reference: Array) -> float:
    """Return the integral of stress : strain, for the field less one with these (cell, point, d, d) gradients."""
    strain, stress = field.strain_and_stress(at.cells, field.gradients(at) - reference)
    density = np.einsum("cqv,cqv->cq", strain, stress)
    if (bulk := field.materials.volumetric[field.materials.index[at.cells]]).any():
        density += bulk[:, None] * (field.dilatation[at.cells, None] - np.trace(reference, axis1=2, axis2=3)) ** 2
    return float((at.weights * density).sum())
