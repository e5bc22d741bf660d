"""One MPI rank's rows of a problem's system, assembled by the serial code on the rank's piece of the mesh."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.partition import Piece, cell_owners
from dgfem.physics.resultants import Balance
from dgfem.system.problem import Problem
from dgfem.system.rigid_motions import rigid_motions
from dgfem.system.structure import structure_of
from dgfem.system.system import System
from hybridsolve.facade.backend import CpuBackend
from hybridsolve.facade.distributed import Communicator, Level, RankPatches
from hybridsolve.facade.matrices import BlockMatrix
from hybridsolve.facade.solvers import EPSILON, bending_cycle, with_coarse_factor


class _Numbering:
    """A space's nodes, numbered through the ranks in turn.

    A node's *home* is its slot in the first of its cells on the lowest rank. All ranks that need the node agree on it.
    """

    def __init__(self, space: Space, piece: Piece, owners: Array, comm: Communicator, order: int) -> None:
        """A node has `order` unknowns."""
        self.space, self._order, width = space, order, space.nodes_per_cell
        nodes = space.cell_nodes
        last_first = np.argsort(owners, kind="stable")[::-1]
        slots = np.empty(space.node_count + 1, np.int64)
        slots[nodes[last_first]] = last_first[:, None] * width + np.arange(width)
        cells, places = np.divmod(slots[:-1], width)
        self.homes, self.is_own = piece.cells[cells] * width + places, owners[cells] == comm.rank
        self.starts = np.r_[0, np.cumsum(comm.allgather(self.is_own.sum()))].astype(int)
        by_home = np.zeros(len(piece.whole.cells) * width, np.int32)
        by_home[self.homes[self.is_own]] = np.arange(*self.starts[comm.rank : comm.rank + 2])
        self.numbers = comm.sum(by_home)[self.homes]

    def own(self, values: Array) -> Array:
        """Return the own rows of an (unknown, ...) array."""
        return values[self.is_own.repeat(self._order)]

    def rows(self, matrix: BlockMatrix, columns: "_Numbering") -> Any:
        """Return the own rows, with the columns' numbers among all ranks."""
        width, count = matrix.block[0] // self._order, columns.starts[-1] * columns._order
        return matrix.some_rows(self.is_own[::width], columns.numbers[::width] // width, count)


class OwnRows:
    """Vectors are this rank's rows, unless they are called whole. Every rank makes the same calls."""

    def __init__(self, problem: Problem, comm: Communicator) -> None:
        self._whole, self._comm = problem, comm
        owners = cell_owners(problem.space.mesh, comm.size)
        self._piece = Piece.around(problem.space.mesh, owners == comm.rank)
        self._owners = owners[self._piece.cells]
        self._system = system = System.assemble(CpuBackend(), problem.on(self._piece), stored=True)
        self.form, self._reactions, self._free = system.form, system.reactions, system.free
        self._nodes = nodes = self._numbering(system.problem.space, problem.space.components)
        self._row_sums = nodes.own(system.matrix.row_sums)
        self.loads = {name: nodes.own(load) for name, load in system.loads.items()}
        self.start = None if (start := system.start()) is None else nodes.own(start)

    def levels(self, with_coarse_spaces: bool) -> Iterator[Level]:
        """Yield the hierarchy, once: each matrix is given up as its rows are taken."""
        system, nodes, structure = self._system, self._nodes, structure_of(self._system)
        assert structure.coarse_spaces
        spaces, modes = structure.coarse_spaces() if with_coarse_spaces else ([], structure.near_null())
        matrices = [system.matrix, *(space.matrix for space in spaces if space.matrix)]
        prolongations = [space.prolongation for space in spaces]
        groups = structure.row_groups
        if groups is not None:
            groups = np.r_[0, np.cumsum(np.diff(groups)[self._owners == self._comm.rank])]
        cycle, patches = None, spaces[-1].patches() if spaces else None
        if spaces and spaces[-1].bends:
            unknowns = int(self._comm.allgather(system.matrix.shape[0]).max())
            factor = with_coarse_factor(structure, unknowns).coarse_solver
            cycle = partial(bending_cycle, factor if spaces[-1].locks else None)
        has_patches = self._comm.allgather(patches is not None).any()
        del self._system, system, structure, spaces
        while prolongations:
            finer = nodes
            nodes = self._numbering(
                replace(finer.space, degree=1) if finer.space.continuous else finer.space.continuous_space,
                prolongations[0].block[1],
            )
            scaling = partial(RankPatches, patches, finer.numbers) if has_patches and len(prolongations) == 1 else None
            yield Level(
                finer.rows(matrices.pop(0), finer),
                finer.rows(prolongations.pop(0), nodes),
                row_groups=groups,
                scaling=scaling,
            )
            groups = None
        modes = self._about_one_point(nodes.own(modes), nodes.space)
        yield Level(nodes.rows(matrices.pop(), nodes), near_null=modes, row_groups=groups, cycle=cycle)

    def project(self, x: Array) -> Array:
        """Remove the held directions."""
        on_piece = np.zeros(self._nodes.is_own.size * self._nodes.space.components)
        on_piece[self._nodes.is_own.repeat(self._nodes.space.components)] = x
        return self._nodes.own(self._free.project(on_piece))

    def whole(self, x: Array) -> Array:
        """Return the whole solution, in the serial order."""
        nodes, comm, space = self._nodes, self._comm, self._whole.space
        shared = comm.allgatherv(x.reshape(-1, space.components), nodes.starts)
        homes, whole = comm.allgatherv(nodes.homes[nodes.is_own], nodes.starts), np.empty(shared.shape)
        whole[space.cell_nodes.ravel()[homes] if space.continuous or space.is_ragged else homes] = shared
        return whole.ravel()

    def balance(self, name: str, x: Array) -> Balance:
        nodes, comm, space = self._nodes, self._comm, self._whole.space
        on_piece = comm.allgatherv(x.reshape(-1, space.components), nodes.starts)[nodes.numbers].ravel()
        own = self._reactions.balance(name, on_piece, (self._owners == comm.rank, nodes.is_own))
        applied, reactions, work = (comm.sum(part.copy()) for part in (own.applied, own.reactions, own.work))
        return Balance(space, applied, reactions, comm.allgather(own.thermal).max(), work)

    def rounding(self, x: Array) -> float:
        """Bound what rounding the matrix does to x^T K x."""
        return EPSILON * float(self._comm.allgather(self._row_sums @ x**2).sum())

    def _numbering(self, space: Space, order: int) -> _Numbering:
        return _Numbering(space, self._piece, self._owners, self._comm, order)

    def _about_one_point(self, modes: Array, space: Space) -> Array:
        """Each piece's rotations are about its own first node; move that to the whole mesh's first point."""
        centres, dimension = np.array([self._piece.whole.points[0], space.node_points()[0]]), space.components
        modes[:, dimension:] += modes[:, :dimension] @ rigid_motions(CpuBackend(), centres)[dimension:, dimension:]
        return modes
