"""Building cells from their faces. A cell may come out inside out, which the mesh's checks mend."""

import numpy as np

from dgfem.io.meshes.listing import Elements, split_by, unsupported
from dgfem.mesh.cell_types import Array

_SHAPES = {
    (2, 2, 2): "triangle",
    (2, 2, 2, 2): "quad",
    (3, 3, 3, 3): "tetra",
    (3, 3, 3, 3, 4): "pyramid",
    (3, 3, 4, 4, 4): "wedge",
    (4, 4, 4, 4, 4, 4): "hexahedron",
}
"""By the numbers of nodes of a cell's faces, in increasing order."""


def cells_of_faces(nodes: Array, neighbours: Array) -> list[Elements]:
    """Take each face's four nodes and two cells, with 0 for none. Raises `ValueError` if the faces do not fit."""
    faces, sides = np.nonzero(neighbours)
    sizes, cells = np.count_nonzero(nodes, axis=1), neighbours[faces, sides]
    faces = faces[np.lexsort([sizes[faces], cells])]
    labels, counts = np.unique(cells, return_counts=True)
    starts, blocks = np.cumsum(counts) - counts, []
    if counts.min() < 3:
        raise ValueError
    for count, alike in split_by(counts).items():
        own = faces[starts[alike, None] + np.arange(count)]
        for rows in split_by(sizes[own].sum(axis=1)).values():
            pattern = sizes[own[rows[0]]]
            if (shape := _SHAPES.get(tuple(pattern.tolist()))) is None or (sizes[own[rows]] != pattern).any():
                raise unsupported(f"polygons or polyhedra, such as cell {labels[alike[rows[0]]]}")
            rings = [nodes[column, :size] for column, size in zip(own[rows].T, pattern, strict=True)]
            blocks.append(Elements(shape, _corners(shape, rings), labels[alike[rows]]))
    return blocks


def _corners(shape: str, rings: list[Array]) -> Array:
    """Take one face as the base, and follow the edge that leaves it at each of its corners."""
    base = rings[-1 if shape == "pyramid" else 0]
    tails, heads = np.hstack(rings), np.hstack([np.roll(ring, 1, axis=1) for ring in rings])
    tails, heads = np.hstack([tails, heads]), np.hstack([heads, tails])
    leaves = (heads[:, :, None] != base[:, None]).all(axis=2)
    above = np.column_stack([(heads * (leaves & (tails == corner[:, None]))).max(axis=1) for corner in base.T])
    if shape in ("triangle", "tetra", "pyramid"):
        above = above[:, :1]
    corners = np.hstack([base, above[:, ::-1] if shape == "quad" else above])
    if not corners.all() or not (tails[:, :, None] == corners[:, None]).any(axis=2).all():
        raise ValueError
    return corners
