"""A deck's run: each of its cases in turn, with one result and one result folder for all."""

import dataclasses
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dgfem.analysis.progress import Stages
from dgfem.analysis.result import LoadCase, Result, StepResult
from dgfem.io.case.loading import load
from dgfem.io.case.model import Case
from dgfem.io.decks.analyses import Analysis, DeckAnalyses
from dgfem.io.results import folder
from dgfem.pipeline.running import Run, file_names, report_names, with_report
from dgfem.pipeline.views import View
from dgfem.report.provenance import Provenance
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.settings import Device

_OF_STEPS = [field.name for field in dataclasses.fields(StepResult) if field.name != "case"]
_OF_THE_FIRST = [*_OF_STEPS[_OF_STEPS.index("heat") :], "mass", "center_of_mass", "_modes"]


def execute_deck(
    path: Path, out: Path | None, device: Device, overrides: Sequence[str], stages: Stages, comm: Communicator | None
) -> Result:
    """The files of the first case have their usual names. Those of a later one have its step's name too."""
    with stages.timing("mesh"):
        deck = DeckAnalyses(path)
    cases, warnings = [load(Case, analysis.source, overrides) for analysis in deck.analyses], []
    tags = ["", *(analysis.steps[0].name for analysis in deck.analyses[1:])]
    destination = folder.Destination(out, "run", inputs=[path]) if out else None
    if destination:
        names = [_tagged(name, tag) for (case, _), tag in zip(cases, tags, strict=True) for name in file_names(case)]
        destination.check([*names, *report_names(cases[0][0], destination)])
    provenance = Provenance([case for case, _ in cases], cases[0][1], overrides)
    if comm and len(cases) > 1:
        warnings.append(comm.go_on_alone("ranks do not share a deck of several analyses"))
        comm = None
    runs = []
    for (case, source), analysis in zip(cases, deck.analyses, strict=True):
        stages.prefix = analysis.steps[0].name * (len(cases) > 1)
        with stages.timing("mesh"), source.placing_errors():
            mesh = deck.raw_mesh(case)
        runs.append(Run.of(case, source, device, stages, mesh, comm))
    stages.prefix, result = "", _merged(deck.analyses, [run.result for run in runs], tags)
    result, warnings = replace(result, **provenance.entries(out)), list(dict.fromkeys(warnings + result.warnings))
    if not destination:
        return replace(result, warnings=warnings, timings=stages.timings())
    with destination.staging() as stage:
        with stages.timing("output"):
            for run, tag in zip(runs, tags, strict=True):
                with tempfile.TemporaryDirectory(dir=stage) as scratch:
                    warnings += run.write(Path(scratch) if tag else stage)
                    for file in Path(scratch).iterdir():
                        file.rename(stage / _tagged(file.name, tag))
                folder.write_resolved(stage, run.resolved, path.parent, {}, _tagged(folder.RESOLVED, tag))
        folder.write_results(stage, result := replace(result, warnings=warnings, timings=stages.timings()))
    return with_report(result, cases[0][0], destination, stages)


def _tagged(name: str, tag: str) -> str:
    """The file of a load case has its step's name already."""
    return name.replace(".", f".{tag}.") if tag and name.count(".") == 1 else name


def _merged(analyses: list[Analysis], results: list[Result], tags: list[str]) -> Result:
    """The whole has the load cases of all static steps, and each other result from the first step that gives it."""
    steps, load_cases, views = dict[str, StepResult](), dict[str, LoadCase](), dict[str, View]()
    for analysis, result, tag in zip(analyses, results, tags, strict=True):
        own = StepResult(case=_tagged(folder.RESOLVED, tag), **{name: getattr(result, name) for name in _OF_STEPS})
        steps |= {step.name: own for step in analysis.steps}
        views |= {step.name: result._views.get(step.name) or result._views["default"] for step in analysis.steps}
        load_cases |= result.load_cases if result.problem == "elasticity" else {}
    firsts = {name: next(filter(None, (getattr(own, name) for own in results)), None) for name in _OF_THE_FIRST}
    warnings = [warning for result in results for warning in result.warnings]
    return replace(results[0], **firsts, load_cases=load_cases, steps=steps, _views=views, warnings=warnings)  # type: ignore[arg-type]
