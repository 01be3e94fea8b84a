"""Centres from dask-ml's mini-batch k-means."""

import threading

import numpy as np

from matrec_dist.execution import kmeans_server
from matrec_dist.execution.threads import one_thread

BLOCK = 2048
PASSES = 2
MOST_AT_ONCE = 2048  # centres; the time to fit them grows with the square of their number
CENTRES_A_CELL = 500
_SCHEDULER = threading.Lock()  # Dask's configuration is shared among a worker's threads


def kmeans(values: np.ndarray, count: int, *, seed: int) -> np.ndarray:
    """Cluster values, in one task and in blocks that depend on the data alone.

    Parameters
    ----------
    values
        ``(n, dims)``, in random order.
    count
        How many centres. With fewer values than that, the values repeat; a repeated centre is never anything's
        nearest.
    seed
        Decides the first centres.

    Returns
    -------
    numpy.ndarray
        ``(count, dims)``.

    References
    ----------
    Sculley, "Web-scale k-means clustering", WWW 2010.
    Nister and Stewenius, "Scalable recognition with a vocabulary tree", CVPR 2006.
    """
    if len(values) <= count:
        return _repeated(values, count)
    return kmeans_server.call(_centres, values, count, seed)


def rehearse() -> None:
    """Do the imports, and whatever else the libraries do only the first time."""
    _mini_batch_kmeans(np.eye(2, dtype=np.float32), 1, seed=0)


def _repeated(values: np.ndarray, count: int) -> np.ndarray:
    return values[np.arange(count) % len(values)]


def _centres(values: np.ndarray, count: int, seed: int) -> np.ndarray:
    if count <= MOST_AT_ONCE:
        return _mini_batch_kmeans(values, count, seed)
    # A large dictionary is fitted a cell at a time, each with centres in proportion to its values.
    coarse = _mini_batch_kmeans(values, count // CENTRES_A_CELL, seed)
    cells = np.argmin((coarse**2).sum(axis=1) - 2 * (values @ coarse.T), axis=1)
    ends = np.cumsum(np.bincount(cells)) * count // len(values)
    shares = np.diff(ends, prepend=0).tolist()
    centres = [_mini_batch_kmeans(values[cells == cell], share, seed) for cell, share in enumerate(shares) if share]
    return np.concatenate(centres)


def _mini_batch_kmeans(values: np.ndarray, count: int, seed: int) -> np.ndarray:
    import dask
    import dask.array
    from dask_ml.wrappers import Incremental
    from sklearn.cluster import MiniBatchKMeans

    if len(values) <= count:
        return _repeated(values, count)
    block = max(BLOCK, 2 * count)
    start = "k-means++" if count <= 256 else "random"  # k-means++ costs count**2
    model = MiniBatchKMeans(count, init=start, n_init=1, batch_size=block, compute_labels=False, random_state=seed)
    blocks = dask.array.from_array(values, chunks=(block, -1), name=False)
    passes = max(PASSES, min(10, 20 // blocks.numblocks[0]))
    with _SCHEDULER, dask.config.set(scheduler="synchronous"), one_thread():
        fitted = Incremental(model, shuffle_blocks=False).fit(dask.array.concatenate([blocks] * passes))
    return fitted.estimator_.cluster_centers_
