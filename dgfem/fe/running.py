"""Running a traced program on a device: over a batch, or over the rows of an array, one chunk at a time."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from dgfem.fe import kernels
from dgfem.fe.batches import Batch, Side
from dgfem.fe.kernels import TILE
from dgfem.fe.pointwise import (
    Nodal,
    PerCell,
    PerPoint,
    PerSide,
    outline_of,
    trace_rows,
)
from dgfem.fe.space import Space
from dgfem.fe.symbols import Program
from dgfem.mesh.cell_types import Array
from hybridsolve.facade.backend import Backend, lanes_for
from hybridsolve.facade.matrices import gathered
from hybridsolve.facade.threads import THREADS, in_ranges

CHUNK_BYTES = {"cpu": 3 << 20, "gpu": 256 << 20}
"""Registers are filled for this much at a time: to stay in the CPU's cache, and to be worth a GPU's launches."""

Data = Mapping[str, Any]
"""By the name under which a law reads it. A float or an array is the same at all points; `PerCell`, `PerSide`,
`PerPoint` and `Nodal` vary. Anything else, such as a function, is passed as it is."""


class Chunk:
    """Some consecutive items of a batch, with their registers."""

    def __init__(self, backend: Backend, items: slice, points: int, rows: int) -> None:
        self.backend, self.items, self.points = backend, items, points
        self.size, self.span = items.stop - items.start, rows * TILE
        self.tiles = -(-self.size * self.points // TILE)
        self.registers = self.backend.empty(self.tiles * self.span)

    def of(self, basis: tuple[Any, ...]) -> tuple[Any, ...]:
        """Cut the first two arguments, which have an entry for each item of the batch."""
        return basis[0][self.items], basis[1][self.items], *basis[2:]

    def launch(self, kernel: Any, *arguments: Any, lanes: int = 1) -> None:
        self.backend.launch(
            kernel, self.size, self.registers, self.span, self.points, *arguments, lanes=lanes, threads=1
        )

    def run(self, code: tuple[Any, ...]) -> None:
        arguments = self.registers, self.span, self.size * self.points, *code
        self.backend.launch(kernels.run_program, self.tiles, *arguments, lanes=TILE, threads=1)

    def store(self, rows: Array, out: Array, firsts: Array | None = None) -> None:
        places = (0, rows) if firsts is None else (1, firsts)
        lanes = lanes_for(self.points * len(rows))
        self.launch(kernels.store_points, rows, len(rows), *places, out.reshape(-1), lanes=lanes)


class Run:
    """Runs programs over a batch, one chunk at a time. The data include what `Point` makes its geometry from."""

    def __init__(self, batch: Batch, data: Data) -> None:
        self.backend, self.sides, self._batch, space = batch.mesh.backend, batch.sides, batch, batch.mesh.space
        geometry = Nodal(Space(space.mesh, space.mesh.order, continuous=False), batch.mesh.geometry)
        self._data = {name: _simplified(datum) for name, datum in data.items()}
        self._data |= {"geometry": geometry, "revolved": space.revolved, "is_real": self.sides[0].rule.is_real}
        self._data["axis_width"] = space.axis_width if space.revolved else 0.0
        self._data["reference"] = PerPoint(*(side.rule.weights_and_normals for side in self.sides))
        self.outlines = tuple((name, outline_of(datum)) for name, datum in self._data.items())

    def basis(self, side: Side, space: Space) -> tuple[Any, ...]:
        """Return the arguments by which a kernel finds a side's basis functions and their rows."""
        basis, width = side.rule.basis(_element(space, side))
        firsts = side.cells
        if space.is_ragged:
            firsts = gathered(self.backend, self.backend.upload(space.cell_offsets, np.int32), firsts)
        table = self.backend.upload(basis.reshape(-1))
        return firsts, side.tables, table, width, basis.shape[3], space.block_nodes

    def lanes(self, entries: int) -> int:
        """The sides of one cell share its entries out."""
        return lanes_for(entries / (len(self.sides[0].rule.cell_type.facets) if len(self.sides) == 2 else 1), 128)

    def each(self, program: Program, finish: Callable[[Chunk], Any], items: range | None = None) -> list[Any]:
        """Return what `finish` makes of each chunk's results, for these items or for all."""
        backend, batch = self.backend, self._batch
        columns: dict[tuple[str, int], list[tuple[int, int]]] = {}
        for (name, side, column), row in program.inputs.items():
            columns.setdefault((name, side), []).append((column, row))
        fills = [self._filler(name, side, np.array(wanted)) for (name, side), wanted in columns.items()]
        code = _code(backend, program, self._data)

        def work(items: slice) -> Any:
            chunk = Chunk(backend, items, batch.points, program.rows)
            for fill in fills:
                fill(chunk)
            chunk.run(code)
            return finish(chunk)

        step = max(1, CHUNK_BYTES[backend.name] // (8 * program.rows * batch.points))
        items, cells = range(len(batch)) if items is None else items, self.sides[0].cells
        return _each(backend, work, _whole_cells(cells, items, step) if backend.name == "cpu" else _slices(items, step))

    def _filler(self, name: str, index: int, wanted: Array) -> Callable[[Chunk], None]:
        """Return what brings the `wanted` (column, row) entries of a datum into a chunk's registers."""
        backend, datum, side, lanes = self.backend, self._data[name], self.sides[index], lanes_for(self._batch.points)
        if isinstance(datum, Nodal):
            space = datum.space.uniform if datum.values.ndim == 3 else datum.space
            basis, width = side.rule.basis(element := _element(space, side))
            rows = np.zeros((space.components, basis.shape[2]), np.int32)
            rows.flat[wanted[:, 0]] = wanted[:, 1]
            numbered = datum.values.ndim < 3 and (space.continuous or space.is_ragged)
            numbers = backend.upload(space.cell_nodes, np.int32).reshape(-1) if numbered else side.cells
            table = side.cells, side.tables, backend.upload(side.rule.basis_by_point(element)), width
            values = int(numbered), numbers, space.nodes_per_cell, backend.upload(datum.values).reshape(-1)
            field = *values, space.components, backend.upload(rows)
            kernel = kernels.interpolate[basis.shape[2]]
            return lambda chunk: chunk.launch(kernel, *chunk.of(table), *field, lanes=lanes)
        source, per_point = datum.values, isinstance(datum, PerPoint)
        if per_point:
            source = datum.beyond if index and datum.beyond is not None else source
            places = side.tables if name == "reference" else backend.upload(np.arange(len(source), dtype=np.int32))
        elif isinstance(datum, PerSide):
            places = side.members
        else:
            places = side.cells if datum.index is None else gathered(backend, backend.upload(datum.index), side.cells)
        width = int(np.prod(source.shape[1 + per_point :]))
        arguments = backend.upload(source, np.float64).reshape(-1), width, backend.upload(wanted, np.int32), len(wanted)
        return lambda chunk: chunk.launch(kernels.gather, places[chunk.items], int(per_point), *arguments, lanes=lanes)


def map_rows(backend: Backend, function: Callable[[Array], Any], values: Array) -> Array:
    """Return a function of each row of a device array. Like a law, it is run once on symbols."""
    program, shape = trace_rows(function, width := values.shape[1])
    out, step = backend.empty((len(values), *shape)), CHUNK_BYTES[backend.name] // (8 * program.rows)
    wanted, rows = (backend.upload(table, np.int32) for table in (list(program.inputs.items()), program.outputs))
    code, index = _code(backend, program, {}), backend.upload(np.arange(min(step, len(values)), dtype=np.int32))

    def work(items: slice) -> None:
        chunk = Chunk(backend, items, 1, program.rows)
        chunk.launch(kernels.gather, index, 0, values[items].reshape(-1), width, wanted, len(wanted))
        chunk.run(code)
        chunk.store(rows, out[items])

    _each(backend, work, _slices(range(len(values)), step))
    return out


def _element(space: Space, side: Side) -> Space:
    return space.of_degree(space.degrees[side.type_index]) if space.mesh.degrees else space


def _code(backend: Backend, program: Program, data: Data) -> tuple[Any, ...]:
    """Return the arguments by which `run_program` finds a program and its uniform inputs."""
    numbers = [key if isinstance(key, float) else np.ravel(data[key[0]])[key[1]] for key in program.numbers]
    return backend.upload(program.instructions), len(program.instructions), backend.upload(numbers, np.float64)


def _each(backend: Backend, work: Callable[[slice], Any], chunks: list[slice]) -> list[Any]:
    results: list[Any] = [None] * len(chunks)

    def some(start: int, stop: int) -> None:
        results[start:stop] = map(work, chunks[start:stop])

    in_ranges(some, len(chunks), THREADS if backend.name == "cpu" else 1, ranges_per_thread=len(chunks))
    return results


def _slices(items: range, step: int) -> list[slice]:
    return [slice(start, min(start + step, items.stop)) for start in items[::step]]


def _simplified(datum: Any) -> Any:
    """Data that are the same everywhere need not be brought to each point."""
    if isinstance(datum, PerCell) and datum.index is not None and len(datum.values) == 1:
        return np.asarray(datum.values[0], float)
    if isinstance(datum, PerPoint) and datum.beyond is None and not any(datum.values.strides[:2]):
        return np.asarray(datum.values[0, 0], float)
    return datum


def _whole_cells(cells: Array, items: range, step: int) -> list[slice]:
    """Threads take chunks at the same time, so the items of one cell must be in one."""
    cuts = [items.start]
    while (cut := cuts[-1] + step) < items.stop:
        while cut < items.stop and cells[cut] == cells[cut - 1]:
            cut += 1
        cuts.append(cut)
    return [slice(start, stop) for start, stop in pairwise([*cuts, items.stop]) if start < stop]
