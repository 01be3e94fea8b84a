import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from matrec_dist import kernels

HELPERS = """
from matrec_dist.kernels.simd import inline

@inline
def doubled(x):
    return 2 * x
"""
PROGRAM = """
import sys
import numpy as np
import helpers
from constants import OFFSET
from matrec_dist.kernels.simd import compiled, kernel, load, total

@kernel
def answer(values):
    lanes = load(values, 0, 4)
    return helpers.doubled(total(lanes + lanes)) + OFFSET

print(int(answer(np.full(4, 3, np.float32))), len(answer.stats.cache_hits))
compiled()
assert ("numba.np.linalg" in sys.modules) != bool(answer.stats.cache_hits), "only compiling sets up the compiler"
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the kernels' package, and a program whose kernel draws on three other files."""
    copy = tmp_path / "matrec_dist/kernels"
    shutil.copytree(Path(kernels.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    for name, text in {"helpers": HELPERS, "constants": "OFFSET = 100", "program": PROGRAM}.items():
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path


def run(install, **variables):
    """The kernel's answer, and whether it came from the cache."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "program.py"]
    done = subprocess.run(command, cwd=install, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answer, hits = done.stdout.split()
    return int(answer), hits == "1"


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_to_anything_compiled_into_a_kernel_renews_its_cache(install):
    assert run(install) == (148, False)
    assert run(install) == (148, True)
    edit(install / "helpers.py", "2 * x", "3 * x")
    assert run(install) == (172, False)
    edit(install / "constants.py", "100", "200")
    assert run(install) == (272, False)
    edit(install / "matrec_dist/kernels/simd.py", 'operator.add, "fadd"', 'operator.add, "fmul"')
    assert run(install) == (308, False)


def test_kernels_run_where_no_folder_can_be_written(install):
    """Files stand where the folders would be, since permissions do not stop the superuser."""
    for blocked in ("__pycache__", "matrec_dist/kernels/__pycache__", "home"):
        (install / blocked).touch()
    home = str(install / "home")
    assert run(install, HOME=home, XDG_CACHE_HOME=home) == (148, False)
    assert not list(install.rglob("*.nbi"))
