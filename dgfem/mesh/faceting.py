"""Finding flat facets that stand for a curved boundary or interface, which refinement cannot make any rounder.

Facets in one plane are joined into *faces*. A *chord* is a face that reaches from one gentle bend to another of the
same sense, with no vertex between them. A curve is a run of chords; the sides of a true polygon meet sharply or have
vertices along them.
"""

import numpy as np

from dgfem.errors import point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.facets import bulges, diameters, facet_normals, find_ridges, interface_sides
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.topology import components

LEVEL, SHARP = np.radians([1, 55])
"""A gentle bend lies between. A circle of seven chords bends by 51 degrees, and a hexagon by 60."""
SLIGHT = np.radians(35)
"""One chord is enough if its bends are alike and below this, which a chamfer's are not."""
ALIKE = 0.8
CURVED = 1e-3
"""Of a facet's size: one whose middle nodes stand out this far follows its curve."""


def faceting_warnings(mesh: Mesh) -> list[str]:
    """Return the warning that refining this mesh deserves, if any."""
    return [text] if (text := faceted_curve(mesh, "mesh.refine")) else []


def faceted_curve(mesh: Mesh, refiner: str) -> str | None:
    exterior = mesh.exterior_sides()
    chords, kind = _chords(mesh, exterior, np.zeros_like(exterior))[0], "boundary"
    if not len(chords):
        chords, kind = _interface_chords(mesh, *interface_sides(mesh)), "interface between regions"
    if not len(chords):
        return None
    return (
        f"the {kind} at {point_text(chords[0])} looks like a curve made of flat facets, and {refiner} keeps their "
        "corners, so stresses there will not tend to the curve's and may grow without limit; set mesh.curve to true, "
        "use a second-order mesh whose middle nodes lie on the curve, or make a finer mesh from the geometry"
    )


def curved_interface(mesh: Mesh) -> Array:
    """Return one side of each facet between regions, if those facets stand for curves, and else none."""
    sides, pairs = interface_sides(mesh)
    return sides if len(_interface_chords(mesh, sides, pairs)) else sides[:0]


def _interface_chords(mesh: Mesh, sides: Array, pairs: Array) -> Array:
    """Regions that were picked cell by cell have a ragged border, some of which looks curved by chance."""
    chords, sharp_bends = _chords(mesh, sides, pairs)
    return chords if len(chords) > sharp_bends else chords[:0]


def _chords(mesh: Mesh, sides: Array, surfaces: Array) -> tuple[Array, int]:
    """Return a point on each chord of a curve among these sides, and the number of sharp bends between their faces."""
    vertices = mesh.side_corners(sides)
    normals = facet_normals(mesh.points[vertices])
    is_flat = np.abs(bulges(mesh, sides, normals)).max(axis=1) <= CURVED * diameters(mesh.points[vertices])
    vertices, normals = vertices[is_flat], normals[is_flat]
    if not len(vertices):
        return np.empty((0, mesh.dimension)), 0
    ridges = find_ridges(vertices, normals, surfaces[is_flat])
    faces = components(ridges.facets[ridges.angles < LEVEL].T, len(vertices)).astype(np.int64)
    sizes = np.bincount(np.unique(faces[:, None] * len(mesh.points) + vertices) // len(mesh.points))

    # Each gentle bend is taken twice, as seen from either face, and sorted by that face.
    gentle = (ridges.angles < SHARP) & (faces[ridges.facets[:, 0]] != faces[ridges.facets[:, 1]])
    facets, ends = np.r_[ridges.facets[gentle], ridges.facets[gentle, ::-1]], np.tile(ridges.vertices[gentle], (2, 1))
    keys, firsts, bends = np.unique(faces[facets] @ [len(sizes), 1], return_index=True, return_inverse=True)
    shared = np.bincount(np.unique(bends[:, None] * len(mesh.points) + ends) // len(mesh.points), minlength=len(keys))
    long = np.flatnonzero(3 * shared >= sizes[keys // len(sizes)])
    (own, other), shared, facets = np.divmod(keys[long], len(sizes)), shared[long], facets[firsts[long]]
    tilts = normals[facets[:, 1]] - normals[facets[:, 0]]
    angles = 2 * np.arcsin(np.linalg.norm(tilts, axis=1) / 2)

    spans, is_enough = np.zeros((2, len(own)), bool)
    for gap in (1, 2, 3):
        first = np.flatnonzero((own[gap:] == own[:-gap]) & (shared[gap:] + shared[:-gap] >= sizes[own[gap:]]))
        pairs = first[(tilts[first] * tilts[first + gap]).sum(axis=1) < 0, None] + gap * np.arange(2)
        spans[pairs] = True
        least, most = np.sort(angles[pairs], axis=1).T
        is_enough[pairs[(most < SLIGHT) & (least > ALIKE * most)]] = True
    is_enough |= spans & np.isin(other * len(sizes) + own, keys[long][spans])
    found = facets[is_enough, 0][np.unique(own[is_enough], return_index=True)[1]]
    sharp_bends = len(np.unique(np.sort(faces[ridges.facets[ridges.angles >= SHARP]], axis=1), axis=0))
    return mesh.points[vertices[found]].mean(axis=1), sharp_bends
