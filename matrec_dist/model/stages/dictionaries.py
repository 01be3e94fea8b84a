"""The stage from pixels to vectors."""

from collections.abc import Sequence

from matrec_dist.encoding.base import Arrays
from matrec_dist.errors import NoEvidence
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.extraction import Output, encode_images
from matrec_dist.model.stages.base import Stage
from matrec_dist.store import model_file


class Dictionaries(Stage):
    """Each branch's descriptors, encoded against its dictionary."""

    name = "dictionaries"
    reads_pixels = True

    @staticmethod
    def joined(dictionaries: Sequence[Arrays]) -> Arrays:
        """The stage's arrays, from each branch's dictionary."""
        return model_file.flatten({str(number): arrays for number, arrays in enumerate(dictionaries)})

    def prepare(self) -> None:
        by_number = model_file.unflatten(self.arrays)
        branches = self.description.recipe.branches
        self.dictionaries = [by_number.get(str(number), {}) for number in range(len(branches))]
        self.outputs = [
            Output(branch, branch.coder.encoder(dictionary))
            for branch, dictionary in zip(branches, self.dictionaries, strict=True)
        ]

    def apply(self, batch: Sequence[Evidence]) -> None:
        size = self.description.recipe.size
        encoded = encode_images([{size: evidence.image} for evidence in batch], self.outputs)
        for evidence, extracted in zip(batch, encoded, strict=True):
            evidence.vectors = extracted.vectors
            if not extracted.descriptor_count and self.description.task != "pixels":
                evidence.problem = NoEvidence("no evidence: the model's features find nothing in it")
