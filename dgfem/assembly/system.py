"""The linear system of a problem, on one device."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse

from dgfem.assembly.constraints import NodeConstraints
from dgfem.assembly.elasticity import Assembler
from dgfem.assembly.elimination import FreeDirections
from dgfem.assembly.facet_form import FacetForm
from dgfem.assembly.problem import Problem
from dgfem.assembly.supports import HeldSides
from dgfem.mesh.cell_types import Array
from dgfem.spaces.space import Space
from dgfem.spaces.transfer import Embedding
from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.vectors import add_rows, take_rows
from hybridsolve.matrices.block import BlockMatrix


class System:
    """`matrix` x = `load`. The displacement is x plus the values that strong supports prescribe."""

    def __init__(self, backend: Backend, problem: Problem) -> None:
        self.backend, self.problem = backend, problem
        space = problem.space
        self._assembler = assembler = Assembler(backend, space, problem.materials, problem.penalty)
        # With the weak supports' terms in them, these blocks also sum to the continuous matrix.
        self.cell_blocks = assembler.cell_blocks()
        cell_load = problem.loads.assemble(assembler)
        for held, form, carried in self._weak_supports():
            direct = (form.at.values.mT @ carried).reshape(len(held.sides), -1)
            add_rows(backend, self.cell_blocks, form.at.cells, form.blocks())
            add_rows(backend, cell_load, form.at.cells, form.load(held.prescribed) - direct)
        self.load = cell_load.reshape(-1)
        if space.continuous:
            embedding = Embedding(backend, space)
            self.matrix, self.cell_blocks = embedding.sum_blocks(self.cell_blocks), None
            self.load = embedding.matrix().transposed().apply(self.load, backend.empty(self.matrix.shape[0]))
        else:
            self.matrix = self._discontinuous_matrix()
        self.free = FreeDirections(backend, space, problem.eliminated)
        if problem.eliminated:
            self._keep_held_rows(problem.eliminated)
            if not problem.supports.all_zero:
                prescribed = backend.upload(problem.eliminated.vector(space.node_count).ravel())
                self.matrix.residual(self.load, prescribed, self.load)
        self.free.constrain(self.matrix)
        self.free.project(self.load)

    @cached_property
    def continuous(self) -> tuple[Space, NodeConstraints]:
        """The continuous space of the problem's degree, and what the supports hold in it."""
        space, problem = self.problem.space, self.problem
        twin = space if space.continuous else Space(space.mesh, space.degree, continuous=True)
        return twin, (space.continuous and problem.eliminated) or NodeConstraints(twin, problem.supports)

    def start(self) -> Array | None:
        """Return a first guess that has the prescribed values and no jumps, so the penalty is not in its residual."""
        if self.problem.supports.all_zero:
            return None
        twin, constraints = self.continuous
        values = constraints.vector(twin.node_count)
        values = values if self.problem.space.continuous else twin.by_cell(values)
        return self.free.project(self.backend.upload(values.ravel()))

    def displacement(self, x: Array) -> Array:
        """Return the displacement's unknowns on the host."""
        nodal = download(x).reshape(-1, self.problem.space.mesh.dimension)
        if eliminated := self.problem.eliminated:
            nodal = nodal + eliminated.vector(len(nodal))
        return nodal.ravel()

    def support_forces(self, displacement: Array) -> Iterator[tuple[int, Array]]:
        """Yield shares of the force that each support puts on the body, per unit thickness."""
        if eliminated := self.problem.eliminated:
            yield from eliminated.shares(
                (self._held_rows @ displacement - self._held_load).reshape(eliminated.values.shape)
            )
            return
        by_cell = self.problem.space.by_cell(displacement)
        for held, form, carried in self._weak_supports():
            yield from held.shares(
                form.forces(by_cell[form.at.cells].reshape(len(held.sides), -1), held.prescribed) - carried
            )

    def _weak_supports(self) -> Iterator[tuple[HeldSides, FacetForm, Array]]:
        """Yield each batch, its Nitsche form, and the surface loads that go straight into it and strain nothing."""
        for held in [] if self.problem.eliminated else self.problem.held_sides:
            form = FacetForm(self._assembler, held.sides[None], held.projectors)
            forces = self.problem.loads.surface_forces(self._assembler, held.sides, form.at)
            yield held, form, (held.projectors @ forces[..., None])[..., 0]

    def _discontinuous_matrix(self) -> BlockMatrix:
        """Across a supported interior facet, only the components that are not held stay coupled."""
        mesh, order, supported = self.problem.space.mesh, self.problem.space.block_order, self.problem.supports.sides
        opposite = mesh.opposite.ravel()
        matrix = self._assembler.discontinuous_matrix(self.cell_blocks, supported[opposite[supported] >= 0])
        for held in self.problem.held_sides:
            if (first := opposite[held.sides] > held.sides).any():
                sides = np.array([held.sides[first], opposite[held.sides[first]]])
                form = FacetForm(self._assembler, sides, np.eye(mesh.dimension) - held.projectors[first])
                blocks = form.blocks().reshape(-1, 2, order, 2, order).transpose(1, 3, 0, 2, 4)
                rows, columns = np.broadcast_arrays(sides[:, None] // mesh.sides_per_cell, sides // mesh.sides_per_cell)
                self._assembler.add_blocks(matrix, rows.ravel(), columns.ravel(), blocks.reshape(-1, order, order))
        return matrix

    def _keep_held_rows(self, eliminated: NodeConstraints) -> None:
        """Copy the equations of the held nodes to the host before they are overwritten: they give the reactions."""
        backend, matrix, dimension = self.backend, self.matrix, self.problem.space.mesh.dimension
        width = matrix.block[0] // dimension
        block_rows, places = np.divmod(eliminated.nodes, width)
        firsts, lasts = (take_rows(backend, matrix.pattern.indptr, block_rows + end).astype(np.int64) for end in (0, 1))
        indptr = np.r_[0, np.cumsum(lasts - firsts)]
        blocks = np.arange(indptr[-1]) + (firsts - indptr[:-1]).repeat(lasts - firsts)
        strips = matrix.data.reshape(-1, dimension, matrix.block[1])
        self._held_rows = scipy.sparse.bsr_array(
            (
                take_rows(backend, strips, blocks * width + places.repeat(lasts - firsts)),
                take_rows(backend, matrix.pattern.indices, blocks),
                indptr,
            ),
            shape=(eliminated.values.size, matrix.shape[1]),
        )
        self._held_load = take_rows(backend, self.load.reshape(-1, dimension), eliminated.nodes).ravel()
