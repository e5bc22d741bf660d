"""Frequencies with their effective masses, buckling factors, and eigenvalues."""

import numpy as np

from dgfem.model.expression import AXES
from dgfem.pictures.request import Subject
from dgfem.report.album import HALF, Album, side_by_side
from dgfem.report.markup import NOT_RECORDED, Content, Facts, alert, note, table
from dgfem.report.numbers import number, vector
from dgfem.report.statics import Record

DRAWN_MODES = 6
MEASURES = {"frequencies": "frequency", "load_factors": "load factor", "eigenvalues": "eigenvalue"}


def _measure(results: Record) -> tuple[str, list[float]]:
    return next((name, results[key]) for key, name in MEASURES.items() if results.get(key))


def modes_headline(results: Record) -> Facts:
    name, values = _measure(results)
    lowest = number(values[0], 7)
    lowest += f", in load case {governing}" if (governing := results.get("governing_load_case")) else ""
    rows: Facts = [(f"lowest {name}", alert(lowest) if name == "load factor" and values[0] < 1 else lowest)]
    if shares := results.get("effective_mass_share"):
        each = ", ".join(f"{_share(share)} along {axis}" for axis, share in zip(AXES, shares, strict=False))
        rows.append(("effective mass", f"the modes together have {each}"))
    return rows


def modes_tables(results: Record) -> list[Content]:
    name, values = _measure(results)
    head = ["Mode", name.capitalize(), "Residual"]
    rows = [
        [str(mode), number(value, 7), f"{residual:.0e}"]
        for mode, (value, residual) in enumerate(zip(values, results["residuals"], strict=True), 1)
    ]
    remark = "The body buckles when its loads are multiplied by a load factor." if name == "load factor" else ""
    if name == "frequency":
        remark = f"Frequencies are cycles per unit of time. The effective masses were {NOT_RECORDED}."
    if (mass := results.get("mass")) and (masses := results.get("effective_masses")):
        shares = np.array(masses) / mass
        axes = AXES[: shares.shape[1]]
        head += [*(f"Mass {axis}" for axis in axes), *(f"Sum {axis}" for axis in axes)]
        rows = [[*row, *map(_share, own)] for row, own in zip(rows, np.c_[shares, shares.cumsum(axis=0)], strict=True)]
        remark = (
            "Frequencies are cycles per unit of time. Each mode's effective mass along an axis is given as a share of "
            f"the whole mass, {number(mass)}, and then summed over the modes up to it."
        )
    factors = [
        [load_case, ", ".join(number(factor, 7) for factor in own["load_factors"]) or "these loads do not buckle it"]
        for load_case, own in results.get("load_cases", {}).items()
        if "load_factors" in own
    ]
    probes = [
        [probe, str(mode), vector(value)]
        for probe, own in results.get("probes", {}).items()
        for mode, value in enumerate(own, 1)
    ]
    governing = results.get("governing_load_case")
    return [
        table("Load factors of each load case", ["Load case", "Load factors"], factors, words=(0, 1)),
        table(f"Modes of load case {governing}, which governs" if governing else "Modes", head, rows),
        note(remark) if remark else None,
        table("The modes at the probes", ["Probe", "Mode", "Value"], probes, words=range(3)),
    ]


def mode_pictures(results: Record, subject: Subject, album: Album) -> list[Content]:
    name, values = _measure(results)
    figures = [
        album.field(subject, f"mode_{mode}", f"Mode {mode}, {name} {number(value, 7)}", HALF)
        for mode, value in enumerate(values[:DRAWN_MODES], 1)
    ]
    return [*side_by_side(figures)]


def _share(share: float) -> str:
    return f"{100 * share:.1f} %"
