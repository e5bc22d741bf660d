"""The motions without strain that supports and a deck's connections leave to the parts and to the nodes beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.physics.dirichlet import DirichletSides
from dgfem.system.links import KEY, Links
from dgfem.system.rigid_motions import nodal_motions

FREE = 1e-12
"""The squared share of a motion that the supports and the connections may resist."""
MOST_MOTIONS = 4_000


def free_places(links: Links, springs: Sequence[DirichletSides], shifts: Array = 0.0) -> list[str]:
    """Return for each free motion what it moves most. `springs` are the sides that a foundation or a fluid holds."""
    space, mesh, components = links.space, links.space.mesh, links.space.components
    nodes = space.deck_nodes
    listed = mesh.deck
    rigid = nodal_motions(space, shifts)
    rigid /= np.abs(rigid[: nodes.inner_count * components]).max(axis=0)
    rigid, parts = rigid.reshape(space.node_count, components, -1), int(mesh.part.max()) + 1
    inner, owners = np.arange(nodes.inner_count), mesh.part[nodes.holders[: nodes.inner_count]]

    def of_parts(own: Array, part: Array) -> Any:
        blocks = rigid[own], part, np.arange(len(own) + 1)
        return scipy.sparse.bsr_array(blocks, (len(own) * components, parts * rigid.shape[2])).tocsr()

    # Outside the cells, each direction that is neither held nor dependent is a motion of its own.
    frames = np.tile(np.eye(components), (space.node_count - len(inner), 1, 1))
    is_beyond = links.held.nodes >= len(inner)
    frames[links.held.nodes[is_beyond] - len(inner)] = links.held.free[is_beyond]
    kept, axes = np.linalg.eigh(frames)
    axes *= np.where(nodes.turns[len(inner) :], 1 / np.linalg.norm(np.diff(space.bounds, axis=0)), 1)[:, None, None]
    beyond = scipy.sparse.block_diag([np.empty((0, 0)), *axes], "csc")[:, kept.ravel() > 0.5]
    if (count := parts * rigid.shape[2] + beyond.shape[1]) > MOST_MOTIONS:
        message = f"the parts and the nodes of the connections have {count:,} motions, and the limit is"
        raise InputError(f"{message} {MOST_MOTIONS:,}; join some of them", KEY)
    motions = scipy.sparse.block_diag([of_parts(inner, owners), beyond], "csr")
    whole = links.spread @ links.free_part(motions)
    in_cells = len(inner) * components
    rows = [(whole - motions)[:in_cells], _by_unit_rows(links.springs) @ whole]
    corners = listed.cell_rows[:, : mesh.cells.shape[1]]
    cells, local = np.nonzero((corners >= 0) & (owners[nodes.at(corners)] != mesh.part[:, None]))
    shared = nodes.at(corners[cells, local])
    on_parts = [of_parts(shared, owners[shared]) - of_parts(shared, mesh.part[cells])]
    for sides in springs:
        own = nodes.at(corners[sides.at.cells, 0])
        holding = scipy.sparse.block_diag(list(sides.projectors[:, 0]), "csr")
        on_parts.append(holding @ of_parts(own, mesh.part[sides.at.cells]))
    rows += [scipy.sparse.hstack([own, scipy.sparse.csr_array((own.shape[0], beyond.shape[1]))]) for own in on_parts]
    resisted = scipy.sparse.vstack(rows, "csr")
    misfits, blends = np.linalg.eigh((resisted.T @ resisted).toarray())
    moved = np.abs(motions @ blends[:, misfits <= FREE * max(1.0, misfits[-1])]).argmax(axis=0) // components
    return [f"node {listed.numbers[nodes.rows[node]]}" for node in moved]


def _by_unit_rows(matrix: Any) -> Any:
    return matrix / abs(matrix).sum(axis=1).reshape(-1, 1).clip(min=np.finfo(float).tiny)


def gap_warnings(links: Links, springs: Sequence[DirichletSides]) -> list[str]:
    """A tie across a gap resists a rotation a little, which may be all that holds a model."""
    is_apart = np.abs(links.gaps).max() > FREE * np.ptp(links.space.bounds)
    return [
        f"only the gap of a tie stops a rigid motion, as at {place}, so the displacements have an arbitrary share of "
        "that motion; add a support that stops it"
        for place in (free_places(links, springs, links.gaps)[:1] if is_apart else ())
    ]


def check_linked(links: Links, springs: Sequence[DirichletSides]) -> None:
    """Raise if a static problem has no one solution."""
    if not (places := free_places(links, springs)):
        return
    if links.space.scalar:
        message = f"nothing fixes the temperature around {places[0]}; give it a 'temperature' or 'convection'"
        raise InputError(message, ("heat", "conditions"))
    ways = f"in {len(places)} ways" if places[1:] else "in one way"
    message = f"the model is free to move {ways}, as at {places[0]}; add a support that stops this"
    raise InputError(message, ("supports",))
