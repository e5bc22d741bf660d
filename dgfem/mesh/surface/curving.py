"""Bending flat facets onto the smooth surface that their vertices lie on."""

from dataclasses import replace

import numpy as np

from dgfem.errors import point_text
from dgfem.mesh.cell_types import Array, serendipity_shares
from dgfem.mesh.faceting import CURVED, curved_interface
from dgfem.mesh.facets import bulges, diameters, facet_normals, side_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.surface.recovery import Surface, recover_surface
from dgfem.mesh.topology import node_points, shared_nodes
from dgfem.mesh.untangling import untangled

STEPS = 4
ONE_SURFACE = np.tan(np.radians(15) / 2) ** 2
"""Normals that differ by less than this angle are of one surface, and do not move a node along it."""
FARTHEST = 0.25
"""Of a facet's size. The middle of an arc of 106 degrees is so far from its chord."""


def curved(mesh: Mesh, scale: float, straight_children: bool) -> Mesh:
    """Return the mesh with its surface and its round interfaces curved. Vertices, planes and curved facets stay.

    The file's coordinates were multiplied by `scale`. For `straight_children`, see `check_mesh`.
    """
    sides, interface = mesh.exterior_sides(), curved_interface(mesh)
    sides = np.union1d(sides, np.r_[interface, mesh.opposite.ravel()[interface]])
    surface, doubtful = recover_surface(mesh, sides, scale)
    if len(doubtful):
        warning = (
            f"mesh.curve finds no smooth surface behind the facets near {point_text(doubtful[0])}, which are too "
            "coarse or were subdivided; if they stand for a curve, mesh it again from the geometry"
        )
        mesh = replace(mesh, warnings=[*mesh.warnings, warning])
    if surface is None:
        return mesh
    numbering = shared_nodes(mesh, 2)
    numbers = np.where(numbering.numbers < 0, numbering.numbers[:, :1], numbering.numbers)
    points, nodes = node_points(mesh, 2, numbering.last_uses), numbers[side_nodes(mesh, sides)]
    corners = mesh.points[mesh.side_corners(sides)]
    sizes, is_fixed = diameters(corners), np.zeros(len(points), bool)
    is_fixed[nodes[np.abs(bulges(mesh, sides, facet_normals(corners))).max(axis=1) > CURVED * sizes]] = True
    for cell_type, cells in mesh.by_type():
        is_fixed[numbers[cells, : len(cell_type.corners)]] = True
    shifts = shifts_onto(surface, points, nodes)
    is_fixed[nodes[np.linalg.norm(shifts[nodes], axis=2) > FARTHEST * sizes[:, None]]] = True
    shifts[is_fixed] = 0
    on_surface, shifts = np.isin(numbers, nodes), shifts[numbers]
    for cell_type, cells in mesh.by_type():  # the centres of inner faces and of cells follow the edges
        shares = serendipity_shares(cell_type)
        own, count = shifts[cells], len(shares)
        followed = shares @ own[:, : shares.shape[1]]
        shifts[cells, :count] = np.where(on_surface[cells, :count, None], own[:, :count], followed)
    mesh = replace(mesh, order=2, geometry=points[numbers] + shifts, straightened=False)
    return untangled(mesh, np.flatnonzero(shifts.any(axis=(1, 2))), straight_children, is_refined=False)


def shifts_onto(surface: Surface, points: Array, nodes: Array) -> Array:
    """Return the least move of each point that brings it onto the surfaces of all the sides that have it as a node.

    On a sharp edge that is where two surfaces meet. The last step puts it exactly on its planes.
    """
    used, rows = np.unique(nodes, return_inverse=True)
    moved, dimension = points[used], points.shape[1]
    for counts in [np.ones(len(nodes))] * STEPS + [surface.is_flat]:
        normals = surface.fits.normals(moved[rows]) * counts[:, None, None]
        matrices, pulls = np.zeros((len(used), dimension, dimension)), np.zeros(moved.shape)
        np.add.at(matrices, rows, normals[..., None] * normals[..., None, :])
        np.add.at(pulls, rows, normals * surface.fits.heights(moved[rows])[..., None])
        moved -= (np.linalg.pinv(matrices, ONE_SURFACE, hermitian=True) @ pulls[..., None])[..., 0]
    shifts = np.zeros(points.shape)
    shifts[used] = moved - points[used]
    shifts[nodes[~np.isin(nodes, nodes[~surface.is_flat])]] = 0
    return shifts
