"""The measures of cells and sides, and the constants c that bound a cell's energy on its sides by that inside it.

A cell's constants are raised until c |F| is the same on all its sides. Otherwise the jumps across the short facets of
stretched cells are soft modes that neither the smoother nor the continuous space can reach.
"""

from typing import Any

import numpy as np

from dgfem.fe.batches import DeviceMesh
from dgfem.fe.elements import facet_trace_constant, reference_trace_constant
from dgfem.fe.pointwise import Jet, PerCell, PerPoint, PerSide, Point
from dgfem.fe.rules import REVOLVED_DEGREE, Rule, facet_degree
from dgfem.fe.running import Data
from dgfem.fe.terms import Term, reduce_points
from dgfem.fe.transfer import cell_matrix, dense_blocks
from dgfem.mesh.cell_types import Array
from dgfem.physics.interior_penalty import trace_constant
from hybridsolve.facade.backend import download

REGULARIZATION = 1e-11
"""Gives the motion along the axis, which has no energy in a cell or on its facets, a little in the cell."""


def measures(mesh: DeviceMesh, medium: Data, penalized: Array | None = None) -> Data:
    """Return `cell_measures`, which are |K| and c |F|, and `side_measures`, of which the first is |F|.

    The constants hold for each cell's count of `penalized` sides, or by default for all. A cell with none may get 0.
    """
    backend, space, (cells, facets) = mesh.backend, mesh.space, mesh.space.mesh.opposite.shape
    inside, around = backend.zeros((cells, 2)), backend.zeros((cells * facets, 2))
    some = None if penalized is None or space.revolved else np.flatnonzero(penalized)
    for batch in mesh.cells(-REVOLVED_DEGREE * space.revolved, some):
        rule = batch.sides[0].rule
        element = rule.cell_type, rule.degree // 2, None if space.mesh.degrees else facet_degree(space, 0)
        scale: Any = reference_trace_constant(*element) / rule.weights.sum()
        if penalized is not None:
            each = facet_trace_constant(*element) / rule.weights.sum()
            scale = PerCell(np.minimum(each * penalized.clip(min=1), scale))
        reduce_points(_inside, batch, {"scale": scale}, inside, sums=1)
    for batch in mesh.all_sides(some):
        reduce_points(_around, batch, {"scale": batch.sides[0].rule.weights[0].sum()}, around, sums=1)
    # To take the largest over a cell's sides, let those stand as its points.
    sides_as_points = Rule(space.mesh.cell_types[0], 0, np.zeros((1, facets, 0)), np.ones((1, facets)))
    found = {"inside": PerCell(inside), "around": PerPoint(around.reshape(cells, facets, 2))}
    raised = reduce_points(_raised, mesh.in_cells(sides_as_points, None), found, backend.empty((cells, 2)), sums=0)
    plane = {"cell_measures": PerCell(raised), "side_measures": PerSide(around)}
    return plane | _with_radius(mesh, {**medium, **plane}) if space.revolved else plane


def _inside(at: Point) -> Any:
    return at.mesh_weight, at.scale * at.determinant


def _around(at: Point) -> Any:
    return at.mesh_weight, at.scale * at.stretch / at.determinant**2


def _raised(at: Point) -> Any:
    return at.inside[0], at.inside[1] * at.around[0] * at.around[1]


def _work_on_sides(u: Jet, w: Jet, at: Point) -> Any:
    return at.cell_law(u, w, at) / trace_constant(at)


def _with_radius(mesh: DeviceMesh, data: Data) -> dict[str, PerCell]:
    """Raise the constants of a body of revolution until they hold with the radius and the hoop strain."""
    inside, around = (
        dense_blocks(mesh.space, cell_matrix(mesh.backend, mesh.space, [Term(law, batch, data) for batch in batches]))
        for law, batches in ((data["cell_law"], mesh.cells()), (_work_on_sides, mesh.all_sides()))
    )
    inside += np.multiply.outer(REGULARIZATION * np.trace(inside, axis1=1, axis2=2), np.eye(inside.shape[1]))
    whitening, raised = np.linalg.inv(np.linalg.cholesky(inside)), download(data["cell_measures"].values).copy()
    raised[:, 1] *= np.linalg.eigvalsh(whitening @ around @ whitening.mT)[:, -1].clip(min=1)
    return {"cell_measures": PerCell(mesh.backend.upload(raised))}
