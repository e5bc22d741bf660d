"""The mesh with its regions, supports and loads, rebuilt from the resolved case."""

import itertools

import numpy as np
from matplotlib.colors import to_rgba_array

from dgfem.io.case.model import Case
from dgfem.mesh.cell_types import Array, lagrange_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.pictures.body import Body, Frame
from dgfem.pictures.camera import Camera, view_axes
from dgfem.pictures.layers import body_layers, points_of
from dgfem.pictures.marks import Mark, marks_of
from dgfem.pictures.notation import number_text
from dgfem.pictures.pieces import Pieces, facets_of
from dgfem.pictures.request import Options, Subject
from dgfem.pictures.scene import TIMES, Entry, Layer, Scene, origin_notes, placed, view_notes
from dgfem.pictures.surfaces import Plane, kept, surfaces_of
from dgfem.pictures.symbols import spatial, symbols_of

# Regions are pale, supports cool and loads warm.
REGION_COLOURS = ["#d9dee5", "#f3dfb0", "#c4e2c0", "#e2cdea", "#b9dcec", "#f2c9c2", "#e6e8b0", "#d6c6b4"]
MARK_COLOURS = {
    "support": ["#1558c9", "#0a8f4f", "#7a35b8", "#00a0b5", "#1b2a66", "#6b8e00"],
    "load": ["#d81e1e", "#f07c00", "#d0209a", "#8a4a14", "#bfa000"],
}
MARK_LEVEL = 4


def mesh_scene(subject: Subject, options: Options) -> Scene:
    mesh = subject.rebuilt_mesh()
    names, region = _regions(mesh)
    body = body_of(mesh, region, options.zoom)
    axes = view_axes(body, subject.case.mesh, options)
    plane = Plane.through(body, options.cut, axes[2]) if options.cut else None
    colours = list(itertools.islice(itertools.cycle(REGION_COLOURS), len(names)))
    layers = body_layers(
        body, surfaces_of(body, plane), to_rgba_array(colours)[:, :3], lambda values: (values[:, 0] + 0.5) / len(names)
    )
    marks, legend = marked(subject.case, subject.load_case, mesh, body, plane, focus := _finest(body, plane))
    layers += marks
    legend += [Entry(name, colour, "region") for name, colour in zip(names, colours, strict=True)]
    notes = [*origin_notes(subject), f"{len(mesh.cells):,} cells{', too many to draw' * (not body.shows_edges)}"]
    notes += ["before adaptation"] * bool(subject.case.accuracy)
    notes += [size_note(body), *view_notes(plane, options)]
    title = "Mesh, supports and loads" if subject.case.has_loads else "Mesh and supports"
    title = "Mesh and heat conditions" if subject.case.problem == "heat" else title
    return Scene(title, notes, layers, legend, Camera.framing(body, axes, points_of(layers), focus))


def marked(
    case: Case, load_case: str | None, mesh: Mesh, body: Body, plane: Plane | None, focus: Array
) -> tuple[list[Layer], list[Entry]]:
    """Return the supports and loads, and their legend."""
    palettes = {kind: itertools.cycle(palette) for kind, palette in MARK_COLOURS.items()}
    layers, legend = [], []
    for mark in marks_of(case, mesh, load_case):
        colour = next(palettes[mark.kind])
        layers += _mark_layers(mesh, body, mark, plane, focus, colour)
        legend.append(Entry(mark.label, colour, mark.kind if mark.vectors else "dot"))
    return layers, legend


def size_note(body: Body) -> str:
    sizes = (body.frame.high - body.frame.low)[: body.dimension]
    return "size " + f" {TIMES} ".join(number_text(size, 4) for size in sizes)


def _regions(mesh: Mesh) -> tuple[list[str], Array]:
    """Return the regions' labels, and each cell's place among them. Where regions overlap, the smallest shows."""
    index = np.full(len(mesh.cells), len(mesh.regions))
    for place, group in sorted(enumerate(mesh.regions), key=lambda item: -len(item[1].members)):
        index[group.members] = place
    labels = [f"region {group.name}" for group in mesh.regions] + ["in no region" if mesh.regions else "the body"]
    used, index = np.unique(index, return_inverse=True)
    return [labels[place] for place in used], index


def body_of(mesh: Mesh, region: Array, zoom: float) -> Body:
    points = spatial(mesh.geometry.reshape(-1, mesh.dimension))
    frame, region = Frame.around(points), np.repeat(region, mesh.geometry.shape[1])
    cells = _cells(mesh, np.arange(len(mesh.cells)))
    return Body(frame, frame.place(points), cells, region, np.zeros(points.shape), region[:, None].astype(float), zoom)


def _finest(body: Body, plane: Plane | None) -> Array:
    """Return a corner of the smallest face that the cut leaves."""
    corners = body.points[np.concatenate([faces.corners[:, 0] for faces in body.faces])]
    removed = plane.heights(corners) > 0 if plane else False
    return corners[(np.linalg.norm(body.areas, axis=1) + removed).argmin()]


def _cells(mesh: Mesh, cells: Array) -> list[Pieces]:
    starts = mesh.geometry.shape[1] * cells[:, None]
    return [
        Pieces(shape, mesh.order, starts[places] + np.arange(len(lagrange_nodes(shape, mesh.order))))
        for shape, places in mesh.by_type(cells)
    ]


def side_pieces(mesh: Mesh, sides: Array) -> list[Pieces]:
    cells, local = np.divmod(sides, mesh.sides_per_cell)
    by_type = zip(_cells(mesh, cells), mesh.by_type(cells), strict=True)
    return [own for part, (_, places) in by_type for own in part.facets(local[places])]


def _mark_layers(mesh: Mesh, body: Body, mark: Mark, plane: Plane | None, focus: Array, colour: str) -> list[Layer]:
    flat, layers = mesh.dimension == 2, []
    if mark.place.sides.size:
        facets = side_pieces(mesh, mark.place.sides)
        if (lines := kept(body, facets if flat else facets_of(facets), plane)).n_cells:
            layers.append(Layer(placed(lines, lines.points, MARK_LEVEL * flat), colour, 3.0 if flat else 1.4))
    if (symbols := symbols_of(mark, body, plane, focus)).n_cells:
        layers.append(Layer(placed(symbols, symbols.points, MARK_LEVEL * flat), colour, lit=not flat))
    return layers
