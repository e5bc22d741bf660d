"""What a process needs in order to start."""

import os
import subprocess
import sys

import pytest

from dgfem.analysis import first_run
from models import CASES
from record_first_run import RUNS


def python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)


def test_kernels_run_where_no_folder_can_cache_them():
    code = "from hybridsolve.backend import cpu, vectors as v; print(v.norm(cpu.CpuBackend(), v.np.full(4, 3.0)))"
    done = python(code, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
    assert done.stdout == "6.0\n", done.stderr


@pytest.mark.parametrize("kind", RUNS)
def test_the_kernels_compiled_ahead_are_those_of_a_run(kind):
    RUNS[kind]()
    entries = first_run.listed(kind)
    assert len(entries) > 20
    for entry in entries:
        function, signature = first_run.resolved(*entry)
        assert signature in function.signatures, f"{entry[1]} is out of date; run tests/record_first_run.py"


def test_a_serial_run_imports_no_mpi(tmp_path):
    arguments = ["run", str(CASES / "sphere.yaml"), "--out", str(tmp_path), "--device", "cpu"]
    report = "atexit.register(lambda: print({'mpi4py', 'petsc4py'} & set(sys.modules)))"
    done = python(f"import atexit, sys, dgfem.__main__ as m; {report}; sys.argv[1:] = {arguments}; m.main()")
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("set()\n")


def test_ranks_without_mpi4py_say_what_to_install():
    code = (
        "import sys, dgfem.__main__ as m; sys.modules['mpi4py'] = None; sys.argv[1:] = ['run', 'case.yaml']; m.main()"
    )
    first, second = (python(code, PMI_SIZE="2", PMI_RANK=rank) for rank in "01")
    assert (first.returncode, second.returncode, second.stderr) == (2, 0, "")
    assert first.stderr == "error: MPI needs mpi4py and an MPI library; install dgfem with its 'mpi' extra\n"
