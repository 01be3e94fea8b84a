"""What every classifier provides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from matrec_dist.encoding.base import Arrays, Kind

BLOCK_VALUES = 2**23  # how much of a matrix is in memory at once while scoring


class Rows(Protocol):
    """A matrix that may be too large for memory, of which any rows can be read."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, indices: Any, /) -> np.ndarray: ...


class Block(NamedTuple):
    """The run of columns that one branch contributes."""

    width: int
    kind: Kind
    weight: float = 1.0
    dims: int = 0  #: the width of one descriptor, where the kind is ``descriptors``


@dataclass
class Classifier:
    """Subclasses are dataclasses of settings. All that they learn is a few arrays, which they return."""

    accepts: ClassVar[tuple[Kind, ...]] = ("counts", "dense")
    version: ClassVar[int] = 1

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """``y`` numbers the classes from zero, and every class occurs."""
        raise NotImplementedError

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """``(n, classes)``; the highest wins, and a softmax at some temperature gives probabilities."""
        raise NotImplementedError


def chunks(x: Rows, most: int = 2048, values: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
    """The indices of ``x``, in runs whose rows fit in memory."""
    size = max(1, min(most, values // x.shape[1]))
    return iter(np.array_split(np.arange(x.shape[0]), -(-x.shape[0] // size)))


def columns(x: np.ndarray, blocks: Sequence[Block]) -> Iterator[tuple[np.ndarray, Block]]:
    start = 0
    for block in blocks:
        yield x[:, start : start + block.width], block
        start += block.width


def proportions(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-12))


def class_weights(y: np.ndarray) -> np.ndarray:
    """For each class, the weight that gives all classes the same total."""
    counts = np.bincount(y)
    return len(y) / (np.count_nonzero(counts) * np.maximum(counts, 1))


def balanced_subset(y: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` indices, ascending: the first of each class, so that small classes stay whole."""
    order = np.argsort(y, kind="stable")
    ranks = np.empty(len(y), np.int64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return np.sort(np.argsort(ranks, kind="stable")[: max(most, y.max() + 1)])
