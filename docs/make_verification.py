"""Solve the benchmarks of `verification.md`, and write their tables into it.

usage: python docs/make_verification.py [TABLE ...]
The page's prose stays as it is. The table `adapted-3d` needs the `cad` extra, and takes some minutes on two cores.
"""

import math
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import known_results as known
from models import run

PAGE = Path(__file__).with_name("verification.md")
NGSOLVE, CLOSED_FORM = "NGSolve", "Closed form"


def percent(share, sign=""):
    """Two significant digits, without an exponent."""
    digits = np.format_float_positional(100 * share, 2, fractional=False, sign=bool(sign), trim="-")
    return f"{digits if abs(share) >= 1e-6 else '< 0.0001'} %"


def number(value, digits=7):
    if 1e-3 <= abs(value) < 1e5:
        return f"{value:.{digits}g}"
    return np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1).replace("+", "").replace(".e", "e")


@cache
def solved(example, method, degree):
    keys = f"discretization.method={method}", f"discretization.degree={degree}"
    if example != "cook_quadrilaterals":
        return run(example, "cpu", *keys)
    with tempfile.TemporaryDirectory() as folder:
        case = known.cook(Path(folder)).case
        case |= {
            "mesh": {"file": case["mesh"], "refine": 4},
            "model": "plane_strain",
            "materials": [{"E": 250, "nu": 0.4999}],
            "loads": [{"boundary": "right", "traction": [0, 6.25]}],
            "probes": {"tip": [48, 60]},
        }
        return run(case, "cpu", *keys)


class Fixed(NamedTuple):
    """One result on a given mesh, by both kinds of elements."""

    title: str
    example: str
    quantity: str
    source: str
    reference: float
    read: Callable
    degree: int = 2

    HEADER = ("Benchmark", "Quantity", "Source", "Reference", "SIPG", "Deviation", "Continuous", "Deviation")

    def stated(self):
        return [self.title, self.quantity, self.source, number(self.reference)]

    def computed(self):
        values = [self.read(solved(self.example, method, self.degree)) for method in ("sipg", "continuous")]
        return [cell for value in values for cell in (number(value, 6), percent(value / self.reference - 1, "+"))]


class Adapted(NamedTuple):
    """One result that `accuracy` refines for, from a coarse mesh."""

    title: str
    problem: Callable
    quantity: str
    source: str

    HEADER = ("Benchmark", "Quantity", "Source", "Reference", "dgfem", "True error", "Estimate", "Steps", "Unknowns")

    def stated(self):
        with tempfile.TemporaryDirectory() as folder:
            exact = self.problem(Path(folder)).exact
        return [self.title, self.quantity, self.source, "" if exact is None else number(np.max(exact))]

    def computed(self):
        with tempfile.TemporaryDirectory() as folder:
            problem = self.problem(Path(folder))
            result = problem.run(0.001 if self.problem in known.FLAT else 0.01)
        report = result.accuracy
        if not report.reached:
            raise SystemExit(f"{self.title} did not reach its tolerance: {result.warnings}")
        value = result.eigenvalues[-1] if problem.of == "eigenvalues" else report.steps[-1].value
        return [
            "" if problem.exact is None else number(value, 6),
            percent(problem.error(result)),
            percent(report.estimate),
            str(len(report.steps)),
            f"{report.steps[0].unknowns:,} to {result.unknowns:,}",
        ]


def stress_yy(probe):
    return lambda result: result.load_cases["default"].probes[probe].stress["yy"]


def displacement(probe, axis):
    return lambda result: result.load_cases["default"].probes[probe].displacement["xyz".index(axis)]


def strain_energy(result):
    return result.load_cases["default"].strain_energy


def example(name, *rows):
    """Return the rows of a shipped example. Each is a quantity, its source, its reference value and its reader."""
    return [Fixed(f"`{name}`", name, *row) for row in rows]


def spectrum(name, quantity, key, source, values):
    def reader(index):
        return lambda result: getattr(result, key)[index]

    return example(name, *((f"{quantity} {i + 1}", source, value, reader(i)) for i, value in enumerate(values)))


COOK_TIP = "tip deflection", NGSOLVE, 7.7713, displacement("tip", "y")
PIPE_HOOP_STRESS = 210e9 * 1.2e-5 * 180 * (1 - 8 / 3 * math.log(2)) / (2 * 0.7 * math.log(2))
PIPE_HEAT_FLOW = math.pi / 2 * 45 * 180 / math.log(2)
PEAK, ENERGY = "peak von Mises stress", "energy norm"

TABLES = {
    "statics": [
        *example(
            "le1",
            ("stress yy at D", "NAFEMS LE1", 92.7e6, stress_yy("D")),
            ("displacement x at D", NGSOLVE, -1.022085e-4, displacement("D", "x")),
        ),
        *example("le10", ("stress yy at D", "NAFEMS LE10", -5.38e6, stress_yy("D"))),
        *example(
            "le10_clamped",
            ("stress yy at D", NGSOLVE, -5.25e6, stress_yy("D")),
            ("displacement z at D", NGSOLVE, -9.21e-5, displacement("D", "z")),
        ),
        *example(
            "cook_compressible",
            ("deflection at mid-edge", "Published", 23.96, displacement("mid_edge", "y")),
            ("strain energy", NGSOLVE, 12.0208, strain_energy),
        ),
        *example(
            "cook_incompressible", ("deflection at mid-edge", NGSOLVE, 7.4048, displacement("mid_edge", "y")), COOK_TIP
        ),
    ],
    "locking": [
        Fixed("`cook_incompressible`", "cook_incompressible", *COOK_TIP, degree=1),
        Fixed("The same on 32 x 32 quadrilaterals", "cook_quadrilaterals", *COOK_TIP, degree=1),
    ],
    "modes": [
        *spectrum("fv32", "frequency", "frequencies", "NAFEMS FV32", [44.623, 130.03, 162.70, 246.05, 379.90, 391.44]),
        *spectrum("column", "load factor", "load_factors", "Euler's formula", [17.2718, 38.8616, 155.446]),
        *spectrum(
            "lshape", "eigenvalue", "eigenvalues", "Published", [9.639724, 15.19725, 19.73921, 29.52148, 31.91264]
        ),
    ],
    "heat": [
        *example("t4", ("temperature at E", "NAFEMS T4", 18.25, lambda result: result.heat.probes["E"].temperature)),
        *example(
            "hot_pipe",
            ("hoop stress at the bore", CLOSED_FORM, PIPE_HOOP_STRESS, stress_yy("bore")),
            ("heat flow through the quarter", CLOSED_FORM, PIPE_HEAT_FLOW, lambda result: result.heat.flows["inner"]),
        ),
    ],
    "adapted-2d": [
        Adapted("NAFEMS LE1", known.le1, PEAK, NGSOLVE),
        Adapted("NAFEMS LE1", known.le1_displacement, "displacement at D", NGSOLVE),
        Adapted("Thick pipe", known.pipe, PEAK, "Lamé's solution"),
        Adapted("Hole in a plate", known.kirsch, PEAK, "Kirsch's solution"),
        Adapted("Thick sphere, axisymmetric", known.sphere, PEAK, CLOSED_FORM),
        Adapted("Pipe of rubber, nu = 0.49999", known.rubber_pipe, PEAK, "Lamé's solution"),
        Adapted("Pipe under thermal stress", known.hot_pipe, PEAK, CLOSED_FORM),
        Adapted("Cook's membrane", known.cook, "displacement at mid-edge", NGSOLVE),
        Adapted("NAFEMS T4", known.t4, "temperature at E", NGSOLVE),
        Adapted("L-shaped membrane", known.l_membrane, "eigenvalue 1", "Published"),
        Adapted("Square membrane", known.square_modes, "eigenvalues 1 to 6", CLOSED_FORM),
        Adapted("Elastic L", known.elastic_l, ENERGY, "Williams' solution"),
        Adapted("Crack tip", known.crack, ENERGY, CLOSED_FORM),
        Adapted("Stiff insert", known.insert, ENERGY, CLOSED_FORM),
        Adapted("Thin strip", known.strip, ENERGY, CLOSED_FORM),
    ],
    "adapted-3d": [
        Adapted("Cube near a point force", known.kelvin, ENERGY, "Kelvin's solution"),
        Adapted("Thick tube of wedges", known.thick_tube, PEAK, "Lamé's solution"),
        Adapted("NAFEMS LE10, held on a line", known.le10, PEAK, NGSOLVE),
        Adapted("LE10, clamped", known.le10_clamped, PEAK, NGSOLVE),
        Adapted("Bracket's fillet, from STEP", known.bracket, PEAK, NGSOLVE),
        Adapted("Stepped shaft in bending, from STEP", known.shaft_in_bending, PEAK, NGSOLVE),
        Adapted("Stepped shaft in tension, from STEP", known.shaft_in_tension, PEAK, NGSOLVE),
    ],
}


def place_of(name):
    """The pattern of a table's lines, which follow its mark in the page."""
    return re.compile(rf"(?<=<!-- table: {name} -->\n\n)(?:\|.*\n)*")


def table(benchmarks):
    header = benchmarks[0].HEADER
    rows = [header, ["---"] * len(header), *(each.stated() + each.computed() for each in benchmarks)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TABLES):
        raise SystemExit(f"no table is named {', '.join(unknown)}; the tables are {', '.join(TABLES)}")
    for name in sys.argv[1:] or TABLES:
        print(lines := table(TABLES[name]), flush=True)
        PAGE.write_text(place_of(name).sub(lines, PAGE.read_text("utf-8")), "utf-8")
