"""Strain energy and error norms, per unit thickness."""

import math
from collections.abc import Iterator

import numpy as np

from dgfem.assembly.materials import NORMAL, VOIGT
from dgfem.case.expression import evaluate_vector
from dgfem.fields.displacement import Displacement
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import interpolate, inverse
from dgfem.spaces.tables import CellPoints, cell_quadrature

ERROR_EXTRA_DEGREE = 6


def strain_energy(field: Displacement) -> float:
    return sum(_work(field, at, np.zeros((1, 1, 1, 1)))[0] for at in cell_quadrature(field.space)) / 2


def error_norms(field: Displacement, exact: list[float | str]) -> tuple[float, float]:
    """Return the L2 norm of the error, and the root of its stress : strain summed over the cells."""
    squares = sum(squares for _, squares, _, _ in _errors(field, exact))
    return _roots(squares)


class NearbyErrors:
    """The error norms of fields near a first one. Their squares are quadratic in the difference, and need no points.

    `stiffness` are the (cell, unknown, unknown) integrals of stress : strain.
    """

    def __init__(self, field: Displacement, exact: list[float | str], stiffness: Array) -> None:
        self._first, self._stiffness, self._squares = field.nodal, stiffness, np.zeros(2)
        cells, nodes, dimension = field.nodal.shape
        self._slopes, self._masses = np.zeros((2, *field.nodal.shape)), np.zeros((cells, nodes, nodes))
        for at, squares, error, stress in _errors(field, exact):
            self._squares += squares
            own, weighted = at.values.shape[1], at.values.T * at.weights[:, None]
            tractions = inverse(at.jacobians) @ (
                stress[..., VOIGT[:dimension, :dimension]] * at.weights[..., None, None]
            )
            self._slopes[0, at.cells, :own], self._masses[at.cells, :own, :own] = weighted @ error, weighted @ at.values
            self._slopes[1, at.cells, :own] = np.einsum(
                "qnr,cqra->cna", at.reference_gradients, tractions, optimize=True
            )

    def norms(self, field: Displacement) -> tuple[float, float]:
        change = field.nodal - self._first
        forces = np.einsum("cij,cj->ci", self._stiffness, change.reshape(len(change), -1)).reshape(change.shape)
        images = 2 * self._slopes + np.array([self._masses @ change, forces])
        return _roots(self._squares + np.einsum("kcna,cna->k", images, change))


def _roots(squares: Array) -> tuple[float, float]:
    return math.sqrt(max(0.0, squares[0])), math.sqrt(max(0.0, squares[1]))


def _errors(field: Displacement, exact: list[float | str]) -> Iterator[tuple[CellPoints, Array, Array, Array]]:
    """Yield each batch with its share of both squared norms, and the error and its stress at the points."""
    key = "exact", "displacement"
    for at in cell_quadrature(field.space, ERROR_EXTRA_DEGREE):
        found = interpolate(at.values, field.nodal[at.cells, : at.values.shape[1]])
        error = found - evaluate_vector(exact, at.points, key)
        slopes = np.stack([evaluate_vector(exact, at.points, key, axis) for axis in range(len(exact))], axis=-1)
        work, stress = _work(field, at, slopes)
        yield at, np.array([np.einsum("cq,cqa,cqa->", at.weights, error, error), work]), error, stress


def _work(field: Displacement, at: CellPoints, reference: Array) -> tuple[float, Array]:
    """Return the integral of stress : strain, and the stress, of the field less one with (cell, point, d, d) slopes."""
    strain, stress = field.strain_and_stress(at.cells, field.gradients(at) - reference)
    density = np.einsum("cqv,cqv->cq", strain, stress)
    if (bulk := field.materials.volumetric[field.materials.index[at.cells], None]).any():
        dilatation = field.dilatation[at.cells, None] - np.trace(reference, axis1=2, axis2=3)
        density += bulk * dilatation**2
        mean = (at.weights * dilatation).sum(axis=1, keepdims=True) / at.weights.sum(axis=1, keepdims=True)
        stress += (bulk * mean)[..., None] * NORMAL
    return float((at.weights * density).sum()), stress
