"""Quadratic elements with reduced integration have modes without energy where they lie in a single row.

Those cells get a trace of what full integration adds. It changes an answer by about a millionth, and gives the
modes that no load drives the amplitude 0.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dgfem.fe.batches import DeviceMesh
from dgfem.fe.deck_elements import elements_of
from dgfem.fe.pointwise import Jet, Point
from dgfem.fe.rules import element_rule, rule_in_cell
from dgfem.fe.running import Data
from dgfem.fe.terms import Term
from dgfem.mesh.listed import Formulation
from dgfem.physics.elasticity import elastic_work

TRACE = 1e-6


def _trace(u: Jet, w: Jet, at: Point) -> Any:
    return at.share * elastic_work(u, w, at)


def trace_energy(at: Point) -> Any:
    """That of the known `u` at a point of one of the `trace_terms`."""
    return _trace(at.u, at.u, at) * at.weight


def trace_terms(mesh: DeviceMesh, data: Data) -> Iterator[Term]:
    space = mesh.space
    for element, cells in elements_of(space.mesh) if space.as_listed and not space.scalar else ():
        if element.degree == 2 and element.formulation == Formulation.REDUCED:
            in_row = cells[np.count_nonzero(space.mesh.opposite[cells] >= 0, axis=1) < space.mesh.dimension]
            rules = {TRACE: rule_in_cell(element.cell_type, 4), -TRACE: element_rule(element)}
            for share, rule in rules.items() if in_row.size else ():
                yield Term(_trace, mesh.in_cells(rule, in_row), {**data, "share": share})
