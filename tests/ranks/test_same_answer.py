"""Every shared path gives the serial answer, on one to four ranks."""

import pickle

import numpy as np

import rank_work
from launcher import needs_mpi, needs_petsc, on_ranks

pytestmark = needs_mpi


def test_ranks_give_the_serial_answer(device, tmp_path, subtests):
    compare("(?!petsc)", device, tmp_path, subtests)


def test_gpu_ranks_need_no_cuda_aware_mpi(gpu, tmp_path, subtests):
    compare("(?!petsc)", "gpu", tmp_path, subtests, counts=(2, 3), RANK_PINNED="1")


@needs_petsc
def test_petsc_gives_the_serial_answer(tmp_path, subtests):
    compare("petsc", "cpu", tmp_path, subtests)


def compare(pattern, device, tmp_path, subtests, counts=(1, 2, 3, 4), **variables):
    serial = {}
    variables |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RANK_DEVICE": device}
    for count in counts:
        done = on_ranks(count, "-m", "mpi4py", rank_work.__file__, pattern, tmp_path / "found", **variables)
        assert done.returncode == 0, done.stderr
        answers = pickle.loads((tmp_path / "found").read_bytes())
        assert len(answers) > 15
        for name, found in answers.items():
            with subtests.test(name, ranks=count):
                expected = serial[name] = serial.get(name) or rank_work.WORK[name](None)
                assert isinstance(found, dict), found
                assert list(found) == list(expected)
                for key, values in expected.items():
                    assert np.abs(found[key] - values).max(initial=0) <= 1e-9 * np.abs(values).max(initial=0), key
