"""The whole run: case, mesh, problem, solution, result folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dgfem.analysis.progress import Listener, Stages
from dgfem.analysis.result import Result
from dgfem.errors import Key, SolveFailure
from dgfem.io.case.file_kinds import is_deck
from dgfem.io.case.loading import load_case
from dgfem.io.geometry.sources import saved_names, with_bonds
from dgfem.io.meshes.formats.gmsh_writing import write_gmsh
from dgfem.io.meshes.objects import SAVED_NAME, take_mesh_object
from dgfem.io.results import folder
from dgfem.mesh.checking import check_mesh
from dgfem.pipeline.running import OUT_OF_MEMORY, Run, file_names, report_names, with_report
from dgfem.report.provenance import Provenance
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.settings import Device

CaseInput = str | os.PathLike[str] | Mapping[str, Any]


def execute(
    given: CaseInput,
    out: Path | None,
    device: Device,
    overrides: Sequence[str] = (),
    listener: Listener | None = None,
    comm: Communicator | None = None,
) -> Result:
    stages, (given, mesh_object) = Stages(listener), take_mesh_object(given)
    try:
        if not isinstance(given, Mapping) and is_deck(Path(given)):
            from dgfem.pipeline.decks import execute_deck

            return execute_deck(Path(given), out, device, overrides, stages, comm)
        case, source = load_case(given, overrides)
        inputs = [] if mesh_object else [source.folder / file for file in case.mesh.files]
        destination = folder.Destination(out, "run", inputs=inputs) if out else None
        saved: dict[Key, str] = {("mesh",): SAVED_NAME} if mesh_object else saved_names(case.mesh, source.folder)
        if destination:
            destination.check([*file_names(case), *saved.values(), *report_names(case, destination)])
        provenance = Provenance([case], source, overrides, has_mesh_files=not mesh_object)
        run = Run.of(case, source, device, stages, mesh_object, comm)
        result = replace(run.result, **provenance.entries(out))
        if not destination:
            return replace(result, timings=stages.timings())
        with destination.staging() as stage:
            with stages.timing("output"):
                warnings = result.warnings + run.write(stage)
                if mesh_object:
                    write_gmsh(stage / SAVED_NAME, check_mesh(mesh_object, mend=False))
                for key, geometry in run.job.geometries.items():
                    (stage / saved[key]).write_bytes(geometry.msh)
                folder.write_resolved(stage, with_bonds(run.resolved, run.job.geometries), source.folder, saved)
            folder.write_results(stage, result := replace(result, warnings=warnings, timings=stages.timings()))
        return with_report(result, case, destination, stages)
    except MemoryError:
        raise SolveFailure(OUT_OF_MEMORY) from None
