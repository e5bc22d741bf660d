"""The wedges that meet at a vertex in 2D or an edge in 3D, as they are on the body that the mesh stands for.

Both are called a corner here, and given by their vertices. A *face* is a side that bounds a wedge: one on the surface,
between two materials, or with a support.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dgfem.mesh.cell_types import PYRAMID, Array, CellType, lagrange_basis, lagrange_nodes, node_numbers
from dgfem.mesh.facets import side_nodes
from dgfem.mesh.mapping import adjugate, differentiate, unit
from dgfem.physics.dirichlet import DirichletCondition
from dgfem.post.corner_exponents import Fan
from dgfem.system.problem import Problem

GENTLE = np.radians(65)
"""A smaller turn between facets may be part of a curve. The facets of a circle cut into six turn by 60 degrees."""
SHARP = np.radians(80)
"""A larger turn is a corner, however its neighbours turn."""
FLAT, EXACT = np.radians(1), 1e-5
FACETING = 2.0
"""A flat facet may miss the surface's normal by this many times the turn to its neighbours."""
SKEW_FACETING = 0.15
"""The same for their turn along an edge, since irregular triangles on a cylinder also kink across its rings."""
CURVED_FACETING = 0.3
"""A curved facet may miss it by this share of its own bend."""
OTHER_FACE = 3.0
"""A facet belongs to another face of the corner if its normal is this many times nearer to that one's."""
INWARD = 1e-6
"""Normals are taken this far inside a cell, whose map may be degenerate at a crack tip."""

Corner = tuple[int, ...]


@dataclass(frozen=True)
class Wedge:
    """Cells of one material, from the face `first` around a corner to the face `last`."""

    first: int
    last: int
    opening: float


@dataclass(frozen=True)
class Junction:
    """A fan of wedges at a corner."""

    fan: Fan
    conditions: dict[int, list[DirichletCondition]]
    """By the face of each ray."""

    @property
    def opening(self) -> float:
        return float(self.fan.angles[-1] - self.fan.angles[0])

    @property
    def only_slides(self) -> bool:
        """Whether every held direction is a face's normal."""
        normals = np.column_stack([-np.sin(self.fan.angles), np.cos(self.fan.angles)])
        pairs = zip(self.fan.held, normals, strict=True)
        return all(abs(direction[:2] @ normal) > np.cos(FLAT) for held, normal in pairs for direction in held)

    @property
    def is_smooth(self) -> bool:
        """Whether this is no corner at all, or a convex one of a free surface. Neither needs an eigenproblem."""
        openings, held = (
            np.diff(self.fan.angles),
            {frozenset(h.cylindrical or h.axis for h in conditions) for conditions in self.conditions.values()},
        )
        if len(held) > 1 or len(openings) != 1 + self.fan.closed:
            return False
        return bool(np.abs(openings - np.pi).max() < EXACT) or (
            self.opening < np.pi and not any(map(len, self.fan.held))
        )


class Faces:
    """The faces at some vertices, and enough of their neighbours to tell a curve from a corner."""

    def __init__(self, problem: Problem, around: Array) -> None:
        self._problem, self.mesh, self._around = problem, (mesh := problem.space.mesh), around
        self._normals: dict[int, Array] = {}
        # Refining a file's mesh splits its facets and keeps their kinks. A shape gets new vertices on its true arcs.
        self._split = 2**problem.model.mesh.splits
        sides = [mesh.exterior_sides(), *(each.places.sides for each in problem.supports.dirichlet)]
        if len(problem.materials.moduli) > 1:
            index = problem.materials.index
            differs = index[mesh.opposite // mesh.sides_per_cell] != index[:, None]
            sides.append(np.flatnonzero(differs & (mesh.opposite >= 0)))
        self.sides = np.unique(np.concatenate(sides))
        self.vertices = mesh.side_corners(self.sides)
        near = self._within(self._split + 1, around)
        self.sides, self.vertices = self.sides[near], self.vertices[near]

    def touching(self, vertices: Array) -> Array:
        """Return which faces have one of these vertices."""
        marked = np.zeros(len(self.mesh.points), bool)
        marked[vertices] = True
        return marked[self.vertices].any(axis=1)

    def corners(self) -> dict[Corner, list[int]]:
        """Return the corners that have one of the vertices, each with its faces."""
        found: dict[Corner, list[int]] = {}
        touching, wanted = self.touching(self._around), set(self._around.tolist())
        for side, ring in zip(self.sides[touching].tolist(), self.vertices[touching].tolist(), strict=True):
            for corner in zip(ring) if len(ring) == 2 else zip(ring, ring[1:] + ring[:1], strict=True):
                if wanted.intersection(corner) and len(set(corner)) == len(corner):  # a triangle may repeat a vertex
                    found.setdefault(tuple(sorted(corner)), []).append(side)
        return found

    def normal(self, corner: Corner, face: int) -> Array:
        """Return a face's outward normal in the middle of a corner."""
        return self._across_cell(corner, face)[1][0]

    def junctions(self, corner: Corner, faces: list[int]) -> Iterator[Junction]:
        """Yield the fans at a corner. There are several only where parts touch without sharing a facet."""
        opposite = self.mesh.opposite.ravel()
        waiting = sorted(faces, key=lambda side: opposite[side] >= 0)
        while waiting:
            wedges, side = [], waiting[0]
            while side in waiting:
                wedges.append(wedge := self._wedge(corner, side, faces))
                waiting = [face for face in waiting if face not in (wedge.first, wedge.last)]
                side = int(opposite[wedge.last])
            yield self._junction(corner, wedges, closed=side >= 0)

    def _wedge(self, corner: Corner, first: int, faces: list[int]) -> Wedge:
        side, opening = first, 0.0
        while True:
            last, normals = self._across_cell(corner, side)
            opening += _angle(-normals[0] @ normals[1])
            if last in faces:
                return Wedge(first, last, opening)
            side = int(self.mesh.opposite.ravel()[last])

    def _across_cell(self, corner: Corner, side: int) -> tuple[int, Array]:
        """Return the cell's other side at the corner, and the outward normals of both sides there."""
        mesh = self.mesh
        cell, facet = divmod(side, mesh.sides_per_cell)
        local = tuple(map(mesh.cells[cell].tolist().index, corner))
        node, facets = _corner_in_cell(mesh.cell_types[mesh.type_index[cell]], local)
        other = sum(facets) - facet
        return side - facet + other, self._cell_normals(cell)[[facet, other], node]

    def _cell_normals(self, cell: int) -> Array:
        if cell not in self._normals:
            cell_type = self.mesh.cell_types[self.mesh.type_index[cell]]
            self._normals[cell] = self._normals_of(cell_type, np.array([cell]))[0]
        return self._normals[cell]

    def _normals_of(self, cell_type: CellType, cells: Array) -> Array:
        """Return (cell, facet, node, axis) unit normals, which hold at the facet's own second-order nodes."""
        jacobians = differentiate(_map_gradients(cell_type, self.mesh.order), self.mesh.nodes_of(cell_type, cells))
        return unit(np.einsum("fk,cnka->cfna", cell_type.normals, adjugate(jacobians)))

    @cached_property
    def _facet_normals(self) -> Array:
        """The (face, node, axis) normals at the faces' second-order nodes."""
        cells, facets = np.divmod(self.sides, self.mesh.sides_per_cell)
        all_nodes = side_nodes(self.mesh, self.sides)[1]
        normals = np.empty((*all_nodes.shape, self.mesh.dimension))
        for cell_type, places in self.mesh.by_type(cells):
            rows, nodes = np.arange(len(places))[:, None], all_nodes[places]
            if cell_type is PYRAMID:  # its map has no single derivative at the apex
                nodes = np.where(nodes == len(cell_type.corners) - 1, nodes[:, -1:], nodes)
            normals[places] = self._normals_of(cell_type, cells[places])[rows, facets[places, None], nodes]
        return normals

    def _within(self, rings: int, vertices: Array) -> Array:
        near = self.touching(vertices)
        for _ in range(rings - 1):
            near = self.touching(self.vertices[near])
        return near

    def _junction(self, corner: Corner, wedges: list[Wedge], closed: bool) -> Junction:
        problem, mesh = self._problem, self.mesh
        rays = [wedges[0].first, *(wedge.last for wedge in wedges)]
        axes, conditions = self._axes(corner, rays[0]), {side: self._conditions_on(side) for side in rays}
        angles = self._without_faceting(corner, rays, np.cumsum([0, *(w.opening for w in wedges)]), axes, closed)
        materials = [int(problem.materials.index[wedge.first // mesh.sides_per_cell]) for wedge in wedges]
        held, place = [], mesh.points[list(corner)].mean(axis=0)
        for side, angle in zip(rays, angles, strict=True):
            normal = np.array([-np.sin(angle), np.cos(angle), 0])[: mesh.dimension]
            held.append(
                [normal if _is_across(each) else axes @ each.directions(place, place) for each in conditions[side]]
            )
            if self._is_on_axis(side):
                held[-1].append(axes[:, 0])
        tensors = problem.materials.tensor(mesh.dimension)[materials]
        turn = np.kron(axes, axes)
        tensors = (turn @ tensors.reshape(-1, *turn.shape) @ turn.T).reshape(tensors.shape)
        return Junction(Fan(angles, list(tensors), list(map(np.array, held)), closed), conditions)

    def _conditions_on(self, side: int) -> list[DirichletCondition]:
        return [each for each in self._problem.supports.dirichlet if side in each.places.sides]

    def _is_on_axis(self, side: int) -> bool:
        space = self._problem.space
        return space.revolved and self.mesh.points[self._vertices_of(side), 0].max() <= space.axis_width

    def _vertices_of(self, face: int) -> Array:
        return self.vertices[np.searchsorted(self.sides, face)]

    def _axes(self, corner: Corner, face: int) -> Array:
        """Return the directions along a face away from the corner, into its cell, and along the edge in 3D."""
        points = self.mesh.points
        inward = -self.normal(corner, face)
        edge = unit(np.diff(points[list(corner)], axis=0))
        along = np.cross(inward, edge[0]) if len(edge) else np.array([inward[1], -inward[0]])
        away = points[self._vertices_of(face)].mean(axis=0) - points[list(corner)].mean(axis=0)
        return np.vstack([along * np.copysign(1, along @ away), inward, edge])

    def _without_faceting(self, corner: Corner, rays: list[int], angles: Array, axes: Array, closed: bool) -> Array:
        """Return the rays' angles, with each wedge made flat or square if the faceting of a curve explains the rest.

        A square wedge matters because a symmetry plane meets a hole or an interface at a right angle.
        """
        angles, slack = angles.copy(), None
        for wedge in range(len(rays) - 1):
            opening = angles[wedge + 1] - angles[wedge]
            target = np.pi if opening > 0.7 * np.pi else np.pi / 2
            if not EXACT < abs(excess := opening - target) < SHARP * target / np.pi:
                continue
            if slack is None:
                normals = np.array([self.normal(corner, side) for side in rays])
                slack = np.array([self._slack(side, normals[ray], normals, axes) for ray, side in enumerate(rays)])
            if closed and wedge == 0:
                slack[-1] = 0
            if abs(excess) <= (total := slack[wedge : wedge + 2].sum()):
                angles[wedge : wedge + 2] += excess * slack[wedge : wedge + 2] * [1, -1] / total
                slack[wedge + 1] = 0
                if closed:
                    angles[-1] = angles[0] + 2 * np.pi
        return angles

    def _slack(self, face: int, normal: Array, ray_normals: Array, axes: Array) -> float:
        """Return the angle by which a face's normal at a corner may miss that of the surface which it stands for.

        Next to a true corner the faces are flat, and have the normals of the corner's own rays. The facets of a curve
        go on turning, and may do so beyond a symmetry plane.
        """
        own = self._facet_normals[np.searchsorted(self.sides, face)]
        bend = _angle(own @ own.T).max() * self._split
        if self.mesh.order == 2 and bend > FLAT:
            return float(FLAT + CURVED_FACETING * bend)
        near = self._within(self._split, self._vertices_of(face))
        normals = self._facet_normals[near, -1]
        is_alike = normals @ normal > np.cos(GENTLE)
        is_ray = (np.abs(normals @ ray_normals.T) > np.cos(FLAT)).any(axis=1)
        mirrors = normals[~is_alike & ~is_ray & self._may_be_mirror[near]]
        normals = np.vstack([normals[is_alike], normal - 2 * (mirrors @ normal)[:, None] * mirrors])
        normals = normals[normals @ normal > np.cos(GENTLE)]
        in_section = unit(normals @ axes[:2].T) @ unit(np.vstack([normal, ray_normals]) @ axes[:2].T).T
        turns = _angle(np.abs(in_section))
        is_own = turns[:, 0] <= OTHER_FACE * turns.min(axis=1) + FLAT
        across, turn = (each[is_own].max(initial=0.0) for each in (turns[:, 0], _angle(normals @ normal)))
        return float(FLAT + max(FACETING * across, SKEW_FACETING * turn))

    @cached_property
    def _may_be_mirror(self) -> Array:
        held = sum(np.isin(self.sides, each.places.sides) for each in self._problem.supports.dirichlet)
        return (held == 1) | np.array([self._is_on_axis(side) for side in self.sides])


def _is_across(condition: DirichletCondition) -> bool:
    return condition.is_normal or bool(condition.cylindrical and condition.cylindrical.name == "radial")


def _angle(cosines: Array) -> Array:
    return np.arccos(np.clip(cosines, -1, 1))


@cache
def _map_gradients(cell_type: CellType, order: int) -> Array:
    nodes = lagrange_nodes(cell_type, 2)
    return lagrange_basis(cell_type, order, nodes + INWARD * (cell_type.centre - nodes))[1]


@cache
def _corner_in_cell(cell_type: CellType, vertices: tuple[int, ...]) -> tuple[int, list[int]]:
    """Return the second-order node in the middle of a corner, and the two facets that meet there."""
    node = node_numbers(cell_type, 2, np.array(cell_type.corners)[list(vertices)].mean(axis=0))
    return int(node), [index for index, facet in enumerate(cell_type.facets) if set(vertices) <= set(facet)]
