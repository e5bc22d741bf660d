"""The coarse spaces of a stiffness matrix: the continuous space of its degree, and then those of half the degree.

Antonietti, Sarti, Verani and Zikatanov, "A uniform additive Schwarz preconditioner for high-order discontinuous
Galerkin approximations of elliptic problems", 2017.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from dgfem.fe.space import Space
from dgfem.fe.transfer import Embedding, raise_degree
from dgfem.mesh.cell_types import PYRAMID, Array
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.proportions import is_clustered
from dgfem.physics.weak_form import WeakForm
from dgfem.system.bending import restrained, turning_too, with_rotations
from dgfem.system.constraints import NodeConstraints
from dgfem.system.elimination import FreeDirections
from dgfem.system.outline import Outline
from dgfem.system.problem import Body
from dgfem.system.rigid_motions import nodal_motions, rigid_motions
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.matrices import BlockMatrix, Pattern
from hybridsolve.facade.solvers import CoarseSpace


class Hierarchy:
    """The levels are built when a solver first asks for them, and `conforming` is given up then.

    That is the matrix of the terms that do not vanish on continuous functions, in the problem's own space; or None, if
    they are to be assembled in the continuous one.
    """

    def __init__(
        self,
        problem: Body,
        form: WeakForm,
        free: FreeDirections,
        conforming: BlockMatrix | None,
        outline: Callable[[], Outline],
    ) -> None:
        self._problem, self._form, self._free, self.conforming, self._outline = problem, form, free, conforming, outline

    def of(self, form: WeakForm, conforming: BlockMatrix) -> "Hierarchy":
        """Return the hierarchy of another matrix on the same spaces."""
        return Hierarchy(self._problem, form, self._free, conforming, self._outline)

    @property
    def outline(self) -> Outline:
        return self._outline()

    @cached_property
    def continuous(self) -> tuple[Space, NodeConstraints | None]:
        """The continuous space of the problem's degree, and what the supports hold in it."""
        space, problem = self._problem.space, self._problem
        continuous = space if space.continuous else space.continuous_space
        if self.outline.spaces[0] is continuous is not space:
            return continuous, self.outline.constraints[0]
        is_eliminated = space.continuous and problem.is_strong and not problem.supports.floating
        return continuous, problem.eliminated if is_eliminated else problem.constraints(continuous)

    @cached_property
    def levels(self) -> tuple[list[CoarseSpace], Array]:
        """The coarse spaces, and the rigid motions on the last.

        They leave out all that is held, weakly or strongly. Then no penalty term reaches them, however large.
        """
        spaces, space, matrix, free = [], self._problem.space, self.conforming, self._free
        backend, outline, walls = free.backend, self.outline, self.outline.walls
        if not space.continuous:
            space = outline.spaces[0]
            finer, free = free, FreeDirections(backend, space, outline.constraints[0])
            embedding = Embedding(backend, space, outline.parted_sides)
            matrix = free.constrain(self._continuous_matrix(embedding))
            spaces.append(CoarseSpace(finer.constrain(embedding.matrix(), free), matrix, _sweeps(space.mesh)))
        assert matrix
        del self.conforming
        if links := self._problem.links:
            if space.degree > 1:
                degree, space = _smoothing(self._problem, space), outline.spaces[1]
                prolongation, matrix, held = links.coarsened(backend, space, matrix)
                free = FreeDirections(backend, space, held)
                spaces.append(CoarseSpace(prolongation, free.constrain(matrix), degree=degree))
            return spaces, free_rigid_motions(free)
        motions = None
        for (higher, space), constraints in zip(pairwise(outline.spaces), outline.constraints[1:], strict=True):
            finer, free = free, FreeDirections(backend, space, constraints)
            prolongation = raise_degree(backend, space, higher)
            if walls and space.degree == 1:
                prolongation = with_rotations(prolongation, finer, free, walls.across[_vertices(space)], walls.length)
                matrix = restrained(prolongation.transposed() @ (matrix @ prolongation), prolongation, finer, free)
                motions = turning_too(free_rigid_motions(free), free, walls.length)
            else:
                prolongation = finer.constrain(prolongation, free)
                matrix = free.constrain(prolongation.transposed() @ (matrix @ prolongation))
            spaces.append(CoarseSpace(prolongation, matrix, degree=_smoothing(self._problem, higher)))
        if spaces:
            spaces[-1] = replace(
                spaces[-1],
                clusters=_clusters(backend, space, outline.clusters),
                bends=bool(walls),
                locks=bool(walls and walls.is_sheet),
            )
        return spaces, free_rigid_motions(free) if motions is None else motions

    def _continuous_matrix(self, embedding: Embedding) -> BlockMatrix:
        parted = self._form.facet_terms(among=self.outline.parted_sides) if self.outline.parted_sides.size else []
        if self.conforming and not parted:
            return embedding.summed(self.conforming)
        return embedding.assembled(chain(self._form.conforming_terms(), parted))


def _vertices(linear: Space) -> Array:
    """Return the vertex of each node of degree 1."""
    vertices = np.arange(linear.node_count)
    if linear.conforming:  # only some vertices have unknowns
        corners = linear.mesh.cells >= 0
        of_nodes = np.empty(linear.shared_count, np.int64)
        of_nodes[linear.cell_nodes[corners]] = linear.mesh.cells[corners]
        weights = linear.conforming.interpolation.tocoo()
        vertices[weights.col[weights.data == 1]] = of_nodes[weights.row[weights.data == 1]]
    return vertices


def _clusters(backend: Backend, linear: Space, firsts: Array | None) -> Pattern | None:
    """Return the (cluster, node) pattern of those that have several vertices."""
    if firsts is None:
        return None
    labels = firsts[_vertices(linear)]
    if not (nodes := np.flatnonzero(is_clustered(labels))).size:
        return None
    clusters = np.unique(labels[nodes], return_inverse=True)[1]
    return Pattern.from_entries(backend, clusters, nodes, (clusters.max() + 1, linear.node_count))


def _smoothing(problem: Body, space: Space) -> int:
    """Return the degree of the Chebyshev smoother. Evenly spaced nodes of a high degree are ill-conditioned."""
    is_plain_dg = not (problem.space.continuous or problem.materials.pressure_cells.size)
    if is_plain_dg and space.degree == 2 and _sweeps(space.mesh) > 1:  # the jumps limit the rate in any case
        return 2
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
    if free.space.listed_nodes and free.space.listed_nodes.turns.any():
        return free.project(free.backend.upload(nodal_motions(free.space)))
    return free.project(rigid_motions(free.backend, free.space.node_points()))
