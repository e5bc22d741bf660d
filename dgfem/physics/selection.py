"""The places that a support or a load names."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import get_args

import numpy as np

from dgfem.errors import InputError, Key, point_text
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.faces import face_near
from dgfem.mesh.mesh import Mesh, NodeSet, Places
from dgfem.mesh.node_sets import nodes_between
from dgfem.mesh.partition import Piece
from dgfem.mesh.seams import COVERED, covered_shares, covering_tie
from dgfem.model.conditions import Condition, Selection, SurfaceLoad
from dgfem.model.expression import evaluate
from dgfem.model.model import Model

DIGITS = 11
NEAR_VERTEX = 1e-2
"""A typed point may miss its vertex by this share of the distance to the next."""


@dataclass(frozen=True)
class DirichletPlaces(Places):
    """Places, and what only a node set holds: the node midway between each of (k, 2) vertices, and whole cells."""

    middles: Array
    cells: Array

    def on(self, piece: Piece) -> "DirichletPlaces":
        middles = piece.places_among(Places(self.sides[:0], self.middles, self.vertices[:0])).edges
        return DirichletPlaces(**vars(piece.places_among(self)), middles=middles, cells=piece.cells_among(self.cells))

    def inner_nodes(self, space: Space) -> Array:
        """Return (cell, node) marks for the nodes of the middles and the cells, in every cell that has them."""
        held = np.zeros((len(space.mesh.cells), space.nodes_per_cell), bool)
        if self.cells.size:
            shared = space.continuous_space.cell_nodes
            held = np.isin(shared, shared[self.cells]) & (shared >= 0)
        held[nodes_between(space.mesh, self.middles, space.degree)] = True
        return held


_NONE, _NO_PAIRS = np.empty(0, np.int64), np.empty((0, 2), np.int64)
NOWHERE = DirichletPlaces(_NONE, _NO_PAIRS, _NONE, _NO_PAIRS, _NONE)


def select_places(space: Space, support: Condition) -> DirichletPlaces:
    """Return what a support holds. Facets on the axis of revolution have no area, so they count as edges."""
    mesh, key = space.mesh, support.key
    if support.point is not None:
        return replace(NOWHERE, vertices=_vertex_at(mesh, support.point, (*key, "point")))
    if support.where is None and support.near is None:
        places = _named_places(space, support, (*key, "boundary"))
    else:
        places = replace(NOWHERE, sides=select_sides(mesh, support))
    if not space.revolved:
        return places
    corners = mesh.side_corners(places.sides)
    on_axis = (mesh.points[corners, 0] <= space.axis_width).all(axis=1)
    return replace(places, sides=places.sides[~on_axis], edges=np.sort(corners[on_axis], axis=1))


def _named_places(space: Space, support: Condition, key: Key) -> DirichletPlaces:
    mesh, names = space.mesh, support.boundary or []
    sets = _fixed_sets(mesh, support)
    if "normal" in support.prescribed:
        _refuse_lone_pins(mesh, names, key)
    places = mesh.select_places([name for name in names if name not in sets or not sets[name].replaces_groups], key)
    pins = np.concatenate([_NO_PAIRS, *(own.pins for own in sets.values())])
    cells = np.unique(np.concatenate([_NONE, *(own.cells for own in sets.values())]))
    is_vertex = (pins[:, 0] == pins[:, 1]) | (space.degree == 1)
    vertices = np.unique(np.r_[places.vertices, pins[is_vertex, 0], mesh.cells[cells].ravel()])
    return DirichletPlaces(places.sides, places.edges, vertices[vertices >= 0], pins[~is_vertex], cells)


def _fixed_sets(mesh: Mesh, support: Condition) -> dict[str, NodeSet]:
    """Only facets have a normal, so a support along it takes a node set as the facets that it spans."""
    names = [] if "normal" in support.prescribed else support.boundary or []
    return {name: mesh.node_sets[name] for name in names if name in mesh.node_sets}


def _refuse_lone_pins(mesh: Mesh, names: list[str], key: Key) -> None:
    for name in filter(mesh.node_sets.__contains__, names):
        pins = mesh.node_sets[name].pins
        if (lone := pins[~np.isin(pins, mesh.side_corners(mesh.select("boundary", [name], key))).all(axis=1)]).size:
            place = point_text(mesh.points[lone[0]].mean(axis=0))
            raise InputError(
                f"'{name}' holds nodes that are on none of its facets, as at {place}; "
                "name a group of whole facets, or choose them with 'where'",
                key,
            )


def node_set_warnings(model: Model, mesh: Mesh) -> list[str]:
    """Say where a support on a node set may hold something else than was meant."""
    degree, warnings = model.discretization.degree, []
    entries = model.conditions + (model.conduction().conditions if model.conducts else [])
    sets = {name: own for entry in entries if entry.prescribed for name, own in _fixed_sets(mesh, entry).items()}
    for name, own in sets.items():
        if own.spans_facets:
            warnings.append(
                f"the node set '{name}' has no middle nodes, so only the corners of its facets are held; to hold "
                "whole facets, add their middle nodes to the set, or choose them with 'where'"
            )
        if degree != 2 and own.nodes is not None:
            vertices = own.nodes[own.nodes[:, 0] == own.nodes[:, 1]]
            if (moved := own.pins[~np.isin(own.pins[:, 0], vertices)]).size:
                place = point_text(mesh.points[moved[0]].mean(axis=0))
                warnings.append(
                    f"the node set '{name}' holds a middle node near {place}, where elements of degree {degree} have "
                    "none, so their nearest node is held; degree 2 or 'refine: 1' holds the very place"
                )
    return warnings


def refuse_inner_nodes(model: Model, mesh: Mesh) -> None:
    """Adaptation keeps facets, edges and vertices, but no other nodes."""
    mesh = mesh.ancestry.mesh if mesh.ancestry else mesh
    entries = model.conditions + (model.conduction().conditions if model.conducts else [])
    for entry in (entry for entry in entries if entry.prescribed):
        for name, own in _fixed_sets(mesh, entry).items():
            if own.cells.size or (own.pins[:, 0] != own.pins[:, 1]).any():
                raise InputError(
                    f"the node set '{name}' holds single middle nodes or whole cells, which 'accuracy' cannot refine; "
                    "name whole facets, edges or vertices",
                    (*entry.key, "boundary"),
                )


def covered_warnings(model: Model, mesh: Mesh) -> list[str]:
    """Say where a surface load, a spring or a fluid acts on facets that a tie covers."""
    entries = [*model.conditions, *(model.conduction().conditions if model.conducts and model.has_loads else [])]
    entries += chain(*model.load_cases.values()) if model.has_loads else []
    warnings = []
    for entry in entries if mesh.seams else []:
        is_spread = entry.kind in ("spring", "flux", "convection", *get_args(SurfaceLoad))
        if (
            is_spread
            and not concentrated_places(mesh, entry)
            and (tie := covering_tie(mesh, select_sides(mesh, entry)))
        ):
            warnings.append(
                f"{'.'.join(map(str, entry.value_key))} also acts where tie '{tie}' covers its facets; if only the "
                "open part is meant, choose that with 'where', on a mesh whose edges follow the tie's"
            )
    return warnings


def _vertex_at(mesh: Mesh, point: list[float], key: Key) -> Array:
    """Parts that touch may each have one there."""
    mesh = mesh.nesting.root if mesh.nesting else mesh
    distances = np.linalg.norm(mesh.points - point, axis=1)
    nearest = distances.argmin()
    neighbours = np.setdiff1d(mesh.cells[(mesh.cells == nearest).any(axis=1)], [nearest, -1])
    reach = NEAR_VERTEX * np.linalg.norm(mesh.points[neighbours] - mesh.points[nearest], axis=1).min()
    if distances[nearest] > reach:
        raise InputError(
            f"{point_text(point)} is no vertex of the mesh; the nearest is {point_text(mesh.points[nearest])}", key
        )
    return np.flatnonzero(distances <= reach)


def concentrated_places(mesh: Mesh, load: Condition) -> Places | None:
    """Return the vertices or else the edges that carry a force, or None if facets do."""
    if load.point is not None:
        return Places(_NONE, _NO_PAIRS, _vertex_at(mesh, load.point, (*load.key, "point")))
    if load.kind != "force" or load.at is not None or not load.boundary:
        return None
    places = mesh.select_places(load.boundary, key := (*load.key, "boundary"))
    if places.sides.size:
        return None
    pins = np.concatenate([_NO_PAIRS, *(own.pins for own in _fixed_sets(mesh, load).values())])
    if places.edges.size:
        is_plain = np.isin(np.r_[places.vertices, pins.ravel()], places.edges).all()
    else:
        is_plain = places.vertices.size and (pins[:, 0] == pins[:, 1]).all()
    if not is_plain:
        raise InputError("a force needs whole facets, or whole edges, or vertices; give each kind its own load", key)
    if any(isinstance(value, str) for value in load.value):
        raise InputError("needs numbers on points or edges; write the expression's value", load.value_key)
    return places


def select_sides(mesh: Mesh, entry: Selection) -> Array:
    """Return the sorted sides; an interior facet gives both of its own."""
    key = entry.key
    if entry.near is not None:
        if len(entry.near) != mesh.dimension:  # a tie's faces are chosen before the model is checked
            message = f"a {mesh.dimension}D mesh needs {mesh.dimension} components here, not {len(entry.near)}"
            raise InputError(message, (*key, "near"))
        return face_near(mesh, entry.near, (*key, "near"))
    if entry.where is None:
        _refuse_lone_pins(mesh, entry.boundary or [], (*key, "boundary"))
        return mesh.select("boundary", entry.boundary or [], (*key, "boundary"))
    sides, nesting = mesh.exterior_sides(), mesh.nesting
    # An adapted mesh keeps what its root chose, so that every step solves the same problem.
    judged, own = (nesting.root, nesting.sides.ravel()[sides]) if nesting else (mesh, sides)
    # A mesher's last digits must not decide which facets pass 'x == 2' or 'x >= 2'.
    corners = judged.points[judged.side_corners(own)]
    corners = corners.round(DIGITS - int(np.ceil(np.log10(np.abs(corners).max()))))
    passed = np.all(evaluate(entry.where, corners, (*key, "where")), axis=1)
    if mesh.seams:  # what a tie covers lies inside, as it would in a mesh of one piece
        passed[passed] = covered_shares(mesh, sides[passed]).sum(axis=0) < COVERED
    if not passed.any():
        message = f"no exterior facet has all its corners in '{entry.where}'; widen the test, as in 'x > 1.999'"
        raise InputError(message, (*key, "where"))
    return sides[passed]
