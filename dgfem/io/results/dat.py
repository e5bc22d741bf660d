"""CalculiX's .dat file: the tables that `*NODE PRINT` and `*EL PRINT` ask for, and those of the modes."""

from collections.abc import Iterator

import numpy as np

from dgfem.fe.deck_elements import Element
from dgfem.io.decks.requests import Request
from dgfem.io.results.fixed_width import fraction, integers, reals, text
from dgfem.io.results.step_values import StepValues
from dgfem.mesh.cell_types import Array

HEADINGS = {
    "U": "displacements (vx,vy,vz) for set ",
    "RF": "forces (fx,fy,fz) for set ",
    "NT": "temperatures for set ",
    "RFL": "heat generation for set ",
    "S": "stresses (elem, integ.pnt.,sxx,syy,szz,sxy,sxz,syz) for set ",
    "E": "strains (elem, integ.pnt.,exx,eyy,ezz,exy,exz,eyz) for set ",
    "ME": "mechanical strains (elem, integ.pnt.,exx,eyy,ezz,exy,exz,eyz) for set ",
    "ENER": "internal energy density (elem, integ.pnt.,energy) for set ",
    "HFL": "heat flux (elem, integ.pnt.,qx,qy,qz) for set",
    "COORD": "global coordinates (elem, integ.pnt.,x,y,z) for set ",
    "ELSE": "internal energy (element, energy) for set ",
    "EVOL": "volume (element, volume) for set ",
}
TOTALS = {"RF": "force (fx,fy,fz)", "RFL": "heat generation", "ELSE": "internal energy", "EVOL": "volume"}
_COMPONENTS = "MODE NO.   X-COMPONENT     Y-COMPONENT     Z-COMPONENT     X-ROTATION      Y-ROTATION      Z-ROTATION"


def printed(values: StepValues, requests: dict[str, list[Request]], time: float) -> Iterator[bytes]:
    for kind in ("NODEPRINT", "ELPRINT"):
        for request, variable in ((own, each) for own in requests[kind] for each in own.variables):
            if variable not in values.variables:
                continue
            tail = f"{request.name} and time {fraction(time)}\n\n"
            lines, total = (_at_nodes if kind == "NODEPRINT" else _in_elements)(values, request, variable)
            if request.totals != "ONLY" or variable not in TOTALS:
                yield f"\n {HEADINGS[variable]}{tail}".encode() + lines
            if request.totals != "NO" and variable in TOTALS:
                yield f"\n total {TOTALS[variable]} for set {tail}".encode() + text(b" " * 6, reals(total[None], 6, 1))


def _at_nodes(values: StepValues, request: Request, variable: str) -> tuple[bytes, Array]:
    rows = request.members
    own = values.at_nodes(variable, rows, request.is_global)
    return text(integers(values.node_numbers[rows], 10), reals(own, 6, 1)), values.at_nodes(variable, rows, True).sum(
        axis=0
    )


def _in_elements(values: StepValues, request: Request, variable: str) -> tuple[bytes, Array]:
    places, lines, total = [], [], np.zeros(1)
    for element, own, numbers, at_points, names in values.at_points(variable, request.members, request.is_global):
        if variable in TOTALS:
            total, columns = total + at_points.sum(), [integers(numbers, 10)]
        else:
            at_points = np.tile(at_points, (1, _layers(element), 1))
            points = np.tile(1 + np.arange(at_points.shape[1]), len(own))
            columns = [integers(numbers.repeat(at_points.shape[1]), 10), integers(points, 4)]
        flat = at_points.reshape(-1, at_points.shape[2])
        places.append(own.repeat(at_points.shape[1]))
        lines.append(
            np.hstack(
                [
                    *columns,
                    reals(flat[:, [0, 1, 2, 3, 5, 4]] if flat.shape[1] == 6 else flat, 6, 1),
                    names.repeat(at_points.shape[1]).view(np.uint8).reshape(len(flat), -1),
                ]
            )
        )
    if not lines:
        return b"", total
    return text(np.concatenate(lines)[np.argsort(np.concatenate(places), kind="stable")]).replace(b"\0", b""), total


def _layers(element: Element) -> int:
    """CalculiX solves a plane element as a solid one, and prints each of its layers of points."""
    if element.cell_type.dimension == 3 or element.has_mean_strain:
        return 1
    return 2 if element.degree == 1 or len(element.rule[1]) == 4 else 3


def mode_heading(number: int) -> bytes:
    return f"\n{'':20}E I G E N V A L U E    N U M B E R {number:5d}\n\n".encode()


def frequency_tables(numbers: Array, eigenvalues: Array, factors: Array, masses: Array) -> bytes:
    """`factors` are the modes' six participation factors, and `masses` all that can move in those six ways."""
    speeds = np.sqrt(eigenvalues)
    lines = [
        "\n     E I G E N V A L U E   O U T P U T\n",
        " MODE NO    EIGENVALUE                       FREQUENCY   ",
        "                                     REAL PART            IMAGINARY PART",
        "                           (RAD/TIME)      (CYCLES/TIME     (RAD/TIME)\n",
        *map(_row, numbers, np.c_[eigenvalues, speeds, speeds / (2 * np.pi), 0 * speeds]),
        f"\n     P A R T I C I P A T I O N   F A C T O R S\n\n{_COMPONENTS}\n",
        *map(_row, numbers, factors),
        f"\n     E F F E C T I V E   M O D A L   M A S S\n\n{_COMPONENTS}\n",
        *map(_row, numbers, factors**2),
        _row("TOTAL  ", (factors**2).sum(axis=0)),
        f"\n     T O T A L   E F F E C T I V E   M A S S\n\n{_COMPONENTS}\n",
        _row("", masses) + "\n\n",
    ]
    return "\n".join(lines).encode()


def buckling_table(factors: Array) -> bytes:
    heading = (
        "\n     B U C K L I N G   F A C T O R   O U T P U T\n\n MODE NO       BUCKLING\n                FACTOR\n\n"
    )
    return (heading + "".join(f"{_row(number, [own])}\n" for number, own in enumerate(factors, 1))).encode()


def _row(label: object, values: Array) -> str:
    return f"{label!s:>7}" + "".join(f"  {fraction(value)}" for value in values)
