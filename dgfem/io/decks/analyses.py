"""The cases that a deck stands for. Static steps that follow each other with the same supports are one case."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dgfem.errors import InputError, Key
from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.io.decks.conditions import Conditions, Item
from dgfem.io.decks.deck import Deck
from dgfem.io.decks.deck_mesh import DeckMesh
from dgfem.io.decks.groups import Groups
from dgfem.io.decks.loading import Loading
from dgfem.io.decks.materials import read_sections
from dgfem.io.decks.steps import Step, read_steps
from dgfem.io.decks.vocabulary import name_of
from dgfem.mesh.mesh import RawMesh

PROBLEMS = {"STATIC": "elasticity", "FREQUENCY": "vibration", "BUCKLE": "buckling", "HEATTRANSFER": "heat"}


@dataclass(frozen=True, eq=False)
class Analysis:
    steps: list[Step]
    source: Source


class DeckAnalyses:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._naming_the_deck():
            self.deck = deck = Deck(path)
            self.mesh, loading = DeckMesh(deck), Loading(deck)
            self.sections, self.thickness = read_sections(deck)
            self.steps, self._groups = read_steps(deck, loading), Groups(deck)
            self.conditions = Conditions(self.mesh, loading, self._groups, self.thickness)
            self.analyses = [self._analysis(list(own)) for _, own in itertools.groupby(self.steps, self._setting)]

    def raw_mesh(self, case: Case) -> RawMesh | None:
        """Return that of one of the cases, unless `--set` has given it another."""
        if case.mesh.file != self.path.name or not case.mesh.as_deck:
            return None
        with self._naming_the_deck():
            return self.mesh.raw(case.mesh.sets or {})

    def one(self, number: int | None = None) -> Analysis:
        """Return the case of a step, or else the one that holds all steps."""
        if number is not None:
            if not 1 <= number <= len(self.steps):
                raise InputError(f"--step {number}: {self.path} has steps 1 to {len(self.steps)}; choose one of those")
            return next(own for own in self.analyses if self.steps[number - 1] in own.steps)
        last = self.analyses[-1]
        within = {own for step in last.steps for own in (step, step.preload) if own}
        if within | {self.conditions.conducted(own) for own in within} >= set(self.steps):
            return last
        listed = ", ".join(f"step {own.steps[0].number} is {name_of(own.steps[0].card)}" for own in self.analyses[:10])
        raise InputError(
            f"{self.path}: a case holds one analysis with one set of supports, and this deck has {len(self.analyses)} "
            f"({listed}); run it with 'dgfem run', or write one as a case with 'dgfem convert --step NUMBER'"
        )

    @contextmanager
    def _naming_the_deck(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot read the deck {self.path}: {error.strerror}") from None
        except InputError as error:
            error.place = error.place or str(self.path)
            raise

    def _setting(self, step: Step) -> object:
        """Return what steps must share to be load cases of one case."""
        if step.procedure != "STATIC":
            return step
        return repr([keys for keys, _ in self.conditions.supports(step)]), self.conditions.conducted(step)

    def _analysis(self, steps: list[Step]) -> Analysis:
        step, deck, conditions = steps[0], self.deck, self.conditions
        lines: dict[Key, str] = {}

        def listed(items: Iterable[Item], *key: str) -> list[dict[str, Any]]:
            items = list(items)
            lines.update(
                {(*key, index): f"{self.path}, {item.line.placed('')[:-2]}" for index, item in enumerate(items)}
            )
            return [item.keys for item in items]

        keys: dict[str, Any] = {"problem": PROBLEMS[step.procedure], "mesh": {"file": self.path.name, "as_deck": True}}
        keys |= {"model": deck.idealization} if deck.idealization else {}
        keys |= {"thickness": self.thickness} if self.thickness != 1 else {}
        keys |= {"discretization": {"method": "continuous", "degree": self.mesh.listed.degree}, "materials": []}
        loaded = [step.preload] * bool(step.preload) + steps * (step.procedure in ("STATIC", "BUCKLE"))
        loads = {own.name: list(conditions.loads(own)) for own in loaded if own}
        heat = (
            step
            if step.procedure == "HEATTRANSFER"
            else next((conditions.conducted(own) for own in loaded if own), None)
        )
        if step.procedure != "HEATTRANSFER":
            keys["supports"] = listed(self._supports(step), "supports")
        if step.procedure == "STATIC" or len(loads) > 1:
            keys["load_cases"] = {name: listed(own, "load_cases", name) for name, own in loads.items()}
        elif loads:
            keys["loads"] = listed(next(iter(loads.values())), "loads")
        if heat:
            keys["heat"] = {"reference": conditions.reference} if heat is not step else {}
            if not (given := listed(conditions.heat(heat), "heat", "conditions")):
                raise heat.card.line.error("nothing fixes this step's temperature; add *BOUNDARY or *FILM")
            keys["heat"]["conditions"] = given
        if step.procedure in ("FREQUENCY", "BUCKLE"):
            keys["eigen"] = {"count": step.mode_count}
            if step.preload:
                self._check_preload(step, step.preload, loads[step.preload.name])
                keys["eigen"] |= (
                    {"prestress": True} if step.procedure == "FREQUENCY" else {"preload": step.preload.name}
                )
        keys["materials"] = listed(
            self._materials(step, bool(heat), [item for own in loads.values() for item in own]), "materials"
        )
        if sets := {name: self._groups.sets[name] for name in _group_names(keys) if name in self._groups.sets}:
            keys["mesh"]["sets"] = sets
        whole: dict[Key, str] = {(): f"{self.path}, step {step.number}"} if len(self.steps) > 1 else {}
        return Analysis(steps, Source(self.path, keys, whole | lines))

    def _supports(self, step: Step) -> Iterator[Item]:
        if step.procedure != "FREQUENCY":
            return self.conditions.supports(step)
        return self.conditions.supports(step.preload or step, at_rest=not step.preload)

    def _check_preload(self, step: Step, preload: Step, loads: list[Item]) -> None:
        held, earlier, what = step.given["held"], preload.given["held"], ""
        if set(held.keys.tolist()) != set(earlier.keys.tolist()):
            what = "other supports than its preload"
        elif step.procedure == "BUCKLE" and (held.values.any() or earlier.values.any()):
            what = "prescribed displacements"
        elif step.procedure == "BUCKLE" and self.conditions.conducted(preload):
            what = "a preload from *HEAT TRANSFER"
        elif any(self.deck.each("MASS")) and any("spin" in keys for keys, _ in loads):
            what = "point masses that spin"
        if what:
            raise step.card.line.error(
                f"a PERTURBATION step with {what} is not supported; run it in CalculiX or Abaqus"
            )

    def _materials(self, step: Step, conducts: bool, loads: list[Item]) -> Iterator[Item]:
        is_elastic, kinds = step.procedure != "HEATTRANSFER", {kind for keys, _ in loads for kind in keys}
        uses = {"ELASTIC": is_elastic, "CONDUCTIVITY": conducts, "DENSITY": step.procedure == "FREQUENCY"}
        is_heated = is_elastic and (conducts or kinds & {"temperature_change", "nodal_temperature_change"})
        needed, wanted = (
            {name for name, is_used in uses.items() if is_used},
            {"DENSITY", *["EXPANSION"] * bool(is_heated)},
        )
        for section in self.sections:
            keys = section.keys(needed, wanted, by_columns=len(self.deck.scopes) > 1)
            if len(self.sections) > 1:
                keys = {
                    "region": self._groups.name("elements", section.elements, section.card.options["ELSET"]),
                    **keys,
                }
            yield Item(keys, section.material.line)


def _group_names(keys: Any) -> Iterator[str]:
    for key, value in keys.items() if isinstance(keys, dict) else enumerate(keys) if isinstance(keys, list) else ():
        yield from [value] if key in ("boundary", "region") else _group_names(value)
