"""The stages that tell a photo of something never learned."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.learners import novelty
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.stages.base import Stage


def _stacked(batch: Sequence[Evidence]) -> tuple[np.ndarray, np.ndarray]:
    return np.stack([evidence.embedding for evidence in batch]), np.stack([evidence.scores for evidence in batch])


class Novelty(Stage):
    """Turns away a photo that lies far from every class, and that no class claims."""

    name = "novelty"

    def prepare(self) -> None:
        self.detector = novelty.Detector.from_arrays(self.arrays)

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence, value in zip(batch, self.detector.novelty(*_stacked(batch)), strict=True):
            evidence.novelty = float(value)
            evidence.unknown = evidence.novelty > 1


class NearestExample(Stage):
    """The novelty of a format 1 model, from its nearest training photo. Such a model turns no photo away."""

    name = "nearest_example"

    def prepare(self) -> None:
        self.examples = self.arrays["examples"].astype(np.float32)
        self.usual = self.arrays["usual"].reshape(2, 2)

    def apply(self, batch: Sequence[Evidence]) -> None:
        embeddings, scores = _stacked(batch)
        (usual_lead, lead_spread), (usual_distance, distance_spread) = self.usual
        distances = 1 - (embeddings @ self.examples.T).max(axis=1)
        short_lead = (usual_lead - novelty.leads(scores)) / lead_spread
        far = (distances - usual_distance) / distance_spread
        for evidence, value in zip(batch, (short_lead + far) / 3, strict=True):
            evidence.novelty = float(value)
