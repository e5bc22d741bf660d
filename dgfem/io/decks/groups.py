"""The names under which a case finds some of a deck's nodes, elements or faces."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dgfem.io.case.tables import Table
from dgfem.io.decks.deck import FACES_PER_ELEMENT, Deck
from dgfem.io.meshes.formats.abaqus_sets import LABEL
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group


class Groups:
    """A group of the deck serves if it has just those members. Otherwise the case gets one of its own `sets`."""

    def __init__(self, deck: Deck) -> None:
        self._deck, listing = deck, deck.listing
        self._own: dict[str, Sequence[Group]] = {
            "nodes": listing.node_sets,
            "elements": listing.groups,
            "faces": listing.surfaces,
        }
        self._taken = {group.name for groups in self._own.values() for group in groups}
        self._found: dict[tuple[str, bytes], str] = {}
        self.sets: dict[str, dict[str, Any]] = {}

    def name(self, kind: str, members: Array, word: str) -> str:
        """`members` are sorted, and `word` is what the deck calls them or a set that they come from."""
        if (key := (kind, members.tobytes())) not in self._found:
            self._found[key] = self._existing(kind, members, word) or self._new(kind, members, word)
        return self._found[key]

    def _existing(self, kind: str, members: Array, word: str) -> str | None:
        """As a boundary, a surface hides a node set of its name."""
        hidden = {group.name for group in self._own["faces"]} if kind == "nodes" else set()
        for group in self._own[kind]:
            if group.name.upper() in (word.upper(), word.upper().rpartition(".")[2]) and group.name not in hidden:
                own = self._deck.faces_with(group.members) if kind == "faces" else group.members
                if np.array_equal(own, members):
                    return group.name
        return None

    def _new(self, kind: str, members: Array, word: str) -> str:
        stem, deck = kind if LABEL.fullmatch(word.rpartition(".")[2]) else word, self._deck
        name = next(
            own for count in itertools.count(len(self.sets) + 1) if (own := f"{stem}_{count}") not in self._taken
        )
        self._taken.add(name)
        if kind == "faces":
            rows = np.c_[deck.element_numbers[members // FACES_PER_ELEMENT], members % FACES_PER_ELEMENT + 1]
        else:
            rows = (deck.node_numbers if kind == "nodes" else deck.element_numbers)[members, None]
        self.sets[name] = {kind: Table(rows, "element, face" if kind == "faces" else "number")}
        return name
