"""What keeps an exact energy, displacement or eigenvalue from existing, so that no mesh can reach it."""

import numpy as np

from dgfem.analysis.advice import SINGULARITIES
from dgfem.analysis.answer import Answer
from dgfem.errors import point_text
from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.post.probes import TOUCHING, Location
from dgfem.post.singularities import Singularity
from dgfem.system.problem import Problem

CARRYING = 1e-4
"""Of the largest force or flow: a support that carries less only steadies the body."""


def infinite_energy(answer: Answer, check: Answer) -> str | None:
    found = _loaded(answer, None) or carrying_support(check)
    for _, response, balance in () if found or answer.problem.supports.all_zero else answer.responses():
        if (peak := response.peaks(balance.reactions).largest()).singularity == "motion_jump":
            return _text("motion_jump", peak.at)
    return found


def loaded_probe(answer: Answer, location: Location) -> str | None:
    (cell_type, cell, reference), mesh = location[0], answer.problem.space.mesh
    shares = lagrange_basis(cell_type, 1, reference[None])[0][0]
    return _loaded(answer, mesh.cells[cell, np.flatnonzero(shares > TOUCHING)])


def carrying_support(check: Answer) -> str | None:
    """A point or a line holds less and less as the cells around it shrink. A mode pulls on every support."""
    problem, space = check.problem, check.problem.space
    solutions = [check.heat.solution] if check.heat and space.scalar else check.load_cases.values()
    balances = [] if check.pairs else [own.balance for own in solutions]
    for condition in (own for own in problem.supports.dirichlet if not own.places.sides.size):
        points = space.mesh.points[condition.vertices]
        if space.revolved and condition.axis == 0 and not space.scalar:  # the axis cannot move sideways anyway
            points = points[points[:, 0] > space.axis_width]
        carried = (own.reactions[condition.support, -1] > CARRYING * own.largest for own in balances)
        if len(points) and (not balances or any(carried)):
            return _text("line_support" if condition.places.edges.size else "point_support", points[0])
    return None


def _loaded(answer: Answer, vertices: Array | None) -> str | None:
    """Name a concentrated load that has all of these vertices, or any such load."""
    problem = answer.problem
    for loads in problem.loads.values() if isinstance(problem, Problem) else ():
        for load in (load for load in loads.concentrated if load.forces.any()):
            if vertices is None or np.isin(vertices, np.r_[load.places.vertices, load.places.edges.ravel()]).all():
                return _text("line_load" if load.places.edges.size else "point_load", load.points[0])
    return None


def _text(kind: Singularity, point: Array) -> str:
    place, remedy = SINGULARITIES[kind]
    return f"the strain energy has no bound {place}, near {point_text(point)}, so this value has no limit; {remedy}"
