"""The terms by which a load's stress, and its spin, change the stiffness."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from dgfem.fe.deck_elements import elements_of
from dgfem.fe.field import Field
from dgfem.fe.pointwise import Nodal, PerPoint, Point
from dgfem.fe.rules import element_rule, rule_in_cell, stress_rules
from dgfem.fe.terms import VALUES_PER_BLOCK, Term, over_batches
from dgfem.mesh.cell_types import Array
from dgfem.mesh.listed import Formulation
from dgfem.mesh.mapping import batches
from dgfem.model.conditions import Condition
from dgfem.physics.accelerations import spin_softening
from dgfem.physics.assumed_strain import ElementCells
from dgfem.physics.attached_masses import is_among
from dgfem.physics.prestress import deformed_shape, elastic_strain, stress_softening
from dgfem.physics.thermal import thermal_strain
from dgfem.physics.weak_form import WeakForm
from dgfem.system.problem import Problem
from dgfem.system.system import System

RIGID_SHARE = 1e-3


def softening_terms(
    system: System, name: str, x: Array, pressure: Field | None, about: Array | None = None
) -> tuple[list[Term], float]:
    """Return those of a load case's solution, and the root mean square strain.

    That is a scale for the stress's errors too, so it counts thermal strain, and a little of any rigid motion.
    `about` is the solution of a preload whose `deformation_terms` the system has.
    """
    problem, form = system.problem, system.form
    assert isinstance(problem, Problem)
    space, heating, displacement = problem.space, problem.loads[name].heating, problem.displacement(x)
    known = {
        "displacement": Nodal.of(system.backend, space, displacement),
        "pressure": pressure and Nodal(pressure.space, system.backend.upload(pressure.nodal)),
        "about": about is not None and Nodal.of(system.backend, space, problem.displacement(about)),
        "completion": form.per_material(problem.materials.completion),
        "free_strain": thermal_strain if heating else _no_strain,
    }
    rules = stress_rules(space, space.degree)
    unheated = ((form.mesh.in_cells(*kind), form.data) for kind in rules)
    parts = heating.with_rules(form.mesh, form.data, rules) if heating else unheated
    added = _added_strains(problem, displacement)
    terms = [Term(stress_softening, batch, {**data, **known, "added_strain": next(added)}) for batch, data in parts]
    volume, *squares = over_batches(_squares, [(term.batch, term.data) for term in terms], np.add)
    motion = float(np.abs(displacement).max() / np.ptp(space.mesh.geometry, axis=(0, 1)).max())
    return terms, max(math.sqrt(max(squares) / volume), RIGID_SHARE * motion)


def spin_terms(problem: Problem, form: WeakForm, name: str) -> tuple[list[Term], list[tuple[Condition, Array]]]:
    """Return the softening by a load case's spins: of the cells, and as a tensor for each attached mass."""
    spun = [each for each in problem.loads[name].accelerated if each.field.slopes.any()]
    terms = [Term(spin_softening, *part) for each in spun for part in each.parts(form)]
    masses = [(mass, each) for each in spun for mass in problem.masses if is_among(mass, problem.space, each.members)]
    return terms, [(mass, -mass.value * each.field.slopes) for mass, each in masses]


def deformation_terms(system: System, x: Array) -> list[Term]:
    """A deck's preload also deforms the body, as in CalculiX. An assumed strain is the true one at the centre."""
    space, mesh = system.problem.space, system.form.mesh
    if not space.as_listed:
        return []
    data = {**system.form.data, "displacement": Nodal.of(system.backend, space, system.problem.displacement(x))}
    rules = [
        (rule_in_cell(own.cell_type, 0) if own.assumes_strain else element_rule(own), cells)
        for own, cells in elements_of(space.mesh)
    ]
    return [Term(deformed_shape, mesh.in_cells(*kind), data) for kind in rules]


def _added_strains(problem: Problem, displacement: Array) -> Iterator[PerPoint | float]:
    """Yield for each batch what incompatible modes add to the strain."""
    space = problem.space
    for element, cells in elements_of(space.mesh) if space.as_listed else ():
        if element.formulation != Formulation.INCOMPATIBLE:
            yield 0.0
            continue
        nodal, pieces = space.by_cell(displacement), batches(cells, VALUES_PER_BLOCK)
        strains = [ElementCells(space, problem.materials, element, own).added_strain(nodal[own]) for own in pieces]
        yield PerPoint(np.concatenate(strains))
    yield from repeat(0.0)


def _no_strain(at: Point) -> float:
    return 0.0


def _squares(at: Point) -> Any:
    elastic = elastic_strain(at)
    total = elastic + at.free_strain(at)
    return at.weight * np.array([1.0, elastic @ elastic, total @ total])
