"""Semantic texton forests (Shotton, Johnson and Cipolla, CVPR 2008).

The texton forest sorts pixels by their patches. Its nodes and class distributions are pooled in cells,
beside colour, gradients and position. The segmentation forest reads rectangles of those cells, and an
image-level prior reweights its answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from numpy.lib.stride_tricks import sliding_window_view

from matrec_dist.encoding import forest
from matrec_dist.encoding.base import Arrays
from matrec_dist.encoding.forest import RECTANGLE, Forest
from matrec_dist.encoding.integrals import integrals
from matrec_dist.encoding.textons import TextonDepth, Trees, Tries, bag_of_textons, level_counts
from matrec_dist.features.cells import IMAGE_PLANES, image_planes
from matrec_dist.features.image import Image, mirrored
from matrec_dist.kernels.simd import kernel
from matrec_dist.learners.segmenter import VOID, CellSegmenter, balanced_draw, normalised

CELL, POINTS = 8, 3  # a cell is about 8 pixels wide, and holds 3x3 of the points that the texton forest sorts
LEVELS = 4  # of the texton trees, whose nodes the segmentation forest may count
MAX_VALUE = 63  # of a cell's values; with rectangles of at most 32x32 cells, their sums fit 16 bits


@dataclass
class STF(CellSegmenter):
    """A texton forest, a segmentation forest on its output, and an image-level prior.

    Parameters
    ----------
    supervision : {"full", "weak", "none"}
        ``weak`` uses only each image's set of classes. With ``none``, the texton forest splits without labels.
    views : int
        Of each training image; 1 is no augmentation.
    patch : int
        The width in pixels of the patches that the texton forest sorts.
    patches : int
        How many it learns from.
    trees, depth : int
        The texton forest's size.
    tries : int
        The tests that it tries at each node.
    segment_trees, segment_depth : int
        The segmentation forest's size. Without trees, the texton forest answers alone.
    segment_tries : int
        The tests that it tries at each node.
    segment_cells : int
        That each segmentation tree learns from.
    prior : bool
        Whether to learn the image-level prior.

    References
    ----------
    Shotton, Johnson and Cipolla (2008). Semantic texton forests for image categorization and segmentation. CVPR.
    """

    supervision: Literal["full", "weak", "none"] = "full"
    views: Annotated[int, Interval(ge=1, le=20)] = 6
    patch: Annotated[int, Interval(ge=3, le=41)] = 21
    patches: Annotated[int, Interval(ge=100, le=2_000_000)] = 300_000
    trees: Trees = 5
    depth: TextonDepth = 10
    tries: Tries = 500
    segment_trees: Annotated[int, Interval(ge=0, le=200)] = 32
    segment_depth: Annotated[int, Interval(ge=1, le=24)] = 16
    segment_tries: Tries = 200
    segment_cells: Annotated[int, Interval(ge=100, le=2_000_000)] = 120_000
    prior: bool = True
    accepts = ("counts", "dense")

    def padded(self, image: Image) -> np.ndarray:
        """An image's CIELab pixels, mirrored outwards by half a patch.

        Parameters
        ----------
        image : Image

        Returns
        -------
        numpy.ndarray
        """
        return mirrored(image.lab, self.patch // 2)

    def draw_patches(
        self, image: Image, labels: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw patches round labelled pixels, as `balanced_draw` does.

        Parameters
        ----------
        image : Image
        labels : numpy.ndarray
            ``(height, width)`` classes, or `VOID`.
        count : int
        rng : numpy.random.Generator

        Returns
        -------
        patches : numpy.ndarray
            ``(n, 3 * patch**2)`` uint8 CIELab values.
        labels : numpy.ndarray
            Of their middle pixels.
        """
        chosen = balanced_draw(labels.ravel(), count, rng)
        windows = sliding_window_view(self.padded(image), (self.patch, self.patch, 3))[:, :, 0]
        patches = windows[np.unravel_index(chosen, labels.shape)]
        return patches.reshape(len(chosen), 3 * self.patch**2), labels.ravel()[chosen]


class TextonFeatures(NamedTuple):
    """What the texton forest makes of an image.

    Attributes
    ----------
    bag : numpy.ndarray
        The whole image's bag of semantic textons.
    regions : numpy.ndarray
        ``(rows, columns, classes)``: each cell's mean leaf distribution.
    planes : numpy.ndarray
        ``(planes, rows, columns)`` uint8: all that the segmentation forest reads.
    """

    bag: np.ndarray
    regions: np.ndarray
    planes: np.ndarray


class TextonForest:
    """A fitted forest that sorts pixels by their patches.

    Parameters
    ----------
    settings : STF
    arrays : dict of numpy.ndarray
        A `Forest`'s fields, and ``shares``: each node's class distribution.

    Attributes
    ----------
    planes : int
        How many it makes for the segmentation forest.
    """

    def __init__(self, settings: STF, arrays: Arrays) -> None:
        self.settings = settings
        self.shares = arrays["shares"].astype(np.float32)
        self.trees = Forest.of(arrays, below=3 * settings.patch**2, kinds=range(RECTANGLE))
        self.deep_codes = self.trees.codes(settings.depth)
        self.shallow_codes = self.trees.codes(LEVELS)
        if len(self.shares) != len(self.deep_codes):
            raise ValueError("a tree's leaves are inconsistent")
        counted_nodes = len(self.trees.roots) * (2 ** (LEVELS + 1) - 2)
        self.planes = IMAGE_PLANES + self.shares.shape[1] + counted_nodes

    def features(self, image: Image) -> TextonFeatures:
        """Sort an image's pixels, and pool the results in cells.

        Parameters
        ----------
        image : Image

        Returns
        -------
        TextonFeatures
        """
        height, width = image.shape
        grid = max(1, round(height / CELL)), max(1, round(width / CELL))
        leaves = self._leaves(image, _points(height, grid[0]), _points(width, grid[1]))
        regions, counts = _pool(leaves, self.shares, self.shallow_codes, *grid)
        nodes = [level.reshape(*grid, -1) * np.uint8(MAX_VALUE // POINTS**2) for level in level_counts(counts)]
        planes = np.dstack([_quantised(image_planes(image, grid)), _quantised(np.sqrt(regions)), *nodes])
        bag = bag_of_textons(self.deep_codes[leaves], self.settings.depth)
        return TextonFeatures(bag, regions, np.ascontiguousarray(planes.transpose(2, 0, 1)))

    def _leaves(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the patches round these pixels end. The tests are moved to read the image, so none is copied."""
        padded = self.settings.padded(image)
        image_stride, patch_stride = padded[0].size, 3 * self.settings.patch
        starts = (rows[:, None] * image_stride + 3 * columns).reshape(-1, 1)
        tests = self.trees.tests.astype(np.int32)
        down, across = np.divmod(tests[:, 1:3], patch_stride)
        tests[:, 1:3] = down * image_stride + across
        return self.trees._replace(tests=tests).leaves(padded.ravel(), starts)


def _points(pixels: int, cells: int) -> np.ndarray:
    """Along one axis, the pixels that the texton forest sorts."""
    count = cells * POINTS
    return ((np.arange(count) + 0.5) * pixels / count).astype(int)


def _quantised(values: np.ndarray) -> np.ndarray:
    return (values.clip(0, 1) * MAX_VALUE + 0.5).astype(np.uint8)


@kernel
def _pool(
    leaves: np.ndarray, shares: np.ndarray, codes: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean class distribution, and its points' counts under each node at depth `LEVELS`."""
    regions = np.zeros((rows, columns, shares.shape[1]), np.float32)
    counts = np.zeros((rows, columns, len(leaves), 2**LEVELS), np.uint8)
    for tree in range(len(leaves)):
        for y in range(rows * POINTS):
            for x in range(columns * POINTS):
                leaf = leaves[tree, y * columns * POINTS + x]
                region = regions[y // POINTS, x // POINTS]
                counts[y // POINTS, x // POINTS, tree, codes[leaf]] += 1
                for c in range(len(region)):
                    region[c] += shares[leaf, c]
    return regions / np.float32(len(leaves) * POINTS**2), counts


def rectangle_tests(planes: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a pool of tests: rectangles of all sizes, half of them round the cell itself.

    Parameters
    ----------
    planes, classes : int
        How many there are. The image's, the classes' and the nodes' planes each get a fixed share.
    rng : numpy.random.Generator

    Returns
    -------
    numpy.ndarray
        ``(tests, 6)`` int16.
    """
    count = 50_000
    family_starts = np.array([0, IMAGE_PLANES, IMAGE_PLANES + classes, planes])
    family = rng.choice(3, count, p=[0.35, 0.4, 0.25])
    log_sides = rng.uniform(0, np.log(32), (count, 1)) + rng.uniform(-0.5, 0.5, (count, 2))
    sides = np.exp(log_sides).clip(1, 32).astype(int)
    reach = rng.uniform(0, 12, (count, 1))
    reach[rng.random((count, 1)) >= 0.5] = 0
    corners = np.rint(reach * rng.uniform(-1, 1, (count, 2))) - sides // 2
    plane = rng.integers(family_starts[family], family_starts[family + 1])
    columns = [np.full(count, RECTANGLE), plane, corners, corners + sides]
    return np.column_stack(columns).astype(np.int16)


def segment_trees(
    settings: STF, views: Sequence[np.ndarray], labels: np.ndarray, weights: np.ndarray, seeds: Sequence[int]
) -> Arrays:
    """Grow segmentation trees, each on a draw of the cells. All the labelled cells then fill their leaves.

    Parameters
    ----------
    settings : STF
    views : sequence of numpy.ndarray
        Each image's `TextonFeatures.planes`.
    labels : numpy.ndarray
        The class of each of their cells, or `VOID`.
    weights : numpy.ndarray
        Of each class, in the leaves.
    seeds : sequence of int
        One for each tree.

    Returns
    -------
    dict of numpy.ndarray
        A `Forest`'s fields, and ``shares``: each node's class distribution, in 255ths.
    """
    data, samples = integrals(views)
    labelled = labels != VOID
    samples, labels = samples[labelled], labels[labelled]
    trees = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        subset = balanced_draw(labels, settings.segment_cells, rng)
        class_sizes = np.bincount(labels[subset], minlength=len(weights))
        tree = forest.grow(
            data,
            samples[subset],
            labels[subset],
            class_sizes.max() / np.maximum(class_sizes, 1),
            rectangle_tests(len(views[0]), len(weights), rng),
            depth=settings.segment_depth,
            tries=settings.segment_tries,
            least=12,
            seed=seed,
        )
        trees.append(tree)
    joined = Forest.joined(trees)
    shares = forest.distributions(joined, joined.leaves(data, samples), labels, weights)
    return joined._asdict() | {"shares": np.rint(shares * 255).astype(np.uint8)}


@dataclass
class SegmentationForest:
    """A fitted forest that classifies cells by the rectangles round them.

    Parameters
    ----------
    arrays : dict of numpy.ndarray
        From `segment_trees`.
    planes : int
        See `TextonForest`.
    """

    arrays: Arrays
    planes: int

    @cached_property
    def trees(self) -> Forest:
        """The trees, checked on first use."""
        trees = Forest.of(self.arrays, below=self.planes, kinds=[RECTANGLE])
        if len(self.arrays["shares"]) != len(trees.paths):
            raise ValueError("a tree's leaves are inconsistent")
        return trees

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        """Classify an image's cells.

        Parameters
        ----------
        planes : numpy.ndarray
            See `TextonFeatures`.

        Returns
        -------
        numpy.ndarray
            ``(rows, columns, classes)`` float32.
        """
        leaves = self.trees.leaves(*integrals([planes]))
        sums = _add_leaves(leaves, self.arrays["shares"])
        return normalised(sums.reshape(*planes.shape[1:], -1))


@kernel
def _add_leaves(leaves: np.ndarray, shares: np.ndarray) -> np.ndarray:
    sums = np.full((leaves.shape[1], shares.shape[1]), 10, np.float32)  # no class is ever ruled out
    for tree in range(len(leaves)):
        for i in range(len(sums)):
            for c in range(shares.shape[1]):
                sums[i, c] += shares[leaves[tree, i], c]
    return sums
