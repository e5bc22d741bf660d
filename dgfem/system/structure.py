"""What the solvers need to know about a stiffness matrix."""

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.seams import tied_cells
from dgfem.physics.materials import Materials, Medium
from dgfem.system.hierarchy import free_rigid_motions
from dgfem.system.stiffness import Stiffness
from hybridsolve.facade.solvers import Structure

INCOMPRESSIBLE = 30.0
"""From this lambda / mu, which is nu = 0.484, motions that keep volume are low-energy modes too."""


def structure_of(system: Stiffness) -> Structure:
    space, free, hierarchy = system.problem.space, system.free, system.hierarchy
    return Structure(
        symmetric=system.problem.penalty.is_symmetric,
        near_null=lambda: free_rigid_motions(free),
        coarse_spaces=lambda: hierarchy.levels,
        defeats_aggregation=defeats_aggregation(system.problem.materials),
        difficulty=lambda: hierarchy.outline.difficulty,
        coordinates=lambda: block_coordinates(space),
        project=free.project,
        row_groups=space.cell_offsets if space.is_ragged and not space.continuous else None,
        stiff_rows=lambda: _tied_rows(space),
    )


def _tied_rows(space: Space) -> Array | None:
    if not space.mesh.seams:
        return None
    cells = np.unique(tied_cells(space.mesh))
    if space.conforming:
        return np.unique(space.conforming.interpolation[np.setdiff1d(space.nodes_of(cells), [-1])].indices)
    return np.setdiff1d(space.nodes_of(cells), [-1]) if space.continuous or space.is_ragged else cells


def defeats_aggregation(medium: Medium) -> bool:
    return isinstance(medium, Materials) and bool(medium.contrasts.max() > INCOMPRESSIBLE)


def block_coordinates(space: Space) -> Array:
    return space.node_points() if space.continuous or space.is_ragged else space.mesh.geometry.mean(axis=1)
