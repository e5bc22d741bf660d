"""The linear system of a problem, on one device."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from dgfem.assembly.constraints import NodeConstraints
from dgfem.assembly.facet_form import FacetForm
from dgfem.assembly.problem import Problem
from dgfem.assembly.stiffness import Stiffness
from dgfem.assembly.supports import HeldSides
from dgfem.mesh.cell_types import Array
from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.vectors import add_rows, take_rows


class System(Stiffness):
    """`matrix` x = `load`. The displacement is x plus the values that strong supports prescribe."""

    problem: Problem

    def __init__(self, backend: Backend, problem: Problem) -> None:
        super().__init__(backend, problem)
        space, cell_load = problem.space, problem.loads.assemble(self.assembler)

        def add_support_load(held: HeldSides, form: FacetForm) -> None:
            direct = (form.at.values.mT @ self._carried(held, form)).reshape(len(held.sides), -1)
            add_rows(backend, cell_load, form.at.cells, form.load(held.prescribed) - direct)

        self.assemble(add_support_load)
        self.load = cell_load.reshape(-1)
        if space.continuous:
            self.load = self.embedding.matrix().transposed().apply(self.load, backend.empty(self.matrix.shape[0]))
        if problem.eliminated:
            self._keep_held_rows(problem.eliminated)
            if not problem.supports.all_zero:
                prescribed = backend.upload(problem.eliminated.vector(space.node_count).ravel())
                self.matrix.residual(self.load, prescribed, self.load)
        self.free.constrain(self.matrix)
        self.free.project(self.load)

    def start(self) -> Array | None:
        """Return a first guess that has the prescribed values and no jumps, so the penalty is not in its residual."""
        if self.problem.supports.all_zero:
            return None
        twin, constraints = self.continuous
        assert constraints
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
                (self.held_rows @ displacement - self._held_load).reshape(eliminated.values.shape)
            )
            return
        by_cell = self.problem.space.by_cell(displacement)
        for held, form in self.weak_supports():
            forces = form.forces(by_cell[form.at.cells].reshape(len(held.sides), -1), held.prescribed)
            yield from held.shares(forces - self._carried(held, form))

    def _carried(self, held: HeldSides, form: FacetForm) -> Array:
        """Return the surface loads that go straight into a weak support, and strain nothing."""
        forces = self.problem.loads.surface_forces(self.assembler, held.sides, form.at)
        return (held.projectors @ forces[..., None])[..., 0]

    def _keep_held_rows(self, eliminated: NodeConstraints) -> None:
        """Copy the equations of the held nodes to the host before they are overwritten: they give the reactions."""
        backend, matrix, dimension = self.backend, self.matrix, self.problem.space.mesh.dimension
        width = matrix.block[0] // dimension
        block_rows, places = np.divmod(eliminated.nodes, width)
        firsts, lasts = (take_rows(backend, matrix.pattern.indptr, block_rows + end).astype(np.int64) for end in (0, 1))
        indptr = np.r_[0, np.cumsum(lasts - firsts)]
        blocks = np.arange(indptr[-1]) + (firsts - indptr[:-1]).repeat(lasts - firsts)
        strips = matrix.data.reshape(-1, dimension, matrix.block[1])
        self.held_rows = scipy.sparse.bsr_array(
            (
                take_rows(backend, strips, blocks * width + places.repeat(lasts - firsts)),
                take_rows(backend, matrix.pattern.indices, blocks),
                indptr,
            ),
            shape=(eliminated.values.size, matrix.shape[1]),
        )
        self._held_load = take_rows(backend, self.load.reshape(-1, dimension), eliminated.nodes).ravel()
