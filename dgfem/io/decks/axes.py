"""The local axes of `*ORIENTATION` and `*TRANSFORM`."""

from dataclasses import dataclass

import numpy as np

from dgfem.errors import suggest
from dgfem.io.decks.deck import Deck, Entry
from dgfem.io.decks.vocabulary import name_of, value_of
from dgfem.io.meshes.formats import frames
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.io.meshes.formats.abaqus_sets import Scope
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import unit


@dataclass(frozen=True, eq=False)
class Axes:
    """Rectangular axes as `rows`. With an `origin` they are cylindrical about the third row: radial, around, axial."""

    rows: Array
    origin: Array | None
    turn: Array
    """Is applied last."""

    @classmethod
    def of(cls, scope: Scope, card: Card) -> "Axes":
        if not (entries := Entry.each_of(card)):
            raise card.line.error(f"{name_of(card)} needs a line with two points; add it")
        points, turn = entries[0].reals(0, 9).reshape(3, 3), np.eye(3)
        for move in scope.moves:
            points = move.to_global(points)
        for entry in entries[1:2]:
            if (axis := entry.whole(0, 1)) not in (1, 2, 3):
                raise entry.line.error("a further turn is about axis 1, 2 or 3; correct the line")
            turn = frames.rotation(np.zeros(3), np.eye(3)[axis - 1], entry.real(1)).axes
        first, second, origin = points
        try:
            if value_of(card, "TYPE" if card.keyword == "TRANSFORM" else "SYSTEM").startswith("R"):
                return cls(frames.axes_from(first - origin, second - origin), None, turn)
            aside = np.eye(3)[np.abs(second - first).argmin()]
            return cls(frames.axes_from(second - first, aside)[[1, 2, 0]], first, turn)
        except ValueError:
            raise entries[0].line.error("these two points give no axes; correct them") from None

    @classmethod
    def named(cls, deck: Deck, scope: Scope, card: Card) -> "Axes | None":
        """Return the orientation that a card names, if any."""
        if not (name := card.options.get("ORIENTATION")):
            return None
        known = [pair for pair in deck.each("ORIENTATION") if pair[0] is scope or pair[0] is deck.assembly]
        for own, orientation in known:
            if orientation.required("NAME").upper() == name.upper():
                return cls.of(own, orientation)
        raise card.line.error(f"'{name}' is no orientation; {suggest(name, (own.options['NAME'] for _, own in known))}")

    def at(self, points: Array) -> Array:
        """Return the (..., direction, axis) axes at (..., 3) points. On the axis, any radius does."""
        if self.origin is None:
            return np.broadcast_to(self.turn @ self.rows, (*points.shape, 3))
        arms, along = points - self.origin, np.broadcast_to(self.rows[2], points.shape)
        radii = arms - (arms @ self.rows[2])[..., None] * along
        is_off = np.linalg.norm(radii, axis=-1) > 1e-10 * np.abs(arms).max(initial=0)
        radial = np.where(is_off[..., None], unit(radii), self.rows[0])
        return self.turn @ np.stack([radial, np.cross(along, radial), along], axis=-2)


def node_frames(deck: Deck) -> dict[int, Array]:
    """Return the axes of the nodes that are transformed. The last card counts."""
    found: dict[int, Array] = {}
    for scope, card in deck.each("TRANSFORM"):
        rows = deck.named(scope, "NSET", card.line, card.required("NSET"))
        found |= dict(zip(rows.tolist(), Axes.of(scope, card).at(deck.listing.points[rows]), strict=True))
    return found
