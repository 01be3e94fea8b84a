"""The augmented LDA classifier (Liu, Sharan, Adelson and Rosenholtz 2010, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners import lda
from matrec_dist.learners.base import Block, Classifier, Rows, balanced_subset, chunks, columns, proportions
from matrec_dist.learners.priors import learn_priors
from matrec_dist.learners.svm import SVM

MOST_DOCUMENTS = 4000  # that the topics are learned from; the read-out learns from all
READOUT = SVM(c=0.5)


@dataclass
class ALDA(Classifier):
    topics: Annotated[int, Interval(ge=1, le=2000)] = 100
    #: ``bound``: the paper's, with learned class priors. ``linear``: an SVM on the topic proportions.
    readout: Literal["linear", "bound"] = "linear"
    #: How much the linear read-out sees of the word counts themselves, beside the topics.
    word_share: Annotated[float, Interval(ge=0, le=1)] = 0.5
    #: Each feature's counts are scaled to this total; 0 leaves them as counted.
    total: Annotated[float, Interval(ge=0, le=1e6)] = 500.0
    eta: Annotated[float, Interval(ge=0.01, le=1e4)] = 0.1  #: where the topics' prior starts
    alpha: Annotated[float, Interval(ge=0.01, le=1e4)] = 1.0  #: where each class's Dirichlet starts
    passes: Annotated[int, Interval(ge=1, le=10_000)] = 20  #: EM steps; inference takes half as many, up to 100
    accepts = ("counts",)

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        some = balanced_subset(y, MOST_DOCUMENTS)
        counts = self._documents(x[some], blocks)
        steps = lda.improve(counts, y[some], self.topics, eta=self.eta, alpha=self.alpha, seed=seed)
        posterior = next(islice(steps, self.passes - 1, None))
        state = {"topics": posterior.topics, "alphas": posterior.alphas}
        if self.readout == "bound":
            return state | {"priors": learn_priors(self._bounds(state, counts), y[some])}
        parts = self._evidence(state, counts)
        spreads = np.array([np.sqrt(part.var(axis=0).sum()) for part in parts]).clip(1e-3)
        state["gains"] = (np.sqrt([1 - self.word_share, self.word_share]) / spreads).astype(np.float32)
        inputs: Rows = _join(state, parts)
        if len(some) < len(y):
            shares = np.concatenate([self._evidence(state, self._documents(x[run], blocks))[0] for run in chunks(x)])
            inputs = _Lazy(self, state, x, blocks, shares, (len(y), inputs.shape[1]))
        return state | READOUT.learn(inputs, y, [Block(inputs.shape[1], "dense")], seed)

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        if self.readout == "bound":
            return self._bounds(state, self._documents(x, blocks)) + state["priors"]
        inputs = _join(state, self._evidence(state, self._documents(x, blocks)))
        return READOUT.class_scores(state, inputs, [Block(inputs.shape[1], "dense")])

    def _documents(self, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Equation 2: the features' words side by side, as one document."""
        return np.hstack(
            [
                (proportions(part) * self.total if self.total else part) * block.weight
                for part, block in columns(x, blocks)
            ]
        )

    def _infer(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        return lda.infer(counts, state["topics"], state["alphas"].mean(axis=0), 1 + min(self.passes // 2, 100))

    def _bounds(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        topics, start = state["topics"], self._infer(state, counts)
        bounds = [
            lda.document_bounds(counts, topics, alpha, lda.infer(counts, topics, alpha, 5, start))
            for alpha in state["alphas"]
        ]
        return np.stack(bounds, axis=1)

    def _evidence(self, state: Arrays, counts: np.ndarray) -> list[np.ndarray]:
        return [np.sqrt(proportions(part)) for part in (self._infer(state, counts), counts)]


def _join(state: Arrays, parts: list[np.ndarray]) -> np.ndarray:
    return np.hstack([part * gain for part, gain in zip(parts, state["gains"], strict=True) if gain])


@dataclass
class _Lazy:
    """The read-out's inputs for a training set that does not fit in memory."""

    model: ALDA
    state: Arrays
    x: Rows
    blocks: Sequence[Block]
    topic_shares: np.ndarray  #: inferred once, since the read-out makes several passes
    shape: tuple[int, ...]

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        words = np.sqrt(proportions(self.model._documents(self.x[indices], self.blocks)))
        return _join(self.state, [self.topic_shares[indices], words])
