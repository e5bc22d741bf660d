"""The mesh that a case asks for."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from dgfem.errors import InputError, Key
from dgfem.io.case.meshes import MeshPart, MeshSource, Rotation
from dgfem.io.meshes.reading import read_mesh
from dgfem.mesh import shapes, transforms
from dgfem.mesh.cell_children import refined_counts
from dgfem.mesh.cell_types import CELL_TYPES, Array, CellType
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.faceting import faceting_warnings
from dgfem.mesh.mapping import unit
from dgfem.mesh.mesh import Mesh, RawMesh
from dgfem.mesh.surface.curving import curved
from dgfem.mesh.surface.given_facets import last_digit
from dgfem.mesh.touching import touching_and_overlap_warnings
from dgfem.model.conditions import Tie
from dgfem.physics.tie_search import tied

SizeCheck = Callable[[dict[CellType, int]], None]
"""Told how many cells of each type the mesh will have, before they are made; it raises to refuse them."""


def build_mesh(
    source: MeshSource,
    folder: Path,
    degree: int,
    check_size: SizeCheck = lambda counts: None,
    given: RawMesh | None = None,
    ties: Sequence[Tie] = (),
    meshed: dict[Key, RawMesh] | None = None,
) -> Mesh:
    """Read or generate the mesh for elements of this degree, and tie it. A `given` mesh stands for the source's file.

    `meshed` has the meshes of CAD files.
    Degree 1 gets straight cells: on curved ones it could not represent a rigid rotation.
    """
    parts = source.by_key
    # Shapes alone are refined by generating more cells, which puts the new vertices on their true arcs.
    splits = source.refine if source.files else 0
    read, counts = dict[Key, RawMesh](), Counter[CellType]()
    for key, part in parts.items():
        if part.file:
            with naming_the_file(None if given else folder / part.file, key):
                read[key] = raw = given or (meshed or {}).get(key) or _read(source, folder / part.file, part.name)
            for block in raw.blocks:
                counts[block.cell_type] += len(block.vertices)
        else:
            counts[CELL_TYPES[part.cell or ""]] += _cell_count(part, source.refine - splits)
    check_size(refined_counts(counts, splits))
    raws = {
        key: _placed(read.pop(key) if part.file else _generate(part, source.refine - splits, degree > 1), part, key)
        for key, part in parts.items()
    }
    whole = _assembled(raws, source) if source.parts else raws.pop(("mesh",))
    try:
        with naming_the_file(folder / source.file if source.file and not given else None, ("mesh",)):
            mesh = _checked(whole, source, degree, splits)
    except InputError:
        for key, raw in raws.items():  # a cell's number means something only in its own file
            with naming_the_file(folder / (parts[key].file or ""), key):
                check_mesh(raw, degree)
        raise
    mesh = tied(mesh, ties, source.scale) if ties else mesh
    if source.shape or (mesh.listed and mesh.listed.is_kept and mesh.listed.connections):  # those join its parts
        return mesh
    return replace(mesh, warnings=mesh.warnings + touching_and_overlap_warnings(mesh))


def _read(source: MeshSource, path: Path, name: str | None) -> RawMesh:
    if not source.as_deck:
        return read_mesh(path, name)
    from dgfem.io.decks.deck_mesh import read_deck_mesh

    return read_deck_mesh(path, source)


@contextmanager
def naming_the_file(path: Path | None, key: Key) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if error.key else InputError(f"{path}: {error}" if path else str(error), key) from None


def _checked(raw: RawMesh, source: MeshSource, degree: int, splits: int) -> Mesh:
    curves = source.curve and bool(source.files)
    for split in range(splits):
        mesh = check_mesh(raw, straight_children=degree == 1)
        if not split and curves:
            mesh = curved(mesh, source.scale, straight_children=degree == 1)
        elif not split:
            mesh = replace(mesh, warnings=mesh.warnings + faceting_warnings(mesh))
        raw = transforms.refined(mesh)
    mesh = check_mesh(transforms.shuffled(raw) if source.shuffle else raw, max_order=degree)
    return curved(mesh, source.scale, straight_children=False) if curves and not splits and degree > 1 else mesh


def _assembled(raws: dict[Key, RawMesh], source: MeshSource) -> RawMesh:
    dimensions = {key: raw.points.shape[1] for key, raw in raws.items()}
    if len(set(dimensions.values())) > 1:
        flat, solid = min(dimensions, key=dimensions.__getitem__), max(dimensions, key=dimensions.__getitem__)
        raise InputError(f"is a 2D mesh, and part '{solid[-1]}' is 3D; mesh all parts in one dimension", flat)
    return _placed(transforms.side_by_side({str(key[-1]): raw for key, raw in raws.items()}), source, ("mesh",))


def _placed(raw: RawMesh, part: MeshPart, key: Key) -> RawMesh:
    dimension = raw.points.shape[1]
    if part.file and (part.rotate or part.translate or "parts" in key):
        raw = replace(raw, rounding=last_digit(raw.points))
    raw = transforms.scaled(raw, part.scale)
    if not (part.rotate or part.translate is not None):
        return raw
    shift = [0.0] * dimension if part.translate is None else part.translate
    if len(shift) != dimension:
        raise InputError(
            f"a {dimension}D mesh needs {dimension} components here, not {len(shift)}", (*key, "translate")
        )
    turn = _turn(part.rotate, dimension, (*key, "rotate", "axis")) if part.rotate else np.eye(dimension)
    return transforms.moved(raw, turn, np.array(shift))


def _turn(rotation: Rotation, dimension: int, key: Key) -> Array:
    """Right angles are exact, so that faces which were flush stay so."""
    axis = np.array([0, 0, 1] if rotation.axis is None and dimension == 2 else rotation.axis or [], float)
    if len(axis) != 3 or not axis.any():
        raise InputError("needs a direction of three components, as in [0, 0, 1]", key)
    if dimension == 2 and axis[:2].any() and (rotation.angle % 180 or axis[2]):
        raise InputError("would turn a 2D mesh out of its plane; leave it out, for a turn about z", key)
    axis, radians = unit(axis), np.radians(rotation.angle % 360)
    cosine, sine = np.round([np.cos(radians), np.sin(radians)], 16 if rotation.angle % 90 else 0)
    turn = cosine * np.eye(3) + sine * np.cross(np.eye(3), axis) + (1 - cosine) * np.outer(axis, axis)
    return turn[:dimension, :dimension]


def _cell_count(shape: MeshPart, refine: int) -> int:
    cells = [count << refine for count in shape.cells or []]
    core = (cells[1] // 2) ** 2 if shape.shape == "inclusion" else 0
    return (math.prod(cells) + core) * len(shapes.PIECES[CELL_TYPES[shape.cell or ""]])


def _generate(shape: MeshPart, refine: int, is_curved: bool) -> RawMesh:
    cell_type, cells = CELL_TYPES[shape.cell or ""], [count << refine for count in shape.cells or []]
    if isinstance(shape.size, list):
        return shapes.box(shape.size, cells, cell_type)
    if shape.angle:
        return shapes.annulus(shape.radii or [], shape.angle, cells, cell_type, is_curved)
    return shapes.inclusion(shape.radii or [], cells, cell_type, is_curved)
