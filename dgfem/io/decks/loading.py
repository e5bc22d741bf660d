"""The cards that prescribe supports, loads and temperatures, entered in their ledgers."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dgfem.errors import suggest
from dgfem.io.decks.connections import THERMAL
from dgfem.io.decks.deck import FACES_PER_ELEMENT, Deck, Entry, number
from dgfem.io.decks.ledger import Amplitude, Given, Ledger
from dgfem.io.decks.vocabulary import value_of
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.mesh.cell_types import Array

DIRECTIONS = 8
"""A key is a node's row times this, plus its direction from 1 to 6."""
NAMED_SUPPORTS = {
    "ENCASTRE": (1, 2, 3, 4, 5, 6),
    "PINNED": (1, 2, 3),
    **{f"{axis}SYMM": own for axis, own in zip("XYZ", [(1, 5, 6), (2, 4, 6), (3, 4, 5)], strict=True)},
    **{f"{axis}ASYMM": own for axis, own in zip("XYZ", [(2, 3, 4), (1, 3, 5), (1, 2, 6)], strict=True)},
}
MECHANICAL_LOADS = "forces", "pressures", "body_loads", "temperatures"
_RENEWED = {"CLOAD": ["forces"], "TEMPERATURE": ["temperatures"], "CFLUX": ["heat"]}
_RENEWED |= {"DLOAD": ["pressures", "body_loads"], "DFLUX": ["fluxes", "sources"], "FILM": ["films"]}
_ON_SURFACES = {"DSLOAD": "DLOAD", "DSFLUX": "DFLUX", "SFILM": "FILM"}


class BodyLoad(NamedTuple):
    """Its key tells it from others: a later one with the same key replaces it."""

    label: str
    elements: Array
    direction: Array
    through: Array


class Loading:
    """Keys are nodes with their directions, nodes, faces or elements, or for `body_loads` a place in `bodies`."""

    def __init__(self, deck: Deck) -> None:
        self._deck, self.origins, self.bodies = deck, list[Entry](), dict[int, BodyLoad]()
        """`bodies` are by origin."""
        self._amplitudes = {card.required("NAME").upper(): Amplitude.of(card) for _, card in deck.each("AMPLITUDE")}
        self.ledgers = {name: Ledger(adds=False) for name in ("held", "fixed", "temperatures")}
        self.ledgers |= {
            name: Ledger(True) for name in ("forces", "pressures", "body_loads", "heat", "fluxes", "sources")
        }
        self.ledgers["films"] = Ledger(adds=False, width=2)
        self._body_keys: dict[tuple[object, ...], int] = {}
        self._seen: set[str] = set()

    def begin_step(self) -> None:
        self._seen.clear()

    def enter(self, card: Card) -> bool:
        """Return whether the card renews its ledgers, as the first of its kind in a step may."""
        kind, entries = _ON_SURFACES.get(card.keyword, card.keyword), Entry.each_of(card)
        if is_new := value_of(card, "OP") == "NEW" and kind not in self._seen:
            for name in _RENEWED.get(kind, ["held", "fixed"]):
                self.ledgers[name].clear()
        self._seen.add(kind)
        first = len(self.origins)
        self.origins += entries

        def add(ledger: str, keys: Array, places: Array, *columns: Array) -> None:
            amplitudes = [self._amplitude(card, prefix) for prefix in ("", "FILM")[: len(columns)]]
            values = np.array(columns, float).reshape(len(columns), -1).T[places]
            self.ledgers[ledger].add(Given(keys, values, first + places), amplitudes)

        (self._on_elements if kind in _ON_SURFACES.values() else self._on_nodes)(card, entries, add)
        return is_new

    def _on_nodes(self, card: Card, entries: list[Entry], add: Callable[..., None]) -> None:
        rows, places = self._deck.expanded(self._deck.assembly, "NSET", entries)
        if card.keyword == "TEMPERATURE":
            add("temperatures", rows, places, [entry.real(1) for entry in entries])
            return
        for entry in entries if card.keyword != "BOUNDARY" else ():
            if not entry.fields[0].isdigit() and self._deck.repeats_members("NSET", entry.fields[0]):
                message = (
                    f"'{entry.fields[0]}' lists some nodes twice; each is loaded once, where CalculiX loads it twice"
                )
                self._deck.listing.warnings.append(entry.line.placed(message))
        ranges = [_directions(entry, card.keyword == "BOUNDARY") for entry in entries]
        values = [entry.real(3 if card.keyword == "BOUNDARY" else 2) for entry in entries]
        for direction in sorted(set().union(*ranges)):
            own = np.array([direction in each for each in ranges])[places]
            if (direction in THERMAL) != (card.keyword == "CFLUX") and card.keyword != "BOUNDARY":
                known = "0 or 11" if card.keyword == "CFLUX" else "1 to 6"
                line = entries[[direction in each for each in ranges].index(True)].line
                raise line.error(f"*{card.keyword} has no direction {direction}; give {known}")
            if direction in THERMAL:
                add("heat" if card.keyword == "CFLUX" else "fixed", rows[own], places[own], values)
            else:
                keys = DIRECTIONS * rows[own] + direction
                add("held" if card.keyword == "BOUNDARY" else "forces", keys, places[own], values)

    def _on_elements(self, card: Card, entries: list[Entry], add: Callable[..., None]) -> None:
        deck, kind = self._deck, _ON_SURFACES.get(card.keyword, card.keyword)
        for entry in (entry for entry in entries if not entry.word(1)):
            raise entry.line.error(f"*{card.keyword} needs a type after the name, and then a value; add them")
        columns = [[entry.real(place) for entry in entries] for place in ((2, 3) if kind == "FILM" else (2,))]
        on_faces = {"DLOAD": "pressures", "DFLUX": "fluxes", "FILM": "films"}[kind]
        numbered = []
        for place, entry in enumerate(entries):
            label = entry.word(1)
            if len(label) == 1 or (label[1:].isdigit() and self._is_surface(entry)):
                faces = deck.faces(deck.assembly, entry.line, entry.fields[0])
                add(on_faces, faces, np.full(len(faces), place), *columns)
            elif re.fullmatch(r".[1-6]|BF", label):
                numbered.append(place)
            else:
                body = _body_load(entry, deck.named(deck.assembly, "ELSET", entry.line, entry.fields[0]))
                self.bodies[len(self.origins) - len(entries) + place] = body
                key = entry.word(0), label, *(body.direction.round(10) if label == "GRAV" else ())
                add(
                    "body_loads",
                    np.array([self._body_keys.setdefault(key, len(self._body_keys))]),
                    np.array([place]),
                    *columns,
                )
        elements, places = deck.expanded(deck.assembly, "ELSET", [entries[place] for place in numbered])
        numbers = np.array([int(entries[place].word(1)[1].replace("F", "0")) for place in numbered], int)[places]
        places, faces = np.array(numbered, int)[places], FACES_PER_ELEMENT * elements + (numbers - 1).clip(min=0)
        if not (exists := deck.has_faces(faces)).all():
            entry, element = entries[places[exists.argmin()]], deck.element_numbers[elements[exists.argmin()]]
            raise entry.line.error(f"element {element} takes no {entry.word(1)}; correct the element or the face")
        add(on_faces, faces[numbers > 0], places[numbers > 0], *columns)
        if kind == "DFLUX":
            add("sources", elements[numbers == 0], places[numbers == 0], *columns)

    def _is_surface(self, entry: Entry) -> bool:
        """CalculiX takes a surface for a set of elements, and then passes over the face's number."""
        source, key = self._deck.sets.resolved(self._deck.assembly, "SURFACE", entry.fields[0])
        return ("SURFACE", key) in source.sets and ("ELSET", key) not in source.sets

    def _amplitude(self, card: Card, prefix: str) -> Amplitude | None:
        if f"{prefix}AMPLITUDE" not in card.options:
            return None
        if not (found := self._amplitudes.get((name := card.required(f"{prefix}AMPLITUDE")).upper())):
            raise card.line.error(f"'{name}' is no amplitude; {suggest(name, self._amplitudes)}")
        return replace(found, times=found.times + number(card.line, card.options.get(f"{prefix}TIMEDELAY", ""), 0.0))


def _directions(entry: Entry, is_range: bool) -> tuple[int, ...]:
    if is_range and entry.word(1) in NAMED_SUPPORTS:
        return NAMED_SUPPORTS[entry.word(1)]
    first = entry.whole(1)
    last = entry.whole(2, first) or first if is_range else first
    if not first <= last or not {first, last} <= {*range(1, 7), *THERMAL}:
        raise entry.line.error("expected directions from 1 to 6, or 11 for the temperature; correct the line")
    return tuple(own for own in range(first, last + 1) if own < 7 or own in THERMAL)


def _body_load(entry: Entry, elements: Array) -> BodyLoad:
    if (label := entry.word(1))[0] == "B":
        return BodyLoad(label, elements, np.eye(3)["XYZ".index(label[1])], np.zeros(3))
    through, direction = (
        (entry.reals(3, 3), entry.reals(6, 3)) if label == "CENTRIF" else (np.zeros(3), entry.reals(3, 3))
    )
    if not direction.any():
        raise entry.line.error(f"{label} needs a direction; add its three components")
    return BodyLoad(label, elements, direction / np.linalg.norm(direction), through)
