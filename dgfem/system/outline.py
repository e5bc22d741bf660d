"""What the host finds out about a body for its multigrid hierarchy, while the device assembles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from dgfem.fe.space import PieceSpace, Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.hinges import CONTRAST, parted_at_hinges
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.proportions import ClosePairs, Skin, clustered_share
from dgfem.system.constraints import NodeConstraints
from dgfem.system.problem import Body
from hybridsolve.facade.settings import DIRECT_METHODS
from hybridsolve.facade.threads import pool

SLENDER = 25.0
"""From this span over thickness on, a body's softest motions are bending."""
FEWEST_TURNING_VERTICES, MANY_CELLS = 100, 10_000
SHEET_STRETCH, SHEET_SHARE = 10.0, 0.25
LARGEST_CLUSTER, LEAST_STRETCH, MOST_PATCH_UNKNOWNS, UNKNOWNS_PER_STRETCH = 16, 4.0, 400, 22.0
"""A patch costs as the cube of its unknowns, so a larger one needs thinner cells to pay."""
BENDING_DIFFICULTY, SHEET_DIFFICULTY, HINGE_DIFFICULTY = 1.5, 2.0, 2.0


@dataclass(frozen=True)
class Walls:
    """Of a slender body."""

    across: Array
    """The projector on the wall's normal at each vertex of a stretched cell, and elsewhere zero."""
    length: float
    """About a quarter of a cell's size. Rotations times this are about as stiff as translations."""
    is_sheet: bool
    """Whether they are so thin beside their cells that aggregates would lock."""

    @classmethod
    def of(cls, mesh: Mesh, close: ClosePairs) -> "Walls | None":
        if len(mesh.points) < FEWEST_TURNING_VERTICES or (skin := Skin(mesh)).slenderness() < SLENDER:
            return None
        stretched, thin = (close.clusters(np.full(3, own)) for own in (LEAST_STRETCH, SHEET_STRETCH))
        sizes = np.ptp(mesh.geometry[:: 1 + len(mesh.cells) // 100], axis=1).max(axis=1)
        return cls(skin.across(stretched), float(np.median(sizes)) / 4, clustered_share(thin) > SHEET_SHARE)

    def on(self, piece: PieceSpace) -> "Walls":
        across = np.zeros((len(piece.mesh.points) + 1, *self.across.shape[1:]))  # the last takes the padding
        across[piece.mesh.cells] = self.across[piece.whole.mesh.cells[piece.cells]]
        return replace(self, across=across[:-1])


@dataclass(frozen=True)
class Outline:
    problem: Body
    spaces: list[Space]
    """The continuous ones, from the problem's degree down to 1, each of half the degree. They are parted at hinges."""
    parted_sides: Array
    clusters: Array | None
    """The first vertex of each one's cluster, if there are any."""
    walls: Walls | None

    @classmethod
    def of(cls, problem: Body) -> "Outline":
        space, (continuous, parted_sides) = problem.space, _parted(problem)
        spaces, mesh = [continuous], continuous.mesh
        while spaces[-1].degree > 1:
            spaces.append(replace(continuous, degree=spaces[-1].degree // 2))
        # A vertex shares its edges' and faces' nodes with others, and so has about twice its share in a patch.
        unknowns = 2 * continuous.node_count / len(mesh.points) * space.components * np.arange(LARGEST_CLUSTER + 1)
        stretches = (unknowns[unknowns <= MOST_PATCH_UNKNOWNS] / UNKNOWNS_PER_STRETCH).clip(min=LEAST_STRETCH)
        close, walls = ClosePairs(mesh, LEAST_STRETCH), None
        if not space.scalar and isinstance(space, PieceSpace):
            walls = Walls.of(space.whole.mesh, ClosePairs(space.whole.mesh, LEAST_STRETCH))
            walls = walls and walls.on(space)
        elif not space.scalar:
            walls = Walls.of(mesh, close)
        return cls(problem, spaces, parted_sides, close.clusters(stretches), walls)

    @cached_property
    def constraints(self) -> list[NodeConstraints | None]:
        """What the supports hold in each of `spaces` that is a coarse space."""
        space, conditions = self.problem.space, self.problem.supports.dirichlet
        return [NodeConstraints(own, conditions) if conditions and own is not space else None for own in self.spaces]

    @property
    def difficulty(self) -> float:
        """How many times dearer than on a compact body of even cells a solve will be."""
        bending = (SHEET_DIFFICULTY if self.walls.is_sheet else BENDING_DIFFICULTY) if self.walls else 1.0
        hinges = HINGE_DIFFICULTY if self.parted_sides.size else 1.0
        return bending * hinges * (1 + clustered_share(self.clusters))


def outline_when_needed(problem: Body) -> Callable[[], Outline]:
    """That of a large mesh is begun at once. A small one may well be factored, and then needs none."""
    if len(problem.space.mesh.cells) < MANY_CELLS or problem.model.solver.method in DIRECT_METHODS:
        return cache(partial(Outline.of, problem))
    return pool().submit(_with_constraints, problem).result


def _with_constraints(problem: Body) -> Outline:
    outline = Outline.of(problem)
    _ = outline.constraints
    return outline


def _parted(problem: Body) -> tuple[Space, Array]:
    """Return the continuous space of the problem's degree, and the sides at which it may jump."""
    space, moduli, nowhere = problem.space, problem.materials.moduli, np.empty(0, np.int64)
    if space.continuous:
        return space, nowhere
    # Ranks must number their pieces alike, and an adapted mesh numbers its nodes by their ancestors.
    if moduli.max() > CONTRAST * moduli.min() and not (isinstance(space, PieceSpace) or space.mesh.nesting):
        held = np.concatenate([nowhere, *(own.vertices for own in problem.supports.dirichlet)])
        if parted := parted_at_hinges(space.mesh, moduli[problem.materials.index], held):
            return replace(space.continuous_space, mesh=parted[0]), parted[1]
    return space.continuous_space, nowhere
