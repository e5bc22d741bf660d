"""How large a problem is, from its cell counts alone, and which device can take it."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.quadrature import cell_rule
from dgfem.mesh.cell_types import CellType, lagrange_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.model.model import Model
from dgfem.physics.materials import has_pressure
from dgfem.system.matrix_free.choice import FEWEST_ENTRIES, may_be_matrix_free
from hybridsolve.facade.backend import Backend, CpuBackend, byte_text, choose_backend
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.eigen import work_vectors
from hybridsolve.facade.settings import Device

MOST_NODES = 2**31 - 1
MESH_BYTES_PER_CORNER = 150
FIELD_BYTES_PER_NODE, HEAT_BYTES_PER_NODE = 80, 40
CASE_BYTES_PER_NODE = 32
"""Each load case keeps its displacement. Its other fields are computed one at a time, once the matrix is freed."""
SOLVER_VECTORS, TRANSFER_VECTORS = 16, 10
SADDLE_VECTORS, DISPLACEMENTS_PER_PRESSURE = 40, 7
"""What GMRES adds for a body with pressures, and the usual ratio of a cell's unknowns."""


@dataclass(frozen=True)
class Size:
    """Estimates for an iterative solve; a factorisation needs more."""

    cells: int
    nodes: int
    unknowns: int
    entries: int
    solver_bytes: int
    host_bytes: int
    """For the mesh and the fields, which stay on the host."""
    pairs: int = 0
    spared_bytes: int = 0
    """What `solver_bytes` leaves out, since the solve can do without its matrix."""

    @classmethod
    def of(cls, counts: dict[CellType, int], model: Model) -> "Size":
        choice, continuous = model.discretization, model.discretization.method == "continuous"
        cells, dimension = sum(counts.values()), next(iter(counts)).dimension
        components = 1 if model.is_scalar else dimension
        nodes = cell_entries = entries = corners = 0
        for cell_type, count in counts.items():
            own = len(lagrange_nodes(cell_type, choice.degree))
            nodes, corners = nodes + count * own, corners + count * len(cell_type.corners)
            cell_entries += count * (own * components) ** 2
            entries += count * (own * components) ** 2 * (1 if continuous else 1 + len(cell_type.facets))
        unknowns = nodes * components
        # Beside the matrix: the cell blocks, their inverses, and the continuous levels with their transfers.
        stored, length = entries + 3 * cell_entries, unknowns
        if continuous:  # the matrix is a half of the cells' own or so, and its levels and their making add to that
            boxes = sum(count // round(1 / cell_rule(kind, 0)[1].sum()) for kind, count in counts.items())
            stored, length = 3 * cell_entries // 2 + 2 * unknowns, components * max(1, boxes) * choice.degree**dimension
        solver_bytes = 8 * (stored + SOLVER_VECTORS * length)
        spared = 0
        if may_be_matrix_free(model) and (model.solver.format != "auto" or entries >= FEWEST_ENTRIES):
            spared = max(0, 8 * (entries + 3 * cell_entries // 2 - TRANSFER_VECTORS * unknowns))
            solver_bytes -= spared
        mixed = [not model.is_scalar and has_pressure(model, material) for material in model.materials]
        if any(mixed):  # how many cells have a pressure is known here only if all do
            entries_of_pressures = all(mixed) * 2 * entries // DISPLACEMENTS_PER_PRESSURE
            solver_bytes += 8 * (entries_of_pressures + SADDLE_VECTORS * unknowns)
        host_bytes = MESH_BYTES_PER_CORNER * corners
        host_bytes += model.conducts * HEAT_BYTES_PER_NODE * nodes
        if not model.is_eigenproblem:
            count = len(model.load_cases)
            host_bytes += model.has_loads * (FIELD_BYTES_PER_NODE + count * CASE_BYTES_PER_NODE) * nodes
            return cls(cells, nodes, unknowns, entries, solver_bytes + 16 * (count - 1) * length, host_bytes, 0, spared)
        count, vectors = min(model.eigen.count, length), work_vectors(model.eigen, length)
        solver_bytes = 8 * (stored + continuous * cell_entries + vectors * length)
        host_bytes += 16 * count * length + model.requests.fields * FIELD_BYTES_PER_NODE * nodes
        return cls(cells, nodes, length, entries, solver_bytes, host_bytes, count)

    @classmethod
    def of_adapted(cls, mesh: Mesh, model: Model) -> "Size":
        """The fields have the highest degree in all cells."""

        def of_kind(cell_type: CellType, count: int, degree: int) -> "Size":
            return cls.of(
                {cell_type: count}, replace(model, discretization=replace(model.discretization, degree=degree))
            )

        kinds = list(zip(mesh.cell_types, np.bincount(mesh.type_index).tolist(), mesh.degrees, strict=True))
        on_host = sum(of_kind(cell_type, count, max(mesh.degrees)).host_bytes for cell_type, count, _ in kinds)
        return replace(reduce(cls.plus, (of_kind(*kind) for kind in kinds)), cells=len(mesh.cells), host_bytes=on_host)

    def plus(self, other: "Size") -> "Size":
        """Return the needs of two problems on one mesh."""
        summed = ("nodes", "unknowns", "entries", "solver_bytes", "host_bytes", "spared_bytes")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in summed})

    @property
    def work(self) -> int:
        """In matrix entries, by which `auto` chooses a device."""
        return self.entries * max(1, self.pairs)

    @property
    def stored_bytes(self) -> int:
        return self.solver_bytes + self.spared_bytes

    def fits_the_host(self) -> bool:
        return self.host_bytes + self.solver_bytes <= CpuBackend().available_bytes() and self.nodes <= MOST_NODES

    def shared_by(self, ranks: int) -> "Size":
        """Return a rank's needs when it has only its own rows. Those exist twice while PETSc copies them."""
        return replace(self, solver_bytes=2 * self.stored_bytes // ranks, spared_bytes=0)


def backend_for(size: Size, device: Device, cap: int | None, comm: Communicator | None = None) -> Backend:
    """Return the backend that will solve, or refuse a problem that cannot fit. `cap` limits the GPU's bytes."""
    backend = (comm.backend if comm else choose_backend)(device, size.work, size.solver_bytes, cap)
    on_host = size.host_bytes + size.solver_bytes * (backend.name == "cpu")
    needs: list[tuple[Backend, str, int]] = [
        (comm.backend("cpu"), "memory on each rank", on_host) if comm else (CpuBackend(), "memory", on_host)
    ]
    if backend.name == "gpu":
        needs.append((backend, "GPU memory", size.solver_bytes))
        if cap and size.solver_bytes > cap:
            message = (
                f"the matrices and vectors alone need about {byte_text(size.solver_bytes)}; raise it, or use the CPU"
            )
            raise InputError(message, ("solver", "device_memory"))
    remedy = "use fewer cells, less refinement or a lower degree" + (
        ", or ask for fewer eigenpairs" if size.pairs else ""
    )
    for holder, name, needed in needs:
        if needed > (available := holder.available_bytes()):
            message = (
                f"{size.cells:,} cells need about {byte_text(needed)} of {name}, and {byte_text(available)} is free"
            )
            raise InputError(f"{message}; {remedy}", ("mesh",))
    if size.nodes > MOST_NODES:
        raise InputError(f"the cells have {size.nodes:,} nodes, and the limit is {MOST_NODES:,}; {remedy}", ("mesh",))
    return backend
