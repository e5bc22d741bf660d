"""The peak stress, and whether it lies where the exact stress has no bound.

It does if a cell at the peak touches a place that allows such a stress, and the solution is not smooth around there.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array, basis_at_nodes, lagrange_basis
from dgfem.mesh.mesh import Mesh
from dgfem.model.expression import evaluate
from dgfem.physics.dirichlet import DirichletCondition
from dgfem.physics.loads import Loads
from dgfem.post.corners import FLAT, INWARD, Corner, Faces, Junction
from dgfem.post.displacement import Displacement
from dgfem.post.nodes import node_offsets
from dgfem.post.tie_edges import tie_edge_kind
from dgfem.system.problem import Problem

Singularity = Literal[
    "corner",
    "crack",
    "support_edge",
    "sliding_edge",
    "point_support",
    "line_support",
    "point_load",
    "line_load",
    "motion_jump",
    "interface",
    "shear_edge",
    "tie_edge",
]

BOUNDED = 0.99
"""With a larger exponent, the stress gains less than 5 % on cells a hundred times smaller."""
CRACK = np.radians(350)
SMOOTH = 3e-3
"""A stress is smooth if it jumps between cells by less than this share of its size."""
NOTABLE = 0.02
"""A jump in motion or in load counts if it would give a cell this share of the strain or the stress that is there."""
NET_FORCE, OPPOSED_FORCES = 1e-4, 0.1
"""A support's net force counts from this share of the stress times a facet's area, and forces that cancel from that.
In DG, the cells around an idle point also pull on each other through the support."""
THERMAL_NOISE, MOTION_NOISE = 1e-5, 1e-9
"""A body without stress is left with these shares of its thermal strain, and of its motion over a cell's size."""
SAMPLES = 2000


@dataclass(frozen=True)
class Peak:
    """The largest von Mises stress, its place, and the kind of singular place that it lies at, if any."""

    von_mises: float
    at: list[float]
    singularity: Singularity | None


def peak_at(problem: Problem, loads: Loads, field: Displacement, von_mises: Array, row: int, reactions: Array) -> Peak:
    """`von_mises` is over `CellNodes`, and `reactions` are the supports' resultants, per unit thickness."""
    mesh, offsets = problem.space.mesh, node_offsets(problem.space.uniform)
    cell = mesh.given_order[place := np.searchsorted(offsets, row, side="right") - 1]
    cell_type = mesh.cell_types[mesh.type_index[cell]]
    shares = basis_at_nodes(cell_type, mesh.order, problem.space.degree)[0][row - offsets[place]]
    point = shares @ mesh.geometry[cell, : len(shares)]
    # A simplex of degree 1 has its peak at all of its nodes.
    at_peak = np.isclose(von_mises[slice(*offsets[place : place + 2])], von_mises[row], rtol=1e-9, atol=0)
    spans = basis_at_nodes(cell_type, 1, problem.space.degree)[0][at_peak] > 1e-9
    surroundings = Surroundings(problem, field, _cells_sharing(mesh, mesh.cells[cell, : spans.shape[1]], spans), point)
    # A cell's map leaves rounding in a coordinate that should be zero.
    shown = np.where(np.abs(point) > 1e-12 * np.abs(mesh.geometry[cell]).max(), point, 0.0)
    return Peak(float(von_mises[row]), shown.tolist(), surroundings.singularity(loads, reactions))


def _cells_at(mesh: Mesh, vertices: Array) -> Array:
    marked = np.zeros(len(mesh.points) + 1, bool)  # the last is for padding
    marked[vertices] = True
    return np.unique(np.flatnonzero(marked[mesh.cells]) // mesh.cells.shape[1])


def _cells_sharing(mesh: Mesh, vertices: Array, spans: Array) -> Array:
    """Return the cells that have one of some nodes. Each row of `spans` marks the vertices that a node lies between."""
    cells = _cells_at(mesh, vertices)
    has_vertex = (mesh.cells[cells, :, None] == vertices).any(axis=1)
    return cells[(has_vertex[:, None] >= spans).all(axis=2).any(axis=1)]


class Surroundings:
    """The cells that share the node at `point`."""

    def __init__(self, problem: Problem, field: Displacement, cells: Array, point: Array) -> None:
        self._problem, self._field, self._point, self._mesh = problem, field, point, (mesh := problem.space.mesh)
        self._cells, self._vertices = cells, np.setdiff1d(mesh.cells[cells], [-1])
        self._size = float(np.sort(np.linalg.norm(mesh.points[self._vertices] - point, axis=1))[1])
        self._is_smooth, self._stress, self._strain = self._sample(_cells_at(mesh, self._vertices))

    def singularity(self, loads: Loads, reactions: Array) -> Singularity | None:
        if self._is_smooth:
            return None
        for load in (load for load in loads.concentrated if load.forces.any()):
            if np.isin(self._vertices, np.r_[load.places.vertices, load.places.edges.ravel()]).any():
                return "line_load" if load.places.edges.size else "point_load"
        for condition in self._problem.supports.dirichlet:
            if kind := self._concentrated_force(condition, reactions[condition.support]):
                return kind
        if any(self._steps(each) for each in self._problem.supports.dirichlet):
            return "motion_jump"
        if self._mesh.seams and (edge := tie_edge_kind(self._problem, self._vertices)):
            return edge
        corners, points, flat = self._faces.corners(), self._faces.mesh.points, []
        if self._mesh.nesting:
            corners = {ends: own for ends, own in corners.items() if any(span <= set(ends) for span in self._spans)}
        for corner in sorted(corners, key=lambda ends: np.linalg.norm(points[list(ends)].mean(axis=0) - self._point)):
            for junction in self._faces.junctions(corner, corners[corner]):
                if self._conditions_differ(corner, junction):
                    return "motion_jump"
                if not junction.is_smooth and junction.fan.exponent() < BOUNDED:
                    return _kind(junction)
                if np.isclose(junction.opening, np.pi) and not any(junction.conditions.values()):
                    flat.append((corner, list(junction.conditions)))
        return "shear_edge" if flat and self._shear_jumps(loads, flat) else None

    @cached_property
    def _faces(self) -> Faces:
        """An adapted mesh has the corners of its root, where no facet hangs."""
        if not self._mesh.nesting:
            return Faces(self._problem, self._vertices)
        return Faces(_on_root(self._problem), np.array(sorted(set().union(*self._spans)), int))

    @cached_property
    def _spans(self) -> list[set[int]]:
        """The root's vertices, and in 3D its edges, that the cells' vertices lie on."""
        nesting, spans = self._mesh.nesting, []
        assert nesting
        for cell in self._cells:
            root, count = nesting.cells[cell], np.count_nonzero(self._mesh.cells[cell] >= 0)
            cell_type = nesting.root.cell_types[nesting.root.type_index[root]]
            for shares in lagrange_basis(cell_type, 1, nesting.places[cell, :count])[0]:
                spans.append(set(nesting.root.cells[root, np.flatnonzero(shares)].tolist()))
        return [span for span in spans if len(span) < self._mesh.dimension]

    def _sample(self, cells: Array) -> tuple[bool, float, float]:
        """Return whether the stress is smooth at these cells' vertices, and the sizes of stress and strain there."""
        mesh, materials, samples = self._mesh, self._problem.materials, []
        for cell_type, places in mesh.by_type(cells):
            own, corners = cells[places], np.array(cell_type.corners, float)
            keys = mesh.cells[own, : len(corners)] + len(mesh.points) * materials.index[own, None].astype(np.int64)
            values = self._field.at(cell_type, own, corners)
            samples.append([keys.ravel(), *(value.reshape(keys.size, -1) for value in values)])
        keys, motions, strains, stresses = map(np.concatenate, zip(*samples, strict=True))
        motion, strain, stress = (float(np.abs(values).max()) for values in (motions, strains, stresses))
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        # Without neighbours to compare, only a uniform stress is known to be smooth.
        jumps = stresses - stresses[firsts[groups] if len(firsts) < len(keys) else 0]
        shear_modulus = materials.stiffness[materials.index[cells], 3, 3].min()
        noise = shear_modulus * (THERMAL_NOISE * strain + MOTION_NOISE * motion / self._size)
        return bool(np.abs(jumps).max() <= SMOOTH * stress + noise), stress, strain

    def _concentrated_force(self, condition: DirichletCondition, reaction: Array) -> Singularity | None:
        """Return the kind of a support that puts a force on a point or a line here, and not on the facets around."""
        space, vertices = self._problem.space, np.intersect1d(condition.vertices, self._vertices)
        area = self._size ** (self._mesh.dimension - 1)
        if space.revolved:
            area *= 2 * np.pi * max(self._point[0], self._size)
            if condition.axis == 0:  # the axis cannot move sideways anyway
                vertices = vertices[self._mesh.points[vertices, 0] > space.axis_width]
        if not vertices.size:
            return None
        net, opposed = abs(reaction[condition.axis]), reaction[-1] * (len(condition.vertices) > 1)
        if max(net / NET_FORCE, opposed / OPPOSED_FORCES) <= self._stress * area:
            return None
        for other in self._problem.supports.dirichlet:
            if (other.axis, other.value) == (condition.axis, condition.value):
                vertices = np.setdiff1d(vertices, self._mesh.side_corners(other.places.sides))
        if not vertices.size:
            return None
        return "line_support" if np.isin(vertices, condition.places.edges).any() else "point_support"

    def _steps(self, condition: DirichletCondition) -> bool:
        """Return whether the expression that a support prescribes has a step along an edge of its facets here."""
        if not isinstance(condition.value, str):
            return False
        rings = self._mesh.side_corners(condition.places.sides)
        rings = rings[np.isin(rings, self._vertices).any(axis=1)]
        starts, ends = (self._mesh.points[ends.ravel()] for ends in (rings, np.roll(rings, 1, axis=1)))
        values = _prescribed(condition, np.linspace(starts, ends, SAMPLES))
        return bool(np.abs(np.diff(values, axis=0)).max(initial=0) > NOTABLE * self._strain * self._size)

    def _conditions_differ(self, corner: Corner, junction: Junction) -> bool:
        """Return whether no one displacement of a corner gives what the supports on its faces prescribe."""
        conditions = [(each, side) for side, on_ray in junction.conditions.items() for each in on_ray]
        if all(each.value == 0 for each, _ in conditions):
            return False
        point = self._faces.mesh.points[list(corner)].mean(axis=0)
        directions = np.array([each.directions(point, self._faces.normal(corner, side)) for each, side in conditions])
        values = np.array([_prescribed(each, point[None])[0] for each, _ in conditions])
        misfit = directions @ np.linalg.pinv(directions, rtol=FLAT) @ values - values
        return bool(np.abs(misfit).max() > NOTABLE * self._strain * self._size)

    def _shear_jumps(self, loads: Loads, flat: list[tuple[Corner, list[int]]]) -> bool:
        """Return whether a shear load starts at a corner within a flat surface. The stress then grows as log r."""
        mesh, sides = self._faces.mesh, np.array([(faces[0], faces[-1]) for _, faces in flat]).ravel()
        points = np.repeat([mesh.points[list(corner)].mean(axis=0) for corner, _ in flat], 2, axis=0)
        normals = np.repeat([self._faces.normal(corner, faces[0]) for corner, faces in flat], 2, axis=0)
        inside = points + INWARD * (mesh.points[mesh.side_corners(sides)].mean(axis=1) - points)
        if nesting := self._mesh.nesting:
            sides = (nesting.sides.ravel() == sides[:, None]).argmax(axis=1)
        tractions = loads.tractions(sides, inside[:, None], normals[:, None])[:, 0]
        jumps, normals = tractions[::2] - tractions[1::2], normals[::2]
        shears = jumps - normals * np.vecdot(jumps, normals)[:, None]
        return bool(np.abs(shears).max() > NOTABLE * self._stress)


def _on_root(problem: Problem) -> Problem:
    """Return as much of an adapted problem on its root as `Faces` reads."""
    nesting, supports = problem.space.mesh.nesting, copy(problem.supports)
    assert nesting
    index = np.empty(len(nesting.root.cells), np.int32)
    index[nesting.cells] = problem.materials.index
    supports.dirichlet = [
        replace(own, places=replace(own.places, sides=np.unique(nesting.sides.ravel()[own.places.sides])))
        for own in supports.dirichlet
    ]
    space, materials = replace(problem.space, mesh=nesting.root), replace(problem.materials, index=index)
    return replace(problem, space=space, materials=materials, supports=supports)


def _prescribed(condition: DirichletCondition, points: Array) -> Array:
    """An expression need not be finite at a vertex, since a weak support only reads it inside facets."""
    try:
        return evaluate(condition.value, points, condition.key)
    except InputError:
        return np.full(points.shape[:-1], np.nan)


def _kind(junction: Junction) -> Singularity:
    is_held = any(junction.conditions.values())
    if not junction.fan.closed and junction.opening > np.pi + FLAT:
        return "crack" if junction.opening > CRACK and not is_held else "corner"
    if not junction.only_slides:
        return "support_edge"
    if len(junction.fan.tensors) > 1:
        return "interface"
    return "sliding_edge" if is_held else "corner"
