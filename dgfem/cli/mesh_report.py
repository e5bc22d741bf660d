"""What `dgfem mesh` says of a file."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dgfem.cli.terminal import aligned
from dgfem.errors import point_text
from dgfem.fe.measures import cell_measures, cell_qualities, side_measures
from dgfem.io.geometry.meshing import Geometry, geometry_kind, mesh_geometry
from dgfem.io.meshes.building import naming_the_file
from dgfem.io.meshes.listing import split_by
from dgfem.io.meshes.reading import read_mesh
from dgfem.mesh.cell_types import Array
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.mesh import Group, Mesh
from dgfem.mesh.touching import touching_and_overlap_warnings
from dgfem.report.mesh_shape import MEASURE_NAMES, shape_of, shape_rows
from dgfem.report.wording import cad_text, counted


def describe_mesh(path: Path, name: str | None = None) -> dict[str, Any]:
    """Return the content of `dgfem mesh --json`."""
    with naming_the_file(path, ()):
        geometry = mesh_geometry(path) if name is None and geometry_kind(path) else None
        raw = geometry.mesh() if geometry else read_mesh(path, name)
        mesh = check_mesh(raw)
    cell_types: Counter[str] = Counter()
    for block in raw.blocks:
        for listed, cells in split_by(block.listed_nodes).items():
            cell_types[block.cell_type.name + str(listed) * (listed > block.vertices.shape[1])] += len(cells)
    measures = cell_measures(mesh)
    return {
        "dimension": mesh.dimension,
        "cells": len(mesh.cells),
        "cell_types": dict(cell_types),
        "measure": float(measures.sum()),
        "regions": {
            name: {"count": len(cells), "measure": float(measures[cells].sum())}
            for name, cells in _by_name(mesh.regions).items()
        },
        "boundaries": {name: _boundary(mesh, sides) for name, sides in _by_name(mesh.boundaries).items()},
        "edge_groups": {name: {"count": len(edges)} for name, edges in _by_name(mesh.edge_groups).items()},
        "point_groups": {name: {"count": count} for name, count in _point_counts(mesh).items()},
        "unusable_groups": mesh.other_groups,
        "vertices": len(mesh.points),
        "parts": int(mesh.part.max()) + 1,
        **shape_of(mesh, cell_qualities(mesh)),
        **(_geometry_report(geometry) if geometry else {}),
        # A run bonds the solids that touch.
        "warnings": mesh.warnings + (geometry.warnings(False) if geometry else touching_and_overlap_warnings(mesh)),
    }


def _geometry_report(geometry: Geometry) -> dict[str, Any]:
    return {
        "length_unit": geometry.unit,
        "size": geometry.size,
        "faces": {f"face{number}": vars(face) for number, face in enumerate(geometry.faces, 1)},
    }


def _by_name(groups: list[Group]) -> dict[str, Array]:
    """Groups that share a name are selected together."""
    merged: dict[str, Array] = {}
    for group in groups:
        earlier = merged.get(group.name)
        merged[group.name] = group.members if earlier is None else np.unique(np.r_[earlier, group.members], axis=0)
    return merged


def _point_counts(mesh: Mesh) -> dict[str, int]:
    """Of a node set, count the nodes that a support holds one by one."""
    counts = {name: len(points) for name, points in _by_name(mesh.vertex_groups).items()}
    for name, own in mesh.node_sets.items():
        if pins := len(np.unique(np.sort(own.pins, axis=1), axis=0)):
            counts[name] = pins + (0 if own.replaces_groups else counts.get(name, 0))
    return counts


def _boundary(mesh: Mesh, sides: Array) -> dict[str, Any]:
    once = sides[mesh.opposite.ravel()[sides] < sides]
    return {"count": len(once), "measure": float(side_measures(mesh, once).sum())}


def mesh_text(report: dict[str, Any]) -> str:
    dimension = report["dimension"]
    types = ", ".join(f"{count:,} {name}" for name, count in report["cell_types"].items())
    vertices, parts = counted(report["vertices"], "vertices"), counted(report["parts"], "parts")
    rows = [
        ("cells", f"{types}; {dimension}D, {vertices}, {parts}"),
        *shape_rows(report, dimension, report["measure"]),
    ]
    if "faces" in report:
        rows.insert(0, ("geometry", cad_text(report["length_unit"], len(report["regions"]), report["size"])))
    kinds = [
        ("regions", "region", "cells", dimension),
        ("boundaries", "boundary", "facets", dimension - 1),
        ("edge_groups", "edge group", "edges", 0),
        ("point_groups", "point group", "points", 0),
    ]
    for key, label, members, own_dimension in kinds:
        for name, group in report[key].items():
            if face := report.get("faces", {}).get(name):
                rows.append((name, f"{face['kind']}, area {face['area']:.6g}, through {point_text(face['point'])}"))
                continue
            measure = f", {MEASURE_NAMES[own_dimension]} {group['measure']:.6g}" if own_dimension else ""
            rows.append((f"{label} {name}", counted(group["count"], members) + measure))
    rows += [(f"unusable {name}", what) for name, what in report["unusable_groups"].items()]
    if not report["boundaries"]:
        rows.append(("boundaries", "none; choose facets with 'where'"))
    return aligned(rows)
