"""Gmsh meshes, whose physical groups are numbered within each dimension."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from dgfem.io.meshes.formats.gmsh_format import ELEMENTS, parse
from dgfem.io.meshes.listing import GMSH_ORDER, ElementGroup, Elements, Listing, in_vtk_order, joined
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group

NODE_SET = "node set:"
"""Gmsh has no node sets, so a saved mesh gives each as a group of points whose name starts with this."""


def read(path: Path) -> Listing:
    return listing_of(path.read_bytes())


def listing_of(content: bytes) -> Listing:
    file = parse(content)
    del content
    tags, points = map(np.concatenate, zip(*file.nodes, strict=True))
    listing, start = Listing(points, tags, repeats_cells=True, surface_samples=file.surface_samples), 0
    file.nodes.clear()
    members: dict[tuple[int, int], list[Array]] = defaultdict(list)
    for block in file.elements:
        shape, dimension, _ = ELEMENTS[block.gmsh_type]
        nodes = in_vtk_order(shape, block.nodes, GMSH_ORDER)
        listing.blocks.append(Elements(shape, nodes, block.labels.astype(np.int64)))
        for number in block.groups:
            members[dimension, number].append(np.arange(start, start + len(nodes)))
        start += len(nodes)
    for dimension, number in sorted({*members, *file.names}):
        name = file.names.get((dimension, number), str(number))
        if dimension == 0 and name.startswith(NODE_SET):
            nodes = [block.nodes[:, 0] for block in file.elements if block.gmsh_type == 15 and number in block.groups]
            listing.node_sets.append(Group(name.removeprefix(NODE_SET), joined(nodes)))
        else:
            listing.groups.append(ElementGroup(name, joined(members[dimension, number]), number, dimension))
    return listing
