"""One-vs-all support vector machines with the squared hinge loss, by dual coordinate descent.

All classes share one Gram matrix. A training set that is too large for one is taken a block at a time
(Yu, Hsieh, Chang and Lin 2010), with explicit feature maps in place of the kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.kernels.simd import kernel
from matrec_dist.learners import additive
from matrec_dist.learners.base import Block, Classifier, Rows, chunks, columns, proportions
from matrec_dist.learners.one_vs_all import OneVsAll

EXACT_IMAGES = 4000
EXACT_VALUES = 100_000_000
LEAST_PASSES, MOST_PASSES = 4, 12  # over the blocks; the more blocks, the fewer are needed


@dataclass
class SVM(OneVsAll):
    """One-vs-all support vector machines, with all classes weighted alike.

    Parameters
    ----------
    kernel : {"linear", "intersection", "chi2"}
        For word counts, of which ``linear`` takes the square roots. Other vectors are always linear.
    c : float
        The cost of a margin error: ``1 / (lambda * images)``.
    power : float
        Proportions are raised to this before a kernel, which tames bursts of one word.

    References
    ----------
    Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for large-scale linear SVM.
        ICML.
    Yu, Hsieh, Chang and Lin (2010). Large linear classification when data cannot fit in memory. KDD.
    Boughorbel, Tarel and Boujemaa (2005). Generalized histogram intersection kernel for image recognition. ICIP.
    """

    kernel: Literal["linear", "intersection", "chi2"] = "linear"
    c: Annotated[float, Interval(gt=0, le=1e6)] = 3.0
    power: Annotated[float, Interval(gt=0, le=1)] = 1.0

    def learn_signs(self, x: Rows, signs: np.ndarray, costs: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit independent two-class machines, so that an image may belong to several classes.

        Parameters
        ----------
        x : Rows
            ``(images, columns)`` float32.
        signs : numpy.ndarray
            ``(classes, images)`` float32: 1 where the image is of the class, or else -1.
        costs : numpy.ndarray
            ``(images,)`` factors on ``c``.
        blocks : sequence of Block
            Which columns belong to which feature.
        seed : int

        Returns
        -------
        dict of numpy.ndarray
            ``weights`` and ``bias``; for an exact kernel, also ``support`` and ``duals``.
        """
        signs = np.ascontiguousarray(signs)
        ridge = (0.5 / (self.c * costs)).astype(np.float32)  # what the squared loss adds to the Gram matrix's diagonal
        if len(ridge) > EXACT_IMAGES or len(ridge) * x.shape[1] > EXACT_VALUES:
            return self._learn_in_blocks(x, signs, ridge, blocks, seed)
        linear, nonlinear = self._gather(x, blocks, mapped=False)
        mean = linear.mean(axis=0)
        linear -= mean  # centred, the problem is far better conditioned
        gram = linear @ linear.T
        row_means = np.zeros(len(ridge), np.float32)
        if nonlinear.size:
            gram += additive.similarities(nonlinear, nonlinear, self.kernel)
            row_means = gram.mean(axis=0)
            gram -= row_means + (row_means - row_means.mean())[:, None]
        gram += 1  # a constant feature, whose weight is the bias
        duals = np.zeros_like(signs)
        _descend(gram, signs, ridge, duals, np.zeros_like(signs), 200, seed)
        bias = duals.sum(axis=1) - duals @ (row_means - row_means.mean())
        duals -= duals.mean(axis=1, keepdims=True)
        weights = duals @ linear
        state = {"weights": weights, "bias": bias - weights @ mean}
        if nonlinear.size:
            state |= {"support": nonlinear, "duals": duals}
        return state

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Each machine's margin. See `Classifier.class_scores`."""
        linear, nonlinear = self._prepare(x, blocks, mapped="support" not in state)
        scores = linear @ state["weights"].T + state["bias"]
        if nonlinear.size:
            scores += additive.similarities(nonlinear, state["support"], self.kernel) @ state["duals"].T
        return scores

    @property
    def learns_in_parts(self) -> bool:
        """It is linear at that size."""
        return True

    def for_part(self, parts: int, pilot: Arrays) -> Classifier:
        """Each image's error counts for those of the other parts too. See `Classifier.for_part`."""
        return replace(self, c=self.c * parts)

    def _prepare(self, x: np.ndarray, blocks: Sequence[Block], mapped: bool) -> tuple[np.ndarray, np.ndarray]:
        """The columns for a dot product and those for the kernel, scaled so that the kernels average."""
        linear, nonlinear = [x[:, :0]], [x[:, :0]]
        total_weight = sum(block.weight for block in blocks)
        for part, block in columns(x, blocks):
            share = block.weight / total_weight
            if block.kind == "dense":
                linear.append(part * share**0.5)
            elif self.kernel == "linear":
                linear.append(np.sqrt(proportions(part) * share))
            elif mapped:
                linear.append(additive.feature_map(proportions(part**self.power) * share, self.kernel))
            else:
                nonlinear.append(proportions(part**self.power) * share)
        return np.hstack(linear), np.hstack(nonlinear)

    def _gather(self, x: Rows, blocks: Sequence[Block], mapped: bool) -> list[np.ndarray]:
        """`_prepare` for all of ``x``, without a second copy of it."""
        matrices: list[np.ndarray] = []
        for indices in chunks(x):
            parts = self._prepare(x[indices], blocks, mapped)
            if not matrices:
                matrices = [np.empty((x.shape[0], part.shape[1]), np.float32) for part in parts]
            for matrix, part in zip(matrices, parts, strict=True):
                matrix[indices] = part
        return matrices

    def _learn_in_blocks(
        self, x: Rows, signs: np.ndarray, ridge: np.ndarray, blocks: Sequence[Block], seed: int
    ) -> Arrays:
        """The answer is the mean over the last passes, since each block pulls the weights its own way."""
        runs = list(chunks(x, 1024, 2**23 if self.kernel == "linear" else 2**22))
        duals = np.zeros_like(signs)
        mean = self._prepare(x[runs[0]], blocks, mapped=True)[0].mean(axis=0)
        weights = np.zeros((len(signs), len(mean)), np.float32)
        bias = np.zeros((len(signs), 1), np.float32)
        passes = min(MOST_PASSES, max(LEAST_PASSES, 240 // len(runs)))
        state = {"weights": np.zeros_like(weights), "bias": np.zeros(len(signs), np.float32)}
        averaged_passes = passes // 3
        rng = np.random.default_rng(seed)

        @lru_cache(maxsize=EXACT_VALUES // (len(runs[0]) * (len(mean) + len(runs[0]))))
        def with_gram(run: int) -> tuple[np.ndarray, np.ndarray]:
            """Most of a pass's time goes here, so as many blocks are kept as an exact fit has room for."""
            linear = self._prepare(x[runs[run]], blocks, mapped=True)[0] - mean
            return linear, linear @ linear.T + 1

        for remaining in range(passes, 0, -1):
            for run in rng.permutation(len(runs)).tolist():
                indices = runs[run]
                linear, gram = with_gram(run)
                run_duals, run_signs = duals[:, indices].copy(), signs[:, indices].copy()
                margins = weights @ linear.T + bias
                _descend(gram, run_signs, ridge[indices], run_duals, margins, 2, int(rng.integers(2**31)))
                change = run_duals - duals[:, indices]
                duals[:, indices] = run_duals
                weights += change @ linear
                bias += change.sum(axis=1, keepdims=True)
                if remaining <= averaged_passes:
                    state["weights"] += weights / (averaged_passes * len(runs))
                    state["bias"] += (bias[:, 0] - weights @ mean) / (averaged_passes * len(runs))
        return state


@kernel
def _descend(
    gram: np.ndarray,
    signs: np.ndarray,
    ridge: np.ndarray,
    duals: np.ndarray,
    margins: np.ndarray,
    sweeps: int,
    seed: int,
) -> None:
    """Improve the signed ``duals`` in place, keeping ``margins`` in step, until no gradient exceeds 0.01."""
    np.random.seed(seed)
    count = len(gram)
    order = np.arange(count)
    open_classes = np.ones(len(signs), np.bool_)
    for _ in range(sweeps):
        np.random.shuffle(order)
        moved, any_moved = np.zeros(len(signs), np.bool_), False
        for i in order:
            row = gram[i]
            for c in range(len(signs)):
                if not open_classes[c]:
                    continue
                sign = signs[c, i]
                curvature = row[i] + ridge[i]
                alpha = sign * duals[c, i]
                gradient = sign * margins[c, i] - np.float32(1) + ridge[i] * alpha
                step = max(alpha - gradient / curvature, np.float32(0)) - alpha
                if abs(step) * curvature > 0.01:
                    moved[c] = any_moved = True
                    step = sign * step
                    margin = margins[c]
                    duals[c, i] += step
                    for j in range(count):
                        margin[j] += step * row[j]
        open_classes = moved
        if not any_moved:
            break
