"""Doing one run of a study, with all that it can share with the run before."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.analysis import conditioning
from dgfem.analysis.answer import Answer
from dgfem.analysis.progress import Stages
from dgfem.analysis.response import Response
from dgfem.analysis.result import HeatResult, SolverReport
from dgfem.fe.measures import cell_measures
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.mesh.mesh import Mesh
from dgfem.model.expression import AXES
from dgfem.physics.interior_penalty import Penalty
from dgfem.pipeline.adaptation import solved
from dgfem.pipeline.planning import Job, check_solver, prepare
from dgfem.pipeline.reuse import Reuse
from dgfem.post.peaks import Peaks
from dgfem.study.rows import Row, peak_cells, thinned
from dgfem.system.problem import Body
from dgfem.version import __version__
from hybridsolve.facade.settings import Device


def family_key(case: Case) -> str:
    """Cases with the same key differ at most in the penalty's strength and in how they are solved."""
    feeds_stress = case.conducts and case.has_loads  # then the solver has a part in the loads
    free = {"output": True, "study": True, "discretization": {"penalty", "penalty_factor"}}
    free |= {} if feeds_stress else {"solver": True}
    automatic = case.discretization.penalty == "auto"
    return f"{automatic} {case.solver.method == 'petsc'} {case.solver.device_memory} {case.model_dump(exclude=free)}"  # type: ignore[arg-type]


class Workbench:
    """Serves the `cases` of one family key."""

    def __init__(self, cases: Sequence[Case], source: Source, device: Device) -> None:
        self._source, self._device = source, device
        self._reuse = Reuse({model_of(case).discretization.strength for case in cases})
        self._plan: Job | None = None

    def prepare(self, case: Case, stages: Stages) -> Job:
        check_solver(model := model_of(case))
        self._plan = job = self._plan or prepare(case, self._source, self._device, stages)
        penalty, model = Penalty.of(model.discretization), replace(model, ties=job.problem.model.ties)
        return replace(job, problem=replace(job.problem, model=model, penalty=penalty))

    def fingerprint(self, case: Case, job: Job) -> str:
        """Return what changes if the case, the mesh, the device or dgfem does."""
        keys = case.model_dump(exclude={"study": True, "output": True, "mesh": {"file"}})
        return hashlib.sha256(f"{keys} {self._identity} {job.backend.name}".encode()).hexdigest()

    def measure(self, job: Job, row: Row, stages: Stages) -> None:
        """Fill the row as far as the run gets."""
        row.numbers |= {"unknowns": job.problem.unknowns, "cells": len(job.problem.space.mesh.cells)}
        try:
            job, answer = solved(job, stages, self._reuse)
        finally:
            self._note_critical_penalty(job.problem, row)
        with job.backend.capped(job.problem.model.solver.device_memory), stages.timing("output"):
            self._fill(row, job, answer, stages)

    @cached_property
    def _identity(self) -> str:
        assert self._plan
        return f"{_digest(self._plan.problem.space.mesh)} {__version__}"

    def _note_critical_penalty(self, problem: Body, row: Row) -> None:
        if problem.model.requests.critical_penalty and (critical := self._reuse.critical) is not None:
            row.numbers["critical_penalty"] = conditioning.critical_value(problem, critical)
            choice, share = problem.model.discretization, critical / problem.penalty.strength
            numbers = {key: getattr(choice, key) for key in ("penalty", "penalty_factor")}
            row.critical = {f"discretization.{key}": share * value for key, value in numbers.items() if value != "auto"}

    def _fill(self, row: Row, job: Job, answer: Answer, stages: Stages) -> None:
        mesh = job.problem.space.mesh
        if accuracy := answer.accuracy:
            row.numbers |= {
                "unknowns": job.problem.unknowns,
                "cells": len(mesh.cells),
                "accuracy.reached": accuracy.reached,
            }
            row.numbers |= {"accuracy.estimate": accuracy.estimate, "accuracy.steps": len(accuracy.steps)}
        row.history = thinned(answer.history)
        if answer.condition_number:
            row.numbers["condition_number"] = answer.condition_number
        row.numbers |= _solver_cells(mesh, answer.solver, stages)
        if not answer.pairs:
            row.numbers["format"] = answer.settings.format
        if answer.heat:
            row.numbers |= _heat_cells(answer.heat.result(job.gauges.probes))
        for name, response, balance in answer.responses():
            row.numbers |= {f"{norm}_error": error for norm, error in (self._reuse.errors(response) or {}).items()}
            cells = _response_cells(response, job) | {"imbalance": balance.imbalance}
            # The stress at every node would slow a sweep of solvers or penalties.
            if row.varies_the_model or job.gauges.peaks:
                cells |= _peak_cells(response.peaks(balance.reactions), job)
            if row.varies_the_model:
                cells["error_estimate"] = response.error_estimate().total
            if name in answer.buckled:
                cells |= {f"load_factor_{i}": own for i, own in enumerate(answer.buckled[name][0].values.tolist(), 1)}
            prefix = f"{name}." * bool(job.problem.model.names_load_cases)
            row.numbers |= {prefix + column: value for column, value in cells.items()}
        modes = {"eigenvalue": answer.eigenvalues, "frequency": answer.frequencies, "load_factor": answer.load_factors}
        for name, values in modes.items():
            row.numbers |= {f"{name}_{number}": value for number, value in enumerate(values or [], 1)}
        if row.varies_the_model:
            row.numbers |= _mass_cells(answer.masses())
        warnings = [*job.problem.space.mesh.warnings, *job.sharing.warnings, *answer.warnings]
        row.numbers["warnings"] = "; ".join(warnings)


def _mass_cells(masses: dict[str, Any]) -> dict[str, float]:
    vectors = {name: masses.get(name, []) for name in ("center_of_mass", "effective_mass_share")}
    vectors |= {f"effective_mass_{number}": own for number, own in enumerate(masses.get("effective_masses", []), 1)}
    cells = {f"{name}.{axis}": value for name, own in vectors.items() for axis, value in zip("xyz", own, strict=False)}
    return {"mass": masses["mass"]} | cells if masses else {}


def _response_cells(response: Response, job: Job) -> dict[str, float]:
    cells = {"strain_energy": response.strain_energy()}
    for name, probe in response.probes(job.gauges.probes).items():
        cells |= {f"probes.{name}.displacement.{axis}": u for axis, u in zip(AXES, probe.displacement, strict=False)}
        cells |= {f"probes.{name}.stress.{part}": value for part, value in probe.stress.items()}
        cells[f"probes.{name}.von_mises"] = probe.von_mises
        cells[f"probes.{name}.tresca"] = probe.tresca
    for name, path in response.paths(job.gauges.paths).items():
        cells[f"paths.{name}.membrane"] = path.membrane
        ends = zip(("from", "to"), path.membrane_plus_bending, strict=True)
        cells |= {f"paths.{name}.membrane_plus_bending.{end}": value for end, value in ends}
    vectors = {f"ties.{name}.force": tie.force or [] for name, tie in response.ties().items()}
    vectors |= {
        f"remote_points.{name}.displacement": own.displacement for name, own in response.remote_points().items()
    }
    cells |= {f"{name}.{axis}": value for name, own in vectors.items() for axis, value in zip(AXES, own, strict=False)}
    return cells


def _peak_cells(peaks: Peaks, job: Job) -> dict[str, Any]:
    cells = peak_cells(peaks)
    for name, rows in job.gauges.peaks.items():
        peak = peaks.among(rows)
        cells |= {f"peaks.{name}.{key}": getattr(peak, key) for key in ("von_mises", "tresca", "singular")}
    return cells


def _heat_cells(heat: HeatResult) -> dict[str, float]:
    cells = {"min_temperature": heat.min_temperature, "max_temperature": heat.max_temperature}
    cells |= {f"flows.{name}": flow for name, flow in heat.flows.items()}
    cells |= {f"ties.{name}.flow": tie.flow or 0.0 for name, tie in heat.ties.items()}
    cells["flux_error_estimate"] = heat.error_estimate
    cells["flow_imbalance"] = heat.imbalance  # a load case may be named `heat`, and has an `imbalance`
    for name, probe in heat.probes.items():
        cells[f"probes.{name}.temperature"] = probe.temperature
        cells |= {f"probes.{name}.heat_flux.{axis}": q for axis, q in zip(AXES, probe.heat_flux, strict=False)}
    return {f"heat.{column}": value for column, value in cells.items()}


def _solver_cells(mesh: Mesh, report: SolverReport, stages: Stages) -> dict[str, Any]:
    """The times are set here for their place among the columns, and again when the run has ended."""
    size = math.pow(cell_measures(mesh).sum() / len(mesh.cells), 1 / mesh.dimension)
    chosen = {"solver_error": report.error, "method": report.method, "preconditioner": report.preconditioner}
    return {"iterations": report.iterations, **time_cells(stages), "h": size, "residual": report.residual, **chosen}


def time_cells(stages: Stages) -> dict[str, float]:
    return {f"{stage}_time": round(seconds, 6) for stage, seconds in stages.timings().items()}


def _digest(mesh: Mesh) -> str:
    digest = hashlib.sha256()
    for array in (mesh.geometry, mesh.cells):
        digest.update(np.ascontiguousarray(array).data)
    for group in (*mesh.regions, *mesh.boundaries, *mesh.edge_groups, *mesh.vertex_groups):
        digest.update(f"{group.name} {group.number} {len(group.members)}".encode() + group.members.tobytes())
    for name, own in mesh.node_sets.items():
        digest.update(name.encode() + own.pins.tobytes() + own.cells.tobytes())
    return digest.hexdigest()
