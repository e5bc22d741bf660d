"""All that can be checked and chosen before a matrix exists."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

from dgfem.analysis.modal import check_count
from dgfem.analysis.progress import Stages
from dgfem.errors import InputError
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.io.geometry.sources import Geometries, focus_of, geometry_warnings, mesh_geometries, saved_names, with_bonds
from dgfem.io.meshes.building import build_mesh, naming_the_file
from dgfem.mesh.cell_types import CellType
from dgfem.mesh.mesh import Mesh, RawMesh
from dgfem.model.dimension import check_dimension
from dgfem.model.model import Model
from dgfem.physics.selection import covered_warnings, node_set_warnings, refuse_inner_nodes
from dgfem.pipeline import first_run
from dgfem.pipeline.sharing import Sharing
from dgfem.pipeline.sizing import Size, backend_for
from dgfem.post.gauges import Gauges
from dgfem.system.conduction import Conduction
from dgfem.system.floating import check_dense_couplings
from dgfem.system.matrix_free.choice import refusal
from dgfem.system.problem import Body, Problem
from hybridsolve import SettingsError
from hybridsolve.facade.backend import Backend, device_for, start_cuda, wants_gpu
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.eigen import check_eigen_settings
from hybridsolve.facade.settings import DIRECT_METHODS, Device
from hybridsolve.facade.solvers import check_settings

USUALLY_FACTORED_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Job:
    """A model on its mesh that has passed every check short of assembly, and where it will be solved."""

    problem: Body
    gauges: Gauges
    size: Size
    backend: Backend
    sharing: Sharing
    conduction: Conduction | None = None
    """What gives an elastic problem its temperature."""
    geometries: Geometries = field(default_factory=dict)
    device: Device = "auto"
    """As it was asked for."""


def prepare(
    case: Case,
    source: Source,
    device: Device,
    stages: Stages,
    mesh_object: RawMesh | None = None,
    comm: Communicator | None = None,
    helpers: ExitStack | None = None,
) -> Job:
    """If the kernels prove not to be cached, spare cores compile them for as long as `helpers` is open."""
    check_solver(model_of(case))
    try:
        with stages.timing("mesh"):
            geometries = {} if mesh_object else _geometries(case, source, comm)
            model, mesh_object = _with_deck(model_of(with_bonds(case, geometries)), case, source, mesh_object)
            placement, degree = _Placement(model, device, comm, helpers), model.mesh_degree
            meshed = {key: geometry.mesh() for key, geometry in geometries.items()}
            mesh = build_mesh(case.mesh, source.folder, degree, placement.begin, mesh_object, model.ties, meshed)
            backend = placement.backend
    except SettingsError as error:
        raise InputError(str(error)) from None
    with stages.timing("assemble"):
        check_dimension(model, mesh.dimension)
        warnings = geometry_warnings(case.mesh, geometries) + mesh.warnings
        mesh = replace(mesh, warnings=warnings + node_set_warnings(model, mesh) + covered_warnings(model, mesh))
        if model.accuracy:
            refuse_inner_nodes(model, mesh)
        problem, gauges, conduction = _on_mesh(model, mesh)
        sharing = replace(placement.sharing, warnings=placement.sharing.warnings + backend.warnings)
        return Job(problem, gauges, placement.size, backend, sharing, conduction, geometries, placement.device)


def _with_deck(model: Model, case: Case, source: Source, given: RawMesh | None) -> tuple[Model, RawMesh | None]:
    if not case.mesh.as_deck:
        for entry in model.node_tables:
            raise InputError("names a deck's nodes; add 'as_deck: true' to the mesh", entry.value_key)
        return model, given
    from dgfem.io.decks.deck_mesh import fitted, read_deck_mesh

    if given and not given.listed:
        raise InputError("needs the file of a CalculiX or Abaqus deck; remove it", ("mesh", "as_deck"))
    with naming_the_file(path := source.folder / (case.mesh.file or ""), ("mesh",)):
        raw = given or read_deck_mesh(path, case.mesh)
    return fitted(model, case.mesh, raw)


def bound(job: Job, model: Model, mesh: Mesh) -> Job:
    """Return the job with another model or mesh."""
    problem, gauges, conduction = _on_mesh(model, mesh)
    return replace(job, problem=problem, gauges=gauges, conduction=conduction)


def _on_mesh(model: Model, mesh: Mesh) -> tuple[Body, Gauges, Conduction | None]:
    problem = (Problem if model.has_loads else Body if model.is_eigenproblem else Conduction).of(model, mesh)
    check_dense_couplings(problem)
    if model.is_eigenproblem:
        check_count(problem)
    conduction = Conduction.of(model.conduction(), mesh) if model.conducts and model.has_loads else None
    return problem, Gauges.of(model, problem.space), conduction


def _geometries(case: Case, source: Source, comm: Communicator | None) -> Geometries:
    """Gmsh need not make the same mesh twice, so the first rank meshes for all."""
    if not (comm and saved_names(case.mesh, source.folder)):
        return mesh_geometries(case.mesh, source.folder, focus_of(case))
    return comm.broadcast_object(None if comm.rank else mesh_geometries(case.mesh, source.folder, focus_of(case)))


class _Placement:
    """Where a model will be solved. CUDA starts while the mesh is prepared, unless the size is in doubt."""

    def __init__(self, model: Model, device: Device, comm: Communicator | None, helpers: ExitStack | None) -> None:
        self._model, self.device, self._comm, self._helpers = model, device, comm, helpers
        self._await_cuda: Callable[[], None] | None = None

    def begin(self, counts: dict[CellType, int]) -> None:
        """Take the numbers of cells that the mesh will have, and raise if they cannot fit."""
        model, comm, size = self._model, self._comm, Size.of(counts, self._model)
        self.sharing = Sharing.of(model, size, self.device, comm)
        self.size = size.shared_by(comm.size) if comm and self.sharing.own_rows else size
        self.device = device_for(model.solver, self.sharing.device(self.device))
        if not comm and wants_gpu(self.device, size.work) and size.fits_the_host():
            self._await_cuda = start_cuda()
        device = "gpu" if self._await_cuda else self.backend.name
        # Other threads would compile for the first GPU, which a caller that has started CUDA may not be using.
        if self._helpers and not self.sharing.comm and (self._await_cuda or device == "cpu"):
            method, dimension = model.solver.method, next(iter(counts)).dimension
            factors = method in DIRECT_METHODS or (method == "auto" and size.entries < USUALLY_FACTORED_ENTRIES)
            kind = "factor" if factors else f"multigrid{dimension}"
            self._helpers.enter_context(first_run.compiling_ahead(kind, device))

    @cached_property
    def backend(self) -> Backend:
        if self._await_cuda:
            self._await_cuda()
        return backend_for(self.size, self.device, self._model.solver.device_memory, self.sharing.comm)


def check_solver(model: Model) -> None:
    settings, symmetric = model.solver, model.discretization.method not in ("nipg", "iipg")
    if settings.format == "matrix_free" and (reason := refusal(model)):
        raise InputError(f"'matrix_free' is not for {reason}; leave the format out", ("solver", "format"))
    if settings.precision == "mixed" and model.is_eigenproblem:
        raise InputError("'mixed' is not for eigenproblems; leave the precision out", ("solver", "precision"))
    try:
        if model.is_eigenproblem and (not model.has_loads or model.eigen.method == "subspace"):
            check_eigen_settings(model.eigen, settings)
        check_settings(settings, symmetric, has_coarse_spaces=True, has_coordinates=True)
    except SettingsError as error:
        raise InputError(str(error), ("solver", "method")) from None
