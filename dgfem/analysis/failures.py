"""From the solvers' errors to the user's: with the place in the body, and the remedy in the case."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dgfem.analysis.result import HEAT_REMEDY, ROUNDING_REMEDY
from dgfem.errors import InputError, SolveFailure, UnstablePenalty, point_text
from dgfem.model.model import Model
from dgfem.system.problem import Body
from hybridsolve import SettingsError, SolveError, Stop

RAISE_THE_PENALTY = (
    "the penalty is too small for this mesh: raise it, or use 'penalty: auto' with a factor of at least 1"
)


@contextmanager
def explaining_failures(body: Body) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        raise InputError(str(error), ("solver",)) from None
    except SolveError as error:
        place = ""
        if error.row is not None:
            place = f", an unknown at {point_text(body.space.node_points()[error.row // body.space.components])}"
        remedy = _remedy(error.reason, body)
        raise (UnstablePenalty if remedy == RAISE_THE_PENALTY else SolveFailure)(f"{error}{place}; {remedy}") from error


def penalty_may_be_unstable(model: Model) -> bool:
    choice = model.discretization
    return model.has_penalty and (choice.penalty != "auto" or choice.penalty_factor < 1)


def _remedy(reason: Stop, body: Body) -> str:
    model = body.model
    penalty, stiffest = model.discretization.penalty, body.materials.moduli.max()
    excessive = not isinstance(penalty, str) and penalty > stiffest / np.finfo(float).eps
    if reason is Stop.INDEFINITE and penalty_may_be_unstable(model) and not excessive:
        return RAISE_THE_PENALTY
    if reason in (Stop.INDEFINITE, Stop.SINGULAR) and (model.prestress or model.preload):
        return "the loads buckle the body, or spin it too fast; lower them, or find their limit by 'problem: buckling'"
    if reason is Stop.MISSED_EIGENVALUE:
        return "ask for a few more, lower eigen.tol, or choose the other eigen.method"
    if reason is Stop.MAX_ITERATIONS:
        method = "eigen.method" if model.is_eigenproblem else "solver.method"
        return f"raise solver.max_iterations, or leave {method} and solver.preconditioner at auto"
    return HEAT_REMEDY if model.problem == "heat" else f"check the supports; {ROUNDING_REMEDY}"
