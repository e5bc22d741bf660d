"""A body's mass, and the share of it that each mode of vibration moves."""

from typing import NamedTuple

import numpy as np

from dgfem.fe.batches import DeviceMesh
from dgfem.fe.pointwise import PerCell, Point
from dgfem.fe.terms import Term, over_batches
from dgfem.mesh.cell_types import Array
from dgfem.physics.loads import load_work
from dgfem.post.modes import ModeShapes
from dgfem.system.problem import Body
from dgfem.system.stiffness import Stiffness
from hybridsolve.facade.backend import choose_backend, download
from hybridsolve.facade.settings import Device


class Mass(NamedTuple):
    total: float
    center: list[float]


def mass_of(body: Body, device: Device) -> Mass | None:
    """Return None unless every material has a density. The centre of a body of revolution is on its axis."""
    densities = [material.density for material in body.model.materials]
    if body.model.problem == "laplace_eigen" or not all(densities):
        return None
    data = {"factor": PerCell(np.array(densities), body.materials.index)}
    batches = DeviceMesh(choose_backend(device), body.space).cells()
    moments = body.model.thickness * over_batches(_moments, [(batch, data) for batch in batches], np.add)
    moments += sum(mass.value * np.r_[1.0, mass.at] for mass in body.masses)
    if body.links:
        at_nodes = (
            body.model.thickness * body.links.masses.diagonal()[body.space.components - 1 :: body.space.components]
        )
        moments += at_nodes @ np.c_[np.ones(len(at_nodes)), body.space.node_points()]
    center = moments[1:] / moments[0] * _free_axes(body) + 0.0
    return Mass(float(moments[0]), center.tolist())


def participation_factors(system: Stiffness, shapes: ModeShapes) -> Array:
    """Return the (mode, axis) integrals of density times modes of unit mass. Their squares are the effective masses."""
    body, form = system.problem, system.form
    data = {"force": form.per_material(np.outer(body.materials.density, _free_axes(body)))}
    weights = download(
        system.vector((Term(load_work, batch, data) for batch in form.mesh.cells(for_values=True)), linked=False)
    )
    if body.links:
        weights = weights + body.links.masses.diagonal() * np.tile(_free_axes(body), body.space.node_count)
    attached = sum(mass.value * shapes.projected(system.following(mass)) for mass in body.masses)
    return body.model.thickness * shapes.weighted_sums(weights) + attached + 0.0


def _moments(at: Point) -> Array:
    return at.weight * at.factor * np.r_[1.0, at.position]


def _free_axes(body: Body) -> Array:
    """A body of revolution cannot move as a whole along its radius."""
    return np.array([0.0, 1.0]) if body.space.revolved else np.ones(body.space.mesh.dimension)
