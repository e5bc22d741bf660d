"""The places at which a case asks for results. They are found before the solve, so that a mistake costs no time."""

from dataclasses import dataclass, field

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, facet_nodes
from dgfem.mesh.topology import joined_ranges
from dgfem.model.conditions import Selection
from dgfem.model.model import Model
from dgfem.physics.selection import select_sides
from dgfem.post.nodes import node_offsets
from dgfem.post.paths import Line, locate_paths
from dgfem.post.probes import Location, locate_probes


@dataclass(frozen=True, eq=False)
class Gauges:
    probes: dict[str, Location] = field(default_factory=dict)
    peaks: dict[str, Array] = field(default_factory=dict)
    """The sorted rows of `CellNodes` among which each is sought."""
    paths: dict[str, Line] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, space: Space) -> "Gauges":
        probes = locate_probes(space.mesh, model.probes)
        if model.problem != "elasticity":
            return cls(probes)
        peaks = {name: peak_rows(space.uniform, place) for name, place in model.peaks.items()}
        return cls(probes, peaks, locate_paths(space.mesh, model.paths))


def peak_rows(space: Space, place: Selection) -> Array:
    mesh, offsets = space.mesh, node_offsets(space)
    ranks = np.empty(len(mesh.cells), np.int64)
    ranks[mesh.given_order] = np.arange(len(ranks))
    if place.region:
        own = np.sort(ranks[mesh.select("region", place.region, (*place.key, "region"))])
        return joined_ranges(offsets[own], offsets[own + 1])
    cells, facets = np.divmod(select_sides(mesh, place), mesh.sides_per_cell)
    rows = [
        (offsets[ranks[cells[own]], None] + facet_nodes(cell_type, space.degree)[facets[own]]).ravel()
        for cell_type, own in mesh.by_type(cells)
    ]
    return np.unique(np.concatenate(rows))
