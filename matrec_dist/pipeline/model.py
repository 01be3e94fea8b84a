"""A trained classifier: all that prediction needs, and how it is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from matrec_dist.data.photos import Source
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.files import digest
from matrec_dist.learners.base import Block
from matrec_dist.learners.calibration import probabilities
from matrec_dist.pipeline.extraction import Extracted, Output, extract, require_evidence
from matrec_dist.pipeline.fitting import all_scores, blocks_of
from matrec_dist.settings.options import STRICT
from matrec_dist.settings.recipe import Recipe
from matrec_dist.store import model_file
from matrec_dist.store.archive import Arrays

Key = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class Description(BaseModel):
    model_config = STRICT

    task: Literal["classification"] = "classification"
    classes: Annotated[list[str], Field(min_length=2)]
    recipe: Recipe
    columns: list[Key]  #: of each branch's dictionary in the store, by which a later run reuses its vectors
    sharpness: PositiveFloat
    refit: bool


@dataclass
class Trained:
    """A description, and each stage's arrays."""

    description: Any
    stages: Mapping[str, Arrays]

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    @property
    def recipe(self) -> Recipe:
        return self.description.recipe

    @property
    def dictionaries(self) -> list[Arrays]:
        return [self.stages.get(f"branch{index}", {}) for index in range(len(self.recipe.branches))]

    @property
    def trained_on(self) -> np.ndarray:
        """From `fingerprints`."""
        return self.stages["training"]["photos"]

    @property
    def uses_branches(self) -> bool:
        return True

    @cached_property
    def outputs(self) -> list[Output]:
        pairs = zip(self.recipe.branches, self.dictionaries, strict=True) if self.uses_branches else ()
        return [Output(branch, branch.coder.encoder(dictionary)) for branch, dictionary in pairs]

    @cached_property
    def stamp(self) -> str:
        """Tells this model from any other."""
        arrays = (array.tobytes() for _, array in sorted(model_file.by_name(self.stages).items()))
        return digest(self.recipe.key, self.description.model_dump(exclude={"recipe"}), *arrays)

    def pack(self) -> bytes:
        return model_file.pack(self.description.model_dump(mode="json"), self.stages)


@dataclass
class Model(Trained):
    """Stages: ``branch<n>``, ``classifier``, ``familiar`` and ``training``."""

    description: Description

    def score(self, vectors: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, list[Block], np.ndarray]:
        """From each image's vector for each branch: the classifier's matrix, its blocks, and its scores."""
        x = np.stack([np.concatenate([part.ravel() for part in parts], dtype=np.float32) for parts in vectors])
        blocks = blocks_of(self.recipe.branches, [part.shape for part in vectors[0]])
        return x, blocks, all_scores(self.recipe, self.stages["classifier"], x, blocks, len(self.classes))

    def predict(self, sources: Sequence[Source]) -> list[np.ndarray | UnreadablePhoto]:
        """Each photo's probabilities, or why it has none."""
        results = [require_evidence(result) for result in extract(sources, self.outputs)]
        vectors = [result.vectors for result in results if isinstance(result, Extracted)]
        rows = iter(probabilities(self.score(vectors)[2], self.description.sharpness) if vectors else ())
        return [next(rows) if isinstance(result, Extracted) else result for result in results]


def fingerprints(surveys: np.ndarray) -> np.ndarray:
    """``(n, 2, 16)`` bytes: the hashes of each photo's file and of its pixels."""
    text = b"".join(file + pixels for file, pixels in zip(surveys["file"], surveys["pixels"], strict=True))
    return np.frombuffer(bytes.fromhex(text.decode()), np.uint8).reshape(-1, 2, 16)


def seen(trained_on: np.ndarray, surveys: np.ndarray) -> np.ndarray:
    """Which of the surveyed photos are among the `fingerprints`."""
    known, asked = (np.ascontiguousarray(prints).view("S16")[..., 0] for prints in (trained_on, fingerprints(surveys)))
    return np.isin(asked[:, 0], known[:, 0]) | (np.isin(asked[:, 1], known[:, 1]) & surveys["look"].any(axis=1))
