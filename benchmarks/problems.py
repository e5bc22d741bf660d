"""The cases that the benchmarks share. Cells are numbered at random."""

from pathlib import Path

INCLUSION = Path(__file__).parents[1] / "cases" / "inclusion.yaml"
SMALL, LARGE, LARGEST = [390, 160], [1560, 640], [4416, 1812]
"""The annulus's cells for half a million, 8 million and 64 million unknowns."""
BRACKET = Path(__file__).with_name("bracket.msh")
BRACKET_SIZE = 0.0735
"""This edge length gives about a million unknowns at degree 2."""


def annulus(cells):
    return {
        "mesh": {"shape": "annulus", "radii": [5, 200], "cells": cells, "shuffle": True},
        "model": "plane_strain",
        "discretization": {"degree": 1, "penalty": 1000},
        "materials": [{"E": 1, "nu": 0.25}],
        "supports": [{"boundary": "inner", "displacement": [0, 0]}],
        "loads": [{"body_force": [0, -1]}],
    }


def bracket():
    """A block with a hole, held at one end, under its own weight. Gmsh meshes it on the first call."""
    if not BRACKET.exists():
        _mesh_bracket()
    return {
        "mesh": {"file": str(BRACKET), "shuffle": True},
        "discretization": {"degree": 2},
        "materials": [{"E": 1, "nu": 0.3}],
        "supports": [{"boundary": "wall", "displacement": [0, 0, 0]}],
        "loads": [{"body_force": [0, 0, -1]}],
    }


def _mesh_bracket():
    import gmsh

    gmsh.initialize()
    shapes = gmsh.model.occ
    shapes.cut([(3, shapes.addBox(0, 0, 0, 2, 1.5, 1))], [(3, shapes.addCylinder(1.2, 0.75, 0, 0, 0, 1, 0.3))])
    shapes.synchronize()
    wall = gmsh.model.getEntitiesInBoundingBox(-0.01, -1, -1, 0.01, 2, 2, 2)
    gmsh.model.addPhysicalGroup(2, [tag for _, tag in wall], name="wall")
    gmsh.model.addPhysicalGroup(3, [1], name="block")
    for option, value in {"General.Terminal": 0, "Mesh.MeshSizeMax": BRACKET_SIZE, "Mesh.Binary": 1}.items():
        gmsh.option.setNumber(option, value)
    gmsh.model.mesh.generate(3)
    gmsh.write(str(BRACKET))
    gmsh.finalize()
