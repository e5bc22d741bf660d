"""A scene in PyVista, as a window, a PNG or a GIF."""

import io
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyvista as pv
from PIL import Image
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkCoordinate, vtkImageMapper, vtkMapper

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.pictures import lettering
from dgfem.pictures.animation import FRAME_MILLISECONDS, FRAMES, moved
from dgfem.pictures.protocol import NO_GL
from dgfem.pictures.request import SIZE, Options
from dgfem.pictures.scene import INK, Scene

DISTANCE = 4
"""Of the camera, in diagonals of what it shows."""
MARGIN, TRIAD = 24, 110
"""In pixels of the default size."""
LARGEST_LETTERING = 1.2
"""Lettering grows with the picture, until it takes this multiple of its usual share of the shorter side."""
OFF_SCREEN_WINDOWS = ("vtkEGLRenderWindow", "vtkOSOpenGLRenderWindow")
NO_WINDOW = (
    "the display cannot be reached, or has no OpenGL; check DISPLAY, install GLX (Debian or Ubuntu: "
    "apt install libgl1 libgl1-mesa-dri), or write a file with --png FILE or --html FILE"
)


def plotter_of(scene: Scene, off_screen: bool, fineness: float = 1.0) -> pv.Plotter:
    """Return the layers under the camera, with lines `fineness` times as wide. Nothing here uses GL yet."""
    plotter = pv.Plotter(off_screen=off_screen, theme=pv.themes.DocumentTheme(), lighting="none")
    plotter.add_light(pv.Light(position=(-0.3, 0.4, 1), light_type="camera light"))
    vtkMapper.SetResolveCoincidentTopologyToPolygonOffset()
    for layer in scene.layers:
        if isinstance(layer.colour, str):
            colours: dict[str, object] = {"color": layer.colour}
        else:
            table = pv.LookupTable(values=np.rint(255 * np.c_[layer.colour, np.ones(len(layer.colour))]))
            table.scalar_range = 0, 1
            colours = {"scalars": "shade", "cmap": table, "interpolate_before_map": True, "show_scalar_bar": False}
        light = {"ambient": 0.68, "diffuse": 0.36} if layer.lit else {"ambient": 1.0, "diffuse": 0.0}
        actor = plotter.add_mesh(layer.grid, line_width=max(1, fineness * layer.line_width), **colours, **light)
        # Faces step back in depth, so that the lines on them show.
        actor.mapper.SetRelativeCoincidentTopologyPolygonOffsetParameters(1.5 * fineness, 2)
    camera = scene.camera
    distance = DISTANCE * camera.reach
    plotter.camera_position = [camera.centre + distance * camera.axes[2], camera.centre, camera.axes[1]]
    plotter.enable_parallel_projection()
    plotter.reset_camera_clipping_range()
    if scene.swing:  # the range must hold the body in every pose
        plotter.camera.clipping_range = distance - camera.reach, distance + camera.reach
    return plotter


def write_png(path: Path, scene: Scene, options: Options) -> None:
    plotter = lettered(scene, options, off_screen=True)
    _screenshot(plotter).save(path, "PNG", optimize=True)
    plotter.close()


def write_gif(path: Path, scene: Scene, options: Options) -> None:
    assert scene.swing
    plotter, pose, frames = lettered(scene, options, off_screen=True), _poser(scene), list[Image.Image]()
    for factor in scene.swing.factors[: FRAMES // 2 + 1]:
        pose(factor)
        plotter.render()
        frame = _screenshot(plotter)
        # One palette for all frames keeps the colours from flickering.
        frames.append(frame.quantize(palette=frames[0], dither=Image.Dither.NONE) if frames else _first_frame(frame))
    plotter.close()
    later = frames[1:] + frames[-2:0:-1]
    frames[0].save(path, "GIF", save_all=True, append_images=later, duration=FRAME_MILLISECONDS, loop=0)


def _first_frame(frame: Image.Image) -> Image.Image:
    # Pillow looks colours up by six bits, and would take a pale grey for the white of the background.
    (reduced := frame.quantize()).putpalette([255 if value >= 248 else value for value in reduced.getpalette()])
    return reduced


def _screenshot(plotter: pv.Plotter) -> Image.Image:
    pixels = plotter.screenshot(return_img=True)
    if pixels is None or not np.ptp(pixels):
        raise InputError(NO_GL)
    return Image.fromarray(pixels)


def _poser(scene: Scene) -> Callable[[float], None]:
    """Return a function that moves the layers to a multiple of their displacement."""
    starts = [(layer, np.array(layer.grid.points)) for layer in scene.layers if layer.shift is not None]

    def pose(factor: float) -> None:
        for layer, points in starts:
            layer.grid.points[:] = moved(points, layer.shift, factor)

    return pose


def show_window(scene: Scene, options: Options) -> None:
    plotter = lettered(scene, options, off_screen=False)
    # Where it cannot reach the display, VTK falls back to a window that nobody sees, and waits for it to be closed.
    if plotter.render_window.GetClassName() in OFF_SCREEN_WINDOWS:
        raise InputError(NO_WINDOW)
    if scene.camera.flat:
        plotter.enable_2d_style()
    if scene.swing:
        pose, factors = _poser(scene), scene.swing.factors
        plotter.iren.initialize()  # a timer needs it
        plotter.add_timer_event(sys.maxsize, FRAME_MILLISECONDS, lambda step: pose(factors[step % FRAMES]))
    plotter.show(title=f"{scene.title} - {scene.notes[0]}")


def lettered(scene: Scene, options: Options, off_screen: bool) -> pv.Plotter:
    """Return a plotter with the heading above the body, and the key to its right."""
    ratios = np.divide(size := options.size, SIZE)
    fineness = min(ratios.max(), LARGEST_LETTERING * ratios.min())
    plotter, margin = plotter_of(scene, off_screen, fineness), round(fineness * MARGIN)
    plotter.window_size = list(size)
    dpi = 100 * fineness * options.lettering
    heading, key = _pixels(lettering.heading(scene, dpi, size[0] / dpi)), _pixels(lettering.key(scene, "png", dpi))
    # White bands keep the lettering clear of a body that is zoomed or moved.
    above, beside = len(heading) + margin // 2, key.shape[1] + 2 * (margin // 2)
    band = np.pad(key, ((size[1], size[1]), (margin // 2, margin // 2), (0, 0)), constant_values=255)
    _pin(plotter, band, (1, 0.5), (-beside, -(len(band) + len(heading)) // 2))
    band = np.pad(heading, ((margin // 2, 0), (margin, size[0]), (0, 0)), constant_values=255)
    _pin(plotter, band, (0, 1), (0, -above))
    triad = fineness * TRIAD / np.array(size)
    plotter.add_axes(color=INK, viewport=(0, 0, *triad), xlabel="x", ylabel="y", zlabel="z" * (not scene.camera.flat))
    low = np.array([fineness * TRIAD, 1.5 * margin])
    high = np.array(size) - (beside + margin / 2, above + margin)
    pixel = (scene.camera.extent / (high - low)).max()
    offset = pixel * (np.array(size) - low - high) / 2 @ scene.camera.axes[:2]
    camera = plotter.camera
    camera.position, camera.focal_point = camera.position + offset, camera.focal_point + offset
    camera.parallel_scale = pixel * size[1] / 2
    return plotter


def _pixels(png: bytes) -> Array:
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def _pin(plotter: pv.Plotter, pixels: Array, anchor: tuple[float, float], offset: tuple[int, int]) -> None:
    """Show an image with its lower left corner at an offset from a point that keeps its place in a resized window."""
    image = pv.ImageData(dimensions=(pixels.shape[1], len(pixels), 1))
    image.point_data["colour"] = pixels[::-1].reshape(-1, 3)
    actor = vtkActor2D(mapper=vtkImageMapper(input_data=image, color_window=255, color_level=127.5))
    reference = vtkCoordinate()
    reference.SetCoordinateSystemToNormalizedViewport()
    reference.SetValue(*anchor)
    actor.GetPositionCoordinate().SetReferenceCoordinate(reference)
    actor.SetPosition(*offset)
    plotter.renderer.AddViewProp(actor)
