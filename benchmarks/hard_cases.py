"""Cases of degree 2 that multigrid finds hard: thin walls, rubber, jumps in stiffness and stretched cells.

Each is a function that returns a case, and the raw mesh that stands for its file if it has none.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from commands import mesh_of

from dgfem.mesh.cell_types import CELL_TYPES
from dgfem.mesh.mesh import Group
from dgfem.mesh.shapes import box


def part(name, size, refine=0):
    """Steel, clamped and pushed askew."""
    return {
        "mesh": {"file": mesh_of(name, size), "refine": refine},
        "discretization": {"degree": 2},
        "materials": [{"E": 210000, "nu": 0.3}],
        "supports": [{"boundary": "fixed", "displacement": [0, 0, 0]}],
        "loads": [{"boundary": "loaded", "force": [500, 300, -1000]}],
    }, None


def grid(*lines, nu=0.3, contrast=None, cell="tetra"):
    """A box that is cut at these coordinates, clamped on the left and under its own weight."""
    counts = [len(own) - 1 for own in lines]
    raw = box(counts, counts, CELL_TYPES[cell])
    points = np.column_stack([np.take(own, np.rint(raw.points[:, axis]).astype(int)) for axis, own in enumerate(lines)])
    raw, materials = replace(raw, points=points), [{"E": 1, "nu": nu}]
    if contrast:
        is_odd = np.floor(3 * points[raw.blocks[0].vertices].mean(axis=1)).sum(axis=1) % 2 == 1
        raw = replace(raw, regions=[Group("stiff", np.flatnonzero(is_odd))])
        materials.append({"E": contrast, "nu": nu, "region": "stiff"})
    return {
        "mesh": "grid.msh",
        "discretization": {"degree": 2},
        "materials": materials,
        "supports": [{"boundary": "left", "displacement": [0, 0, 0]}],
        "loads": [{"body_force": [0, 0, -1]}],
    }, raw


def even(count, length=1.0):
    return np.linspace(0, length, count + 1)


def graded(count, ratio):
    """The last cell is `ratio` times as long as the first."""
    ends = np.r_[0, np.cumsum(np.geomspace(1, ratio, count))]
    return ends / ends[-1]


def with_layer(count, thinness):
    return np.sort(np.r_[even(count), 0.5 + thinness / count])


def families(count=6):
    """The boxes have about this many cells along an edge; it must be a multiple of 6."""
    edge = even(count)
    return {
        "cube": partial(grid, edge, edge, edge),
        **{f"nu {nu}": partial(grid, edge, edge, edge, nu=nu) for nu in (0.45, 0.49, 0.499, 0.49999)},
        **{f"plate {span}": partial(grid, *[even(2 * count)] * 2, even(1, 6 / count / span)) for span in (10, 50, 200)},
        **{f"checkerboard {jump:.0e}": partial(grid, edge, edge, edge, contrast=jump) for jump in (1e3, 1e6)},
        **{f"graded {ratio}": partial(grid, *[graded(count, ratio)] * 3) for ratio in (32, 3125)},
        **{f"layer {thin:.0e}": partial(grid, edge, edge, with_layer(count, thin)) for thin in (1e-2, 1e-4)},
    }


PARTS = {
    "bracket": partial(part, "bracket", 2.6),
    "refined bracket": partial(part, "bracket", 2.6, refine=1),
    "housing": partial(part, "housing", 5),
    "frame": partial(part, "frame", 6),
}
