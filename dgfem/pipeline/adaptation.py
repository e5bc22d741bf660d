"""Solving, checking and refining until a result is as accurate as the case asks."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.analysis.accuracy import goals, unbounded
from dgfem.analysis.accuracy.comparison import Comparison
from dgfem.analysis.accuracy.features import at_thin_supports
from dgfem.analysis.accuracy.goals import Verdict
from dgfem.analysis.accuracy.marking import Marks
from dgfem.analysis.accuracy.peak import of_peak
from dgfem.analysis.answer import Answer
from dgfem.analysis.continuation import Continuation
from dgfem.analysis.progress import Stages
from dgfem.analysis.result import Adaptation, AdaptationStep
from dgfem.errors import SolveFailure
from dgfem.fe.space import Space
from dgfem.mesh.faceting import faceted_curve
from dgfem.mesh.forest import Forest
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.surface.true_shape import TrueShape
from dgfem.model.model import Accuracy, Discretization, Requests
from dgfem.physics.materials import has_pressure
from dgfem.physics.tie_search import tied
from dgfem.pipeline.entry import analyze
from dgfem.pipeline.planning import Job, bound
from dgfem.pipeline.reuse import Reuse
from dgfem.pipeline.sizing import Size, backend_for
from hybridsolve import Settings
from hybridsolve.facade.backend import Backend

SOLVER_SHARE, CHECKING_SHARE = 1e-3, 1e-4
"""Of the tolerance: the most that is left to the solvers of the answer, and the residual of the check."""
PATIENCE, PROGRESS = 8, 0.8
"""So many steps must lower the estimate to this share."""
SINGULAR_STEPS = 3
"""A peak that is still singular after its cells were halved twice does not merely lie near a singular place."""
FADING = 0.15
"""Where a line or a point carries force, a cell's bound on a result's error never falls, though a stress elsewhere
hardly changes any more. So it counts this much less with each split."""
HALVINGS = 3
"""Of the marked cells, to stay within the limits."""
MEMORY_SHARE = 0.5


def solved(job: Job, stages: Stages, reuse: Reuse) -> tuple[Job, Answer]:
    """Return a job and its answer. With `accuracy`, they are those of the last step."""
    if accuracy := job.problem.model.accuracy:
        return _adapted(job, accuracy, stages)
    with job.backend.capped(job.problem.model.solver.device_memory):
        return job, analyze(job, stages, reuse)


def _adapted(job: Job, accuracy: Accuracy, stages: Stages) -> tuple[Job, Answer]:
    with stages.timing("adapt"):
        run = _Run(job, accuracy, stages)
        forest = run.first_forest()
    history: list[tuple[int, dict[str, Verdict]]] = []
    step = run.solve(forest, run.mesh_of(forest), Continuation())
    while True:
        history.append((step.job.problem.unknowns, step.verdicts))
        stages.prefix = f"step {len(history) + 1}, from {step.estimate:.2g}"
        if (why := run.reason_to_stop(step, history)) is not None:
            break
        with stages.timing("adapt"):
            refined = run.refined(step)
        if isinstance(refined, str):
            why = refined
            break
        model = job.problem.model
        if not (model.requests.matrix or model.is_eigenproblem):  # the results need no matrix, so make room
            step = replace(step, answer=replace(step.answer, system=None))
        try:
            leaves = refined[0].leaves
            step = run.solve(*refined, replace(step.continuation, parents=leaves.parents, in_parents=leaves.in_parents))
        except (SolveFailure, MemoryError) as error:
            why = f"the next step failed: {str(error) or 'it ran out of memory'}"
            break
    stages.prefix = ""
    return step.job, _concluded(step, history, accuracy, why or step.caveat)


@dataclass(frozen=True, eq=False)
class _Step:
    forest: Forest
    job: Job
    answer: Answer
    verdicts: dict[str, Verdict]
    feeding: list[Verdict]
    continuation: Continuation
    endless: str | None
    """Why refining would never end."""
    caveat: str | None
    """Why the estimate cannot be trusted, even if it falls."""

    @property
    def estimate(self) -> float:
        return max(own.estimate for own in self.verdicts.values())


class _Run:
    def __init__(self, job: Job, accuracy: Accuracy, stages: Stages) -> None:
        self._job, self._accuracy, self._stages, model = job, accuracy, stages, job.problem.model
        fine, choice = SOLVER_SHARE * accuracy.tolerance, model.discretization
        solver = replace(model.solver, rtol=min(model.solver.rtol, max(fine, 1e-12)))
        eigen = replace(model.eigen, tol=min(model.eigen.tol, max(fine, 1e-12)))
        # Between the nodes of unequal cells, only a weak support follows a curved face.
        if is_weak := any(own.is_normal for own in job.problem.supports.dirichlet):
            choice = replace(choice, dirichlet="weak")
        self._model = model = replace(model, solver=solver, eigen=eigen, discretization=choice)
        is_mixed = not model.is_scalar and any(has_pressure(model, material) for material in model.materials)
        self._checking = replace(
            model,
            discretization=Discretization(
                "sipg" if is_mixed else "continuous", choice.degree + 1, "weak" if is_weak or is_mixed else "strong"
            ),
            solver=Settings(rtol=max(CHECKING_SHARE * accuracy.tolerance, 1e-12), device_memory=solver.device_memory),
            eigen=replace(eigen, method="auto", sturm_check=False),
            requests=Requests(),
        )
        self._order = min(job.problem.space.mesh.order, choice.degree)
        self._free = {job.backend.name: job.backend.available_bytes()}

    def first_forest(self) -> Forest:
        """`mesh.refine` is done again, with its new nodes on the true shape."""
        model, given = self._model, self._job.problem.space.mesh
        root = given.ancestry.mesh if given.ancestry else given
        shape = TrueShape.of(root, model.mesh.scale)
        self._facets = faceted_curve(root, "refining")
        forest = Forest.of(
            replace(root, warnings=[*given.warnings, *shape.warnings]), shape, model.discretization.degree
        )
        for _ in range(model.mesh.splits):
            forest = forest.refined(np.ones(len(forest.leaves.roots), bool), forest.leaves.degrees)
        return forest.replanted() if model.mesh.splits else forest

    def mesh_of(self, forest: Forest) -> Mesh:
        with self._stages.timing("adapt"):
            return forest.mesh(self._order)

    def solve(self, forest: Forest, mesh: Mesh, continuation: Continuation) -> _Step:
        stages, model = self._stages, self._model
        if model.ties:
            with stages.timing("mesh"):
                mesh = replace(tied(mesh, model.ties, model.mesh.scale), warnings=mesh.warnings)
        size, backend = self._placed(mesh)
        with backend.capped(model.solver.device_memory):
            with stages.timing("assemble"):
                job = bound(replace(self._job, size=size, backend=backend), model, mesh)
            answer = analyze(job, stages, Reuse(continuation=continuation))
            continuation.solver = None
            with stages.timing("check"):
                return self._checked(forest, job, answer)

    def reason_to_stop(self, step: _Step, history: list[tuple[int, dict[str, Verdict]]]) -> str | None:
        """Return why the tolerance is out of reach, or an empty text if it is reached."""
        singular = [
            next((own.singularity for own in verdicts.values() if own.singularity), None) for _, verdicts in history
        ]
        if singular[-1]:
            return singular[-1] if len(history) >= SINGULAR_STEPS and all(singular[-SINGULAR_STEPS:]) else None
        if step.endless or step.estimate <= self._accuracy.tolerance:
            return step.endless or ""
        estimates = [max(own.estimate for own in verdicts.values()) for _, verdicts in history]
        if len(history) > PATIENCE and min(estimates[-PATIENCE:]) > PROGRESS * min(estimates[:-PATIENCE]):
            return step.caveat or (
                f"the estimate has stopped falling for {PATIENCE} steps; look for a singular place in the 'error' "
                "array, or raise the tolerance"
            )
        return None

    def refined(self, step: _Step) -> tuple[Forest, Mesh] | str:
        """Return the next step's cells, or why there can be none."""
        accuracy, forest = self._accuracy, step.forest
        marks = Marks.of([*step.verdicts.values(), *step.feeding], accuracy, forest, step.job.problem)
        why = "the cells with the largest errors are as small as the digits of their coordinates allow"
        for count in dict.fromkeys(len(marks.cells) >> halvings for halvings in range(HALVINGS + 1)):
            if count:
                refined = forest.refined(*marks.first(count))
                if not (why := self._excess(finer := refined.mesh(self._order))):
                    return refined, finer
        return why

    def _checked(self, forest: Forest, job: Job, answer: Answer) -> _Step:
        accuracy, mesh, continuation = self._accuracy, job.problem.space.mesh, Continuation.after(answer)
        checking = bound(job, self._checking, _raised(mesh))
        check = analyze(checking, Stages(lambda *_: self._stages.detail("")), Reuse(continuation=continuation))
        misfits = forest.shape.misfits(mesh, forest.leaves.nodes, forest.leaves.bends)
        carrying = unbounded.carrying_support(check)
        fading = np.where(at_thin_supports(job.problem) & bool(carrying), FADING ** (1.0 + forest.leaves.levels), 1.0)
        comparison = Comparison(answer, check, continuation.solver, job.backend, *misfits, fading)
        endless, caveat = None, self._facets
        if accuracy.kind == "peaks":
            verdicts = of_peak(comparison, self._model.peaks[accuracy.name], accuracy.tolerance)
        elif accuracy.kind == "energy":
            verdicts, endless = goals.of_energy(comparison), unbounded.infinite_energy(answer, check)
        elif accuracy.kind == "probes":
            location = job.gauges.probes[accuracy.name]
            verdicts, endless = goals.of_probe(comparison, location), unbounded.loaded_probe(answer, location)
            caveat = caveat or carrying
        else:
            verdicts, caveat = goals.of_eigenvalues(comparison), caveat or carrying
        feeding = goals.feeding(comparison, max(own.estimate for own in verdicts.values()))
        return _Step(forest, job, comparison.estimated(), verdicts, feeding, Continuation.after(check), endless, caveat)

    def _size(self, mesh: Mesh) -> Size:
        return Size.of_adapted(mesh, self._model).plus(Size.of_adapted(_raised(mesh), self._checking))

    def _placed(self, mesh: Mesh) -> tuple[Size, Backend]:
        """A run that starts on the CPU moves to the GPU once that pays."""
        if self._job.backend.name == "gpu":
            return self._size(mesh), self._job.backend
        backend = backend_for(size := self._size(mesh), self._job.device, self._model.solver.device_memory)
        self._job = replace(self._job, backend=backend)
        self._free.setdefault(backend.name, backend.available_bytes())
        return size, backend

    def _excess(self, mesh: Mesh) -> str:
        model, most, size = self._model, self._accuracy.max_unknowns, self._size(mesh)
        space = Space(mesh, max(mesh.degrees), model.discretization.method == "continuous", model.is_scalar)
        if most and (unknowns := space.node_count * space.components) > most:
            return f"the next step would have {unknowns:,} unknowns; raise accuracy.max_unknowns, or the tolerance"
        needed = size.solver_bytes + size.host_bytes * (self._job.backend.name == "cpu")
        if needed > self._free[self._job.backend.name] * (1.0 if most else MEMORY_SHARE):
            share = "the free memory" if most else "half of the free memory; set accuracy.max_unknowns to use all"
            return f"the next step would need more than {share}, or raise the tolerance"
        return ""


def _raised(mesh: Mesh) -> Mesh:
    return replace(mesh, degrees=tuple(degree + 1 for degree in mesh.degrees))


def _concluded(
    step: _Step, history: list[tuple[int, dict[str, Verdict]]], accuracy: Accuracy, why: str | None
) -> Answer:
    """The steps list the value that is least certain at the end: that of one load case, or one eigenvalue."""
    name = max(step.verdicts, key=lambda name: step.verdicts[name].estimate)
    steps = [
        AdaptationStep(
            unknowns, verdicts.get(name, step.verdicts[name]).value, max(own.estimate for own in verdicts.values())
        )
        for unknowns, verdicts in history
    ]
    report = Adaptation(accuracy.of, accuracy.tolerance, not why, step.estimate, steps)
    warnings = [f"the tolerance of {accuracy.tolerance:g} on {accuracy.of} is not reached: {why}"] if why else []
    return replace(step.answer, accuracy=report, warnings=step.answer.warnings + warnings)
