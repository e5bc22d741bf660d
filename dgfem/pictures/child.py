"""The process that draws. It reads a pickled list of `Request`s from its parent."""

import json
import pickle
import sys

from dgfem.errors import InputError
from dgfem.pictures.protocol import DRAWN, REFUSAL, USING_GL
from dgfem.pictures.request import MESH, Part, Request

PACKAGES = {"trame_vtk": "trame-vtk", "vtkmodules": "vtk", "PIL": "pillow"}
"""The modules that pip knows by another name."""


def draw(request: Request) -> None:
    from dgfem.pictures import rendering

    if isinstance(request.subject, Part):
        from dgfem.pictures.geometry_scene import geometry_scene

        scene = geometry_scene(request.subject, request.options)
    else:
        if request.options.field == MESH:
            from dgfem.pictures.mesh_scene import mesh_scene as scene_of
        else:
            from dgfem.pictures.field_scene import field_scene as scene_of

        scene = scene_of(request.subject, request.options)
    if request.html:
        from dgfem.pictures.page import write_page

        write_page(request.html, scene)
    if request.png:
        print(USING_GL, flush=True)
        rendering.write_png(request.png, scene, request.options)
    if request.gif:
        print(USING_GL, flush=True)
        rendering.write_gif(request.gif, scene, request.options)
    if request.needs_window:
        print(USING_GL, flush=True)
        rendering.show_window(scene, request.options)


def outcome(request: Request) -> str:
    try:
        draw(request)
    except InputError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        package = PACKAGES.get(module, module)
        message = f"drawing needs the package {package}; install it with 'pip install {package}'"
    except MemoryError:
        message = "drawing ran out of memory; open the VTU file in ParaView on a larger machine"
    except OSError as error:
        message = f"cannot write the picture: {error.strerror or error}; free the disk, or choose another place"
    else:
        return DRAWN
    return REFUSAL + json.dumps(message)


if __name__ == "__main__":
    for each in pickle.load(sys.stdin.buffer):
        print(outcome(each), flush=True)
