"""The nodes and elements of MOAB meshes, read by meshio."""

from pathlib import Path

import h5py

from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.through_meshio import first_order_listing, groups_lost, read_source
from dgfem.io.meshes.listing import Listing


def read(path: Path) -> Listing:
    with reporting_damage("the file", OSError, RuntimeError):
        mesh = read_source("h5m", path)
        with h5py.File(path) as file:
            first, has_sets = int(file["tstt/nodes/coordinates"].attrs["start_id"]), "tstt/sets/list" in file
    for block in mesh.cells:
        block.data = block.data - (first - 1)  # meshio takes the first node's number for 1
    listing = first_order_listing(mesh, "MOAB meshes")
    listing.warnings += [groups_lost("sets")] * has_sets
    return listing
