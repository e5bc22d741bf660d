"""The sides that a support or a load names."""

import numpy as np

from dgfem.case.expression import evaluate
from dgfem.case.model import Load, Support
from dgfem.errors import InputError, Key
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh

DIGITS = 11


def select_sides(mesh: Mesh, entry: Support | Load, key: Key) -> Array:
    """Return the sorted sides; an interior facet gives both of its own."""
    if entry.where is None:
        return mesh.select("boundary", entry.boundary or [], (*key, "boundary"))
    sides = mesh.exterior_sides()
    # A mesher's last digits must not decide which facets pass 'x == 2' or 'x >= 2'.
    corners = mesh.points[mesh.side_corners(sides)]
    corners = corners.round(DIGITS - int(np.ceil(np.log10(np.abs(corners).max()))))
    passed = np.all(evaluate(entry.where, corners, (*key, "where")), axis=1)
    if not passed.any():
        message = f"no exterior facet has all its corners in '{entry.where}'; widen the test, as in 'x > 1.999'"
        raise InputError(message, (*key, "where"))
    return sides[passed]
