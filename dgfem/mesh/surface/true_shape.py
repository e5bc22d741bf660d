"""The body's true shape, as offsets of a high degree from a mesh's second-order cells. Refinement puts nodes on it.

The offsets on the surface come from the CAD faces, or else from the smooth surface through the mesh's own nodes.
They fade linearly into the cells: Gordon and Hall, "Construction of curvilinear co-ordinate systems and applications to
mesh generation", 1973.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from dgfem.errors import point_text
from dgfem.mesh.cell_types import (
    Array,
    CellType,
    basis_at_nodes,
    facet_nodes,
    lagrange_basis,
    lagrange_nodes,
    node_numbers,
    padded_rows,
)
from dgfem.mesh.entities import ON_ENTITY, WIDTH, Entities, local_entities, node_carriers
from dgfem.mesh.facets import bulges, diameters, facet_normals, interface_sides
from dgfem.mesh.mapping import adjugate, batches, determinant, differentiate, unit
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.surface.curving import shifts_onto
from dgfem.mesh.surface.given_facets import angle_between
from dgfem.mesh.surface.recovery import recover_surface
from dgfem.mesh.topology import row_keys

SHAPE_DEGREE = 6
"""An arc of 30 degrees is then right to 1e-10 of its radius."""
BULGING, MATCHING = 1e-5, 1e-6
"""Of a facet's size: its nodes stand out further if it is curved, and lie nearer to the CAD file's samples."""
FARTHEST = 0.05
"""Of a facet's size. A parabola misses a quarter circle by a ninth of this."""
SQUEEZED, SLACK = 0.3, 0.01
"""The offsets must leave a cell the first share of its Jacobian determinant everywhere, less the second of its mean:
at a corner between two sides on one curve, it falls to zero."""
SAMPLING_DEGREE = 4


@dataclass(frozen=True, eq=False)
class TrueShape:
    offsets: Array
    """(row, node, axis), at the nodes of `SHAPE_DEGREE`. They vanish at the second-order nodes, and in row 0."""
    rows: Array
    """Each cell's."""
    sides: Array
    """The curved ones, on the surface or between regions."""
    warnings: list[str]

    @classmethod
    def of(cls, mesh: Mesh, scale: float) -> "TrueShape":
        """The file's coordinates were multiplied by `scale`."""
        width = max(len(lagrange_nodes(kind, SHAPE_DEGREE)) for kind in mesh.cell_types)
        inner = interface_sides(mesh)[0]
        inner = inner[_bulge(mesh, inner)]
        sides = np.unique(np.r_[mesh.exterior_sides(), inner, mesh.opposite.ravel()[inner]])
        is_curved, rows = _bulge(mesh, sides), np.zeros(len(mesh.cells), int)
        if not is_curved.any():
            return cls(np.zeros((1, width, mesh.dimension)), rows, sides[:0], [])
        lattice = _Lattice(mesh, sides[is_curved], width)
        shifts, warnings = lattice.shifts(sides, scale), list[str]()
        while (folded := lattice.folded(offsets := lattice.blended(shifts))).any():
            shifts[lattice.numbers[folded]] = 0
            warnings = warnings or [
                f"the cells near {point_text(mesh.geometry[lattice.cells[folded][0], 0])} are too distorted to bend "
                "further, so new nodes stay on their facets there, and the estimate leaves out that error of shape; "
                "if the stress there matters, start from a finer mesh"
            ]
        rows[lattice.cells] = 1 + np.arange(len(offsets))
        return cls(np.concatenate([0 * offsets[:1], offsets]), rows, sides[is_curved], warnings)

    def misfits(self, mesh: Mesh, nodes: Array, rows: Array) -> tuple[Array, Array]:
        """Return for each cell of an adapted mesh the largest angle between its curved facets and the true surface,
        and the volume between them over its own. Its true shape is that of the second-order `nodes` and these `rows`.
        """
        assert mesh.nesting
        angles, volumes = np.zeros((2, len(mesh.cells)))
        cells, facets = np.nonzero(np.isin(mesh.nesting.sides, self.sides))
        for cell_type, places in mesh.by_type(cells):
            own, on_facets = cells[places], facet_nodes(cell_type, SAMPLING_DEGREE)[facets[places]]
            given = _sampled(cell_type, mesh.order, mesh.geometry[own], on_facets)
            curved = _sampled(cell_type, 2, nodes[own], on_facets)
            bends = _sampled(cell_type, SHAPE_DEGREE, self.offsets[rows[own]], on_facets)
            normals = cell_type.normals[facets[places], None, None]
            areas, true_areas = ((normals @ adjugate(each))[:, :, 0] for each in (given[1], curved[1] + bends[1]))
            swept = np.abs(np.vecdot(curved[0] + bends[0] - given[0], areas)).max(axis=1)
            np.maximum.at(angles, own, angle_between(unit(areas), unit(true_areas)).max(axis=1))
            np.add.at(
                volumes,
                own,
                swept / determinant(given[1]).mean(axis=1) * (mesh.dimension if cell_type.is_simplex else 1),
            )
        return angles, volumes


class _Lattice:
    """The nodes of `SHAPE_DEGREE` in the cells that touch some curved sides."""

    def __init__(self, mesh: Mesh, curved: Array, width: int) -> None:
        self._mesh, self._curved, vertices = mesh, curved, np.arange(len(mesh.points))
        entities = Entities.of(mesh.cell_types, mesh.type_index, mesh.cells, vertices[:, None].repeat(WIDTH, 1))
        touches = np.isin(mesh.cells, mesh.side_corners(curved)).sum(axis=1)
        self.cells = np.flatnonzero(touches >= 2)
        keys, points = np.full((len(self.cells), width, WIDTH), -1), np.zeros((len(self.cells), width, mesh.dimension))
        for cell_type, places in mesh.by_type(self.cells):
            own, values = self.cells[places], basis_at_nodes(cell_type, 2, SHAPE_DEGREE)[0]
            keys[places, : len(values)] = entities.node_keys(cell_type, SHAPE_DEGREE, own, mesh.cells[own])
            points[places, : len(values)] = values @ mesh.nodes_of(cell_type, own)
        _, firsts, numbers = np.unique(row_keys(keys.reshape(-1, WIDTH)), return_index=True, return_inverse=True)
        self.numbers: Array = numbers.reshape(keys.shape[:2])
        self._points = points.reshape(-1, mesh.dimension)[firsts]
        self._is_given = np.zeros(len(firsts), bool)
        self._is_given[self._on(curved)] = True

    def shifts(self, sides: Array, scale: float) -> Array:
        """Return each node's way to the true surface, which these sides stand for."""
        mesh, shifts, nodes = self._mesh, np.zeros(self._points.shape), self._on(self._curved)
        sizes, unknown = diameters(mesh.points[mesh.side_corners(self._curved)])[:, None], np.ones(len(nodes), bool)
        if len(samples := mesh.surface_samples):
            distances, nearest = scipy.spatial.KDTree(samples[:, 0]).query(self._points[nodes])
            is_sampled = distances <= MATCHING * sizes
            shifts[nodes[is_sampled]] = np.diff(samples[nearest[is_sampled]], axis=1)[:, 0]
            unknown = ~is_sampled.any(axis=1)
        if unknown.any() and (surface := recover_surface(mesh, sides, scale)[0]):
            near = np.flatnonzero(np.isin(sides // mesh.sides_per_cell, self.cells))
            recovered = shifts_onto(surface[near], self._points, self._on(sides[near]))
            own = np.setdiff1d(nodes[unknown], nodes[~unknown])
            shifts[own] = recovered[own]
        shifts[nodes[(np.linalg.norm(shifts[nodes], axis=2) > FARTHEST * sizes).any(axis=1)]] = 0
        return shifts

    def blended(self, shifts: Array) -> Array:
        """Return the (cell, node, axis) offsets that have the shifts on the curved sides."""
        offsets = shifts[self.numbers]
        for cell_type, places in self._mesh.by_type(self.cells):
            edges, faces, values = *_blends(cell_type), basis_at_nodes(cell_type, 2, SHAPE_DEGREE)[0]
            given, is_given = offsets[places, : len(edges)], self._is_given[self.numbers[places, : len(edges)], None]
            # A fitted surface need not pass exactly through the mesh's own nodes, and those stay where they are.
            given = is_given * (
                given - values @ given[:, node_numbers(cell_type, SHAPE_DEGREE, lagrange_nodes(cell_type, 2))]
            )
            own = edges @ given
            offsets[places] = 0
            offsets[places, : len(edges)] = own + faces @ (is_given * (given - own))
        return offsets

    def folded(self, offsets: Array) -> Array:
        marks = np.zeros(len(self.cells), bool)
        for cell_type, places in self._mesh.by_type(self.cells):
            plain, high = (_tables(cell_type, degree)[1] for degree in (2, SHAPE_DEGREE))
            for own in batches(places, 9 * len(plain)):
                jacobians = differentiate(plain, self._mesh.nodes_of(cell_type, self.cells[own]))
                bent, before = (
                    determinant(jacobians + differentiate(high, offsets[own, : high.shape[1]])),
                    determinant(jacobians),
                )
                marks[own] = (bent < SQUEEZED * before - SLACK * before.mean(axis=1)[:, None]).any(axis=1)
        return marks & offsets.any(axis=(1, 2))

    def _on(self, sides: Array) -> Array:
        """Return the (side, k) nodes on sides of the lattice's cells."""
        mesh = self._mesh
        cells, facets = np.divmod(sides, mesh.sides_per_cell)
        local = np.empty((len(sides), max(facet_nodes(kind, SHAPE_DEGREE).shape[1] for kind in mesh.cell_types)), int)
        for cell_type, places in mesh.by_type(cells):
            local[places] = padded_rows(facet_nodes(cell_type, SHAPE_DEGREE), local.shape[1])[facets[places]]
        return self.numbers[np.searchsorted(self.cells, cells[:, None]), local]


def _bulge(mesh: Mesh, sides: Array) -> Array:
    if not len(sides):
        return np.zeros(0, bool)
    corners = mesh.points[mesh.side_corners(sides)]
    least = np.maximum(BULGING * diameters(corners), mesh.rounding)
    return np.abs(bulges(mesh, sides, facet_normals(corners))).max(axis=1) > least


def _sampled(cell_type: CellType, degree: int, nodes: Array, samples: Array) -> tuple[Array, Array]:
    """Return a map's places and Jacobians at each cell's own (cell, k) samples."""
    (values, gradients), rows = _tables(cell_type, degree), np.arange(len(nodes))[:, None]
    nodes = nodes[:, : values.shape[1]]
    return (values @ nodes)[rows, samples], differentiate(gradients, nodes)[rows, samples]


@cache
def _tables(cell_type: CellType, degree: int) -> tuple[Array, Array]:
    """The samples lie just inside, since a pyramid's map has no derivative at its apex."""
    points = lagrange_nodes(cell_type, SAMPLING_DEGREE)
    return lagrange_basis(cell_type, degree, points + MATCHING * (cell_type.centre - points))


@cache
def _blends(cell_type: CellType) -> tuple[Array, Array]:
    """Return the (node, node) matrices that spread the values inside edges, and those inside faces, over the cell."""
    shares, local = basis_at_nodes(cell_type, 1, SHAPE_DEGREE)[0], node_carriers(cell_type, SHAPE_DEGREE)
    matrices = np.zeros((2, len(local), len(local)))
    for index, corners in enumerate(map(list, local_entities(cell_type)[:-1])):
        if len(corners) > 1:
            nearness = shares[:, corners].sum(axis=1, keepdims=True)
            feet = shares[:, corners] @ np.array(cell_type.corners)[corners] / nearness.clip(min=ON_ENTITY)
            values = lagrange_basis(cell_type, SHAPE_DEGREE, feet)[0]
            matrices[int(len(corners) > 2)][:, local == index] = nearness * values[:, local == index]
    return matrices[0], matrices[1]
