"""The cells in which a solution can be singular."""

import numpy as np

from dgfem.mesh.cell_types import Array
from dgfem.mesh.facets import facet_normals, interface_sides
from dgfem.mesh.forest import Forest
from dgfem.mesh.mapping import unit
from dgfem.mesh.seams import tied_cells
from dgfem.system.problem import Body

FLAT, ROUND = np.cos(np.radians([2, 30]))
"""The normal of a plane facet, and that of a curved one, turns further from the mean at a vertex if that is sharp."""
HOLLOW, CRACKED = 0.25, 0.2
"""At a re-entrant vertex, an edge rises along the mean normal by more than the first share of its length. At a crack,
that mean is shorter than the second."""


def at_features(body: Body, forest: Forest) -> Array:
    """Mark the cells that touch a re-entrant edge, an edge of a region or of a tie, or the rim of a support.

    In all others, a higher degree gains more than smaller cells.
    """
    mesh, inner = body.space.mesh, interface_sides(body.space.mesh)[0]
    assert mesh.nesting
    corners = mesh.side_corners(sides := np.r_[mesh.exterior_sides(), inner])
    points, sums, least = mesh.points[corners], np.zeros(mesh.points.shape), np.ones(len(mesh.points))
    np.add.at(sums, corners, (normals := facet_normals(points)[:, None]))
    is_curved = np.isin(mesh.nesting.sides.flat[sides], forest.shape.sides)
    np.minimum.at(least, corners, np.where(is_curved, ROUND, FLAT)[:, None])
    means, edges = unit(sums)[corners], points[:, None] - points[:, :, None]
    is_hollow = (np.vecdot(means[:, :, None], edges) > HOLLOW * np.linalg.norm(edges, axis=3)).any(axis=2)
    is_cracked = np.linalg.norm(sums[corners], axis=2) < CRACKED * np.bincount(corners.ravel())[corners]
    joined = (
        mesh.side_corners(inner),
        corners[is_hollow | is_cracked],
        mesh.cells[tied_cells(mesh) if mesh.seams else []],
    )
    sharp = corners[np.vecdot(means, normals) < least[corners]]
    features = [np.intersect1d(sharp, np.concatenate(joined, axis=None))]
    for condition in body.supports.dirichlet:
        features.append(np.intersect1d(condition.vertices, corners[~np.isin(sides, condition.places.sides)]))
    return np.isin(mesh.cells, np.concatenate(features)).any(axis=1)


def at_thin_supports(body: Body) -> Array:
    """Mark the cells that touch a support on a line or a point. It holds the less, the finer they are."""
    held = [own.vertices for own in body.supports.dirichlet if not own.places.sides.size]
    return np.isin(body.space.mesh.cells, np.concatenate([[-2], *held])).any(axis=1)
