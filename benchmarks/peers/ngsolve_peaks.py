"""Converged peak stresses from NGSolve, for the problems of accuracy.py that have no published value.

usage: ngsolve_peaks.py [PROBLEM ...]
Each is solved at rising degrees on two meshes, whose cells follow the exact faces to the same degree.
"""
import sys
from pathlib import Path

import numpy as np
from netgen import occ
from ngsolve import *

MESHES = Path(__file__).parents[2] / "meshes"
E, NU = 210e3, 0.3


def named(shape, **points):
    for name, point in points.items():
        min(shape.faces, key=lambda face: face.Distance(occ.Vertex(occ.Pnt(*point)))).name = name
    return shape


def bracket(fineness):
    shape = occ.OCCGeometry(str(MESHES / "bracket.step")).shape
    named(shape, held=(75, 40, 0), loaded=(6, 52, 70), peak=(13.8, 40, 13.8)).faces["peak"].maxh = 2.5 * fineness
    shape.faces["held"].edges.Nearest((12, 0, 0)).maxh = shape.faces["held"].edges.Nearest((12, 80, 0)).maxh = 6 * fineness
    return shape, 16 * fineness, {"dirichlet": "held"}, (500, 300, -1000)


def shaft(force):
    def problem(fineness):
        shape = occ.OCCGeometry(str(MESHES / "stepped_shaft.step")).shape
        named(shape, held=(0, 0, 0), loaded=(100, 0, 0), peak=(40.6, 10.6, 0)).faces["peak"].maxh = 1.0 * fineness
        return shape, 12 * fineness, {"dirichlet": "held"}, force

    return problem


def le10(fineness):
    """With the whole outer face clamped, or held along z on its middle line only, as NAFEMS has it."""
    def ellipse(a, b):
        return occ.WorkPlane(occ.Axes((0, 0, -0.3), occ.Z, occ.X)).Ellipse(a, b).Face().Extrude(0.6)

    plate = (ellipse(3.25, 2.75) - ellipse(2, 1)) * occ.Box((0, 0, -1), (4, 4, 1))
    named(plate, top=(2, 1, 0.3), peak=(1.41, 0.71, 0), outer=(2.3, 1.94, 0), x=(0, 2, 0), y=(2.6, 0, 0))
    halves = occ.Glue([plate * occ.Box((0, 0, z), (4, 4, z + 1)) for z in (-1, 0)])
    for edge in halves.edges:
        if abs(edge.center.z) < 1e-6 and edge.mass > 4:
            edge.name = "midline"
    halves.faces["outer"].edges.maxh = 0.1 * fineness
    halves.vertices.Nearest((2, 0, 0.3)).maxh = 0.08 * fineness
    return halves, 0.4 * fineness, {"dirichletx": "x|outer", "dirichlety": "y|outer", "dirichletz_bbnd": "midline"}, None


def le10_clamped(fineness):
    shape, size, _, _ = le10(fineness)
    return shape, size, {"dirichletx": "x|outer", "dirichlety": "y|outer", "dirichletz": "outer"}, None


def peak(shape, size, held, force, degree):
    mesh = Mesh(occ.OCCGeometry(shape).GenerateMesh(maxh=size, curvaturesafety=1.5, grading=0.5))
    mesh.Curve(degree)
    space = VectorH1(mesh, order=degree, **held)
    u, v = space.TnT()

    def stress(w):
        return E / (1 + NU) * (Sym(Grad(w)) + NU / (1 - 2 * NU) * Trace(Grad(w)) * Id(3))

    stiffness = BilinearForm(InnerProduct(stress(u), Sym(Grad(v))) * dx(bonus_intorder=2), symmetric=True)
    preconditioner = Preconditioner(stiffness, "bddc", inverse="sparsecholesky")
    stiffness.Assemble()
    face = "loaded" if force else "top"
    traction = CF(force) / Integrate(1, mesh.Boundaries(face), order=10) if force else CF((0, 0, -1))
    load, solution = LinearForm(traction * v * ds(face, bonus_intorder=4)).Assemble(), GridFunction(space)
    solution.vec.data = CGSolver(stiffness.mat, preconditioner.mat, tol=1e-9, maxiter=2000) * load.vec
    deviator = stress(solution) - Trace(stress(solution)) / 3 * Id(3)
    lattice = [(i / 12, j / 12) for i in range(13) for j in range(13 - i)]
    points = mesh.MapToAllElements({TRIG: IntegrationRule(lattice, [1] * len(lattice))}, mesh.Boundaries("peak"))
    return space.ndof, np.max(BoundaryFromVolumeCF(sqrt(1.5 * InnerProduct(deviator, deviator)))(points))


PROBLEMS = {
    "bracket": bracket,
    "shaft_in_tension": shaft((1000, 0, 0)),
    "shaft_in_bending": shaft((0, 0, 100)),
    "le10": le10,
    "le10_clamped": le10_clamped,
}

if __name__ == "__main__":
    with TaskManager():
        for name in sys.argv[1:] or PROBLEMS:
            for fineness, degree in ((1, 4), (1, 5), (0.75, 5)):
                unknowns, value = peak(*PROBLEMS[name](fineness), degree)
                print(f"{name}: size x {fineness}, degree {degree}, {unknowns:,} unknowns: {value:.6g}", flush=True)
