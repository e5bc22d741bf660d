"""Abaqus and CalculiX decks: parts, their instances, and the nodes and elements in them.

meshio is not used: it ignores instances and surfaces, and lacks many element names.
"""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dgfem.errors import InputError, suggest
from dgfem.io.meshes.formats import frames
from dgfem.io.meshes.formats.abaqus_cards import Card, read_cards, reals
from dgfem.io.meshes.formats.abaqus_cuts import signs_of_a_cut
from dgfem.io.meshes.formats.abaqus_elements import (
    CONNECTORS,
    READ_CONNECTORS,
    check_types,
    element_type,
    read_elements,
)
from dgfem.io.meshes.formats.abaqus_keywords import CONSTRAINTS, GENERATORS
from dgfem.io.meshes.formats.abaqus_sets import Scope, SetReader
from dgfem.io.meshes.formats.abaqus_tables import node_table
from dgfem.io.meshes.formats.frames import Frame
from dgfem.io.meshes.formats.members import Origin, check_members
from dgfem.io.meshes.listing import Elements, Listing, Lookup, joined
from dgfem.mesh.cell_types import Array

MOST_DOUBTS = 3


@dataclass
class _Instance:
    """The assembly itself, or a deck without one, is an instance with no name."""

    name: str
    cards: list[Card] = field(default_factory=list)
    moves: list[Frame] = field(default_factory=list)


def read(path: Path) -> Listing:
    cards = read_cards(path)
    doubts = list(itertools.islice((doubt for card in cards for doubt in card.doubts()), MOST_DOUBTS))
    try:
        return _listed(cards, Listing(np.empty((0, 3)), warnings=[*doubts]))
    except InputError as error:
        raise InputError(f"{error} (perhaps because of {doubts[0]})") if doubts else error from None


def add_instances(cards: list[Card], listing: Listing, connectors: bool) -> tuple[list[Scope], list[Card]]:
    """Add the nodes and elements, with or without springs and the like. Return the scopes, and each block's card."""
    points: list[Array] = []
    sources: list[Card] = []
    instances = _instances(cards, listing.warnings)
    check_types([card for instance in instances for card in instance.cards if _has_elements(card)])
    scopes = [_add_mesh(listing, points, sources, instance, connectors) for instance in instances]
    listing.points = np.concatenate([listing.points, *points])
    return scopes, sources


def _listed(cards: list[Card], listing: Listing) -> Listing:
    for card in cards:
        if card.keyword in GENERATORS:
            raise card.line.error(f"*{card.keyword} is not supported; write the nodes and elements out in full")
    scopes, sources = add_instances(cards, listing, connectors=False)
    if not listing.element_count:
        return listing
    check_members(listing, _origins(listing, sources, SetReader(listing, scopes).add_groups()))
    listing.warnings += signs_of_a_cut(cards, listing)
    links = [f"*{card.keyword}" for card in cards if card.keyword in CONSTRAINTS]
    links += [card.options["TYPE"] for card in cards if _is_connector(card)]
    if links:
        left = ", ".join(dict.fromkeys(links))
        listing.warnings.append(f"only the deck's cells and sets are read, not its {left}; see 'mesh.as_deck'")
    return listing


def _origins(listing: Listing, sources: list[Card], in_sections: Array) -> list[Origin]:
    has_section = np.zeros(listing.element_count, bool)
    has_section[in_sections] = True
    pieces = np.split(has_section, np.cumsum([len(block.labels) for block in listing.blocks]))
    names = [card.required("TYPE").upper() for card in sources]
    return [
        Origin(name, own, kind.is_structural, card.line)
        for name, card, own in zip(names, sources, pieces, strict=False)
        if (kind := element_type(name))
    ]


def _has_elements(card: Card) -> bool:
    return card.keyword == "ELEMENT" and bool(card.runs) and not _is_connector(card)


def _is_connector(card: Card) -> bool:
    return card.keyword == "ELEMENT" and bool(CONNECTORS.fullmatch(card.required("TYPE").upper()))


def _instances(cards: list[Card], warnings: list[str]) -> list[_Instance]:
    """Give each instance its part's cards and its own. The assembly comes last, as it refers to the others."""
    parts: dict[str, _Instance] = {}
    instances, assembly = list[_Instance](), _Instance("")
    current, opened = assembly, list[Card]()
    for card in cards:
        if card.keyword in ("PART", "INSTANCE", "ASSEMBLY"):
            if current is not assembly:
                break
            opened.append(card)
        if card.keyword == "PART":
            current = parts[card.required("NAME").upper()] = _Instance(card.required("NAME"))
        elif card.keyword == "INSTANCE":
            if (part := card.required("PART")).upper() not in parts:
                remedy = suggest(part, (known.name for known in parts.values()))
                raise card.line.error(f"'{part}' is no part of this deck; {remedy}")
            instances.append(current := _Instance(card.required("NAME"), [*parts[part.upper()].cards], _moves(card)))
        elif opened and card.keyword == f"END{opened[-1].keyword}":
            current = assembly
            opened.pop()
        else:
            current.cards.append(card)
    if opened:
        raise opened[-1].line.error(
            f"this *{opened[-1].keyword} has no *END {opened[-1].keyword}; if the file was cut off, copy it again"
        )
    if parts and not instances:
        warnings.append("the deck has no *INSTANCE, so each part is taken once, where it is drawn")
    return [*(instances or parts.values()), assembly]


def _moves(card: Card) -> list[Frame]:
    """An instance is first moved, then turned."""
    moves = []
    for line in card.lines():
        values = np.array(reals(line, 7))
        if line.text.count(",") < 6:
            moves.append(Frame(values[:3]))
        elif values[6]:
            try:
                moves.append(frames.rotation(values[:3], values[3:6], values[6]))
            except ValueError:
                raise line.error("the two points of the rotation's axis are the same; correct them") from None
    return moves


def _system(card: Card) -> Frame:
    if not (lines := list(card.lines())):
        return Frame()
    origin, on_x = np.reshape(reals(lines[0], 6), (2, 3))
    if not "".join(lines[0].text.split(",")[3:]).strip():
        return Frame(origin)
    try:
        if len(lines) > 1:
            return Frame(origin, frames.axes_from(on_x - origin, reals(lines[1], 3) - origin))
        level = (on_x - origin) * [1, 1, 0]
        return Frame(origin, frames.axes_from(level, np.cross([0, 0, 1], level)))
    except ValueError:
        raise card.line.error("the points of this *SYSTEM span no plane; correct them") from None


def _nodes(card: Card, frame: Frame) -> tuple[Array, Array]:
    tags, points = node_table(card)
    match card.choice("SYSTEM", ["RECTANGULAR", "CYLINDRICAL", "SPHERICAL"]):
        case "CYLINDRICAL":
            points = frames.from_cylindrical(*points.T)
        case "SPHERICAL":
            points = frames.from_spherical(*points.T)
        case other if other != "RECTANGULAR":
            raise card.line.error(f"SYSTEM={other} is not known; choose from R, C, S")
    return tags, frame.to_global(points)


def _add_mesh(
    listing: Listing, points: list[Array], sources: list[Card], instance: _Instance, connectors: bool
) -> Scope:
    """Add an instance's points and blocks, and each block's card to `sources`."""
    frame, node_cards, element_cards, surplus = Frame(), [], [], []
    for card in instance.cards:
        if card.keyword == "SYSTEM":
            frame = _system(card)
        elif card.keyword == "NODE":
            node_cards.append((card, *_nodes(card, frame)))
        elif _has_elements(card) and (element := element_type(card.required("TYPE"))):
            block, own_surplus = read_elements(card, element)
            element_cards.append((card, block))
            surplus += own_surplus * (block.shape != "line")  # a beam may name a node that turns its section
        elif connectors and _is_connector(card):
            element_cards.append((card, read_elements(card, READ_CONNECTORS[card.required("TYPE").upper()])[0]))
    own_points = np.concatenate([np.empty((0, 3)), *(coordinates for *_, coordinates in node_cards)])
    for move in instance.moves:
        own_points = move.to_global(own_points)
    nodes = Lookup(joined([tags for _, tags, _ in node_cards]))
    elements = Lookup(joined([block.labels for _, block in element_cards]))
    if (are_nodes := nodes.rows(np.array([number for _, number in surplus], np.int64)) >= 0).any():
        doubt = "the element lists more nodes than its TYPE has, and the rest are passed over; check the TYPE"
        listing.warnings.append(surplus[are_nodes.argmax()][0].placed(doubt))
    corner_sums = joined([np.einsum("ij->i", block.nodes) for _, block in element_cards])[:, None]
    for kind, label in (("nodes", nodes.conflict(own_points)), ("elements", elements.conflict(corner_sums))):
        if label is not None:
            raise InputError(
                f"two {kind}{' of ' * bool(instance.name)}{instance.name} have the number {label}; renumber them"
            )

    scope = Scope(instance.name, instance.cards, {"NSET": nodes, "ELSET": elements}, instance.moves)
    scope.starts = {"NSET": sum(map(len, points)), "ELSET": listing.element_count}
    scope.has_connectors = not connectors and any(map(_is_connector, instance.cards))
    points.append(own_points)
    for card, tags, _ in node_cards:
        if "NSET" in card.options:
            scope.extend("NSET", card.required("NSET"), scope.find("NSET", tags))
    for card, block in element_cards:
        rows = scope.find("NSET", block.nodes)
        if rows.min(initial=0) < 0:
            missing = np.argwhere(rows < 0)
            label, node = block.labels[missing[0, 0]], block.nodes[tuple(missing[0])]
            raise card.line.error(
                f"element {label} uses node {node}, which the deck does not hold; save the mesh again"
            )
        listing.blocks.append(Elements(block.shape, rows, block.labels.copy()))
        sources.append(card)
        if "ELSET" in card.options:
            scope.extend("ELSET", card.required("ELSET"), scope.find("ELSET", block.labels))
    for card in filter(_is_connector, instance.cards):
        scope.extend("ELSET", card.options.get("ELSET", ""), joined([]), hidden=True)
    return scope
