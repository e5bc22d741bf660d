"""Rules with positive weights on the reference cells and their facets, as (points, weights)."""

from functools import cache

import numpy as np
from scipy.special import roots_jacobi

from dgfem.mesh.cell_types import QUAD, TRIANGLE, Array, CellType, lagrange_basis


@cache
def cell_rule(cell_type: CellType, degree: int) -> tuple[Array, Array]:
    """Return a rule exact to this degree: in total on a simplex, by collapsed Gauss; else in each coordinate."""
    points, weights = np.empty((1, 0)), np.ones(1)
    for axis in range(cell_type.dimension):
        line, line_weights = _gauss(degree, axis if cell_type.is_simplex else 0)
        shrink = 1 - line if cell_type.is_simplex else np.ones_like(line)
        earlier = (shrink[:, None, None] * points).reshape(len(line) * len(points), axis)
        points = np.column_stack([earlier, line.repeat(len(points))])
        weights = np.outer(line_weights, weights).ravel()
    return points, weights


@cache
def facet_rule(corners: int, degree: int) -> tuple[Array, Array]:
    """Return a rule on a facet; a point is a row of weights on its corners.

    The rule has all the facet's symmetries, so that results do not depend on how vertices are numbered.
    """
    if corners == 2:
        line, weights = _gauss(degree)
        return np.column_stack([1 - line, line]), weights
    if corners == 4:
        points, weights = cell_rule(QUAD, degree)
        return lagrange_basis(QUAD, 1, points)[0], weights
    from skfem.quadrature import get_quadrature_tri

    points, weights = get_quadrature_tri(degree + degree % 2)  # two of the odd rules have negative weights
    return lagrange_basis(TRIANGLE, 1, points.T)[0], weights


def _gauss(degree: int, power: int = 0) -> tuple[Array, Array]:
    """Return the Gauss rule on [0, 1] for the weight (1 - t)^power."""
    points, weights = roots_jacobi(degree // 2 + 1, power, 0)
    return (points + 1) / 2, weights / 2 ** (power + 1)
