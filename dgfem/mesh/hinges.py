"""Parting a mesh where stiff regions meet only along an edge or at a vertex, with soft ones between them.

DG hardly couples such regions, so a continuous space that joined them would miss their free motions.
Sarkis, "Nonstandard coarse spaces and Schwarz methods for elliptic problems with discontinuous coefficients using
non-conforming elements", 1997.
"""

from dataclasses import replace

import numpy as np
import scipy

from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh

CONTRAST = 30.0
"""Cells whose moduli differ by less count as equally stiff."""


def parted_at_hinges(mesh: Mesh, moduli: Array, kept: Array) -> tuple[Mesh, Array] | None:
    """Give each stiff region its own copy of a vertex that is not `kept`; a soft cell follows its stiffest neighbour.

    Return that mesh, with the sides whose corners are no longer their opposites', or None if it has no hinge.
    """
    sides = np.flatnonzero(mesh.opposite.ravel() >= 0)
    cells, others = sides // mesh.sides_per_cell, mesh.opposite.ravel()[sides] // mesh.sides_per_cell
    is_suspect = np.zeros(len(mesh.points) + 1, bool)  # the last stands for padding
    is_suspect[mesh.side_corners(sides[moduli[others] > CONTRAST * moduli[cells]])] = True
    is_suspect[kept] = False
    is_near = is_suspect[mesh.cells].sum(axis=1)[cells] > 0
    sides, cells, others = sides[is_near], cells[is_near], others[is_near]

    # A slot is a cell's view of a suspect vertex. Links join the slots on either side of a facet.
    slots, corners = np.flatnonzero(is_suspect[mesh.cells]), mesh.side_corners(sides)
    facets, places = np.nonzero(is_suspect[corners])
    here, there = (
        np.searchsorted(slots, own * mesh.cells.shape[1] + (mesh.cells[own] == corners[facets, places, None]).argmax(1))
        for own in (cells[facets], others[facets])
    )
    beyond, ratios = moduli[others[facets]], moduli[others[facets]] / moduli[cells[facets]]
    is_link = (ratios <= CONTRAST) & (ratios >= 1 / CONTRAST)
    regions = _components(len(slots), here[is_link], there[is_link])
    upwards = np.flatnonzero(ratios > CONTRAST)
    upwards = upwards[np.argsort(-beyond[upwards], kind="stable")]
    is_link[upwards[np.unique(regions[here[upwards]], return_index=True)[1]]] = True
    copies = _components(len(slots), here[is_link], there[is_link])

    vertices = np.empty(copies.max(initial=-1) + 1, np.int32)
    vertices[copies] = mesh.cells.ravel()[slots]
    added = np.setdiff1d(np.arange(len(vertices)), np.unique(vertices, return_index=True)[1])
    if not added.size:
        return None
    points, numbers = np.r_[mesh.points, mesh.points[vertices[added]]], mesh.cells.copy()
    vertices[added] = len(mesh.points) + np.arange(len(added))
    numbers.flat[slots] = vertices[copies]
    return replace(mesh, points=points, cells=numbers), np.unique(sides[facets[copies[here] != copies[there]]])


def _components(count: int, here: Array, there: Array) -> Array:
    links = scipy.sparse.coo_array((np.ones(len(here), bool), (here, there)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]
