"""What a process needs in order to start."""

import os
import subprocess
import sys

from models import CASES


def python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)


def test_kernels_run_where_no_folder_can_cache_them():
    code = "from hybridsolve.backend import cpu, vectors as v; print(v.norm(cpu.CpuBackend(), v.np.full(4, 3.0)))"
    done = python(code, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
    assert done.stdout == "6.0\n", done.stderr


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
