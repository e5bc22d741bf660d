"""The memory, cores and tasks that a container or a batch system gives to a process."""

import json
import math
import os
import sys

import psutil
import pytest

from hybridsolve import limits
from hybridsolve.backend import cpu
from hybridsolve.launch import THREAD_VARIABLES, Launch, allowed_cores
from launcher import needs_mpi, on_ranks, python
from models import cantilever, run

MB = 1 << 20
TREES = {
    "version 2": ("0::/job/step", ["/ {}/ rw shared:4 - cgroup2 cgroup2 rw"]),
    "version 1": (
        "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n0::/",
        ["/ {}/ rw - cgroup cgroup rw,cpu,cpuacct", "/ {}/ rw - cgroup cgroup rw,memory"],
    ),
    "version 1 in a container": (
        "4:memory:/docker/a/job/step\n2:cpu:/docker/a/job/step",
        ["/docker/a {}/ rw - cgroup cgroup rw,cpu", "/docker/a {}/ rw - cgroup cgroup rw,memory"],
    ),
}
BATCH = {"SLURM_NTASKS": "7", "SLURM_PROCID": "0", "SLURM_CPUS_ON_NODE": "8"}
STEP = BATCH | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "7", "SLURM_STEP_TASKS_PER_NODE": "2(x2),3"}
FIFTH = STEP | {"SLURM_PROCID": "4", "SLURM_NODEID": "2"}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def in_job(monkeypatch, folder, tree, memory=None, cores=None):
    """Put the process in a step without limits, below a job that uses 900 MB, 300 of them for cached files."""
    groups, mounts = TREES[tree]
    files = {"cgroup": groups, "mountinfo": "\n".join("36 27 0:32 " + line.format(folder) for line in mounts)}
    for group, most, time in (("job", memory, cores and int(cores * 50_000)), ("job/step", None, None)):
        if tree == "version 2":
            own = {"memory.max": most or "max", "memory.current": 900 * MB, "cpu.max": f"{time or 'max'} 50000"}
            own["memory.stat"] = f"anon 7\nactive_file {100 * MB}\ninactive_file {200 * MB}"
        else:
            own = {"memory.limit_in_bytes": most or 2**63 - 4096, "memory.usage_in_bytes": 900 * MB}
            own |= {"cpu.cfs_quota_us": time or -1, "cpu.cfs_period_us": 50_000}
            own["memory.stat"] = f"inactive_file 7\ntotal_active_file {100 * MB}\ntotal_inactive_file {200 * MB}"
        files |= {f"{group}/{name}": value for name, value in own.items()}
    (folder / "job/step").mkdir(parents=True)
    for name, value in files.items():
        (folder / name).write_text(f"{value}\n")
    monkeypatch.setattr(limits, "PROCESS", folder)


@pytest.fixture
def host(monkeypatch, tmp_path):
    """Return a function that puts the process on some of 64 cores, with these variables."""

    def place(visible, variables):
        monkeypatch.setattr(os, "environ", dict(variables))
        monkeypatch.setattr(os, "cpu_count", lambda: 64)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(visible)), raising=False)

    monkeypatch.setattr(limits, "PROCESS", tmp_path / "none")
    return place


@pytest.mark.parametrize("tree", TREES)
def test_a_control_group_limits_memory_and_cores(monkeypatch, tmp_path, host, tree):
    host(64, {})
    in_job(monkeypatch, tmp_path, tree, 700 * MB, 2.5)
    assert (cpu.CpuBackend().available_bytes(), allowed_cores()) == (100 * MB, 3)


@pytest.mark.parametrize("tree", TREES)
def test_a_control_group_without_limits_changes_nothing(monkeypatch, tmp_path, tree):
    in_job(monkeypatch, tmp_path, tree)
    assert (limits.free_memory(), limits.cpu_quota()) == (math.inf, math.inf)


def test_auto_iterates_where_a_container_has_no_room_for_the_factor(monkeypatch, tmp_path):
    case = cantilever("quad", 40, materials=[{"E": 1, "nu": 0.495}], discretization={"degree": 1, "penalty": 1e5})
    roomy = run(case)
    in_job(monkeypatch, tmp_path, "version 2", 615 * MB)
    tight = run(case)
    assert (roomy.solver.method, tight.solver.method) == ("cholesky", "cg")
    assert tight.load_cases["default"].strain_energy == pytest.approx(roomy.load_cases["default"].strain_energy)


@on_linux
def test_auto_solves_under_a_limit_on_addresses_that_the_factor_would_break(tmp_path):
    case = cantilever("quad", 160, materials=[{"E": 1, "nu": 0.495}], output={"fields": False})
    case |= {"loads": [], "load_cases": {"down": case["loads"], "again": case["loads"]}}  # so that a factor would pay
    (tmp_path / "case.yaml").write_text(json.dumps(case))
    limited = "import resource as r, dgfem.__main__ as m; r.setrlimit(r.RLIMIT_AS, (1_300_000 << 10,) * 2); m.main()"
    done = python("-c", limited, "run", tmp_path / "case.yaml", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert "no room for a factor" in done.stdout


def test_ranks_divide_the_hosts_memory_but_not_their_own_addresses(monkeypatch):
    class FourRanks:
        def least_share(self, free_bytes, place):
            return free_bytes // (4 if place == "host" else 1)

    monkeypatch.setattr(cpu, "free_host_bytes", lambda: 1000)
    for addresses, share in ((300, 250), (200, 200)):
        monkeypatch.setattr(cpu, "free_process_bytes", lambda addresses=addresses: addresses)
        assert cpu.CpuBackend().shared_by(FourRanks()).available_bytes() == share


@pytest.mark.parametrize(
    ("variables", "launch"),
    [
        ({}, Launch()),
        (BATCH, Launch()),
        (STEP | {"SLURM_STEP_ID": "4294967290", "PMIX_RANK": "0"}, Launch()),  # the shell of salloc
        (STEP | {"SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"}, Launch()),
        (FIFTH | {"PMIX_RANK": "4", "DGFEM_ALONE": "1"}, Launch()),
        (STEP, Launch(0, 7, 2, by_srun=True)),
        (STEP | {"SLURM_PTY_PORT": "34297"}, Launch(0, 7, 2, by_srun=True)),  # inherited from an interactive shell
        (FIFTH | {"PMIX_RANK": "4"}, Launch(4, 7, 3, by_srun=True)),
        (FIFTH | {"PMI_RANK": "4", "PMI_SIZE": "7"}, Launch(4, 7, 3, by_srun=True)),
        (FIFTH | {"PMI_RANK": "9", "PMI_SIZE": "12", "MPI_LOCALNRANKS": "4"}, Launch(9, 12, 4)),
        (BATCH | {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "PMIX_RANK": "1"}, Launch(1, 2, 2)),
        ({"PMIX_RANK": "0"}, Launch(0, 2, is_counted=False)),
    ],
)
def test_a_process_knows_its_place_among_the_tasks(host, variables, launch):
    host(64, variables)
    assert Launch.of_process() == launch


@pytest.mark.parametrize(
    ("visible", "variables", "ranks", "threads"),
    [
        (64, {}, 4, 16),
        (64, {}, 5, 12),
        (64, {}, 128, 1),
        (2, {}, 4, 2),
        (32, {}, 8, 8),  # each bound to one of two sockets
        (8, BATCH, 8, 1),
        (64, BATCH, 2, 4),
        (64, BATCH | {"SLURM_CPUS_PER_TASK": "2"}, 2, 2),
        (64, BATCH, 1, 8),
        (64, BATCH | {"SLURM_CPUS_PER_TASK": "2"}, 1, 2),
    ],
)
def test_processes_share_the_jobs_cores(host, visible, variables, ranks, threads):
    host(visible, variables | {"OMP_NUM_THREADS": "7"})
    Launch(0, ranks, ranks).share_cores()
    assert os.environ == variables | dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"OMP_NUM_THREADS": "7"}


@on_linux
@needs_mpi
def test_unbound_ranks_share_the_cores_of_their_launcher(monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    code = "import os, hybridsolve.launch as l; os.cpu_count = lambda: 1024; l.Launch.of_process().share_cores()"
    done = on_ranks(2, "-c", f"{code}; os.write(1, os.environ['OPENBLAS_NUM_THREADS'].encode() + b' ')")
    threads = [int(count) for count in done.stdout.split()]
    assert len(threads) == 2, done.stderr
    assert sum(threads) <= max(2, len(psutil.Process().cpu_affinity()))
