"""The XML meshes of legacy DOLFIN, read by meshio, with the regions that `dolfin-convert` saves beside them."""

import re
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.numbered import text_of
from dgfem.io.meshes.formats.through_meshio import read_texts
from dgfem.io.meshes.listing import Listing, joined, numbered_groups
from dgfem.io.meshes.objects import meshio_elements

_LISTS = {"vertices": "vertex", "cells": "triangle|tetrahedron", "mesh_function": "entity"}


def read(path: Path) -> Listing:
    text = text_of(path)
    if not re.search(r"<mesh\s[^>]*celltype\W+(triangle|tetrahedron)", text):
        raise InputError("it holds no DOLFIN mesh of triangles or tetrahedra; name the mesh's own file, or save XDMF")
    text, marked = re.subn(r"(?s)<(domains|data)>\s*<(?!/).*</\1>", "", text)
    texts = {"mesh.xml": text}
    if (regions := path.with_name(f"{path.stem}_physical_region.xml")).is_file():
        texts["mesh_regions.xml"] = text_of(regions)
    with reporting_damage(f"the file, or '{regions.name}'," if len(texts) > 1 else "the file"):
        for own in texts.values():
            _check_indices(own)
        mesh = read_texts("dolfin-xml", texts)
        listing = Listing(mesh.points, blocks=[meshio_elements(mesh.cells[0], 0)])
        listing.groups = numbered_groups(joined([own.astype(int) for own in mesh.cell_data.get("regions", [])]))
    if marked or path.with_name(f"{path.stem}_facet_region.xml").is_file():
        listing.warnings.append(
            "the markers inside a DOLFIN mesh and in its facet file are not read; save the mesh and its markers as "
            "XDMF, or choose facets by 'where'"
        )
    return listing


def _check_indices(text: str) -> None:
    """meshio leaves an entry that the file lacks as it finds it in memory."""
    for name, entry in _LISTS.items():
        for size in re.findall(rf"<{name}\s[^>]*\bsize\W+(\d+)", text):
            indices = sorted(map(int, re.findall(rf"<(?:{entry})\s[^>]*\bindex\s*=\s*.(\d+)", text)))
            if len(indices) != int(size) or indices != list(range(len(indices))):
                raise ValueError
