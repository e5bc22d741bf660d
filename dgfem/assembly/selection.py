"""The places that a support or a load names."""

from dataclasses import replace

import numpy as np

from dgfem.case.expression import evaluate
from dgfem.case.model import Load, Support
from dgfem.errors import InputError, Key, point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh, Places
from dgfem.spaces.space import Space

DIGITS = 11
NEAR_VERTEX = 1e-2
"""A typed point may miss its vertex by this share of the distance to the next."""
NOWHERE = Places(np.empty(0, np.int64), np.empty((0, 2), np.int64), np.empty(0, np.int64))


def select_places(space: Space, support: Support, key: Key) -> Places:
    """Return what a support holds. Facets on the axis of revolution have no area, so they count as edges."""
    mesh = space.mesh
    if support.point is not None:
        return replace(NOWHERE, vertices=_vertex_at(mesh, support.point, (*key, "point")))
    if support.where is None:
        places = mesh.select_places(support.boundary or [], (*key, "boundary"))
    else:
        places = replace(NOWHERE, sides=select_sides(mesh, support, key))
    if not space.revolved:
        return places
    corners = mesh.side_corners(places.sides)
    on_axis = (mesh.points[corners, 0] <= space.axis_width).all(axis=1)
    return Places(places.sides[~on_axis], np.sort(corners[on_axis], axis=1), places.vertices)


def _vertex_at(mesh: Mesh, point: list[float], key: Key) -> Array:
    """Parts that touch may each have one there."""
    distances = np.linalg.norm(mesh.points - point, axis=1)
    nearest = distances.argmin()
    neighbours = np.setdiff1d(mesh.cells[(mesh.cells == nearest).any(axis=1)], [nearest, -1])
    reach = NEAR_VERTEX * np.linalg.norm(mesh.points[neighbours] - mesh.points[nearest], axis=1).min()
    if distances[nearest] > reach:
        raise InputError(
            f"{point_text(point)} is no vertex of the mesh; the nearest is {point_text(mesh.points[nearest])}", key
        )
    return np.flatnonzero(distances <= reach)


def select_sides(mesh: Mesh, entry: Support | Load, key: Key) -> Array:
    """Return the sorted sides; an interior facet gives both of its own."""
    if entry.where is None:
        return mesh.select("boundary", entry.boundary or [], (*key, "boundary"))
    sides = mesh.exterior_sides()
    # A mesher's last digits must not decide which facets pass 'x == 2' or 'x >= 2'.
    corners = mesh.points[mesh.side_corners(sides)]
    corners = corners.round(DIGITS - int(np.ceil(np.log10(np.abs(corners).max()))))
    passed = np.all(evaluate(entry.where, corners, (*key, "where")), axis=1)
    if not passed.any():
        message = f"no exterior facet has all its corners in '{entry.where}'; widen the test, as in 'x > 1.999'"
        raise InputError(message, (*key, "where"))
    return sides[passed]
