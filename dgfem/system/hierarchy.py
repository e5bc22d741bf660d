"""The coarse spaces of a stiffness matrix: the continuous space of its degree, and then those of half the degree.

Antonietti, Sarti, Verani and Zikatanov, "A uniform additive Schwarz preconditioner for high-order discontinuous
Galerkin approximations of elliptic problems", 2017.
"""

from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property

import numpy as np

from dgfem.fe.space import Space
from dgfem.fe.transfer import Embedding, raise_degree
from dgfem.mesh.cell_types import PYRAMID, Array
from dgfem.mesh.mesh import Mesh
from dgfem.system.constraints import NodeConstraints
from dgfem.system.elimination import FreeDirections
from dgfem.system.problem import Body
from dgfem.system.rigid_motions import rigid_motions
from hybridsolve.facade.matrices import BlockMatrix
from hybridsolve.facade.solvers import CoarseSpace


class Hierarchy:
    """The levels are built when a solver first asks for them, and `conforming` is given up then.

    That is the matrix of the terms that do not vanish on continuous functions, in the problem's own space.
    """

    def __init__(
        self, problem: Body, free: FreeDirections, conforming: BlockMatrix, numbering: Future[Space] | None
    ) -> None:
        self._problem, self._free, self.conforming, self._numbering = problem, free, conforming, numbering

    def of(self, conforming: BlockMatrix) -> "Hierarchy":
        """Return the hierarchy of another matrix on the same spaces."""
        return Hierarchy(self._problem, self._free, conforming, self._numbering)

    @cached_property
    def continuous(self) -> tuple[Space, NodeConstraints | None]:
        """The continuous space of the problem's degree, and what the supports hold in it."""
        space, problem = self._problem.space, self._problem
        continuous = self._numbering.result() if self._numbering else space
        is_eliminated = space.continuous and problem.is_strong and not problem.supports.floating
        return continuous, problem.eliminated if is_eliminated else problem.constraints(continuous)

    @cached_property
    def levels(self) -> tuple[list[CoarseSpace], Array]:
        """The coarse spaces, and the rigid motions on the last.

        They leave out all that is held, weakly or strongly. Then no penalty term reaches them, however large.
        """
        spaces, space, matrix, free = [], self._problem.space, self.conforming, self._free
        backend = free.backend
        if not space.continuous:
            space, constraints = self.continuous
            embedding, finer, free = Embedding(backend, space), free, FreeDirections(backend, space, constraints)
            matrix = free.constrain(embedding.summed(matrix))
            spaces.append(CoarseSpace(finer.constrain(embedding.matrix(), free), matrix, _sweeps(space.mesh)))
        del self.conforming
        while space.degree > 1:
            higher, space = space, replace(space, degree=space.degree // 2)
            finer, free = free, FreeDirections(backend, space, self._problem.constraints(space))
            prolongation = finer.constrain(raise_degree(backend, space, higher), free)
            matrix = free.constrain(prolongation.transposed() @ (matrix @ prolongation))
            spaces.append(CoarseSpace(prolongation, matrix, degree=_smoothing(higher)))
        return spaces, free_rigid_motions(free)


def _smoothing(space: Space) -> int:
    """Return the degree of the Chebyshev smoother. Evenly spaced nodes of a high degree are ill-conditioned."""
    return max(3, 3 * space.degree - 7)


def _sweeps(mesh: Mesh) -> int:
    """Return how many sweeps of Gauss-Seidel even out the jumps between cells.

    More cells than boxes' four or eight meet at a vertex, which takes a second. Pyramids are coupled to their
    neighbours most tightly, and where they are many a third sweep saves as much as it costs.
    """
    if all(len(kind.corners) == 2**kind.dimension for kind in mesh.cell_types):
        return 1
    return 2 + any(kind is PYRAMID and 4 * len(cells) > len(mesh.cells) for kind, cells in mesh.by_type())


def free_rigid_motions(free: FreeDirections) -> Array:
    if free.space.scalar:
        return free.project(free.backend.upload(np.ones((free.space.node_count, 1))))
    return free.project(rigid_motions(free.backend, free.space.node_points()))
