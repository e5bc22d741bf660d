"""Linear solves of a matrix that is on a device."""

from hybridsolve.auto.linear import AutoSolver
from hybridsolve.auto.plans import ROUNDING_FAILURES, least_stiffened, with_coarse_factor
from hybridsolve.direct.augmented import factored_shape
from hybridsolve.direct.factors import layout_of, sides_of
from hybridsolve.direct.sparsity import draw_sparsity
from hybridsolve.krylov.monitor import EPSILON, allowed_error
from hybridsolve.krylov.refinement import NO_DIGIT, Forces
from hybridsolve.preconditioners.jacobi import inverted_blocks
from hybridsolve.preconditioners.multigrid import CoarseSpace, bending_cycle
from hybridsolve.preconditioners.precision import survives_rounding
from hybridsolve.solution import FactorPlan, Solution, worst
from hybridsolve.solving.structure import Structure, check_settings

__all__ = [
    "EPSILON",
    "NO_DIGIT",
    "ROUNDING_FAILURES",
    "AutoSolver",
    "CoarseSpace",
    "FactorPlan",
    "Forces",
    "Solution",
    "Structure",
    "allowed_error",
    "bending_cycle",
    "check_settings",
    "draw_sparsity",
    "factored_shape",
    "inverted_blocks",
    "layout_of",
    "least_stiffened",
    "sides_of",
    "survives_rounding",
    "with_coarse_factor",
    "worst",
]
