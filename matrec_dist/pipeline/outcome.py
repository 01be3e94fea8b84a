"""What training or evaluating leaves for the report."""

from dataclasses import dataclass, field
from functools import partial
from typing import Generic

import numpy as np

from matrec_dist.data.splits import Split
from matrec_dist.encoding.base import Arrays
from matrec_dist.model.model import Model
from matrec_dist.pipeline.experiment import Review
from matrec_dist.pipeline.selection import Selection
from matrec_dist.tasks.base import Examples, Mark, Result, Task, Validation


@dataclass
class Tested(Generic[Result]):
    """One split."""

    split: Split
    results: list[Result]  #: one for each of its test photos
    selection: Selection | None = None
    validation: Validation | None = None  #: of the selected recipe
    training_lines: bytes = b""  #: its training photos, as the table of splits lists them


@dataclass
class Outcome(Generic[Result]):
    """Every split's results, and the first one's model."""

    task: Task[Result]
    examples: Examples
    model: Model  #: the one that was tested
    tests: list[Tested[Result]]
    refitted: Model | None = None  #: learned from all the photos, where that was asked for
    reviews: list[Review] | None = None
    illustrations: Arrays = field(default_factory=dict)
    point_seconds: list[float] = field(default_factory=list)  #: what each point of a sweep costs alone
    feature_seconds: list[float] = field(default_factory=list)  #: what each step of a search adds, for one photo
    _marks: dict[int, list[Mark]] = field(default_factory=dict, init=False, repr=False)

    @property
    def saved_model(self) -> Model:
        return self.refitted or self.model

    def pooled(self) -> tuple[np.ndarray, list[Result]]:
        """The targets and results of all the splits' test photos."""
        photos = np.concatenate([tested.split.test for tested in self.tests])
        return self.examples.targets[photos], [result for tested in self.tests for result in tested.results]

    def marks(self, tested: Tested[Result]) -> list[Mark]:
        """A row for each of the split's test photos."""
        if id(tested) not in self._marks:
            mark = partial(self.task.mark, self.examples.classes)
            self._marks[id(tested)] = list(map(mark, self.examples.targets[tested.split.test], tested.results))
        return self._marks[id(tested)]
