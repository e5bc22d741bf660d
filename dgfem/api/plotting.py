"""The picture of `dgfem view`, in the caller's own process, where PyVista can hand it to a notebook."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pyvista as pv

from dgfem.errors import InputError
from dgfem.io.results.vtu import write_vtu
from dgfem.pictures import rendering
from dgfem.pictures.field_scene import field_scene
from dgfem.pictures.protocol import NO_GL
from dgfem.pictures.request import Options
from dgfem.pipeline.views import View

_TRIAL = "import pyvista; pyvista.Plotter(off_screen=True, window_size=(8, 8)).screenshot()"


def plot(view: View, field: str | None, scale: float | None, cut: str | None, keywords: dict[str, Any]) -> Any:
    options, subject = Options.parse(field, scale, cut), view.subject
    options = replace(options, size=tuple(keywords.pop("window_size", None) or options.size))
    with tempfile.TemporaryDirectory() as scratch:
        if not subject.vtu:
            write_vtu(vtu := Path(scratch, "solution.vtu"), view.grids)
            subject = replace(subject, vtu=vtu)
        scene = field_scene(subject, options)
    if not _has_gl():
        raise InputError(NO_GL)
    off_screen = keywords.pop("off_screen", pv.OFF_SCREEN or bool(keywords.get("screenshot")))
    plotter = rendering.lettered(scene, options, off_screen)
    if not plotter.off_screen and plotter.render_window.GetClassName() in rendering.OFF_SCREEN_WINDOWS:
        raise InputError("there is no display to open a window on; write a file with screenshot='picture.png'")
    if scene.camera.flat:
        plotter.enable_2d_style()
    return plotter.show(**keywords)


@cache
def _has_gl() -> bool:
    """Without a GL library VTK crashes, and would take the caller's results with it. So a child tries first."""
    return subprocess.run([sys.executable, "-P", "-c", _TRIAL], capture_output=True).returncode >= 0
