"""A term is a pointwise law with its data, over a batch. It adds its matrix, or applies itself without one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe import kernels
from dgfem.fe.batches import Batch
from dgfem.fe.kernels import TILE
from dgfem.fe.pointwise import (
    Law,
    Point,
    trace_function,
    trace_matrix,
    trace_vector,
)
from dgfem.fe.running import Chunk, Data, Run
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import batches
from hybridsolve.facade.backend import download
from hybridsolve.facade.matrices import BlockMatrix, Pattern, add_rows, gathered
from hybridsolve.facade.threads import each_in_threads

VALUES_PER_BLOCK = 2_000


@dataclass(frozen=True, eq=False)
class Term:
    """The integral of `law(u, w, at)`. Rows and columns are those of discontinuous spaces."""

    law: Law
    batch: Batch
    data: Data

    def given(self, **data: Any) -> "Term":
        return Term(self.law, self.batch, {**self.data, **data})

    def add_to_matrix(
        self, matrix: BlockMatrix, test: Space, trial: Space | None = None, items: range | None = None
    ) -> None:
        """Add the part that is linear in u, for these items of the batch or for all."""
        run, trial, backend = Run(self.batch, self.data), trial or test, matrix.backend
        program, by_side = trace_matrix(self.law, run.outlines, len(run.sides), test.components, trial.components)
        tests, missing = run.basis(run.sides[0], test), backend.zeros(1, np.int32)
        kernel, jets = kernels.add_to_matrix[test.components, trial.components], 1 + test.mesh.dimension
        coupled = [
            (run.basis(side, trial), jets, backend.upload(couplings, np.int32), len(couplings))
            for side, couplings in zip(run.sides, by_side, strict=True)
            if len(couplings)
        ]

        target = *matrix.arrays[:2], matrix.data.reshape(-1), missing

        def add(chunk: Chunk) -> None:
            for trials, *couplings in coupled:
                arguments = chunk.size, *chunk.of(tests), *chunk.of(trials), *couplings, *target
                chunk.launch(kernel, *arguments, lanes=run.lanes(tests[3] * trials[3]))

        run.each(program, add, items)
        if download(missing)[0]:
            raise ValueError(f"{self.law.__name__} couples cells that the matrix's pattern does not")

    def add_to_vector(self, vector: Array, test: Space) -> None:
        """Add the term's value for each test function. The datum `u` is the `Nodal` u; without it, u = 0."""
        run = Run(self.batch, self.data)
        program, rows = trace_vector(self.law, run.outlines, len(run.sides), test.components)
        tests, lanes = run.basis(run.sides[0], test), run.lanes(test.block_order)
        arguments = rows.shape[1], test.components, run.backend.upload(rows), vector.reshape(-1)

        def add(chunk: Chunk) -> None:
            chunk.launch(kernels.add_to_vector, chunk.size, *chunk.of(tests), *arguments, lanes=lanes)

        if rows.any():
            run.each(program, add)


@dataclass(frozen=True, eq=False)
class BlockTerm:
    """A term over cells that is no integral of a law. `blocks` gives some cells' matrices on their first nodes."""

    blocks: Callable[[Array], Array]
    batch: Batch
    data: Data

    def given(self, **data: Any) -> "BlockTerm":
        return BlockTerm(self.blocks, self.batch, {**self.data, **data})

    def add_to_matrix(
        self, matrix: BlockMatrix, test: Space, trial: Space | None = None, items: range | None = None
    ) -> None:
        backend, cells = matrix.backend, self._cells if items is None else self._cells[items.start : items.stop]
        count, width = int(test.node_counts[test.mesh.type_index[cells[0]]]), test.components
        dense = np.zeros((len(cells), count * width, count * width))
        for rows, blocks in self._each(np.arange(len(cells)), cells):
            dense[rows, : blocks.shape[1], : blocks.shape[1]] = blocks
        rows = columns = cells
        if test.is_ragged:
            nodes = test.cell_offsets[cells, None] + np.arange(count)
            rows, columns = nodes.repeat(count), np.tile(nodes, count).ravel()
            dense = dense.reshape(-1, count, width, count, width).swapaxes(2, 3).reshape(-1, width, width)
        pattern = Pattern.from_entries(backend, rows, columns, (matrix.pattern.rows,) * 2)
        matrix.add(1.0, BlockMatrix(pattern, backend.upload(dense)))

    def add_to_vector(self, vector: Array, test: Space) -> None:
        """Add the product with the datum `u`."""
        u, width, apart = self.data["u"], test.components, replace(test, continuous=False)
        nodal = download(u.values) if u.values.ndim == 3 else u.space.by_cell(download(u.values))
        for cells, blocks in self._each(self._cells, self._cells):
            count = blocks.shape[1] // width
            forces = (blocks @ nodal[cells, :count].reshape(len(cells), -1, 1)).reshape(-1, width)
            add_rows(
                self.batch.mesh.backend, vector.reshape(-1, width), apart.nodes_of(cells)[:, :count].ravel(), forces
            )

    @cached_property
    def _cells(self) -> Array:
        return download(self.batch.sides[0].cells).astype(np.int64)

    def _each(self, labels: Array, cells: Array) -> list[tuple[Array, Array]]:
        pieces = batches(np.arange(len(cells)), VALUES_PER_BLOCK)
        return each_in_threads(lambda own: (labels[own], self.blocks(cells[own])), pieces)


AnyTerm = Term | BlockTerm


def at_points(function: Callable[[Point], Any], batch: Batch, data: Data) -> Array:
    """Return the (item, point, ...) values of a function, on the host."""
    return download(on_device(function, batch, data))


def on_device(function: Callable[[Point], Any], batch: Batch, data: Data) -> Array:
    """Return the same on the batch's device."""
    run = Run(batch, data)
    program, shape = trace_function(function, run.outlines, len(run.sides))
    out = run.backend.empty((len(batch), batch.points, *shape))
    rows = run.backend.upload(program.outputs, np.int32)
    run.each(program, lambda chunk: chunk.store(rows, out[chunk.items]))
    return out


def store_points(function: Callable[[Point], Any], batch: Batch, data: Data, out: Array, firsts: Array) -> None:
    """Write a function's values to the rows of `out`, on the device. Each cell's start at its entry of `firsts`."""
    run = Run(batch, data)
    program, starts = trace_function(function, run.outlines, 1)[0], gathered(run.backend, firsts, run.sides[0].cells)
    rows = run.backend.upload(program.outputs, np.int32)
    run.each(program, lambda chunk: chunk.store(rows, out, starts[chunk.items]))


def reduce_points(function: Callable[[Point], Any], batch: Batch, data: Data, out: Array, sums: int) -> Array:
    """Fill each member's row of `out`, and return it: the sums over its points of the function's first `sums` values,
    and then the largest of each other one."""
    run = Run(batch, data)
    program, members = trace_function(function, run.outlines, len(run.sides))[0], run.sides[0].members
    arguments = run.backend.upload(program.outputs, np.int32), sums, len(program.outputs), 1
    run.each(program, lambda chunk: chunk.launch(kernels.reduce_points, *arguments, members[chunk.items], out))
    return out


def over_batches(function: Callable[[Point], Any], parts: Iterable[tuple[Batch, Data]], join: np.ufunc) -> Array:
    """Return the sum, for `np.add`, or the largest, for `np.maximum`, of 0 and a function's values at all points."""
    total = 0.0
    for batch, data in parts:
        total = join(total, join.reduce(_in_groups(function, Run(batch, data), sums=join is np.add)))
    return total


def _in_groups(function: Callable[[Point], Any], run: Run, sums: bool) -> Array:
    program, shape = trace_function(function, run.outlines, len(run.sides))
    backend, count, rows = run.backend, len(program.outputs), run.backend.upload(program.outputs, np.int32)

    def reduce(chunk: Chunk) -> Array:
        groups, rest = divmod(chunk.size * chunk.points, TILE)
        out = backend.zeros((groups + 1, count))
        for first, size, points in ((0, groups, TILE), (groups, int(rest > 0), rest)):
            arguments = chunk.registers[first * chunk.span :], chunk.span, points, rows, count * sums, count, 0, rows
            backend.launch(kernels.reduce_points, size, *arguments, out[first:], threads=1)
        return out

    return np.concatenate([download(out) for out in run.each(program, reduce)]).reshape(-1, *shape)
