"""The interior-penalty terms between cells, one facet at a time in NumPy: the slow twin of the traced law."""

import numpy as np

from dgfem.fe.quadrature import facet_rule
from dgfem.fe.rules import facet_degree
from dgfem.mesh.cell_types import lagrange_basis


def _side(space, side, corners, blends):
    """Return a side's cell, and its (point, node) values, (point, node, axis) gradients and (point, axis) areas."""
    mesh, (cell, facet) = space.mesh, divmod(side, space.mesh.sides_per_cell)
    kind = mesh.cell_types[mesh.type_index[cell]]
    points = blends @ np.array(kind.corners)[[list(mesh.cells[cell]).index(corner) for corner in corners]]
    jacobians = mesh.nodes_of(kind, np.array([cell]))[0].T @ lagrange_basis(kind, mesh.order, points)[1]
    values, gradients = lagrange_basis(kind, space.degree, points)
    inverses = np.linalg.inv(jacobians)
    return cell, values, gradients @ inverses, np.linalg.det(jacobians)[:, None] * (kind.normals[facet] @ inverses)


def facet_matrix(problem, cell_measures):
    """`cell_measures` are each cell's volume, and its trace constant times a facet's area."""
    space, mesh, penalty, materials = problem.space, problem.space.mesh, problem.penalty, problem.materials
    opposite, dimension, eye = mesh.opposite.ravel(), mesh.dimension, np.eye(mesh.dimension)
    matrix = np.zeros((space.node_count * dimension,) * 2)
    for side in np.flatnonzero(opposite > np.arange(opposite.size)):
        corners = list(dict.fromkeys(mesh.side_corners(np.array([side]))[0]))
        blends, weights = facet_rule(len(corners), facet_degree(space, side))
        cells, values, gradients, areas = zip(
            *(_side(space, s, corners, blends) for s in (side, opposite[side])), strict=True
        )
        cells, lengths = np.array(cells), np.linalg.norm(areas[0], axis=1)
        normals, weights = areas[0] / lengths[:, None], weights * lengths
        sizes, constants = cell_measures[cells].T / weights.sum()
        shares = 1 / (constants * materials.moduli[materials.index[cells]]) if penalty.automatic else np.ones(2)
        shares /= shares.sum()
        laws = np.einsum("qk,sakbl->sqabl", normals, materials.tensor(dimension)[materials.index[cells]])
        eta = penalty.absolute / sizes.min() ** penalty.exponent * eye
        eta = eta + penalty.automatic * np.einsum("s,sqabl,ql->qab", shares**2 * constants, laws, normals)
        jump = np.einsum("qi,ab->qaib", np.hstack([values[0], -values[1]]), eye).reshape(*normals.shape, -1)
        fluxes = [
            share * np.einsum("qabl,qil->qaib", *own) for share, *own in zip(shares, laws, gradients, strict=True)
        ]
        flux = np.concatenate(fluxes, axis=2).reshape(jump.shape)
        block = np.tensordot(weights, jump.mT @ (eta @ jump - flux) + penalty.theta * flux.mT @ jump, 1)
        nodes = space.nodes_of(cells).ravel()
        unknowns = (nodes[nodes >= 0, None] * dimension + np.arange(dimension)).ravel()
        matrix[np.ix_(unknowns, unknowns)] += block
    return matrix
