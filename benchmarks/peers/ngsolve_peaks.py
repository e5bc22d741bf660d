"""Converged results from NGSolve, for the problems of accuracy.py that have no published value.

usage: ngsolve_peaks.py [PROBLEM ...]
Each is solved at rising degrees on two meshes, whose cells follow the exact faces to the same degree.
"""
import sys
from functools import partial
from pathlib import Path

import numpy as np
from netgen import occ
from netgen.geom2d import SplineGeometry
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


def shaft(harmonic, force, fineness, degree):
    """The section of meshes/stepped_shaft.step, with y as the radius. Around the axis, the displacement is one cosine."""
    outline = occ.WorkPlane().LineTo(100, 0).LineTo(100, 10, "loaded").LineTo(42, 10).Direction(-1, 0).Arc(2, -90)
    section = outline.LineTo(40, 15).LineTo(0, 15).LineTo(0, 0, "held").Face()
    fillet = section.edges.Nearest((40.6, 10.6, 0))
    fillet.name, fillet.maxh = "peak", 0.3 * fineness
    mesh = Mesh(occ.OCCGeometry(section, dim=2).GenerateMesh(maxh=1.5 * fineness))
    mesh.Curve(degree)
    space = FESpace([H1(mesh, order=degree, dirichlet="held")] * 3)

    def strain(along, out, around):
        twist = (grad(around) - CF((0, around / y)) - harmonic * CF((along, out)) / y) / 2
        shear, hoop = (grad(along)[1] + grad(out)[0]) / 2, (out + harmonic * around) / y
        return CF((grad(along)[0], shear, twist[0], shear, grad(out)[1], twist[1], twist[0], twist[1], hoop), dims=(3, 3))

    (u, v), solution = space.TnT(), GridFunction(space)
    stiffness = BilinearForm(InnerProduct(stress(strain(*u)), strain(*v)) * y * dx(bonus_intorder=4)).Assemble()
    work = v[1] - v[2] if harmonic else v[0]
    load = LinearForm(force / (np.pi * 10**2) * work * y * ds("loaded", bonus_intorder=2)).Assemble()
    solution.vec.data = stiffness.mat.Inverse(space.FreeDofs(), "sparsecholesky") * load.vec
    at_crest = CF((1, 1, 0, 1, 1, 0, 0, 0, 1), dims=(3, 3))  # the shear around the axis goes with the sine
    crest = CF(tuple(strain(*solution.components)[i] * at_crest[i] for i in range(9)), dims=(3, 3))
    lattice = IntegrationRule([(i / 40,) for i in range(41)], [1] * 41)
    return space.ndof, largest(stress(crest), mesh.MapToAllElements({SEGM: lattice}, mesh.Boundaries("peak")))


def stress(strain):
    return E / (1 + NU) * (strain + NU / (1 - 2 * NU) * Trace(strain) * Id(3))


def largest(tensor, points):
    deviator = tensor - Trace(tensor) / 3 * Id(3)
    return np.max(BoundaryFromVolumeCF(sqrt(1.5 * InnerProduct(deviator, deviator)))(points))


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


def solid(problem, fineness, degree):
    shape, size, held, force = problem(fineness)
    mesh = Mesh(occ.OCCGeometry(shape).GenerateMesh(maxh=size, curvaturesafety=1.5, grading=0.5))
    mesh.Curve(degree)
    space = VectorH1(mesh, order=degree, **held)
    u, v = space.TnT()
    stiffness = BilinearForm(InnerProduct(stress(Sym(Grad(u))), Sym(Grad(v))) * dx(bonus_intorder=2), symmetric=True)
    preconditioner = Preconditioner(stiffness, "bddc", inverse="sparsecholesky")
    stiffness.Assemble()
    face = "loaded" if force else "top"
    traction = CF(force) / Integrate(1, mesh.Boundaries(face), order=10) if force else CF((0, 0, -1))
    load, solution = LinearForm(traction * v * ds(face, bonus_intorder=4)).Assemble(), GridFunction(space)
    solution.vec.data = CGSolver(stiffness.mat, preconditioner.mat, tol=1e-9, maxiter=2000) * load.vec
    lattice = [(i / 12, j / 12) for i in range(13) for j in range(13 - i)]
    points = mesh.MapToAllElements({TRIG: IntegrationRule(lattice, [1] * len(lattice))}, mesh.Boundaries("peak"))
    return space.ndof, largest(stress(Sym(Grad(solution))), points)


def polygon(corners, names, fineness):
    """The cells shrink geometrically towards every corner."""
    outline = SplineGeometry()
    points = [outline.AppendPoint(*corner, hpref=1) for corner in corners]
    for start, end, name in zip(points, points[1:] + points[:1], names):
        outline.Append(["line", start, end], bc=name)
    mesh = Mesh(outline.GenerateMesh(maxh=fineness * np.ptp(corners) / 30))
    mesh.RefineHP(8, 0.2)
    return mesh


def cook(fineness, degree):
    """The length of the displacement in the middle of the loaded edge, in plane stress."""
    mesh, nu = polygon([(0, 0), (48, 44), (48, 60), (0, 44)], ["free", "loaded", "free", "held"], fineness), 1 / 3
    space = VectorH1(mesh, order=degree, dirichlet="held")
    (u, v), solution = space.TnT(), GridFunction(space)
    energy = InnerProduct(Sym(Grad(u)), Sym(Grad(v))) / (1 + nu) + nu / (1 - nu**2) * div(u) * div(v)
    stiffness, load = BilinearForm(energy * dx).Assemble(), LinearForm(0.0625 * v[1] * ds("loaded")).Assemble()
    solution.vec.data = stiffness.mat.Inverse(space.FreeDofs(), "sparsecholesky") * load.vec
    return space.ndof, np.hypot(*solution(mesh(48 - 1e-9, 52)))


def t4(fineness, degree):
    """The temperature at E, solved as its drop from the hot edge's 100."""
    mesh = polygon([(0, 0), (0.6, 0), (0.6, 1), (0, 1)], ["hot", "cooled", "cooled", "insulated"], fineness)
    space = H1(mesh, order=degree, dirichlet="hot")
    (u, v), drop = space.TnT(), GridFunction(space)
    matrix = BilinearForm(52 * grad(u) * grad(v) * dx + 750 * u * v * ds("cooled")).Assemble()
    load = LinearForm(750 * 100 * v * ds("cooled")).Assemble()
    drop.vec.data = matrix.mat.Inverse(space.FreeDofs(), "sparsecholesky") * load.vec
    return space.ndof, 100 - drop(mesh(0.6 - 1e-12, 0.2))


PROBLEMS = {
    "cook": cook,
    "t4": t4,
    "bracket": partial(solid, bracket),
    "shaft_in_tension": partial(shaft, 0, 1000),
    "shaft_in_bending": partial(shaft, 1, 100),
    "le10": partial(solid, le10),
    "le10_clamped": partial(solid, le10_clamped),
}

if __name__ == "__main__":
    with TaskManager():
        for name in sys.argv[1:] or PROBLEMS:
            for fineness, degree in ((1, 4), (1, 5), (0.75, 5)):
                unknowns, value = PROBLEMS[name](fineness, degree)
                print(f"{name}: size x {fineness}, degree {degree}, {unknowns:,} unknowns: {value:.7g}", flush=True)
