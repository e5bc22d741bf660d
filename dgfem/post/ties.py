"""What each tie carries from its first face to its second: a force, or heat."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgfem.fe.field import Field
from dgfem.fe.pointwise import Nodal
from dgfem.fe.space import Space
from dgfem.fe.terms import at_points
from dgfem.fe.tie_points import tie_quadrature
from dgfem.mesh.cell_types import Array
from dgfem.physics.resultants import no_resultant, resultants
from dgfem.physics.ties import tie_traction
from dgfem.physics.weak_form import WeakForm
from dgfem.system.problem import Static


@dataclass(frozen=True)
class TieResult:
    """What the first face passes to the second. The `moment` is about the origin, and a number in 2D."""

    area: float
    force: list[float] | None = None
    moment: list[float] | float | None = None
    flow: float | None = None
    """Of heat."""

    def __getitem__(self, key: str) -> Any:
        """Let it be read as in `results.json` too."""
        return vars(self)[key]


@dataclass(frozen=True, eq=False)
class Carried:
    """Arrays over the mesh's seams, per unit thickness."""

    areas: Array
    resultants: Array
    pulls: Array
    """The sum of the normal forces on those facets of a sliding tie that are in tension."""


def carried_by_ties(
    form: WeakForm, problem: Static, solutions: Mapping[str, tuple[Array, Field | None]]
) -> dict[str, Carried]:
    """Return it for each load case's solution and pressure. The traction is the one that the equations balance."""
    space, upload, count = problem.space, form.mesh.backend.upload, len(problem.space.mesh.seams)
    known = {
        name: {
            "u": Nodal.of(form.mesh.backend, space, problem.displacement(x)),
            "pressure": pressure and Nodal(pressure.space, upload(pressure.nodal)),
        }
        for name, (x, pressure) in solutions.items()
    }
    areas, sums = np.zeros(count), np.zeros((len(known), count, no_resultant(space.components).size))
    facets: list[Array] = [np.empty((0, 2), np.int64)]
    pulls: list[Array] = [np.empty((0, len(known)))]
    for at, term in form.on_ties(both_ways=False):
        np.add.at(areas, at.seams, at.weights.sum(axis=1))
        along = []
        for own, (name, data) in zip(sums, known.items(), strict=True):
            data = {**term.data, **data, **problem.loads[name].on_tie(form, at, term)}
            forces = at_points(tie_traction, term.batch, data) * at.weights[..., None]
            np.add.at(own, at.seams, resultants(at.points, -forces).sum(axis=1))
            along.append(None if at.sliding_normals is None else np.vecdot(forces, at.sliding_normals).sum(axis=1))
        if at.sliding_normals is not None:
            facets.append(np.c_[at.seams, at.sides[:, 0]])
            pulls.append(np.array(along).T)
    # The traction oscillates within a facet, so only a facet's sum tells whether it is pulled.
    distinct, rows = np.unique(np.concatenate(facets), axis=0, return_inverse=True)
    by_facet = (np.bincount(rows.ravel(), own, len(distinct)).clip(min=0) for own in np.concatenate(pulls).T)
    by_seam = (np.bincount(distinct[:, 0], own, count) for own in by_facet)
    return {name: Carried(areas, *own) for name, *own in zip(known, sums, by_seam, strict=True)}


def tie_areas(space: Space) -> Array:
    areas = np.zeros(len(space.mesh.seams))
    for at in tie_quadrature(space):
        np.add.at(areas, at.seams, at.weights.sum(axis=1))
    return areas


def by_name(space: Space, rows: Array) -> dict[str, Array]:
    """Sum the rows of the seams that share a name."""
    names = np.array([seam.name for seam in space.mesh.seams])
    return {str(name): rows[names == name].sum(axis=0) for name in names}
