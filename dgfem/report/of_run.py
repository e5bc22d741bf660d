"""The report of a run. It is made from the result folder alone, so it is the same whenever it is written."""

import json
from pathlib import Path
from xml.etree.ElementTree import Element

from dgfem.errors import InputError
from dgfem.io.results.folder import RESOLVED, RESULTS, Destination, report_name
from dgfem.mesh.mesh import Mesh
from dgfem.pictures.request import Subject
from dgfem.report.album import Album
from dgfem.report.analysis import Analysis
from dgfem.report.markup import alert, facts, note, page, section, tag
from dgfem.report.model import mesh_section, problem_text
from dgfem.report.origin import Origin, alerts, reading, warnings_section
from dgfem.report.statics import Record
from dgfem.report.wording import counted

UNITS = "Numbers are in the units of the input, whichever consistent set that uses."
_OF_ALL_STEPS = "device", "ranks", "mass", "center_of_mass"


def write_report(folder: Path) -> tuple[Path, list[str]]:
    """Return the file, and what it lacks or casts doubt on."""
    subject, name = Subject.read(folder), report_name(folder, "run")
    (destination := Destination(folder, "run")).check_addition(name)
    with reading(folder / RESULTS):
        results = json.loads(index := (folder / RESULTS).read_bytes())
        content, lacks = _report(subject, results)
    destination.add(name, content, index)
    return folder / name, lacks


def _report(subject: Subject, results: Record) -> tuple[bytes, list[str]]:
    folder, warnings = subject.folder, results["warnings"]
    origin, album, analyses = Origin(folder, results), Album(folder), _analyses(subject, results)
    mesh = _mesh(subject, origin, album)
    (model, *rest), *later = (analysis.sections(album) for analysis in analyses)
    body = [model, mesh_section(subject.case, results, mesh), *rest, *(own for each in later for own in each)]
    album.draw()
    lacks = list(dict.fromkeys(origin.doubts + album.lacks))
    summary = section(
        "Summary",
        alerts(lacks),
        facts([("warnings", alert(f"{len(warnings):,}, in the next section") if warnings else "none")]),
        *(own for analysis in analyses for own in analysis.headlines()),
        note(UNITS),
    )
    files = dict.fromkeys(step["case"] for step in results.get("steps", {}).values()) or [RESOLVED]
    ending = origin.section(*(_case_text(folder / Path(name).name) for name in files))
    problems = "; ".join(dict.fromkeys(problem_text(analysis.subject.case) for analysis in analyses))
    subtitle = f"Finite-element report: {problems}; {counted(results['cells'], 'cells')}"
    return page(origin.title, subtitle, [summary, *[warnings_section(warnings)] * bool(warnings), *body, ending]), lacks


def _analyses(subject: Subject, results: Record) -> list[Analysis]:
    by_case: dict[str, list[str]] = {}
    for name, step in results.get("steps", {}).items():
        by_case.setdefault(step["case"], []).append(name)
    if len(by_case) <= 1:
        return [Analysis(subject, results, plot="convergence.png")]
    analyses = []
    for file, names in by_case.items():
        own = {key: results[key] for key in _OF_ALL_STEPS if key in results} | results["steps"][names[0]]
        own["load_cases"] = {name: each for name, each in results.get("load_cases", {}).items() if name in names}
        plot = Path(file).with_suffix(".png").name.replace("resolved", "convergence")
        analyses.append(Analysis(Subject.read(subject.folder, names[0]), own, ", ".join(names), plot))
    return analyses


def _mesh(subject: Subject, origin: Origin, album: Album) -> Mesh | None:
    """A mesh file that has changed would show a model that was not solved."""
    try:
        for file in subject.case.mesh.files:
            if (state := origin.states.get(file)) in ("changed", "missing"):
                raise InputError(f"{file} {'has changed' if state == 'changed' else 'is missing'}")
        return subject.rebuilt_mesh()
    except InputError as error:
        album.lacks.append(f"the model is not drawn, and the mesh's quality is not given: {error}")
        album.has_mesh = False
        return None


def _case_text(path: Path) -> Element:
    title = f"{path.name}: the case as it was solved, with every default"
    return tag("details", tag("summary", title), tag("pre", path.read_text("utf-8-sig")))
