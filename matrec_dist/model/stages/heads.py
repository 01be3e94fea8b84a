"""The stage that labels every pixel with a cascade of heads."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.features import network
from matrec_dist.features.bank import filter_bank
from matrec_dist.features.image import Image
from matrec_dist.learners.base import Block
from matrec_dist.learners.cascade import Cascade, Network, TokenPlan
from matrec_dist.learners.novelty import embed
from matrec_dist.learners.perceptron import Perceptron
from matrec_dist.learners.segmenter import MOST_PROBABILITIES, Labelled, stitched
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.stages.base import Stage
from matrec_dist.networks.images import image_tower
from matrec_dist.settings.recipe import Branch, Recipe

TILE = 1024  #: pixels each way that are labelled at once; with their margins they take about 200 MB
EMBEDDED_SIDE = 256


class Heads(Stage):
    """A `Cascade`, with its network if it has one. It takes an image of any size, tile by tile."""

    name = "heads"
    reads_pixels = True

    @staticmethod
    def arrays_of(cascade: Cascade) -> Arrays:
        """What the stage holds of a cascade."""
        arrays = {"colour": np.array(cascade.colour), "shifts": cascade.shifts}
        for number, perceptron in enumerate([*cascade.context, cascade.last]):
            arrays |= {f"{layer}{number}": values for layer, values in perceptron._asdict().items()}
        if cascade.plan:
            arrays["tokens"] = np.array([cascade.plan.pitch, cascade.plan.stride, *cascade.plan.blocks])
        return arrays

    def prepare(self) -> None:
        arrays, plan = self.arrays, None
        count = sum(name.startswith("first") for name in arrays)
        *context, last = (Perceptron(*(arrays[f"{layer}{n}"] for layer in Perceptron._fields)) for n in range(count))
        self.branch = token_branch(self.description.recipe)
        if self.branch:
            pitch, stride, *blocks = arrays["tokens"].tolist()
            plan = TokenPlan(pitch, stride, tuple(blocks))
        shifts = arrays["shifts"].reshape(len(self.description.classes))
        self.cascade = Cascade(bool(arrays["colour"]), context, last, shifts, plan)
        self.gains = np.exp(self.cascade.shifts)

    def label(self, rgb: np.ndarray, rows: range, columns: range, tokens: Network | None = None) -> Labelled:
        """`Cascade.label` for a part of any size, in bounded memory. ``tokens`` stands in for `patch_tokens`."""
        grid, classes = None, len(self.gains)
        if self.branch:
            grid = self.cascade.token_sums(rgb, rows, columns, tokens or partial(patch_tokens, self.branch))
        side = min(TILE, int((MOST_PROBABILITIES / classes) ** 0.5))
        return stitched(partial(self.cascade.label, rgb, tokens=grid), rows, columns, side, classes)

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            image, means = evidence.image, list[np.ndarray]()
            tokens = partial(_noting_means, self.branch, means) if self.branch else None
            height, width = image.shape
            evidence.labels, evidence.probabilities = self.label(image.rgb, range(height), range(width), tokens)
            evidence.gains = self.gains
            vector = np.mean(means, axis=0) if means else _mean_measures(image)
            evidence.embedding = embed(vector[None], [Block(len(vector), "dense")])[0]


def token_branch(recipe: Recipe) -> Branch | None:
    """The branch that names the network, if the heads read one."""
    return next((branch for branch in recipe.branches if branch.feature == "deep-tokens"), None)


def patch_tokens(branch: Branch, pixels: np.ndarray, rows: int, columns: int, blocks: Sequence[int]) -> np.ndarray:
    """``(rows, columns, dims)`` tokens of a window, from some blocks of the branch's network."""
    options = branch.options
    tower = image_tower(options["network"], options["weights"], options["device"], options["precision"])
    return tower.tokens(
        network.squeeze(np.ascontiguousarray(pixels), rows * tower.patch, columns * tower.patch), blocks
    )


def _noting_means(
    branch: Branch, means: list[np.ndarray], pixels: np.ndarray, rows: int, columns: int, blocks: Sequence[int]
) -> np.ndarray:
    tokens = patch_tokens(branch, pixels, rows, columns, blocks)
    means.append(tokens.mean(axis=(0, 1)))
    return tokens


def _mean_measures(image: Image) -> np.ndarray:
    small = image.scaled(min(1, EMBEDDED_SIDE / max(image.shape)))
    return filter_bank(small, step=8).values.mean(axis=0)
