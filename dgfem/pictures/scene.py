"""All that a picture shows, whether it becomes a window, a PNG or a page."""

from dataclasses import dataclass

import numpy as np
import pyvista as pv

from dgfem.mesh.cell_types import Array
from dgfem.pictures.animation import Swing
from dgfem.pictures.camera import Camera
from dgfem.pictures.colours import ColourScale
from dgfem.pictures.request import Options, Subject
from dgfem.pictures.surfaces import Plane

INK = "#202428"
TIMES = "\N{MULTIPLICATION SIGN}"
LIFT = 1e-3
"""In 2D, each level of lines lies this far above the last."""


@dataclass(frozen=True, eq=False)
class Layer:
    """Triangles or lines in one colour, or in a (colour, 3) table that their point array `shade` spans from 0 to 1."""

    grid: pv.PolyData
    colour: str | Array
    line_width: float = 1.0
    lit: bool = False
    shift: Array | None = None
    """The displacement that its points include."""


@dataclass(frozen=True)
class Entry:
    """A line of the legend. `symbol` is region, support, load or dot."""

    text: str
    colour: str
    symbol: str


@dataclass(frozen=True, eq=False)
class Scene:
    title: str
    notes: list[str]
    layers: list[Layer]
    key: ColourScale | list[Entry]
    camera: Camera
    swing: Swing | None = None

    @property
    def caption(self) -> str:
        return "  ·  ".join(self.notes)


def placed(grid: pv.DataSet, points: Array, level: int = 0) -> pv.PolyData:
    """Return the grid's bare cells at other points, raised to a level."""
    surface = pv.PolyData()
    surface.points = (points + np.array([0, 0, level * LIFT])).astype(np.float32)
    if isinstance(grid, pv.PolyData):
        surface.SetPolys(grid.GetPolys())
        surface.SetLines(grid.GetLines())
    else:
        (surface.SetLines if grid.celltypes[0] == pv.CellType.LINE else surface.SetPolys)(grid.GetCells())
    return surface


def origin_notes(subject: Subject) -> list[str]:
    """Return what tells this result from others."""
    is_plain = subject.case.is_scalar and not (subject.case.conducts and subject.case.model == "axisymmetric")
    model = None if is_plain else subject.case.model
    notes = [
        subject.folder.resolve().name.removesuffix(".out"),
        model and model.replace("_", " "),
        subject.load_case and f"load case {subject.load_case}",
    ]
    return [note for note in notes if note]


def view_notes(plane: Plane | None, options: Options) -> list[str]:
    return ([plane.text + ", section only" * options.section] if plane else []) + [f"zoom {TIMES} {options.zoom:g}"] * (
        options.zoom != 1
    )
