"""From a validated case to its model."""

from collections.abc import Sequence
from typing import Any

from dgfem.errors import Key
from dgfem.io.case import material as given
from dgfem.io.case.conditions import Load, Mass, Support
from dgfem.io.case.heat import HeatCondition
from dgfem.io.case.model import Case
from dgfem.io.case.tables import Table
from dgfem.io.case.values import Section
from dgfem.model.conditions import Condition, Selection, Tie
from dgfem.model.materials import Anisotropic, Isotropic, Material, Orthotropic
from dgfem.model.model import Accuracy, Discretization, Heat, MeshHistory, Model, Requests


def model_of(case: Case) -> Model:
    mesh, output, solver = case.mesh, case.output, case.solver
    named = {name: _conditions(loads, "load_cases", name) for name, loads in (case.load_cases or {}).items()}
    return Model(
        problem=case.problem,
        mesh=MeshHistory(mesh.refine if mesh.files else 0, mesh.scale, bool(mesh.as_deck)),
        idealization=case.model,
        thickness=case.thickness,
        discretization=Discretization(**dict(case.discretization)),
        materials=[_material(entry, ("materials", i), case.is_scalar) for i, entry in enumerate(case.materials)],
        supports=_conditions(case.supports, "supports"),
        load_cases=named or {"default": _conditions(case.loads, "loads")},
        names_load_cases=bool(named),
        heat=Heat(case.heat.reference, _conditions(case.heat.conditions, "heat", "conditions")) if case.heat else None,
        probes=case.probes,
        peaks={name: Selection(key=("peaks", name), **_given(place)) for name, place in (case.peaks or {}).items()},
        paths={name: (path.start, path.to) for name, path in (case.paths or {}).items()},
        ties=_ties(case),
        masses=_conditions(case.masses or [], "masses"),
        inertia_relief=bool(case.inertia_relief),
        prestress=case.prestress,
        preload=case.eigen.preload,
        accuracy=_accuracy(case),
        exact=case.exact.displacement if case.exact else None,
        solver=solver.settings,
        eigen=case.eigen.settings,
        requests=Requests(
            bool(output.fields), output.matrix or output.portrait, solver.condition_number, solver.critical_penalty
        ),
    )


def _conditions(entries: Sequence[Support | Load | Mass | HeatCondition], *key: str) -> list[Condition]:
    conditions = []
    for index, entry in enumerate(entries):
        keys = _given(entry)
        keys |= {key: _given(value) for key, value in keys.items() if isinstance(value, Section)}
        keys |= {key: value.rows for key, value in keys.items() if isinstance(value, Table)}
        value = keys.pop(entry.kind, {} if keys.get("rigid") else {"x": 0.0})  # the latter is for laplace_eigen
        conditions.append(Condition(entry.kind, value, key=(*key, index), **keys))
    return conditions


def _accuracy(case: Case) -> Accuracy | None:
    if not (own := case.accuracy):
        return None
    return Accuracy(own.tolerance, own.of or "", own.refine, None if own.max_unknowns == "auto" else own.max_unknowns)


def _ties(case: Case) -> list[Tie]:
    if case.ties == "auto":
        return [Tie(("ties",))]
    ties = []
    for index, entry in enumerate(case.ties or []):
        key = "ties", index
        if entry == "auto":
            ties.append(Tie(key))
            continue
        first, second = (Selection(key=(*key, "between", i), **_given(face)) for i, face in enumerate(entry.between))
        name = entry.name or "+".join([*first.boundary, *second.boundary] if first.boundary and second.boundary else [])
        gap = None if entry.gap == "auto" else entry.gap
        ties.append(Tie(key, (first, second), name or str(index), entry.kind == "sliding", gap))
    return ties


def _given(section: Section) -> dict[str, Any]:
    return {key: value for key, value in section if value is not None}


def _material(entry: given.Material, key: Key, is_scalar: bool) -> Material:
    elasticity = None if is_scalar else _elasticity(_given(entry))
    properties = entry.density, entry.alpha, entry.conductivity, entry.yield_strength
    return Material(key, entry.region, elasticity, entry.orientation, *properties)


def _elasticity(keys: dict[str, Any]) -> Isotropic | Orthotropic | Anisotropic:
    """The keys that a 2D model may leave out get values that it does not feel."""
    if "E" in keys:
        return Isotropic(keys["E"], keys["nu"])
    if "stiffness" in keys:
        return Anisotropic(keys["stiffness"])
    keys = {"E3": keys["E2"], "G23": keys["G12"], "G13": keys["G12"], "nu13": 0.0, "nu23": 0.0} | keys
    moduli, ratios = ("E1", "E2", "E3", "G12", "G23", "G13"), ("nu12", "nu13", "nu23")
    return Orthotropic([keys[name] for name in moduli], [keys[name] for name in ratios])
