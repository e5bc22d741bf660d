"""From a CAD file to a mesh of curved tetrahedra: the sizes, the attempts, and the check of what Gmsh made."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.measures import cell_measures
from dgfem.io.case.file_kinds import kind_by_suffix, kind_of
from dgfem.io.geometry.launch import GmshFailure, ask_gmsh
from dgfem.io.geometry.units import MILLIMETRES, length_unit
from dgfem.io.meshes.formats.gmsh import listing_of
from dgfem.io.meshes.mending import mended
from dgfem.mesh.cell_types import Array
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.mesh import RawMesh
from dgfem.mesh.surface.true_shape import SHAPE_DEGREE
from dgfem.mesh.topology import components

READING_SECONDS, MESHING_SECONDS, CELLS_PER_SECOND = 30, 120, 2000
"""Gmsh is stopped after these times. Meshing gets a second more for so many of the cells that are expected."""
ACROSS, THICKNESSES, PER_CIRCLE = 16, 3, 12
"""A cell is at most the model's diagonal over the first, so many wall thicknesses, and a circle over the last."""
COARSE_ACROSS, COARSE_CIRCLE, FINE_CIRCLE = 8, 10, 24
"""The same for a mesh that adapts, with the last on the faces of its peak. Refining those later would cost far more
unknowns, since a tetrahedron has eight children."""
FINEST = 1 / 32
"""Of the largest size: curvature asks for no smaller cells."""
AUTOMATIC_CELLS, MOST_CELLS = 60_000, 20_000_000
VOLUME_TOLERANCE = 0.01
SETTINGS = {
    "Mesh.Binary": 1,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFromPoints": 0,
}
ATTEMPTS: list[tuple[float, dict[str, float]]] = [
    (1.0, {}),
    (0.85, {"Mesh.Algorithm": 1, "Mesh.Algorithm3D": 10}),  # MeshAdapt on the faces, and HXT inside
    (0.6, {"Mesh.Algorithm": 5, "Mesh.MeshSizeFromCurvature": 2 * PER_CIRCLE, "Mesh.MeshSizeMin": 0}),
]
"""Each scales the sizes, and changes some of the settings."""


@dataclass(frozen=True)
class Face:
    kind: str
    area: float
    point: list[float]


@dataclass(frozen=True)
class Focus:
    """The faces whose peak a mesh adapts to, if any. Such a mesh gets samples of all faces, to put new nodes on."""

    names: tuple[str, ...] = ()
    near: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Geometry:
    """A meshed CAD file. Lengths are in millimetres, if the file has a unit."""

    name: str
    unit: str | None
    size: float
    """The largest that a cell was to have."""
    volumes: list[float]
    faces: list[Face]
    is_assembly: bool
    """Whether it has solids that share no face."""
    loose_faces: int
    """How many bound no solid, and are left out."""
    msh: bytes

    def mesh(self) -> RawMesh:
        return mended(listing_of(self.msh))

    def warnings(self, is_scaled: bool) -> list[str]:
        found = []
        if self.unit not in ("mm", None) and not is_scaled:
            remedy = f"'scale: {1 / MILLIMETRES[self.unit]:.10g}'" if self.unit in MILLIMETRES else "'scale'"
            found.append(
                f"the unit of {self.name} is {self.unit}, and its lengths are converted to mm; "
                f"give the case in mm, or go back to {self.unit} with the mesh's {remedy}"
            )
        if self.loose_faces:
            found.append(f"{self.name} has faces that bound no solid, and they are left out: {self.loose_faces}")
        return found


def geometry_kind(path: Path) -> str | None:
    """Return step, iges or brep; or None for any other file, and for one that cannot be read."""
    with suppress(OSError):
        named = kind_by_suffix(path)
        if not (named and named.reader) and path.is_file() and path.stat().st_size and (kind := kind_of(path)):
            return kind.geometry or None
    return None


def mesh_geometry(path: Path, size: float | None = None, adapts: Focus | None = None) -> Geometry:
    """An `InputError` gives the cause, and leaves it to the caller to name the file."""
    return _meshed(path.absolute(), size, adapts, path.read_bytes())


@lru_cache(maxsize=4)  # for the runs of a study
def _meshed(path: Path, size: float | None, adapts: Focus | None, content: bytes) -> Geometry:
    task = {"file": str(path), "kind": (kind := geometry_kind(path) or ""), "sampling": SHAPE_DEGREE * bool(adapts)}
    try:
        survey = ask_gmsh(task, READING_SECONDS + len(content) / 1e6)[0]
    except GmshFailure as failure:
        raise InputError(f"Gmsh cannot read it: {failure}; export it again from the CAD program, as STEP") from None
    if not (solids := survey["solids"]):
        what = "only faces that close no volume" if survey["loose_faces"] else "nor any face"
        raise InputError(f"it holds no solid, {what}; export the part as a solid, best as STEP")
    volumes = np.array([solid["volume"] for solid in solids])
    areas = np.array([sum(survey["faces"][face]["area"] for face in solid["faces"]) for solid in solids])
    sizes = np.full(len(solids), size) if size else _automatic_sizes(solids, volumes, areas, ACROSS)
    smallest, per_circle = FINEST * sizes.min(), PER_CIRCLE
    if adapts and not size:
        sizes, per_circle = _automatic_sizes(solids, volumes, areas, COARSE_ACROSS), COARSE_CIRCLE
        task["focus"] = {**vars(adapts), "per_circle": FINE_CIRCLE}
    settings = SETTINGS | {"Mesh.MeshSizeFromCurvature": per_circle, "Mesh.MeshSizeMin": smallest}
    if (cells := _expected_cells(volumes, areas, sizes)) > MOST_CELLS:
        raise InputError(
            f"'size: {size:g}' would give about {cells:.1g} cells, and the limit is {MOST_CELLS:,}; "
            "give a larger size, in mm and before 'scale', or leave it out"
        )
    points, msh, share = _attempts(task, sizes, settings, volumes, MESHING_SECONDS + cells / CELLS_PER_SECOND)
    faces = [
        Face(face["kind"].lower(), face["area"], point) for face, point in zip(survey["faces"], points, strict=True)
    ]
    unit, largest = length_unit(content, kind), float(share * sizes.max())
    return Geometry(path.name, unit, largest, volumes.tolist(), faces, _are_apart(solids), survey["loose_faces"], msh)


def _automatic_sizes(solids: list[dict[str, Any]], volumes: Array, areas: Array, across: int) -> Array:
    """Twice a wall's volume over its area is its thickness."""
    corners = np.reshape([solid["box"] for solid in solids], (-1, 3))
    diagonal = np.linalg.norm(np.ptp(corners, axis=0))
    sizes = np.clip(THICKNESSES * 2 * volumes / areas, 1e-6 * diagonal, diagonal / across)
    while _expected_cells(volumes, areas, sizes) > AUTOMATIC_CELLS:
        sizes = np.maximum(sizes, 1.1 * sizes.min())
    return sizes


def _expected_cells(volumes: Array, areas: Array, sizes: Array) -> float:
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.maximum(4.5 * volumes / sizes**3, 3.5 * areas / sizes**2).sum())


def _attempts(
    task: dict[str, Any], sizes: Array, first: dict[str, float], volumes: Array, seconds: float
) -> tuple[list[list[float]], bytes, float]:
    """Return the faces' points, the first sound mesh, and the share of the sizes that it has."""
    deadline, causes = time.monotonic() + seconds, list[str]()
    for share, settings in ATTEMPTS:
        left = max(deadline - time.monotonic(), 0) * (1 if len(causes) == len(ATTEMPTS) - 1 else 0.5)
        options = first | {"Mesh.MeshSizeMin": share * first["Mesh.MeshSizeMin"]} | settings
        try:
            # Gmsh's own untangling keeps nodes on their faces, but it may be what crashed.
            attempt = {"sizes": (share * sizes).tolist(), "options": options, "untangle": not causes}
            answer, msh = ask_gmsh(task | attempt, left)
            _check(msh, volumes)
            return answer["points"], msh, share
        except GmshFailure as failure:
            causes.append(str(failure))
    raise InputError(
        f"Gmsh cannot mesh it in {len(causes)} ways: {'; '.join(dict.fromkeys(causes))}. Try another 'size', "
        "remove slivers and tiny details in the CAD program, or mesh it elsewhere"
    )


def _check(msh: bytes, volumes: Array) -> None:
    try:
        mesh = check_mesh(mended(listing_of(msh)))
    except InputError as error:
        raise GmshFailure(f"in its mesh, {str(error).partition(';')[0]}") from None
    measures = cell_measures(mesh)
    for region, volume in zip(mesh.regions, volumes, strict=True):
        if abs((meshed := measures[region.members].sum()) - volume) > VOLUME_TOLERANCE * volume:
            raise GmshFailure(f"its mesh of {region.name} has a volume of {meshed:.6g}, not {volume:.6g}")


def _are_apart(solids: list[dict[str, Any]]) -> bool:
    count = len(solids)
    links = np.array([(number, count + face) for number, solid in enumerate(solids) for face in solid["faces"]])
    return bool(components(links.T, links.max() + 1).any())
