"""Semantic texton forests (Shotton, Johnson and Cipolla, CVPR 2008).

The texton forest sorts pixels by their patches. Its nodes and class distributions are pooled in cells,
beside colour, gradients and position. The segmentation forest reads rectangles of those cells, and an
image-level prior reweights its answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
from annotated_types import Interval
from numpy.lib.stride_tricks import sliding_window_view

from matrec_dist.encoding import forest
from matrec_dist.encoding.base import Arrays
from matrec_dist.encoding.forest import RECTANGLE, Forest
from matrec_dist.encoding.textons import TextonDepth, Trees, Tries, bag_of_textons, level_counts
from matrec_dist.features.image import Image, mirrored, resize
from matrec_dist.kernels.simd import kernel
from matrec_dist.learners.segmenter import VOID, Segmenter, balanced_draw, normalised

CELL, POINTS = 8, 3  # a cell is about 8 pixels wide, and holds 3x3 of the points that the texton forest sorts
LEVELS = 4  # of the texton trees, whose nodes the segmentation forest may count
TOP = 63  # of a cell's values; with rectangles of at most 32x32 cells, their sums fit 16 bits
PLAIN_PLANES = 3 + 8 + 2 + 2  # colour, gradient orientations, roughness, position


@dataclass
class STF(Segmenter):
    #: ``weak``: only each image's set of classes is used. ``none``: the texton forest splits without labels.
    supervision: Literal["full", "weak", "none"] = "full"
    views: Annotated[int, Interval(ge=1, le=20)] = 6  #: of each training image; 1 is no augmentation
    patch: Annotated[int, Interval(ge=3, le=41)] = 21
    patches: Annotated[int, Interval(ge=100, le=2_000_000)] = 300_000
    trees: Trees = 5
    depth: TextonDepth = 10
    tries: Tries = 500
    segment_trees: Annotated[int, Interval(ge=0, le=200)] = 32  #: 0 leaves the texton forest alone
    segment_depth: Annotated[int, Interval(ge=1, le=24)] = 16
    segment_tries: Tries = 200
    segment_cells: Annotated[int, Interval(ge=100, le=2_000_000)] = 120_000  #: that each tree learns from
    prior: bool = True
    accepts = ("counts", "dense")

    def padded(self, image: Image) -> np.ndarray:
        return mirrored(image.lab, self.patch // 2)

    def draw_patches(
        self, image: Image, labels: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Flat Lab patches round labelled pixels, and those pixels' labels."""
        chosen = balanced_draw(labels.ravel(), count, rng)
        windows = sliding_window_view(self.padded(image), (self.patch, self.patch, 3))[:, :, 0]
        patches = windows[np.unravel_index(chosen, labels.shape)]
        return patches.reshape(len(chosen), 3 * self.patch**2), labels.ravel()[chosen]


class Survey(NamedTuple):
    """What the texton forest makes of an image."""

    bag: np.ndarray  #: the whole image's bag of semantic textons
    regions: np.ndarray  #: ``(rows, columns, classes)``: each cell's mean leaf distribution
    planes: np.ndarray  #: ``(planes, rows, columns)`` uint8: all that the segmentation forest reads


class TextonForest:
    def __init__(self, settings: STF, arrays: Arrays) -> None:
        self.settings, self.shares = settings, arrays["shares"].astype(np.float32)
        self.trees = Forest.of(arrays, below=3 * settings.patch**2, kinds=range(RECTANGLE))
        self.deep, self.shallow = self.trees.codes(settings.depth), self.trees.codes(LEVELS)
        if len(self.shares) != len(self.deep):
            raise ValueError("a tree's leaves are inconsistent")
        self.planes = PLAIN_PLANES + self.shares.shape[1] + len(self.trees.roots) * (2 ** (LEVELS + 1) - 2)

    def survey(self, image: Image) -> Survey:
        grid = tuple(max(1, round(side / CELL)) for side in image.shape)
        padded, run = self.settings.padded(image), 3 * self.settings.patch
        ys, xs = (
            ((np.arange(n * POINTS) + 0.5) * side / (n * POINTS)).astype(int)
            for n, side in zip(grid, image.shape, strict=True)
        )
        starts = (ys[:, None] * padded[0].size + 3 * xs).reshape(-1, 1)
        tests = self.trees.tests.astype(np.int32)  # from places in a patch to places in this image
        tests[:, 1:3] = tests[:, 1:3] // run * padded[0].size + tests[:, 1:3] % run
        leaves = self.trees._replace(tests=tests).leaves(padded.ravel(), starts)
        regions, counts = _pool(leaves, self.shares, self.shallow, *grid)
        nodes = [level.reshape(*grid, -1) * np.uint8(TOP // POINTS**2) for level in level_counts(counts)]
        planes = np.dstack([_quantised(_plain_planes(image, grid)), _quantised(np.sqrt(regions)), *nodes])
        bag = bag_of_textons(self.deep[leaves], self.settings.depth)
        return Survey(bag, regions, np.ascontiguousarray(planes.transpose(2, 0, 1)))


def _quantised(values: np.ndarray) -> np.ndarray:
    return (values.clip(0, 1) * TOP + 0.5).astype(np.uint8)


def _plain_planes(image: Image, grid: tuple[int, ...]) -> np.ndarray:
    """Values from 0 to about 1."""
    shape = grid[0], grid[1]
    colour = (resize(image.lab, shape) - np.array([0, 78, 68], np.float32)) / np.array([255, 110, 130], np.float32)
    energy = _orientations(*image.gradients, *grid) * np.float32(grid[0] * grid[1] / image.mask.size)
    strength = energy.sum(axis=2, keepdims=True)
    fine = resize(abs(cv2.Laplacian(image.grey, cv2.CV_32F)), shape)[..., None]
    position = (np.indices(grid, np.float32).transpose(1, 2, 0) + 0.5) / np.array(grid, np.float32)
    position[..., 1] = abs(2 * position[..., 1] - 1)
    return np.dstack(
        [colour, np.sqrt(energy / (strength + 0.003)), 2.2 * np.sqrt(strength), fine / (6 * strength + 0.01), position]
    )


@kernel
def _orientations(magnitude: np.ndarray, angle: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Each cell's gradient, summed in 8 orientations without sign."""
    height, width = magnitude.shape
    out = np.zeros((rows, columns, 8), np.float32)
    cells = (np.arange(width) * columns // width).astype(np.uint32)
    for y in range(height):
        row = out[y * rows // height]
        for x in range(width):
            row[cells[x], np.uint32(angle[y, x] * np.float32(8 / np.pi) + np.float32(0.5)) & 7] += magnitude[y, x]
    return out


@kernel
def _pool(
    leaves: np.ndarray, shares: np.ndarray, codes: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    regions = np.zeros((rows, columns, shares.shape[1]), np.float32)
    counts = np.zeros((rows, columns, len(leaves), 2**LEVELS), np.uint8)
    for tree in range(len(leaves)):
        for y in range(rows * POINTS):
            for x in range(columns * POINTS):
                leaf, region = leaves[tree, y * columns * POINTS + x], regions[y // POINTS, x // POINTS]
                counts[y // POINTS, x // POINTS, tree, codes[leaf]] += 1
                for c in range(len(region)):
                    region[c] += shares[leaf, c]
    return regions / np.float32(len(leaves) * POINTS**2), counts


def integrals(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The views' integral images end to end, and a sample for each of their cells."""
    sizes = [len(planes) * (planes.shape[1] + 1) * (planes.shape[2] + 1) for planes in views]
    data, samples, start = np.zeros(sum(sizes), np.uint16), [], 0
    for planes, size in zip(views, sizes, strict=True):
        count, height, width = planes.shape
        _integrate(planes, data[start : start + size].reshape(count, height + 1, width + 1))
        rows, columns = np.indices((height, width)).reshape(2, -1)
        samples.append(np.stack(np.broadcast_arrays(start, rows, columns, height, width), axis=1))
        start += size
    return data, np.concatenate(samples)


@kernel
def _integrate(planes: np.ndarray, out: np.ndarray) -> None:
    for p in range(len(planes)):
        for y in range(planes.shape[1]):
            running = 0
            for x in range(planes.shape[2]):
                running += planes[p, y, x]
                out[p, y + 1, x + 1] = out[p, y, x + 1] + running


def rectangle_tests(planes: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Rectangles of all sizes, half of them round the cell itself; plain, class and node planes alike."""
    count, edges = 50_000, np.array([0, PLAIN_PLANES, PLAIN_PLANES + classes, planes])
    family = rng.choice(3, count, p=[0.35, 0.4, 0.25])
    sides = np.exp(rng.uniform(0, np.log(32), (count, 1)) + rng.uniform(-0.5, 0.5, (count, 2))).clip(1, 32).astype(int)
    reach = rng.uniform(0, 12, (count, 1)) * (rng.random((count, 1)) < 0.5)
    corners = np.rint(reach * rng.uniform(-1, 1, (count, 2))) - sides // 2
    columns = [np.full(count, RECTANGLE), rng.integers(edges[family], edges[family + 1]), corners, corners + sides]
    return np.column_stack(columns).astype(np.int16)


def segment_trees(
    settings: STF, views: Sequence[np.ndarray], labels: np.ndarray, weights: np.ndarray, seeds: Sequence[int]
) -> Arrays:
    """A tree for each seed, on a draw of the views' cells. All the labelled cells then fill its leaves."""
    data, samples = integrals(views)
    samples, labels, trees = samples[labels != VOID], labels[labels != VOID], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        some = balanced_draw(labels, settings.segment_cells, rng)
        drawn = np.bincount(labels[some], minlength=len(weights))
        tree = forest.grow(
            data,
            samples[some],
            labels[some],
            drawn.max() / np.maximum(drawn, 1),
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
    arrays: Arrays
    planes: int

    @cached_property
    def trees(self) -> Forest:
        trees = Forest.of(self.arrays, below=self.planes, kinds=[RECTANGLE])
        if len(self.arrays["shares"]) != len(trees.paths):
            raise ValueError("a tree's leaves are inconsistent")
        return trees

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        sums = _add_leaves(self.trees.leaves(*integrals([planes])), self.arrays["shares"])
        return normalised(sums.reshape(*planes.shape[1:], -1))


@kernel
def _add_leaves(leaves: np.ndarray, shares: np.ndarray) -> np.ndarray:
    sums = np.full((leaves.shape[1], shares.shape[1]), 10, np.float32)  # no class is ever ruled out
    for tree in range(len(leaves)):
        for i in range(len(sums)):
            for c in range(shares.shape[1]):
                sums[i, c] += shares[leaves[tree, i], c]
    return sums
