"""What every classifier provides."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from matrec_dist.encoding.base import Arrays, Kind

BLOCK_VALUES = 2**23  # how much of a matrix is in memory at once while scoring


class Rows(Protocol):
    """A matrix that may be too large for memory, of which any rows can be read."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray: ...


class Block(NamedTuple):
    """The run of columns that one feature contributes to a matrix.

    Attributes
    ----------
    width : int
    kind : {"counts", "dense", "descriptors"}
        Word counts, any real numbers, or descriptors end to end.
    weight : float
        Its importance beside the other blocks.
    dims : int
        The width of one descriptor, where the kind is ``descriptors``.
    """

    width: int
    kind: Kind
    weight: float = 1.0
    dims: int = 0


@dataclass
class Classifier:
    """A way to tell classes from vectors.

    Subclasses are dataclasses of settings. All that they learn is a few arrays, which they return.

    Attributes
    ----------
    accepts : tuple of str
        The kinds of `Block` that it can learn from.
    version : int
        Part of every stored result's key. Raise it when the values change.
    needs_pilot : bool
        Whether `for_part` builds on a fit to a sample.
    """

    accepts: ClassVar[tuple[Kind, ...]] = ("counts", "dense")
    version: ClassVar[int] = 1
    needs_pilot: ClassVar[bool] = False

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit the classifier.

        Parameters
        ----------
        x : Rows
            ``(images, columns)`` float32.
        y : numpy.ndarray
            ``(images,)`` classes, numbered from zero. Every class occurs.
        blocks : sequence of Block
            Which columns belong to which feature.
        seed : int

        Returns
        -------
        dict of numpy.ndarray
            The state that `class_scores` needs.
        """
        raise NotImplementedError

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Score each class for each image.

        Parameters
        ----------
        state : dict of numpy.ndarray
            From `learn`.
        x : numpy.ndarray
            ``(images, columns)`` float32.
        blocks : sequence of Block
            Which columns belong to which feature.

        Returns
        -------
        numpy.ndarray
            ``(images, classes)``. The highest wins, and a softmax at some temperature gives probabilities.
        """
        raise NotImplementedError

    def learn_labels(self, x: Rows, labels: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit the classifier where an image may have any number of labels.

        By default, an image is an example of each of its labels, or else of one more class that stands for none.

        Parameters
        ----------
        x, blocks, seed
            As for `learn`.
        labels : numpy.ndarray
            ``(images, labels)`` booleans. Every label occurs.
        """
        images, y = np.column_stack([labels, ~labels.any(axis=1)]).nonzero()
        return self.learn(SomeRows(x, images), y, blocks, seed) | {"label_count": np.array(labels.shape[1])}

    def label_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """``(images, labels)`` scores that compare from image to image, given the state from `learn_labels`."""
        scores = self.class_scores(state, x, blocks)
        if "label_count" not in state:  # each label has a machine of its own
            return scores
        return (scores - scores.mean(axis=1, keepdims=True))[:, : int(state["label_count"])]

    @property
    def learns_in_parts(self) -> bool:
        """Whether it has `for_part`."""
        return False

    def for_part(self, parts: int, pilot: Arrays) -> "Classifier":
        """The classifier for one of several like parts of a large training set.

        The mean of the parts' ``weights`` and ``bias`` stands for the whole set's. Their other arrays are equal.

        Parameters
        ----------
        parts : int
            How many there are.
        pilot : dict of numpy.ndarray
            What this classifier learned from a sample of the set, if it `needs_pilot`.

        References
        ----------
        Zhang, Duchi and Wainwright (2013). Communication-efficient algorithms for statistical optimization. JMLR.
        """
        raise NotImplementedError


class SomeRows:
    """Rows of a matrix, which may repeat."""

    def __init__(self, x: Rows, rows: np.ndarray) -> None:
        self.x, self.rows = x, rows
        self.shape: tuple[int, ...] = (len(rows), x.shape[1])

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self.x[self.rows[indices]]


def chunks(x: Rows, most: int = 2048, values: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
    """Cut a matrix's rows into runs that fit in memory.

    Parameters
    ----------
    x : Rows
    most, values : int
        The most rows, and the most values, in a run.

    Yields
    ------
    numpy.ndarray
        The indices of one run.
    """
    size = max(1, min(most, values // x.shape[1]))
    count = math.ceil(x.shape[0] / size)
    return iter(np.array_split(np.arange(x.shape[0]), count))


def columns(x: np.ndarray, blocks: Sequence[Block]) -> Iterator[tuple[np.ndarray, Block]]:
    """Cut a matrix into its blocks.

    Parameters
    ----------
    x : numpy.ndarray
    blocks : sequence of Block

    Yields
    ------
    part : numpy.ndarray
        A view of the block's columns.
    block : Block
    """
    start = 0
    for block in blocks:
        yield x[:, start : start + block.width], block
        start += block.width


def proportions(counts: np.ndarray) -> np.ndarray:
    """Scale each row to a sum of one.

    Parameters
    ----------
    counts : numpy.ndarray
        ``(rows, columns)``, none negative.

    Returns
    -------
    numpy.ndarray
        A row of zeros stays so.
    """
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-12))


def class_weights(y: np.ndarray) -> np.ndarray:
    """For each class, the weight that gives all classes the same total.

    Parameters
    ----------
    y : numpy.ndarray
        Each sample's class, numbered from zero.

    Returns
    -------
    numpy.ndarray
        ``(classes,)`` weights, whose mean over the samples is one.
    """
    counts = np.bincount(y)
    return len(y) / (np.count_nonzero(counts) * np.maximum(counts, 1))


def balanced_subset(y: np.ndarray, most: int) -> np.ndarray:
    """Take the first samples of each class in turn, so that small classes stay whole.

    Parameters
    ----------
    y : numpy.ndarray
        Each sample's class, numbered from zero.
    most : int
        How many to take. It is raised to the number of classes.

    Returns
    -------
    numpy.ndarray
        Ascending indices.
    """
    order = np.argsort(y.astype(np.min_scalar_type(y.max())), kind="stable")  # a radix sort, in few bits
    class_sizes = np.bincount(y)
    rank_in_class = np.empty(len(y), np.int64)
    rank_in_class[order] = np.arange(len(y)) - np.repeat(class_sizes.cumsum() - class_sizes, class_sizes)
    count = max(most, len(class_sizes))
    last_rank = np.searchsorted(np.bincount(rank_in_class).cumsum(), count)
    candidates = np.flatnonzero(rank_in_class <= last_rank)
    return np.sort(candidates[np.argsort(rank_in_class[candidates], kind="stable")[:count]])
