"""What a deck's cards prescribe, and how that carries over from step to step."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dgfem.io.decks.deck import Entry
from dgfem.io.decks.vocabulary import value_of
from dgfem.io.meshes.formats.abaqus_cards import Card
from dgfem.mesh.cell_types import Array


class Clock(NamedTuple):
    step: float
    total: float


@dataclass(frozen=True, eq=False)
class Amplitude:
    times: Array
    factors: Array
    is_total: bool
    """Whether it goes by the total time, and so goes on in later steps."""

    @classmethod
    def of(cls, card: Card) -> "Amplitude":
        numbers = [entry.real(k) for entry in Entry.each_of(card) for k, text in enumerate(entry.fields) if text]
        if not numbers or len(numbers) % 2 or (np.diff(numbers[::2]) < 0).any():
            raise card.line.error("an amplitude needs pairs of a time and a factor, in the order of time; correct it")
        return cls(np.array(numbers[::2]), np.array(numbers[1::2]), value_of(card, "TIME") == "TOTALTIME")

    def at(self, clock: Clock) -> float:
        return float(np.interp(clock.total if self.is_total else clock.step, self.times, self.factors))


class Given(NamedTuple):
    """Rows of `values`, each for the place that its key stands for, and from the data line that its origin is."""

    keys: Array
    values: Array
    origins: Array

    def where(self, which: Array) -> "Given":
        return Given(*(column[which] for column in self))

    def summed(self) -> "Given":
        """Return one row for each key that is not left with 0."""
        keys, firsts, places = np.unique(self.keys, return_index=True, return_inverse=True)
        sums = np.bincount(places, self.values[:, 0], len(keys))
        return Given(keys, sums[:, None], self.origins[firsts]).where(sums != 0)


@dataclass
class _Part:
    given: Given
    amplitudes: list[Amplitude | None]
    """One for each column of values."""
    is_new: bool = True


@dataclass
class Ledger:
    """A step's values replace those of earlier steps at the same places. Within a step they `add`, or the last wins."""

    adds: bool
    width: int = 1
    _parts: list[_Part] = field(default_factory=list)

    def add(self, given: Given, amplitudes: list[Amplitude | None]) -> None:
        self._parts.append(_Part(given, amplitudes))

    def clear(self) -> None:
        self._parts.clear()

    def close(self, clock: Clock) -> Given:
        """Return what is in force at a step's end. Several lines that agree on a value all stay."""
        empty = Given(np.empty(0, np.int64), np.empty((0, self.width)), np.empty(0, np.int64))
        scaled = [
            part.given._replace(values=part.given.values * [own.at(clock) if own else 1 for own in part.amplitudes])
            for part in self._parts
        ]
        whole, counts = Given(*map(np.concatenate, zip(empty, *scaled, strict=True))), [len(own.keys) for own in scaled]
        if self.adds:
            is_new = np.repeat([part.is_new for part in self._parts], counts).astype(bool)
            is_kept = is_new | ~np.isin(whole.keys, whole.keys[is_new])
        else:
            _, lasts, places = np.unique(whole.keys[::-1], return_index=True, return_inverse=True)
            is_kept = (whole.values == whole.values[::-1][lasts][places][::-1]).all(axis=1)
        for part, now, kept in zip(self._parts, scaled, np.split(is_kept, np.cumsum(counts, dtype=int)), strict=False):
            goes_on = [bool(own and own.is_total) for own in part.amplitudes]
            part.given = now._replace(values=np.where(goes_on, part.given.values, now.values)).where(kept)
            part.amplitudes = [own if stays else None for own, stays in zip(part.amplitudes, goes_on, strict=True)]
            part.is_new = False
        return whole.where(is_kept)
