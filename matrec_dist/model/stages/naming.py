"""The stages that know a class by its name, through an image-text network."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.features import network
from matrec_dist.learners import names
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.stages.base import Stage
from matrec_dist.settings.recipe import Recipe

TEXT_TEMPERATURE = 0.01  # of cosines between photos and texts
#: What an image-text network may prefer to every class.
ALTERNATIVES = ("an object", "a scene", "an animal", "a person", "food", "the sky", "a vehicle", "text")
STRANGER_LEAD = 0.015  # by which an alternative's cosine must beat every class's


def text_branch(recipe: Recipe) -> int | None:
    """The number of the branch whose vectors can be compared with texts, if there is one."""
    for number, branch in enumerate(recipe.branches):
        if branch.feature == "deep" and branch.encoding == "mean" and network.reads_text(branch.options):
            return number
    return None


def comparable_vectors(recipe: Recipe, number: int, batch: Sequence[Evidence]) -> np.ndarray:
    """The photos' vectors in the space of texts, from the `text_branch`."""
    vectors = np.stack([evidence.vectors[number] for evidence in batch], dtype=np.float32)
    return network.text_comparable(recipe.branches[number].options, vectors)


class Names(Stage):
    """Scores from the names alone. ``prompts`` holds a text vector for each class, and then for `ALTERNATIVES`."""

    name = "names"

    def prepare(self) -> None:
        self.prompts = self.arrays["prompts"].reshape(len(self.description.classes) + len(ALTERNATIVES), -1)

    def apply(self, batch: Sequence[Evidence]) -> None:
        count = len(self.description.classes)
        for evidence, vector in zip(batch, comparable_vectors(self.description.recipe, 0, batch), strict=True):
            cosines = self.prompts @ vector
            evidence.scores = cosines[:count]
            evidence.embedding = vector
            evidence.novelty = float(cosines[count:].max() - cosines[:count].max()) / STRANGER_LEAD
            evidence.unknown = evidence.novelty > 1


class NamePrior(Stage):
    """Adds to the classifier's scores what the class names say beyond the labelled photos; see `learners.names`."""

    name = "name_prior"

    def prepare(self) -> None:
        number = text_branch(self.description.recipe)
        if number is None:
            raise ValueError("its network reads no text")
        self.branch = number

    def apply(self, batch: Sequence[Evidence]) -> None:
        vectors = np.stack([evidence.vectors[self.branch] for evidence in batch], dtype=np.float32)
        comparable = comparable_vectors(self.description.recipe, self.branch, batch)
        for evidence, extra in zip(batch, names.unexplained_scores(self.arrays, vectors, comparable), strict=True):
            evidence.scores = evidence.scores + extra
