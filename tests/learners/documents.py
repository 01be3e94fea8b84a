import numpy as np

from matrec_dist.learners.base import proportions


def corpus(documents=150, seed=0):
    """Six topics over 60 words; each of three classes favours two."""
    rng = np.random.default_rng(seed)
    topics = proportions(np.kron(np.eye(6), np.ones(10)) * np.random.default_rng(9).uniform(1, 3, 60) + 0.01)
    y = np.arange(documents) % 3
    alphas = 0.3 + 2 * np.kron(np.eye(3), np.ones(2))
    counts = np.stack([rng.multinomial(200, rng.dirichlet(alphas[label]) @ topics) for label in y])
    return counts.astype(np.float32), y, topics
