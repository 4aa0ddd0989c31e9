"""Where compiled kernels are kept. numba reads its settings once, so each case is a process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
SCRIPT = """
from threadpoolctl import threadpool_info, threadpool_limits
from models.core.kernels import IntVector, kernel

@kernel
def last(values: IntVector) -> int:
    return values[-1]

threadpool_limits(1)
print("last", last([1, 2, 3]), "threads", {pool["num_threads"] for pool in threadpool_info()})
"""


def start(folder, **settings):
    env = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_DEBUG_CACHE": "1"} | settings
    env.pop("OMP_NUM_THREADS", None)
    command = [sys.executable, folder / "script.py"]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def test_a_kernel_runs_on_one_thread_where_no_folder_can_be_written(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    # A file in each folder's place stops root too, which permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert start(tmp_path, **nowhere).communicate()[0] == "last 3 threads {1}\n"


def test_of_workers_that_start_together_only_one_compiles(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    workers = [start(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2)]
    output = "".join(worker.communicate()[0] for worker in workers)
    assert (output.count("data saved"), output.count("data loaded")) == (1, 1)
    assert output.count("last 3") == 2
