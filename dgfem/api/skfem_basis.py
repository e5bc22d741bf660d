"""A field as a scikit-fem basis and its coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import skfem

from dgfem.errors import InputError, suggest
from dgfem.mesh.cell_types import Array, CellType, lagrange_basis, lagrange_nodes, node_numbers
from dgfem.mesh.mesh import Mesh
from dgfem.post.host_grid import Block, HostGrid

_MESHES = {
    "triangle": (skfem.MeshTri1, skfem.MeshTri2),
    "quad": (skfem.MeshQuad1, skfem.MeshQuad2),
    "tetra": (skfem.MeshTet1, skfem.MeshTet2),
    "hexahedron": (skfem.MeshHex1, skfem.MeshHex2),
    "wedge": (skfem.MeshWedge1,),
}
"""By degree. Their elements are the Lagrange elements that need no order among a cell's vertices."""
ROUNDING = 16
"""Numbers that differ by no more than so many of their last digit are the same."""


class _CellwiseLagrange(skfem.ElementH1):  # type: ignore[misc]
    """A discontinuous element of a degree that scikit-fem lacks."""

    def __init__(self, shape: CellType, degree: int) -> None:
        self._shape, self._degree, self.doflocs = shape, degree, lagrange_nodes(shape, degree)
        self.refdom, self.maxdeg = _MESHES[shape.name][0].elem.refdom, degree * len(shape.bounded_axes)
        self.interior_dofs, self.dofnames = len(self.doflocs), ["u"] * len(self.doflocs)

    def lbasis(self, reference: Array, index: int) -> tuple[Array, Array]:
        values, gradients = lagrange_basis(self._shape, self._degree, np.moveaxis(reference, 0, -1))
        return values[..., index], np.moveaxis(gradients[..., index, :], -1, 0)


def basis_and_coefficients(grid: HostGrid, field: str | None, is_continuous: bool) -> tuple[Any, Array]:
    """The element is continuous if the solution `is_continuous`, the field is too, and scikit-fem has one."""
    block, *others = grid.blocks()
    has_pyramids = grid.mesh and any(own.name == "pyramid" for own in grid.mesh.cell_types)
    if others or has_pyramids or block.shape.name not in _MESHES:
        raise InputError("scikit-fem has no pyramids, and no mesh of several cell types; use to_pyvista or to_meshio")
    field = field or next((name for name in ("displacement", "mode_1", "temperature") if name in grid.point_data), "")
    if field not in grid.point_data:
        raise InputError(
            f"the result has no field '{field or 'displacement'}'; {suggest(field, list(grid.point_data))}"
        )
    shape, degree, mesh, values = block.shape, block.degree, _mesh(grid, block), grid.point_data[field]
    is_vector = field.startswith(("displacement", "mode_", "heat_flux"))
    columns = values.reshape(len(values), -1)[:, : shape.dimension if is_vector else None]
    kinds = _MESHES[shape.name]
    elements = [_CellwiseLagrange(shape, degree)]
    if degree <= len(kinds):
        elements = [kinds[degree - 1].elem()] * is_continuous + [skfem.ElementDG(kinds[degree - 1].elem())]
    for scalar in elements:
        element = skfem.ElementVector(scalar, columns.shape[1]) if values.ndim > 1 else scalar
        by_cell = columns[block.nodes[:, node_numbers(shape, degree, scalar.doflocs)]].reshape(len(block.cells), -1)
        dofs = skfem.Dofs(mesh, element)
        coefficients = np.zeros(dofs.N)
        coefficients[dofs.element_dofs.T] = by_cell
        if np.abs(coefficients[dofs.element_dofs.T] - by_cell).max() <= _rounding(columns):
            break
    return skfem.Basis(mesh, element, intorder=2 * degree + 2 * (type(mesh) is not kinds[0])), coefficients


def _rounding(values: Array) -> float:
    return float(ROUNDING * np.finfo(values.dtype).eps * np.abs(values).max())


def _mesh(grid: HostGrid, block: Block) -> Any:
    """Its reference cell is ours, with the vertices in another order."""
    shape, kinds, own = block.shape, _MESHES[block.shape.name], grid.mesh
    order, points = node_numbers(shape, 1, kinds[0].elem.doflocs), grid.points[:, : shape.dimension]
    corners, nodes = points[block.nodes[:, order]].reshape(-1, shape.dimension), points[block.nodes].astype(float)
    labels = own.cells[own.given_order][:, order] if own else _coinciding(corners)
    _, firsts, vertices = np.unique(labels, return_index=True, return_inverse=True)
    cells = vertices.reshape(len(nodes), -1)
    mesh = kinds[0](corners[firsts].T.astype(float, order="C"), cells.T.copy(), sort_t=False)
    straight = lagrange_basis(shape, 1, lagrange_nodes(shape, block.degree))[0] @ nodes[:, : len(order)]
    if np.abs(nodes - straight).max() > max(_rounding(points), 1e-9 * np.ptp(nodes, axis=1).max()):
        if len(kinds) == 1:
            raise InputError("scikit-fem has no curved wedges; use to_pyvista or to_meshio")
        mesh = kinds[1].from_mesh(mesh)
        places = np.empty(mesh.doflocs.shape)
        places.T[mesh.dofs.element_dofs.T] = lagrange_basis(shape, block.degree, mesh.elem.doflocs)[0] @ nodes
        mesh = replace(mesh, doflocs=places)
    return _with_groups(mesh, own, shape, order) if own else mesh


def _coinciding(points: Array) -> Array:
    """Return a number that the points in one place share."""
    distinct, numbers = np.unique(points, axis=0, return_inverse=True)
    pairs = scipy.spatial.KDTree(distinct).query_pairs(_rounding(points), output_type="ndarray")
    graph = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(distinct),) * 2)
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1][numbers.ravel()]


def _with_groups(mesh: Any, own: Mesh, shape: CellType, order: Array) -> Any:
    places, theirs = np.argsort(own.given_order), [set(order[list(facet)]) for facet in mesh.refdom.facets]
    local = np.array([theirs.index(set(facet)) for facet in shape.facets])
    boundaries = {
        group.name: np.unique(
            mesh.t2f[local[group.members % own.sides_per_cell], places[group.members // own.sides_per_cell]]
        )
        for group in own.boundaries
    }
    subdomains = {group.name: np.sort(places[group.members]) for group in own.regions}
    return mesh.with_boundaries(boundaries).with_subdomains(subdomains)
