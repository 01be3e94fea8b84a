"""Photos that stand for many others: by looks alone at first, and by what they would teach once there are labels.

References
----------
Bae, Noh and Sutherland, "Generalized coverage for more robust low-budget active learning", arXiv:2407.12212.
"""

import numpy as np

from matrec_dist.labelling.regression import Ridge
from matrec_dist.learners.calibration import sigmoid, softmax

GUESS_ROUNDS = 3
GUESS_PENALTY = 0.002  # for each photo
GUESS_TEMPERATURE = 0.05


def covering(
    candidates: np.ndarray, others: np.ndarray, taken: np.ndarray, weights: np.ndarray, count: int
) -> list[int]:
    """Cluster centres, found greedily: each brings the ``others`` as near as it can to a photo that is taken.

    Parameters
    ----------
    candidates, others, taken
        Unit vectors: the photos to choose among, those to be covered, and those that are labelled already.
    weights
        How much each of the ``others`` counts.
    count
        How many to choose, at most.

    Returns
    -------
    list of int
        Places among the candidates, the centre of the largest cluster first.
    """
    covered = (others @ taken.T).max(axis=1, initial=0)
    gains = (candidates @ others.T - covered).clip(0)
    bounds = gains @ weights  # a candidate's gain only ever falls, so only the leader's needs renewing
    raised = np.zeros_like(covered)
    chosen: list[int] = []
    while len(chosen) < min(count, len(candidates)):
        leader = int(bounds.argmax())
        bounds[leader] = (gains[leader] - raised).clip(0) @ weights
        if bounds[leader] >= bounds.max():
            chosen.append(leader)
            raised = np.maximum(raised, gains[leader])
            bounds[leader] = -1
    return chosen


def guess_labels(directions: np.ndarray, scores: np.ndarray, given: np.ndarray, *, several: bool) -> np.ndarray:
    """``(photos, classes)`` probabilities, by self-training: each round learns from the last one's guesses.

    The guesses follow the heap's own clusters, and so are right more often than the ``scores`` that they start from.
    Photos with ``given`` labels keep them.
    """
    labelled = given.any(axis=1)
    ridge = Ridge(directions, GUESS_PENALTY * len(directions))
    for _ in range(GUESS_ROUNDS):
        guesses = sigmoid((scores - 0.5) / GUESS_TEMPERATURE) if several else softmax(scores, GUESS_TEMPERATURE)
        guesses[labelled] = given[labelled]
        mean = guesses.mean(axis=0)
        scores = directions @ ridge.weights(guesses - mean) + mean
    return guesses.astype(np.float32)


def instructive(
    photos: np.ndarray, guesses: np.ndarray, taken: np.ndarray, candidates: np.ndarray, count: int
) -> list[int]:
    """The photos whose labels are expected to lower a ridge regression's squared error over all the photos most.

    The expectation is over the guessed labels. So a photo is chosen if it is typical of many that the regression
    still gets wrong, and more so if its own label is in doubt. Each choice allows for the earlier ones.

    Parameters
    ----------
    photos, guesses
        The design matrix, and each row's probabilities from `guess_labels`.
    taken, candidates
        The rows that are labelled or chosen already, and those to choose among.
    count
        How many to choose, at most.

    Returns
    -------
    list of int
        Places among the candidates, the best first.
    """
    ridge = Ridge(photos[taken])
    gram = photos.T @ photos
    weights, correlations = ridge.weights(guesses[taken]), photos.T @ guesses
    options, doubts = photos[candidates], (guesses * (1 - guesses))[candidates].sum(axis=1)
    # Learning a photo moves the weights along its row of `steps`, by its error over 1 + its leverage.
    steps = options @ ridge.inverse
    spread_steps = steps @ gram
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        errors = guesses[candidates] - options @ weights
        damping = 1 + np.einsum("ij,ij->i", steps, options)
        reach = np.einsum("ij,ij->i", steps, spread_steps) / damping**2
        agreement = np.einsum("ij,ij->i", steps @ (correlations - gram @ weights), errors) / damping
        gains = 2 * agreement + reach * (doubts - (errors**2).sum(axis=1))
        gains[chosen] = -np.inf
        best = int(gains.argmax())
        chosen.append(best)

        weights += np.outer(steps[best], errors[best] / damping[best])
        shares = options @ steps[best] / damping[best]
        spread_steps -= np.outer(shares, spread_steps[best])
        steps -= np.outer(shares, steps[best])
    return chosen
