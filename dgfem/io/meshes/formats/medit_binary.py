"""Binary Medit meshes, versions 1 to 4. Each section starts with its code and the position of the next one.

meshio is not used: it skips second-order cells, and accepts a file that is cut off between two sections.
"""

from pathlib import Path

import numpy as np

from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.medit import ELEMENTS, ORDER, with_groups
from dgfem.io.meshes.formats.numbered import ordered_elements
from dgfem.io.meshes.listing import Listing, joined, unsupported
from dgfem.mesh.cell_types import Array

_DIMENSION, _VERTICES, _END = 3, 4, 54
_KEYWORDS = {5: "edges", 6: "triangles", 7: "quadrilaterals", 8: "tetrahedra", 9: "prisms", 10: "hexahedra"}
_KEYWORDS |= {24: "trianglesp2", 25: "edgesp2", 27: "quadrilateralsq2", 30: "tetrahedrap2", 33: "hexahedraq2"}
_KEYWORDS |= {49: "pyramids", 86: "prismsp2", 87: "pyramidsp2"}
_REFUSED = {
    "polygons or polyhedra": (46, 47),
    "elements of order 3 or 4": (*range(88, 94), *range(96, 104)),
    "elements with their own order of nodes": range(127, 141),
}
_SIZES = {1: (4, 4, 4), 2: (4, 8, 4), 3: (4, 8, 8), 4: (8, 8, 8)}
"""By version, the bytes of an integer, a coordinate and a position."""


def read(path: Path) -> Listing:
    content = path.read_bytes()
    listing, references, vertex_references = Listing(np.empty((0, 3))), [], joined([])
    with reporting_damage("the file"):
        order = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}[content[:4]]

        def number(size: int, at: int) -> int:
            return int(np.frombuffer(content, f"{order}i{size}", 1, at)[0])

        integer, real, position = _SIZES[number(4, 4)]
        start, dimension = 8, 0

        def rows(row: np.dtype) -> Array:
            body = content[start + 4 + position + integer : end]
            return np.frombuffer(body, row).reshape(max(0, number(integer, start + 4 + position)), *row.shape)

        while (code := number(4, start)) != _END:
            if not start < (end := number(position, start + 4)) <= len(content):
                raise ValueError
            if code == _DIMENSION:
                dimension = {2: 2, 3: 3}[number(4, start + 4 + position)]
            elif code == _VERTICES:
                table = rows(np.dtype([("at", f"{order}f{real}", (dimension,)), ("reference", f"{order}i{integer}")]))
                listing.points, listing.node_tags = table["at"].astype(float), np.arange(1, len(table) + 1)
                vertex_references = table["reference"].astype(np.int64)
            elif code in _KEYWORDS:
                shape, count = ELEMENTS[_KEYWORDS[code]]
                table = rows(np.dtype((f"{order}i{integer}", (count + 1,)))).astype(np.int64)
                listing.blocks.append(ordered_elements(shape, table[:, :-1], np.arange(1, len(table) + 1), ORDER))
                references.append(table[:, -1])
            elif refused := [what for what, codes in _REFUSED.items() if code in codes]:
                raise unsupported(refused[0])
            start = end
    return with_groups(listing, references, vertex_references)
