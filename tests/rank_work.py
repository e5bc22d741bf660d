"""Work for MPI ranks, each piece a function of the communicator that returns arrays. With none, the CPU runs it alone.

As a program, it does the pieces whose names match a pattern, and rank 0 saves what they return.
"""

import os
import pickle
import re
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse

from dgfem import InputError, SolveFailure
from dgfem.analysis import partitioned
from dgfem.pipeline import sharing
from dgfem.pipeline.cases import execute
from hybridsolve import EigenSettings, Settings, SolveError, eig, gallery, solve
from hybridsolve.direct.multifrontal import shares
from hybridsolve.distributed import transfers
from hybridsolve.distributed.communicator import Communicator, Dismissed
from models import CASES, MESHES, ROOT, block, cantilever

DEVICE = os.environ.get("RANK_DEVICE", "cpu")


def irregular(size, symmetric):
    matrix = scipy.sparse.random_array((size, size), density=min(1, 3 / size), rng=size)
    matrix = matrix + matrix.T if symmetric else matrix
    return matrix + scipy.sparse.diags_array(matrix.sum(axis=1) + 0.1)


DEFINITE = {
    "grid": gallery.poisson(13, 14, 15),
    "parts": scipy.sparse.block_diag([gallery.poisson(9, 31), irregular(301, True), gallery.poisson(1)]),
    "dense": gallery.dominant_dense(333),
    "tiny": gallery.poisson(2),
}
SHIFTED = {"shifted": gallery.poisson(41, 37) - 0.77 * scipy.sparse.eye_array(41 * 37)}
GENERAL = {"flow": gallery.convection_diffusion(12, 11, 13), "irregular": irregular(700, False)}
MATRICES = dict.fromkeys(("band_cholesky", "bordered_cholesky", "cholesky"), DEFINITE) | {
    "ldlt": DEFINITE | SHIFTED,
    "lu": DEFINITE | SHIFTED | GENERAL,
    "petsc": {"grid": DEFINITE["grid"], "tiny": DEFINITE["tiny"], "flow": GENERAL["flow"]},
}


def device_of(comm):
    return comm.backend(DEVICE) if comm else "cpu"


def linear_system(method, matrix, comm):
    loads = np.random.default_rng(0).normal(size=(matrix.shape[0], 3))
    settings = Settings(method="lu" if method == "petsc" and not comm else method, rtol=1e-12)
    with patch.object(shares, "PANEL_COLUMNS", 100):  # small matrices get several panels
        solution = solve(matrix, loads, settings, device=device_of(comm), block_size=1)
    return {"x": solution.x, "inertia": np.array(solution.inertia or ())}


def failing_row(method, comm):
    matrix = gallery.poisson(30, 30).tolil()
    matrix[517, 517] = -1
    try:
        solve(matrix, np.ones(900), Settings(method=method), device=device_of(comm))
    except SolveError as error:
        return {"row": np.array(error.row)}


def membrane(method, cells, comm):
    eigen = EigenSettings(count=min(6, cells * (cells + 1)), method="subspace")
    return {"values": eig(*gallery.membrane(cells), eigen, Settings(method=method), device=device_of(comm)).values}


def case(given, comm, *overrides):
    """The serial twin of PETSc is our own factorisation."""
    overrides = overrides if comm else [each.replace("petsc", "lu") for each in overrides if "precond" not in each]
    result = execute(given, None, DEVICE if comm else "cpu", ["solver.rtol=1e-12", *overrides], comm=comm)
    assert (result.ranks, result.device) == ((comm.size, DEVICE) if comm else (None, "cpu"))
    found = {"values": np.array(result.eigenvalues or result.load_factors or ())}
    found["masses"] = np.r_[result.mass or (), result.effective_mass_share or ()]
    if heat := result.heat:
        found |= {"temperature": heat.fields.temperature, "flows": np.array(list(heat.flows.values()))}
    for name, response in result.load_cases.items():
        found[f"{name} displacement"] = response.fields.displacement
        found[f"{name} reactions"] = np.r_[response.max_von_mises, np.ravel(list(response.reactions.values()))]
        moments = np.ravel([response.applied.moment, *response.reaction_moments.values()])
        found[f"{name} resultants"] = np.r_[response.max_von_mises, response.applied.force, moments]
        found[f"{name} ties"] = np.ravel([[tie.area, *tie.force] for tie in response.ties.values()])
        checks = [peak.von_mises for peak in response.peaks.values()] + [p.membrane for p in response.paths.values()]
        found[f"{name} checks"] = np.r_[checks, response.min_safety_factor or ()]
    return found


def slender(method, comm):
    """Return the reactions over beam theory's, to four digits."""
    given = {
        "mesh": {"shape": "rectangle", "size": [3000, 1], "cells": [60, 1]},
        "model": "plane_stress",
        "materials": [{"E": 4 * 3000**3, "nu": 0}],
        "supports": [{"boundary": "left", "displacement": [0, 5]}, {"boundary": "right", "displacement": {"y": 6}}],
    }
    result = execute(given, None, DEVICE if comm else "cpu", [f"solver.method={method}"] * bool(comm), comm=comm)
    reactions = [force[1] for force in result.load_cases["default"].reactions.values()]
    assert np.allclose(reactions, [-1, 1], rtol=1e-3)
    return {"reactions": np.round(reactions, 3)}


def automatic(patience, method, comm):
    with patch.object(sharing, "PARTITIONED_ENTRIES", 0), patch.object(partitioned, "PATIENCE", patience):
        result = execute(cantilever("triangle", 12), None, "cpu", ["solver.rtol=1e-12"], comm=comm)
    assert not comm or result.solver.method == method
    return {"displacement": result.load_cases["default"].fields.displacement}


def unstable(method, comm):
    overrides = [f"solver.method={'petsc' if comm else 'gmres'}", f"discretization.method={method}"]
    try:
        execute(cantilever("quad", 8), None, "cpu", [*overrides, "discretization.penalty=0.1"], comm=comm)
    except SolveFailure as error:
        return {"refused": np.array(float("the penalty is too small" in str(error)))}


def thin_wall(method, thickness, comm):
    """Return the sag of a plate, to five digits. The ranks may take half as many iterations again as one."""
    plate = {"shape": "box", "cell": "tetra", "cells": [16, 16, 1], "size": [1, 1, thickness]}
    given = cantilever("tetra", 1, mesh=plate, discretization={"method": method, "degree": 2})
    alone = execute(given, None, "cpu", ["solver.method=cg"])
    result = execute(given, None, "cpu", ["solver.method=petsc"], comm=comm) if comm else alone
    assert result.solver.iterations <= 1.5 * alone.solver.iterations
    return {"sag": np.round([result.load_cases["default"].max_displacement * (thickness / 0.03) ** 2], 1)}


def with_choice(given, **discretization):
    return given | {"discretization": discretization}


SLIDING_RING = {
    "mesh": {"shape": "annulus", "radii": [1, 2], "cells": [5, 9], "cell": "triangle", "shuffle": True},
    "model": "plane_strain",
    "materials": [{"E": 1, "nu": 0.3, "density": 1}],
    "supports": [{"boundary": "outer", "displacement": {"normal": 0.1}}, {"point": [1, 0], "displacement": {"y": 0}}],
    "loads": [{"boundary": "inner", "force": [1, 2]}, {"gravity": [0, -1]}, {"body_force": ["y", "x * x"]}],
}
SHAKEN = SLIDING_RING | {
    "loads": [
        {"boundary": "inner", "force": [1, 2], "at": [0, 0]},
        {"boundary": "left", "moment": 1},
        {"point": [0, 1], "force": [1, 1]},
        {"spin": {"speed": 1}},
    ]
}
HEATED_CORE = {
    "mesh": {"shape": "inclusion", "radii": [1, 4], "cells": [6, 8]},
    "model": "plane_stress",
    "thickness": 0.5,
    "materials": [{"region": "inclusion", "E": 9, "nu": 0.3, "alpha": 0.1}, {"E": 1, "nu": 0.2}],
    "supports": [
        {"boundary": "interface", "displacement": {"x": "y"}},
        {"boundary": "bottom", "displacement": {"y": 0}},
    ],
    "loads": [{"region": "inclusion", "temperature_change": "x"}, {"boundary": "interface", "traction": [0, 1]}],
}
HOT_PIPE = SLIDING_RING | {
    "materials": [{"E": 1, "nu": 0.3, "density": 1, "alpha": 0.1, "conductivity": 2}],
    "heat": {
        "conditions": [{"boundary": "inner", "temperature": "y"}, {"where": "x > 1.5", "convection": 3, "ambient": 9}]
    },
}
MIXED = cantilever("quad", 1, mesh={"file": str(MESHES / "mixed_tri_quad.msh"), "refine": 1})
LINK = cantilever(
    "tetra", 1, mesh=str(ROOT / "meshes" / "link.msh"), supports=[{"boundary": "wall", "displacement": [0] * 3}]
)
PARTITIONED = {
    "ring": with_choice(SLIDING_RING, degree=2),
    "strong ring": with_choice(SLIDING_RING, degree=2, dirichlet="strong"),
    "continuous ring": with_choice(SLIDING_RING, degree=3, method="continuous"),
    "heated": with_choice(HEATED_CORE, degree=2),
    "mixed": with_choice(MIXED, degree=2, method="nipg"),
    "mixed continuous": with_choice(MIXED, degree=1, method="continuous"),
    "solid": cantilever("tetra", 4),
    "mixed solid": cantilever("tetra", 1, mesh=str(MESHES / "mixed" / "serendipity.msh")),
    "four solids": with_choice(LINK, degree=1),
    "one cell": cantilever("quad", 1),
    "revolved": CASES / "sphere.yaml",
}
FREE_PLATE = cantilever(
    "quad", 9, problem="vibration", supports=[], loads=[], materials=[{"E": 1, "nu": 0.3, "density": 1}]
)
STRUT = cantilever(
    "quad", 8, problem="buckling", loads=[{"boundary": "right", "traction": [-1, 0]}], eigen={"count": 2}
)
STACKED = {
    "mesh": {"parts": {"a": block("triangle", [7, 6]), "b": block("quad", [5, 9], at=[1.01, 0.2])}},
    "ties": [{"between": ["a.right", "b.left"], "gap": 0.02}],
    "model": "plane_strain",
    "materials": [{"region": "a", "E": 1, "nu": 0.3, "density": 1, "alpha": 0.1}, {"E": 5, "nu": 0.2, "density": 3}],
    "supports": [{"boundary": "a.left", "displacement": [0, 0]}, {"boundary": "b.top", "spring": 0.3}],
    "masses": [{"boundary": "b.right", "mass": 2, "at": [3, 0]}],
    "loads": [{"gravity": [0, -1]}, {"region": "a", "temperature_change": "y"}],
}
SLEEVE = SLIDING_RING | {
    "mesh": {
        "parts": {
            name: {"shape": "annulus", "radii": [i, i + 1], "cells": [3, 5 * i]} for name, i in (("a", 1), ("b", 2))
        }
    },
    "ties": [{"between": ["a.outer", "b.inner"], "kind": "sliding"}],
    "supports": [{"boundary": "b.outer", "displacement": {"radial": 0.1}}, {"where": "y == 0", "displacement": [0, 0]}],
    "loads": [{"boundary": "a.inner", "pressure": 1}],
}
LEVER = STACKED | {"supports": [STACKED["supports"][0], {"boundary": "b.top", "rigid": True, "rotation": 0.1}]}
ASSEMBLIES = {
    "tied": STACKED,
    "tied continuous": with_choice(STACKED, method="continuous"),
    "sliding tie": SLEEVE,
    "relieved": STACKED | {"supports": [], "inertia_relief": True},
    "tied buckling": STACKED | {"problem": "buckling", "loads": [{"gravity": [-1, 0]}], "eigen": {"count": 2}},
    "prestressed": STACKED | {"problem": "vibration", "loads": [{"gravity": [0.01, 0]}], "eigen": {"prestress": True}},
}
SOFT = cantilever("quad", 10, materials=[{"E": 1, "nu": 0.4999}])


def of_case(given, *overrides):
    return lambda comm: case(given, comm, *overrides)


WORK = {
    **{f"petsc thin wall, {method}": partial(thin_wall, method, 0.03) for method in ("sipg", "continuous")},
    "petsc stretched cells": partial(thin_wall, "sipg", 0.014),
    "petsc sheet": partial(thin_wall, "continuous", 0.005),
    "petsc patches with pressures": of_case(
        cantilever("tetra", 2, materials=[{"E": 1, "nu": 0.49}]),
        *("solver.method=petsc", "discretization.degree=2", "mesh.size=[1, 1, 0.15]"),
    ),
    "petsc patches on few cells": of_case(
        cantilever("quad", 2), "solver.method=petsc", "discretization.degree=2", "mesh.size=[1, 0.1]"
    ),
    **{
        f"{m} {name}": partial(linear_system, m, matrix)
        for m, each in MATRICES.items()
        for name, matrix in each.items()
    },
    **{f"{m} indefinite": partial(failing_row, m) for m in ("band_cholesky", "cholesky")},
    **{f"subspace {m} {n}": partial(membrane, m, n) for m in ("band_cholesky", "cholesky") for n in (1, 40)},
    **{f"{m} case": of_case(cantilever("quad", 16), f"solver.method={m}") for m in MATRICES},
    **{
        f"{m} heat": of_case(CASES / "t4.yaml", "mesh.cells=[6,10]", f"solver.method={m}")
        for m in ("cholesky", "petsc")
    },
    **{f"{m} hot pipe": of_case(HOT_PIPE, f"solver.method={m}") for m in ("cholesky", "petsc")},
    **{
        f"{m} stress checks": of_case(CASES / "pipe_wall.yaml", "mesh.cells=[3,4]", f"solver.method={m}")
        for m in ("cholesky", "petsc")
    },
    **{f"{m} engineering loads": of_case(SHAKEN, f"solver.method={m}") for m in ("cholesky", "petsc")},
    **{
        f"{m} {name}": of_case(own, f"solver.method={m}")
        for m in ("cholesky", "petsc")
        for name, own in ASSEMBLIES.items()
    },
    "cholesky floating": of_case(LEVER, "solver.method=cholesky"),
    "floating modes": of_case(LEVER, "problem=vibration", "eigen.method=subspace"),
    "free vibration": of_case(FREE_PLATE),
    "buckling": of_case(STRUT),
    "incompressible": of_case(SOFT),
    "incompressible modes": of_case(FREE_PLATE, "materials.0.nu=0.49"),
    "petsc with pressures": of_case(SOFT, "materials.0.nu=0.45", "solver.method=petsc"),
    "petsc with pressures in a solid": of_case(
        cantilever("tetra", 2, materials=[{"E": 1, "nu": 0.49}]), "solver.method=petsc", "discretization.degree=2"
    ),
    **{f"{m} slender": partial(slender, m) for m in ("cholesky", "petsc")},
    "petsc settled": of_case(
        cantilever("quad", 8, supports=[{"boundary": "left", "displacement": [1e3, "x + 7"]}]), "solver.method=petsc"
    ),
    **{f"petsc {name}": of_case(given, "solver.method=petsc") for name, given in PARTITIONED.items()},
    **{
        f"petsc with {name}": of_case(cantilever("quad", 8), "solver.method=petsc", f"solver.preconditioner={name}")
        for name in ("amg", "block_jacobi")
    },
    "petsc with block_jacobi on unequal cells": of_case(
        MIXED, "solver.method=petsc", "solver.preconditioner=block_jacobi"
    ),
    "petsc on the whole matrix of unequal cells": of_case(MIXED, "solver.method=petsc", "solver.condition_number=true"),
    "petsc on the whole matrix": of_case(PARTITIONED["ring"], "solver.method=petsc", "solver.condition_number=true"),
    "petsc by auto": partial(automatic, 300, "petsc"),
    "petsc given up": partial(automatic, 2, "cholesky"),
    **{f"petsc unstable {method}": partial(unstable, method) for method in ("sipg", "iipg")},
}

if __name__ == "__main__":
    comm, found = Communicator(), {}
    if os.environ.get("RANK_PINNED"):
        transfers.is_cuda_aware = lambda: False
    for name in filter(re.compile(sys.argv[1]).match, WORK):
        try:
            found[name] = WORK[name](comm)
        except Dismissed:
            pass
        except (InputError, SolveFailure, SolveError) as error:
            found[name] = str(error)
    if not comm.rank:
        Path(sys.argv[2]).write_bytes(pickle.dumps(found))
