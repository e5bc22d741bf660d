"""`*TIE`: each node of the first surface follows the closest point of the second."""

from dataclasses import dataclass, field

import numpy as np

from dgfem.io.decks.deck import Deck, Entry, number
from dgfem.io.decks.face_shapes import FaceShapes, face_nodes
from dgfem.io.decks.vocabulary import value_of
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.io.meshes.formats.abaqus_sets import Scope
from dgfem.mesh.boxes import BoxTree
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group
from dgfem.model.conditions import Selection, Tie

REACH = 0.025
"""Of the faces' mean size: how far a node may be from them, unless the card says."""
WIDEST = 8
"""The nodes of a face."""


@dataclass
class Ties:
    deck: Deck
    terms: list[tuple[Array, Array, Array]] = field(default_factory=list)
    """Tied rows, with the (row, k) rows that they follow and their weights."""
    between_facets: list[Tie] = field(default_factory=list)

    def add(self, scope: Scope, card: Card) -> None:
        if not (entries := Entry.each_of(card)):
            raise card.line.error("*TIE needs a line with two surfaces; add it")
        for entry in entries:
            if not entry.word(1):
                raise entry.line.error("a tie needs two surfaces; add the second")
            self._add_pair(scope, card, entry)

    def _add_pair(self, scope: Scope, card: Card, entry: Entry) -> None:
        deck, listing, points = self.deck, self.deck.listing, self.deck.listing.points
        name = card.options.get("NAME") or f"tie{len(self.between_facets) + 1}"
        first, second = deck.surface(scope, entry.line, entry.fields[0]), deck.faces(scope, entry.line, entry.fields[1])
        rows = deck.named(scope, "NSET", entry.line, entry.fields[0]) if first is None else face_nodes(deck, first)
        given = number(card.line, card.options.get("POSITIONTOLERANCE", ""), 0.0)
        corners = points[deck.corners(second)]
        size = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1).mean()
        reach = given if given >= 1e-10 else REACH * size
        own = rows[deck.is_in_solid[rows] & ~np.isin(rows, face_nodes(deck, second))]
        masters, weights, distances = _closest(deck, second, points[own], reach)
        if not (is_near := distances <= reach).any():
            message = f"tie '{name}' finds no node within {reach:.3g} of '{entry.fields[1]}'"
            raise card.line.error(f"{message}; move the parts together, or raise POSITION TOLERANCE")
        if not is_near.all():
            message = f"tie '{name}' leaves {np.count_nonzero(~is_near):,} of its {len(own):,} nodes untied, such as"
            far = f"node {deck.node_numbers[own[~is_near][0]]}: they are over {reach:.3g} from '{entry.fields[1]}'"
            listing.warnings.append(card.line.placed(f"{message} {far}"))
        for earlier, *_ in self.terms:  # a node follows the first tie that reaches it
            is_near &= ~np.isin(own, earlier)
        own, masters, weights = own[is_near], masters[is_near], weights[is_near]
        gap = 0.0 if value_of(card, "ADJUST") == "YES" else float(distances[is_near].max(initial=0))
        if not gap:
            points[own] += (weights[:, None] @ (points[masters] - points[own, None]))[:, 0]
        self.terms.append((own, masters, weights))

        names = [f"tie {len(self.terms)}, {side}" for side in ("first", "second")]
        listing.surfaces.append(Group(names[1], deck.corners(second)))
        if first is None:
            listing.node_sets.append(Group(names[0], rows))
        else:
            listing.surfaces.append(Group(names[0], deck.corners(first)))
        key = "mesh", "as_deck"
        between = Selection(key=key, boundary=names[:1]), Selection(key=key, boundary=names[1:])
        self.between_facets.append(Tie(key, between, name, gap=max(reach, 1.25 * gap) if gap > 1e-4 * size else None))


def _closest(deck: Deck, faces: Array, targets: Array, reach: float) -> tuple[Array, Array, Array]:
    """Return the rows and the weights of each target's closest point within reach, and its distance."""
    points, distances = deck.listing.points, np.full(len(targets), np.inf)
    masters, weights = np.zeros((len(targets), WIDEST), np.int64), np.zeros((len(targets), WIDEST))
    for shapes in FaceShapes.each_of(deck, faces):
        nodes = points[shapes.rows]
        margins = reach + 0.2 * np.ptp(nodes, axis=1).max(axis=1, keepdims=True)  # a curved face bulges
        for near, own in BoxTree(nodes.min(axis=1) - margins, nodes.max(axis=1) + margins).holding(targets):
            values = shapes.closest(points, own, targets[near])
            gaps = np.linalg.norm((values[:, None] @ (nodes[own] - targets[near, None]))[:, 0], axis=1)
            order = np.argsort(gaps, kind="stable")
            best = order[np.unique(near[order], return_index=True)[1]]
            best = best[gaps[best] < distances[near[best]]]
            rest = (0, 0), (0, WIDEST - values.shape[1])
            distances[near[best]], weights[near[best]] = gaps[best], np.pad(values[best], rest)
            masters[near[best]] = np.pad(shapes.rows[own[best]], rest, "edge")
    return masters, weights, distances
