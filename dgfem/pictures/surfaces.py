"""A body as triangles and lines, whole or cut open. Cuts are made in the undeformed shape."""

from dataclasses import dataclass

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonDataModel import vtkNonMergingPointLocator
from vtkmodules.vtkFiltersCore import vtkContourGrid

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.model.expression import AXES
from dgfem.pictures.body import Body
from dgfem.pictures.camera import unit_normal
from dgfem.pictures.labels import value_text
from dgfem.pictures.notation import number_text
from dgfem.pictures.pieces import Pieces, facets_of, sample
from dgfem.pictures.request import Cut

NUDGE = 1e-6
"""Of the body's depth. It moves a cut off the faces that lie in its plane."""
BULGE = 0.25
"""How far a curved cell may reach beyond its nodes, as a share of their spread."""
TETRAHEDRA = 400_000


@dataclass(frozen=True, eq=False)
class Plane:
    """A cut that removes what is on the viewer's side."""

    normal: Array
    """A unit vector, towards the removed part."""
    level: float
    text: str

    @classmethod
    def through(cls, body: Body, cut: Cut, viewpoint: Array, peak: Array | None = None) -> "Plane":
        """`peak` is in the frame's units, as the body's points are."""
        if body.dimension == 2:
            raise InputError("--cut applies to a solid, and this result is 2D; remove it")
        frame, normal = body.frame, unit_normal(cut)
        middle = point = (frame.low + frame.high) / 2
        if isinstance(cut.through, tuple):
            point = np.array(cut.through)
        elif cut.through and peak is not None:
            point = middle + frame.size * peak
        heights = middle @ normal + frame.size * (body.points @ normal)
        low, high, position = heights.min(), heights.max(), point @ normal
        margin = NUDGE * (high - low)
        if np.count_nonzero(normal) == 1:
            name, sign = AXES[int(np.abs(normal).argmax())], normal.sum()
            text = f"cut at {name} = {number_text(sign * position * (abs(position) > margin))}"
            remedy = "give a value between {:g} and {:g}".format(*sorted(_without_noise(sign * np.r_[low, high])))
        else:
            text = f"cut through {value_text(_without_noise(point), 4)}, normal {value_text(list(cut.normal), 4)}"
            remedy = f"give a point between {value_text(frame.low.tolist())} and {value_text(frame.high.tolist())}"
        if cut.through == "peak":  # it often lies on the body's last face
            position = np.clip(position, low + 3 * margin, high - 3 * margin)
        if not low + 2 * margin < position < high - 2 * margin:
            raise InputError(f"--cut: the {text} misses the body; {remedy}")
        side = np.copysign(1, viewpoint @ normal + 0.0)
        return cls(side * normal, (side * (position - middle @ normal) - margin) / frame.size, text)

    def heights(self, points: Array) -> Array:
        """Return distances that are positive in the removed part."""
        return np.asarray(points) @ self.normal - self.level


def _without_noise(values: Array) -> list[float]:
    return (values * (np.abs(values) > NUDGE * np.abs(values).max()) + 0.0).tolist()


@dataclass(frozen=True)
class Surfaces:
    """Grids with the body's `shift` and `values` at their points. None is empty."""

    faces: list[pv.DataSet]
    edges: list[pv.DataSet]
    outline: list[pv.DataSet]


def surfaces_of(body: Body, plane: Plane | None, section: bool = False) -> Surfaces:
    """With `section`, only what lies in the plane."""
    parts = body.faces, [body.edges] * body.shows_edges, [body.outline]
    grids = [[] if section else [kept(body, part, plane)] for part in parts]
    if plane:
        crossed = [_crossed(body, cells, plane) for cells in body.cells]
        count = 6 * max(1, sum(len(cells.nodes) for cells in crossed))
        steps = min(body.steps, max(crossed[0].degree, int((TETRAHEDRA / count) ** (1 / 3))))
        walls = facets_of(crossed) * body.shows_edges
        rim = [_crossed(body, faces, plane) for faces in body.faces]
        for found, part in zip(grids, (crossed, walls, rim), strict=True):
            found.append(_section(_sample(body, part, steps), plane))
    return Surfaces(*([grid for grid in found if grid.n_cells] for found in grids))


def kept(body: Body, parts: list[Pieces], plane: Plane | None) -> pv.DataSet:
    """Return what the cut, if there is one, leaves of these faces or edges."""
    grid = _sample(body, parts, body.steps)
    if not plane or not grid.n_cells:
        return grid
    grid.point_data["height"] = plane.heights(grid.points)
    return grid.clip_scalar(scalars="height", value=0.0, invert=True)


def _sample(body: Body, parts: list[Pieces], steps: int) -> pv.UnstructuredGrid:
    return sample(parts, body.points, {"shift": body.shift, "values": body.values}, steps)


def _crossed(body: Body, pieces: Pieces, plane: Plane) -> Pieces:
    heights = plane.heights(body.points)[pieces.nodes]
    reach = BULGE * np.ptp(heights, axis=1) * (pieces.degree > 1)
    return pieces.where((heights.min(axis=1) <= reach) & (heights.max(axis=1) >= -reach))


def _section(grid: pv.UnstructuredGrid, plane: Plane) -> pv.DataSet:
    if not grid.n_cells:
        return grid
    grid.point_data.set_scalars(plane.heights(grid.points), "height")
    # Merging the points that neighbours have in common would lose the jumps.
    contour = vtkContourGrid(input_data=grid, locator=vtkNonMergingPointLocator(), compute_normals=False)
    contour.SetValue(0, 0.0)
    contour.Update()
    return pv.wrap(contour.GetOutput())
