"""A field on the deformed shape."""

from dataclasses import replace

import numpy as np

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.pictures.animation import Swing
from dgfem.pictures.body import Body, Frame
from dgfem.pictures.camera import Camera, view_axes
from dgfem.pictures.colours import ColourScale
from dgfem.pictures.layers import body_layers, points_of, ring_layers
from dgfem.pictures.notation import number_text
from dgfem.pictures.pieces import Pieces
from dgfem.pictures.quantity import Quantity, cells_of, read_quantity
from dgfem.pictures.request import Cut, Options, Subject
from dgfem.pictures.scene import TIMES, Scene, origin_notes, view_notes
from dgfem.pictures.surfaces import Plane, Surfaces, surfaces_of

# Shares of the body's diagonal.
WANTED_MOTION, LARGEST_TRUE_MOTION, LARGEST_MOTION = 0.1, 0.2, 100
MOST_SHORTENING = 0.5
HIDDEN = 0.05
"""A field that stays below this share of its peak on the surface cannot be seen there."""


def field_scene(subject: Subject, options: Options) -> Scene:
    assert subject.vtu
    grid, quantity = read_quantity(subject.vtu, options.field)
    cells, region = cells_of(grid)
    frame = Frame.around(np.asarray(grid.points))
    points, notes = frame.place(np.asarray(grid.points)), origin_notes(subject)
    shift = np.zeros(points.shape)
    if quantity.motion is not None:
        motion = quantity.motion / frame.size
        scale = (
            automatic_scale(points, cells, motion, quantity.mode is None) if options.scale is None else options.scale
        )
        if abs(scale) * float(np.abs(motion).max()) > LARGEST_MOTION:
            raise InputError(f"--scale {scale:g} moves the body over {LARGEST_MOTION} times its size; give less")
        shift = scale * motion
        notes.append(f"deformation {TIMES} {number_text(scale)}" if shift.any() else "undeformed")
    elif options.scale:
        raise InputError("--scale applies to a displacement, and this result has none; remove it")
    body = Body(frame, points, cells, region, shift, quantity.values, options.zoom, "degree" in grid.cell_data)
    options = replace(options, cut=options.cut or _revealing_cut(body, quantity))
    axes = view_axes(body, subject.case.mesh, options)
    shown, places = _scalars(quantity.values), points + shift
    plane = Plane.through(body, options.cut, axes[2], points[np.abs(shown).argmax()]) if options.cut else None
    surfaces = surfaces_of(body, plane, options.section)
    strength = np.abs(shown) * (plane.heights(points) <= 0 if plane else 1)
    if options.section:
        shown, places = _in_section(surfaces)
        strength = np.abs(shown)
    colours = ColourScale.of(shown, quantity.peak, options.limits)
    layers = body_layers(body, surfaces, colours.table, lambda values: colours.shades(_scalars(values)))
    swing = _swing(quantity, shift) if options.animate else None
    camera = Camera.framing(body, axes, points_of(layers, swing), peak := places[strength.argmax()])
    layers += ring_layers(camera, peak) if options.rings_peak and colours.low < colours.high else []
    return Scene(_title(subject, quantity), notes + view_notes(plane, options), layers, colours, camera, swing)


def _in_section(surfaces: Surfaces) -> tuple[Array, Array]:
    """Return the values at the section's points, and where those are drawn."""
    if not surfaces.faces:
        raise InputError("--section: the cut passes between the body's parts, and meets none; move it")
    (grid,) = surfaces.faces
    values = np.asarray(grid.point_data["values"]).reshape(grid.n_points, -1)
    return _scalars(values), np.asarray(grid.points + grid.point_data["shift"])


def _swing(quantity: Quantity, shift: Array) -> Swing:
    if not shift.any():
        cause = "this result has no displacement" if quantity.motion is None else "the shape is drawn undeformed"
        raise InputError(f"there is nothing to animate: {cause}; leave out --animate and --gif")
    return Swing(0.0 if quantity.mode is None else -1.0)


def automatic_scale(points: Array, cells: list[Pieces], motion: Array, has_true_size: bool) -> float:
    """Return 1, 2 or 5 times a power of ten: enough to see the motion, and too little to fold cells over."""
    if not (largest := np.linalg.norm(motion, axis=1).max()):
        return 1.0
    ends = np.vstack([part.nodes[:, np.array(part.shape.edges)].reshape(-1, 2) for part in cells]).T
    edges, changes = np.subtract(*points[ends]), np.subtract(*motion[ends])
    # The few cells at a singularity must not decide.
    shortening = np.quantile(-np.vecdot(edges, changes) / np.vecdot(edges, edges), 0.99)
    scale = 1 / max(largest / WANTED_MOTION, shortening / MOST_SHORTENING)
    if has_true_size and scale < 1 and largest <= LARGEST_TRUE_MOTION:
        return 1.0
    power = 10.0 ** np.floor(np.log10(scale) + 1e-9)
    return float(power * max(digit for digit in (1, 2, 5) if digit * power <= scale * (1 + 1e-6)))


def _revealing_cut(body: Body, quantity: Quantity) -> Cut | None:
    """Return a cut through the peak of a scalar mode that vanishes on the solid's outside."""
    if body.dimension == 2 or quantity.motion is not None:
        return None
    sizes = np.abs(_scalars(quantity.values))
    if max(sizes[faces.nodes].max() for faces in body.faces) >= HIDDEN * sizes.max():
        return None
    axis, frame = int((body.frame.high - body.frame.low).argmin()), body.frame
    return Cut.across(axis, (frame.low + frame.high)[axis] / 2 + frame.size * body.points[sizes.argmax(), axis])


def _scalars(values: Array) -> Array:
    return values[:, 0] if values.shape[1] == 1 else np.linalg.norm(values, axis=1)


def _title(subject: Subject, quantity: Quantity) -> str:
    part = quantity.component or "magnitude" * (quantity.values.shape[1] > 1)
    if quantity.mode is None:
        words = f"{quantity.array.replace('_', ' ')} {part}".replace("von mises", "von Mises stress").strip()
        return words[0].upper() + words[1:]
    measures = {
        "frequency": subject.frequencies,
        "load factor": subject.load_factors,
        "eigenvalue": subject.eigenvalues,
    }
    value = next((f", {name} {values[quantity.mode - 1]:.6g}" for name, values in measures.items() if values), "")
    return f"Mode {quantity.mode}{value}" + (f": displacement {part}" if part else "")
