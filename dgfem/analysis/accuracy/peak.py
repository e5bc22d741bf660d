"""How far a named peak is off. Every cell of its place gets bounds on its largest stress, and the peak's follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgfem.analysis.accuracy.comparison import KINKS, Comparison
from dgfem.analysis.accuracy.goals import Verdict, weighted
from dgfem.analysis.accuracy.norms import TINY
from dgfem.analysis.advice import singularity_text
from dgfem.errors import point_text
from dgfem.fe.batches import Batch, Side
from dgfem.fe.elements import basis_values
from dgfem.fe.pointwise import Jet, PerPoint, Point
from dgfem.fe.rules import Rule
from dgfem.fe.terms import Term
from dgfem.mesh.cell_types import Array, CellType, facet_nodes, lagrange_nodes
from dgfem.mesh.mapping import batches
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.topology import largest_around
from dgfem.model.conditions import Selection
from dgfem.physics.elasticity import stress
from dgfem.physics.selection import select_sides
from dgfem.physics.tensors import NORMAL
from dgfem.post.displacement import Displacement
from dgfem.post.gauges import peak_rows
from dgfem.post.invariants import von_mises
from dgfem.system.stiffness import Stiffness

CONTENDING = 0.5
"""Of the peak: a cell whose nodes stay below this in both solutions is not looked at."""
SAMPLING = {1: 24, 2: 12, 3: 6}
"""The degree of the lattice that is searched, by the dimension of the place."""
MARGINS = 0.5, 1.5
"""Bounds on how far the check's own stress may be off, over the largest difference between the solutions in a cell."""
RISING = 0.8
"""Of the rise of a cell's largest stress from the answer to the check: so much more may follow."""
SPIKES = 1.2
"""The same downwards, where a single false spike among all the cells would spoil the bound."""
WATCHING = 0.5, 0.75
"""Of the tolerance: a cell that could move the peak by more is refined. Errors from afar lower it to the first."""
LEVEL = 0.5
"""Of the tolerance: a stress that is so little under the peak's lower bound is level with it."""
DISTANT = 0.6
"""The bounds on what the check leaves out in distant cells count so much: they have both signs, and are not sharp."""
INNER = 0.7
"""No vertex has a larger share in an inner point."""
INWARD = 0.01


@dataclass(frozen=True, eq=False)
class Contenders:
    """Cells, or sides, each with the point where the check's stress is largest."""

    cells: Array
    reference: Array
    stress: Array
    own: Array
    """The answer's largest von Mises stress."""
    difference: Array
    """The largest between the two von Mises stresses."""
    ripple: Array
    """The range of that difference. What distant cells cause is nearly even, and no part of it."""
    inner: Array
    """The check's largest von Mises stress away from the vertices, which is where false spikes lie."""
    inner_difference: Array


def of_peak(comparison: Comparison, place: Selection, tolerance: float) -> dict[str, Verdict]:
    answer, check, verdicts = comparison.answer, comparison.check, {}
    mesh, rows = answer.problem.space.mesh, peak_rows(answer.problem.space.uniform, place)
    for (name, response, balance), (_, better, its_balance) in zip(answer.responses(), check.responses(), strict=True):
        peaks, own = response.peaks(balance.reactions), comparison.load_cases[name]
        peak, highest = peaks.among(rows), np.maximum(peaks.by_cell(), better.peaks(its_balance.reactions).by_cell())
        scale = max(peak.von_mises, comparison.stress_floor(name), TINY)
        found = _contenders(response.field, better.field, place, highest >= CONTENDING * peak.von_mises)
        checked, unseen = von_mises(found.stress.T), own.tails.unseen[found.cells]
        kinks = KINKS * largest_around(mesh.cells, comparison.kinks)[found.cells] * checked
        local, share = (
            np.minimum(found.difference, found.ripple),
            np.clip(unseen + np.sqrt(unseen * (1 + unseen)), *MARGINS),
        )
        further = share * local, MARGINS[0] * found.difference, RISING * (checked - found.own)
        margins, doubts = np.max(further, axis=0) + kinks, local * (1 + share) + kinks
        at_spikes = checked - np.maximum(margins, SPIKES * local + kinks)
        lowest = max(at_spikes.max(), (found.inner - share * found.inner_difference - kinks).max())
        is_rival = np.maximum(checked + margins, found.own) >= min(lowest, peak.von_mises)
        rivals, watched, misshapen, level = np.zeros((4, len(mesh.cells)), bool)
        rivals[found.cells[is_rival]] = True
        assert check.system
        influence = comparison.influence([_dual_load(check.system, found, (found.difference + margins) * is_rival)])
        seen, beyond, of_shape = (each / scale for each in weighted(comparison, own, influence))
        # The margins cover the nearer cells.
        distant = (DISTANT * beyond + of_shape)[~largest_around(mesh.cells, rivals)].sum()
        error = max((checked + margins).max() - peak.von_mises, peak.von_mises - lowest) / scale + distant
        allowed = np.clip(WATCHING[1] * tolerance - distant, WATCHING[0] * tolerance, None) * scale
        staying = found.own.max(where=found.own - lowest <= allowed, initial=min(lowest, peak.von_mises))
        excess = np.maximum(checked + margins - staying, found.own - lowest)
        watched[found.cells[(excess > allowed) & (doubts > WATCHING[0] * tolerance * scale)]] = True
        misshapen[found.cells[kinks > np.maximum(local, tolerance * scale / 2)]] = True
        level[found.cells[found.inner > lowest - LEVEL * tolerance * scale]] = True
        why = None
        if peak.singularity:
            where, advice = singularity_text(peak.singularity)
            why = f"the peak at {point_text(peak.at)} lies {where}: {advice}"
            level[:] = watched[:] = misshapen[:] = np.arange(len(watched)) == peaks.cell_of(rows)
        parts = seen + beyond + of_shape
        verdicts[name] = Verdict(
            peak.von_mises, float(error), parts, of_shape, own.tails, 1, watched, misshapen, why, level
        )
    return verdicts


def _contenders(own: Displacement, better: Displacement, place: Selection, is_high: Array) -> Contenders:
    columns = []
    for cell_type, members, reference in _samples(own.space.mesh, place):
        for cells in batches(members[is_high[members]], 32 * len(reference)):
            stresses = [field.at(cell_type, cells, reference)[2] for field in (own, better)]
            values, checked = (von_mises(np.moveaxis(each, 2, 0)) for each in stresses)
            at, gaps = checked.argmax(axis=1), checked - values
            inside = reference[at] + INWARD * (cell_type.centre - reference[at])
            largest = stresses[1][np.arange(len(at)), at]
            is_inner = basis_values(cell_type, 1, reference).max(axis=1) <= INNER
            everywhere = values.max(axis=1), np.abs(gaps).max(axis=1), np.ptp(gaps, axis=1)
            inner = checked[:, is_inner].max(axis=1), np.abs(gaps[:, is_inner]).max(axis=1)
            columns.append((cells, inside, largest, *everywhere, *inner))
    return Contenders(*map(np.concatenate, zip(*columns, strict=True)))


def _samples(mesh: Mesh, place: Selection) -> Iterator[tuple[CellType, Array, Array]]:
    """Yield cells of the place, with the reference points that lie in it."""
    if place.region:
        cells = mesh.select("region", place.region, place.key)
        yield from (
            (kind, cells[own], lagrange_nodes(kind, SAMPLING[mesh.dimension])) for kind, own in mesh.by_type(cells)
        )
        return
    (cells, facets), degree = np.divmod(select_sides(mesh, place), mesh.sides_per_cell), SAMPLING[mesh.dimension - 1]
    for kind, own in mesh.by_type(cells):
        for facet, nodes in enumerate(facet_nodes(kind, degree)):
            yield kind, cells[own[facets[own] == facet]], lagrange_nodes(kind, degree)[np.unique(nodes)]


def _stress_along(u: Jet, w: Jet, at: Point) -> Any:
    return at.direction @ stress(w) * (1 / at.weight)


def _dual_load(system: Stiffness, found: Contenders, weights: Array) -> Array:
    """Return the load whose work is the weighted mean of the contenders' von Mises stresses, to first order."""
    deviator = found.stress - np.outer(found.stress @ NORMAL / 3, NORMAL)
    shares = weights / (weights.sum() + TINY) / (von_mises(found.stress.T) + TINY)
    directions, mesh, terms = 1.5 * (2 - NORMAL) * deviator * shares[:, None], system.problem.space.mesh, []
    used = np.flatnonzero(weights)[np.argsort(found.cells[weights > 0], kind="stable")]
    for cell_type, places in mesh.by_type(found.cells[used]):
        own = used[places]
        cells, tables = (system.backend.upload(each, np.int32) for each in (found.cells[own], np.arange(len(own))))
        rule = Rule(cell_type, 0, found.reference[own, None], np.ones((len(own), 1)))
        batch = Batch(system.form.mesh, (Side(rule, cells, tables, cells, int(mesh.type_index[found.cells[own[0]]])),))
        terms.append(Term(_stress_along, batch, {**system.form.data, "direction": PerPoint(directions[own, None])}))
    return system.vector(terms)
