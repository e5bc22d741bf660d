"""The sections on what was solved: the model and its mesh."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from dgfem.fe.measures import cell_measures, cell_qualities
from dgfem.io.case.conversion import model_of
from dgfem.io.case.model import Case
from dgfem.mesh.mesh import Mesh
from dgfem.model.conditions import Condition, Tie
from dgfem.pictures.labels import condition_text, place_text, value_text
from dgfem.report.markup import Content, Facts, facts, note, section, table, tag
from dgfem.report.mesh_shape import shape_of, shape_rows
from dgfem.report.numbers import number, vector
from dgfem.report.wording import cad_text, counted

GIVEN_DIGITS = 12
"""What the user typed is shown in full."""
PROBLEMS = {
    "elasticity": "linear static elasticity",
    "vibration": "free vibration",
    "buckling": "linear buckling",
    "laplace_eigen": "eigenvalues of the Laplacian",
    "heat": "steady heat conduction",
}
METHODS = {
    "sipg": "discontinuous Galerkin, symmetric interior penalty",
    "nipg": "discontinuous Galerkin, nonsymmetric interior penalty",
    "iipg": "discontinuous Galerkin, incomplete interior penalty",
    "continuous": "continuous",
}
NAMING_RESULTS = "Supports", "Heat conditions"
"""The tables whose entries give their names to reactions and flows."""
FROM_THE_DECK = "its element types, and for any connections, springs and point masses"
QUALITY_STEPS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def problem_text(case: Case) -> str:
    heated = ", with steady heat conduction" * (case.conducts and case.problem != "heat")
    return PROBLEMS[case.problem] + " under prestress" * case.prestress + heated


def model_section(title: str, case: Case, results: Mapping[str, Any], picture: Content) -> Element:
    model, choice = model_of(case), case.discretization
    elements = f"{METHODS[choice.method]}, of degree {choice.degree}" + " before adaptation" * bool(case.accuracy)
    rows: Facts = [("analysis", problem_text(case)), ("elements", elements)]
    if choice.method != "continuous" or choice.dirichlet == "weak":
        scaled = f" / h^{choice.penalty_exponent:g}" * bool(choice.penalty_exponent)
        factor = f", times {_given(choice.penalty_factor)}" * (choice.penalty_factor != 1)
        rows.append(("penalty", f"{_given(choice.penalty)}{scaled}{factor}"))
    if case.model or case.thickness != 1:
        thickness = [f"thickness {_given(case.thickness)}"] * (case.model != "axisymmetric")
        kind = {None: [], "axisymmetric": ["axisymmetric about y"]}.get(case.model, [str(case.model).replace("_", " ")])
        rows.append(("2D model", ", ".join(kind + thickness)))
    if center := results.get("center_of_mass"):
        rows.append(("mass", f"{number(results['mass'])}, centred at {vector(center)}"))
    if case.inertia_relief and case.problem == "elasticity":
        rows.append(("inertia relief", "the free body is balanced by its own acceleration"))
    if case.heat and case.conducts and case.has_loads:
        rows.append(("stress-free temperature", _given(case.heat.reference)))
    if case.eigen.preload:
        rows.append(("preload", f"load case {case.eigen.preload} stays as it is while the others grow"))
    if case.mesh.as_deck:
        rows.append(("from the deck", f"see {Path(case.mesh.file or '').name} for {FROM_THE_DECK}"))
    supports = conditions_table("Supports", model.supports, case) if model.supports else tag("p", "It has no supports.")
    return section(
        title,
        facts(rows),
        picture,
        _materials_table(case),
        None if case.problem == "heat" else supports,
        table("Ties", ["Name", "Between", "Kind", "Widest gap"], map(_tie_row, model.ties), words=range(4)),
        None if case.is_scalar else conditions_table("Masses", model.masses, case),
        conditions_table("Heat conditions", model.heat.conditions, case) if model.heat and case.conducts else None,
    )


def conditions_table(caption: str, conditions: Sequence[Condition], case: Case) -> Content:
    rows = [
        (own.label, place_text(own, GIVEN_DIGITS), condition_text(own, case.is_scalar, GIVEN_DIGITS) + _at_nodes(own))
        for own in conditions
    ]
    first = 0 if any(own.name for own in conditions) or caption in NAMING_RESULTS else 1
    return table(caption, ["Name", "Where", "Given"][first:], [row[first:] for row in rows], words=range(3))


def _at_nodes(condition: Condition) -> str:
    """Say in brief what a deck gives node by node."""
    if not condition.acts_at_nodes:
        return ""
    rows, parts = condition.value, []
    directions = rows[:, 1] if rows.shape[1] == 3 else np.zeros(len(rows))
    for direction in np.unique(directions):
        values = rows[directions == direction, -1]
        text = " to ".join(dict.fromkeys(map(number, (values.min(), values.max()))))
        total = f", {number(values.sum())} in all" * (condition.kind in ("nodal_force", "nodal_heat"))
        parts.append(text + f" in direction {direction:.0f}" * bool(direction) + total)
    return f": {'; '.join(parts)}"


def _materials_table(case: Case) -> Content:
    rows = []
    for material in case.materials if case.problem != "laplace_eigen" else ():
        given = material.model_dump(exclude_none=True, exclude={"region"})
        region = ", ".join(material.region or ["the rest" if len(case.materials) > 1 else "the whole body"])
        rows.append((region, ", ".join(f"{key.replace('_', ' ')} = {_given(own)}" for key, own in given.items())))
    return table("Materials", ["Region", "Properties"], rows, words=(0, 1))


def _tie_row(tie: Tie) -> list[str]:
    if not tie.between:
        return ["auto", "all faces that touch", "bonded", "auto"]
    between = " and ".join(place_text(face, GIVEN_DIGITS) for face in tie.between)
    return [tie.name, between, "sliding" if tie.slides else "bonded", _given(tie.gap or "auto")]


def _given(value: Any) -> str:
    return value_text(value, GIVEN_DIGITS)


def mesh_section(case: Case, results: Mapping[str, Any], mesh: Mesh | None) -> Element:
    """`mesh` is the one that the case gives, before any adaptation."""
    rows: Facts = [
        ("geometry", f"{own['file']}: {cad_text(own.get('length_unit'), own['solids'], own['size'])}")
        for own in results.get("geometry", [])
    ]
    solved = f"{results['cells']:,}" + " after adaptation" * bool(case.accuracy)
    if mesh is None:
        return section("Mesh", facts([*rows, ("cells", solved), ("quality", "not known; see the summary")]))
    types = ", ".join(f"{len(cells):,} {cell_type.name}" for cell_type, cells in mesh.by_type())
    cells = types + " of second order" * (mesh.order == 2) + f" at the start; {solved}" * bool(case.accuracy)
    rows += [("cells", cells), ("body", f"{mesh.dimension}D, {counted(int(mesh.part.max()) + 1, 'connected parts')}")]
    qualities = cell_qualities(mesh)
    rows += shape_rows(shape_of(mesh, qualities), mesh.dimension, float(cell_measures(mesh).sum()))
    counts = np.histogram(qualities.clip(0, 1), QUALITY_STEPS)[0]
    bars = [tag("div", tag("div", style=f"width: {count / counts.max():.1%}"), kind="bar") for count in counts]
    lines = [
        (f"{low:g} to {high:g}", f"{count:,}", f"{100 * count / len(qualities):.1f} %", bar)
        for low, high, count, bar in zip(QUALITY_STEPS, QUALITY_STEPS[1:], counts, bars, strict=False)
    ]
    return section(
        "Mesh",
        facts(rows),
        table("Cells by quality", ["Quality", "Cells", "Share", ""], lines, words=(0, 3)),
        note(
            "Quality is a cell's mean ratio at its worst corner: 1 for a regular cell, and 0 for a flat one."
            + " The sizes and qualities are those of the mesh that the adaptation started from." * bool(case.accuracy)
        ),
    )
