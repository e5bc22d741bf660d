"""The matrix of a DG problem as an operator. Only the rows of cells at supports and ties are stored."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from dgfem.fe.terms import Term
from dgfem.fe.transfer import block_pattern, coupled_matrix
from dgfem.mesh.cell_types import Array
from dgfem.mesh.seams import tied_cells
from dgfem.physics.materials import Medium
from dgfem.physics.weak_form import WeakForm
from dgfem.system.elimination import FreeDirections
from dgfem.system.matrix_free import kernels
from dgfem.system.matrix_free.kernels import BLOCKS, EARLIER, LATER, OWN, SOLVE
from dgfem.system.matrix_free.layout import Layout
from dgfem.system.matrix_free.layout_kernels import place_by_cell
from hybridsolve import SolveError
from hybridsolve.facade.backend import WARP, Backend, download
from hybridsolve.facade.matrices import BlockMatrix, MatrixFree, Pattern, Sweeps, norm
from hybridsolve.facade.solvers import inverted_blocks, survives_rounding
from hybridsolve.facade.threads import THREADS

SLAB_BYTES = {"cpu": 8 << 20, "gpu": 256 << 20}
CELLS_PER_THREAD = 100
NEIGHBOURS_SHARE = 2.0
"""A whole row's absolute sum is at most about this times that of its diagonal block."""


class TermOperator(MatrixFree):
    """`assemble` gives the same matrix with all its entries."""

    def __init__(
        self, form: WeakForm, medium: Medium, free: FreeDirections, assemble: Callable[[], BlockMatrix]
    ) -> None:
        backend, space, plain = form.mesh.backend, form.mesh.space, form.plain_facet_terms()
        super().__init__(space.block_nodes * space.components, space.node_count * space.components)
        self._form, self._free, self._assemble, self._is_constrained = form, free, assemble, False
        self._layout = Layout(form, medium, [term.batch for term in plain])
        self.stored = _stored_rows(form, self.cells, plain, free)
        """The rows that are not computed. They include all that strong supports touch."""
        sizes = space.mesh.dimension, space.components, int(self._layout.is_isotropic)
        nodes = space.nodes_per_cell * bool(space.node_counts.min() == space.nodes_per_cell)
        known = [(0, 1)] * 2 if backend.name == "cpu" else [(nodes, 0), (nodes, 1)]
        self._kernels = [kernels.apply_cells[*sizes, *own] for own in known]
        """Without the flag `OWN`, and with it."""
        self._owners = backend.upload(space.holders if space.is_ragged else np.arange(self.cells.rows), np.int32)
        self._gain = backend.upload(np.ones(2))
        starts, ones = backend.zeros(1, np.int64), backend.upload(np.ones(2))
        self._no_inverses: dict[type, tuple[Array, ...]] = {
            own: (starts, backend.zeros(1, own), ones) for own in (np.float32, np.float64)
        }

    @property
    def backend(self) -> Backend:
        return self._form.mesh.backend

    @cached_property
    def cells(self) -> Pattern:
        return self._form.mesh.neighbours()

    @cached_property
    def pattern(self) -> Pattern:
        return block_pattern(self.cells, self._form.mesh.space, self._form.mesh.space)

    @property
    def entries(self) -> int:
        return int(self.cells.size * (self.shape[0] / self.cells.rows) ** 2)

    @cached_property
    def row_sums(self) -> Array:
        """An estimate. `sweeps` finds it on the way."""
        if "data" in vars(self):
            return BlockMatrix(self.pattern, self.data).row_sums
        sums = self.backend.empty(self.shape[0])
        for _ in self._diagonal_blocks(sums, np.float64):
            pass
        return sums

    def constrain(self) -> "TermOperator":
        """Take the strongly held directions out, in place."""
        self._is_constrained = True
        self._free.constrain(self.stored)
        return self

    def expect(self, residual_norm: float) -> None:
        if residual_norm:
            gain = (norm(self.backend, self.row_sums) / self.shape[0] ** 0.5) ** 0.5 / residual_norm
            self._gain[...] = self.backend.upload(np.array([gain, 1 / gain]))

    def assembled(self) -> BlockMatrix:
        return self._free.constrain(self._assemble()) if self._is_constrained else self._assemble()

    def sweeps(self, definite: bool, single: bool) -> Sweeps:
        # Sums in single precision are not quite linear. Conjugate gradients bear that, but GMRES would have to restart.
        precision = np.float32 if definite and self._layout.is_in_range else np.float64
        with suppress(SolveError):  # only double precision may call a block indefinite
            if single and (inverses := self._inverses(definite, precision, np.float32)):
                return Sweeps(partial(self._relax, precision, inverses), True)
        inverses = self._inverses(definite, np.float64, np.float64)
        assert inverses
        return Sweeps(partial(self._relax, np.float64, inverses), False)

    def _relax(self, precision: type, inverses: tuple[Array, Array], *arguments: Any) -> None:
        cells, colors, earlier, later, x, beta, b, solve, out = arguments
        mode = EARLIER * earlier + LATER * later + SOLVE * solve
        self._launch(precision, (*inverses, self._gain), cells, mode, colors, -1.0, x, beta, b, out)

    def _inverses(self, definite: bool, precision: type, kept_as: type) -> tuple[Array, Array] | None:
        """Return where each cell's inverse starts, and all their entries; or None if they cannot be kept so."""
        backend, space, sums = self.backend, self._form.mesh.space, self.backend.empty(self.shape[0])
        areas = (space.node_counts * space.components)[space.mesh.type_index].astype(np.int64) ** 2
        starts, end = np.empty(len(areas), np.int64), 0
        inverses = backend.empty(int(areas.sum()) + kernels.WIDE, kept_as)
        inverses[-kernels.WIDE :] = backend.zeros(kernels.WIDE, kept_as)
        for cells, blocks, row_sums in self._diagonal_blocks(sums, precision):
            inverted = BlockMatrix.diagonal(backend, inverted_blocks(backend, blocks, definite))
            if kept_as is np.float32 and not survives_rounding(row_sums, inverted):
                return None
            starts[cells] = end + blocks[0].size * np.arange(len(cells))
            inverses[end : end + blocks.size], end = blocks.reshape(-1), end + blocks.size
        vars(self)["row_sums"] = sums
        return backend.upload(starts), inverses

    def _multiply_vector(self, alpha: float, x: Array, beta: float, y: Array, out: Array) -> None:
        self._launch(
            np.float64, self._no_inverses[np.float64], None, OWN | EARLIER | LATER, self._owners, alpha, x, beta, y, out
        )

    def _diagonal_blocks(self, sums: Array, precision: type) -> Iterator[tuple[Array, Array, Array]]:
        """Yield some cells of one type, their transposed blocks and the sums of their rows, which go to `sums` too."""
        backend, space = self.backend, self._form.mesh.space
        for _, members in space.mesh.by_type():
            size = int(space.node_counts[space.mesh.type_index[members[0]]]) * space.components
            step = max(1, SLAB_BYTES[backend.name] // (8 * size**2))
            room = backend.empty((min(step, len(members)), size, size))
            for cells in np.split(members, np.arange(step, len(members), step)):
                blocks, listed = room[: len(cells)], backend.upload(cells, np.int32)
                product = 1.0, sums, 0.0, sums, blocks.reshape(-1)
                self._launch(precision, self._no_inverses[precision], listed, OWN | BLOCKS, self._owners, *product)
                own = BlockMatrix.diagonal(backend, blocks).row_sums
                placing = self._layout.cells, listed, size, space.components, NEIGHBOURS_SHARE, own, sums
                backend.launch(place_by_cell, own.size, *placing)
                yield cells, blocks, own

    def _launch(
        self,
        precision: type,
        inverses: tuple[Array, ...],
        cells: Array | None,
        mode: int,
        colors: Array,
        *product: Any,
    ) -> None:
        count = self.cells.rows if cells is None else len(cells)
        listing = (self._owners, 0) if cells is None else (cells.reshape(-1), cells.size // count)
        stored = *self.stored.arrays[:2], self.stored.data.reshape(-1), self.block[0], self._owners
        arguments = *listing, mode, colors, *self._layout.arguments(precision), *stored, *inverses, *product
        self.backend.launch(
            self._kernels[mode & OWN],
            count,
            *arguments,
            lanes=WARP,
            threads=min(THREADS, 1 + count * (listing[1] or 1) // CELLS_PER_THREAD),
        )


def _stored_rows(form: WeakForm, neighbours: Pattern, plain: list[Term], free: FreeDirections) -> BlockMatrix:
    """Assemble the rows of the cells that have other terms than the kernel's, or that meet a strongly held node."""
    backend, space, count = form.mesh.backend, form.mesh.space, neighbours.rows
    special, is_stored = [*form.preload, *form.support_terms, *form.held_facet_terms()], np.zeros(count, bool)
    for term in special:
        is_stored[download(term.batch.sides[0].cells)] = True
    is_stored[tied_cells(space.mesh)] = True
    if len(free.nodes):
        is_stored[download(_rows_of(neighbours, np.unique(space.holders[free.nodes])).indices)] = True
    marks = backend.upload(is_stored, np.uint8)
    terms = [replace(term, batch=term.batch.in_marked(marks)) for term in (*form.cell_terms(), *plain)]
    every = chain((term for term in terms if len(term.batch)), special, form.tie_terms())
    return coupled_matrix(_rows_of(neighbours, np.flatnonzero(is_stored)), space, every)


def _rows_of(pattern: Pattern, rows: Array) -> Pattern:
    """Return the pattern with all other rows empty."""
    return Pattern.from_entries(pattern.backend, rows, rows, (pattern.rows, pattern.rows)) @ pattern
