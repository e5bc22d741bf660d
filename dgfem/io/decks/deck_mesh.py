"""The mesh of a case that takes a deck `as_deck`, and whether the case can keep the deck's own elements."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from dgfem.errors import InputError, Key
from dgfem.io.case.file_kinds import is_deck
from dgfem.io.case.meshes import MeshSource, NumberedSet
from dgfem.io.decks.axes import node_frames
from dgfem.io.decks.connections import read_connections, rotation_rows
from dgfem.io.decks.deck import FACES_PER_ELEMENT, Deck
from dgfem.io.decks.vocabulary import element_kind
from dgfem.io.meshes.listing import NODE_COUNTS, ElementGroup, Lookup
from dgfem.io.meshes.mending import mended
from dgfem.io.meshes.reading import read_mesh
from dgfem.mesh.cell_types import PYRAMID, Array
from dgfem.mesh.listed import Formulation, Listed
from dgfem.mesh.mesh import Group, RawMesh
from dgfem.model.model import Model


class DeckMesh:
    def __init__(self, deck: Deck) -> None:
        self.deck, listing, solids = deck, deck.listing, np.flatnonzero(deck.is_solid)
        if deck.idealization and np.abs(listing.points[deck.is_in_solid, 2]).max() > 1e-6 * np.ptp(listing.points):
            raise InputError("its plane elements have nodes off z = 0; put them in the plane of x and y")
        kinds = [kind.formulation if (kind := element_kind(name)) else 0 for name in deck.types]
        order = solids[np.argsort(deck.element_numbers[solids], kind="stable")]
        listed = Listed(
            deck.node_numbers,
            listing.points,
            deck.element_numbers[order],
            np.repeat(kinds, np.diff(deck.sets.starts)).astype(np.int8)[order],
            max(1 + (block.nodes.shape[1] > NODE_COUNTS[block.shape][0]) for block in deck.solid_blocks),
            frames=node_frames(deck),
            rotation_rows=rotation_rows(deck),
        )
        self.listed = replace(listed, connections=read_connections(deck, listed))

    def raw(self, sets: dict[str, NumberedSet]) -> RawMesh:
        """Return the solid elements, with the deck's groups and these."""
        deck, given = self.deck, self.deck.listing
        places, numbers = np.cumsum(deck.is_solid) - 1, np.split(deck.element_numbers, deck.sets.starts[1:-1])
        blocks = zip(given.blocks, numbers, deck.types, strict=True)
        listing = replace(
            given,
            blocks=[replace(block, labels=own) for block, own, name in blocks if element_kind(name)],
            groups=[replace(own, members=places[own.members[deck.is_solid[own.members]]]) for own in given.groups],
            node_sets=[*given.node_sets],
            surfaces=[*given.surfaces],
            warnings=list(dict.fromkeys(given.warnings)),
            listed=self.listed,
        )
        taken = {group.name for group in chain(given.groups, given.node_sets, given.surfaces)}
        for name, own in sets.items():
            if name in taken:
                raise InputError("is the name of one of the deck's groups too; choose another", ("mesh", "sets", name))
            if own.nodes:
                rows = self.listed.rows_of(own.nodes.rows[:, 0], ("mesh", "sets", name, "nodes"))
                listing.node_sets.append(Group(name, rows))
            elif own.elements:
                elements = self._elements(own.elements.rows[:, 0], ("mesh", "sets", name, "elements"))
                listing.groups.append(ElementGroup(name, places[elements]))
            else:
                listing.surfaces.append(Group(name, self._corners(own.faces.rows, ("mesh", "sets", name, "faces"))))
        return _with_collapsed_elements(mended(listing), listing.element_count, deck)

    def _elements(self, numbers: Array, key: Key) -> Array:
        elements = Lookup(self.deck.element_numbers).rows(numbers.astype(np.int64))
        if (missing := numbers[(elements < 0) | ~self.deck.is_solid[elements]]).size:
            raise InputError(f"the deck has no solid element {missing[0]:.0f}; correct the number", key)
        return elements

    def _corners(self, table: Array, key: Key) -> Array:
        faces = FACES_PER_ELEMENT * self._elements(table[:, 0], key) + table[:, 1].astype(int) - 1
        if (missing := table[~self.deck.has_faces(faces)]).size:
            raise InputError(f"element {missing[0, 0]:.0f} has no face {missing[0, 1]:.0f}; correct the number", key)
        return self.deck.corners(faces)


def _with_collapsed_elements(raw: RawMesh, count: int, deck: Deck) -> RawMesh:
    """An element that repeats a corner is read as the shape that it is, which has only the plain formulation."""
    assert raw.listed
    formulations, collapsed, lookup = raw.listed.formulations.copy(), [], Lookup(deck.element_numbers)
    shapes = np.array([block.shape for block in deck.listing.blocks])
    for block in raw.blocks:
        labels: Array = block.labels
        indices = np.searchsorted(deck.sets.starts, lookup.rows(labels), side="right") - 1
        own = labels[(shapes != block.cell_type.name)[indices]].tolist()
        if block.cell_type is PYRAMID:
            raise InputError(f"element {own[0]} is collapsed to a pyramid, which is not supported; use tetrahedra")
        collapsed += own
    if collapsed:
        formulations[np.searchsorted(raw.listed.element_numbers, collapsed)] = Formulation.FULL
        raw.warnings.append(
            f"{len(collapsed):,} of {count:,} elements repeat a corner, such as element {collapsed[0]}; each is solved "
            "as the wedge, tetrahedron or triangle that it is, so the answer near them differs from CalculiX's"
        )
    return replace(raw, listed=replace(raw.listed, formulations=formulations))


def read_deck_mesh(path: Path, source: MeshSource) -> RawMesh:
    if not is_deck(path):
        read_mesh(path)  # it says best what is wrong with a file
        raise InputError(f"needs a CalculiX or Abaqus deck, and {path} is none; remove it", ("mesh", "as_deck"))
    return DeckMesh(Deck(path, only_mesh=True)).raw(source.sets or {})


def fitted(model: Model, source: MeshSource, raw: RawMesh) -> tuple[Model, RawMesh]:
    """Return both as they are solved. Unless the deck's own elements are kept, its ties join facets, and not nodes."""
    choice, listed = model.discretization, raw.listed
    assert listed
    other_nodes = {
        "accuracy": model.accuracy,
        "mesh.refine": source.refine,
        "mesh.curve": source.curve,
        "mesh.shuffle": source.shuffle,
        f"discretization.degree={choice.degree}": choice.degree != listed.degree,
    }
    other_terms = {
        f"discretization.method={choice.method}": choice.method != "continuous",
        "discretization.dirichlet=weak": choice.dirichlet == "weak",
        "ties": model.ties,
        "a rigid face with a free motion": model.has_floating_face,
    }
    if not (cause := next((key for key, is_given in (other_nodes | other_terms).items() if is_given), None)):
        return model, raw
    if listed.connections and (keywords := listed.connections.keywords):
        message = (
            f"the deck's {' and '.join(keywords)} need its own elements, which {cause} would replace; leave that out"
        )
        raise InputError(message, ("mesh", "as_deck"))
    renumbers = any(other_nodes.values())
    for entry in model.node_tables if renumbers else ():
        remedy = "leave that out, or give this on whole faces, such as by *DSLOAD or by one value for a node set"
        raise InputError(f"is given node by node, and {cause} would make other nodes; {remedy}", entry.value_key)
    ties, warnings = listed.connections.ties if listed.connections else [], [*raw.warnings]
    if listed.formulations.any() or (
        listed.degree == 2 and not all(block.cell_type.is_simplex for block in raw.blocks)
    ):
        warnings.append(f"with {cause}, the deck's elements give way to dgfem's own, so the answer differs from theirs")
    kept = None if renumbers else replace(listed, is_kept=False)
    return replace(model, ties=[*model.ties, *ties]), replace(raw, listed=kept, warnings=warnings)
