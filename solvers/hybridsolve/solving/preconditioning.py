"""Setting up the preconditioner that the settings name, here or in PETSc."""

from functools import partial

import numpy as np

from hybridsolve.distributed.petsc import MakeScaling, PetscOnWhole
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.condensed import Condensed, base_of
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.updated import Updated
from hybridsolve.preconditioners.aggregation import galerkin_product
from hybridsolve.preconditioners.ainv import ApproximateInverse
from hybridsolve.preconditioners.distributed import RankPatches
from hybridsolve.preconditioners.ilut import IncompleteLU
from hybridsolve.preconditioners.jacobi import Identity, Jacobi, block_jacobi
from hybridsolve.preconditioners.multigrid import CoarseSpace, bending_cycle, multigrid
from hybridsolve.preconditioners.pyamg_cycle import pyamg_cycle, smoothed_aggregation
from hybridsolve.preconditioners.releasing import Releasing
from hybridsolve.settings import Settings
from hybridsolve.solving.structure import Structure


def preconditioner(
    matrix: BlockMatrix, settings: Settings, structure: Structure, definite: bool, stiffening: float = 0.0
) -> Operator:
    """With `stiffening`, every level's diagonal is raised by that share, so the matrix may be semidefinite."""
    inverse = _of_base(base_of(matrix), settings, structure, definite, stiffening)
    is_cycle = settings.preconditioner in ("amg", "multilevel", "pyamg")
    if not (is_cycle and isinstance(matrix, Updated) and (matrix.update.weights < 0).any()):
        return inverse
    base = base_of(matrix).stiffened(stiffening) if stiffening else base_of(matrix)
    return Releasing(Updated(base, matrix.update), inverse, definite)


def _of_base(
    matrix: BlockMatrix, settings: Settings, structure: Structure, definite: bool, stiffening: float
) -> Operator:
    name = settings.preconditioner
    limits = settings.fill or 0, float(settings.drop or 0)
    if name == "none":
        return Identity()
    if stiffening:
        matrix, structure = matrix.stiffened(stiffening), structure.stiffened(matrix, stiffening)
    if name == "pyamg":
        hierarchy = structure.hierarchy or smoothed_aggregation(matrix, structure.near_null(), structure.symmetric)
        return pyamg_cycle(matrix.backend, hierarchy)
    if name == "jacobi":
        return Jacobi(matrix, definite, pointwise=True)
    if name == "ainv":
        return ApproximateInverse(matrix, definite, *limits)
    if name == "ilut":
        return IncompleteLU(matrix, definite, *limits, reorder=settings.ordering != "natural")
    groups = None if isinstance(matrix, MatrixFree) else RowGroups.of(matrix.pattern, structure.row_groups)
    single, stiff_rows = settings.precision == "mixed", structure.stiff_rows
    if name == "block_jacobi":
        return block_jacobi(matrix, definite, groups)
    if name == "amg" or not structure.coarse_spaces:
        return multigrid(matrix, definite, structure.near_null(), groups=groups, stiff_rows=stiff_rows(), single=single)
    spaces, near_null = structure.coarse_spaces()
    return multigrid(
        matrix,
        definite,
        near_null,
        spaces,
        lambda coarse, locks: (
            structure.coarse_solver(coarse, definite) if locks or structure.defeats_aggregation else None
        ),
        groups,
        stiff_rows(),
        single,
    )


def _galerkin(matrix: BlockMatrix, space: CoarseSpace) -> BlockMatrix:
    """A cell's block is split where the prolongation has one for each node."""
    if (size := space.prolongation.block[0]) != matrix.block[1]:
        matrix = BlockMatrix.from_scipy(matrix.backend, matrix.to_scipy(), (size, size))
    return galerkin_product(space.restriction, matrix, space.prolongation)


def _scaling(space: CoarseSpace) -> MakeScaling | None:
    patches = space.patches()
    return partial(RankPatches, patches, np.arange(patches.columns)) if patches else None


def petsc_solver(
    matrix: BlockMatrix, settings: Settings, structure: Structure, progress: Progress | None
) -> PetscOnWhole:
    multilevel = structure.coarse_spaces if settings.preconditioner == "multilevel" else None
    spaces, near_null = multilevel() if multilevel else ([], structure.near_null())
    matrices, prolongations = [matrix], [space.prolongation for space in spaces]
    for space in spaces:
        given = None if isinstance(matrix, Condensed) else space.matrix  # that is the coarse matrix of its base
        matrices.append(given or _galerkin(matrices[-1], space))
    cycle = None
    if spaces and (last := spaces[-1]).bends:
        cycle = partial(bending_cycle, structure.coarse_solver if last.locks else None)
    return PetscOnWhole(
        matrices,
        prolongations,
        near_null,
        structure.row_groups,
        cycle,
        [_scaling(space) for space in spaces],
        settings,
        structure.symmetric,
        progress,
    )
