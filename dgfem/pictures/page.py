"""A scene as one HTML file, which holds the viewer and the data. Writing it needs no GL and no network."""

import base64
import html
import io
import json
import re
import string
import zipfile
from pathlib import Path
from typing import Any

from trame_vtk.modules.vtk import serializers
from trame_vtk.tools.vtksz2html import write_html

from dgfem.pictures import lettering
from dgfem.pictures.animation import FRAME_MILLISECONDS, FRAMES
from dgfem.pictures.rendering import plotter_of
from dgfem.pictures.scene import Scene

TEMPLATE = Path(__file__).with_name("page.html")
REMOTE_ICONS = "https://kitware.github.io/vtk-js/icon/"
"""The viewer would fetch its own icon from there."""


def write_page(path: Path, scene: Scene) -> None:
    viewer = io.StringIO()
    write_html(_archive(scene), viewer)
    key = lettering.key(scene, "svg").decode()
    page = string.Template(TEMPLATE.read_text("utf-8")).substitute(
        title=html.escape(scene.title),
        caption=html.escape(scene.caption),
        key=re.sub(r"<metadata>.*?</metadata>", "", key[key.index("<svg") :], flags=re.DOTALL),
        dragging="Drag to move" if scene.camera.flat else "Drag to turn, shift-drag to move",
        camera=json.dumps({"extent": scene.camera.extent.tolist(), "flat": scene.camera.flat}),
        motion=json.dumps(_motion(scene)),
        viewer=viewer.getvalue().partition("<body>")[2].rpartition("</body>")[0].replace(REMOTE_ICONS, "data:,"),
    )
    path.write_text(page, "utf-8")


def _motion(scene: Scene) -> dict[str, Any] | None:
    """Return the swing, and each layer's displacement as little-endian single-precision numbers in Base64."""
    if not scene.swing:
        return None
    shifts = [own.shift if own.shift is None else own.shift.astype("<f4").tobytes() for own in scene.layers]
    encoded = [shift and base64.b64encode(shift).decode() for shift in shifts]
    return {"least": scene.swing.least, "period": FRAMES * FRAME_MILLISECONDS, "shifts": encoded}


def _archive(scene: Scene) -> bytes:
    """Return the scene in the format of the vtk.js viewer. PyVista's own export would start a server."""
    plotter = plotter_of(scene, off_screen=True)
    serializers.initialize_serializers()
    context, window = serializers.SynchronizationContext(), plotter.render_window
    state = serializers.serialize(None, window, serializers.reference_id(window), context, 1)
    arrays = {
        entry["hash"]: entry | {"content": context.get_cached_data_array(entry["hash"], False)}
        for entry in serializers.extract_array_hash(state)
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("index.json", json.dumps({"hashes": arrays, "scene": state}))
    return file.getvalue()
