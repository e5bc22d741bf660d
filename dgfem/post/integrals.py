"""Error norms, per unit thickness. The exact solution is an expression, so they are summed on the host."""

import math

import numpy as np

from dgfem.fe.points import CellPoints, cell_quadrature
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import inverse
from dgfem.model.expression import evaluate_vector
from dgfem.physics.tensors import NORMAL, VOIGT, ZZ
from dgfem.post.displacement import Displacement
from hybridsolve.facade.threads import each_in_threads

ERROR_EXTRA_DEGREE = 6


def error_norms(field: Displacement, exact: list[float | str]) -> tuple[float, float]:
    """Return the L2 norm of the error, and the root of its stress : strain summed over the cells."""
    batches = cell_quadrature(field.space.of_degree(field.space.degree), ERROR_EXTRA_DEGREE)
    return _roots(sum(each_in_threads(lambda at: _errors(field, exact, at)[0], batches)))


class NearbyErrors:
    """The error norms of fields near a first one. Their squares are quadratic in the difference, and need no points.

    `stiffness` are the (cell, unknown, unknown) integrals of stress : strain.
    """

    def __init__(self, field: Displacement, exact: list[float | str], stiffness: Array) -> None:
        self._first, self._stiffness = field.nodal, stiffness
        cells, nodes, _ = field.nodal.shape
        self._linear, self._masses = np.zeros((2, *field.nodal.shape)), np.zeros((cells, nodes, nodes))

        def expand(at: CellPoints) -> Array:
            squares, error, stress = _errors(field, exact, at)
            own, weighted = at.values.shape[1], at.values.T * at.weights[:, None]
            self._linear[:, at.cells, :own] = weighted @ error, nodal_forces(at, stress)
            self._masses[at.cells, :own, :own] = weighted @ at.values
            return squares

        self._squares = np.sum(
            each_in_threads(expand, cell_quadrature(field.space.uniform, ERROR_EXTRA_DEGREE)), axis=0
        )

    def norms(self, field: Displacement) -> tuple[float, float]:
        change = field.nodal - self._first
        forces = np.einsum("cij,cj->ci", self._stiffness, change.reshape(len(change), -1)).reshape(change.shape)
        quadratic = [np.vdot(image, change) for image in (self._masses @ change, forces)]
        return _roots(self._squares + 2 * np.tensordot(self._linear, change, 3) + quadratic)


def _roots(squares: Array) -> tuple[float, float]:
    return math.sqrt(max(0.0, squares[0])), math.sqrt(max(0.0, squares[1]))


def _errors(field: Displacement, exact: list[float | str], at: CellPoints) -> tuple[Array, Array, Array]:
    """Return a batch's share of both squared norms, and the error and its stress at the points."""
    key = "exact", "displacement"
    expected = evaluate_vector(exact, at.points, key)
    gradients = np.stack([evaluate_vector(exact, at.points, key, axis) for axis in range(len(exact))], axis=-1)
    error = field.values(at) - expected
    hoop = None if at.inverse_radii is None else error[..., 0] * at.inverse_radii
    strain, stress = field.strain_and_stress(at.cells, field.gradients(at) - gradients, hoop, None)
    work = _work(at, strain, stress)
    if field.pressure:
        growth = np.trace(gradients, axis1=2, axis2=3) + (0.0 if hoop is None else expected[..., 0] * at.inverse_radii)
        thermal = field.heating.strain(at.cells, at.points, at.values) @ NORMAL if field.heating else 0.0
        work += _pressure_work(field, at, growth - thermal)
    return np.array([np.einsum("cq,cqa,cqa->", at.weights, error, error), work]), error, stress


def _work(at: CellPoints, strain: Array, stress: Array) -> float:
    """Return the integral of stress : strain."""
    return float((at.weights * np.einsum("cqv,cqv->cq", strain, stress)).sum())


def _pressure_work(field: Displacement, at: CellPoints, growth: Array) -> float:
    """Return the integral of (p - lambda growth)^2 / lambda over the cells that have a pressure."""
    if not field.pressure:
        return 0.0
    moduli = field.materials.pressure_moduli[field.materials.index[at.cells], None]
    excess = field.pressure_at(at.rule.cell_type, at.cells, at.rule.points[0]) - moduli * growth
    return float((at.weights * excess**2 / np.where(moduli > 0, moduli, 1.0)).sum())


def nodal_forces(at: CellPoints, stress: Array) -> Array:
    """Return the (cell, node, axis) work of a (cell, point, 6) stress on each test function."""
    dimension, weighted = at.points.shape[2], stress * at.weights[..., None]
    tractions = inverse(at.jacobians) @ weighted[..., VOIGT[:dimension, :dimension]]
    forces = np.einsum("qnr,cqra->cna", at.reference_gradients, tractions, optimize=True)
    if at.inverse_radii is not None:
        forces[..., 0] += (weighted[..., ZZ] * at.inverse_radii) @ at.values
    return forces
