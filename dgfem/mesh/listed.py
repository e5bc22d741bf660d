"""What a deck says of its nodes and elements beside their shapes: their numbers, kinds, axes and connections.

A node is a *row* of the deck's node table. Its freedom `row * FREEDOMS + k` is a displacement along x, y or z for
k = 0 to 2, a rotation about them for k = 3 to 5, and the temperature for k = 6.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.errors import InputError, Key
from dgfem.mesh.cell_types import Array
from dgfem.model.conditions import Tie

FREEDOMS, TURN, TEMPERATURE = 7, 3, 6


class Formulation(IntEnum):
    FULL = 0
    REDUCED = 1
    INCOMPATIBLE = 2


@dataclass(frozen=True, eq=False)
class Connections:
    """Sparse arrays, with a column for each freedom."""

    equations: Any
    """Each row times the freedoms is 0."""
    tied: Any
    """The same, with a row for each freedom of a tied node. Along a direction that a support holds, the tie lets go."""
    springs: Any
    masses: Any
    keywords: list[str]
    """The deck's words for those that are not ties."""
    ties: list[Tie]
    """The same ties between facets, for elements that have other nodes than the deck's."""


@dataclass(frozen=True, eq=False)
class Listed:
    numbers: Array
    """Each row's."""
    points: Array
    """(row, 3)."""
    element_numbers: Array
    formulations: Array
    """By cell, like `element_numbers`."""
    degree: int
    """The highest of the elements'."""
    cell_rows: Array = None
    """(cell, node) in the order of the Lagrange nodes of `degree`; -1 where the element has no node."""
    frames: dict[int, Array] = field(default_factory=dict)
    """By row, the local axes as rows."""
    rotation_rows: Array = ()
    """Those whose displacements stand for the rotations of a rigid body."""
    connections: Connections | None = None
    is_kept: bool = True
    """Whether the analysis has the deck's own elements."""

    @cached_property
    def is_in_cell(self) -> Array:
        """For each row."""
        return np.bincount(self.cell_rows.ravel() + 1, minlength=len(self.numbers) + 1)[1:] > 0

    @cached_property
    def _by_number(self) -> Array:
        return np.argsort(self.numbers, kind="stable")

    def rows_of(self, numbers: Array, key: Key) -> Array:
        order = self._by_number
        rows = order[np.searchsorted(self.numbers, numbers, sorter=order).clip(max=len(order) - 1)]
        if (missing := numbers[self.numbers[rows] != numbers]).size:
            raise InputError(f"the deck has no node {missing[0]:.0f}; correct the number", key)
        return rows

    def axes(self, rows: Array) -> Array:
        """Return the (row, direction, axis) local axes."""
        axes = np.tile(np.eye(3), (len(rows), 1, 1))
        for place in np.flatnonzero(np.isin(rows, list(self.frames))):
            axes[place] = self.frames[rows[place]]
        return axes

    def directions(self, rows: Array, numbers: Array) -> tuple[Array, Array]:
        """Return whether each of the deck's directions 1 to 6 is a rotation, and its (row, 3) unit vector."""
        turns = (numbers > TURN) | np.isin(rows, self.rotation_rows)
        return turns, self.axes(rows)[np.arange(len(rows)), (numbers - 1) % TURN]
