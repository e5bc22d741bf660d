"""The CAD files among a case's meshes."""

from pathlib import Path

import numpy as np

from dgfem.errors import InputError, Key
from dgfem.io.case.meshes import MeshSource
from dgfem.io.case.model import Case
from dgfem.io.geometry.meshing import Focus, Geometry, geometry_kind, mesh_geometry
from dgfem.io.meshes.building import naming_the_file
from dgfem.io.meshes.objects import SAVED_NAME

Geometries = dict[Key, Geometry]
"""By the key of the section that names the file."""


def saved_names(source: MeshSource, folder: Path) -> dict[Key, str]:
    """Return the names that the meshes of CAD files have in a result folder. Parts are told apart by their places."""
    return {
        key: SAVED_NAME.replace(".", f".{number}.") if source.parts else SAVED_NAME
        for number, (key, part) in enumerate(source.by_key.items(), 1)
        if part.file and geometry_kind(folder / part.file)
    }


def mesh_geometries(source: MeshSource, folder: Path, adapts: Focus | None = None) -> Geometries:
    parts, keys, found = source.by_key, saved_names(source, folder), {}
    for key, part in parts.items():
        if key in keys and part.name is not None:
            raise InputError("chooses among the meshes of a MED file; remove it", (*key, "name"))
        if key not in keys and part.file and part.size and (folder / part.file).exists():
            message = "applies to a CAD file, and a mesh has its cells already; remove it, and use 'refine'"
            raise InputError(message, (*key, "size"))
    for key in keys:
        with naming_the_file(path := folder / (parts[key].file or ""), key):
            found[key] = mesh_geometry(path, size if isinstance(size := parts[key].size, float) else None, adapts)
    return found


def focus_of(case: Case) -> Focus | None:
    """Only the faces of a single file that is neither turned nor moved are known before it is meshed."""
    if not case.accuracy:
        return None
    places = {f"peaks.{name}": own for name, own in (case.peaks or {}).items()}
    mesh, place = case.mesh, places.get(case.accuracy.of or "")
    if not place or mesh.parts or mesh.rotate or mesh.translate:
        return Focus()
    near = place.near if place.near and len(place.near) == 3 else ()
    return Focus(tuple(map(str, np.ravel(place.boundary or ()))), tuple(each / mesh.scale for each in near))


def with_bonds(case: Case, geometries: Geometries) -> Case:
    """The solids of one CAD file are bonded where they touch, unless the case has `ties`."""
    whole = geometries.get(("mesh",))
    return case.model_copy(update={"ties": "auto"}) if whole and whole.is_assembly and case.ties is None else case


def geometry_warnings(source: MeshSource, geometries: Geometries) -> list[str]:
    parts = source.by_key
    return [
        text for key, own in geometries.items() for text in own.warnings((source.scale, parts[key].scale) != (1, 1))
    ]
