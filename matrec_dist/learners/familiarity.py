"""How like the training photos a photo is, so that something never learned can be called unknown."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block, columns, proportions
from matrec_dist.learners.calibration import ABSENT

WIDTH = 1024
UNKNOWN_BELOW = -1.5


def embedded(x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """Rows of at most `WIDTH` values and unit length, whose distances follow those of the branches' vectors."""
    parts = []
    for part, block in columns(x, blocks):
        if block.kind == "descriptors":
            part = np.nan_to_num(part).reshape(len(part), -1, block.dims).mean(axis=1)
        parts.append((np.sqrt(proportions(part)) if block.kind == "counts" else part) * block.weight**0.5)
    rows = np.hstack(parts)
    if rows.shape[1] > WIDTH:  # a count sketch: columns add up in groups, under random signs
        rows = np.pad(rows * _signs(rows.shape[1]), ((0, 0), (0, -rows.shape[1] % WIDTH)))
        rows = rows.reshape(len(rows), -1, WIDTH).sum(axis=1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


@lru_cache(maxsize=4)
def _signs(count: int) -> np.ndarray:
    """From the legacy generator, whose stream NumPy promises never to change."""
    return (2 * np.random.RandomState(0).randint(2, size=count) - 1).astype(np.float32)


def _margins(scores: np.ndarray) -> np.ndarray:
    return scores.max(axis=1) - scores.mean(axis=1, where=scores > ABSENT / 2)


def learn(examples: np.ndarray, folds: np.ndarray, held_out_scores: np.ndarray) -> Arrays:
    """What is usual for a known photo: its class's lead, and its distance to an example of another fold."""
    others = np.where(folds[:, None] == folds, -1, examples @ examples.T)
    measures = _margins(held_out_scores), 1 - others.max(axis=1)
    usual = [[np.median(values), max(values.std(), 0.2 * np.median(values), 1e-4)] for values in measures]
    return {"examples": examples.astype(np.float16), "usual": np.array(usual, np.float32)}


def familiarity(state: Arrays, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """0 for a typical known photo, in units of their spread; far below it for a stranger."""
    (lead, lead_spread), (distance, spread) = state["usual"]
    nearest = 1 - (rows @ state["examples"].T.astype(np.float32)).max(axis=1)
    return ((_margins(scores) - lead) / lead_spread + (distance - nearest) / spread) / 2
