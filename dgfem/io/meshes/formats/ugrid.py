"""AFLR grids, read by meshio. Groups are the numbers of the boundary faces."""

from pathlib import Path

from dgfem.io.meshes.formats.through_meshio import first_order_listing, read_source
from dgfem.io.meshes.listing import Listing


def read(path: Path) -> Listing:
    """A name such as `part.lb8.ugrid` tells the encoding."""
    return first_order_listing(read_source("ugrid", path), "AFLR grids")
