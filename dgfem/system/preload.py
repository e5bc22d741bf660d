"""The terms by which a load's stress, and its spin, change the stiffness."""

import math
from typing import Any

import numpy as np

from dgfem.fe.field import Field
from dgfem.fe.pointwise import Nodal, Point
from dgfem.fe.terms import Term, over_batches
from dgfem.mesh.cell_types import Array
from dgfem.model.conditions import Condition
from dgfem.physics.accelerations import spin_softening
from dgfem.physics.attached_masses import is_among
from dgfem.physics.prestress import elastic_strain, stress_softening
from dgfem.physics.thermal import thermal_strain
from dgfem.physics.weak_form import WeakForm
from dgfem.system.problem import Problem
from dgfem.system.system import System

RIGID_SHARE = 1e-3


def softening_terms(system: System, name: str, x: Array, pressure: Field | None) -> tuple[list[Term], float]:
    """Return those of a load case's solution, and the root mean square strain.

    That is a scale for the stress's errors too, so it counts thermal strain, and a little of any rigid motion.
    """
    problem, form = system.problem, system.form
    assert isinstance(problem, Problem)
    space, heating, displacement = problem.space, problem.loads[name].heating, problem.displacement(x)
    known = {
        "displacement": Nodal.of(system.backend, space, displacement),
        "pressure": pressure and Nodal(pressure.space, system.backend.upload(pressure.nodal)),
        "completion": form.per_material(problem.materials.completion),
        "free_strain": thermal_strain if heating else _no_strain,
    }
    unheated = ((batch, form.data) for batch in form.mesh.cells(space.degree))
    batches = heating.in_cells(form, space.degree) if heating else unheated
    terms = [Term(stress_softening, batch, {**data, **known}) for batch, data in batches]
    volume, *squares = over_batches(_squares, [(term.batch, term.data) for term in terms], np.add)
    motion = float(np.abs(displacement).max() / np.ptp(space.mesh.geometry, axis=(0, 1)).max())
    return terms, max(math.sqrt(max(squares) / volume), RIGID_SHARE * motion)


def spin_terms(problem: Problem, form: WeakForm, name: str) -> tuple[list[Term], list[tuple[Condition, Array]]]:
    """Return the softening by a load case's spins: of the cells, and as a tensor for each attached mass."""
    spun = [each for each in problem.loads[name].accelerated if each.field.slopes.any()]
    terms = [Term(spin_softening, *part) for each in spun for part in each.parts(form)]
    masses = [(mass, each) for each in spun for mass in problem.masses if is_among(mass, problem.space, each.members)]
    return terms, [(mass, -mass.value * each.field.slopes) for mass, each in masses]


def _no_strain(at: Point) -> float:
    return 0.0


def _squares(at: Point) -> Any:
    elastic = elastic_strain(at)
    total = elastic + at.free_strain(at)
    return at.weight * np.array([1.0, elastic @ elastic, total @ total])
