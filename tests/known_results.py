"""Cases on coarse meshes with one result whose exact value is known. Each takes a folder for its mesh.

Values that are not closed forms are NGSolve's, converged to the digits given. benchmarks/peers/ngsolve_peaks.py finds
those that are not published.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import known_errors
from dgfem.io.meshes.formats.gmsh_writing import write_gmsh
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.mesh import Group, RawMesh
from models import ROOT, box, moved, run, tube, with_middles

STEEL = [{"E": 210e3, "nu": 0.3}]
SYMMETRY = [{"boundary": "bottom", "displacement": {"y": 0}}, {"boundary": "left", "displacement": {"x": 0}}]


class Known(NamedTuple):
    case: dict
    of: str
    exact: float | list[float] | None = None
    """Without one, the case has the exact displacement."""

    def run(self, tolerance, *overrides, device="cpu"):
        return run(self.case | {"accuracy": {"tolerance": tolerance, "of": self.of}}, device, *overrides)

    def error(self, result):
        if self.exact is None:
            own = result.load_cases["default"]
            return own.errors["energy"] / (2 * own.strain_energy) ** 0.5
        value = np.array(result.eigenvalues if self.of == "eigenvalues" else result.accuracy.steps[-1].value)
        return float(np.abs(value / self.exact - 1).max())


def saved(folder, raw):
    write_gmsh(path := folder / "coarse.msh", check_mesh(raw))
    return str(path)


def _between_ellipses(cell, cells):
    """The boundaries `left`, `right`, `bottom` and `top` are the inner and outer ellipse, y = 0 and x = 0."""

    def placed(points):
        out, angle = points[..., 0], np.pi / 2 * points[..., 1]
        flat = np.stack([(2 + 1.25 * out) * np.cos(angle), (1 + 1.75 * out) * np.sin(angle)], axis=-1)
        return np.concatenate([flat.round(14), 0.6 * points[..., 2:] - 0.3], axis=-1)

    raw = box(cell, [1.0] * len(cells), cells)
    if len(cells) == 3:
        line = np.flatnonzero((raw.points[:, 0] == 1) & (raw.points[:, 2] == 0.5))
        line = line[np.argsort(raw.points[line, 1])]
        raw = replace(raw, edge_groups=[Group("midline", np.sort(np.column_stack([line[:-1], line[1:]])))])
    return moved(with_middles(raw), placed)


def le1(folder, cell="triangle"):
    case = {
        "mesh": saved(folder, _between_ellipses(cell, [2, 8])),
        "model": "plane_stress",
        "materials": STEEL,
        "supports": [{"boundary": "bottom", "displacement": {"y": 0}}, {"boundary": "top", "displacement": {"x": 0}}],
        "loads": [{"boundary": "right", "pressure": -10}],
        "peaks": {"D": {"boundary": "left"}},
        "probes": {"D": [2, 0]},
    }
    return Known(case, "peaks.D", 92.65818)


def le1_displacement(folder):
    return Known(le1(folder, "quad").case, "probes.D", 1.022085e-4)


def le10(folder, cell="tetra"):
    """The largest von Mises stress on the inner face lies at D, where NAFEMS gives a stress yy of -5.38."""
    case = {
        "mesh": saved(folder, _between_ellipses(cell, [2, 8, 2])),
        "materials": STEEL,
        "supports": [
            {"boundary": "bottom", "displacement": {"y": 0}},
            {"boundary": "top", "displacement": {"x": 0}},
            {"boundary": "right", "displacement": {"x": 0, "y": 0}},
            {"boundary": "midline", "displacement": {"z": 0}},
        ],
        "loads": [{"boundary": "front", "pressure": 1}],
        "peaks": {"D": {"boundary": "left"}},
        "probes": {"D": [2, 0, 0.3]},
    }
    return Known(case, "peaks.D", 4.929)


def le10_clamped(folder):
    case = le10(folder).case
    case["supports"][2:] = [{"boundary": "right", "displacement": [0, 0, 0]}]
    return Known(case, "peaks.D", 4.828)


def pipe(folder, cell="quad"):
    radial, hoop = -1, 10 / 8
    exact = von_mises(radial, hoop, 0.3 * (radial + hoop))
    return Known(known_errors.pipe(cell, 1) | {"peaks": {"bore": {"boundary": "inner"}}}, "peaks.bore", exact)


def thick_tube(folder):
    ends = {"boundary": ["back", "front"], "displacement": {"z": 0}}
    case = pipe(folder).case | {"model": None, "exact": None}
    case |= {"mesh": saved(folder, tube("wedge", [1, 3], 4, rings=2, angle=90))}
    cuts = [{"where": f"{axis} < 1e-9", "displacement": {axis: 0}} for axis in "xy"]
    return pipe(folder)._replace(case=case | {"supports": [ends, *cuts]})


def kirsch(folder):
    """A hole in a wide plate under a pull of 1 along y. The rim carries the exact traction."""
    near, sine, cosine = "(1 / (x**2 + y**2))", "sin(2 * atan2(y, x))", "cos(2 * atan2(y, x))"
    radial = f"((1 - {near}) - (1 - 4 * {near} + 3 * {near}**2) * {cosine}) / 2"
    shear = f"(1 + 2 * {near} - 3 * {near}**2) * {sine} / 2"
    case = {
        "mesh": {"shape": "annulus", "radii": [1, 8], "cells": [2, 6], "cell": "triangle"},
        "model": "plane_stress",
        "materials": STEEL,
        "supports": SYMMETRY,
        "loads": [
            {
                "boundary": "outer",
                "traction": [f"({radial} * x - {shear} * y) / 8", f"({radial} * y + {shear} * x) / 8"],
            }
        ],
        "peaks": {"hole": {"boundary": "inner"}},
    }
    return Known(case, "peaks.hole", 3.0)


def sphere(folder):
    case = {
        "mesh": {"shape": "annulus", "radii": [1, 2], "cells": [1, 4]},
        "model": "axisymmetric",
        "materials": STEEL,
        "supports": SYMMETRY[:1],
        "loads": [{"boundary": "inner", "pressure": 7}],
        "peaks": {"inside": {"boundary": "inner"}},
    }
    return Known(case, "peaks.inside", 12.0)


def rubber_pipe(folder):
    known = pipe(folder, "triangle")
    return Known(
        known.case | {"materials": [{"E": 1, "nu": 0.49999}], "exact": None}, known.of, von_mises(-1, 1.25, 0.125)
    )


def hot_pipe(folder):
    """Conduction from the bore, and then the thermal stress there."""
    case = {
        "mesh": {"shape": "annulus", "radii": [1, 2], "cells": [1, 4]},
        "model": "plane_strain",
        "materials": [{"E": 1, "nu": 0.3, "alpha": 1, "conductivity": 1}],
        "heat": {"conditions": [{"boundary": "inner", "temperature": 1}, {"boundary": "outer", "temperature": 0}]},
        "supports": SYMMETRY,
        "peaks": {"bore": {"boundary": "inner"}},
    }
    hoop = (1 - 8 / 3 * math.log(2)) / (1.4 * math.log(2))
    return Known(case, "peaks.bore", von_mises(0, hoop, 0.3 * hoop - 1))


def cook(folder):
    def placed(points):
        along, up = points[..., 0], points[..., 1]
        return np.stack([48 * along, 44 * along + (44 - 28 * along) * up], axis=-1)

    case = {
        "mesh": saved(folder, moved(box("quad", [1.0] * 2, [2, 2]), placed)),
        "model": "plane_stress",
        "materials": [{"E": 1, "nu": 1 / 3}],
        "supports": [{"boundary": "left", "displacement": [0, 0]}],
        "loads": [{"boundary": "right", "traction": [0, 0.0625]}],
        "probes": {"mid_edge": [48, 52]},
    }
    return Known(case, "probes.mid_edge", math.hypot(10.69536, 23.96774))


def t4(folder):
    case = {
        "problem": "heat",
        "mesh": {"shape": "rectangle", "size": [0.6, 1], "cells": [2, 3], "cell": "triangle"},
        "materials": [{"conductivity": 52}],
        "heat": {
            "conditions": [
                {"boundary": "bottom", "temperature": 100},
                {"boundary": ["right", "top"], "convection": 750, "ambient": 0},
            ]
        },
        "probes": {"E": [0.6, 0.2]},
    }
    return Known(case, "probes.E", 18.25376)


def ell(cell, count=1):
    """Return the square from -1 to 1 without its lower right quarter. `notch` is the two edges at the origin."""
    raw = moved(box(cell, [2.0, 2.0], [2 * count] * 2), lambda points: points - 1)
    (block,), points = raw.blocks, raw.points
    x, y = points[block.vertices].mean(axis=1).T
    kept = block.vertices[(x < 0) | (y > 0)]
    edges, counts = np.unique(np.sort(kept[:, block.cell_type.edges].reshape(-1, 2)), axis=0, return_counts=True)
    on_notch = np.abs(points[edges].mean(axis=1)).max(axis=1) < 1
    groups = [Group("notch", edges[(counts == 1) & on_notch]), Group("rim", edges[(counts == 1) & ~on_notch])]
    return RawMesh(points, [replace(block, vertices=kept)], [], groups)


def l_membrane(folder, cell="triangle"):
    case = {
        "problem": "laplace_eigen",
        "mesh": saved(folder, ell(cell)),
        "supports": [{"boundary": ["rim", "notch"]}],
        "eigen": {"count": 1},
    }
    return Known(case, "eigenvalues", [9.6397238440219])


def elastic_l(folder, cell="quad"):
    """Williams's first mode at a free corner of 270 degrees."""
    power, ratio, kappa = 0.544483736782464, 0.543075578836737, 1.8
    angle, size = "atan2(-x - y, y - x)", f"hypot(x, y)**{power}"
    first, second = f"({power} * {angle})", f"({power - 2} * {angle})"
    along = f"({kappa - ratio * (power + 1)} * cos{first} - {power} * cos{second})"
    across = f"({kappa + ratio * (power + 1)} * sin{first} + {power} * sin{second})"
    exact = [f"{size} * (-{along} - {across})", f"{size} * ({along} - {across})"]
    case = {
        "mesh": saved(folder, ell(cell)),
        "model": "plane_strain",
        "materials": known_errors.UNIT,
        "supports": [{"boundary": "rim", "displacement": exact}],
        "exact": {"displacement": exact},
    }
    return Known(case, "energy")


def square_modes(folder):
    case = {
        "problem": "laplace_eigen",
        "mesh": {"shape": "rectangle", "cells": [2, 2], "cell": "triangle"},
        "supports": [{"boundary": ["left", "right", "bottom", "top"]}],
        "eigen": {"count": 6},
    }
    return Known(case, "eigenvalues", [np.pi**2 * each for each in (2, 5, 5, 8, 10, 10)])


def crack(folder):
    return Known(known_errors.crack("triangle", 1), "energy")


def insert(folder):
    return Known(known_errors.insert("quad", 1), "energy")


def strip(folder):
    return Known(known_errors.strip("triangle", 1), "energy")


def kelvin(folder):
    return Known(known_errors.kelvin("hexahedron", 1), "energy")


def bracket(folder):
    case = {
        "mesh": str(ROOT / "meshes" / "bracket.step"),
        "materials": STEEL,
        "supports": [{"near": [75, 40, 0], "displacement": [0, 0, 0]}],
        "loads": [{"near": [6, 52, 70], "force": [500, 300, -1000]}],
        "peaks": {"fillet": {"near": [13.8, 40, 13.8]}},
    }
    return Known(case, "peaks.fillet", 20.66)


def _shaft(force, exact):
    case = {
        "mesh": str(ROOT / "meshes" / "stepped_shaft.step"),
        "materials": STEEL,
        "supports": [{"near": [0, 0, 0], "displacement": [0, 0, 0]}],
        "loads": [{"near": [100, 0, 0], "force": force}],
        "peaks": {"fillet": {"near": [40.6, 10.6, 0]}},
    }
    return Known(case, "peaks.fillet", exact)


def shaft_in_tension(folder):
    return _shaft([1000, 0, 0], 6.1061)


def shaft_in_bending(folder):
    return _shaft([0, 0, 100], 12.541)


def von_mises(first, second, third):
    return math.sqrt(((first - second) ** 2 + (second - third) ** 2 + (third - first) ** 2) / 2)


FLAT = [le1, le1_displacement, pipe, kirsch, sphere, rubber_pipe, hot_pipe, cook, t4, l_membrane, square_modes]
FLAT += [elastic_l, crack, insert, strip]
SOLID = [kelvin, thick_tube, le10, le10_clamped]
FROM_CAD = [bracket, shaft_in_bending, shaft_in_tension]
