"""The cells in which a solution can be singular."""

import numpy as np

from dgfem.mesh.cell_types import Array
from dgfem.mesh.facets import facet_normals, interface_sides
from dgfem.mesh.forest import Forest
from dgfem.mesh.mapping import unit
from dgfem.system.problem import Body

FLAT, ROUND = np.cos(np.radians([2, 30]))
"""The normal of a plane facet, and that of a curved one, turns further from the mean at a vertex if that is sharp."""


def at_features(body: Body, forest: Forest) -> Array:
    """Mark the cells that touch an edge or a corner of the surface or of a region, or the rim of a support.

    In all others, a higher degree gains more than smaller cells.
    """
    mesh, is_feature = body.space.mesh, np.zeros(len(body.space.mesh.points) + 1, bool)
    assert mesh.nesting
    sides = np.r_[mesh.exterior_sides(), interface_sides(mesh)[0]]
    corners, means = mesh.side_corners(sides), np.zeros(mesh.points.shape)
    np.add.at(means, corners, (normals := facet_normals(mesh.points[corners])[:, None]))
    least = np.ones(len(means))
    np.minimum.at(
        least, corners, np.where(np.isin(mesh.nesting.sides.flat[sides], forest.shape.sides), ROUND, FLAT)[:, None]
    )
    is_feature[corners[np.vecdot(unit(means)[corners], normals) < least[corners]]] = True
    for condition in body.supports.dirichlet:
        is_held = np.isin(sides, condition.places.sides)
        is_feature[np.intersect1d(condition.vertices, corners[~is_held])] = True
    return is_feature[mesh.cells].any(axis=1)


def at_thin_supports(body: Body) -> Array:
    """Mark the cells that touch a support on a line or a point. It holds the less, the finer they are."""
    held = [own.vertices for own in body.supports.dirichlet if not own.places.sides.size]
    return np.isin(body.space.mesh.cells, np.concatenate([[-2], *held])).any(axis=1)
