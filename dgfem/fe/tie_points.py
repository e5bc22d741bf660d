"""Quadrature over the pieces of a mesh's seams. Each point has a place on a facet of either face."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.quadrature import facet_rule
from dgfem.fe.rules import REVOLVED_DEGREE, Rule
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.clipping import plane_axes
from dgfem.mesh.facet_maps import FacetMaps, in_cell
from dgfem.mesh.mapping import unit
from dgfem.mesh.mesh import Seam
from dgfem.mesh.topology import row_keys
from hybridsolve.facade.strips import STRIP
from hybridsolve.facade.threads import each_in_threads

TABLE_VALUES = 1 << 20
"""Each piece has its own table of basis functions, so the tables are made and dropped a batch at a time."""
NO_GAP = 64 * np.finfo(float).eps
"""Of the coordinates."""
PATCH_ERROR, MOST_DEGREE = 1e-11, 32
"""On a flat quadrilateral that is no parallelogram, the basis is no polynomial of x. The degree rises to this error."""


@dataclass(frozen=True, eq=False)
class TiePoints:
    """Some pieces of seams, whose first cells are of one type and whose second cells are of one type."""

    rules: tuple[Rule, Rule]
    tables: Array
    """Each piece's, in both rules."""
    seams: Array
    """Each piece's place among the mesh's."""
    sides: Array
    """(piece, 2), sorted by the first."""
    cells: Array
    points: Array
    """(piece, point, axis), midway between the faces."""
    weights: Array
    normals: Array
    """The mean of both faces', of unit length and out of the first."""
    sliding_normals: Array | None
    """Of the smooth surface, if the faces slide along it."""
    has_gap: bool

    def afresh(self) -> "TiePoints":
        """Return a copy whose rules keep their tables for as long as it lives, and no longer."""
        first, second = (replace(rule, _bases={}, _by_point={}) for rule in self.rules)
        return replace(self, rules=(first, second))

    def both_ways(self) -> tuple["TiePoints", "TiePoints"]:
        """Return these, and the same as seen from the second face."""
        order = np.argsort(self.sides[:, 1], kind="stable")
        own = {name: getattr(self, name)[order] for name in ("tables", "seams", "points", "weights")}
        own |= {"sides": self.sides[order, ::-1], "cells": self.cells[order, ::-1], "normals": -self.normals[order]}
        sliding = None if self.sliding_normals is None else -self.sliding_normals[order]
        return self, replace(self, rules=self.rules[::-1], sliding_normals=sliding, **own)


def tie_quadrature(space: Space) -> list[TiePoints]:
    """Return all pieces, in batches."""
    mesh = space.mesh
    if not mesh.seams:
        return []
    sides, facets = np.unique(mesh.tied_sides, return_inverse=True)
    maps, facets = FacetMaps.of(mesh, sides), facets.reshape(-1, 2)
    seams = np.arange(len(mesh.seams)).repeat([len(seam.sides) for seam in mesh.seams])
    corners, directions = (np.concatenate([getattr(s, name) for s in mesh.seams]) for name in ("corners", "directions"))
    kinds = mesh.type_index[sides[facets] // mesh.sides_per_cell]
    degrees = _degrees(space, np.array(space.degrees)[kinds].max(axis=1), maps, facets, corners, directions)
    slides = np.array([seam.slides and not space.scalar for seam in mesh.seams])[seams]
    labels = row_keys(np.c_[kinds, degrees, slides])
    batches = []
    for label in np.unique(labels):
        alike = np.flatnonzero(labels == label)
        alike = alike[np.argsort(facets[alike, 0], kind="stable")]
        values = len(facet_rule(corners.shape[1], int(degrees[alike[0]]))[1]) * max(STRIP, space.nodes_per_cell)
        batches += np.array_split(
            alike, min(len(alike), -(-len(alike) * values * (1 + mesh.dimension) // TABLE_VALUES))
        )

    def points_of(own: Array) -> TiePoints:
        faces, rule = [maps[facets[own, k]] for k in range(2)], facet_rule(corners.shape[1], int(degrees[own[0]]))
        at = _on_pieces(space, seams[own], sides[facets[own]], faces, corners[own], directions[own], *rule)
        if not slides[own[0]]:
            return at
        return replace(at, sliding_normals=_sliding_normals(mesh.seams, at, own - np.searchsorted(seams, at.seams)))

    return each_in_threads(points_of, batches)


def _on_pieces(
    space: Space,
    seams: Array,
    sides: Array,
    faces: list[FacetMaps],
    corners: Array,
    directions: Array,
    blends: Array,
    weights: Array,
) -> TiePoints:
    mesh, axes = space.mesh, plane_axes(directions)
    flat = (corners - corners[:, :1]) @ axes
    if mesh.dimension == 2:
        stretches = flat[:, 1]
    else:  # a bilinear map's Jacobian determinant is linear
        (a, b), (c, d) = (np.moveaxis(np.roll(flat, step, axis=1) - flat, 2, 0) for step in (-1, 1))
        stretches = (a * d - b * c) @ blends.T
    parameters = [face.beneath(blends @ corners, axes) for face in faces]
    near, far = (face.positions(own) for face, own in zip(faces, parameters, strict=True))
    # Each face's area vector over its shadow's area.
    areas = [face.areas(own) for face, own in zip(faces, parameters, strict=True)]
    mean = sum(own / np.vecdot(own, directions[:, None])[..., None] for own in areas) / 2
    weights = stretches * weights * np.linalg.norm(mean, axis=2)
    normals, points, rules = np.broadcast_to(unit(mean), near.shape), (near + far) / 2, []
    cells, facets = np.divmod(sides, mesh.sides_per_cell)
    for k, sense in enumerate((1, -1)):
        cell_type = mesh.cell_types[mesh.type_index[cells[0, k]]]
        reference = in_cell(cell_type, facets[:, k], parameters[k])
        rules.append(Rule(cell_type, 0, reference, weights, sense * normals, is_real=True))
    has_gap = bool(np.abs(far - near).max() > NO_GAP * np.abs(near).max())
    where = seams, sides, cells, points, space.swept(weights, points), normals
    return TiePoints((rules[0], rules[1]), np.arange(len(sides)), *where, None, has_gap)


def _sliding_normals(seams: tuple[Seam, ...], at: TiePoints, pieces: Array) -> Array:
    normals = at.normals.copy()
    for index in np.unique(at.seams):
        if surface := seams[index].surface:
            rows = at.seams == index
            normals[rows] = surface[pieces[rows]].normals(at.points[rows], normals[rows])
    return normals


def _degrees(space: Space, highest: Array, maps: FacetMaps, facets: Array, corners: Array, directions: Array) -> Array:
    """Return for each piece a degree that is exact for the product of two basis functions on straight facets."""
    is_affine = maps.is_affine[facets].all(axis=1)
    if space.mesh.dimension == 2:
        return 2 * highest + 4 * ~is_affine + REVOLVED_DEGREE * space.revolved
    is_square = (maps.corners[:, -1] != maps.corners[:, -2]).any(axis=1)[facets].any(axis=1)
    degrees = 2 * highest * (1 + is_square) + 2 * (~is_affine & ~is_square)
    if (rows := np.flatnonzero(~is_affine & maps.is_flat_polygon[facets].all(axis=1))).size:
        spreads = np.zeros(len(rows))
        for face in (maps[facets[rows, k]] for k in range(2)):
            sizes = np.linalg.norm(face.areas(face.beneath(corners[rows], plane_axes(directions[rows]))), axis=2)
            spreads = np.maximum(spreads, np.ptp(sizes, axis=1) / (sizes.max(axis=1) + sizes.min(axis=1)))
        needed = highest[rows] + np.log(PATCH_ERROR) / np.log((spreads / 2).clip(min=PATCH_ERROR))
        degrees[rows] = np.clip(4 * np.ceil(needed / 4), degrees[rows], MOST_DEGREE)
    return degrees
