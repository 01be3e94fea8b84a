"""Starting from the class names, where an image-text network knows them.

A photo's cosines with the names are good scores before any photo is labelled. The part of them that the labelled
photos already explain is the classifier's to decide, so only the rest is added to its scores. For ridge regression
that is the same as shrinking its weights towards the names' vectors instead of towards zero.
"""

from collections.abc import Callable

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block
from matrec_dist.learners.ridge import Ridge

#: The correlations between a name's cosines and its class's labels at which it starts to count, and counts fully.
DOUBTFUL, TRUSTED = 0.1, 0.35
GAINS = (0, 4, 8, 12, 16, 24, 32, 48, 64)
UNTESTED_GAIN = 32  # where no photo can be held out
LEAST_EVIDENCE = 2.0  # by which the names must lower the held-out photos' total log loss


def learn(vectors: np.ndarray, comparable: np.ndarray, memberships: np.ndarray, prompts: np.ndarray) -> Arrays:
    """What `unexplained_scores` needs.

    Parameters
    ----------
    vectors
        The training photos' vectors from the network.
    comparable
        The same photos in the space of texts.
    memberships
        ``(photos, classes)`` booleans.
    prompts
        Each name's text vector.
    """
    prompts = prompts - prompts.mean(axis=0)
    cosines = comparable @ prompts.T
    trust = np.interp(_correlations(cosines, memberships), (DOUBTFUL, TRUSTED), (0, 1)).astype(np.float32)
    blocks = [Block(vectors.shape[1], "dense")]
    explained = Ridge().learn_signs(vectors, (cosines * trust).T, np.ones(len(vectors)), blocks, 0)
    return {"prompts": prompts * trust[:, None], "weights": explained["weights"], "bias": explained["bias"]}


def unexplained_scores(state: Arrays, vectors: np.ndarray, comparable: np.ndarray) -> np.ndarray:
    """``(photos, classes)``: what the names say beyond the labelled photos. It is linear in ``state``."""
    return comparable @ state["prompts"].T - (vectors @ state["weights"].T + state["bias"])


def best_gain(total_loss: Callable[[float], float]) -> float:
    """The factor on `unexplained_scores` with the least held-out log loss; 0 unless it clearly helps."""
    losses = [total_loss(gain) for gain in GAINS]
    return GAINS[int(np.argmin(losses))] if losses[0] - min(losses) >= LEAST_EVIDENCE else 0


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Column by column; 0 where either is constant."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return (a * b).sum(axis=0) / np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0) + 1e-20)
