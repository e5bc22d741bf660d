"""The sections of one analysis: a case, or those steps of a deck that share a case."""

from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from dgfem.analysis.result import Adaptation, value_name
from dgfem.io.case.conversion import model_of
from dgfem.pictures.request import Subject
from dgfem.report import modes, statics, wording
from dgfem.report.album import HALF, Album, side_by_side
from dgfem.report.markup import NOT_RECORDED, Content, Facts, alert, facts, note, section, table, tag
from dgfem.report.model import conditions_table, model_section
from dgfem.report.numbers import number
from dgfem.report.statics import Record

MODEL = "The model{}. Cones point along held directions, and arrows along loads."
STRESS = "Von Mises stress. The ring marks its largest value, which may lie inside the body or on its far side."


@dataclass(frozen=True, eq=False)
class Analysis:
    subject: Subject
    results: Record
    """Its own, with the keys of `results.json`."""
    steps: str = ""
    """Their names, if the deck has other analyses."""
    plot: str | None = None
    """The file that has its convergence."""

    @property
    def adaptation(self) -> Adaptation | None:
        own = self.results.get("accuracy")
        return own and Adaptation(own["of"], own["tolerance"], own["reached"], own["estimate"], own["steps"])

    def headlines(self) -> list[Content]:
        results, found = self.results, list[tuple[str, Facts]]()
        if "heat" in results:
            found.append((self._titled("Heat conduction"), statics.heat_headline(results["heat"])))
        if self.subject.case.is_eigenproblem:
            found.append((self._titled(self._modes_title), modes.modes_headline(results)))
        else:
            for name, own in results.get("load_cases", {}).items():
                peaks = [statics.peak_fact(*peak) for peak in own.get("peaks", {}).items()]
                found.append((self._load_title(name), [*statics.headline(own), *peaks]))
        if self.adaptation:
            found.append((self._titled("Accuracy"), [("tolerance", self._verdict(self.adaptation))]))
        return [facts(rows, title) for title, rows in found]

    def sections(self, album: Album) -> list[Element]:
        subject, case, results = self.subject, self.subject.case, self.results
        load_cases = model_of(case).load_cases if case.has_loads else {}
        picture = album.model(subject, MODEL.format("")) if len(load_cases) <= 1 else None
        found = [model_section(self._titled("Model"), case, results, picture)]
        if heat := results.get("heat"):
            parts = facts(statics.heat_headline(heat)), album.field(subject, "temperature", "Temperature")
            found.append(section(self._titled("Heat conduction"), *parts, *statics.heat_tables(heat, case)))
        for name, loads in load_cases.items():
            content = [conditions_table("Loads", loads, case) if loads else tag("p", "No loads are given.")]
            if len(load_cases) > 1:
                content.append(album.model(replace(subject, load_case=name), MODEL.format(" under these loads")))
            if own := results.get("load_cases", {}).get(name):
                content += statics.response(own, case)
            if not case.is_eigenproblem:
                shown = subject if len(load_cases) == 1 else Subject.read(subject.folder, name)
                content += [album.field(shown, "von_mises", STRESS), *self._small_pictures(shown, own or {}, album)]
            found.append(section(self._load_title(name), *content))
        if case.is_eigenproblem:
            tables, pictures = modes.modes_tables(results), modes.mode_pictures(results, subject, album)
            found.append(section(self._titled(self._modes_title), *tables, *pictures))
        return [*found, section(self._titled("Accuracy and solver"), *self._accuracy(album), *self._solvers())]

    @property
    def _modes_title(self) -> str:
        return "Buckling" if self.subject.case.problem == "buckling" else "Modes"

    def _titled(self, title: str) -> str:
        return f"{title} ({self.steps})" if self.steps else title

    def _load_title(self, name: str) -> str:
        if not self.subject.case.load_cases:
            return self._titled("Loads" if self.subject.case.is_eigenproblem else "Loads and response")
        return self._titled(f"Load case {name}") if self.subject.case.is_eigenproblem else f"Load case {name}"

    def _small_pictures(self, subject: Subject, own: Record, album: Album) -> list[Element]:
        wanted = {"displacement": "Displacement"}
        wanted |= {"error": "Each cell's part of the mesh error"} if "error_estimate" in own else {}
        return side_by_side([album.field(subject, name, caption, HALF) for name, caption in wanted.items()])

    def _verdict(self, adaptation: Adaptation) -> Content:
        text = wording.accuracy_text(adaptation, self.subject.case.problem)
        return text if adaptation.reached else alert(text)

    def _accuracy(self, album: Album) -> list[Content]:
        if not (adaptation := self.adaptation):
            text = "The case asked for no accuracy, so it was solved on one mesh, and convergence was not shown."
            return [tag("p", text)]
        name = value_name(adaptation, self.subject.case.problem)
        steps = [
            [str(count), f"{step['unknowns']:,}", number(step["value"], 9), wording.percent(step["estimate"])]
            for count, step in enumerate(adaptation.steps, 1)
        ]
        return [
            facts([("refined for", name), ("tolerance", self._verdict(adaptation))]),
            table("Convergence", ["Step", "Unknowns", "Value", "Estimated error"], steps),
            note("All other results are those of the last step."),
            album.plot(self.plot, "The value and its estimated error at each step") if self.plot else None,
        ]

    def _solvers(self) -> list[Content]:
        results = self.results
        where = wording.device_text(results["device"], results.get("ranks"))
        rows: Facts = [("unknowns", f"{results['unknowns']:,}, solved on {where}"), *_solver_facts(results["solver"])]
        conduction = results.get("heat", {}).get("solver")
        return [facts(rows), facts(_solver_facts(conduction), "Of the heat conduction") if conduction else None]


def _solver_facts(solver: Record) -> Facts:
    keys = "method", "factorization", "preconditioner", "iterations", "residual", "reason"
    rows: Facts = [
        ("solver", wording.solver_text(*(solver.get(key, "") for key in keys))),
        ("solver error", wording.solver_error_text(solver["error"]) if "error" in solver else NOT_RECORDED),
    ]
    if sturm := solver.get("sturm_check"):
        rows.append(("Sturm check", wording.sturm_text(sturm["below"], sturm["shift"])))
    return rows + [
        (key.replace("_", " "), number(solver[key], 4))
        for key in ("condition_number", "critical_penalty")
        if key in solver
    ]
