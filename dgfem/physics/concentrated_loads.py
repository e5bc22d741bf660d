"""Forces on vertices and along edges. The cells that meet there take equal shares."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.quadrature import facet_rule
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.mesh.mapping import differentiate, interpolate
from dgfem.mesh.mesh import Mesh, Places
from dgfem.mesh.partition import Piece
from dgfem.physics.resultants import resultant
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.matrices import add_rows

EDGE_DEGREE = 9


@dataclass(frozen=True, eq=False)
class Concentrated:
    """(k, axis) `forces` at `reference` points of `cells`, which lie at `points`."""

    places: Places
    cells: Array
    reference: Array
    points: Array
    forces: Array

    @classmethod
    def of(cls, mesh: Mesh, places: Places, force: Array) -> "Concentrated":
        """Share a force out equally among the vertices, or else evenly along the edges."""
        on_edges, keys = bool(places.edges.size), np.array([len(mesh.points), 1])
        blends, weights = facet_rule(2, EDGE_DEGREE) if on_edges else (np.array([[1.0, 0.0]]), np.ones(1))
        wanted = places.edges if on_edges else np.column_stack([places.vertices] * 2)
        near, found = np.flatnonzero(np.isin(mesh.cells, wanted).any(axis=1)), []
        for cell_type, rows in mesh.by_type(near):
            corners = np.array(cell_type.corners, float)
            for ends in np.array(cell_type.edges if on_edges else [(k, k) for k in range(len(corners))]):
                own = np.sort(mesh.cells[near[rows]][:, ends], axis=1) @ keys
                cells, own = (array[np.isin(own, wanted @ keys)] for array in (near[rows], own))
                values, gradients = lagrange_basis(cell_type, mesh.order, reference := blends @ corners[ends])
                nodes, tangent = mesh.nodes_of(cell_type, cells), corners[ends[1]] - corners[ends[0]]
                lengths = np.linalg.norm(differentiate(gradients, nodes) @ tangent, axis=2) if on_edges else 1.0
                shares = np.broadcast_to(lengths * weights, (len(cells), len(weights)))
                points = interpolate(values, nodes).reshape(-1, mesh.dimension)
                columns = cells.repeat(len(weights)), own.repeat(len(weights)), shares.ravel()
                found.append((*columns, np.tile(reference, (len(cells), 1)), points))
        cells, own, shares, reference, points = map(np.concatenate, zip(*found, strict=True))
        _, which, counts = np.unique(own, return_inverse=True, return_counts=True)
        shares = shares / counts[which]
        return cls(places, cells, reference, points, np.outer(shares / shares.sum(), force))

    def on(self, piece: Piece) -> "Concentrated":
        kept = np.isin(self.cells, piece.cells)
        arrays = {name: getattr(self, name)[kept] for name in ("reference", "points", "forces")}
        return replace(self, cells=piece.cells_among(self.cells), **arrays)

    def add_to_vector(self, backend: Backend, vector: Array, space: Space) -> None:
        """`vector` is of the discontinuous space."""
        apart = replace(space, continuous=False)
        for cell_type, rows in space.mesh.by_type(self.cells):
            values = lagrange_basis(cell_type, space.degree_of(self.cells[rows[0]]), self.reference[rows])[0]
            nodes = apart.nodes_of(self.cells[rows])[:, : values.shape[1]]
            shares = (values[..., None] * self.forces[rows, None]).reshape(-1, space.components)
            add_rows(backend, vector.reshape(-1, space.components), nodes.ravel(), shares)

    def resultant(self, counted: Array | None) -> Array:
        return resultant(self.points, self.forces if counted is None else self.forces * counted[self.cells, None])
