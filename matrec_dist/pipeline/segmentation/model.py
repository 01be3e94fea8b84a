"""A trained segmenter: all that labelling pixels needs, and how it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from matrec_dist.encoding.base import Arrays, Kind
from matrec_dist.errors import MatrecError
from matrec_dist.features.image import Image
from matrec_dist.learners import STF, TokenClassifier, image_prior
from matrec_dist.learners.base import Block
from matrec_dist.learners.familiarity import embedded
from matrec_dist.learners.segmenter import VOID, normalised
from matrec_dist.learners.stf import SegmentationForest, TextonForest
from matrec_dist.pipeline.extraction import describe
from matrec_dist.pipeline.fitting import blocks_of
from matrec_dist.pipeline.model import Trained
from matrec_dist.settings.options import STRICT
from matrec_dist.settings.recipe import Branch, Recipe


class SegmentationDescription(BaseModel):
    model_config = STRICT

    task: Literal["segmentation"] = "segmentation"
    classes: Annotated[list[str], Field(min_length=2, max_length=VOID - 1)]
    colours: list[Annotated[int, Field(ge=-1, lt=2**24)]]  #: the legend's, as 0xRRGGBB; -1 where it gave none
    recipe: Recipe
    refit: bool


class Evidence(NamedTuple):
    coarse: np.ndarray  #: probabilities on a grid
    prior: np.ndarray  #: each class's chance of being in the image at all
    vector: np.ndarray  #: of the whole image
    kind: Kind


@dataclass
class SegmentationModel(Trained):
    """Stages: ``textons``, ``segments``, ``prior`` and its ``branch<n>``; or ``tokens``. Then ``tuning``."""

    description: SegmentationDescription

    @property
    def size(self) -> int:
        return self.recipe.branches[0].size

    @property
    def uses_branches(self) -> bool:
        return "prior" in self.stages

    @cached_property
    def textons(self) -> TextonForest:
        settings = self.recipe.segmenter
        assert isinstance(settings, STF)
        return TextonForest(settings, self.stages["textons"])

    @cached_property
    def segments(self) -> SegmentationForest:
        return SegmentationForest(self.stages["segments"], self.textons.planes)

    @cached_property
    def prior(self) -> Arrays:
        """Widened once; the file holds half precision."""
        return {name: array.astype(np.float32) for name, array in self.stages["prior"].items()}

    def evidence(self, images: Sequence[Image]) -> list[Evidence]:
        settings, flat = self.recipe.segmenter, np.ones(len(self.classes), np.float32)
        if isinstance(settings, TokenClassifier):
            grids, state = token_grids(self.recipe.branches[0], images), self.stages["tokens"]
            return [Evidence(settings.probabilities(state, g), flat, g.mean(axis=(0, 1)), "dense") for g in grids]
        found = []
        for image in images:
            survey, chances = self.textons.survey(image), flat
            if "prior" in self.stages:
                parts = [survey.bag, *(encode(describe(branch, [image])[0]) for branch, encode in self.outputs)]
                x = np.concatenate(parts, dtype=np.float32)[None]
                chances = image_prior.chances(self.prior, x, prior_blocks(self.recipe.branches, parts))[0]
            coarse = self.segments.probabilities(survey.planes) if "segments" in self.stages else survey.regions + 1e-6
            found.append(Evidence(coarse, chances, survey.bag, "counts"))
        return found

    def analyse(self, images: Sequence[Image]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each image's ``(rows, columns, classes)`` probabilities at half its working size, and its unit vector."""
        tuning, refine, found = self.stages["tuning"], self.recipe.segmenter.refine, []
        whole = [image if image.mask.all() else Image(image.rgb) for image in images]
        for image, (coarse, chances, vector, kind) in zip(whole, self.evidence(whole), strict=True):
            weighted = normalised(coarse * (chances ** tuning["softening"] * tuning["gains"]))
            found.append((refine(weighted, image.lab), embedded(vector[None], [Block(len(vector), kind)])[0]))
        return found

    def probabilities(self, images: Sequence[Image]) -> list[np.ndarray]:
        return [chances for chances, _ in self.analyse(images)]


def prior_blocks(branches: Sequence[Branch], parts: Sequence[np.ndarray]) -> list[Block]:
    """The bag of textons, and then the recipe's features."""
    return [Block(parts[0].size, "counts"), *blocks_of(branches, [part.shape for part in parts[1:]])]


def token_grids(branch: Branch, images: Sequence[Image]) -> list[np.ndarray]:
    """``(rows, columns, dims)`` descriptors of whole images."""
    grids = []
    for found in describe(branch, images):
        rows, columns = (len(np.unique(axis)) for axis in found.positions.T)
        if rows * columns != len(found) or not len(found):
            raise MatrecError(f"{branch.name} does not lie on one grid; label pixels with deep-tokens at one scale")
        grids.append(found.values.reshape(rows, columns, -1))
    return grids
