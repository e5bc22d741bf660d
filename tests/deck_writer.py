"""Decks of a small block in any element type, for comparisons with CalculiX and with closed forms."""

import re

import numpy as np

from dgfem.io.meshes.formats.abaqus_elements import FACES, element_type
from dgfem.mesh import shapes
from dgfem.mesh.cell_types import CELL_TYPES
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.topology import node_points, shared_nodes

SIZE = np.array([4.0, 1.0, 1.5])
STEEL = """*MATERIAL, NAME=Steel
*ELASTIC
210000., 0.3
*DENSITY
7.8e-9
*EXPANSION
1.2e-5
*CONDUCTIVITY
50.
"""
PRINTS = "*NODE PRINT, NSET=NALL\nU, RF\n*EL PRINT, ELSET=EALL\nS\n"
HEAT_PRINTS = "*NODE PRINT, NSET=NALL\nNT, RFL\n*EL PRINT, ELSET=EALL\nHFL\n"


def bent(points):
    """Move points so that no cell is a parallelogram, and every edge is curved."""
    return points + 0.06 * np.sin(1.3 * np.roll(points, 1, axis=1) + 0.9 * points + 1)


def sheared(points):
    return points + 0.2 * np.roll(points, 1, axis=1)


class Block:
    """It has the node sets NALL, LEFT and RIGHT, the element set EALL, and the surfaces SLEFT, SRIGHT and STOP.

    Its names end in `tag`, and its numbers are scattered from `first` on. `flat` are the points before their `warp`.
    """

    def __init__(self, name, cells=(4, 2, 2), warp=None, shift=0.0, tag="", first=1):
        kind = element_type(name)
        cell_type, self.name, self.tag = CELL_TYPES[kind.shape], name, tag
        self.dimension, degree = cell_type.dimension, 1 + (kind.nodes > len(cell_type.corners))
        mesh = check_mesh(shapes.box(SIZE[: self.dimension].tolist(), list(cells[: self.dimension]), cell_type))
        numbering = shared_nodes(mesh, degree)
        used, rows = np.unique(numbering.numbers[:, : kind.nodes], return_inverse=True)
        self.rows, self.flat = rows.reshape(-1, kind.nodes), node_points(mesh, degree, numbering.last_uses[used])
        self.points = (warp or np.copy)(self.flat + np.eye(self.dimension)[0] * shift)
        self.numbers = first + 2 * np.random.default_rng(0).permutation(len(used))
        self.elements, self._faces = first + 3 * np.arange(len(self.rows)), FACES[kind.shape]

    def nodes(self, axis, at):
        return self.numbers[np.isclose(self.flat[:, axis], at)]

    def faces(self, axis, at):
        """Return (element, face) numbers."""
        elements, faces = np.nonzero(np.isclose(self.flat[self.rows[:, self._faces], axis], at).all(axis=2))
        return np.c_[self.elements[elements], faces + 1]

    def __str__(self):
        tag, lines = self.tag, [f"*NODE, NSET=NALL{self.tag}"]
        lines += [row(number, *point) for number, point in zip(self.numbers, self.points, strict=True)]
        lines.append(f"*ELEMENT, TYPE={self.name}, ELSET=EALL{tag}")
        for number, nodes in zip(self.elements, self.numbers[self.rows], strict=True):
            lines.append(row(number, *nodes[:15]) + (",\n" + row(*nodes[15:])) * (len(nodes) > 15))
        for name, at in (("LEFT", 0), ("RIGHT", SIZE[0])):
            lines += [f"*NSET, NSET={name}{tag}", *map(str, self.nodes(0, at))]
        for name, *where in (("SLEFT", 0, 0), ("SRIGHT", 0, SIZE[0]), ("STOP", 1, SIZE[1])):
            lines += [f"*SURFACE, NAME={name}{tag}", *(f"{element}, S{face}" for element, face in self.faces(*where))]
        return "\n".join([*lines, f"*SOLID SECTION, ELSET=EALL{tag}, MATERIAL=Steel"]) + "\n"


def row(*values):
    return ", ".join(f"{value:.13g}" if isinstance(value, float) else str(value) for value in values)


def rows(values):
    return "".join(row(*own) + "\n" for own in values)


def step(procedure, cards="", prints=PRINTS, options=""):
    return f"*STEP{options}\n*{procedure}\n{cards}{prints}*END STEP\n"


def written(folder, *parts, name="job"):
    """Write the deck, and return its job: the path without a suffix."""
    (folder / f"{name}.inp").write_text(re.sub(r"\n\n+(?=\*)", "\n", "".join(map(str, parts))))
    return folder / name
