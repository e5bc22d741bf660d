"""Writing a stored result's fields in one of meshio's formats."""

import contextlib
import importlib
import io
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import meshio
import numpy as np

from dgfem.errors import InputError
from dgfem.io.results.meshio_mesh import meshio_mesh, type_name
from dgfem.io.results.replacing import new_stage
from dgfem.io.results.stored_fields import read_grid
from dgfem.mesh.cell_types import Array
from dgfem.model.expression import AXES
from dgfem.physics.tensors import VOIGT
from dgfem.post.host_grid import HostGrid
from dgfem.post.probes import COMPONENTS

_SIMPLICES = "triangle6", "tetra10"


def _as_they_are(name: str, values: Array) -> dict[str, Array]:
    return {name: values}


def _with_full_tensors(name: str, values: Array) -> dict[str, Array]:
    return {name: values[:, VOIGT.ravel()] if values.shape[1:] == (len(COMPONENTS),) else values}


def _by_component(name: str, values: Array) -> dict[str, Array]:
    if values.ndim == 1:
        return {name: values}
    labels = COMPONENTS if values.shape[1] == len(COMPONENTS) else "123" if "principal" in name else AXES
    return {f"{name}_{label}": column for label, column in zip(labels, values.T, strict=True)}


@dataclass(frozen=True)
class _Format:
    """`higher` are the types above degree 1 whose nodes meshio writes in the format's own order; None is all."""

    name: str
    higher: Collection[str] | None = None
    arrays: Callable[[str, Array], dict[str, Array]] = _as_they_are
    has_cell_data: bool = True
    tags: tuple[str, ...] = ()
    """What takes the regions. meshio reads no other array by cell from such a file if the cells' types differ."""


_FORMATS = {
    "vtu": _Format("vtu"),
    "vtk": _Format("vtk"),
    "xdmf": _Format("xdmf", (*_SIMPLICES, "quad9", "hexahedron27", "wedge18")),
    "med": _Format("med", _SIMPLICES),
    # meshio writes cells of several types only in this version.
    "gmsh": _Format(
        "gmsh22", (*_SIMPLICES, "quad9", "hexahedron27"), _with_full_tensors, tags=("gmsh:physical", "gmsh:geometrical")
    ),
    "exodus": _Format("exodus", (*_SIMPLICES, "quad9"), _by_component, has_cell_data=False),
    "avsucd": _Format("avsucd", (), tags=("avsucd:material",)),
    "tecplot": _Format("tecplot", (), _by_component),
}


def export_fields(vtu: Path, file: Path) -> tuple[list[Path], list[str]]:
    """Return the files written, and the warnings. A failure leaves earlier files as they were."""
    kind, target = _format_of(file), Path(os.path.realpath(file))
    mesh, warnings = _fitted(read_grid(vtu), kind, file.suffix)
    try:
        with new_stage(target.parent) as stage:
            _write(stage / file.name, mesh, kind)
            beside = [path.name for path in stage.iterdir() if path.name != file.name and path.suffix == ".h5"]
            for name in beside:
                if (target.parent / name).exists() and not target.exists():
                    raise InputError(f"cannot write {file}: its data would replace {name}; choose another name")
                (stage / name).replace(target.parent / name)
            (stage / file.name).replace(target)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror or error}; choose another place") from None
    return [file, *(file.with_name(name) for name in beside)], warnings


def _format_of(file: Path) -> _Format:
    by_suffix = {
        suffix: _FORMATS[name]
        for suffix, names in meshio.extension_to_filetypes.items()
        for name in names
        if name in _FORMATS
    }
    if not (kind := by_suffix.get(suffix := file.suffix.lower())):
        is_known = suffix in meshio.extension_to_filetypes
        cause = f"meshio cannot write these fields to {suffix} files" if is_known else "its suffix names no format"
        raise InputError(f"cannot write {file}: {cause}; choose from {', '.join(sorted(by_suffix))}")
    if kind.name == "xdmf" and ":" in file.name:
        raise InputError(f"cannot write {file}: XDMF cannot name a data file that has a colon; choose another name")
    return kind


def _fitted(grid: HostGrid, kind: _Format, suffix: str) -> tuple[meshio.Mesh, list[str]]:
    """Return the mesh as the format can hold it, and what that changes."""
    by_point = {
        label: own for name, values in grid.point_data.items() for label, own in kind.arrays(name, values).items()
    }
    names, warnings = [type_name(block) for block in grid.blocks()], []
    # Among cells of several types, XDMF's readers know only the linear ones.
    higher = () if kind.name == "xdmf" and len(names) > 1 else kind.higher
    mesh = meshio_mesh(
        replace(grid, point_data=by_point), lambda name: higher is None or name in higher, kind.name == "vtu"
    )
    if [block.type for block in mesh.cells] != names:
        warnings.append(
            f"each cell is cut into linear ones between its nodes, since meshio cannot write these cells to {suffix} "
            "files; .vtu keeps them whole"
        )
    regions = mesh.cell_data.pop("region") if kind.tags else []
    if mesh.cell_data and (not kind.has_cell_data or (kind.tags and len(names) > 1)):
        warnings.append(f"meshio loses these cells' {' and '.join(mesh.cell_data)} in {suffix} files; .vtu keeps all")
        mesh.cell_data = {}
    mesh.cell_data = dict.fromkeys(kind.tags, regions) | mesh.cell_data
    return mesh, warnings


def _write(path: Path, mesh: meshio.Mesh, kind: _Format) -> None:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # what meshio warns of is dealt with above
            meshio.write(path, mesh, kind.name)
    except ModuleNotFoundError as error:
        raise InputError(f"{path.suffix} files need {error.name}; install it with 'pip install {error.name}'") from None
    except (meshio.WriteError, SystemExit) as error:
        raise InputError(f"meshio cannot write this result to a {path.suffix} file ({error}); use .vtu") from None
    if kind.name == "xdmf":  # its symmetric tensors have another order, so readers would mislabel ours
        path.write_bytes(path.read_bytes().replace(b'AttributeType="Tensor6"', b'AttributeType="Vector"'))
    if kind.name == "exodus":
        _add_coordinate_columns(path)


def _add_coordinate_columns(path: Path) -> None:
    """meshio writes the coordinates in Exodus's old layout and the fields in its new one, so VTK finds no nodes."""
    with importlib.import_module("netCDF4").Dataset(path, "a") as file:
        file.file_size = np.int32(1)
        for axis, column in zip(AXES, file["coord"][:], strict=True):
            file.createVariable(f"coord{axis}", column.dtype, ("num_nodes",))[:] = column
