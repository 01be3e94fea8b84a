"""Another benchmark, as on a processor with AVX2 only: python -m benchmarks.avx2 kernels DATA

The limit applies to matrec's kernels and to every library that it or a peer uses.
"""

import os
import subprocess
import sys

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "TOMOTOPY_ISA": "avx2",
}

if __name__ == "__main__":
    command = [sys.executable, "-m", f"benchmarks.{sys.argv[1]}", *sys.argv[2:]]
    sys.exit(subprocess.run(command, env=os.environ | AVX2_ONLY).returncode)
