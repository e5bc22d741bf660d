"""The pressures of a system, eliminated cell by cell: with W^T W = lambda M^-1, the matrix is A + (W B)^T (W B)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from dgfem.fe.field import Field
from dgfem.fe.space import Space
from dgfem.fe.transfer import cell_matrix, cell_vector, coupled_matrix, dense_blocks
from dgfem.mesh.cell_types import Array
from dgfem.mesh.hanging import hanging_cells
from dgfem.mesh.seams import tied_cells
from dgfem.physics.loads import EXTRA_DEGREE
from dgfem.physics.materials import Materials, Medium
from dgfem.physics.pressure import PressureForm, PressureSpace
from dgfem.physics.thermal import Heating
from dgfem.physics.weak_form import WeakForm
from dgfem.system.elimination import FreeDirections
from hybridsolve.facade.backend import download
from hybridsolve.facade.matrices import BlockMatrix, Condensed, Pattern, combine


class Pressures:
    """The solvers see the `constraints` C = W B, and multipliers C u - g, of which the pressure is W^T times.

    Only cells that have a pressure have rows in C.
    """

    def __init__(self, form: WeakForm, materials: Materials) -> None:
        self.backend, cells = form.mesh.backend, materials.pressure_cells
        self.form = PressureForm(form, cells)
        space, displacements, mesh = self.form.space, form.mesh.space, form.mesh.space.mesh
        moduli, exists = materials.pressure_moduli[materials.index[cells]], space.nodes_of(cells) >= 0
        self._scaling = self._whitening(exists, moduli)
        coupled = np.full((len(mesh.cells), 1 + mesh.sides_per_cell), -1, np.int32)
        coupled[cells] = np.c_[cells, mesh.opposite[cells] // mesh.sides_per_cell]
        pattern = Pattern.from_table(self.backend, self.backend.upload(coupled), len(mesh.cells))
        tied, partners = np.c_[
            tied_cells(mesh), hanging_cells(mesh)
        ]  # the scaling drops the rows of cells without a pressure
        pattern = pattern.with_entries(np.r_[tied, tied], np.r_[tied, partners])
        self.constraints = self._scaling @ coupled_matrix(pattern, space, self.form.growth_terms(), displacements)
        self._ratios = (moduli / materials.moduli[materials.index[cells]]).repeat(exists.sum(axis=1))
        self._hosts = _hosts(displacements, space, cells)

    @classmethod
    def of(cls, form: WeakForm, medium: Medium) -> "Pressures | None":
        return cls(form, medium) if isinstance(medium, Materials) and medium.pressure_cells.size else None

    def condensed(self, base: BlockMatrix, free: FreeDirections) -> Condensed:
        """Return the whole matrix, from the constrained one of the displacement's own terms."""
        constraints, backend = self.constraints, self.backend
        if len(free.nodes):
            identity = BlockMatrix.diagonal(backend, backend.zeros((base.pattern.rows, *base.block)))
            identity.data[...] = backend.upload(np.eye(base.block[0]))
            constraints = constraints @ free.constrain(identity, columns=free)
        return Condensed(base, constraints, backend.upload(self._ratios), self._hosts)

    def imposed(self, prescribed: Sequence[Array], heating: Heating | None) -> Array:
        """Return g for these values of the weak supports, on the device."""
        growth = cell_vector(self.backend, self.form.space, self.form.imposed_terms(prescribed, heating, EXTRA_DEGREE))
        return self._scaling.apply(growth, self.backend.empty(len(self._ratios)))

    def multipliers(self, displacement: Array, imposed: Array | None = None) -> Array:
        """Return C u - g on the device. Its terms cancel to about mu / lambda, so they are summed exactly."""
        backend, count = self.backend, len(self._ratios)
        imposed = backend.zeros(count) if imposed is None else imposed
        negated = self.constraints.compensated_residual(imposed, backend.upload(displacement), backend.empty(count))
        return combine(backend, negated, -1.0, negated, 0.0, negated)

    def forces(self, multipliers: Array) -> Array:
        """Return the (node, component) forces that hold these, on the host."""
        forces = self._spreading.apply(multipliers, self.backend.empty(self._spreading.shape[0]))
        return download(forces).reshape(-1, self.form.space.mesh.dimension)

    def with_exerted(self, exerted: list[Array], multipliers: Array) -> list[Array]:
        """Add the pressure's part to the weak supports' forces."""
        return [own + more for own, more in zip(exerted, self.form.exerted(self._pressure(multipliers)), strict=True)]

    def field(self, multipliers: Array) -> Field:
        """Return the pressure, which is 0 in the cells of other materials."""
        space = self.form.space
        return Field(space, space.by_cell(download(self._pressure(self.backend.upload(multipliers)))))

    def _pressure(self, multipliers: Array) -> Array:
        return self._unscaling.apply(multipliers, self.backend.empty(self._unscaling.shape[0]))

    @cached_property
    def _spreading(self) -> BlockMatrix:
        return self.constraints.transposed()

    @cached_property
    def _unscaling(self) -> BlockMatrix:
        return self._scaling.transposed()

    def _whitening(self, exists: Array, moduli: Array) -> BlockMatrix:
        """Return W. `exists` marks the (cell, node) pressures."""
        space, cells = self.form.space, self.form.cells
        masses = dense_blocks(space, cell_matrix(self.backend, space, self.form.mass_terms()))[cells]
        masses += ~exists[:, None] * np.eye(space.nodes_per_cell)
        blocks = np.linalg.inv(np.linalg.cholesky(masses / moduli[:, None, None]))
        shape, order = (int(exists.sum()), space.node_count), space.block_nodes
        if not space.is_ragged:
            rows = scipy.sparse.bsr_array((blocks, cells, np.arange(len(cells) + 1)), shape=shape)
        else:
            kept, lengths = exists[:, :, None] & exists[:, None], exists.sum(axis=1)
            columns = np.broadcast_to(space.nodes_of(cells)[:, None], kept.shape)[kept]
            rows = scipy.sparse.csr_array((blocks[kept], columns, np.r_[0, lengths.repeat(lengths).cumsum()]), shape)
        return BlockMatrix.from_rows(self.backend, rows, (order, order))


def without_entries(pattern: Pattern, block: int, space: Space, medium: Medium) -> BlockMatrix:
    """Return a matrix that has only the patterns and the blocks of a body's, given those of its displacement terms."""
    backend, base = pattern.backend, BlockMatrix(pattern, np.empty((0, block, block)))
    if not (cells := medium.pressure_cells).size:
        return base
    hosts = _hosts(space, pressures := PressureSpace.beside(space), cells)
    rows = Pattern.from_table(backend, backend.upload(hosts[:, None], np.int32), pattern.rows) @ pattern
    return Condensed(base, BlockMatrix(rows, np.empty((0, pressures.block_nodes, block))), np.empty(0), hosts)


def _hosts(displacements: Space, pressures: Space, cells: Array) -> Array:
    """Return a block row of the displacements for each one of the pressures: its cell, or a node of that."""
    if not displacements.is_ragged:
        return cells
    return displacements.nodes_of(cells)[:, : pressures.nodes_per_cell][pressures.nodes_of(cells) >= 0]
