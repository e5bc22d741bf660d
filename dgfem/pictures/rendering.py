"""A scene in PyVista, as a window or a PNG."""

import io
from pathlib import Path

import numpy as np
import pyvista as pv
from PIL import Image
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkCoordinate, vtkImageMapper, vtkMapper

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.pictures import lettering
from dgfem.pictures.protocol import NO_GL
from dgfem.pictures.request import SIZE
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
    return plotter


def write_png(path: Path, scene: Scene, size: tuple[int, ...]) -> None:
    plotter = _lettered(scene, size, off_screen=True)
    pixels = plotter.screenshot(return_img=True)
    plotter.close()
    if pixels is None or not np.ptp(pixels):
        raise InputError(NO_GL)
    Image.fromarray(pixels).save(path, "PNG", optimize=True)


def show_window(scene: Scene, size: tuple[int, ...]) -> None:
    plotter = _lettered(scene, size, off_screen=False)
    # Where it cannot reach the display, VTK falls back to a window that nobody sees, and waits for it to be closed.
    if plotter.render_window.GetClassName() in OFF_SCREEN_WINDOWS:
        raise InputError(NO_WINDOW)
    if scene.camera.flat:
        plotter.enable_2d_style()
    plotter.show(title=f"{scene.title} - {scene.notes[0]}")


def _lettered(scene: Scene, size: tuple[int, ...], off_screen: bool) -> pv.Plotter:
    """Return a plotter with the heading above the body, and the key to its right."""
    ratios = np.divide(size, SIZE)
    fineness = min(ratios.max(), LARGEST_LETTERING * ratios.min())
    plotter, margin = plotter_of(scene, off_screen, fineness), round(fineness * MARGIN)
    plotter.window_size = list(size)
    heading, key = (
        _pixels(lettering.heading(scene, 100 * fineness)),
        _pixels(lettering.key(scene, "png", 100 * fineness)),
    )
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
