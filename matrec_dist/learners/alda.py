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
READOUT = SVM(c=1.5)


@dataclass
class ALDA(Classifier):
    """Topics shared by all classes, over the words of all features, with a Dirichlet over them for each class.

    Parameters
    ----------
    topics : int
        How many.
    readout : {"linear", "bound"}
        An SVM on the topic proportions, or the paper's variational bound with learned class priors.
    word_share : float
        How much the linear read-out sees of the word counts themselves, beside the topics.
    total : float
        Each feature's counts are scaled to this total; 0 leaves them as counted.
    eta : float
        Where the topics' prior starts.
    alpha : float
        Where each class's Dirichlet starts.
    passes : int
        EM steps. Inference takes half as many, up to 100.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """

    topics: Annotated[int, Interval(ge=1, le=2000)] = 100
    readout: Literal["linear", "bound"] = "linear"
    word_share: Annotated[float, Interval(ge=0, le=1)] = 0.5
    total: Annotated[float, Interval(ge=0, le=1e6)] = 500.0
    eta: Annotated[float, Interval(ge=0.01, le=1e4)] = 0.1
    alpha: Annotated[float, Interval(ge=0.01, le=1e4)] = 1.0
    passes: Annotated[int, Interval(ge=1, le=10_000)] = 20
    accepts = ("counts",)
    version = 3
    needs_pilot = True

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit ``topics`` and ``alphas``, and then the read-out. See `Classifier.learn`."""
        subset = balanced_subset(y, MOST_DOCUMENTS)
        counts = self._documents(x[subset], blocks)
        state = self._learn_topics(counts, y[subset], seed)
        if self.readout == "bound":
            return state | {"priors": learn_priors(self._bounds(state, counts), y[subset])}
        inputs = self._learn_gains(state, counts, x, blocks)
        return state | READOUT.learn(inputs, y, [Block(inputs.shape[1], "dense")], seed)

    def learn_labels(self, x: Rows, labels: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """The linear read-out has a machine for each label, on topics under one Dirichlet."""
        if self.readout == "bound":
            return super().learn_labels(x, labels, blocks, seed)
        counts = self._documents(x[balanced_subset(labels.argmax(axis=1), MOST_DOCUMENTS)], blocks)
        state = self._learn_topics(counts, np.zeros(len(counts), np.int64), seed)
        inputs = self._learn_gains(state, counts, x, blocks)
        return state | READOUT.learn_labels(inputs, labels, [Block(inputs.shape[1], "dense")], seed)

    @property
    def learns_in_parts(self) -> bool:
        """The bound learns from a sample alone."""
        return self.readout == "linear"

    def for_part(self, parts: int, pilot: Arrays) -> Classifier:
        """A read-out of the pilot's topics. See `Classifier.for_part`."""
        return _ReadOut(self, pilot, READOUT.for_part(parts, {}))

    def _learn_topics(self, counts: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        steps = lda.improve(counts, y, self.topics, eta=self.eta, alpha=self.alpha, seed=seed)
        posterior = next(islice(steps, self.passes - 1, None))
        return {"topics": posterior.topics, "alphas": posterior.alphas}

    def _learn_gains(self, state: Arrays, counts: np.ndarray, x: Rows, blocks: Sequence[Block]) -> Rows:
        """Add the ``gains`` of topics and words to the state, and return the read-out's inputs for all of ``x``."""
        parts = [self._topic_roots(state, counts), _roots(counts)]
        spreads = np.array([np.sqrt(part.var(axis=0).sum()) for part in parts]).clip(1e-3)
        state["gains"] = (np.sqrt([1 - self.word_share, self.word_share]) / spreads).astype(np.float32)
        if len(counts) < x.shape[0]:
            return _LazyInputs(self, state, x, blocks)
        return _readout_inputs(state, parts)

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """The read-out's margins, or each class's bound plus its log prior. See `Classifier.class_scores`."""
        counts = self._documents(x, blocks)
        if self.readout == "bound":
            return self._bounds(state, counts) + state["priors"]
        inputs = _readout_inputs(state, [self._topic_roots(state, counts), _roots(counts)])
        return READOUT.class_scores(state, inputs, [Block(inputs.shape[1], "dense")])

    def _documents(self, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Equation 2: the features' words side by side, as one document."""
        parts = []
        for counts, block in columns(x, blocks):
            if self.total:
                counts = proportions(counts) * self.total
            parts.append(counts * block.weight)
        return np.hstack(parts)

    def _infer(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        steps = 1 + min(self.passes // 2, 100)
        return lda.infer(counts, state["topics"], state["alphas"].mean(axis=0), steps)

    def _bounds(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        """Equation 3: each document's lower bound under each class's Dirichlet."""
        return lda.class_bounds(counts, state["topics"], state["alphas"], self._infer(state, counts), steps=5)

    def _topic_roots(self, state: Arrays, counts: np.ndarray) -> np.ndarray:
        return _roots(self._infer(state, counts))


def _roots(counts: np.ndarray) -> np.ndarray:
    """The roots of the proportions, whose dot product is the Hellinger kernel."""
    return np.sqrt(proportions(counts))


def _readout_inputs(state: Arrays, parts: list[np.ndarray]) -> np.ndarray:
    return np.hstack([part * gain for part, gain in zip(parts, state["gains"], strict=True) if gain])


@dataclass
class _ReadOut(Classifier):
    """Learns only the linear read-out, of topics that are given."""

    model: ALDA
    state: Arrays
    machine: Classifier

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        inputs = _LazyInputs(self.model, self.state, x, blocks)
        return self.state | self.machine.learn(inputs, y, [Block(inputs.shape[1], "dense")], seed)

    def learn_labels(self, x: Rows, labels: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        inputs = _LazyInputs(self.model, self.state, x, blocks)
        return self.state | self.machine.learn_labels(inputs, labels, [Block(inputs.shape[1], "dense")], seed)


class _LazyInputs:
    """The read-out's inputs for a training set that does not fit in memory."""

    def __init__(self, model: ALDA, state: Arrays, x: Rows, blocks: Sequence[Block]) -> None:
        self.model = model
        self.state = state
        self.x = x
        self.blocks = blocks
        # Topics are inferred once, since the read-out makes several passes.
        runs = [model._topic_roots(state, model._documents(x[run], blocks)) for run in chunks(x)]
        self.topic_roots = np.concatenate(runs)
        self.shape: tuple[int, ...] = (x.shape[0], self[np.arange(1)].shape[1])

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        words = _roots(self.model._documents(self.x[indices], self.blocks))
        return _readout_inputs(self.state, [self.topic_roots[indices], words])
