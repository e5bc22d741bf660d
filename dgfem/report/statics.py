"""The response to a load case, and the steady temperature. A result of an earlier version may lack any later key."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from dgfem.analysis.advice import singularity_text
from dgfem.io.case.model import Case
from dgfem.model.expression import AXES
from dgfem.post.singularities import Singularity
from dgfem.report import wording
from dgfem.report.markup import NOT_RECORDED, Content, Facts, alert, facts, note, table, tag
from dgfem.report.numbers import alike, as_list, number, vector

Record: TypeAlias = Mapping[str, Any]


def headline(own: Record) -> Facts:
    """Return what a checker reads first of a load case."""
    peak: Content = f"{number(own['max_von_mises'])}; its place, and whether it is singular, were {NOT_RECORDED}"
    if "max_von_mises_at" in own:
        peak = _peak(own["max_von_mises"], own["max_von_mises_at"], own.get("max_von_mises_singularity"))
    rows: Facts = [("max von Mises", peak)]
    if at := own.get("min_safety_factor_at"):
        caveat: list[Content] = ["; ", alert(wording.SINGULAR_SAFETY)] if own.get("min_safety_factor_singular") else []
        safety = own["min_safety_factor"]
        value = alert(number(safety, 4)) if safety < 1 else number(safety, 4)
        rows.append(("safety factor", tag("span", value, f" at {vector(at)}", *caveat)))
    return [
        *rows,
        ("max displacement", number(own["max_displacement"])),
        ("balance", wording.balance_text(own["imbalance"]) if "imbalance" in own else NOT_RECORDED),
        ("mesh error", wording.stress_error_text(own["error_estimate"]) if "error_estimate" in own else NOT_RECORDED),
    ]


def response(own: Record, case: Case) -> list[Content]:
    rows = [*headline(own), ("strain energy", number(own["strain_energy"]))]
    if own.get("acceleration"):
        rows.append(("acceleration", f"{vector(own['acceleration'])}, angular {vector(own['angular_acceleration'])}"))
    if errors := own.get("errors"):
        rows.append(("error against exact", f"L2 {number(errors['l2'], 4)}, energy {number(errors['energy'], 4)}"))
    kind = own.get("max_von_mises_singularity")
    return [
        *_balance(own, case),
        facts(rows, "Results"),
        note(f"At the largest von Mises stress: {singularity_text(kind)[1]}.") if kind else None,
        *_gauges(own, case),
    ]


def _balance(own: Record, case: Case) -> list[Content]:
    names, forces = [f"Reaction {name}" for name in own.get("reactions", {})], list(own.get("reactions", {}).values())
    moments = list(own.get("reaction_moments", {}).values())
    if applied := own.get("applied"):
        names, forces, moments = ["Applied loads", *names], [applied["force"], *forces], [applied["moment"], *moments]
    if not forces:
        return []
    head = [f"F{axis}" for axis in AXES[: len(forces[0])]]
    if not applied:
        rows = [[name, *force] for name, force in zip(names, alike(forces), strict=True)]
        return [table("Reactions", ["", *head], rows), note(f"The loads' total and all moments were {NOT_RECORDED}.")]
    head += ["Mx", "My", "Mz"] if len(head) == 3 else ["Mz"]
    rows = [[name, *force, *moment] for name, force, moment in zip(names, alike(forces), alike(moments), strict=True)]
    columns = zip(*(force + as_list(moment) for force, moment in zip(forces, moments, strict=True)), strict=True)
    rows.append(["Sum", *(number(sum(column), 3) for column in columns)])
    remark = "Moments are about the origin. A reaction is what the support puts on the body."
    if case.model == "axisymmetric":
        head, rows = ["Fy"], [[row[0], row[2]] for row in rows]
        remark = "Forces are of the whole ring. Only those along the axis must balance: hoop stress carries the others."
    if own.get("acceleration"):
        remark += " Under inertia relief, the body's acceleration takes up the sum."
    return [table("Balance of loads and reactions", ["", *head], rows), note(remark)]


def _gauges(own: Record, case: Case) -> list[Content]:
    peaks = [
        [name, number(peak["von_mises"]), number(peak["tresca"]), vector(peak["at"]), _singular(peak)]
        for name, peak in own.get("peaks", {}).items()
    ]
    paths = [
        [name, vector(ends.start), vector(ends.to), *map(number, (path["membrane"], *path["membrane_plus_bending"]))]
        for name, ends in (case.paths or {}).items()
        if (path := own.get("paths", {}).get(name))
    ]
    ties = [
        [name, number(tie["area"]), vector(tie["force"]), vector(tie["moment"])]
        for name, tie in own.get("ties", {}).items()
    ]
    points = [
        [name, *(vector(point[key]) for key in ("at", "displacement", "rotation"))]
        for name, point in own.get("remote_points", {}).items()
    ]
    probes = own.get("probes", {})
    motions = [
        [name, vector(case.probes[name]), vector(probe["displacement"]), number(probe["von_mises"])]
        for name, probe in probes.items()
    ]
    stresses = [[name, *alike([list(probe["stress"].values())])[0]] for name, probe in probes.items()]
    components = next((list(probe["stress"]) for probe in probes.values()), [])
    bending = ["Membrane", "With bending, start", "With bending, end"]
    return [
        table("Named peaks", ["Name", "Von Mises", "Tresca", "At", "Singular"], peaks, words=(0, 3, 4)),
        table("Linearised von Mises stress along paths", ["Name", "From", "To", *bending], paths, words=range(3)),
        table(
            "What the first side of each tie puts on the second", ["Name", "Area", "Force", "Moment"], ties, (0, 2, 3)
        ),
        table("Remote points", ["Name", "At", "Displacement", "Rotation in radians"], points, words=range(4)),
        table("Probes", ["Name", "At", "Displacement", "Von Mises"], motions, words=range(3)),
        table("Stress at the probes", ["Name", *components], stresses),
    ]


def peak_fact(name: str, peak: Record) -> tuple[str, Content]:
    return f"peak {name}", _peak(peak["von_mises"], peak["at"], peak.get("singularity"))


def _peak(value: float, at: list[float], kind: Singularity | None) -> Content:
    caveat: list[Content] = ["; ", alert(f"singular, {singularity_text(kind)[0]}")] if kind else []
    return tag("span", f"{number(value)} at {vector(at)}", *caveat)


def _singular(peak: Record) -> Content:
    return alert(f"yes, {singularity_text(kind)[0]}") if (kind := peak.get("singularity")) else "no"


def heat_headline(heat: Record) -> Facts:
    estimate = heat.get("error_estimate")
    return [
        ("temperature", f"{number(heat['min_temperature'], 8)} to {number(heat['max_temperature'], 8)}"),
        ("heat balance", wording.heat_balance_text(heat["imbalance"]) if "imbalance" in heat else NOT_RECORDED),
        ("mesh error", NOT_RECORDED if estimate is None else wording.heat_error_text(estimate)),
    ]


def heat_tables(heat: Record, case: Case) -> list[Content]:
    flows = [[name, *flow] for name, flow in zip(heat["flows"], alike(heat["flows"].values()), strict=True)]
    flows += [["Sum", number(sum(heat["flows"].values()), 3)]]
    ties = [[name, number(tie["area"]), number(tie["flow"])] for name, tie in heat.get("ties", {}).items()]
    probes = [
        [name, vector(case.probes[name]), vector(probe["heat_flux"]), number(probe["temperature"], 8)]
        for name, probe in heat.get("probes", {}).items()
    ]
    return [
        table("Balance of heat flows", ["Condition", "Flow into the body"], flows),
        table("Heat through the ties", ["Name", "Area", "Flow"], ties),
        table("Probes", ["Name", "At", "Heat flux", "Temperature"], probes, words=range(3)),
    ]
