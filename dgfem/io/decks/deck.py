"""A deck's nodes, elements and sets, and the way from the words of its other cards to them.

Nodes and elements are rows of the listing. A *face* is `element * FACES_PER_ELEMENT + k`, where k counts from 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dgfem.errors import InputError, suggest
from dgfem.io.decks.vocabulary import element_kind, plain, survey
from dgfem.io.meshes.formats.abaqus import add_instances
from dgfem.io.meshes.formats.abaqus_cards import Card, read_cards
from dgfem.io.meshes.formats.abaqus_cuts import signs_of_a_cut
from dgfem.io.meshes.formats.abaqus_elements import FACES
from dgfem.io.meshes.formats.abaqus_sets import LABEL, NOUNS, Scope, SetReader
from dgfem.io.meshes.formats.deck import Line
from dgfem.io.meshes.listing import Elements, Listing, joined, split_by
from dgfem.mesh.cell_types import Array
from dgfem.mesh.topology import corner_sets, row_keys
from dgfem.model.model import Idealization

FACES_PER_ELEMENT = 6


@dataclass(frozen=True)
class Entry:
    """A data line. Its first field names what it is about."""

    line: Line
    fields: list[str]

    @classmethod
    def each_of(cls, card: Card) -> list["Entry"]:
        split = ((line, [field.strip().replace('"', "") for field in line.text.split(",")]) for line in card.lines())
        return [cls(line, fields) for line, fields in split if any(fields)]

    def word(self, place: int) -> str:
        return plain(self.fields[place]) if place < len(self.fields) else ""

    def real(self, place: int, default: float | None = 0.0) -> float:
        """Without a `default`, the number must be there."""
        return number(self.line, self.word(place), default)

    def reals(self, first: int, count: int) -> Array:
        return np.array([self.real(first + place) for place in range(count)])

    def whole(self, place: int, default: int | None = None) -> int:
        if (value := self.real(place, default)) != int(value) or not 0 <= value < 2**31:
            raise self.line.error(f"expected a whole number, not '{self.fields[place][:40]}'; correct it")
        return int(value)


def number(line: Line, text: str, default: float | None = None) -> float:
    if not text and default is not None:
        return default
    try:
        if "_" not in text and abs(value := float(text.lower().replace("d", "e"))) < 1e50:
            return value if abs(value) >= 1e-50 else 0.0
    except ValueError:
        pass
    found = f"not '{text[:40]}'" if text else f"which {line.quoted} lacks"
    raise line.error(f"expected a finite number, {found}; correct the line")


class Deck:
    """With `only_mesh`, its materials and steps may be any."""

    def __init__(self, path: Path, only_mesh: bool = False) -> None:
        self.path, self.cards = path, read_cards(path)
        if not only_mesh and not any(card.keyword == "STEP" for card in self.cards):
            raise InputError(
                f"this deck has no *STEP, and so is only a mesh; write a case file with 'mesh: {path.name}' and its "
                "materials, supports and loads, or if the file was cut off, copy it again"
            )
        self.listing = listing = Listing(np.empty((0, 3)), warnings=survey(self.cards, only_mesh))
        self.scopes, self.sources = add_instances(self.cards, listing, connectors=True)
        self.types = [card.required("TYPE").upper() for card in self.sources]
        """Of each block."""
        kinds = {
            kind.idealization: card
            for name, card in zip(self.types, self.sources, strict=True)
            if (kind := element_kind(name))
        }
        if not kinds:
            raise InputError("it holds no solid elements; if the file was cut off, copy it again")
        if len(kinds) > 1:
            first, second = (card.options["TYPE"].upper() for card in list(kinds.values())[:2])
            message = f"elements of type {second} beside those of type {first} are not supported; use one kind of body"
            raise list(kinds.values())[1].line.error(message)
        self.idealization: Idealization | None = next(iter(kinds))
        self.sets = SetReader(listing, self.scopes)
        self.sets.add_groups()
        listing.warnings += signs_of_a_cut(self.cards, listing)
        self.node_numbers, self.element_numbers = self._numbers("NSET"), self._numbers("ELSET")
        self.is_solid = np.repeat([bool(element_kind(name)) for name in self.types], np.diff(self.sets.starts))
        """For each element."""

    @property
    def dimension(self) -> int:
        return 2 if self.idealization else 3

    @property
    def assembly(self) -> Scope:
        return self.scopes[-1]

    @cached_property
    def is_in_solid(self) -> Array:
        """For each node."""
        used = np.zeros(len(self.listing.points), bool)
        for block in self.solid_blocks:
            used[block.nodes] = True
        return used

    @property
    def solid_blocks(self) -> list[Elements]:
        return [block for block, name in zip(self.listing.blocks, self.types, strict=True) if element_kind(name)]

    def each(self, *keywords: str) -> Iterator[tuple[Scope, Card]]:
        return ((scope, card) for scope in self.scopes for card in scope.cards if card.keyword in keywords)

    def named(self, scope: Scope, kind: str, line: Line, word: str) -> Array:
        """Return the rows of a number or of a set, each once and in the deck's order."""
        source, key = self.sets.resolved(scope, kind, word)
        if LABEL.fullmatch(key):
            if (rows := source.find(kind, np.array([int(key)])))[0] < 0:
                raise line.error(f"the deck has no {NOUNS[kind]} {word}; correct the number")
            return rows
        if (kind, key) not in source.sets:
            remedy = suggest(word[:80], (known.name for (own, _), known in source.sets.items() if own == kind))
            raise line.error(f"'{word[:80]}' is no {NOUNS[kind]} set; {remedy}")
        rows = joined(source.sets[kind, key].pieces)
        return (
            rows
            if len(rows) == len(source.sets[kind, key].members)
            else rows[np.sort(np.unique(rows, return_index=True)[1])]
        )

    def repeats_members(self, kind: str, word: str) -> bool:
        source, key = self.sets.resolved(self.assembly, kind, word)
        return (own := source.sets.get((kind, key))) is not None and sum(map(len, own.pieces)) > len(own.members)

    def node(self, scope: Scope, card: Card, option: str) -> int:
        if len(rows := self.named(scope, "NSET", card.line, card.required(option))) != 1:
            raise card.line.error(f"{option} must be one node, and is {len(rows):,}; correct it")
        return int(rows[0])

    def expanded(self, scope: Scope, kind: str, entries: list[Entry]) -> tuple[Array, Array]:
        """Return the rows that the entries name, and the place of each one's entry. A table may have millions."""
        is_label = np.array([bool(LABEL.fullmatch(entry.fields[0])) for entry in entries], bool)
        places = np.flatnonzero(is_label)
        found = [(scope.find(kind, np.array([int(entries[place].fields[0]) for place in places], np.int64)), places)]
        is_label[places[found[0][0] < 0]] = False  # for their message
        for place in np.flatnonzero(~is_label):
            rows = self.named(scope, kind, entries[place].line, entries[place].fields[0])
            found.append((rows, np.full(len(rows), place)))
        rows, places = map(joined, map(list, zip(*found, strict=True)))
        order = np.argsort(places, kind="stable")
        return rows[order], places[order]

    def by_block(self, elements: Array) -> Iterator[tuple[int, Array, Array]]:
        """Yield each block's index, the places of its elements among these, and their (element, node) rows."""
        for index, places in split_by(np.searchsorted(self.sets.starts, elements, side="right") - 1).items():
            yield index, places, self.listing.blocks[index].nodes[elements[places] - self.sets.starts[index]]

    def nodes_of(self, elements: Array) -> Array:
        return np.unique(joined([nodes.ravel() for *_, nodes in self.by_block(elements)]))

    def has_faces(self, faces: Array) -> Array:
        counts = np.repeat(
            [len(FACES.get(block.shape, ())) for block in self.listing.blocks], np.diff(self.sets.starts)
        )
        return faces % FACES_PER_ELEMENT < counts[faces // FACES_PER_ELEMENT]

    def corners(self, faces: Array) -> Array:
        """Return (face, corner) rows. In 3D a triangle repeats its last."""
        corners = np.empty((len(faces), self.sets.width), np.int64)
        for index, places, nodes in self.by_block(faces // FACES_PER_ELEMENT):
            local = np.array(FACES[self.listing.blocks[index].shape])[faces[places] % FACES_PER_ELEMENT]
            corners[places] = np.take_along_axis(nodes, local, axis=1)
        return corners

    def surface(self, scope: Scope, line: Line, name: str) -> Array | None:
        """Return a surface's faces, or None if it is one of nodes."""
        source, key = self.sets.resolved(scope, "SURFACE", name)
        if not (found := source.sets.get(("SURFACE", key))):
            if ("NSET", key) in source.sets:
                return None
            remedy = suggest(name[:80], (known.name for (own, _), known in source.sets.items() if own == "SURFACE"))
            raise line.error(f"'{name[:80]}' is no surface; {remedy}")
        if found.misfit or not sum(map(len, found.pieces)):
            raise line.error(f"surface '{name}' holds {found.misfit or 'nothing'}; list the faces of solid elements")
        return self.faces_with(np.concatenate(found.pieces))

    def faces(self, scope: Scope, line: Line, name: str) -> Array:
        if (faces := self.surface(scope, line, name)) is None:
            raise line.error(f"'{name}' is a set of nodes, and a surface of element faces is needed here; define one")
        return faces

    def faces_with(self, corners: Array) -> Array:
        is_near = np.bincount(corners.ravel(), minlength=len(self.listing.points)) > 0
        counts = joined([is_near[block.nodes].sum(axis=1) for block in self.listing.blocks])
        faces = (FACES_PER_ELEMENT * np.flatnonzero(counts > 1)[:, None] + np.arange(FACES_PER_ELEMENT)).ravel()
        faces = faces[self.has_faces(faces)]
        keys = row_keys(corner_sets(np.r_[self.corners(faces), corners], corners.shape[1]))
        known, firsts = np.unique(keys[: len(faces)], return_index=True)
        return np.sort(faces[firsts[np.isin(known, keys[len(faces) :])]])

    def _numbers(self, kind: str) -> Array:
        """An instance's numbers follow on the highest of those before it."""
        numbers, highest = [], 0
        for scope in self.scopes:
            lookup = scope.labels[kind]
            numbers.append(own := np.empty(len(lookup.order), np.int64))
            own[lookup.order] = lookup.sorted + highest
            highest = own.max(initial=highest)
        return joined(numbers)
