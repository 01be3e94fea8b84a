"""The augmented LDA classifier (Liu, Sharan, Adelson and Rosenholtz 2010, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.models import lda
from matrec_dist.models.base import Block, Classifier, Rows, balanced_subset, columns, proportions
from matrec_dist.models.priors import learn_priors
from matrec_dist.models.svm import SVM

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
    passes: Annotated[int, Interval(ge=1, le=10_000)] = 20  #: EM steps; inference takes half as many
    #: EM runs from different random starts. Their bounds are averaged, or their topics read out together.
    restarts: Annotated[int, Interval(ge=1, le=20)] = 1
    accepts = ("counts",)

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        some = balanced_subset(y, MOST_DOCUMENTS)
        counts = self._documents(x[some], blocks)
        fits = []
        for restart in range(self.restarts):
            steps = lda.improve(counts, y[some], self.topics, eta=self.eta, alpha=self.alpha, seed=seed + restart)
            fits.append(next(islice(steps, self.passes - 1, None)))
        state = {"topics": np.stack([fit.topics for fit in fits]), "alphas": np.stack([fit.alphas for fit in fits])}
        if self.readout == "bound":
            return state | {"priors": learn_priors(self._bounds(state, counts), y[some])}
        parts = self._evidence(state, counts)
        spreads = np.array([np.sqrt(part.var(axis=0).sum()) for part in parts]).clip(1e-3)
        state["gains"] = (np.sqrt([1 - self.word_share, self.word_share]) / spreads).astype(np.float32)
        inputs: Rows = _join(state, parts)
        if len(some) < len(y):
            inputs = _Lazy(self, state, x, blocks, (len(y), inputs.shape[1]))
        return state | READOUT.learn(inputs, y, [Block(inputs.shape[1], "dense")], seed)

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        if self.readout == "bound":
            return self._bounds(state, self._documents(x, blocks)) + state["priors"]
        inputs = self._inputs(state, x, blocks)
        return READOUT.class_scores(state, inputs, [Block(inputs.shape[1], "dense")])

    def _documents(self, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Equation 2: the features' words side by side, as one document."""
        return np.hstack(
            [
                (proportions(part) * self.total if self.total else part) * block.weight
                for part, block in columns(x, blocks)
            ]
        )

    def _infer(self, state: Arrays, counts: np.ndarray) -> list[np.ndarray]:
        """For each restart, the documents' Dirichlets under the classes' mean prior."""
        fits = zip(state["topics"], state["alphas"], strict=True)
        return [lda.infer(counts, topics, alphas.mean(axis=0), 1 + self.passes // 2) for topics, alphas in fits]

    def _bounds(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        bounds = [
            [lda.document_bounds(counts, topics, a, lda.infer(counts, topics, a, 5, start)) for a in alphas]
            for topics, alphas, start in zip(state["topics"], state["alphas"], self._infer(state, counts), strict=True)
        ]
        return np.mean(bounds, axis=0).T

    def _evidence(self, state: Arrays, counts: np.ndarray) -> list[np.ndarray]:
        return [np.sqrt(proportions(part)) for part in (np.hstack(self._infer(state, counts)), counts)]

    def _inputs(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        return _join(state, self._evidence(state, self._documents(x, blocks)))


def _join(state: Arrays, parts: list[np.ndarray]) -> np.ndarray:
    return np.hstack([part * gain for part, gain in zip(parts, state["gains"], strict=True) if gain])


@dataclass
class _Lazy:
    """The read-out's inputs for a training set that does not fit in memory."""

    model: ALDA
    state: Arrays
    x: Rows
    blocks: Sequence[Block]
    shape: tuple[int, ...]

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self.model._inputs(self.state, self.x[indices], self.blocks)
