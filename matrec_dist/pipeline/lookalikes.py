"""Looking for lookalikes on the workers, where there are so many photos that the driver would keep them waiting."""

from functools import partial

import numpy as np

from matrec_dist.data import duplicates, perceptual
from matrec_dist.data.dataset import Dataset
from matrec_dist.files import digest
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

MANY_PHOTOS = 8000
TURNS_A_TASK = 4


def find_lookalikes(work: Work, dataset: Dataset) -> None:
    """Fill in ``dataset.lookalikes``, with the very pairs that it would find by itself."""
    if len(dataset) >= MANY_PHOTOS:
        dataset.lookalikes = duplicates.lookalike_pairs(dataset.surveys, partial(_search, work))


def _search(work: Work, asked: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A data set is asked about itself, so the two are equal."""
    hashes = work.share({"hashes": known})
    tasks = {}
    for order in range(duplicates.ORDERS):
        for first in range(0, perceptual.TURNS, TURNS_A_TASK):
            key = digest(hashes, duplicates.LOOKALIKE, order, first, TURNS_A_TASK)
            tasks[key] = partial(_near_pairs, work.store, hashes, order, range(first, first + TURNS_A_TASK))
    work.records("finding copies", "scores", tasks)
    return np.concatenate([work.store.get("scores", key)[1]["pairs"] for key in tasks])


def _near_pairs(store: Store, key: str, order: int, turns: range) -> Arrays:
    hashes = store.get("fits", key)[1]["hashes"]
    return {"pairs": duplicates.near_pairs(hashes, hashes, [order], turns)}
