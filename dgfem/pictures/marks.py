"""Where the supports, ties, loads and masses act, and in which directions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dgfem.fe.points import cell_quadrature, side_quadrature
from dgfem.fe.space import Space
from dgfem.io.case.conversion import model_of
from dgfem.io.case.model import Case
from dgfem.mesh.cell_types import Array
from dgfem.mesh.cylinders import CylindricalAxis, cylinder_of
from dgfem.mesh.mesh import Mesh
from dgfem.model.conditions import CYLINDRICAL, Condition
from dgfem.model.expression import AXES, evaluate, evaluate_vector
from dgfem.physics.accelerations import centrifugal
from dgfem.physics.at_nodes import NodeTable
from dgfem.physics.loads import EXTRA_DEGREE
from dgfem.physics.selection import concentrated_places, select_places, select_sides
from dgfem.physics.spread_loads import spread_traction
from dgfem.pictures.labels import condition_text, place_text

MOST_CANDIDATES = 4000
"""Symbols are placed on at most this many of a group's facets or cells."""
FEW, DENSE_RULE = 200, 10
"""So few facets or cells get a rule of this much more degree, for enough places to choose from."""
NO_SIDES = np.empty(0, np.int64)
PATH_POINTS = 40


@dataclass(frozen=True, eq=False)
class Place:
    """The sides to outline, and the (point, axis) places that may carry a symbol."""

    sides: Array
    points: Array
    normals: Array
    """Outward; zero where there is no surface."""


@dataclass(frozen=True, eq=False)
class Mark:
    kind: Literal["support", "load"]
    label: str
    place: Place
    vectors: list[Array]
    """Each held direction, or the load, at the place's points. Without any, the points get dots."""


def marks_of(case: Case, mesh: Mesh, load_case: str | None) -> list[Mark]:
    model = model_of(case)
    space = Space(mesh, 1, False, revolved=model.idealization == "axisymmetric")
    supports = [] if model.problem == "heat" else model.supports
    marks = [
        _table_mark(mesh, own) if own.acts_at_nodes else _support_mark(space, own, model.is_scalar) for own in supports
    ]
    for seam in mesh.seams:
        sides = np.unique(seam.sides[:, 0])
        place = Place(sides, *_on_sides(mesh, sides))
        marks.append(Mark("support", f"tie {seam.name}: {'sliding' if seam.slides else 'bonded'}", place, []))
    loads = model.load_cases[load_case or next(iter(model.load_cases))] if model.has_loads else []
    heat = model.heat.conditions if model.heat and model.conducts else []
    marks += [_mark(space, condition) for condition in loads + heat + ([] if model.is_scalar else model.masses)]
    for name, ends in model.paths.items() if model.problem == "elasticity" else ():
        points = np.linspace(*ends, PATH_POINTS)
        marks.append(Mark("support", f"path {name}", Place(NO_SIDES, points, np.zeros(points.shape)), []))
    return marks


def _support_mark(space: Space, support: Condition, is_scalar: bool) -> Mark:
    mesh, place, value = space.mesh, _place(space.mesh, support), support.value
    names = [] if is_scalar else list(support.prescribed)
    if support.kind == "spring":
        names = [x for x, k in zip(AXES, value, strict=False) if k] if isinstance(value, list) else ["normal"]
    directions = dict(zip(AXES, np.eye(mesh.dimension), strict=False)) | {"normal": place.normals}
    if space.revolved:
        directions |= {"radial": directions["x"], "axial": directions["y"]}
    elif set(names) & set(CYLINDRICAL) and (cylinder := cylinder_of(mesh, place.sides)):
        directions |= {name: CylindricalAxis(cylinder, name).at(place.points) for name in CYLINDRICAL}
    vectors = [np.broadcast_to(directions[name], place.points.shape) for name in names]
    return Mark("support", _label(support, is_scalar), place, vectors)


def _table_mark(mesh: Mesh, condition: Condition) -> Mark:
    """A node's forces are summed, and each of its held directions has a symbol of its own."""
    table, kind = NodeTable.of(condition, mesh, mesh.dimension), condition.kind
    rows, vectors = table.rows, table.directions * ~table.turns[:, None]
    if kind == "nodal_force":
        rows, places = np.unique(table.rows, return_inverse=True)
        vectors = np.column_stack([np.bincount(places, column * table.values) for column in vectors.T])
    shown = _thinned(np.arange(len(rows)))
    points = mesh.deck.points[rows[shown], : mesh.dimension]
    role: Literal["support", "load"] = "support" if kind in ("nodal_displacement", "nodal_temperature") else "load"
    has_directions = condition.value.shape[1] == 3 and vectors.any()
    return Mark(
        role,
        _label(condition),
        Place(NO_SIDES, points, np.zeros(points.shape)),
        [vectors[shown]] if has_directions else [],
    )


def _mark(space: Space, condition: Condition) -> Mark:
    if condition.acts_at_nodes:
        return _table_mark(space.mesh, condition)
    place, kind = _place(space.mesh, condition), condition.kind
    role: Literal["support", "load"] = "support" if kind in ("temperature", "convection") else "load"
    return Mark(role, _label(condition), place, _vectors(space, condition, place))


def _label(condition: Condition, is_scalar: bool = False) -> str:
    return f"{condition.name or place_text(condition)}: {condition_text(condition, is_scalar)}"


def _vectors(space: Space, condition: Condition, place: Place) -> list[Array]:
    if condition.kind == "mass":
        return []
    if condition.has_given_resultant:
        return [spread_traction(condition, space, place.sides, EXTRA_DEGREE, 1.0)(place.points)]
    if condition.kind == "spin":
        return [centrifugal(condition, space).at(place.points)]
    if condition.kind in ("pressure", "flux"):
        return [-evaluate(condition.value, place.points, condition.key)[:, None] * place.normals]
    return [evaluate_vector(condition.value, place.points, condition.key)] if isinstance(condition.value, list) else []


def _place(mesh: Mesh, entry: Condition) -> Place:
    if entry.prescribed:
        places = select_places(Space(mesh, 2, False), entry)
        points, normals = _on_sides(mesh, places.sides) if places.sides.size else [np.empty((0, mesh.dimension))] * 2
        vertices = mesh.points[_thinned(np.union1d(places.vertices, places.edges))]
        vertices = np.r_[vertices, mesh.points[places.middles[_thinned(np.arange(len(places.middles)))]].mean(axis=1)]
        return Place(places.sides, np.r_[points, vertices], np.r_[normals, np.zeros(vertices.shape)])
    if entry.acts_on_cells:
        cells = mesh.select("region", entry.region, entry.key) if entry.region else np.arange(len(mesh.cells))
        return _in_cells(mesh, cells)
    if spots := concentrated_places(mesh, entry):
        points = mesh.points[_thinned(np.union1d(spots.vertices, spots.edges))]
        return Place(NO_SIDES, points, np.zeros(points.shape))
    sides = select_sides(mesh, entry)
    return Place(sides, *_on_sides(mesh, sides))


def _on_sides(mesh: Mesh, sides: Array) -> tuple[Array, Array]:
    found = list(side_quadrature(Space(mesh, 1, False), _thinned(sides), DENSE_RULE * (len(sides) < FEW)))
    both = np.concatenate([np.dstack([at.points, at.normals]).reshape(-1, 2, mesh.dimension) for at in found])
    return both[:, 0], both[:, 1]


def _in_cells(mesh: Mesh, cells: Array) -> Place:
    if mesh.dimension == 3:  # symbols inside a solid would be hidden, so they go on the cells' boundary
        sides = (cells[:, None] * mesh.sides_per_cell + np.arange(mesh.sides_per_cell)).ravel()
        beyond = mesh.opposite.ravel()[sides]
        is_boundary = np.where(beyond < 0, np.isin(sides, mesh.exterior_sides()), ~np.isin(beyond, sides))
        return Place(NO_SIDES, *_on_sides(mesh, sides[is_boundary]))
    batches = cell_quadrature(Space(mesh, 1, False), DENSE_RULE * (len(cells) < FEW), _thinned(cells))
    points = np.vstack([at.points.reshape(-1, 2) for at in batches])
    return Place(NO_SIDES, points, np.zeros(points.shape))


def _thinned(members: Array) -> Array:
    return np.random.default_rng(0).permutation(members)[:MOST_CANDIDATES]
