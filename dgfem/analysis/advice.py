"""What to tell the user about an answer that is solved correctly and may still mislead."""

import numpy as np

from dgfem.fe.pointwise import Nodal
from dgfem.fe.terms import over_batches
from dgfem.mesh.cell_types import Array
from dgfem.mesh.threaded import taken
from dgfem.model.materials import Isotropic
from dgfem.physics.hourglass import trace_energy, trace_terms
from dgfem.physics.materials import Materials
from dgfem.physics.resultants import Balance
from dgfem.physics.tensors import NORMAL, principal_moduli
from dgfem.post.singularities import Singularity
from dgfem.system.problem import Body, Problem
from hybridsolve.facade.backend import CpuBackend

SINGULARITIES: dict[Singularity, tuple[str, str]] = {
    "corner": ("at a sharp re-entrant corner", "model the fillet"),
    "crack": ("at a crack tip", "judge the crack by its energy release rate"),
    "support_edge": ("at the edge of a clamp or other support", "model the part that holds it, with its fillet"),
    "sliding_edge": (
        "at the edge of a sliding support or symmetry plane, which acts as a sharp notch or a crack tip",
        "model the radius that the real part has there",
    ),
    "point_support": ("at a point support that carries force", "spread the support over its real area"),
    "line_support": ("at a line support that carries force", "spread the support over its real area"),
    "point_load": ("under a point load", "spread the force over its real area"),
    "line_load": ("under a line load", "spread the force over its real area"),
    "motion_jump": ("at a jump in the prescribed motion", "let the motion change gradually"),
    "interface": ("at a corner or free edge of a material interface", "model the joint's real shape"),
    "tie_edge": ("at the edge of a tie, which acts as a sharp notch", "model the weld or the fillet"),
    "shear_edge": ("at the edge of a shear load", "let the load fade out"),
}
"""Each kind's place and remedy."""

DWARFING = 5.0
"""Textbook cases with E = 1 deform by up to a few times their size, and a slip of units gives a thousandfold."""
HOURGLASS_SHARE = 1e-3
POISSON_LIMITS = {1: 0.4, 2: 0.45, 3: 0.495}
"""By degree. Above these, the error of the mean stress in a thick ring passes a few per cent."""
EIGENVALUE_POISSON_LIMITS = {1: 0.4, 2: 0.49, 3: 0.5}
"""The same for the error of a load factor or a frequency, which sums over the body."""
MIXED_PENALTY_LIMIT = 4.0
"""Beyond this `penalty_factor`, DG is so nearly continuous that even a pressure of its own starts to oscillate."""


def singularity_text(kind: Singularity) -> tuple[str, str]:
    """Return where a singular peak lies, and what follows from that."""
    place, remedy = SINGULARITIES[kind]
    growth = "the stress is singular there, so this value grows without limit as the mesh is refined"
    return place, f"{growth}; {remedy}, or read the stress a little away"


def unused_keys(body: Body) -> list[str]:
    """Name what an eigenproblem or a heat case is given and has no use for."""
    model, is_heat = body.model, body.model.problem == "heat"
    unused = {
        "supports": is_heat and model.supports,
        "loads": not (model.has_loads or model.names_load_cases) and model.load_cases["default"],
        "load_cases": not model.has_loads and model.names_load_cases,
        "masses": model.is_scalar and model.masses,
        "inertia_relief": model.inertia_relief,
        "exact": model.exact,
        "peaks": model.peaks,
        "paths": model.paths,
        "materials": model.problem == "laplace_eigen" and model.materials,
        "heat": not model.conducts and model.heat,
    }
    warnings = [f"{model.problem} takes no account of '{key}'" for key, given in unused.items() if given]
    if is_heat:
        return warnings
    asked = [key for key in ("condition_number", "critical_penalty") if getattr(model.requests, key)]
    warnings += [f"solver.{key} is found only for a static problem" for key in asked]
    if not (body.supports.all_zero or model.has_loads):
        warnings.append("a mode is a motion about the supports, so their displacements are taken as 0")
    return warnings


def motion_warnings(problem: Problem, name: str, x: Array) -> list[str]:
    space, (low, high) = problem.space, problem.space.bounds
    size = float(np.linalg.norm([2 * high[0], high[1] - low[1]] if space.revolved else high - low))
    nodal = problem.displacement(x)
    if max(nodal.max(), -nodal.min()) <= DWARFING * size:
        return []
    deformation = _deformation(problem, space.by_cell(nodal))
    if deformation <= DWARFING * size:
        return []
    where = f"in load case '{name}' " * bool(problem.model.names_load_cases)
    return [
        f"{where}the motion dwarfs the body: apart from rigid motion it deforms by {deformation:.3g}, and its size is "
        f"{size:.3g}; check that the mesh, the moduli, the densities and the loads are in one set of units"
    ]


def hourglass_warnings(problem: Problem, name: str, x: Array, balance: Balance) -> list[str]:
    """Name loads that drive a mode which only the `trace_terms` resist."""
    if not (problem.space.as_listed and problem.space.mesh.deck.formulations.any()):
        return []
    form = problem.weak_form(backend := CpuBackend())
    u = Nodal.of(backend, problem.space, problem.displacement(x))
    parts = [(term.batch, {**term.data, "u": u}) for term in trace_terms(form.mesh, form.data)]
    if balance.beside_work(float(over_batches(trace_energy, parts, np.add))) <= HOURGLASS_SHARE:
        return []
    where = f"in load case '{name}' " * bool(problem.model.names_load_cases)
    return [
        f"{where}the loads drive an hourglass mode of elements with reduced integration that lie in a single row, so "
        "the displacements mean nothing; use two elements across, or fully integrated ones"
    ]


def _deformation(problem: Problem, nodal: Array) -> float:
    """Return the largest displacement of a vertex, once each part's closest rigid motion is taken off."""
    mesh, largest = problem.space.mesh, 0.0
    places = np.empty(len(mesh.points) + 1, np.int64)  # the last takes the padding
    places[mesh.cells] = np.arange(len(nodal))[:, None] * nodal.shape[1] + np.arange(mesh.cells.shape[1])
    parts, motions = mesh.part[places[:-1] // nodal.shape[1]], taken(nodal.reshape(-1, mesh.dimension), places[:-1])
    for members in np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts))[:-1]):
        if not members.size:
            continue
        arms, motion = (taken(array, members).T.copy() for array in (mesh.points, motions))
        if problem.space.revolved:
            motion[1] -= motion[1].mean()
        else:
            motion -= _closest_rigid_motion(arms - arms.mean(axis=1, keepdims=True), motion)
        largest = max(largest, float(np.einsum("av,av->v", motion, motion).max()) ** 0.5)
    return largest


def _closest_rigid_motion(arms: Array, motion: Array) -> Array:
    """From (axis, vertex) arrays, with `arms` measured from their mean. The least squares are a Lyapunov equation."""
    spreads, axes = np.linalg.eigh(arms @ arms.T)
    moments = axes.T @ (motion @ arms.T) @ axes
    spin = (moments - moments.T) / np.add.outer(spreads, spreads).clip(min=1e-14 * spreads[-1] + np.finfo(float).tiny)
    return axes @ spin @ axes.T @ arms + motion.mean(axis=1, keepdims=True)


def incompressibility_warnings(body: Body) -> list[str]:
    """Without a pressure, the mean stress is a large bulk modulus times a small change of volume and its error."""
    model, materials, warnings = body.model, body.materials, []
    if model.idealization == "plane_stress" or not isinstance(materials, Materials):
        return []
    limit = (EIGENVALUE_POISSON_LIMITS if model.is_eigenproblem else POISSON_LIMITS)[min(*body.space.degrees, 3)]
    for index, material in enumerate(model.materials):
        given = material.elasticity.nu if isinstance(material.elasticity, Isotropic) else None
        nu = _equivalent_poisson(materials.stiffness[index]) if given is None else given
        is_cured = materials.pressure_moduli[index] and body.penalty.strength <= MIXED_PENALTY_LIMIT
        if nu > limit and not is_cured and index in materials.index:
            name = ".".join(map(str, material.key)) + (f" ({', '.join(material.region)})" if material.region else "")
            ratio = f"like nu = {nu:.6g}" if given is None else f"nu = {nu}"
            remedy = _locking_remedy(body, is_isotropic=given is not None)
            warnings.append(f"{name} is nearly incompressible ({ratio}), so {_locking_harm(body)}; {remedy}")
    return warnings


def _locking_harm(body: Body) -> str:
    if body.model.problem == "vibration":
        return "these elements lock, and the frequencies may be far too high"
    if body.space.degree == 1:
        return "its stresses are unreliable, and so are displacements, since these elements of degree 1 lock"
    if body.model.is_eigenproblem:
        return "these elements lock, and the stresses that buckle it are unreliable"
    return (
        "these elements lock: its normal and principal stresses are unreliable, while displacements, reactions and "
        "von Mises stress suffer far less"
    )


def _locking_remedy(body: Body, is_isotropic: bool) -> str:
    if not is_isotropic:
        return "compare with degree 3 or a finer mesh; only a material given by E and nu gets a pressure of its own"
    if body.penalty.automatic and not body.space.continuous:
        return "leave discretization.penalty_factor at 1, which does not lock"
    setting = "method: sipg with penalty: auto" if body.space.continuous else "penalty: auto"
    return f"use discretization.{setting}, which does not lock"


def _equivalent_poisson(stiffness: Array) -> float:
    """Return nu of the isotropic material whose bulk modulus is as far above its shear moduli.

    The bulk modulus is that under a pressure, so stiff fibres alone do not raise it.
    """
    ratio = 3 / (NORMAL @ np.linalg.solve(stiffness, NORMAL)) / np.median(principal_moduli(stiffness)[:-1])
    return float((ratio - 1) / (2 * ratio + 1))
