import os
import subprocess
import sys
from pathlib import Path


def test_the_vector_kernels_are_right_on_a_generic_processor(tmp_path):
    """Nothing in them needs more than the plainest instructions of whatever this machine is."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = Path(__file__).parents[1]
    command = [sys.executable, "-m", "pytest", "-q", tests / "encoding", tests / "features", tests / "test_formats.py"]
    command += ["-k", "within_rounding or heavy_tailed or equal or recorded", "-p", "no:cacheprovider"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
