"""How large a problem is, from its cell counts alone, and which device can take it."""

from dataclasses import dataclass

from dgfem.case.model import Discretization
from dgfem.errors import InputError
from dgfem.mesh.cell_types import CellType, lagrange_nodes
from hybridsolve.backend.base import Backend
from hybridsolve.backend.choice import choose_backend
from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.settings import Device

MOST_NODES = 2**31 - 1
MESH_BYTES_PER_CORNER = 150
FIELD_BYTES_PER_NODE = 220
SOLVER_VECTORS = 16


@dataclass(frozen=True)
class Size:
    """Estimates for an iterative solve; a factorisation needs more."""

    cells: int
    nodes: int
    entries: int
    solver_bytes: int
    host_bytes: int
    """For the mesh and the fields, which stay on the host."""

    @classmethod
    def of(cls, counts: dict[CellType, int], choice: Discretization) -> "Size":
        cells, widest = sum(counts.values()), max(counts, key=lambda cell_type: len(cell_type.corners))
        nodes = cells * len(lagrange_nodes(widest, choice.degree))
        unknowns = nodes * widest.dimension
        cell_entries = unknowns**2 // cells
        entries = cell_entries if choice.method == "continuous" else cell_entries * (1 + len(widest.facets))
        # Beside the matrix: the cell blocks, their inverses, and the continuous levels with their transfers.
        solver_bytes = 8 * (entries + 3 * cell_entries + SOLVER_VECTORS * unknowns)
        host_bytes = MESH_BYTES_PER_CORNER * cells * len(widest.corners) + FIELD_BYTES_PER_NODE * nodes
        return cls(cells, nodes, entries, solver_bytes, host_bytes)


def backend_for(size: Size, device: Device) -> Backend:
    """Return the backend that will solve, or refuse a problem that cannot fit."""
    backend = choose_backend(device, size.entries, size.solver_bytes)
    on_host = size.host_bytes + size.solver_bytes * (backend.name == "cpu")
    needs: list[tuple[Backend, str, int]] = [(CpuBackend(), "memory", on_host)]
    if backend.name == "gpu":
        needs.append((backend, "GPU memory", size.solver_bytes))
    remedy = "use fewer cells, less refinement or a lower degree"
    for holder, name, needed in needs:
        if needed > (available := holder.available_bytes()):
            message = (
                f"{size.cells:,} cells need about {byte_text(needed)} of {name}, and {byte_text(available)} is free"
            )
            raise InputError(f"{message}; {remedy}", ("mesh",))
    if size.nodes > MOST_NODES:
        raise InputError(f"the cells have {size.nodes:,} nodes, and the limit is {MOST_NODES:,}; {remedy}", ("mesh",))
    return backend


def byte_text(count: int) -> str:
    return f"{count // 10**6 + 1:,} MB" if count < 10**10 else f"{count // 10**9:,} GB"
