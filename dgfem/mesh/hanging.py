"""Facets that hang: where several small cells meet one facet of a larger one."""

import numpy as np

from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.mesh.entities import Entities, facet_entities
from dgfem.mesh.mesh import Mesh


def hanging_sides(mesh: Mesh) -> Array:
    """Return the (piece, 2) sides of the small cell and of the large one."""
    return mesh.nesting.pieces if mesh.nesting else np.empty((0, 2), np.int64)


def hanging_cells(mesh: Mesh) -> Array:
    """Return the (2, pair) cells at those pieces, in both orders."""
    cells = hanging_sides(mesh).T // mesh.sides_per_cell
    return np.c_[cells, cells[::-1]]


def matched_sides(mesh: Mesh, entities: Entities) -> tuple[Array, Array]:
    """Return `Mesh.opposite` and `hanging_sides`, from the cells and their entities."""
    facets = side_entities(mesh, entities).ravel()
    sides = np.flatnonzero(facets >= 0)
    first, last = np.empty((2, len(entities.masters)), np.int32)
    first[facets[sides[::-1]]], last[facets[sides]] = sides[::-1], sides
    opposite = np.full(len(facets), -1, np.int32)
    others = first[facets[sides]] + (last[facets[sides]] - sides)
    opposite[sides] = np.where(others == sides, -1, others)
    small = sides[entities.hang(facets[sides])]
    large = first[entities.masters[facets[small]]]
    opposite[small], opposite[large] = large, small
    return opposite.reshape(len(mesh.cells), -1), np.column_stack([small, large])


def side_entities(mesh: Mesh, entities: Entities) -> Array:
    """Return the (cell, facet) entities, padded with -1."""
    facets = np.full((len(mesh.cells), max(len(kind.facets) for kind in mesh.cell_types)), -1)
    for cell_type, cells in mesh.by_type():
        facets[cells, : len(cell_type.facets)] = entities.numbers[cells][:, facet_entities(cell_type)]
    return facets


def in_masters(mesh: Mesh, entities: Entities, cells: Array, reference: Array, inside: Array) -> tuple[Array, Array]:
    """Return the same points in cells that have the masters of the entities that they lie `inside`."""
    larger, shares = entities.holders[entities.masters[inside]], np.zeros((len(cells), mesh.cells.shape[1]))
    for cell_type, places in mesh.by_type(cells):
        vertices = mesh.cells[cells[places], : len(cell_type.corners)]
        weights = lagrange_basis(cell_type, 1, reference[places])[0]
        shares[places] = np.einsum("pv,pvc->pc", weights, entities.shares_in(mesh.cells[larger[places]], vertices))
    found = np.empty(reference.shape)
    for cell_type, places in mesh.by_type(larger):
        found[places] = shares[places, : len(cell_type.corners)] @ cell_type.corners
    return larger, found
