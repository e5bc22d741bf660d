"""The sets and surfaces of an Abaqus deck. Their names match in any case, and keep their first spelling."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dgfem.errors import suggest
from dgfem.io.meshes.formats.abaqus_cards import Card, words
from dgfem.io.meshes.formats.abaqus_elements import FACES
from dgfem.io.meshes.formats.abaqus_tables import Entry, set_entries
from dgfem.io.meshes.formats.deck import Line
from dgfem.io.meshes.formats.frames import Frame
from dgfem.io.meshes.listing import DIMENSIONS, NODE_COUNTS, ElementGroup, Listing, Lookup, distinct, joined, split_by
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group
from dgfem.mesh.topology import corner_sets, row_keys

LABEL = re.compile(r"[0-9]{1,18}")
NOUNS = {"NSET": "node", "ELSET": "element"}


@dataclass
class _Set:
    name: str
    pieces: list[Array] = field(default_factory=list)
    hidden: bool = False
    misfit: str = ""
    """What a surface is made of, if not of facets."""

    _members: tuple[int, Array] = -1, None

    @property
    def members(self) -> Array:
        """Each once, and sorted. The `pieces` have them as the deck lists them."""
        if self._members[0] != len(self.pieces):
            self._members = len(self.pieces), distinct(joined(self.pieces))
        return self._members[1]


@dataclass
class Scope:
    """An instance or the assembly. The kinds of set are NSET, ELSET and SURFACE; members are the listing's rows."""

    name: str
    cards: list[Card]
    labels: dict[str, Lookup]
    moves: list[Frame]
    starts: dict[str, int] = field(default_factory=dict)
    sets: dict[tuple[str, str], _Set] = field(default_factory=dict)
    has_connectors: bool = False
    """If so, sets may list elements that are not read."""

    def find(self, kind: str, labels: Array) -> Array:
        rows = self.labels[kind].rows(labels)
        return np.where(rows < 0, -1, rows + self.starts[kind]) if self.starts[kind] else rows

    def extend(self, kind: str, name: str, members: Array, hidden: bool = False) -> None:
        self.sets.setdefault((kind, name.upper()), _Set(name, hidden=hidden)).pieces.append(members)


def _named_sets(scopes: list[Scope]) -> Iterator[tuple[str, str, _Set]]:
    """An instance's set gets the instance's name in front where another scope has a region or boundary so named."""
    shown = [{key: found for key, found in scope.sets.items() if not found.hidden} for scope in scopes]
    uses = Counter(use for sets in shown for use in {(kind == "ELSET", name) for kind, name in sets})
    for scope, sets in zip(scopes, shown, strict=True):
        for (kind, name), found in sets.items():
            # Some exporters write a surface for every node set, also for one that has no face.
            if kind == "SURFACE" and ("NSET", name) in sets and not found.misfit and not sum(map(len, found.pieces)):
                continue
            clashes = scope.name and uses[kind == "ELSET", name] > 1
            yield kind, f"{scope.name}.{found.name}" if clashes else found.name, found


class SetReader:
    def __init__(self, listing: Listing, scopes: list[Scope]) -> None:
        self.listing, self.instances = listing, {scope.name.upper(): scope for scope in scopes}
        self.scopes = scopes
        self.starts = np.cumsum([0, *(len(block.labels) for block in listing.blocks)])
        self.top = max(2, *(DIMENSIONS[block.shape] for block in listing.blocks))
        self.width = 2 if self.top == 2 else 4
        self.undefined: list[str] = []

    def add_groups(self) -> Array:
        """Add every scope's sets and surfaces to the listing. Return the elements that have a section."""
        listing, scopes, in_sections = self.listing, self.scopes, []
        for scope in scopes:
            for card in scope.cards:
                if card.keyword in NOUNS:
                    self.read_set(scope, card)
            for card in scope.cards:
                if card.keyword == "SURFACE":
                    self.read_surface(scope, card)
                elif card.keyword.endswith("SECTION"):
                    in_sections.append(
                        scope.sets.get(("ELSET", card.options.get("ELSET", "").upper()), _Set("")).members
                    )
        named = list(_named_sets(scopes))
        misfits = {name for _, name, found in named if found.misfit}
        for kind, name, found in named:
            if found.misfit:
                listing.other_groups[name] = found.misfit
            elif kind == "ELSET":
                listing.groups.append(ElementGroup(name, found.members))
            elif kind == "NSET":
                listing.node_sets.append(Group(f"{name}.nodes" if name in misfits else name, found.members))
            else:
                listing.surfaces.append(Group(name, np.concatenate(found.pieces)))
        if self.undefined:
            listing.warnings.append(f"{self.undefined[0]}, which the deck does not hold; such entries are left out")
        return joined(in_sections)

    def read_set(self, scope: Scope, card: Card) -> None:
        kind, source = card.keyword, scope
        if instance := card.options.get("INSTANCE"):
            if instance.upper() not in self.instances:
                remedy = suggest(instance, (known.name for known in self.instances.values() if known.name))
                raise card.line.error(f"'{instance}' is no instance of this deck; {remedy}")
            source = self.instances[instance.upper()]
        if "GENERATE" in card.options:
            members = joined([self._generated(source, kind, line) for line in card.lines() if words(line)])
        elif kind == "NSET" and "ELSET" in card.options:
            elements = self.members(source, "ELSET", [*set_entries(card), (card.line, card.required("ELSET"))])
            members = distinct(joined([nodes.ravel() for _, nodes in self._by_block(elements)]))
        else:
            members = self.mentions(source, kind, set_entries(card))
        scope.extend(kind, card.required(kind), members)

    def read_surface(self, scope: Scope, card: Card) -> None:
        name, kind = card.required("NAME"), card.choice("TYPE", ["ELEMENT", "NODE"])
        lines = [(line, words(line)) for line in card.lines() if words(line)]
        if kind == "NODE" and "COMBINE" not in card.options:
            scope.extend("NSET", name, self.members(scope, "NSET", [(line, entry[0]) for line, entry in lines]))
            return
        scope.extend("SURFACE", name, np.empty((0, self.width), np.int64))
        surface = scope.sets["SURFACE", name.upper()]
        if kind != "ELEMENT" or card.options.keys() & {"COMBINE", "CROP"} or (card.runs and not lines):
            surface.misfit = "analytical, combined or automatic surfaces"
            return
        by_face: dict[str, list[tuple[Line, str]]] = {}
        for line, (elements, *face) in lines:
            by_face.setdefault(face[0].upper() if face else "", []).append((line, elements))
            if elements.rpartition(".")[2].startswith("_") and (own := scope.sets.get(("ELSET", elements.upper()))):
                own.hidden = True  # Abaqus/CAE makes such a set for each face number of a surface.
        for face_name, entries in by_face.items():
            for shape, nodes in self._by_block(self.members(scope, "ELSET", entries)):
                if (corners := self._facets(shape, nodes, face_name)) is not None:
                    surface.pieces.append(corners)
                else:
                    surface.misfit = f"faces such as '{face_name}' of a {shape}, which is no facet"

    def _facets(self, shape: str, nodes: Array, face: str) -> Array | None:
        if DIMENSIONS[shape] < self.top:
            is_facet = DIMENSIONS[shape] == self.top - 1 and face in ("", "SPOS", "SNEG")
            return nodes[:, np.arange(self.width).clip(max=NODE_COUNTS[shape][0] - 1)] if is_facet else None
        if not face:
            corners = nodes[:, FACES[shape]].reshape(-1, self.width)
            keys = row_keys(corner_sets(np.concatenate([corners, self._free_faces]), self.width))
            return corners[np.isin(keys[: len(corners)], keys[len(corners) :])]
        known = {f"{letter}{number}": corners for number, corners in enumerate(FACES[shape], 1) for letter in "SE"}
        return nodes[:, known[face]] if face in known else None

    @cached_property
    def _free_faces(self) -> Array:
        """The faces that no other element shares, which a surface means when it names none."""
        cells = [block for block in self.listing.blocks if DIMENSIONS[block.shape] == self.top]
        corners = np.concatenate([block.nodes[:, FACES[block.shape]].reshape(-1, self.width) for block in cells])
        _, firsts, counts = np.unique(row_keys(corner_sets(corners, self.width)), return_index=True, return_counts=True)
        return corners[firsts[counts == 1]]

    def _by_block(self, elements: Array) -> Iterator[tuple[str, Array]]:
        for index, places in split_by(np.searchsorted(self.starts, elements, side="right") - 1).items():
            block = self.listing.blocks[index]
            yield block.shape, block.nodes[elements[places] - self.starts[index]]

    def _generated(self, scope: Scope, kind: str, line: Line) -> Array:
        """Pick from the labels that exist, so that a range may span gaps of any size."""
        numbers = [int(word) if LABEL.fullmatch(word) else -1 for word in words(line)]
        first, last, step = [*numbers, 1][:3] if len(numbers) > 1 else (numbers[0], numbers[0], 1)
        if min(numbers) < 0 or first > last:
            raise line.error(f"expected a first number, a last and a step, not {line.quoted}; correct the line")
        known = scope.labels[kind].sorted
        known = known[np.searchsorted(known, first) : np.searchsorted(known, last, side="right")]
        return scope.find(kind, known[(known - first) % (step or 1) == 0])

    def members(self, scope: Scope, kind: str, entries: Sequence[Entry]) -> Array:
        return distinct(self.mentions(scope, kind, entries))

    def resolved(self, scope: Scope, kind: str, word: str) -> tuple[Scope, str]:
        """Return the scope that a word refers to, and the label or the set's name there."""
        instance, _, rest = (key := word.upper()).removeprefix("ASSEMBLY.").partition(".")
        is_qualified = rest and (kind, key) not in scope.sets and instance in self.instances
        return (self.instances[instance], rest) if is_qualified else (scope, key)

    def mentions(self, scope: Scope, kind: str, entries: Sequence[Entry]) -> Array:
        """An entry is a label or an earlier set, and may have an instance's name and a dot in front."""
        labels: dict[str, array[int]] = defaultdict(lambda: array("q"))
        pieces = {}
        for entry in entries:
            if not isinstance(entry, tuple):
                if entry.size:
                    labels[scope.name.upper()].frombytes(entry.tobytes())
                continue
            line, word = entry
            source, key = self.resolved(scope, kind, word)
            if LABEL.fullmatch(key):
                labels[source.name.upper()].append(int(key))
            elif (kind, key) in source.sets:
                pieces[source.name, key] = source.sets[kind, key].members
            else:
                remedy = suggest(word, (known.name for (own, _), known in source.sets.items() if own == kind))
                raise line.error(f"'{word}' is no {NOUNS[kind]} set defined before this line; {remedy}")
        for instance, numbers in labels.items():
            source = self.instances[instance]
            rows = source.find(kind, np.array(numbers))
            pieces[instance, ""] = rows[rows >= 0]
            if rows.min() < 0 and not (kind == "ELSET" and source.has_connectors):
                self.undefined.append(f"a set lists {NOUNS[kind]} {numbers[rows.argmin()]}")
        return joined(list(pieces.values()))
