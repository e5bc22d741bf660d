"""A step's or a mode's values by the deck's numbers, along global axes or along those of its nodes and sections."""

from collections.abc import Iterator

import numpy as np

from dgfem.fe.deck_elements import Element
from dgfem.io.decks.analyses import DeckAnalyses
from dgfem.io.meshes.listing import Lookup
from dgfem.mesh.cell_types import Array
from dgfem.physics.tensors import COLUMNS, ROWS, VOIGT
from dgfem.post.deck_values import DeckValues


class StepValues:
    """`temperatures` are each node's, for a step that does not solve for them."""

    def __init__(self, analyses: DeckAnalyses, values: DeckValues, temperatures: Array | None = None) -> None:
        self._analyses, self._values, self._listed = analyses, values, values.field.space.mesh.deck
        self._at_nodes = {} if temperatures is None else {"NT": temperatures[:, None]}
        self.variables, self.node_numbers = (*values.variables, *self._at_nodes), self._listed.numbers

    def at_nodes(self, variable: str, rows: Array, is_global: bool) -> Array:
        if variable not in self._at_nodes:
            self._at_nodes[variable] = self._values.at_nodes(variable)
        values = self._at_nodes[variable][rows]
        is_local = not is_global and variable in ("U", "RF") and self._listed.frames
        return (self._listed.axes(rows) @ values[..., None])[..., 0] if is_local else values

    def at_points(
        self, variable: str, elements: Array, is_global: bool
    ) -> Iterator[tuple[Element, Array, Array, Array, Array]]:
        """Yield each kind of solid element, its places among them, their numbers, their values, and the names of
        the orientations that those are along."""
        deck = self._analyses.deck
        elements = elements[deck.is_solid[elements]]
        cells = Lookup(self._listed.element_numbers).rows(deck.element_numbers[elements])
        elements, cells = elements[cells >= 0], cells[cells >= 0]  # a repeated element has no cell of its own
        oriented = [
            own for own in self._analyses.sections if own.axes and not is_global and variable in ("S", "E", "ME", "HFL")
        ]
        points = self._values.at_points("COORD", cells)
        for element, places, values in self._values.at_points(variable, cells):
            at = next(points)[2] if oriented else values
            names = np.zeros(len(places), "S21")
            for section in oriented:
                assert section.axes
                axes = section.axes.at(at[own := np.isin(elements[places], section.elements)])
                values[own] = _along(axes, values[own])
                names[own] = f" {section.card.options['ORIENTATION'].upper():<20}".encode("ascii", "replace")
            yield element, places, deck.element_numbers[elements[places]], values, names


def _along(axes: Array, values: Array) -> Array:
    if values.shape[-1] == 3:
        return (axes @ values[..., None])[..., 0]
    return (axes @ values[..., VOIGT] @ axes.mT)[..., ROWS, COLUMNS]
