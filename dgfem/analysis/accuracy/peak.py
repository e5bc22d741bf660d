"""How far a named peak is off. Every cell of its place gets bounds on its largest stress, and the peak's follow."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.analysis.accuracy.comparison import KINKS, Comparison
from dgfem.analysis.accuracy.contenders import Contenders, contenders, dual_load
from dgfem.analysis.accuracy.goals import Verdict, weighted
from dgfem.analysis.accuracy.norms import TINY
from dgfem.analysis.advice import singularity_text
from dgfem.errors import point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.topology import largest_around
from dgfem.model.conditions import Selection
from dgfem.post.gauges import peak_rows
from dgfem.post.invariants import von_mises

CONTENDING = 0.5
"""Of the peak: a cell whose nodes stay below this in both solutions is not looked at."""
MARGINS = 0.5, 1.5
"""Bounds on how far the check's own stress may be off, over the largest difference between the solutions in a cell."""
RISING = 0.8
"""Of the rise of a cell's largest stress from the answer to the check: so much more may follow."""
SPIKES = 1.2
"""The least margin downwards, where a single false spike among all the cells would spoil the bound."""
WATCHING = 0.5, 0.75
"""Of the tolerance: a cell that could move the peak by more is refined. Errors from afar lower it to the first."""
LEVEL = 0.5
"""Of the tolerance: a stress that is so little under the peak's lower bound is level with it."""
DISTANT = 0.6
"""The bounds on what the check leaves out in distant cells count so much: they have both signs, and are not sharp."""
HARMLESS = 0.3
"""Of the tolerance: while distant cells cause less, only the peak's own are refined."""


@dataclass(frozen=True, eq=False)
class Bounds:
    """On the exact stress. Arrays are by contender."""

    highest: Array
    lowest: float
    """Of the peak."""
    margins: Array
    """How far the check's stress may be off."""
    local: Array
    """The part of the difference that the cell and its neighbours cause."""
    doubts: Array
    """How far that and the kinks may move the answer's stress."""
    kinks: Array

    @classmethod
    def of(cls, found: Contenders, unseen: Array, angles: Array) -> "Bounds":
        checked, local = von_mises(found.stress.T), np.minimum(found.difference, found.ripple)
        share, kinks = np.clip(unseen + np.sqrt(unseen * (1 + unseen)), *MARGINS), KINKS * angles * checked
        further = share * local, MARGINS[0] * found.difference, RISING * (checked - found.own)
        margins = np.max(further, axis=0) + kinks
        at_spikes = checked - np.maximum(margins, SPIKES * local + kinks)
        lowest = max(at_spikes.max(), (found.inner - share * found.inner_difference - kinks).max())
        return cls(checked + margins, lowest, margins, local, local * (1 + share) + kinks, kinks)


def of_peak(comparison: Comparison, place: Selection, tolerance: float) -> dict[str, Verdict]:
    answer, check, verdicts = comparison.answer, comparison.check, {}
    rows = peak_rows(answer.problem.space.uniform, place)
    for (name, response, balance), (_, better, its_balance) in zip(answer.responses(), check.responses(), strict=True):
        peaks = response.peaks(balance.reactions)
        peak, highest = peaks.among(rows), np.maximum(peaks.by_cell(), better.peaks(its_balance.reactions).by_cell())
        found = contenders(response.field, better.field, place, highest >= CONTENDING * peak.von_mises)
        verdicts[name] = _verdict(comparison, name, found, peak.von_mises, tolerance)
        if peak.singularity:
            (where, advice), cell = singularity_text(peak.singularity), np.arange(len(highest)) == peaks.cell_of(rows)
            why = f"the peak at {point_text(peak.at)} lies {where}: {advice}"
            verdicts[name] = replace(verdicts[name], watched=cell, misshapen=cell, level=cell, singularity=why)
    return verdicts


def _verdict(comparison: Comparison, name: str, found: Contenders, peak: float, tolerance: float) -> Verdict:
    cells, own, system = (
        comparison.answer.problem.space.mesh.cells,
        comparison.load_cases[name],
        comparison.check.system,
    )
    assert system

    def by_cell(marks: Array) -> Array:
        return np.bincount(found.cells[marks], minlength=len(cells)) > 0

    bounds = Bounds.of(found, own.tails.unseen[found.cells], largest_around(cells, comparison.kinks)[found.cells])
    scale, lowest = max(peak, comparison.stress_floor(name), TINY), bounds.lowest
    is_rival = np.maximum(bounds.highest, found.own) >= min(lowest, peak)
    influence = comparison.influence([dual_load(system, found, (found.difference + bounds.margins) * is_rival)])
    seen, beyond, of_shape = weighted(comparison, own, influence)
    distant = (DISTANT * beyond + of_shape)[~largest_around(cells, by_cell(is_rival))].sum()  # margins cover the rest
    error, allowed = max(bounds.highest.max() - peak, peak - lowest) + distant, tolerance * scale

    spare = max(WATCHING[1] * allowed - distant, WATCHING[0] * allowed)
    staying = found.own.max(where=found.own - lowest <= spare, initial=min(lowest, peak))
    excess = np.maximum(bounds.highest - staying, found.own - lowest)
    watched, parts = by_cell((excess > spare) & (bounds.doubts > WATCHING[0] * allowed)), seen + beyond + of_shape
    if watched.any() and distant + abs(np.median(found.shift[is_rival])) < HARMLESS * allowed:
        parts *= largest_around(cells, watched)
    return Verdict(
        peak,
        float(error / scale),
        parts / scale,
        of_shape / scale,
        own.tails,
        watched=watched,
        misshapen=by_cell(bounds.kinks > np.maximum(bounds.local, allowed / 2)),
        level=by_cell(found.inner > lowest - LEVEL * allowed),
    )
