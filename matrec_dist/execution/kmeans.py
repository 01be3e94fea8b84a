"""Centres from dask-ml's mini-batch k-means."""

import threading

import numpy as np

from matrec_dist.execution.threads import one_thread

BLOCK = 2048
PASSES = 2
_SCHEDULER = threading.Lock()  # Dask's configuration is shared among a worker's threads


def kmeans(values: np.ndarray, count: int, *, seed: int) -> np.ndarray:
    """``count`` centres, in one task and in blocks that depend on the data alone.

    With fewer values than that, the values repeat; a repeated centre is never anything's nearest.
    """
    import dask
    import dask.array
    from dask_ml.wrappers import Incremental
    from sklearn.cluster import MiniBatchKMeans

    if len(values) <= count:
        return values[np.arange(count) % len(values)]
    block = max(BLOCK, 2 * count)
    start = "k-means++" if count <= 256 else "random"  # k-means++ costs count**2
    model = MiniBatchKMeans(count, init=start, n_init=1, batch_size=block, compute_labels=False, random_state=seed)
    blocks = dask.array.from_array(values, chunks=(block, -1), name=False)
    passes = max(PASSES, min(10, 20 // blocks.numblocks[0]))
    with _SCHEDULER, dask.config.set(scheduler="synchronous"), one_thread():
        fitted = Incremental(model, shuffle_blocks=False).fit(dask.array.concatenate([blocks] * passes))
    return fitted.estimator_.cluster_centers_
