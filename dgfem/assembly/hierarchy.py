"""What the solvers need to know about an elasticity system: its coarse spaces and its low-energy modes."""

from dgfem.assembly.constraints import NodeConstraints
from dgfem.assembly.elimination import FreeDirections
from dgfem.assembly.rigid_motions import rigid_motions
from dgfem.assembly.system import System
from dgfem.mesh.cell_types import Array
from dgfem.spaces.space import Space
from dgfem.spaces.transfer import Embedding, raise_degree
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.solver import Structure

INCOMPRESSIBLE = 30.0
"""From this lambda / mu, which is nu = 0.484, motions that keep volume are low-energy modes too."""


def structure_of(system: System) -> Structure:
    lam, mu = system.problem.materials.lame.T
    return Structure(
        symmetric=system.problem.penalty.theta == -1,
        near_null=lambda: _free_rigid_motions(system.free),
        coarse_spaces=lambda: _coarse_spaces(system),
        defeats_aggregation=bool((lam > INCOMPRESSIBLE * mu).any()),
    )


def _coarse_spaces(system: System) -> tuple[list[CoarseSpace], Array]:
    """Return the continuous spaces below the system's, of its own degree and then of degree 1.

    They leave out all that is held, weakly or strongly. Then no penalty term reaches them, however large.
    """
    backend, space = system.backend, system.problem.space
    spaces, matrix, free = [], system.matrix, system.free
    if not space.continuous:
        space, constraints = system.continuous
        embedding, finer, free = Embedding(backend, space), free, FreeDirections(backend, space, constraints)
        matrix = free.constrain(embedding.sum_blocks(system.cell_blocks))
        # More simplices than boxes meet at a vertex, so their jumps take a second sweep to even out.
        sweeps = 2 if any(cell_type.is_simplex for cell_type in space.mesh.cell_types) else 1
        spaces.append(CoarseSpace(finer.constrain(embedding.matrix(), free), matrix, sweeps))
    if space.degree > 1:
        linear = Space(space.mesh, 1, continuous=True)
        finer, free = free, FreeDirections(backend, linear, NodeConstraints(linear, system.problem.supports))
        prolongation = finer.constrain(raise_degree(backend, linear, space), free)
        spaces.append(CoarseSpace(prolongation, free.constrain(prolongation.transposed() @ (matrix @ prolongation))))
    return spaces, _free_rigid_motions(free)


def _free_rigid_motions(free: FreeDirections) -> Array:
    return free.project(rigid_motions(free.backend, free.space.node_points()))
