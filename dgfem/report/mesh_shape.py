"""A mesh's size and the quality of its cells, for `dgfem mesh` and for a report."""

from typing import Any

import numpy as np

from dgfem.errors import point_text
from dgfem.fe.measures import edge_length_range
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh

MEASURE_NAMES = {1: "length", 2: "area", 3: "volume"}


def shape_of(mesh: Mesh, qualities: Array) -> dict[str, Any]:
    nodes, worst = mesh.geometry.reshape(-1, mesh.dimension), mesh.cells[qualities.argmin()]
    return {
        "bounds": [nodes.min(axis=0).tolist(), nodes.max(axis=0).tolist()],
        "edge_lengths": list(edge_length_range(mesh)),
        "quality": {
            "median": float(np.median(qualities)),
            "worst": float(qualities.min()),
            "worst_at": mesh.points[worst[worst >= 0]].mean(axis=0).tolist(),
        },
    }


def shape_rows(shape: dict[str, Any], dimension: int, measure: float) -> list[tuple[str, str]]:
    quality = shape["quality"]
    (low, high), worst_at = map(point_text, shape["bounds"]), point_text(quality["worst_at"])
    return [
        ("size", f"{MEASURE_NAMES[dimension]} {measure:.6g}, from {low} to {high}"),
        ("edges", "{:.3g} to {:.3g} long".format(*shape["edge_lengths"])),
        ("quality", f"median {quality['median']:.2f}, worst {quality['worst']:.2g} at {worst_at}; 1 is regular"),
    ]
