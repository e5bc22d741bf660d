"""A static solution's fields at the nodes of every cell."""

from dataclasses import dataclass

import numpy as np

from dgfem.fields.displacement import Displacement, von_mises
from dgfem.fields.grid import Grid, grid_batches, grid_of
from dgfem.mesh.cell_types import Array, lagrange_nodes


@dataclass(frozen=True, eq=False)
class Fields(Grid):
    """Displacements have three components; tensors have xx, yy, zz, xy, yz, xz."""

    displacement: Array
    strain: Array
    stress: Array
    von_mises: Array


def nodal_fields(field: Displacement) -> Fields:
    space, grid = field.space, grid_of(field.space)
    displacement, strain, stress = (np.zeros((len(grid.points), width)) for width in (3, 6, 6))
    equivalent = np.empty(len(grid.points))
    for cell_type, cells, rows in grid_batches(space, grid.offsets):
        reference = lagrange_nodes(cell_type, space.degree)
        displacement[rows, : space.components], strain[rows], stresses = field.at(cell_type, cells, reference)
        stress[rows], equivalent[rows] = stresses, von_mises(stresses)
    return Fields(**vars(grid), displacement=displacement, strain=strain, stress=stress, von_mises=equivalent)
