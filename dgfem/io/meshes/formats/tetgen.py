"""The `.node` and `.ele` files of TetGen and Triangle, with the boundary markers of their `.face` or `.edge` file.

meshio is not used: it reads neither those markers nor second-order cells, and never returns from an empty file.
"""

from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import UNENDED, reporting_damage
from dgfem.io.meshes.formats.numbered import add_numbered, filled_lines, ordered_elements, text_of, whole
from dgfem.io.meshes.listing import Elements, Listing, split_by
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group

_ORDER = {"triangle": "12 02 01", "tetra": "23 03 01 12 13 02"}


def read(path: Path) -> Listing:
    node_file, cell_file = _beside(path, ".node"), _beside(path, ".ele")
    if missing := [file.name for file in (node_file, cell_file) if not file.is_file()]:
        raise InputError(f"a TetGen mesh is a .node and an .ele file, and '{missing[0]}' is not there; copy it too")
    warnings: list[str] = []
    with reporting_damage(f"'{node_file.name}'"):
        (dimension, attributes, is_marked), nodes = _table(node_file, warnings)
        shape, facet, suffix = {2: ("triangle", "line", ".edge"), 3: ("tetra", "triangle", ".face")}[dimension]
        nodes = nodes.reshape(len(nodes), 1 + dimension + attributes + is_marked)
        listing = Listing(nodes[:, 1 : 1 + dimension], whole(nodes[:, 0]), warnings=warnings)
        node_markers = split_by(whole(nodes[:, -1])) if is_marked else {}
    with reporting_damage(f"'{cell_file.name}'"):
        (count, attributes), table = _table(cell_file, warnings)
        table = table.reshape(len(table), 1 + count + attributes)
        cells = ordered_elements(shape, whole(table[:, 1 : 1 + count]), whole(table[:, 0]), _ORDER)
        # An attribute may be any number, so the distinct ones are counted unless all are whole.
        values, numbers = np.unique(table[:, 1 + count : 2 + count].ravel(), return_inverse=True)
        if np.isfinite(values).all() and (values % 1 == 0).all():
            add_numbered(listing, [cells], [whole(values)[numbers]], {})
        else:
            add_numbered(listing, [cells], [numbers + 1], dict(enumerate(map(str, values.tolist()), 1)))
    if (facet_file := _beside(path, suffix)).is_file():
        with reporting_damage(f"'{facet_file.name}'"):
            (is_marked,), table = _table(facet_file, warnings)
            if is_marked and len(table):
                # TetGen lists a face's middle nodes before its marker, and may list its two cells after it.
                markers = whole(table[:, 7 if count == 10 and table.shape[1] > 7 else 1 + dimension])
                table = whole(table[markers != 0])
                facets = Elements(facet, table[:, 1 : 1 + dimension], table[:, 0])
                add_numbered(listing, [facets], [markers[markers != 0]], {})
                return listing
    listing.node_sets = [Group(str(number), listing.node_tags[at]) for number, at in node_markers.items() if number]
    return listing


def _beside(path: Path, suffix: str) -> Path:
    if path.suffix.lower() == suffix:
        return path
    return upper if (upper := path.with_suffix(suffix.upper())).is_file() else path.with_suffix(suffix)


def _table(path: Path, warnings: list[str]) -> tuple[list[int], Array]:
    """Return the numbers after the count on the first line, and the rows."""
    header, *lines = filled_lines(text := text_of(path))
    count, *settings = map(int, header.split())
    if count != len(lines) or min(settings) < 0:
        raise ValueError
    if text.rpartition("\n")[2].strip() == [header, *lines][-1]:
        warnings.append(f"in '{path.name}', {UNENDED}")
    return settings, np.loadtxt(lines, ndmin=2) if lines else np.empty((0, 0))
