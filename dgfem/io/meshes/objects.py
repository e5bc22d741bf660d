"""scikit-fem and meshio meshes, given in place of a file. Neither library is imported for it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.cell_arrays import add_skfem_groups, array_groups
from dgfem.io.meshes.listing import NODE_COUNTS, ElementGroup, Elements, Listing, joined, split_by, unsupported
from dgfem.io.meshes.mending import mended
from dgfem.mesh.cell_types import CELL_TYPES, Array, node_numbers
from dgfem.mesh.mesh import Group, RawMesh

SAVED_NAME = "resolved.msh"
"""The file in a result folder that stands for the object."""

_SKFEM_SHAPES = {
    "RefTri": "triangle",
    "RefQuad": "quad",
    "RefTet": "tetra",
    "RefHex": "hexahedron",
    "RefWedge": "wedge",
}
_MESHIO_SHAPES = {"vertex": "point", "curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}


def take_mesh_object(case: Any) -> tuple[Any, RawMesh | None]:
    """Return the case with `SAVED_NAME` in place of a mesh object, and that mesh; or the case as it is, and None."""
    entry = case.get("mesh") if isinstance(case, Mapping) else None
    keys = entry if isinstance(entry, Mapping) else {"file": entry}
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(keys.get("file")).__mro__}
    if not bases & {("skfem", "Mesh"), ("meshio", "Mesh")}:
        return case, None
    try:
        raw = mended((_from_skfem if ("skfem", "Mesh") in bases else from_meshio)(keys["file"]))
    except InputError as error:
        raise InputError(error.args[0], ("mesh",)) from None
    return {**case, "mesh": {**keys, "file": SAVED_NAME}}, raw


def _from_skfem(mesh: Any) -> Listing:
    shape = _SKFEM_SHAPES.get(mesh.refdom.__name__)
    if shape is None:
        raise unsupported("beams")
    if mesh.elem.interior_dofs > 1:
        raise InputError("a periodic or discontinuous scikit-fem mesh is not supported; give the plain mesh")
    order = np.argsort(node_numbers(CELL_TYPES[shape], 2, mesh.elem.doflocs))
    nodes = mesh.dofs.element_dofs.T[:, order].astype(np.int64)
    listing = Listing(mesh.doflocs.T, blocks=[Elements(shape, nodes, np.arange(len(nodes)))])
    for name, cells in (mesh.subdomains or {}).items():
        listing.groups.append(ElementGroup(str(name), _indices(name, cells, len(nodes))))
    for name, facets in (mesh.boundaries or {}).items():
        listing.surfaces.append(Group(str(name), mesh.facets.T[_indices(name, facets, mesh.nfacets)]))
    return listing


def from_meshio(mesh: Any) -> Listing:
    listing = Listing(np.asarray(mesh.points, float))
    if listing.points.ndim != 2 or listing.points.shape[1] > 3:
        raise InputError("its points must be rows of two or three coordinates")
    starts = np.cumsum([0, *map(len, mesh.cells)])
    for block, start in zip(mesh.cells, starts, strict=False):
        listing.blocks.append(meshio_elements(block, start))
    arrays = {name: np.concatenate(pieces) for name, pieces in mesh.cell_data.items() if np.ndim(pieces[0]) < 3}
    sets = {
        name: joined(
            [
                start + _indices(name, members, len(block))
                for block, start, members in zip(mesh.cells, starts, pieces, strict=False)
                if members is not None
            ]
        )
        for name, pieces in mesh.cell_sets.items()
        if not str(name).startswith("gmsh:")
    }
    listing.node_sets = [
        Group(str(name), _indices(name, own, len(mesh.points))) for name, own in mesh.point_sets.items()
    ]
    if "gmsh:physical" in arrays:
        listing.repeats_cells = True
        listing.groups = _physical_groups(arrays["gmsh:physical"], listing.element_dimensions(), mesh.field_data, sets)
    elif getattr(mesh, "cell_tags", None) and "cell_tags" in arrays:
        sets |= _med_groups(mesh.cell_tags, arrays["cell_tags"])
    elif not sets:
        listing.groups = array_groups(arrays, listing.warnings)
    if getattr(mesh, "point_tags", None) and "point_tags" in mesh.point_data:
        listing.node_sets += [
            Group(*pair) for pair in _med_groups(mesh.point_tags, mesh.point_data["point_tags"]).items()
        ]
    named = {group.name for group in listing.groups}
    listing.groups += [ElementGroup(str(name), members) for name, members in sets.items() if name not in named]
    add_skfem_groups(listing, arrays)
    return listing


def meshio_elements(block: Any, start: int) -> Elements:
    name = re.sub(r"vtk_lagrange_|\d+$", "", block.type.lower())
    if (shape := _MESHIO_SHAPES.get(name, name)) not in NODE_COUNTS:
        raise unsupported(f"cells of type {block.type}")
    nodes = np.asarray(block.data, np.int64) if len(block) else np.empty((0, NODE_COUNTS[shape][0]), np.int64)
    return Elements(shape, nodes, start + np.arange(len(nodes)))


def _indices(name: object, members: Any, count: int) -> Array:
    """A set may be indices or a mask."""
    try:
        return np.arange(count)[np.asarray(members)].ravel() if np.size(members) else joined([])
    except IndexError:
        raise InputError(f"set '{name}' must hold indices below {count}; correct it") from None


def _physical_groups(numbers: Array, dimensions: Array, names: Any, sets: dict[str, Array]) -> list[ElementGroup]:
    """meshio keeps one number for each element, and groups that overlap only as sets."""
    by_number = {(int(key[1]), int(key[0])): name for name, key in names.items() if np.shape(key) == (2,)}
    groups = []
    for dimension, alike in split_by(dimensions).items():
        for number, places in split_by(numbers.ravel()[alike].astype(np.int64)).items():
            name = by_number.get((dimension, number), str(number))
            if number > 0:
                groups.append(ElementGroup(name, sets.get(name, alike[places]), number))
    return groups


def _med_groups(families: dict[int, list[str]], numbers: Array) -> dict[str, Array]:
    names = dict.fromkeys(name for groups in families.values() for name in groups)
    return {
        name: np.flatnonzero(np.isin(numbers, [number for number, groups in families.items() if name in groups]))
        for name in names
    }
