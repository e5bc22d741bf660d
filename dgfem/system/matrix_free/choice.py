"""When a problem is solved without its matrix."""

from dgfem.fe.space import Space
from dgfem.model.model import Model
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.settings import KRYLOV_METHODS

SMALLEST_BLOCK = 30
"""A cell with fewer unknowns is read more quickly than it is computed."""
FEWEST_ENTRIES = 30_000_000
"""A smaller matrix gains less than the kernel takes to load, or on a first run to compile."""
STORED_BYTES_PER_ENTRY = 16
"""With the inverted blocks, the coarse levels and the vectors."""


def refusal(model: Model) -> str | None:
    """Return why a model needs its matrix, if it does."""
    if model.discretization.method == "continuous":
        return "continuous elements, whose matrix is small and which smoothers need"
    if model.is_eigenproblem:
        return "eigenproblems, whose many vectors share each reading of a stored matrix"
    return "axisymmetric models" if model.idealization == "axisymmetric" else None


def may_be_matrix_free(model: Model) -> bool:
    """Say whether it is asked for, or open to `auto`."""
    solver, asked = model.solver, model.requests
    if solver.format != "auto" or refusal(model):
        return solver.format == "matrix_free" and not refusal(model)
    needs_entries = asked.matrix or asked.condition_number or asked.critical_penalty
    iterates = solver.method in ("auto", *KRYLOV_METHODS) and solver.preconditioner in ("auto", "multilevel")
    return iterates and not needs_entries


def is_matrix_free(backend: Backend, model: Model, space: Space) -> bool:
    if not may_be_matrix_free(model):
        return False
    order = space.node_count * space.components / len(space.mesh.cells)
    entries = len(space.mesh.cells) * order**2 * (1 + space.mesh.sides_per_cell)
    is_quicker = order >= SMALLEST_BLOCK and entries >= FEWEST_ENTRIES
    is_needed = entries >= FEWEST_ENTRIES and STORED_BYTES_PER_ENTRY * entries > backend.available_bytes()
    return model.solver.format == "matrix_free" or is_quicker or is_needed
