"""Exodus II files, in classic netCDF or in HDF5: element blocks, side sets and node sets.

meshio is not used: it needs the netCDF4 library, and drops side sets and the names of blocks.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.numbered import add_numbered
from dgfem.io.meshes.listing import DIMENSIONS, Elements, Listing, joined, unsupported
from dgfem.io.meshes.second_order import in_likelier_order
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group

_VARIABLES = re.compile(r"coord[xyz]?|(connect|elem_ss|side_ss|node_ns)\d+|(eb|ss|ns)_(prop1|names|status)")
_SHAPES = {"TET": "tetra", "HEX": "hexahedron", "WED": "wedge", "PYR": "pyramid", "TRI": "triangle", "QUA": "quad"}
_SHAPES |= {"SHE": "quad", "SPH": "point", "CIR": "point"} | dict.fromkeys(("BAR", "BEA", "EDG", "TRU"), "line")
"""By the first three letters of a block's element type."""
_ORDER = {
    "hexahedron": "01 12 23 30 04 15 26 37 45 56 67 74 01234567 0123 4567 0374 1265 0154 2376",
    "wedge": "01 12 20 03 14 25 34 45 53 0143 1254 0253",
}
_SIDES = {
    "triangle": "01 12 20",
    "quad": "01 12 23 30",
    "tetra": "0133 1233 0322 0211",
    "hexahedron": "0154 1265 2376 0473 0321 4567",
    "wedge": "0143 1254 0352 0211 3455",
    "pyramid": "0144 1244 2344 0433 0321",
}
"""The corners of each side. A triangle among quadrilaterals repeats one."""
_SHELL_FACES = {"triangle": "0122 0122", "quad": "0123 0123"}
"""A shell's first two sides are its faces, and its edges follow."""

Variables = dict[str, Array]


def read(path: Path) -> Listing:
    variables, types = _variables(path)
    with reporting_damage("its list of nodes"):
        axes = variables["coord"] if "coord" in variables else [variables[n] for n in variables if n[:5] == "coord"]
        listing = Listing(np.column_stack(list(axes)).astype(float))
    shells = []
    with reporting_damage("an element block"):
        for index, number, name in _entities(variables, "eb", "connect"):
            nodes, kind = _integers(variables[f"connect{index}"]), types[f"connect{index}"].upper()
            if nodes.ndim != 2 or not 0 < nodes.min() <= nodes.max() <= len(listing.points):
                raise (unsupported("polygons or polyhedra") if kind[:2] in ("NS", "NF") else ValueError)
            if (shape := "triangle" if kind == "SHELL3" else _SHAPES.get(kind[:3])) is None:
                raise unsupported(f"elements of type {kind!r}")
            block = Elements(shape, nodes - 1, listing.element_count + 1 + np.arange(len(nodes)))
            # meshio writes second-order cells in VTK's order of nodes.
            block = in_likelier_order(block, listing.points, _ORDER)
            add_numbered(listing, [block], [np.full(len(nodes), number)], {number: name})
            shells.append("SHELL" in kind)
    with reporting_damage("a side set"):
        _add_side_sets(listing, variables, shells)
    with reporting_damage("a node set"):
        for index, number, name in _entities(variables, "ns", "node_ns"):
            listing.node_sets.append(Group(name, _integers(variables[f"node_ns{index}"]).ravel() - 1, number))
    return listing


def _variables(path: Path) -> tuple[Variables, dict[str, str]]:
    """Return the arrays of the mesh in the order of their names, and the element type of each block."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"CDF\5":
        raise InputError("it is netCDF with 64-bit data, which is not read; convert it with: nccopy -k nc4 OLD NEW")
    if start.startswith(b"CDF"):
        from scipy.io import netcdf_file

        # From memory, a damaged count cannot ask for more bytes than there are.
        with reporting_damage("the file", AttributeError, SyntaxError), netcdf_file(io.BytesIO(path.read_bytes())) as f:
            found = {name: f.variables[name] for name in sorted(filter(_VARIABLES.fullmatch, f.variables))}
            types = {name: _text(own.elem_type) for name, own in found.items() if name.startswith("connect")}
            return {name: own.data for name, own in found.items()}, types
    from dgfem.io.meshes.formats import hdf5

    with hdf5.opened(path, "the file") as file:
        found = {name: file[name] for name in sorted(filter(_VARIABLES.fullmatch, file))}
        types = {name: _text(own.attrs["elem_type"]) for name, own in found.items() if name.startswith("connect")}
        return {name: hdf5.values_of(own) for name, own in found.items()}, types


def _text(value: str | Array) -> str:
    text = value if isinstance(value, str) else np.asarray(value).tobytes().decode(errors="replace")
    return text.partition("\0")[0].strip()


def _integers(values: Array) -> Array:
    return values.astype(np.int64, casting="same_kind")


def _entities(variables: Variables, kind: str, prefix: str) -> Iterator[tuple[int, int, str]]:
    """Yield the index, number and name of each block or set that is not empty."""
    indices = sorted(int(name.removeprefix(prefix)) for name in variables if name.startswith(prefix))
    if not set(np.flatnonzero(variables.get(f"{kind}_status", joined([])) == 1) + 1) <= set(indices):
        raise ValueError
    for index in indices:
        number = int(_integers(variables[f"{kind}_prop1"])[index - 1])
        name = _text(variables[f"{kind}_names"][index - 1]) if f"{kind}_names" in variables else ""
        yield index, number, name or str(number)


def _add_side_sets(listing: Listing, variables: Variables, shells: list[bool]) -> None:
    if not (sets := list(_entities(variables, "ss", "elem_ss"))):
        return
    elements, sides = (
        [_integers(variables[f"{part}_ss{index}"]).ravel() - 1 for index, _, _ in sets] for part in ("elem", "side")
    )
    facets = _facets(listing, shells, *np.array([joined(elements), joined(sides)]))
    for (_, number, name), own in zip(sets, np.split(facets, np.cumsum([*map(len, elements)])), strict=False):
        own = own[own[:, 0] >= 0]
        is_triangles = own.shape[1] == 4 and (own[:, 2] == own[:, 3]).all()
        listing.surfaces.append(Group(name, own[:, :3] if is_triangles else own, number))


def _facets(listing: Listing, shells: list[bool], elements: Array, sides: Array) -> Array:
    """Return the corners of each side, or -1 if it is of another dimension than the mesh's facets."""
    if elements.min() < 0 or elements.max() >= listing.element_count or sides.min() < 0:
        raise ValueError
    dimension = int(listing.element_dimensions().max())
    facets = np.full((len(elements), 4 if dimension == 3 else 2), -1)
    starts = np.cumsum([0, *(len(block.labels) for block in listing.blocks)])
    owners = np.searchsorted(starts, elements, "right") - 1
    # A triangle with three coordinates is a shell, but some programs number its sides as in the plane.
    used = sides[np.array([block.shape == "triangle" for block in listing.blocks])[owners]]
    are_shells = listing.points.shape[1] == 3 and (dimension == 3 or used.max(initial=0) > 2 or (used == 2).all())
    for index, (block, is_shell) in enumerate(zip(listing.blocks, shells, strict=True)):
        if DIMENSIONS[block.shape] < 2:
            continue
        is_shell |= block.shape == "triangle" and bool(are_shells)
        words = (_SHELL_FACES[block.shape].split() if is_shell else []) + _SIDES[block.shape].split()
        if sides[owners == index].max(initial=0) >= len(words):
            raise ValueError
        for side, word in enumerate(words):
            if len(word) == facets.shape[1]:
                rows = np.flatnonzero((owners == index) & (sides == side))
                facets[rows] = block.nodes[elements[rows] - starts[index]][:, list(map(int, word))]
    return facets
