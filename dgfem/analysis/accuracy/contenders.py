"""The stresses of an answer and of its check, compared on a lattice in each cell that might hold a peak."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgfem.analysis.accuracy.norms import TINY
from dgfem.fe.batches import Batch, Side
from dgfem.fe.elements import basis_values
from dgfem.fe.pointwise import Jet, PerPoint, Point
from dgfem.fe.rules import Rule
from dgfem.fe.terms import Term
from dgfem.mesh.cell_types import Array, CellType, facet_nodes, lagrange_nodes
from dgfem.mesh.mapping import batches
from dgfem.mesh.mesh import Mesh
from dgfem.model.conditions import Selection
from dgfem.physics.elasticity import stress
from dgfem.physics.selection import select_sides
from dgfem.physics.tensors import NORMAL
from dgfem.post.displacement import Displacement
from dgfem.post.invariants import von_mises
from dgfem.system.stiffness import Stiffness

SAMPLING = {1: 24, 2: 12, 3: 6}
"""The degree of the lattice that is searched, by the dimension of the place."""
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
    shift: Array
    """The mean of that difference."""
    inner: Array
    """The check's largest von Mises stress away from the vertices, which is where false spikes lie."""
    inner_difference: Array


def contenders(own: Displacement, better: Displacement, place: Selection, is_high: Array) -> Contenders:
    columns = []
    for cell_type, members, reference in _samples(own.space.mesh, place):
        is_inner = basis_values(cell_type, 1, reference).max(axis=1) <= INNER
        for cells in batches(members[is_high[members]], 32 * len(reference)):
            stresses = [field.at(cell_type, cells, reference)[2] for field in (own, better)]
            values, checked = (von_mises(np.moveaxis(each, 2, 0)) for each in stresses)
            at, gaps = checked.argmax(axis=1), checked - values
            inside = reference[at] + INWARD * (cell_type.centre - reference[at])
            largest = stresses[1][np.arange(len(at)), at]
            everywhere = values.max(axis=1), np.abs(gaps).max(axis=1), np.ptp(gaps, axis=1), gaps.mean(axis=1)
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


def dual_load(system: Stiffness, found: Contenders, weights: Array) -> Array:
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
