"""The stages from an image to each class's probability at each place."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.errors import MatrecError
from matrec_dist.features.image import Image
from matrec_dist.learners import STF, TokenClassifier, image_prior
from matrec_dist.learners.base import Block
from matrec_dist.learners.novelty import embed
from matrec_dist.learners.segmenter import CellSegmenter, normalised
from matrec_dist.learners.stf import SegmentationForest, TextonForest
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.extraction import blocks_of, describe
from matrec_dist.model.stages.base import Stage
from matrec_dist.settings.recipe import Branch


class Textons(Stage):
    """The texton forest: a bag of textons, cells for the next forest to read, and a first guess."""

    name = "textons"
    reads_pixels = True

    def prepare(self) -> None:
        settings = self.description.recipe.segmenter
        assert isinstance(settings, STF)
        self.forest = TextonForest(settings, self.arrays)

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            textons = self.forest.features(evidence.image)
            evidence.textons = textons
            evidence.probabilities = textons.regions + 1e-6
            evidence.embedding = embed(textons.bag[None], [Block(len(textons.bag), "counts")])[0]


class Segments(Stage):
    """The segmentation forest, which reads rectangles of the texton forest's cells."""

    name = "segments"

    def prepare(self) -> None:
        self.planes = int(self.arrays["planes"])
        self.forest = SegmentationForest(self.arrays, self.planes)
        self.forest.trees  # noqa: B018  (building them checks them)

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            assert evidence.textons is not None
            if len(evidence.textons.planes) != self.planes:
                raise MatrecError("the model is damaged: its two forests do not belong together")
            evidence.probabilities = self.forest.probabilities(evidence.textons.planes)


class ImagePrior(Stage):
    """Which classes the image shows at all, from its bag of textons and the recipe's vectors."""

    name = "prior"

    def prepare(self) -> None:
        self.state = {name: array.astype(np.float32) for name, array in self.arrays.items()}

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            assert evidence.textons is not None
            parts = [evidence.textons.bag, *evidence.vectors]
            row = np.concatenate(parts, dtype=np.float32)
            blocks = prior_blocks(self.description.recipe.branches, parts)
            evidence.prior = image_prior.probabilities(self.state, row[None], blocks)[0]


def prior_blocks(branches: Sequence[Branch], parts: Sequence[np.ndarray]) -> list[Block]:
    """The prior's columns, given one photo's parts: its bag of textons, and then each branch's vector."""
    return [Block(parts[0].size, "counts"), *blocks_of(branches, [part.shape for part in parts[1:]])]


class Tokens(Stage):
    """A linear classifier on a grid of descriptors, such as a network's patch tokens."""

    name = "tokens"
    reads_pixels = True

    def apply(self, batch: Sequence[Evidence]) -> None:
        recipe = self.description.recipe
        classifier = recipe.segmenter
        assert isinstance(classifier, TokenClassifier)
        grids = token_grids(recipe.branches[0], [evidence.image for evidence in batch])
        for evidence, grid in zip(batch, grids, strict=True):
            mean = grid.mean(axis=(0, 1))
            evidence.probabilities = classifier.probabilities(self.arrays, grid)
            evidence.embedding = embed(mean[None], [Block(len(mean), "dense")])[0]


def token_grids(branch: Branch, images: Sequence[Image]) -> list[np.ndarray]:
    """Each whole image's descriptors, as ``(rows, columns, dims)``."""
    grids = []
    for descriptors in describe(branch, images):
        rows = len(np.unique(descriptors.positions[:, 0]))
        columns = len(np.unique(descriptors.positions[:, 1]))
        if rows * columns != len(descriptors) or not len(descriptors):
            raise MatrecError(f"{branch.name} does not lie on one grid; label pixels with deep-tokens at one scale")
        grids.append(descriptors.values.reshape(rows, columns, -1))
    return grids


class Tuning(Stage):
    """Reweights the classes by the softened image-level prior and by their gains."""

    name = "tuning"

    def prepare(self) -> None:
        self.softening = self.arrays["softening"]
        self.gains = self.arrays["gains"].reshape(len(self.description.classes))

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            weights = evidence.prior**self.softening * self.gains
            evidence.probabilities = normalised(evidence.probabilities * weights)


class Smoothing(Stage):
    """Smooths the grid along the image's edges, and enlarges it to half the working size. It learns nothing."""

    name = "smoothing"
    reads_pixels = True

    def apply(self, batch: Sequence[Evidence]) -> None:
        segmenter = self.description.recipe.segmenter
        assert isinstance(segmenter, CellSegmenter)
        for evidence in batch:
            evidence.probabilities = segmenter.refine(evidence.probabilities, evidence.image.lab)
