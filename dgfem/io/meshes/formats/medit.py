"""Medit text meshes. Groups are the elements' reference numbers.

meshio is not used: it has no second-order cells here, and allocates whatever a damaged count asks for.
"""

import re
from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import UNENDED, has_unused_nodes, lacks_digits, reporting_damage
from dgfem.io.meshes.listing import (
    GMSH_ORDER,
    NODE_COUNTS,
    Elements,
    Listing,
    in_vtk_order,
    joined,
    numbered_groups,
    split_by,
    unsupported,
)
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group

ELEMENTS = {
    "edges": ("line", 2),
    "edgesp2": ("line", 3),
    "triangles": ("triangle", 3),
    "trianglesp2": ("triangle", 6),
    "quadrilaterals": ("quad", 4),
    "quadrangles": ("quad", 4),
    "quadrilateralsq2": ("quad", 9),
    "tetrahedra": ("tetra", 4),
    "tetrahedrap2": ("tetra", 10),
    "hexahedra": ("hexahedron", 8),
    "hexaedra": ("hexahedron", 8),
    "hexahedraq2": ("hexahedron", 27),
    "prisms": ("wedge", 6),
    "pentahedra": ("wedge", 6),
    "prismsp2": ("wedge", 18),
    "pyramids": ("pyramid", 5),
    "pyramidsp2": ("pyramid", 14),
}
ORDER = {"hexahedron": "01 12 23 30 45 56 67 74 04 15 26 37 0123 4567 0154 1265 2376 3047 01234567"}
_REFUSED = re.compile(r".*[pq]\d(ordering)?|poly.*")
_HINTS = re.compile(
    "meshversionformatted|identifier|geometry|corners|ridges|required.*|normal.*|tangent.*|subdomain.*|.*ongeometric.*"
    "|angleofcornerbound|boundingbox|cracked.*|equivalen.*"
)
"""Sections that only guide a mesher."""


def read(path: Path) -> Listing:
    text = re.sub(r'#.*|".*"', "", path.read_text("utf-8-sig", errors="replace"))
    _, *parts = re.split(r"(?<!\S)([A-Za-z]\w*)", text)
    if not {"dimension", "vertices"} <= {keyword.lower() for keyword in parts[::2]} or parts[0] == "MFEM":
        raise InputError("this is not a Medit mesh with Dimension and Vertices; save the mesh again in a known format")
    listing, dimension = Listing(np.empty((0, 3))), 0
    references, vertex_references = [], joined([])
    for keyword, body in zip(parts[::2], parts[1::2], strict=True):
        name = keyword.lower()
        with reporting_damage(f"its {keyword} section"):
            if name == "end":
                break
            if name == "dimension":
                dimension = {"1": 1, "2": 2, "3": 3}[body.strip()]
            elif name == "vertices":
                table = _table(body.lower().replace("d", "e"), [dimension + 1], float)
                listing.points, listing.node_tags = table[:, :-1], np.arange(1, len(table) + 1)
                vertex_references = table[:, -1].clip(-(2**53), 2**53).astype(np.int64)
            elif name in ELEMENTS:
                shape, count = ELEMENTS[name]
                # Gmsh lists second-order cells other than simplices under the plain keyword, in its own order.
                is_plain = name in ("quadrilaterals", "hexahedra", "prisms", "pyramids")
                table = _table(body, [count + 1 for count in (NODE_COUNTS[shape] if is_plain else [count])], np.int64)
                nodes = in_vtk_order(shape, table[:, :-1], GMSH_ORDER if is_plain else ORDER)
                listing.blocks.append(Elements(shape, nodes, np.arange(1, len(table) + 1)))
                references.append(table[:, -1])
            elif not _HINTS.fullmatch(name) and body.strip() != "0":
                if _REFUSED.fullmatch(name):
                    raise unsupported(f"elements in its {keyword} section")
                listing.warnings.append(f"the mesh has a section {keyword}, which is not known and not read")
    else:
        if has_unused_nodes(listing):
            listing.warnings.append("the file has no End, and vertices are unused; check that it is not cut off")
        elif name in ELEMENTS and text[-1].isdigit() and lacks_digits(references[-1]):
            listing.warnings.append(UNENDED)
    return with_groups(listing, references, vertex_references)


def with_groups(listing: Listing, references: list[Array], vertex_references: Array) -> Listing:
    listing.groups = numbered_groups(joined(references))
    # Where facets carry the boundaries' numbers, those of the vertices only repeat them, with ties at the corners.
    dimensions, vertex_groups = listing.element_dimensions(), split_by(vertex_references)
    if len(vertex_groups) > 1 and dimensions.max(initial=0) - 1 not in dimensions:
        listing.node_sets = [Group(str(number), rows + 1) for number, rows in vertex_groups.items() if number]
    return listing


def _table(body: str, widths: list[int], dtype: type) -> Array:
    values: Array = np.fromstring(body.strip(), dtype, sep=" ")
    width = widths[[width * float(values[0]) for width in widths].index(len(values) - 1)]
    return values[1:].reshape(-1, width)
