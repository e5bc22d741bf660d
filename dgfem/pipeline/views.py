"""Which fields stand for each load case of a solved case, and what a picture says about them."""

from pathlib import Path
from typing import NamedTuple

from dgfem.analysis.result import Result
from dgfem.io.case.model import Case
from dgfem.pictures.request import Subject
from dgfem.post.grid import Grid


class View(NamedTuple):
    """There are no `grids` of a load case that does not buckle the body."""

    subject: Subject
    grids: list[Grid]


def views_of(case: Case, result: Result, name: str) -> dict[str, View]:
    """Return a view for each load case, or one called `default`. `name` is the case's own."""
    heat: list[Grid] = [result.heat.fields] if result.heat and case.problem != "heat" else []
    views = {}
    for key, own in (result.load_cases or {"default": None}).items():  # type: ignore[dict-item]
        is_own = own and case.problem in ("elasticity", "buckling")
        grid = (own.modes if case.is_eigenproblem else own.fields) if is_own else result.fields
        factors = own.load_factors if is_own else result.load_factors
        shown = key if case.load_cases else None
        subject = Subject(Path(name), case, result.cells, None, shown, result.eigenvalues, result.frequencies, factors)
        views[key] = View(subject, [grid, *heat] if grid else [])
    return views
