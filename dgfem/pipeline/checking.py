"""All that can be checked of a case, or of each of a deck's cases, without solving."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dgfem.analysis.progress import Stages
from dgfem.io.case.file_kinds import is_deck
from dgfem.io.case.loading import Source, load
from dgfem.io.case.model import Case
from dgfem.io.decks.analyses import DeckAnalyses
from dgfem.pipeline.planning import Job, prepare
from dgfem.system.problem import Problem
from hybridsolve.facade.settings import Device


def checked(path: Path, overrides: Sequence[str], device: Device) -> Iterator[tuple[Case, Job]]:
    deck = DeckAnalyses(path) if is_deck(path) else None
    inputs: Sequence[Source | Path] = [own.source for own in deck.analyses] if deck else [path]
    for given in inputs:
        case, source = load(Case, given, overrides)
        with source.placing_errors():
            job = prepare(case, source, device, Stages(), deck.raw_mesh(case) if deck else None)
            for loads in job.problem.loads.values() if isinstance(job.problem, Problem) else ():
                loads.check_finite()
        yield case, job
