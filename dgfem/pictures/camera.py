"""Where a body is seen from. The projection is parallel, as in a drawing."""

import itertools
from dataclasses import dataclass

import numpy as np

from dgfem.errors import InputError
from dgfem.io.case.meshes import MeshSource
from dgfem.mesh.cell_types import Array
from dgfem.pictures.body import Body
from dgfem.pictures.request import Cut, Options

OBLIQUE = np.array([0.55, -0.8, 0.62])
"""With z up: from the front, the right and above."""
HABIT = 1.1
"""Another side must show this much more than the usual one to be chosen."""
FACING_A_CUT = 1.7


@dataclass(frozen=True, eq=False)
class Camera:
    axes: Array
    """Rows: to the right, upwards, and towards the viewer."""
    centre: Array
    extent: Array
    """The width and the height of what it must show."""
    flat: bool
    reach: float
    """Nothing lies farther from the centre."""

    @classmethod
    def framing(cls, body: Body, axes: Array, points: Array, focus: Array) -> "Camera":
        """Show all the points; under a zoom, a part that is as nearly centred on `focus` as they allow."""
        seen = points @ axes.T
        low, high = seen.min(axis=0), seen.max(axis=0)
        extent = np.minimum(high - low, (high - low)[:2].max() / body.zoom)
        centre = np.clip(axes @ focus, low + extent / 2, high - extent / 2)
        return cls(axes, centre @ axes, extent[:2], body.dimension == 2, float(np.linalg.norm(high - low)))


def view_axes(body: Body, source: MeshSource, options: Options) -> Array:
    """Return a camera's `axes`. No field has a say in them, so that all pictures of a model match."""
    if body.dimension == 2:
        if options.viewpoint:
            raise InputError("--from applies to a solid, and this result is 2D; remove it")
        return np.eye(3)
    # The built-in box has its `top` along y, and its `front` along z.
    upright = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]) if source.shape == "box" else np.eye(3)
    towards = np.array(options.viewpoint) if options.viewpoint else _best_side(body, upright)
    if options.cut and not options.viewpoint:
        normal = unit_normal(options.cut)
        facing = normal * np.copysign(1, towards @ normal)
        towards = facing if options.section else _facing(towards, facing)
    towards = _unit(towards / np.abs(towards).max())
    right = np.cross(upright[2], towards)
    right = _unit(right) if np.linalg.norm(right) > 1e-6 else upright[0]
    return np.array([right, np.cross(towards, right), towards])


def unit_normal(cut: Cut) -> Array:
    return _unit(np.divide(cut.normal, np.abs(cut.normal).max()))


def _facing(towards: Array, normal: Array) -> Array:
    """Turn the view towards a cut. It may have been edge on to a slanted one."""
    along = towards @ normal
    return towards + (FACING_A_CUT * max(along, OBLIQUE[0]) - along) * normal


def _best_side(body: Body, upright: Array) -> Array:
    """Return the oblique direction that faces most cells, since a mesh is finest where it matters."""
    normals = _unit(body.areas)
    sides = [(OBLIQUE * (x, y, 1)) @ upright for x, y in itertools.product((1, -1), repeat=2)]
    scores = np.array([np.maximum(normals @ side, 0).sum() for side in sides])
    scores[0] *= HABIT
    return sides[scores.argmax()]


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(float).tiny)
