"""A deck's materials and sections, as a case's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dgfem.errors import suggest
from dgfem.io.decks.axes import Axes
from dgfem.io.decks.deck import Deck, Entry
from dgfem.io.decks.vocabulary import PROPERTIES, constants, name_of, value_of
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.mesh.cell_types import Array

IN_CASE_ORDER = [0, 1, 2, 3, 5, 4]
"""A deck's tensors are xx, yy, zz, xy, xz, yz."""
ENGINEERING = "E1", "E2", "E3", "nu12", "nu13", "nu23", "G12", "G13", "G23"


@dataclass(frozen=True, eq=False)
class Section:
    card: Card
    material: Card
    properties: dict[str, Card]
    axes: Axes | None
    elements: Array

    def keys(self, needed: set[str], wanted: set[str], by_columns: bool) -> dict[str, Any]:
        """Return a case's keys for these properties. `by_columns` is how Abaqus lists a conductivity."""
        for keyword in sorted(needed - self.properties.keys()):
            name = self.material.options["NAME"]
            raise self.material.line.error(f"material '{name}' needs *{keyword} for the deck's steps; add it")
        keys: dict[str, Any] = {"alpha": 0.0} if "EXPANSION" in wanted else {}
        cards = [card for keyword, card in self.properties.items() if keyword in needed | wanted]
        for card in cards:
            keys |= _keys(card, constants(card)[0], by_columns)
        if not keys.get("density") and "DENSITY" in needed:
            raise self.properties["DENSITY"].line.error("the density is 0; give a small one in its place")
        if self.axes and (directed := [card for card in cards if value_of(card, "TYPE") not in ("", "ISOTROPIC")]):
            if self.axes.origin is not None:
                message = f"a cylindrical orientation of an anisotropic {name_of(directed[0])} is not supported"
                raise self.card.line.error(f"{message}; give each sector a rectangular one")
            keys["orientation"] = self.axes.at(np.zeros(3))[:2].tolist()
        return {key: value for key, value in keys.items() if key != "density" or value}


def _keys(card: Card, given: tuple[float, ...], by_columns: bool) -> dict[str, Any]:
    if card.keyword != "ELASTIC":
        order = [0, 2, 5, 1, 4, 3] if by_columns and card.keyword == "CONDUCTIVITY" else IN_CASE_ORDER
        value = given[0] if len(given) == 1 else list(given) if len(given) == 3 else [given[k] for k in order]
        return {{"DENSITY": "density", "EXPANSION": "alpha", "CONDUCTIVITY": "conductivity"}[card.keyword]: value}
    if (kind := value_of(card, "TYPE")) in ("ISOTROPIC", "ENGINEERINGCONSTANTS"):
        return dict(zip(("E", "nu") if kind == "ISOTROPIC" else ENGINEERING, given, strict=True))
    lower = np.diag([0, 0, 0, *given[6:9]])
    lower[np.tril_indices(3 if kind == "ORTHOTROPIC" else 6)] = given[: 6 if kind == "ORTHOTROPIC" else None]
    return {"stiffness": (lower + np.tril(lower, -1).T)[np.ix_(IN_CASE_ORDER, IN_CASE_ORDER)].tolist()}


def read_sections(deck: Deck) -> tuple[list[Section], float]:
    """Return the sections that have solid elements, and the thickness. An element takes the last that names it."""
    materials, cards = _materials(deck), list(deck.each("SOLIDSECTION"))
    owners, sections, thicknesses = np.full(len(deck.is_solid), -1), [], {}
    for index, (scope, card) in enumerate(cards):
        owners[deck.named(scope, "ELSET", card.line, card.required("ELSET"))] = index
    for block, *_ in deck.by_block(bare := np.flatnonzero(deck.is_solid & (owners < 0))[:1]):
        raise deck.sources[block].line.error(f"element {deck.element_numbers[bare[0]]} has no *SOLID SECTION; add one")
    for index, (scope, card) in enumerate(cards):
        if not (elements := np.flatnonzero(deck.is_solid & (owners == index))).size:
            continue
        if (name := card.required("MATERIAL")).upper() not in materials:
            raise card.line.error(f"'{name}' is no material; {suggest(name, materials)}")
        sections.append(Section(card, *materials[name.upper()], Axes.named(deck, scope, card), elements))
        if deck.idealization in ("plane_stress", "plane_strain"):
            thicknesses[next((entry.real(0) for entry in Entry.each_of(card)), 0.0) or 1.0] = card
    if len(thicknesses) > 1:
        listed = " and ".join(f"{own:g}" for own in list(thicknesses)[:2])
        raise list(thicknesses.values())[1].line.error(
            f"sections of unequal thickness, {listed}, are not supported; mesh the body in 3D"
        )
    return sections, next(iter(thicknesses), 1.0)


def _materials(deck: Deck) -> dict[str, tuple[Card, dict[str, Card]]]:
    found: dict[str, tuple[Card, dict[str, Card]]] = {}
    properties = None
    for card in deck.cards:
        if card.keyword == "MATERIAL":
            if (name := card.required("NAME").upper()) in found:
                raise card.line.error(f"two materials are named '{card.options['NAME']}'; rename one")
            found[name] = card, (properties := dict[str, Card]())
        elif card.keyword in PROPERTIES:
            if properties is None or card.keyword in properties:
                raise card.line.error(f"this {name_of(card)} has no *MATERIAL of its own; add one above it")
            properties[card.keyword] = card
    return found
