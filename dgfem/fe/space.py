"""Vector or scalar Lagrange elements on a mesh, and the numbering of their nodes.

Unknown `node * components + component` belongs to a node. The discontinuous space numbers nodes cell by cell.
On an adapted mesh each cell has its own degree, and a space's `degree` caps those.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dgfem.fe.conforming import NEGLIGIBLE, ConformingNodes, conforming_nodes
from dgfem.fe.elements import basis_values, gradient_degree, map_degrees
from dgfem.fe.listed_nodes import ListedNodes
from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_basis, lagrange_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.threaded import taken
from dgfem.mesh.topology import Numbering, node_points, shared_nodes

ON_AXIS = 1e-10
BLOCK_DEGREE = 3


@dataclass(frozen=True, eq=False)
class Space:
    mesh: Mesh
    degree: int
    continuous: bool
    scalar: bool = False
    revolved: bool = False
    """Whether the mesh is the section of a body of revolution about y."""
    as_listed: bool = False
    """Whether the elements are a deck's own, with their nodes and their rules."""

    @property
    def components(self) -> int:
        return 1 if self.scalar else self.mesh.dimension

    @cached_property
    def continuous_space(self) -> "Space":
        """The continuous space of the same degree, for a discontinuous one."""
        return replace(self, continuous=True)

    @cached_property
    def degrees(self) -> tuple[int, ...]:
        """Of each of the mesh's cell types."""
        return tuple(min(own, self.degree) for own in self.mesh.degrees) or (self.degree,) * len(self.mesh.cell_types)

    def degree_of(self, cell: int) -> int:
        return self.degrees[self.mesh.type_index[cell]]

    @property
    def uniform(self) -> "Space":
        """The space of a `Field`, in which all cells have the highest degree. It contains this one."""
        return self._uniform if self.mesh.degrees else self

    @cached_property
    def _uniform(self) -> "Space":
        return self.of_degree(self.degree)

    def of_degree(self, degree: int) -> "Space":
        """Return the discontinuous space in which all cells have this degree."""
        return replace(self, mesh=replace(self.mesh, degrees=()), degree=degree, continuous=False, as_listed=False)

    @cached_property
    def listed_nodes(self) -> ListedNodes | None:
        if not (self.as_listed and self.continuous):
            return None
        return ListedNodes(self.mesh, self.degree, self._numbering, self.scalar)

    @property
    def deck_nodes(self) -> ListedNodes:
        """`listed_nodes`, where there must be some."""
        assert self.listed_nodes
        return self.listed_nodes

    @cached_property
    def conforming(self) -> ConformingNodes | ListedNodes | None:
        """Of a continuous space whose unknowns are not just at the `cell_nodes`, as on an adapted mesh."""
        if listed := self.listed_nodes:
            return None if listed.are_all else listed
        return conforming_nodes(self.mesh, self.degrees) if self.continuous and self.mesh.nesting else None

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest coordinates of the vertices."""
        return np.array([[axis.min(), axis.max()] for axis in self.mesh.points.T]).T

    @cached_property
    def axis_width(self) -> float:
        """A point of a revolved mesh with a smaller radius is on the axis."""
        return ON_AXIS * float(self.mesh.points[:, 0].max())

    def inverse_radii(self, points: Array) -> Array:
        """Return 1 / r, and 0 on the axis; or None if the body is not revolved."""
        radii = points[..., 0]
        return np.divide(1, radii, out=np.zeros(radii.shape), where=radii > self.axis_width) if self.revolved else None

    def swept(self, weights: Array, points: Array) -> Array:
        """Return quadrature weights that include the way around the axis, if there is one."""
        return weights * 2 * np.pi * points[..., 0].clip(min=ON_AXIS**2 * self.axis_width) if self.revolved else weights

    def basis(self, cell_type: CellType, points: Array) -> tuple[Array, Array]:
        """Return the (..., node) values and (..., node, axis) gradients at reference points."""
        return lagrange_basis(cell_type, self.degree, points)

    @cached_property
    def node_counts(self) -> Array:
        """The nodes of each of the mesh's cell types."""
        return np.array([len(lagrange_nodes(*own)) for own in zip(self.mesh.cell_types, self.degrees, strict=True)])

    @cached_property
    def nodes_per_cell(self) -> int:
        """Of the largest cell."""
        return int(self.node_counts.max())

    @property
    def block_order(self) -> int:
        return self.nodes_per_cell * self.components

    @cached_property
    def is_ragged(self) -> bool:
        """Whether the cells differ in their number of nodes, or have too many to be one block of a matrix."""
        return bool(self.node_counts.min() < self.nodes_per_cell) or max(self.mesh.degrees, default=0) > BLOCK_DEGREE

    @property
    def block_nodes(self) -> int:
        """The nodes in a block of a matrix of the discontinuous space: a whole cell's, unless the cells differ."""
        return 1 if self.is_ragged else self.nodes_per_cell

    @cached_property
    def cell_offsets(self) -> Array:
        """Each cell's first node in the discontinuous space, and then their count."""
        return np.r_[0, np.cumsum(self.node_counts[self.mesh.type_index])]

    @property
    def discontinuous_count(self) -> int:
        return int(self.cell_offsets[-1]) if self.is_ragged else len(self.mesh.cells) * self.nodes_per_cell

    @property
    def node_count(self) -> int:
        if self.conforming:
            return len(self.conforming.holders)
        return self.shared_count if self.continuous else self.discontinuous_count

    @cached_property
    def cell_nodes(self) -> Array:
        """(cell, node) numbers. The row of a smaller cell ends in -1."""
        if not self.continuous:
            return self.nodes_of(np.arange(len(self.mesh.cells)))
        if self.conforming:
            return self.conforming.numbers
        return self.mesh.cells if self.degree == 1 else self._numbering.numbers

    def nodes_of(self, cells: Array) -> Array:
        if self.continuous:
            return self.cell_nodes[cells]
        local = np.arange(self.nodes_per_cell)
        if not self.is_ragged:
            return cells[:, None] * self.nodes_per_cell + local
        exists = local < self.node_counts[self.mesh.type_index[cells], None]
        return np.where(exists, self.cell_offsets[cells, None] + local, -1)

    @cached_property
    def holders(self) -> Array:
        """A cell that has each node."""
        if not self.continuous:
            return np.arange(len(self.mesh.cells)).repeat(self.node_counts[self.mesh.type_index])
        if self.conforming:
            return self.conforming.holders
        if self.degree > 1:
            return self._numbering.last_uses // self.nodes_per_cell
        holders = np.empty(self.node_count + 1, np.int64)
        holders[self.cell_nodes] = np.arange(len(self.mesh.cells))[:, None]
        return holders[:-1]

    def by_cell(self, vector: Array) -> Array:
        """Return a vector of unknowns as (cell, node, component) of `uniform`. A smaller cell's row ends in zeros."""
        nodal = vector.reshape(-1, self.components)
        if self.mesh.degrees:
            return self._lifted(
                self.as_discontinuous(vector).reshape(-1, self.components) if self.continuous else nodal
            )
        if self.conforming:
            nodal = self.conforming.interpolation @ nodal
        if self.is_ragged:
            return taken(np.r_[nodal, np.zeros((1, self.components))], self.cell_nodes)
        if self.continuous:
            return taken(nodal, self.cell_nodes)
        return nodal.reshape(len(self.mesh.cells), self.nodes_per_cell, -1)

    def as_discontinuous(self, vector: Array) -> Array:
        """Return a vector of unknowns in the discontinuous space."""
        nodes = self.cell_nodes[self.cell_nodes >= 0] if self.is_ragged else self.cell_nodes
        nodal = vector.reshape(-1, self.components)
        return taken(self.conforming.interpolation @ nodal if self.conforming else nodal, nodes).ravel()

    def sampling(self, cells: Array, reference: Array) -> Any:
        """Return the sparse (point, node) weights that give the values at (point, axis) reference points of cells."""
        entries = []
        for cell_type, places in self.mesh.by_type(cells):
            values = basis_values(cell_type, self.degree_of(cells[places[0]]), reference[places])
            rows, nodes = np.nonzero(np.abs(values) > NEGLIGIBLE)
            entries.append((values[rows, nodes], places[rows], self.nodes_of(cells[places])[rows, nodes]))
        weights, *where = map(np.concatenate, zip(*entries, strict=True))
        shape = len(cells), self.shared_count if self.continuous else self.node_count
        matrix = scipy.sparse.csr_array((weights, tuple(where)), shape)
        return matrix @ self.conforming.interpolation if self.conforming else matrix

    @cached_property
    def node_references(self) -> Array:
        """On an adapted mesh, the reference coordinates of each node in its holder."""
        if self.conforming:
            return self.conforming.reference
        reference = np.empty((self.node_count, self.mesh.dimension))
        for cell_type, cells in self.mesh.by_type():
            nodes = lagrange_nodes(cell_type, self.degree_of(cells[0]))
            reference[self.nodes_of(cells)[:, : len(nodes)]] = nodes
        return reference

    def node_points(self, nodes: Array | None = None) -> Array:
        """Return the (node, axis) coordinates of these nodes, or of all."""
        if self.mesh.nesting:
            return self._adapted_points if nodes is None else self._adapted_points[nodes]
        if isinstance(listed := self.conforming, ListedNodes):
            return listed.points if nodes is None else listed.points[nodes]
        if self.continuous and self.degree == 1:
            return self.mesh.points if nodes is None else self.mesh.points[nodes]
        if not self.continuous and not self.is_ragged:
            return node_points(self.mesh, self.degree, np.arange(self.node_count) if nodes is None else nodes)
        places = self._numbering.last_uses if self.continuous else np.flatnonzero(self.cell_nodes >= 0)
        return node_points(self.mesh, self.degree, places if nodes is None else places[nodes])

    @cached_property
    def kinds(self) -> tuple[list[tuple[CellType, int]], Array]:
        """The (cell type, strain degree) pairs that occur, and each cell's place among them.

        On any cell, strain times the Jacobian determinant is a polynomial in the reference coordinates. Its degree
        decides the cell's quadrature and its trace constant, and grows with that of the cell's map.
        """
        mesh = self.mesh
        kinds: list[tuple[CellType, int]] = []
        kind_index = np.zeros(len(mesh.cells), np.int32)
        for cell_type, cells in mesh.by_type():
            of_maps = map_degrees(mesh, cell_type, cells)
            for map_degree in range(3):
                if (members := of_maps == map_degree).any():
                    if kinds:
                        kind_index[cells[members]] = len(kinds)
                    kinds.append((cell_type, gradient_degree(cell_type, self.degree_of(cells[0]), map_degree)))
        return kinds, kind_index

    @cached_property
    def strain_degrees(self) -> Array:
        """On an adapted mesh, the highest of the `kinds` for each cell type."""
        (kinds, kind_index), degrees = self.kinds, np.array(self.degrees)
        np.maximum.at(degrees, self.mesh.type_index, np.array([degree for _, degree in kinds])[kind_index])
        return degrees

    @property
    def shared_count(self) -> int:
        """Of the `cell_nodes` of a continuous space."""
        if self.conforming:
            return self.conforming.count
        return len(self.mesh.points) if self.degree == 1 else self._numbering.count

    @cached_property
    def _adapted_points(self) -> Array:
        maps = Space(self.mesh, self.mesh.order, continuous=False).uniform
        return maps.sampling(self.holders, self.node_references) @ self.mesh.geometry[maps.cell_nodes >= 0]

    def _lifted(self, nodal: Array) -> Array:
        lifted = np.zeros((len(self.mesh.cells), self.uniform.nodes_per_cell, self.components))
        for cell_type, cells in self.mesh.by_type():
            values = self.uniform.raising(cell_type, self.degree_of(cells[0]))
            own = nodal[self.cell_offsets[cells, None] + np.arange(values.shape[1])]
            lifted[cells, : len(values)] = own[:, :1] + values @ (own - own[:, :1])
        return lifted

    def raising(self, cell_type: CellType, degree: int) -> Array:
        """Return the (node, lower node) matrix that writes a function of a lower degree in this space's."""
        return basis_at_nodes(cell_type, degree, self.degree)[0]

    @cached_property
    def _numbering(self) -> Numbering:
        return shared_nodes(self.mesh, self.degree)


@dataclass(frozen=True, eq=False, kw_only=True)
class PieceSpace(Space):
    """A space on some `cells` of another's mesh. It takes the other's rules, so that both integrate alike."""

    whole: Space
    cells: Array

    @cached_property
    def axis_width(self) -> float:
        return self.whole.axis_width

    @cached_property
    def kinds(self) -> tuple[list[tuple[CellType, int]], Array]:
        kinds, kind_index = (
            self.whole if self.degree == self.whole.degree else replace(self.whole, degree=self.degree)
        ).kinds
        return kinds, kind_index[self.cells]
