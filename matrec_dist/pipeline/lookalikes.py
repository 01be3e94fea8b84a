"""Looking for lookalikes on the workers, where there are so many photos that the driver would keep them waiting."""

from functools import partial

import numpy as np

from matrec_dist.data import duplicates, perceptual
from matrec_dist.data.dataset import Dataset
from matrec_dist.files import digest
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

MANY_PHOTOS, VERY_MANY_PHOTOS = 8000, 80_000


def find_lookalikes(work: Work, dataset: Dataset) -> None:
    """Fill in ``dataset.lookalikes``, with the very pairs that it would find by itself."""
    if len(dataset) >= MANY_PHOTOS:
        dataset.lookalikes = duplicates.lookalike_pairs(dataset.surveys, partial(_search, work))


def turns_a_task(count: int) -> int:
    """Each task sorts all the hashes, so smaller tasks repay that only where many workers are likely."""
    return 4 if count < VERY_MANY_PHOTOS else 1


def _search(work: Work, asked: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A data set is asked about itself, so the two are equal."""
    hashes = work.share({"hashes": known})
    step = turns_a_task(len(known))
    tasks = {}
    for order in range(duplicates.ORDERS):
        for first in range(0, perceptual.TURNS, step):
            key = digest(hashes, duplicates.LOOKALIKE, order, first, step)
            tasks[key] = partial(_near_pairs, work.store, hashes, order, range(first, first + step))
    work.records("finding copies", "scores", tasks)
    return np.concatenate([work.store.get("scores", key)[1]["pairs"] for key in tasks])


def _near_pairs(store: Store, key: str, order: int, turns: range) -> Arrays:
    hashes = store.get("fits", key)[1]["hashes"]
    pairs = duplicates.near_pairs(hashes, hashes, [order], turns)
    return {"pairs": pairs[pairs[:, 0] % len(hashes) != pairs[:, 1]]}  # every photo is near itself
