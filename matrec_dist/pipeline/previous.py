"""An earlier run that a new one continues, with more photos."""

from dataclasses import dataclass

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError
from matrec_dist.pipeline.model import Model
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Branch


@dataclass
class Previous:
    model: Model
    trained: set[str]  #: hashes of the first split's training photos
    predicted: dict[str, str]  #: its test photos' hashes, with the labels that they were given

    def split(self, dataset: Dataset) -> Split:
        """Old photos keep their sides. New ones train, unless listed for testing or like an old test photo."""
        hashes = dataset.surveys["file"].astype(str)
        tested, trained = np.isin(hashes, list(self.predicted)), np.isin(hashes, list(self.trained))
        if not tested.any():
            raise MatrecError("none of the earlier run's test photos is in this data set; train without --from")
        alike = np.isin(dataset.groups, dataset.groups[tested]) & ~trained
        tested = np.where(dataset.sides == "train", False, tested | alike) | (dataset.sides == "test")
        return Split(np.flatnonzero(~tested), np.flatnonzero(tested))

    def share_dictionaries(self, work: Work, wanted: list[Branch]) -> dict[tuple[str, int | None], Column]:
        """Put the model's dictionaries in this store, which may be a new one."""
        keys, branches = self.model.description.columns, self.model.recipe.branches
        work.lease.claim(keys)
        for key, arrays in zip(keys, self.model.dictionaries, strict=True):
            if arrays and not work.store.has("dictionaries", key):
                work.store.put("dictionaries", key, {"seconds": 0.0}, arrays)
        old = {branch.key: key for key, branch in zip(keys, branches, strict=True)}
        return {(branch.key, None): Column(old[branch.key], branch) for branch in wanted if branch.key in old}
