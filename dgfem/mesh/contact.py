"""Finding where a mesh's surfaces touch without sharing their nodes. Only exterior facets are looked at."""

import numpy as np
from scipy.spatial import KDTree

from dgfem.errors import point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import batches
from dgfem.mesh.mesh import Mesh

COINCIDENT = 1e-4
"""Of a facet's size. It allows for coordinates written with few digits."""
FACING = 0.9
"""The least cosine between the facets of two parts that may both stand for one curved surface."""
NEIGHBOURS = 6
MOST_PROBES = 20_000
"""A mesh of one part is only sampled, since a thin one has more exterior facets than cells."""


def contact_warnings(mesh: Mesh) -> list[str]:
    sides = mesh.exterior_sides()
    cells = sides // mesh.sides_per_cell
    vertices, parts = mesh.side_corners(sides), mesh.part[cells]
    probes = np.arange(len(sides))
    if not parts.any() and len(sides) > MOST_PROBES:
        probes = np.random.default_rng(0).choice(len(sides), MOST_PROBES, replace=False)
    found = [_facet_contacts(mesh.points[vertices], mesh.geometry[cells].mean(axis=1), parts, probes)]
    if parts.any():
        found.append(_node_contacts(mesh.points, vertices, parts))
    places, is_between_parts = (np.concatenate(column) for column in zip(*found, strict=True))
    if is_between_parts.any():
        return [
            f"the mesh has {mesh.part.max() + 1:,} separate parts, and some touch without sharing nodes or "
            f"facets, as at {point_text(places[is_between_parts][0])}; they carry no force to each other, so to join "
            "them, merge the nodes or mesh them as one"
        ]
    if len(places):
        return [
            f"cells touch without sharing nodes or facets, as at {point_text(places[0])}; that acts as a crack, so "
            "unless one is meant, merge the nodes or make the cells match"
        ]
    return []


def _node_contacts(points: Array, vertices: Array, parts: Array) -> tuple[Array, Array]:
    """Return the vertices that coincide with another part's, which also finds parts that overlap or meet in a point."""
    corners = points[vertices]
    shortest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).min(axis=1)
    distinct, firsts = np.unique(vertices, return_index=True)
    own = firsts // vertices.shape[1]
    distances, nearest = KDTree(points[distinct], balanced_tree=False).query(points[distinct], 2)
    touching = (distances[:, 1] <= COINCIDENT * shortest[own]) & (parts[own[nearest]] != parts[own, None]).any(axis=1)
    return points[distinct[touching]], np.ones(touching.sum(), bool)


def _facet_contacts(corners: Array, inside: Array, parts: Array, probes: Array) -> tuple[Array, Array]:
    """Return the centres of the probed facets that lie on a facet facing them, and whether it is another part's.

    Facets are searched in classes of like size, so that small ones cannot hide a large one.
    """
    centres = corners.mean(axis=1)
    radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
    classes = np.frexp(radii)[1]
    hits = [np.empty((0, 2), int)]
    for size in np.unique(classes):
        members = np.flatnonzero(classes == size)
        tree = KDTree(centres[members], balanced_tree=False)
        for batch in batches(probes[classes[probes] <= size + 1], NEIGHBOURS * corners[0].size):
            nearest = tree.query(centres[batch], NEIGHBOURS, distance_upper_bound=radii[members].max())[1]
            rows, columns = np.nonzero(nearest < len(members))
            own, other = batch[rows], members[nearest[rows, columns]]
            lying = _lies_on(corners[own], corners[other], inside[other], radii[other], parts[own] != parts[other])
            hits.append(np.column_stack([own, other])[lying])
    own, other = np.concatenate(hits).T
    return centres[own], parts[own] != parts[other]


def _lies_on(own: Array, other: Array, inside: Array, radii: Array, is_between_parts: Array) -> Array:
    """Tell for pairs of facets, as (pair, corner, axis), whether they face each other at the first one's centre.

    `inside` is a point in the second one's cell, and `radii` its size.
    """
    normals, offsets = _normals(other), own.mean(axis=1, keepdims=True) - other
    cosines = -(_normals(own) * normals).sum(axis=1)
    heights = np.einsum("pca,pa->pc", offsets, normals)
    # Two meshes of one curved surface stray from each other as far as their facets are tilted, or warped.
    stray = radii * np.sqrt(np.abs(1 - cosines**2)) / 2 + np.ptp(heights, axis=1)
    # Within one part, the two faces of a thin plate must not count.
    depths = np.abs(((other.mean(axis=1) - inside) * normals).sum(axis=1))
    tolerances = np.where(is_between_parts, COINCIDENT * radii + stray, COINCIDENT * depths)
    edges = np.roll(other, -1, axis=1) - other
    inward = edges if other.shape[2] == 2 else np.cross(normals[:, None], edges)
    is_inside = ((inward * offsets).sum(axis=2) >= -1e-9 * radii[:, None] ** 2).all(axis=1)
    return (cosines > FACING) & (np.abs(heights.mean(axis=1)) <= tolerances) & is_inside


def _normals(corners: Array) -> Array:
    if corners.shape[2] == 2:
        normals = (corners[:, 1] - corners[:, 0])[:, ::-1] * [1, -1]
    else:
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
