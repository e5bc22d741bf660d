"""A deck's steps, each with all that is in force at its end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dgfem.io.decks.deck import Deck, Entry
from dgfem.io.decks.ledger import Clock, Given
from dgfem.io.decks.loading import MECHANICAL_LOADS, Loading
from dgfem.io.decks.requests import Request, Requests
from dgfem.io.decks.vocabulary import LOADS, MESH, PROCEDURES, PROPERTIES, REQUESTS, name_of, plain
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.mesh.cell_types import Array


@dataclass(frozen=True, eq=False)
class Step:
    number: int
    card: Card
    """That of its procedure."""
    time: float
    """The total time at its end."""
    given: dict[str, Given]
    """By ledger."""
    conducted: "Step | None"
    """The heat transfer whose temperatures it has."""
    preload: "Step | None"
    requests: dict[str, list[Request]]

    @property
    def name(self) -> str:
        return f"step{self.number}"

    @property
    def procedure(self) -> str:
        return self.card.keyword

    @property
    def mode_count(self) -> int:
        if not (count := _data(self.card).whole(0, 0)):
            raise self.card.line.error(f"{name_of(self.card)} needs the number of modes on its next line; add it")
        return count

    @property
    def frequency_range(self) -> tuple[float, float]:
        return _data(self.card).real(1), _data(self.card).real(2) or math.inf


def read_steps(deck: Deck, loading: Loading) -> list[Step]:
    """A buckling or perturbation step first removes the mechanical loads, as in CalculiX."""
    steps, requests, time = list[Step](), Requests(deck), 0.0
    conducted: Step | None = None
    static: Step | None = None
    for start, procedure, cards in _divided(deck, loading):
        is_perturbation, kind = "PERTURBATION" in start.options, procedure.keyword
        if is_perturbation and static and kind in ("STATIC", "HEATTRANSFER"):
            message = f"{name_of(procedure)} as a PERTURBATION of an earlier step is not supported"
            raise start.line.error(f"{message}; remove PERTURBATION, or the earlier step")
        if steps and kind == "STATIC" and _has_reset(steps) and any(_is_loaded(own) for own in steps):
            deck.listing.warnings.append(
                start.line.placed(
                    "as in CalculiX, this step keeps the loads of the buckling or perturbation step before it, and "
                    "none from before that; Abaqus does the opposite, so give its loads with OP=NEW to be sure"
                )
            )
        if is_perturbation or kind == "BUCKLE":
            conducted = None
            for name in MECHANICAL_LOADS:
                loading.ledgers[name].clear()
        loading.begin_step()
        for card in cards:
            if card.keyword in REQUESTS:
                requests.add(card)
            elif loading.enter(card) and card.keyword == "TEMPERATURE":
                conducted = None
        period = _data(procedure).real(1) or 1.0 if kind in ("STATIC", "HEATTRANSFER") else 0.0
        clock = Clock(period or 1.0, time + period * ("TIMERESET" not in procedure.options))
        given, time = {name: ledger.close(clock) for name, ledger in loading.ledgers.items()}, clock.total
        preload = static if is_perturbation else None
        steps.append(step := Step(len(steps) + 1, procedure, time, given, conducted, preload, requests.close()))
        if kind == "HEATTRANSFER":
            conducted = step
            loading.ledgers["temperatures"].clear()
        static = step if kind == "STATIC" else static
    return steps


def initial_temperatures(deck: Deck) -> Array:
    """Return each node's, which is 0 unless it is given."""
    temperatures = np.zeros(len(deck.listing.points))
    for scope, card in deck.each("INITIALCONDITIONS"):
        card.required("TYPE")
        rows, places = deck.expanded(scope, "NSET", entries := Entry.each_of(card))
        temperatures[rows] = np.array([entry.real(1) for entry in entries])[places]
    return temperatures


def _has_reset(steps: list[Step]) -> bool:
    return steps[-1].procedure == "BUCKLE" or bool(steps[-1].preload)


def _is_loaded(step: Step) -> bool:
    return any(step.given[name].keys.size for name in MECHANICAL_LOADS)


def _data(procedure: Card) -> Entry:
    return next(iter(Entry.each_of(procedure)), Entry(procedure.line, []))


def _divided(deck: Deck, loading: Loading) -> Iterator[tuple[Card, Card, list[Card]]]:
    """Yield each step's own card, its procedure, and its loads and requests. Supports may come before all steps."""
    for scope, card in deck.each("STEP", *LOADS):
        if scope is not deck.assembly:
            raise card.line.error(f"{name_of(card)} lies inside a part or an instance; move it below the assembly")
    start, cards = None, list[Card]()
    for card in deck.assembly.cards:
        if card.keyword == "STEP" and start:
            break
        if card.keyword == "STEP":
            start, cards = card, []
        elif card.keyword == "ENDSTEP" and start:
            if len(procedures := [own for own in cards if own.keyword in PROCEDURES]) != 1:
                raise start.line.error("a step needs one of *STATIC, *FREQUENCY, *BUCKLE and *HEAT TRANSFER; give one")
            if plain(procedures[0].options.get("STORAGE", "")) == "YES":
                deck.listing.warnings.append(
                    procedures[0].line.placed("STORAGE is not served, and writes no .eig file")
                )
            yield start, procedures[0], [own for own in cards if own.keyword in LOADS.keys() | REQUESTS]
            start = None
        elif start and card.keyword in (*MESH, *PROPERTIES, "MATERIAL", "INITIALCONDITIONS"):
            raise card.line.error(f"{name_of(card)} inside a step is not supported; move it above the first *STEP")
        elif start:
            cards.append(card)
        elif card.keyword == "BOUNDARY":
            loading.enter(card)
        elif card.keyword in (*LOADS, *PROCEDURES, *REQUESTS, "ENDSTEP"):
            raise card.line.error(f"{name_of(card)} lies outside any step; move it into one")
    if start:
        raise start.line.error("this *STEP has no *END STEP; add it, or if the file was cut off, copy it again")
