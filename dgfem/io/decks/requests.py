"""What a deck asks to have printed in its .dat file, and written to its .frd file."""

from dataclasses import dataclass

from dgfem.errors import InputError
from dgfem.io.decks.deck import Deck, Entry
from dgfem.io.decks.vocabulary import name_of, plain
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.mesh.cell_types import Array

IN_FILES = ("U", "NT", "S", "E", "ME", "RF", "ENER", "HFL", "RFL")
"""In the order of a .frd file."""
SERVED = {
    "NODEPRINT": ("U", "RF", "NT", "RFL"),
    "ELPRINT": ("S", "E", "ME", "ENER", "HFL", "COORD", "ELSE", "EVOL"),
    "NODEFILE": IN_FILES,
    "ELFILE": IN_FILES,
}
_SAME = {"NODEOUTPUT": "NODEFILE", "ELEMENTOUTPUT": "ELFILE", "OUTPUT": "NODEFILE", "TS": "NT"}
_PRESELECTED = ["U", "NT", "S", "E", "RF", "HFL"]


@dataclass(frozen=True, eq=False)
class Request:
    variables: list[str]
    name: str
    members: Array | None
    """Nodes or elements; None stands for all."""
    totals: str
    is_global: bool


class Requests:
    """A step's first card of a kind replaces the requests of that kind. Otherwise those of the step before hold."""

    def __init__(self, deck: Deck) -> None:
        self._deck, self._seen, self._is_off, self._is_history = deck, set[str](), False, False
        self._by_kind: dict[str, list[Request]] = {kind: [] for kind in SERVED}

    def add(self, card: Card) -> None:
        kind, options = _SAME.get(card.keyword, card.keyword), {key: plain(own) for key, own in card.options.items()}
        variables = [_SAME.get(own, own) for entry in Entry.each_of(card) for own in map(plain, entry.fields) if own]
        self._is_off = options["FREQUENCY"] == "0" if "FREQUENCY" in options else self._is_off
        if card.keyword == "OUTPUT":
            self._is_history = "HISTORY" in options
            variables = _PRESELECTED * ("VARIABLE" in options)
        if card.keyword.endswith("OUTPUT") and self._is_history:
            self._warn(card, "history output is not served, and writes nothing")
            return
        if card.keyword == "OUTPUT" and not variables:
            return
        if kind not in self._seen:
            self._by_kind[kind] = []
        self._seen.add(kind)
        if unserved := [own[:20] for own in variables if own not in (*SERVED[kind], "NOE")]:
            self._warn(card, f"{name_of(card)} cannot serve {', '.join(unserved[:10])}, which is left out")
        if options.get("OUTPUT") == "3D" and self._deck.idealization:
            self._warn(card, "OUTPUT=3D is not served; plane elements are written as they are")
        set_kind = "ELSET" if kind == "ELPRINT" else "NSET"
        try:
            name = card.required(set_kind) if kind.endswith("PRINT") else card.options.get(set_kind, "")
            members = self._deck.named(self._deck.assembly, set_kind, card.line, name) if name else None
        except InputError as error:
            self._deck.listing.warnings.append(f"{error}; the request is left out")
            return
        is_global = options.get("GLOBAL", "NO" if kind.endswith("PRINT") else "YES") != "NO"
        served = [own for own in variables if own in SERVED[kind]]
        self._by_kind[kind].append(Request(served, name.upper(), members, options.get("TOTALS", "NO"), is_global))

    def close(self) -> dict[str, list[Request]]:
        """Return those of the step that ends, by kind."""
        self._seen.clear()
        return {kind: [] if self._is_off else [*own] for kind, own in self._by_kind.items()}

    def _warn(self, card: Card, message: str) -> None:
        if not any(own.endswith(message) for own in self._deck.listing.warnings):
            self._deck.listing.warnings.append(card.line.placed(message))
