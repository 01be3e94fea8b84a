"""What the peer programs share. They are scripts that a capable user could write, and use none of matrec."""

import os
from multiprocessing.pool import Pool
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the pool fills the cores
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402
from threadpoolctl import threadpool_info  # noqa: E402

# faiss ships an old OpenBLAS, which runs four times slower on a processor that it does not know. NumPy's knows.
for library in threadpool_info():
    if library["internal_api"] == "openblas":
        os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
        break

import cv2  # noqa: E402
import faiss  # noqa: E402

cv2.setNumThreads(1)


def pool() -> Pool:
    """Forked, so that the workers have the imports and the globals already."""
    return Pool(len(os.sched_getaffinity(0)))


def read(path: Path, *, grey: bool = False) -> np.ndarray:
    """At most 512 pixels long. A large JPEG is reduced while it is decoded."""
    with Image.open(path) as image:
        scale = min(1, 512 / max(image.size))
        size = round(image.width * scale), round(image.height * scale)
    skip = max(factor for factor in (1, 2, 4, 8) if factor * scale <= 1)
    mode = "GRAYSCALE" if grey else "COLOR"
    pixels = cv2.imread(str(path), getattr(cv2, f"IMREAD_REDUCED_{mode}_{skip}" if skip > 1 else f"IMREAD_{mode}"))
    return pixels if scale == 1 else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def kmeans(values: np.ndarray, count: int) -> np.ndarray:
    model = faiss.Kmeans(values.shape[1], count, niter=15, seed=0, max_points_per_centroid=len(values))
    model.train(values)
    return model.centroids


def histogram(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.bincount(faiss.knn(values, centres, 1)[1][:, 0], minlength=len(centres))
