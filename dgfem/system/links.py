"""A deck's equations, springs and point masses in the unknowns of a space.

Each equation is solved for one direction of one node, which is then held at 0 like a supported one. The projector L
gives the whole displacement L x from the rest, and a matrix A becomes L^T A L.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dgfem.errors import InputError
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.listed import FREEDOMS, TEMPERATURE, TURN
from dgfem.physics.at_nodes import NodalForces
from dgfem.physics.dirichlet import DirichletCondition
from dgfem.system.constraints import NodeConstraints
from dgfem.system.pivoting import CANCELLED, eliminated
from dgfem.system.rigid_motions import nodal_motions
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.matrices import BlockMatrix

CONNECTIONS, KEY = "connections", ("mesh", "as_deck")
MOST_COUPLED = 7_000
"""Unknowns that one equation may join into a dense block of the matrix."""


@dataclass(frozen=True, eq=False)
class Held:
    """Some `nodes`, with (node, d, d) projectors on their `free` directions."""

    nodes: Array
    free: Array


class Links:
    """The matrices are SciPy's, and per unit thickness."""

    def __init__(self, space: Space, supported: NodeConstraints | None, thickness: float) -> None:
        given = space.mesh.deck.connections
        assert given
        self.space, self._supported, selection = space, supported, _selection(space)
        nodes = supported.nodes if supported else np.empty(0, np.int64)
        kept, axes = np.linalg.eigh(supported.free if supported else np.empty((0, space.components, space.components)))
        self._nodes, self._axes, self._frames = nodes, axes, _by_nodes(nodes, axes, space.node_count)
        """Each node has axes that are either supported or free."""
        self._is_supported = np.zeros((space.node_count, space.components), bool)
        self._is_supported[nodes] = kept < 0.5
        self._tied = selection.T @ given.tied @ selection
        tied = (self._frames.T @ self._tied).tocsr()[~self._is_supported.ravel()]
        equations = scipy.sparse.vstack([given.equations @ selection, tied], "csr")
        self.equations = equations[np.diff(equations.indptr) > 0]
        self.springs, self.masses = (selection.T @ own @ selection / thickness for own in (given.springs, given.masses))

    @classmethod
    def of(cls, space: Space, conditions: list[DirichletCondition], thickness: float) -> "Links | None":
        if not (space.as_listed and space.mesh.listed and space.mesh.listed.connections):
            return None
        links = cls(space, NodeConstraints(space, conditions) if conditions else None, thickness)
        return links if links.equations.nnz or links.springs.nnz or links.masses.nnz else None

    def check_loaded(self, loads: list[NodalForces]) -> None:
        """Raise if a force acts along an `idle` direction that no support holds."""
        resisted = np.ones((self.space.node_count, self.space.components), bool)
        resisted.flat[self.idle] = False
        if supported := self._supported:
            resisted[supported.nodes] |= supported.free.diagonal(axis1=1, axis2=2) < 0.5
        for load in loads:
            if (lost := load.nodes[(~resisted[load.nodes] & (load.forces != 0)).any(axis=1)]).size:
                number = self._number(lost[0] * self.space.components)
                raise InputError(f"nothing resists the load on node {number} in its direction; connect it", KEY)

    @property
    def spread(self) -> Any:
        """L."""
        return self._solved[0]

    @property
    def held(self) -> Held:
        """What the supports hold, with the dependent directions and the `idle` ones."""
        return self._solved[1]

    @cached_property
    def idle(self) -> Array:
        """The unknowns outside the cells that no equation and no spring has."""
        beyond = np.arange(self.space.deck_nodes.inner_count * self.space.components, self.springs.shape[0])
        return np.setdiff1d(beyond, np.r_[self.equations.indices, self.springs.nonzero()[0]])

    @property
    def gaps(self) -> Array:
        """(node, axis): from each tied node to the point that it follows."""
        points = self.space.node_points() - self.space.bounds[0]
        return -(self._tied @ points.ravel()).reshape(points.shape)

    @cached_property
    def is_grounded(self) -> bool:
        """Whether they resist a rigid motion of the whole, and so exert a reaction."""
        motions = nodal_motions(self.space)
        both = scipy.sparse.vstack([self.equations, self.springs])
        return bool((np.abs(both @ motions) > 1e-10 * (abs(both) @ np.abs(motions)).max(axis=0)).any())

    def free_part(self, vectors: Any) -> Any:
        """Return (unknown, column) vectors without the directions that are `held`."""
        return _by_nodes(self.held.nodes, self.held.free, self.space.node_count) @ vectors

    def matrix(self, matrix: BlockMatrix, added: Any = None) -> BlockMatrix:
        """Return L^T (A + added) L."""
        backend, block = matrix.backend, matrix.block
        if added is not None and added.nnz:
            own = BlockMatrix.from_scipy(backend, added, block)
            matrix = _with_room(matrix, *np.divmod(np.unique(_blocks_of(added, block[0])), matrix.pattern.rows))
            matrix.add(1.0, own)
        if self.equations.nnz:
            spread = BlockMatrix.from_scipy(backend, self.spread, block)
            matrix = spread.transposed() @ (matrix @ spread)
        return _with_room(matrix, self.held.nodes, self.held.nodes)

    def coarsened(self, backend: Backend, linear: Space, matrix: BlockMatrix) -> tuple[BlockMatrix, BlockMatrix, Held]:
        """Return the prolongation from the space of degree 1, the matrix there, and what is held there.

        A dependent vertex follows the interpolated field as its equation says, so that ties keep their smooth motions.
        """
        fine = self.space.deck_nodes
        coarse = linear.deck_nodes
        components, same = self.space.components, fine.at(coarse.rows, coarse.turns)
        inner = linear.sampling(fine.holders[: fine.inner_count], fine.reference[: fine.inner_count])
        beyond = scipy.sparse.eye_array(len(same) - coarse.inner_count, len(same), k=coarse.inner_count)
        raising = scipy.sparse.kron(scipy.sparse.vstack([inner, beyond]), np.eye(components), "csr")
        following = self.spread[(components * same[:, None] + np.arange(components)).ravel()] @ raising
        nodes = np.flatnonzero(np.isin(same, self.held.nodes))
        held = Held(nodes, self.held.free[np.searchsorted(self.held.nodes, same[nodes])])
        weights = self.free_part(raising @ (following @ (following @ _by_nodes(nodes, held.free, len(same)))))
        prolongation = BlockMatrix.from_scipy(backend, weights, matrix.block)
        return prolongation, _with_room(prolongation.transposed() @ (matrix @ prolongation), nodes, nodes), held

    @cached_property
    def _solved(self) -> tuple[Any, Held]:
        space, supported, components = self.space, self._supported, self.space.components
        listed = space.deck_nodes
        frames, is_held = self._frames, self._is_supported.copy()
        sizes = np.where(listed.turns, 1 / np.linalg.norm(np.diff(space.bounds, axis=0)), 1.0).repeat(components)
        local, dependent, left = eliminated(self.equations @ frames, is_held.ravel(), sizes)
        if supported and left.nnz:
            values = frames.T @ supported.vector(space.node_count).ravel()
            if (clashes := np.abs(left @ values) > 100 * CANCELLED * np.abs(values / sizes).max()).any():
                number = self._number(left.tocsr()[[clashes.argmax()]].indices[0])
                raise InputError(f"the supports contradict a connection at node {number}; release that node", KEY)
        spread = frames @ local @ frames.T
        is_loaded = self.springs.diagonal() + self.masses.diagonal() > 0
        is_loaded[: listed.inner_count * components] = True
        if (widths := np.diff(spread.indptr) * is_loaded).max() > MOST_COUPLED:
            raise InputError(
                f"the connection at node {self._number(widths.argmax())} joins {widths.max():,} unknowns, and the "
                f"limit is {MOST_COUPLED:,}; couple a smaller face, or make the coupling rigid",
                KEY,
            )
        is_held.flat[dependent] = True
        is_held |= (abs(frames.T) @ np.isin(np.arange(is_held.size), self.idle) > 1 - 1e-9).reshape(is_held.shape)
        free = np.flatnonzero(is_held.any(axis=1))
        turned = np.tile(np.eye(components), (len(free), 1, 1))
        turned[np.searchsorted(free, self._nodes)] = self._axes
        return spread, Held(free, turned * ~is_held[free, None] @ turned.mT)

    def _number(self, unknown: int) -> int:
        return int(self.space.mesh.deck.numbers[self.space.deck_nodes.rows[unknown // self.space.components]])


def _selection(space: Space) -> Any:
    """Return the sparse (freedom, unknown) ones."""
    listed = space.mesh.deck
    nodes = space.deck_nodes
    turning = [TURN + 2, -1] if space.components == 2 else TURN + np.arange(space.components)
    freedoms = np.where(nodes.turns[:, None], turning, TEMPERATURE if space.scalar else np.arange(space.components))
    unknowns = np.flatnonzero(freedoms >= 0)
    places = (FREEDOMS * nodes.rows[:, None] + freedoms).ravel()[unknowns], unknowns
    return scipy.sparse.csr_array((np.ones(len(unknowns)), places), (FREEDOMS * len(listed.numbers), freedoms.size))


def _by_nodes(nodes: Array, blocks: Array, count: int) -> Any:
    """Return the sparse matrix that has these blocks on its diagonal, and ones at the other nodes."""
    diagonal = np.tile(np.eye(blocks.shape[1]), (count, 1, 1))
    diagonal[nodes] = blocks
    matrix = scipy.sparse.bsr_array((diagonal, np.arange(count), np.arange(count + 1))).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _blocks_of(matrix: Any, size: int) -> Array:
    rows, columns = (own.astype(np.int64) // size for own in matrix.tocoo().coords)
    return rows * (matrix.shape[0] // size) + columns


def _with_room(matrix: BlockMatrix, rows: Array, columns: Array) -> BlockMatrix:
    """Return the matrix with these blocks in its pattern."""
    wider = BlockMatrix.zeros(matrix.pattern.with_entries(rows, columns), matrix.block)
    wider.add(1.0, matrix)
    return wider
