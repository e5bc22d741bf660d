"""What the host finds out about a body for its multigrid hierarchy, while the device assembles."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.space import PieceSpace, Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.hinges import CONTRAST, parted_at_hinges
from dgfem.mesh.proportions import Skin, close_vertices
from dgfem.system.constraints import NodeConstraints
from dgfem.system.problem import Body

SLENDER = 25.0
"""From this span over thickness on, a body's softest motions are bending."""
BENDING_DIFFICULTY, SHEET_DIFFICULTY, HINGE_DIFFICULTY = 1.5, 2.0, 2.0
SHEET_STRETCH, SHEET_SHARE = 10.0, 0.25
LARGEST_CLUSTER, LEAST_STRETCH, MOST_PATCH_UNKNOWNS, UNKNOWNS_PER_STRETCH = 16, 4.0, 400, 22.0
"""A patch costs as the cube of its unknowns, so a larger one needs thinner cells to pay."""


@dataclass(frozen=True)
class Outline:
    spaces: list[Space]
    """The continuous ones, from the problem's degree down to 1, each of half the degree. They are parted at hinges."""
    constraints: list[NodeConstraints | None]
    """What the supports hold in each of those that is a coarse space."""
    parted_sides: Array
    clusters: Array
    """The first vertex of each one's cluster."""
    across: Array | None = None
    """If the body is slender, the projector on its wall's normal at each vertex of a cluster, and elsewhere zero."""
    is_sheet: bool = False
    """Whether it is so thin beside its cells that aggregates would lock."""

    @classmethod
    def of(cls, problem: Body) -> "Outline":
        space, materials, parted_sides = problem.space, problem.materials, np.empty(0, np.int64)
        continuous, mesh = space if space.continuous else space.continuous_space, space.mesh
        is_whole = not isinstance(space, PieceSpace)  # ranks must number their pieces alike
        if (
            is_whole
            and not (space.continuous or mesh.nesting)
            and materials.moduli.max() > CONTRAST * materials.moduli.min()
        ):
            held = np.concatenate([np.empty(0, np.int64), *(own.vertices for own in problem.supports.dirichlet)])
            if parted := parted_at_hinges(mesh, materials.moduli[materials.index], held):
                continuous, (mesh, parted_sides) = replace(continuous, mesh=parted[0]), parted
        spaces, conditions = [continuous], problem.supports.dirichlet
        while spaces[-1].degree > 1:
            spaces.append(replace(continuous, degree=spaces[-1].degree // 2))
        constraints = [NodeConstraints(own, conditions) if conditions and own is not space else None for own in spaces]
        if not is_whole:
            return cls(spaces, constraints, parted_sides, np.arange(len(mesh.points)))
        # A vertex shares its edges' and faces' nodes with others, and so has about twice its share in a patch.
        unknowns = 2 * continuous.node_count / len(mesh.points) * space.components * np.arange(LARGEST_CLUSTER + 1)
        stretches = (unknowns[unknowns <= MOST_PATCH_UNKNOWNS] / UNKNOWNS_PER_STRETCH).clip(min=LEAST_STRETCH)
        outline = cls(spaces, constraints, parted_sides, close_vertices(mesh, stretches))
        if space.scalar or (skin := Skin(mesh)).slenderness() < SLENDER:
            return outline
        across = skin.across(is_clustered(outline.clusters))
        is_sheet = is_clustered(close_vertices(mesh, np.full(3, SHEET_STRETCH))).mean() > SHEET_SHARE
        return replace(outline, across=across, is_sheet=bool(is_sheet))

    @property
    def difficulty(self) -> float:
        """How many times dearer than on a compact body of even cells a solve will be."""
        bending = 1.0 if self.across is None else SHEET_DIFFICULTY if self.is_sheet else BENDING_DIFFICULTY
        return (
            bending
            * (HINGE_DIFFICULTY if self.parted_sides.size else 1.0)
            * float(1 + is_clustered(self.clusters).mean())
        )


def is_clustered(firsts: Array) -> Array:
    return np.bincount(firsts)[firsts] > 1
