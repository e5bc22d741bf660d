"""Matrices and vectors of terms in a discontinuous space, and the way from there to the continuous spaces."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe import transfer_kernels as kernels
from dgfem.fe.space import Space
from dgfem.fe.terms import AnyTerm
from dgfem.mesh.cell_types import Array, basis_at_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.seams import tied_cells
from hybridsolve.facade.backend import Backend, download, lanes_for
from hybridsolve.facade.matrices import BlockMatrix, Pattern
from hybridsolve.facade.threads import THREADS

SLAB_BYTES = {"cpu": 24 << 20, "gpu": 1 << 30}
MOST_SLABS = 24
"""Each costs a pass over all cells."""


def cell_vector(backend: Backend, space: Space, terms: Iterable[AnyTerm]) -> Array:
    vector = backend.zeros(space.discontinuous_count * space.components)
    for term in terms:
        term.add_to_vector(vector, space)
    return vector


def cell_matrix(backend: Backend, space: Space, terms: Iterable[AnyTerm], trial: Space | None = None) -> BlockMatrix:
    """Return the matrix of terms that couple no two cells."""
    return coupled_matrix(Pattern.identity(backend, len(space.mesh.cells)), space, terms, trial)


def tie_pattern(backend: Backend, mesh: Mesh) -> Pattern:
    """Return each cell and those that it is tied to."""
    return Pattern.identity(backend, len(mesh.cells)).with_entries(*tied_cells(mesh))


def coupled_matrix(cells: Pattern, space: Space, terms: Iterable[AnyTerm], trial: Space | None = None) -> BlockMatrix:
    """Return the matrix of terms that couple these cells. Its columns are those of `trial`, if that is given."""
    trial = trial or space
    block = space.block_nodes * space.components, trial.block_nodes * trial.components
    matrix = BlockMatrix.zeros(block_pattern(cells, space, trial), block)
    for term in terms:
        term.add_to_matrix(matrix, space, trial)
    return matrix


def block_pattern(cells: Pattern, test: Space, trial: Space) -> Pattern:
    """Return the pattern of a matrix's blocks, from that of the cells."""

    def nodes_of_cells(space: Space) -> Pattern:
        nodes = Pattern.identity(cells.backend, space.discontinuous_count)
        return replace(nodes, indptr=cells.backend.upload(space.cell_offsets, np.int32))

    columns = cells @ nodes_of_cells(trial) if trial.is_ragged else cells
    return nodes_of_cells(test).transposed()[0] @ columns if test.is_ragged else columns


def dense_blocks(space: Space, matrix: BlockMatrix) -> Array:
    """Return a `cell_matrix` on the host as (cell, unknown, unknown). The block of a smaller cell ends in zeros."""
    if not space.is_ragged:
        return download(matrix.data)
    exists, order = space.cell_nodes >= 0, space.block_order
    blocks = np.zeros((*exists.shape, space.nodes_per_cell, *matrix.block))
    blocks[exists[:, :, None] & exists[:, None]] = download(matrix.data)
    return blocks.swapaxes(2, 3).reshape(-1, order, order)


class Embedding:
    """A continuous space in the discontinuous one of its degree, as a matrix E. It may jump at `parted_sides`."""

    def __init__(self, backend: Backend, continuous: Space, parted_sides: Array = ()) -> None:
        self._parted_sides = np.asarray(parted_sides, np.int64)
        self.backend, self.space, nodes = backend, continuous, continuous.cell_nodes
        self._nodes = backend.upload(nodes[nodes >= 0, None] if continuous.is_ragged else nodes, np.int32)
        """For each block of the discontinuous space, the continuous numbers of its nodes."""

    def matrix(self) -> BlockMatrix:
        if conforming := self.space.conforming:
            return by_components(self.backend, conforming.interpolation[download(self._nodes).ravel()], self.space)
        pattern = Pattern.from_table(self.backend, self._nodes.reshape(-1, 1), self.space.node_count)
        matrix = BlockMatrix.zeros(pattern, (self.space.components,) * 2)
        self.backend.launch(kernels.fill_diagonals, pattern.size, self.space.components, matrix.data)
        return matrix

    def assembled(self, terms: Iterable[AnyTerm]) -> BlockMatrix:
        """Return E^T A E for terms in cells, on supports and on ties. A is far larger, so it comes in slabs."""
        backend, space, count = self.backend, self.space, len(self.space.mesh.cells)
        summed = BlockMatrix.zeros(self.pattern, (space.components,) * 2)
        step = max(SLAB_BYTES[backend.name] // (8 * space.block_order**2), 1 + count // MOST_SLABS)
        for term in terms:
            listed, *beyond = (download(side.cells) for side in term.batch.sides)
            for start in range(0, len(listed), step):
                cells = listed[start : start + step]
                columns = np.concatenate([cells, *(own[start : start + step] for own in beyond)])
                pattern = Pattern.from_entries(backend, np.resize(cells, len(columns)), columns, (count, count))
                slab = coupled_matrix(pattern, space, ())
                term.add_to_matrix(slab, space, items=range(start, start + len(cells)))
                nodes = space.cell_nodes[cells]
                self._add(slab, summed, range(nodes.min(where=nodes >= 0, initial=nodes.max()), nodes.max() + 1))
        return self._independent(summed)

    def summed(self, matrix: BlockMatrix) -> BlockMatrix:
        """Return E^T A E, in blocks of one node. A may couple cells, as across a facet that does not conform."""
        to_blocks, from_blocks = self._patterns
        sizes = np.diff(self.space.cell_offsets) if self.space.is_ragged else None
        within_cells = matrix.pattern.size == (matrix.pattern.rows if sizes is None else sizes @ sizes)
        pattern = self.pattern if within_cells else to_blocks @ (matrix.pattern @ from_blocks)
        summed = BlockMatrix.zeros(pattern, (self.space.components,) * 2)
        self._add(matrix, summed, range(pattern.rows))
        return self._independent(summed)

    def summed_vector(self, vector: Array) -> Array:
        sums = self._groups.sums(vector.reshape(-1, self.space.components)).reshape(-1)
        if not self.space.conforming:
            return sums
        return self._interpolation[1].apply(sums, self.backend.empty(self.space.node_count * self.space.components))

    def _independent(self, matrix: BlockMatrix) -> BlockMatrix:
        return self._interpolation[1] @ (matrix @ self._interpolation[0]) if self.space.conforming else matrix

    @cached_property
    def _interpolation(self) -> tuple[BlockMatrix, BlockMatrix]:
        """From the independent nodes to all, and its transpose."""
        assert self.space.conforming
        matrix = by_components(self.backend, self.space.conforming.interpolation, self.space)
        return matrix, matrix.transposed()

    def _add(self, matrix: BlockMatrix, summed: BlockMatrix, nodes: range) -> None:
        to_blocks, width = self._patterns[0], self.space.block_nodes
        given = nodes.start, to_blocks.indptr, to_blocks.indices, self._nodes, width, *matrix.arrays
        kernel = kernels.sum_blocks[self.space.components]
        self.backend.launch(kernel, len(nodes), *given, *summed.arrays, lanes=lanes_for(width), threads=THREADS)

    @cached_property
    def pattern(self) -> Pattern:
        """Of the nodes that share a cell, or whose cells are tied or parted."""
        mesh, parted = self.space.mesh, self._parted_sides
        if not (self.space.is_ragged or mesh.seams or parted.size):
            return self._patterns[0] @ self._patterns[1]
        of_cells = Pattern.from_table(self.backend, self.backend.upload(self.space.cell_nodes), self.space.shared_count)
        coupled = of_cells
        if mesh.seams or parted.size:
            pairs = np.array([parted, mesh.opposite.ravel()[parted]]) // mesh.sides_per_cell
            coupled = tie_pattern(self.backend, mesh).with_entries(*pairs) @ of_cells
        return of_cells.transposed()[0] @ coupled

    @cached_property
    def _patterns(self) -> tuple[Pattern, Pattern]:
        """The blocks at each node, and the nodes of each block."""
        from_blocks = Pattern.from_table(self.backend, self._nodes, self.space.shared_count)
        return from_blocks.transposed()[0], from_blocks

    @cached_property
    def _groups(self) -> "Groups":
        return Groups(self.backend, self._nodes.reshape(-1), self.space.shared_count)


class Groups:
    """Sums and means over the rows of an array that have the same label. Each label below `count` must occur."""

    def __init__(self, backend: Backend, labels: Array, count: int) -> None:
        rows = Pattern.identity(backend, len(labels)).indptr
        self._members = Pattern(backend, rows, backend.upload(labels, np.int32), count).transposed()[0]

    def sums(self, values: Array, as_means: bool = False) -> Array:
        members, width = self._members, values.shape[1]
        out = members.backend.empty((members.rows, width))
        arguments = members.indptr, members.indices, values, width, int(as_means), out
        members.backend.launch(kernels.sum_rows, members.rows, *arguments, lanes=lanes_for(width))
        return out


def by_components(backend: Backend, weights: Any, space: Space) -> BlockMatrix:
    """Return the matrix that applies sparse (node, node) weights to each of a space's components."""
    weights, unit = weights.sorted_indices(), np.eye(space.components)
    indptr, indices = (backend.upload(own, np.int32) for own in (weights.indptr, weights.indices))
    return BlockMatrix(
        Pattern(backend, indptr, indices, weights.shape[1]), backend.upload(weights.data[:, None, None] * unit)
    )


def raise_degree(backend: Backend, linear: Space, higher: Space) -> BlockMatrix:
    """Return the matrix that writes a continuous degree-1 field in the continuous space of a higher degree.

    On an adapted mesh the lower degree may be any.
    """
    if higher.conforming:
        return by_components(backend, linear.sampling(higher.holders, higher.node_references), higher)
    mesh, width = higher.mesh, linear.nodes_per_cell
    weights = np.zeros((len(mesh.cell_types), higher.nodes_per_cell, width))
    for index, cell_type in enumerate(mesh.cell_types):
        values = basis_at_nodes(cell_type, 1, higher.degree)[0]
        weights[index, : len(values), : values.shape[1]] = values
    # Every cell that holds a node gives it the same row, so any one of them is enough.
    tables = higher.holders, higher.cell_nodes, mesh.cells, mesh.type_index
    given = (
        *(backend.upload(table, np.int32) for table in tables),
        higher.nodes_per_cell,
        width,
        backend.upload(weights),
    )
    counts, components = backend.empty(higher.node_count, np.int32), higher.components
    backend.launch(kernels.blend_vertices, len(counts), *given, 0, counts, counts, components, given[-1])
    matrix = BlockMatrix.zeros(Pattern.allocate(backend, counts, linear.node_count), (components, components))
    backend.launch(kernels.blend_vertices, len(counts), *given, 1, *matrix.arrays[:2], components, matrix.data)
    return matrix
