"""What the peer programs share. They are scripts that a capable user could write, and use none of matrec."""

import os
from multiprocessing.pool import Pool

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the pool fills the cores
    os.environ[variable] = "1"

import cv2  # noqa: E402
import faiss  # noqa: E402
import numpy as np  # noqa: E402

cv2.setNumThreads(1)


def pool() -> Pool:
    """Forked, so that the workers have the imports and the globals already."""
    return Pool(len(os.sched_getaffinity(0)))


def kmeans(values: np.ndarray, count: int) -> np.ndarray:
    model = faiss.Kmeans(values.shape[1], count, niter=15, seed=0, max_points_per_centroid=len(values))
    model.train(values)
    return model.centroids


def histogram(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.bincount(faiss.knn(values, centres, 1)[1][:, 0], minlength=len(centres))
