"""The cells to draw, and those of their faces and edges that can be seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.mesh.topology import row_keys
from dgfem.pictures.pieces import Pieces, facets_of

GRAIN = 2.0**-30
"""Corners this close are one vertex."""
VISIBLE_GAP = 2e-3
COINCIDING = 0.01
"""Of a piece's size."""
SHARP = np.cos(np.radians(40))
SMALLEST_VISIBLE = 1 / 200
"""Faces of this width, about five pixels, still show their edges."""
TRIANGLES, MOST_TRIANGLES, MOST_STEPS = 100_000, 2_000_000, 16


@dataclass(frozen=True)
class Frame:
    """A model's bounding box. Pictures are drawn with it centred and its diagonal 1, for GL has single precision."""

    low: Array
    high: Array

    @classmethod
    def around(cls, points: Array) -> "Frame":
        return cls(points.min(axis=0), points.max(axis=0))

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.high - self.low))

    def place(self, points: Array) -> Array:
        return (points - (self.low + self.high) / 2) / self.size


@dataclass(frozen=True, eq=False)
class Body:
    """Cells that each have their own points. Arrays are over those points, and lengths are in the frame's units."""

    frame: Frame
    points: Array
    cells: list[Pieces]
    region: Array
    shift: Array
    """The displacement as it is drawn."""
    values: Array
    """(point, component): what the colours show."""
    zoom: float = 1.0
    is_adapted: bool = False
    """Whether small cells may hang on large ones."""

    @property
    def dimension(self) -> int:
        return self.cells[0].shape.dimension

    @cached_property
    def faces(self) -> list[Pieces]:
        """The cells in 2D. In 3D, the outside, and the faces that a crack or a jump opens."""
        if self.dimension == 2:
            return self.cells
        return [faces for facets in facets_of(self.cells) if len((faces := self._exposed(facets)).nodes)]

    @cached_property
    def areas(self) -> Array:
        """Each face's outward normal, as long as its area."""
        corners = [self.points[faces.corners] for faces in self.faces]
        return np.vstack([np.cross(at[:, 2] - at[:, 0], at[:, -1] - at[:, 1]) / 2 for at in corners])

    @cached_property
    def edges(self) -> Pieces:
        """Those of every face, so that each appears once for either side of a jump."""
        return facets_of(self.faces)[0]

    @cached_property
    def outline(self) -> Pieces:
        """The edges on a rim, on a sharp bend, or between regions."""
        twins = self._twins(self.edges)
        twins = np.c_[twins, self._hanging(self.edges, twins)[0]]
        first, second = self.areas[self._face_of_edge[twins]]
        flat = np.vecdot(first, second) > SHARP * np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        alike = np.equal(*self.region[self.edges.nodes[twins, 0]])
        return self.edges.where(_all_but(twins[:, flat & alike], len(self.edges.nodes)))

    @cached_property
    def shows_edges(self) -> bool:
        """Whether half of the surface is in faces wide enough to tell apart."""
        areas = np.linalg.norm(self.areas, axis=1)
        lengths = np.linalg.norm(np.subtract(*self.points[self.edges.corners.T]), axis=1)
        widths = 4 * areas / np.bincount(self._face_of_edge, lengths)
        return bool(areas[self.zoom * widths >= SMALLEST_VISIBLE].sum() >= areas.sum() / 2)

    @cached_property
    def steps(self) -> int:
        """How many segments stand for an edge: more where faces are few, and if possible enough to meet each node."""
        triangles, degree = 2 * len(self.areas), self.cells[0].degree
        fewest = degree if triangles * degree**2 <= MOST_TRIANGLES else 1
        return max(fewest, min(int((TRIANGLES / triangles) ** 0.5), MOST_STEPS) // degree * degree)

    @cached_property
    def _face_of_edge(self) -> Array:
        counts = np.concatenate([np.full(len(faces.nodes), len(faces.shape.facets)) for faces in self.faces])
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def _vertices(self) -> Array:
        """The vertex number of each point that is a cell's corner."""
        corners = np.concatenate([cells.corners.ravel() for cells in self.cells])
        keys = row_keys(np.rint((self.points[corners] + 1) / GRAIN).astype(np.int64))
        numbers = np.zeros(len(self.points), np.int64)
        numbers[corners] = np.unique(keys, return_inverse=True)[1]
        return numbers

    def _exposed(self, facets: Pieces) -> Pieces:
        twins = self._twins(facets)
        motion = sum(self.shift[corner] for corner in facets.corners.T) / facets.corners.shape[1]
        hanging, jumps = self._hanging(facets, twins)
        gaps = np.linalg.norm(np.r_[motion[twins[0]] - motion[twins[1]], jumps], axis=1)
        return facets.where(_all_but(np.c_[twins, hanging][:, gaps < VISIBLE_GAP], len(facets.nodes)))

    def _hanging(self, pieces: Pieces, twins: Array) -> tuple[Array, Array]:
        """Return the (2, pair) numbers of pieces that are a half or a quarter of another, and the jumps in shift."""
        if not self.is_adapted or not (single := np.flatnonzero(_all_but(twins, len(pieces.nodes)))).size:
            return twins[:, :0], self.shift[:0]
        shape, nodes = pieces.shape, pieces.nodes[single]
        middles = np.vstack([shape.centre, (shape.centre + np.array(shape.corners)) / 2, shape.centre])
        basis = lagrange_basis(shape, pieces.degree, middles[: 1 + 2**shape.dimension])[0]
        points, shifts = (basis @ array[nodes] for array in (self.points, self.shift))
        distances, small = scipy.spatial.KDTree(points[:, 0]).query(points[:, 1:], [1, 2])
        # The middle quarter of a triangle has the triangle's own centre.
        is_itself = small[..., 0] == np.arange(len(single))[:, None]
        distances, small = (np.where(is_itself, own[..., 1], own[..., 0]) for own in (distances, small))
        is_near = distances < COINCIDING * np.linalg.norm(points[:, 1] - points[:, 0], axis=1)[:, None]
        large, parts = np.nonzero(is_near & is_near[:, :1])
        small = small[large, parts]
        return single[np.array([small, large])], shifts[small, 0] - shifts[large, 1 + parts]

    def _twins(self, pieces: Pieces) -> Array:
        """Return the (2, pair) numbers of the pieces that have the same corners."""
        keys = row_keys(np.sort(self._vertices[pieces.corners], axis=1))
        order = np.argsort(keys)
        repeats = np.flatnonzero(np.diff(keys[order]) == 0)
        return order[np.array([repeats, repeats + 1])]


def _all_but(numbers: Array, count: int) -> Array:
    return np.bincount(numbers.ravel(), minlength=count) == 0
