"""The stiffness times a displacement, without the rounding errors that large rigid motions cause.

An assembled matrix resists rigid motion by its rounding errors. Where cells move far more than they strain, as in a
slender body, those false springs rival the true stiffness. But their force is known: it is the matrix times the
local rigid motion, in twice the working precision. Less that force, only the strain's own rounding errors are left.
"""

from dataclasses import replace

import numpy as np

from dgfem.fe.pointwise import Nodal
from dgfem.mesh.cell_types import Array
from dgfem.system.offset import strain_free_motions
from dgfem.system.stiffness import Stiffness, StiffnessAndMass
from hybridsolve.facade.backend import download
from hybridsolve.facade.eigen import Pencil
from hybridsolve.facade.matrices import base_of
from hybridsolve.facade.solvers import EPSILON

RIGID_ROUNDING = 1e-9
"""This share of the matrix's rounding is kept as a floor, under which a mode is a rigid motion."""


class AccurateStiffness:
    """Takes and gives host vectors. It keeps a second matrix, which has no supports, on the system's device."""

    def __init__(self, system: Stiffness) -> None:
        self._system, self._space = system, (space := system.problem.space)
        self._matrix, self._zero = system.unsupported_matrix(), system.backend.zeros(system.matrix.shape[0])
        # However stiff a spring is, its rounding only moves its far end by a unit in the last place.
        rounded = self._matrix if system.problem.springs() else base_of(system.matrix)
        self._row_sums = np.abs(space.by_cell(download(rounded.row_sums)))

        points = space.node_points() - space.bounds.mean(axis=0)
        modes = strain_free_motions(space, points)
        self._false_forces = np.stack([self._product(mode.ravel()) for mode in np.moveaxis(modes, 2, 0)], axis=2)

        real, nodes = (space.uniform.cell_nodes >= 0)[..., None], replace(space, scalar=False).by_cell(points)
        centres = nodes.mean(axis=1, where=real)
        local = strain_free_motions(space, nodes - centres[:, None]) * real[..., None]
        self._local_modes = local = local.reshape(len(centres), space.uniform.block_order, -1)
        self._fit = np.linalg.solve(local.mT @ local, local.mT)
        self._turns = strain_free_motions(space, centres)[..., space.components :]

    def internal_forces(
        self, displacement: Array, prescribed: list[Array] | None = None, imposed: Array | None = None
    ) -> tuple[Array, list[Array], Array]:
        """Return the (node, component) forces that hold a displacement, weak supports included; for each batch of
        those the (side, point, component) forces that it exerts; and the pressures' multipliers, if there are any.

        `prescribed` are the batches' values and `imposed` is the pressures' g, if they are not zero.
        """
        space, by_cell = self._space, self._space.by_cell(displacement)
        motions = self._local_motions(by_cell)
        if self._turns.size:  # from each cell's centre to the body's
            motions[:, : space.components] -= np.einsum("cam,cm->ca", self._turns, motions[:, space.components :])
        nodal = self._product(displacement) - np.einsum("nam,nm->na", self._false_forces, motions[space.holders])
        form, u = self._system.form, Nodal.of(self._system.backend, space, displacement)
        prescribed = prescribed or [np.zeros(held.prescribed.shape) for held in form.weakly_held]
        if terms := [term.given(u=u) for term in (*form.held_at(prescribed), *form.preload)]:
            nodal += download(self._system.vector(terms)).reshape(nodal.shape)
        exerted = form.exerted(displacement, prescribed)
        if floating := self._system.floating:
            exerted = floating.released(exerted, free_motions := floating.motions(exerted))
            nodal += floating.nodal_forces(free_motions)
        if not (pressures := self._system.pressures):
            return nodal, exerted, np.empty(0)
        multipliers = pressures.multipliers(displacement, imposed)
        return (
            nodal + pressures.forces(multipliers),
            pressures.with_exerted(exerted, multipliers),
            download(multipliers),
        )

    def project(self, nodal: Array) -> Array:
        """Return (node, component) forces as a vector, without the directions that are held strongly."""
        free, kept = self._system.free, nodal.copy()
        kept[free.nodes] = (free.projectors @ nodal[free.nodes, :, None])[..., 0]
        return kept.ravel()

    def rounding(self, displacement: Array) -> float:
        """Bound what rounding still does to u^T K u: the errors of the strain's forces work on the whole motion."""
        motion = self._deformation(displacement) * self._space.by_cell(displacement)
        return EPSILON * float(np.vdot(self._row_sums, np.abs(motion)))

    def stress_noise(self, displacement: Array, moduli: Array) -> float:
        """Return what rounding the displacement itself does to the stress, over the largest stress."""
        space = self._space
        scales = moduli / np.ptp(space.mesh.geometry, axis=1).max(axis=1)
        moved, strained = (
            (scales * np.abs(part).max(axis=(1, 2))).max()
            for part in (space.by_cell(displacement), self._deformation(displacement))
        )
        return float(EPSILON * space.degree**2 * moved / (strained or EPSILON * moved)) if moved else 0.0

    def _local_motions(self, by_cell: Array) -> Array:
        return np.einsum("cmu,cu->cm", self._fit, by_cell.reshape(len(by_cell), -1))

    def _deformation(self, displacement: Array) -> Array:
        by_cell = self._space.by_cell(displacement)
        return by_cell - np.einsum("cum,cm->cu", self._local_modes, self._local_motions(by_cell)).reshape(by_cell.shape)

    def _product(self, vector: Array) -> Array:
        backend = self._system.backend
        image = self._matrix.compensated_residual(self._zero, backend.upload(vector), backend.empty(vector.size))
        return -download(image).reshape(-1, self._space.components)


class AccuratePencil(Pencil):
    """An eigenproblem whose stiffness is applied accurately, one column at a time."""

    def __init__(self, system: Stiffness, rounded: Pencil) -> None:
        super().__init__(rounded.stiffness, rounded.mass, rounded.rank, rounded.zero_modes)
        self._accurate, self.product = AccurateStiffness(system), self
        self._components = system.problem.space.components
        self._spun = system.spun if isinstance(system, StiffnessAndMass) else None
        self._held_stiffness = download(self.stiffness.row_sums).mean()

    def apply(self, x: Array, out: Array) -> Array:
        images = np.zeros(x.shape)
        for column, image in zip(download(x).T, images.T, strict=True):
            if column.any():
                free = self._accurate.project(column.reshape(-1, self._components))
                image[:] = self._accurate.project(self._accurate.internal_forces(free)[0])
                image += self._held_stiffness * (column - free)
        out[...] = self.backend.upload(images)
        return self._spun.add_product(1.0, x, out) if self._spun else out

    def rounding(self, vectors: Array, masses: Array) -> Array:
        strained = np.array([self._accurate.rounding(column) for column in download(vectors).T])
        return strained / masses + RIGID_ROUNDING * super().rounding(vectors, masses)
