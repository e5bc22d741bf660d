"""Equations, rigid bodies, couplings, springs and point masses, as matrices over the nodes' freedoms."""

from itertools import zip_longest
from typing import Any

import numpy as np
import scipy

from dgfem.io.decks.axes import Axes
from dgfem.io.decks.deck import Deck, Entry
from dgfem.io.decks.face_shapes import FaceShapes, face_nodes
from dgfem.io.decks.ties import Ties
from dgfem.io.decks.vocabulary import name_of
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.io.meshes.formats.abaqus_sets import Scope
from dgfem.mesh.cell_types import Array
from dgfem.mesh.listed import FREEDOMS, TEMPERATURE, TURN, Connections, Listed

KEYWORDS = "EQUATION", "RIGIDBODY", "COUPLING", "DISTRIBUTINGCOUPLING", "SPRING", "MASS"
THERMAL = 0, 11
"""A deck's numbers for the temperature."""
XYZ = np.arange(3)


class _Rows:
    """A sparse matrix that grows by rows, with a column for each freedom."""

    def __init__(self, width: int) -> None:
        self._width, self.count, self._entries = width, 0, [(np.empty(0), np.empty(0, int), np.empty(0, int))]

    def add(self, *terms: tuple[Array, Array]) -> None:
        """Each term is (freedoms, weights), which broadcast to (row, k)."""
        count = max(len(np.atleast_2d(own)) for term in terms for own in term)
        for term in terms:
            rows, columns, weights = np.broadcast_arrays(self.count + np.arange(count)[:, None], *term)
            self._entries.append((weights.ravel(), rows.ravel(), columns.ravel()))
        self.count += count

    def matrix(self) -> Any:
        weights, *places = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = scipy.sparse.csr_array((weights, tuple(places)), (self.count, self._width))
        matrix.eliminate_zeros()
        return matrix


def rotation_rows(deck: Deck) -> Array:
    cards = [pair for pair in deck.each("RIGIDBODY") if "ROTNODE" in pair[1].options]
    for scope, card in cards:
        if deck.is_in_solid[deck.node(scope, card, "ROTNODE")]:
            raise card.line.error("the ROT NODE belongs to an element; define a node of its own for it")
    return np.array([deck.node(*pair, "ROTNODE") for pair in cards], np.int64)


def point_masses(deck: Deck) -> tuple[Array, Array, Array]:
    """Return the MASS elements, their nodes and their masses."""
    found = [np.empty((3, 0))]
    for scope, card in deck.each("MASS"):
        for _, elements, nodes in _connectors(deck, scope, card, "MASS"):
            found.append(np.array([elements, nodes[:, 0], np.full(len(nodes), _constant(card, Entry.each_of(card)))]))
    elements, rows, masses = np.hstack(found)
    return elements.astype(np.int64), rows.astype(np.int64), masses


def read_connections(deck: Deck, listed: Listed) -> Connections | None:
    """A tie may move the nodes of its first surface."""
    _check_connectors(deck)
    if not any(deck.each("TIE", *KEYWORDS)):
        return None
    ties, width = Ties(deck), FREEDOMS * len(listed.numbers)
    for scope, card in deck.each("TIE"):
        ties.add(scope, card)
    reader = _Reader(deck, listed, _Rows(width), _Rows(width))
    readers = {"EQUATION": reader.equation, "RIGIDBODY": reader.rigid_body, "SPRING": reader.spring}
    readers["DISTRIBUTINGCOUPLING"] = reader.weighted_mean
    for scope in deck.scopes:
        for card, following in zip_longest(scope.cards, scope.cards[1:]):
            if card.keyword in readers:
                readers[card.keyword](scope, card)
            elif card.keyword == "COUPLING":
                reader.coupling(scope, card, following)
    tied, freedoms = _Rows(width), list[Array]()
    for rows, masters, weights in ties.terms:
        for k in (*XYZ, TEMPERATURE):
            tied.add((FREEDOMS * rows[:, None] + k, 1.0), (FREEDOMS * masters + k, -weights))
            freedoms.append(FREEDOMS * rows + k)
    placed = scipy.sparse.csr_array(
        (np.ones(tied.count), (np.r_[*freedoms, XYZ[:0]], np.arange(tied.count))), (width, tied.count)
    )
    stretches, (_, rows, masses) = reader.stretches.matrix(), point_masses(deck)
    at_masses = (FREEDOMS * rows[:, None] + XYZ).ravel()
    return Connections(
        reader.equations.matrix(),
        placed @ tied.matrix(),
        scipy.sparse.csr_array(stretches.T @ stretches),
        scipy.sparse.csr_array((masses.repeat(3), (at_masses, at_masses)), (width, width)),
        list(dict.fromkeys(name_of(card) for _, card in deck.each(*KEYWORDS))),
        ties.between_facets,
    )


class _Reader:
    """`stretches` are the springs' own, times the roots of their stiffnesses."""

    def __init__(self, deck: Deck, listed: Listed, equations: _Rows, stretches: _Rows) -> None:
        self._deck, self._listed, self._points, self.equations, self.stretches = (
            deck,
            listed,
            listed.points,
            equations,
            stretches,
        )

    def equation(self, scope: Scope, card: Card) -> None:
        """A term may name a set. Sets go together node by node."""
        entries = iter(Entry.each_of(card))
        for head in entries:
            terms, count = list[tuple[Array, Array]](), head.whole(0)
            if any(head.fields[1:]) or not count:
                raise head.line.error("an equation starts with a line that has only its number of terms; correct it")
            while len(terms) < count:
                if not (entry := next(entries, None)):
                    raise head.line.error(f"this equation lacks some of its {count} terms; add them")
                starts = [start for start in range(0, len(entry.fields), 3) if entry.word(start)]
                terms += [self._term(scope, entry, start) for start in starts]
            if len(terms) > count or len({len(own) for own, _ in terms} - {1}) > 1 or not len(terms[0][0]):
                raise head.line.error(f"this equation needs {count} terms, whose sets have one size; correct it")
            if len({int(own[0, 0]) % FREEDOMS == TEMPERATURE for own, _ in terms}) > 1:
                raise head.line.error("an equation between displacements and temperatures is not supported; remove it")
            self.equations.add(*terms)

    def _term(self, scope: Scope, entry: Entry, start: int) -> tuple[Array, Array]:
        rows = self._deck.named(scope, "NSET", entry.line, entry.fields[start])
        direction, weight = entry.whole(start + 1), entry.real(start + 2, None)
        if direction in THERMAL:
            if not self._deck.is_in_solid[rows].all():
                raise entry.line.error("a node of no element has no temperature; correct the equation")
            return FREEDOMS * rows[:, None] + TEMPERATURE, np.full((len(rows), 1), weight)
        if direction > 6:
            raise entry.line.error(f"there is no direction {direction}; give 1 to 6, or 11")
        turns, vectors = self._listed.directions(rows, np.full(len(rows), direction))
        return (FREEDOMS * rows + TURN * turns)[:, None] + XYZ, weight * vectors

    def rigid_body(self, scope: Scope, card: Card) -> None:
        deck, members = self._deck, [np.empty(0, np.int64)]
        for option in card.options.keys() & {"NSET", "PINNSET", "TIENSET", "ELSET"}:
            rows = deck.named(scope, "ELSET" if option == "ELSET" else "NSET", card.line, card.required(option))
            members.append(deck.nodes_of(rows) if option == "ELSET" else rows)
        if not (rows := np.unique(np.concatenate(members))).size:
            raise card.line.error("*RIGID BODY needs nodes; name them by NSET= or ELSET=")
        reference = deck.node(scope, card, "REFNODE") if "REFNODE" in card.options else int(rows[0])
        turning = deck.node(scope, card, "ROTNODE") if "ROTNODE" in card.options else reference
        self._follow(card, np.setdiff1d(rows, [reference, turning]), reference, turning, None, XYZ)

    def coupling(self, scope: Scope, card: Card, kind: Card | None) -> None:
        if not kind or kind.keyword not in ("KINEMATIC", "DISTRIBUTING"):
            raise card.line.error("*COUPLING needs *KINEMATIC or *DISTRIBUTING as its next card; add one")
        deck, name, reference = self._deck, card.required("SURFACE"), self._deck.node(scope, card, "REFNODE")
        faces, axes = deck.surface(scope, card.line, name), Axes.named(deck, scope, card)
        rows = deck.named(scope, "NSET", card.line, name) if faces is None else face_nodes(deck, faces)
        directions = set[int]()
        for entry in Entry.each_of(kind):
            if not 1 <= (first := entry.whole(0)) <= (last := entry.whole(1, first)) <= 6:
                raise entry.line.error("expected a first and a last direction, from 1 to 6; correct the line")
            directions |= set(range(first - 1, last))
        chosen = np.array(sorted(directions or range(6)))
        if not rows.size:
            raise card.line.error(f"surface '{name}' is empty; list its nodes")
        if kind.keyword == "KINEMATIC":
            self._follow(card, rows[rows != reference], reference, reference, axes, chosen[chosen < TURN])
        elif axes and (axes.origin is not None or 0 < np.count_nonzero(chosen >= TURN) < 3):
            raise card.line.error("a distributing coupling along such axes is not supported; remove ORIENTATION")
        else:
            self._distribute(card, rows, faces, reference, np.union1d(XYZ, chosen))

    def _follow(self, card: Card, rows: Array, reference: int, turning: int, axes: Axes | None, chosen: Array) -> None:
        """Along the chosen directions, the nodes move as a rigid body with the reference."""
        self._refuse_revolved(card)
        arms, frames = self._points[rows] - self._points[reference], np.tile(np.eye(3), (len(rows), 1, 1))
        for along in (axes.at(self._points[rows]) if axes else frames).swapaxes(0, 1)[chosen] if rows.size else ():
            own, shift, turn = (
                FREEDOMS * rows[:, None] + XYZ,
                FREEDOMS * reference + XYZ,
                FREEDOMS * turning + TURN + XYZ,
            )
            self.equations.add((own, along), (shift, -along), (turn, np.cross(along, arms)))

    def _distribute(self, card: Card, rows: Array, faces: Array | None, reference: int, chosen: Array) -> None:
        """The reference moves with the rigid motion that is closest to the surface's. So it stiffens nothing."""
        self._refuse_revolved(card)
        points = self._points[rows]
        weights, moments = np.ones(len(rows)), points.copy()
        if faces is not None:
            weights[:], moments[:] = 0, 0
            for shapes in FaceShapes.each_of(self._deck, faces):
                values, places, areas = shapes.quadrature(self._points)
                shares, own = np.linalg.norm(areas, axis=2)[..., None] * values, np.searchsorted(rows, shapes.rows)
                np.add.at(weights, own, shares.sum(axis=1))
                np.add.at(moments, own, shares.mT @ places)
        centre = moments.sum(axis=0) / weights.sum()
        levers = moments - weights[:, None] * centre
        spread = levers.T @ (points - centre)
        flexibility = np.linalg.pinv(np.trace(spread) * np.eye(3) - spread, rtol=1e-10, hermitian=True)
        turns = np.cross(flexibility[:, None], levers)
        shifts = np.eye(3)[:, None] * weights[:, None] / weights.sum()
        shifts += np.tensordot(np.cross(self._points[reference] - centre, np.eye(3)), turns, 1)
        motion, own = np.r_[shifts, turns].reshape(6, -1), (FREEDOMS * rows[:, None] + XYZ).ravel()
        chosen = chosen[motion[chosen].any(axis=1)]
        self.equations.add((FREEDOMS * reference + chosen[:, None], 1.0), (own, -motion[chosen]))

    def weighted_mean(self, scope: Scope, card: Card) -> None:
        entries, found = Entry.each_of(card), _connectors(self._deck, scope, card, "DCOUP3D")
        rows, places = self._deck.expanded(scope, "NSET", entries)
        weights = np.array([entry.real(1, None) for entry in entries])[places]
        if len(found) != 1 or len(found[0][1]) != 1 or not weights.sum():
            raise card.line.error(f"{name_of(card)} needs one DCOUP3D element, and nodes with weights; correct it")
        own = FREEDOMS * found[0][2][0, 0] + XYZ[:, None]
        self.equations.add((own, 1.0), (FREEDOMS * rows + XYZ[:, None], -weights / weights.sum()))

    def spring(self, scope: Scope, card: Card) -> None:
        entries, axes = Entry.each_of(card), Axes.named(self._deck, scope, card)
        for name, elements, nodes in _connectors(self._deck, scope, card, "SPRINGA", "SPRING1", "SPRING2"):
            root, terms = _constant(card, entries[name != "SPRINGA" :]) ** 0.5, []
            spans = self._points[nodes[:, -1]] - self._points[nodes[:, 0]]
            lengths = np.linalg.norm(spans, axis=1, keepdims=True)
            if name == "SPRINGA" and not lengths.all():
                label = self._deck.element_numbers[elements[lengths.argmin()]]
                raise card.line.error(f"spring {label} has no length, and so no direction; use a SPRING2")
            for end, rows in enumerate(nodes.T):
                turns = np.isin(rows, self._listed.rotation_rows)
                if name == "SPRINGA":
                    along = spans / lengths
                elif not 1 <= (direction := entries[0].whole(end)) <= 6:
                    raise entries[0].line.error("a spring acts along a direction from 1 to 6; correct the line")
                else:
                    along = (axes.at(self._points[rows]) if axes else np.eye(3)[None])[:, (direction - 1) % TURN]
                    turns |= direction > TURN
                terms.append(((FREEDOMS * rows + TURN * turns)[:, None] + XYZ, (1 - 2 * end) * root * along))
            self.stretches.add(*terms)

    def _refuse_revolved(self, card: Card) -> None:
        if self._deck.idealization == "axisymmetric":
            raise card.line.error(f"{name_of(card)} on a body of revolution is not supported; write *EQUATION cards")


def _constant(card: Card, entries: list[Entry]) -> float:
    if len(values := {entry.real(0, None) for entry in entries}) != 1 or min(values) < 0:
        raise card.line.error(f"{name_of(card)} needs one constant, which is not negative; correct its lines")
    return values.pop()


def _connectors(deck: Deck, scope: Scope, card: Card, *names: str) -> list[tuple[str, Array, Array]]:
    """Return the types, the elements and the nodes of a card's ELSET."""
    elements = deck.named(scope, "ELSET", card.line, card.required("ELSET"))
    found = [(deck.types[index], elements[places], nodes) for index, places, nodes in deck.by_block(elements)]
    for name in (name for name, *_ in found if name not in names):
        raise card.line.error(f"{name_of(card)} is for {' or '.join(names)} elements, not {name}; correct its ELSET")
    return found


def _check_connectors(deck: Deck) -> None:
    uses = deck.is_solid.astype(int)
    for scope, card in deck.each("SPRING", "MASS", "DISTRIBUTINGCOUPLING"):
        uses[deck.named(scope, "ELSET", card.line, card.required("ELSET"))] += 1
    for index, *_ in deck.by_block(wrong := np.flatnonzero((uses != 1) & ~deck.is_solid)[:1]):
        message = f"element {deck.element_numbers[wrong[0]]} needs one *SPRING, *MASS or *DISTRIBUTING COUPLING card"
        raise deck.sources[index].line.error(f"{message}, and has {uses[wrong[0]]}; correct that")
