"""The fields at the nodes of every cell, in the user's order of cells."""

from dataclasses import dataclass

import numpy as np

from dgfem.fields.displacement import Displacement, von_mises
from dgfem.mesh.cell_types import Array, lagrange_basis, lagrange_nodes
from dgfem.mesh.mapping import batches, interpolate


@dataclass(frozen=True, eq=False)
class Fields:
    """Cell i has its own points, `offsets[i]:offsets[i + 1]`, in VTK's Lagrange order; so jumps are kept.

    Points and displacements have three components; tensors have xx, yy, zz, xy, yz, xz.
    """

    points: Array
    offsets: Array
    cell_types: Array
    """Each cell's VTK type number."""
    region: Array
    """Each cell's region number, or 0. Where regions overlap, the smallest has it."""
    displacement: Array
    strain: Array
    stress: Array
    von_mises: Array


VTK_TYPES = {"triangle": (5, 69), "quad": (9, 70), "tetra": (10, 71), "hexahedron": (12, 72)}
"""The linear cell's number, and the Lagrange cell's."""


def nodal_fields(field: Displacement) -> Fields:
    space, mesh = field.space, field.space.mesh
    type_index = mesh.type_index[mesh.given_order]
    offsets = np.r_[0, np.cumsum(space.node_counts[type_index])]
    points, displacement, strain, stress = (np.zeros((offsets[-1], width)) for width in (3, 3, 6, 6))
    equivalent = np.empty(offsets[-1])
    for cell_type, all_places in mesh.by_type(mesh.given_order):
        reference = lagrange_nodes(cell_type, space.degree)
        map_values = lagrange_basis(cell_type, mesh.order, reference)[0]
        for places in batches(all_places, 16 * len(reference)):
            cells, rows = mesh.given_order[places], offsets[places, None] + np.arange(len(reference))
            points[rows, : mesh.dimension] = interpolate(map_values, mesh.nodes_of(cell_type, cells))
            displacement[rows, : mesh.dimension], strain[rows], stresses = field.at(cell_type, cells, reference)
            stress[rows], equivalent[rows] = stresses, von_mises(stresses)
    region = np.zeros(len(mesh.cells), np.int32)
    for group in sorted(mesh.regions, key=lambda group: -len(group.members)):
        region[group.members] = group.number or 0
    types = np.array([VTK_TYPES[cell_type.name][space.degree > 1] for cell_type in mesh.cell_types], np.uint8)
    return Fields(
        points, offsets, types[type_index], region[mesh.given_order], displacement, strain, stress, equivalent
    )
