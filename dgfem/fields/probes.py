"""Finding points in the mesh, and the fields there."""

from dataclasses import dataclass

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.fields.displacement import Displacement, principal_stresses, von_mises
from dgfem.mesh.cell_types import Array, CellType, lagrange_basis
from dgfem.mesh.mapping import differentiate, interpolate
from dgfem.mesh.mesh import Mesh

TOUCHING = 1e-6
"""Distances are in reference coordinates. A cell this near to a point touches it."""
TYPED = 1e-3
"""A point this far outside the body was meant to be on its surface."""
SAGITTA = 0.15
"""The same, where straight facets cut the corners of a curved surface."""
NEWTON_STEPS = 40
COMPONENTS = ("xx", "yy", "zz", "xy", "yz", "xz")


@dataclass(frozen=True)
class Probe:
    """The fields at a named point."""

    displacement: list[float]
    stress: dict[str, float]
    von_mises: float
    principal_stress: list[float]


Location = list[tuple[CellType, int, Array]]
"""The cells that touch a point, each with the point's reference coordinates."""


def locate_probes(mesh: Mesh, probes: dict[str, list[float]]) -> dict[str, Location]:
    if not probes:
        return {}
    by_node = mesh.geometry.swapaxes(0, 1)
    lower, upper = np.minimum.reduce(list(by_node)), np.maximum.reduce(list(by_node))
    margin = (upper - lower) / 2  # a curved cell bulges beyond its nodes
    lower, upper = lower - margin, upper + margin
    locations = {}
    for name, point in probes.items():
        near = np.flatnonzero(((lower <= point) & (point <= upper)).all(axis=1))
        found = [
            (distance, (cell_type, cell, reference))
            for cell_type, places in mesh.by_type(near)
            for cell, reference, distance in zip(
                near[places], *_invert(mesh, cell_type, near[places], point), strict=True
            )
        ]
        least = min((distance for distance, _ in found), default=np.inf)
        if least > (SAGITTA if mesh.straightened else TYPED):
            nearest = point_text(mesh.points[np.linalg.norm(mesh.points - point, axis=1).argmin()])
            message = f"{point_text(point)} is outside the body; move it inside (the nearest vertex is at {nearest})"
            raise InputError(message, ("probes", name))
        locations[name] = [place for distance, place in found if distance <= max(2 * least, TOUCHING)]
    return locations


def read_probe(field: Displacement, location: Location) -> Probe:
    """Return the mean over the cells that touch the point."""
    samples = [field.at(cell_type, np.array([cell]), reference[None]) for cell_type, cell, reference in location]
    displacement, _, stress = (np.mean(values, axis=(0, 1, 2)) for values in zip(*samples, strict=True))
    names = COMPONENTS[: 2 * len(displacement)]
    return Probe(
        displacement.tolist(),
        dict(zip(names, stress.tolist(), strict=False)),
        float(von_mises(stress)),
        principal_stresses(stress[None])[0].tolist(),
    )


def _invert(mesh: Mesh, cell_type: CellType, cells: Array, point: list[float]) -> tuple[Array, Array]:
    """Return the point's reference coordinates in each cell, by Newton's method, and how far outside they lie."""
    nodes = mesh.nodes_of(cell_type, cells) - point
    reference = np.tile(cell_type.centre, (len(cells), 1, 1))
    for _ in range(NEWTON_STEPS):
        values, gradients = lagrange_basis(cell_type, mesh.order, reference)
        misses = interpolate(values, nodes)
        steps = (np.linalg.pinv(differentiate(gradients, nodes)) @ misses[..., None])[..., 0]
        reference = (reference - steps).clip(-0.5, 1.5)
        if np.abs(steps).max() < 1e-13:
            break
    offsets, slopes = cell_type.barycentric
    outside = -(offsets + reference[:, 0] @ slopes.T).min(axis=1)
    arrived = np.abs(misses).max(axis=(1, 2)) <= TOUCHING * np.abs(nodes).max(axis=(1, 2))
    return reference[:, 0], np.where(arrived, outside.clip(min=0), np.inf)
