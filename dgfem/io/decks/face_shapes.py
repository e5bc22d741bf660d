"""The shape functions on the faces of a deck's elements, for ties, couplings and pressures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dgfem.fe.quadrature import cell_rule, facet_rule
from dgfem.io.decks.deck import FACES_PER_ELEMENT, Deck
from dgfem.io.meshes.formats.abaqus_elements import FACES
from dgfem.io.meshes.listing import joined, split_by
from dgfem.mesh.cell_types import CELL_TYPES, QUAD, TRIANGLE, Array, lagrange_basis, serendipity_shares

RULE_DEGREE, NEWTON_STEPS = 7, 8


@dataclass(frozen=True, eq=False)
class FaceShapes:
    """Faces of one kind: their (face, node) rows, corners first, and their `places` among those asked for."""

    rows: Array
    corners: int
    places: Array
    inside: Array
    """(face, 3): a point in each one's element."""

    @classmethod
    def each_of(cls, deck: Deck, faces: Array) -> Iterator["FaceShapes"]:
        for index, places, nodes in deck.by_block(faces // FACES_PER_ELEMENT):
            cell_type = CELL_TYPES[deck.listing.blocks[index].shape]
            middles = {frozenset(edge): k for k, edge in enumerate(cell_type.edges, len(cell_type.corners))}
            for face, own in split_by(faces[places] % FACES_PER_ELEMENT).items():
                ring = list(dict.fromkeys(FACES[cell_type.name][face]))
                edges = [frozenset(pair) for pair in zip(ring, ring[1:] + ring[:1], strict=True)]
                local = ring + [middles[edge] for edge in dict.fromkeys(edges) if middles[edge] < nodes.shape[1]]
                yield cls(nodes[own][:, local], len(ring), places[own], deck.listing.points[nodes[own]].mean(axis=1))

    def basis(self, parameters: Array) -> tuple[Array, Array]:
        """Return the (..., node) values and (..., node, parameter) gradients."""
        degree = 1 + (self.rows.shape[1] > self.corners)
        if self.corners == 2:
            values, gradients = lagrange_basis(TRIANGLE, degree, parameters * [1, 0])
            return values[..., [0, 1, 3][: degree + 1]], gradients[..., [0, 1, 3][: degree + 1], :1]
        values, gradients = lagrange_basis(TRIANGLE if self.corners == 3 else QUAD, degree, parameters)
        shares = serendipity_shares(QUAD) if self.rows.shape[1] == 8 else np.eye(values.shape[-1])
        return values @ shares, shares.T @ gradients

    def quadrature(self, points: Array) -> tuple[Array, Array, Array]:
        """Return the (point, node) values, the (face, point, 3) places, and the outward areas there."""
        if self.corners == 2:
            blends, weights = facet_rule(2, RULE_DEGREE)
            parameters = blends[:, 1:]
        else:
            parameters, weights = cell_rule(TRIANGLE if self.corners == 3 else QUAD, RULE_DEGREE)
        (values, gradients), nodes = self.basis(parameters), points[self.rows]
        tangents, places = np.einsum("pnk,fna->kfpa", gradients, nodes), values @ nodes
        areas = np.cross(tangents[0], tangents[1] if self.corners > 2 else [0, 0, 1]) * weights[:, None]
        senses = np.sign(((places - self.inside[:, None]) * areas).sum(axis=(1, 2)))
        return values, places, areas * senses[:, None, None]

    def closest(self, points: Array, faces: Array, targets: Array) -> Array:
        """Return the (target, node) values at the point of each one's face that is closest to it."""
        nodes, count = points[self.rows[faces]] - targets[:, None], 1 + (self.corners > 2)
        parameters = np.full((len(faces), count), 1 / 3 if self.corners == 3 else 1 / 2)
        for _ in range(NEWTON_STEPS):
            values, gradients = self.basis(parameters)
            tangents = gradients.mT @ nodes
            metric = tangents @ tangents.mT
            metric += (1e-14 * np.trace(metric, axis1=1, axis2=2) + 1e-300)[:, None, None] * np.eye(count)
            steps = np.linalg.solve(metric, tangents @ (values[:, None] @ nodes).mT)[..., 0]
            parameters = (parameters - steps).clip(-0.5, 1.5)
        parameters = parameters.clip(0, 1)
        if self.corners == 3:
            parameters /= parameters.sum(axis=1, keepdims=True).clip(min=1)
        return self.basis(parameters)[0]


def face_nodes(deck: Deck, faces: Array) -> Array:
    return np.unique(joined([shapes.rows.ravel() for shapes in FaceShapes.each_of(deck, faces)]))
