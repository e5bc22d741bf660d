"""A deck's run that ends in CalculiX's files, and not in a result folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import cast

import numpy as np

from dgfem.analysis.answer import Answer
from dgfem.analysis.progress import Listener, Stages
from dgfem.errors import InputError
from dgfem.io.case.loading import load
from dgfem.io.case.model import Case
from dgfem.io.decks.analyses import DeckAnalyses
from dgfem.io.decks.steps import Step
from dgfem.io.results import dat, frd
from dgfem.io.results.fixed_width import fraction
from dgfem.io.results.replacing import new_stage
from dgfem.io.results.step_values import StepValues
from dgfem.mesh.cell_types import Array
from dgfem.physics.materials import Materials
from dgfem.pipeline.adaptation import solved
from dgfem.pipeline.planning import prepare
from dgfem.pipeline.reuse import Reuse
from dgfem.post.deck_values import SECTORS, ElasticValues, ThermalValues, modal_inertia
from dgfem.post.displacement import Displacement
from dgfem.system.problem import Problem
from dgfem.system.stiffness import StiffnessAndMass
from dgfem.system.system import System
from hybridsolve.facade.settings import Device

SUFFIXES = "dat", "frd", "sta"
_STATUS = "SUMMARY OF JOB INFORMATION\n  STEP      INC     ATT  ITRS     TOT TIME     STEP TIME      INC TIME\n"


def run_job(job: str, device: Device, listener: Listener | None = None) -> list[str]:
    """Solve JOB.inp, write its files, and return the warnings.

    A failure renames an earlier run's files to JOB.old.*, so that no reader takes them for this run's.
    """
    try:
        return _run(job, device, Stages(listener))
    except BaseException:
        for suffix in SUFFIXES:
            with suppress(OSError):
                os.replace(f"{job}.{suffix}", f"{job}.old.{suffix}")
        raise


def _run(job: str, device: Device, stages: Stages) -> list[str]:
    analyses = DeckAnalyses(Path(f"{job}.inp"))
    if max(analyses.deck.node_numbers.max(), analyses.deck.element_numbers.max()) >= 10**10:
        raise InputError(f"{analyses.path}: CalculiX's files hold numbers of up to ten digits; renumber the deck")
    cases, warnings = [load(Case, own.source, ["output.fields=false"]) for own in analyses.analyses], []
    files = _Files(analyses)
    try:
        with new_stage(analyses.path.parent) as stage:
            for analysis, (case, source) in zip(analyses.analyses, cases, strict=True):
                with source.placing_errors(), ExitStack() as helpers:
                    planned = prepare(case, source, device, stages, analyses.raw_mesh(case), helpers=helpers)
                    answer = solved(planned, stages, Reuse())[1]
                with stages.timing("output"):
                    for step in analysis.steps:
                        files.add(step, answer)
                warnings += [*answer.problem.space.mesh.warnings, *planned.sharing.warnings, *answer.warnings]
            for suffix, pieces in zip(SUFFIXES, files.contents(), strict=True):
                with (stage / suffix).open("wb") as file:
                    file.writelines(pieces)
            for suffix in SUFFIXES:
                (stage / suffix).replace(f"{job}.{suffix}")
    except OSError as error:
        raise InputError(f"cannot write beside {analyses.path}: {error.strerror}; run it in another folder") from None
    return list(dict.fromkeys(warnings))


class _Files:
    def __init__(self, analyses: DeckAnalyses) -> None:
        self._analyses, self._blocks = analyses, frd.Frd(analyses)
        self._dat, self._frd, self._status, self._time = list[bytes](), list[bytes](), [_STATUS], 0.0

    def contents(self) -> Iterator[list[bytes]]:
        yield self._dat
        yield [*self._blocks.mesh(), *self._frd, frd.END]
        yield ["".join(self._status).encode()]

    def add(self, step: Step, answer: Answer) -> None:
        assert answer.system
        if step.procedure == "FREQUENCY":
            self._add_vibration(step, answer)
        elif step.procedure == "BUCKLE":
            self._add_buckling(step, answer)
        else:
            values = self._static(step, answer, step.name) if step.procedure == "STATIC" else self._thermal(answer)
            self._add(step, values, step.time, step.time, frd.STATIC)
            times = "".join(f" {fraction(own, 6)}" for own in (step.time, *[step.time - self._time] * 2))
            self._status.append(f"{step.number:6d}{1:11d}{1:6d}{1:6d}{times}\n")
        self._time = step.time

    def _add(self, step: Step, values: StepValues, time: float, value: float, kind: int, mode: int = 0) -> None:
        if printed := list(dat.printed(values, step.requests, time)):
            self._dat += [dat.mode_heading(mode)] * bool(mode) + printed
        self._frd += self._blocks.state(values, step.requests, step.number, value, kind, mode)

    def _add_vibration(self, step: Step, answer: Answer) -> None:
        assert isinstance(answer.system, StiffnessAndMass)
        assert answer.shapes
        modes = answer.shapes.vectors * (SECTORS**0.5 if answer.problem.space.revolved else 1.0)
        frequencies, (low, high) = np.array(answer.frequencies), step.frequency_range
        kept = np.flatnonzero((frequencies >= low) & (frequencies <= high))
        factors, masses = modal_inertia(answer.system, modes[:, kept])
        self._dat.append(dat.frequency_tables(kept + 1, np.array(answer.eigenvalues)[kept], factors, masses))
        for index in kept.tolist():
            self._add(
                step, self._mode(answer, modes[:, index]), step.time + 1, frequencies[index], frd.MODAL, index + 1
            )

    def _add_buckling(self, step: Step, answer: Answer) -> None:
        assert answer.shapes
        assert answer.load_factors
        self._add(
            step, self._static(step, answer, step.name if step.preload else "default"), step.time, 0, frd.BUCKLING
        )
        self._dat.append(dat.buckling_table(answer.load_factors))
        for index, (factor, mode) in enumerate(zip(answer.load_factors, answer.shapes.vectors.T, strict=True), 1):
            self._add(step, self._mode(answer, mode), step.time, factor, frd.BUCKLING, index)

    def _static(self, step: Step, answer: Answer, name: str) -> StepValues:
        problem = answer.problem
        assert isinstance(problem, Problem)
        assert isinstance(answer.system, System)
        unknowns, loads = problem.displacement(answer.equilibria[name].x), problem.loads[name]
        field = Displacement(
            problem.space, problem.space.by_cell(unknowns), problem.materials, loads.heating, problem.offset
        )
        temperatures, given = self._analyses.conditions.initial.copy(), step.given["temperatures"]
        temperatures[given.keys] = given.values[:, 0]
        if answer.heat:
            temperatures = ThermalValues(answer.system, answer.heat.field).at_nodes("NT")[:, 0]
        values = ElasticValues(answer.system, field, unknowns, loads, answer.system.reactions.applied[name])
        return StepValues(self._analyses, values, temperatures)

    def _thermal(self, answer: Answer) -> StepValues:
        assert answer.system
        assert answer.heat
        return StepValues(self._analyses, ThermalValues(answer.system, answer.heat.field))

    def _mode(self, answer: Answer, mode: Array) -> StepValues:
        assert answer.system
        space, mode = answer.problem.space, np.ascontiguousarray(mode)
        field = Displacement(space, space.by_cell(mode), cast(Materials, answer.problem.materials))
        return StepValues(self._analyses, ElasticValues(answer.system, field, mode))
