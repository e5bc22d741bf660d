"""Rewrite dgfem/analysis/first_run.txt from runs with empty caches.

usage: python tests/record_first_run.py
"""

import os
import re
import subprocess
import sys
import tempfile

from numba.core import event

from dgfem.analysis.first_run import LISTS
from models import cantilever, run

RUNS = {
    "factor": lambda: run(cantilever("quad", 30), "cpu", "solver.method=cholesky"),
    "multigrid2": lambda: run(cantilever("quad", 60), "cpu", "solver.method=cg"),
    "multigrid3": lambda: run(cantilever("tetra", 14), "cpu", "solver.method=cg"),
}
COMPILED_FIRST = ("dgfem.assembly.matrix_kernels", "dgfem.assembly.stability")
LARGEST_COMMON_SIZE = 6
"""Larger blocks depend on the element."""


def print_entries(kind):
    with event.install_recorder("numba:compile") as recorder:
        RUNS[kind]()
    for _, happening in recorder.buffer:
        function = happening.data["dispatcher"]
        module, name, sizes = function.py_func.__module__, function.py_func.__name__, []
        if happening.is_end and function.targetoptions.get("nogil") and module not in COMPILED_FIRST:
            if not hasattr(sys.modules[module], name):  # a kernel's name ends in its sizes and its arrays' types
                name, *sizes = re.split(r"_(?=\d)", name.rpartition("_")[0])
            types = [f"{getattr(t, 'dtype', t)}{'*' * getattr(t, 'ndim', 0)}" for t in happening.data["args"]]
            if all(0 < int(size) <= LARGEST_COMMON_SIZE for size in sizes):
                print(kind, module, ",".join([name, *sizes]), *types)


def entries(kind):
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, "NUMBA_NUM_THREADS": "1"}
        return subprocess.check_output([sys.executable, __file__, kind], env=variables, text=True)


if __name__ == "__main__":
    print_entries(sys.argv[1]) if sys.argv[1:] else LISTS.write_text("".join(map(entries, RUNS)))
