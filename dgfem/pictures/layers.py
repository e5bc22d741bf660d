"""The layers that show a body: its coloured faces, its cells' edges and its outlines."""

from collections.abc import Callable

import numpy as np
import pyvista as pv

from dgfem.mesh.cell_types import Array
from dgfem.pictures.animation import Swing, moved
from dgfem.pictures.body import Body
from dgfem.pictures.camera import Camera
from dgfem.pictures.scene import INK, Layer, placed
from dgfem.pictures.surfaces import Surfaces

EDGE_BRIGHTNESS = 0.66
"""Edges are a darker shade of their cell, so that a fine mesh does not hide the colours."""
UNDEFORMED = "#8a9099"
RING = 0.022
"""Its radius, as a share of what the camera shows."""


def body_layers(body: Body, surfaces: Surfaces, table: Array, shades: Callable[[Array], Array]) -> list[Layer]:
    """`shades` takes the body's interpolated values to places in the colour table."""
    flat = body.dimension == 2

    def deformed(grid: pv.DataSet, level: int, colour: str | Array, width: float = 1.0, lit: bool = False) -> Layer:
        surface = placed(grid, grid.points + grid.point_data["shift"], level * flat)
        values = np.asarray(grid.point_data["values"]).reshape(grid.n_points, -1)
        surface.point_data["shade"] = shades(values).astype(np.float32)
        return Layer(surface, colour, width, lit, np.asarray(grid.point_data["shift"], np.float32))

    layers = [deformed(grid, 0, table, lit=not flat) for grid in surfaces.faces]
    layers += [deformed(grid, 1, EDGE_BRIGHTNESS * table) for grid in surfaces.edges]
    if body.shift.any():
        layers += [Layer(placed(grid, grid.points, -flat), UNDEFORMED) for grid in surfaces.outline]
    return layers + [deformed(grid, 2, INK, 1.3) for grid in surfaces.outline]


def ring_layers(camera: Camera, point: Array) -> list[Layer]:
    """Return a dark ring on a white one, in front of all else, that the camera sees around the point."""
    layers, radius = [], RING * camera.extent.max()
    for colour, width, ahead in (("#ffffff", 0.22, 1.0), (INK, 0.11, 1.01)):
        ring = pv.Disc(inner=(1 - width) * radius, outer=(1 + width) * radius, c_res=48).triangulate()
        centre = point + ahead * camera.reach * camera.axes[2]
        layers.append(Layer(placed(ring, centre + ring.points @ camera.axes), colour))
    return layers


def points_of(layers: list[Layer], swing: Swing | None = None) -> Array:
    """With a swing, also those at its far end."""
    factors = (1, swing.least) if swing else (1,)
    return np.vstack([moved(layer.grid.points, layer.shift, factor) for layer in layers for factor in factors])
