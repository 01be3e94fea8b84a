"""One-vs-all support vector machines with the squared hinge loss, by dual coordinate descent.

All classes share one Gram matrix. A training set that is too large for one is taken a block at a time
(Yu, Hsieh, Chang and Lin 2010), with explicit feature maps in place of the kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.kernels.simd import kernel
from matrec_dist.learners import additive
from matrec_dist.learners.base import Block, Classifier, Rows, chunks, class_weights, columns, proportions

EXACT_IMAGES = 4000
EXACT_VALUES = 100_000_000
LEAST_PASSES, MOST_PASSES = 4, 12  # over the blocks; the more blocks, the fewer are needed


@dataclass
class SVM(Classifier):
    """``kernel`` applies to word counts, and ``linear`` takes their square roots. Other vectors are linear."""

    kernel: Literal["linear", "intersection", "chi2"] = "linear"
    c: Annotated[float, Interval(gt=0, le=1e6)] = 3.0  #: the cost of a margin error: 1 / (lambda * images)
    #: Proportions are raised to this before a kernel, which tames bursts of one word (Boughorbel et al. 2005).
    power: Annotated[float, Interval(gt=0, le=1)] = 1.0

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        signs = np.where(y == np.arange(y.max() + 1)[:, None], np.float32(1), np.float32(-1))
        return self.learn_signs(x, signs, class_weights(y)[y], blocks, seed)

    def learn_signs(self, x: Rows, signs: np.ndarray, costs: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """``signs`` is ``(classes, images)``, so an image may belong to several classes."""
        slack, signs = (0.5 / (self.c * costs)).astype(np.float32), np.ascontiguousarray(signs)
        if len(slack) > EXACT_IMAGES or len(slack) * x.shape[1] > EXACT_VALUES:
            return self._learn_in_blocks(x, signs, slack, blocks, seed)
        flat, curved = self._gather(x, blocks, mapped=False)
        mean = flat.mean(axis=0)
        flat -= mean  # centred, the problem is far better conditioned
        gram = flat @ flat.T
        typical = np.zeros(len(slack), np.float32)
        if curved.size:
            gram += additive.similarities(curved, curved, self.kernel)
            typical = gram.mean(axis=0)
            gram -= typical + (typical - typical.mean())[:, None]
        gram += 1
        duals = np.zeros_like(signs)
        _descend(gram, signs, slack, duals, np.zeros_like(signs), 200, seed)
        bias = duals.sum(axis=1) - duals @ (typical - typical.mean())
        duals -= duals.mean(axis=1, keepdims=True)
        weights = duals @ flat
        state = {"weights": weights, "bias": bias - weights @ mean}
        return state | ({"support": curved, "duals": duals} if curved.size else {})

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        flat, curved = self._prepare(x, blocks, mapped="support" not in state)
        scores = flat @ state["weights"].T + state["bias"]
        if curved.size:
            scores += additive.similarities(curved, state["support"], self.kernel) @ state["duals"].T
        return scores

    def _prepare(self, x: np.ndarray, blocks: Sequence[Block], mapped: bool) -> tuple[np.ndarray, np.ndarray]:
        """The columns for a dot product and those for the kernel, scaled so that the kernels average."""
        flat, curved = [x[:, :0]], [x[:, :0]]
        for part, block in columns(x, blocks):
            share = block.weight / sum(other.weight for other in blocks)
            if block.kind == "dense":
                flat.append(part * share**0.5)
            elif self.kernel == "linear":
                flat.append(np.sqrt(proportions(part) * share))
            elif mapped:
                flat.append(additive.feature_map(proportions(part**self.power) * share, self.kernel))
            else:
                curved.append(proportions(part**self.power) * share)
        return np.hstack(flat), np.hstack(curved)

    def _gather(self, x: Rows, blocks: Sequence[Block], mapped: bool) -> list[np.ndarray]:
        """`_prepare` for all of ``x``, without a second copy of it."""
        wholes: list[np.ndarray] = []
        for indices in chunks(x):
            parts = self._prepare(x[indices], blocks, mapped)
            wholes = wholes or [np.empty((x.shape[0], part.shape[1]), np.float32) for part in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[indices] = part
        return wholes

    def _learn_in_blocks(
        self, x: Rows, signs: np.ndarray, slack: np.ndarray, blocks: Sequence[Block], seed: int
    ) -> Arrays:
        """The answer is the mean over the last passes, since each block pulls the weights its own way."""
        runs = list(chunks(x, 1024, 2**23 if self.kernel == "linear" else 2**22))
        duals = np.zeros_like(signs)
        mean = self._prepare(x[runs[0]], blocks, mapped=True)[0].mean(axis=0)
        weights, bias = np.zeros((len(signs), len(mean)), np.float32), np.zeros((len(signs), 1), np.float32)
        passes = min(MOST_PASSES, max(LEAST_PASSES, 240 // len(runs)))
        state = {"weights": np.zeros_like(weights), "bias": np.zeros(len(signs), np.float32)}
        kept, rng = passes // 3, np.random.default_rng(seed)
        for remaining in range(passes, 0, -1):
            for run in rng.permutation(len(runs)):
                indices = runs[run]
                flat = self._prepare(x[indices], blocks, mapped=True)[0] - mean
                own, own_signs = duals[:, indices].copy(), signs[:, indices].copy()
                margins = weights @ flat.T + bias
                _descend(flat @ flat.T + 1, own_signs, slack[indices], own, margins, 2, int(rng.integers(2**31)))
                change, duals[:, indices] = own - duals[:, indices], own
                weights += change @ flat
                bias += change.sum(axis=1, keepdims=True)
                if remaining <= kept:
                    state["weights"] += weights / (kept * len(runs))
                    state["bias"] += (bias[:, 0] - weights @ mean) / (kept * len(runs))
        return state


@kernel
def _descend(
    gram: np.ndarray,
    signs: np.ndarray,
    slack: np.ndarray,
    duals: np.ndarray,
    margins: np.ndarray,
    sweeps: int,
    seed: int,
) -> None:
    """Improve the signed ``duals`` in place, keeping ``margins`` in step, until no gradient exceeds 0.01."""
    np.random.seed(seed)
    count, order = len(gram), np.arange(len(gram))
    open_classes = np.ones(len(signs), np.bool_)
    for _ in range(sweeps):
        np.random.shuffle(order)
        moved = np.zeros(len(signs), np.bool_)
        for i in order:
            row = gram[i]
            for c in range(len(signs)):
                if not open_classes[c]:
                    continue
                sign, curvature = signs[c, i], row[i] + slack[i]
                alpha = sign * duals[c, i]
                gradient = sign * margins[c, i] - np.float32(1) + slack[i] * alpha
                step = max(alpha - gradient / curvature, np.float32(0)) - alpha
                if abs(step) * curvature > 0.01:
                    moved[c], step, margin = True, sign * step, margins[c]
                    duals[c, i] += step
                    for j in range(count):
                        margin[j] += step * row[j]
        open_classes = moved
        if not moved.any():
            break
