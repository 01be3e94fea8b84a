"""What every task provides."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.encoding.base import Arrays
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.learners.base import Block, Classifier, Rows
from matrec_dist.model.description import TaskName
from matrec_dist.model.evidence import Answer
from matrec_dist.model.model import Model
from matrec_dist.model.stages import ClassScores, Stage

Result = TypeVar("Result")
LEAST_TO_TEST = 3  # photos of a class; with fewer, all of them are needed to learn it


@dataclass
class Examples:
    """Photos with their targets."""

    dataset: Dataset
    classes: list[str]
    #: A row for each photo: its class's number, a boolean for each label, or each class's share of its pixels.
    targets: np.ndarray
    #: What splits keep in proportion; see `data.splits`.
    strata: np.ndarray
    #: Which photos can be spared from training.
    testable: np.ndarray
    #: As in a model's `Description`.
    colours: list[int] = field(default_factory=list)


class Validation(NamedTuple):
    """How a candidate did on held-out training photos."""

    accuracy: float  #: the task's own figure: the mean over classes of recall, average precision or IoU
    log_loss: float  #: NaN where the task has none
    losses: np.ndarray = np.zeros(0)  #: each photo's log loss, where the task has one


class Mark(NamedTuple):
    """One test photo's result, as the run's tables give it."""

    truth: str
    label: str
    confidence: float
    probabilities: np.ndarray
    right: int  #: of its ``total`` answers
    total: int  #: one, or its labelled pixels


class Dispute(NamedTuple):
    """A training label that a held-out prediction confidently contradicts."""

    suggested: str
    confidence: float
    p_label: float  #: the probability of the label that it has


class Task(Generic[Result]):
    """One kind of question. ``Result`` is what testing keeps of each photo."""

    name: ClassVar[TaskName]
    headline: ClassVar[str]  #: the key of the figure that shows a failed class
    validation_figure: ClassVar[str]  #: what `Validation.accuracy` is, in words

    def target_reader(self) -> Callable[[Photo], np.ndarray] | None:
        """The function that workers apply to each photo, where the listing alone does not give its target."""
        return None

    def examples(self, dataset: Dataset, read: np.ndarray | None) -> Examples:
        """The photos that can be learned from, in an order that follows from their content.

        Parameters
        ----------
        dataset
            The scanned photos.
        read
            A row for each from `target_reader`, if there is one.
        """
        raise NotImplementedError

    def examples_for(self, dataset: Dataset, classes: list[str]) -> Examples:
        """The photos that can test a model of ``classes``, which meet the data set's by name."""
        raise NotImplementedError

    def background(self, examples: Examples) -> int | None:
        """The class that surrounds the others, where classes lie side by side in a photo."""
        return None

    def test(self, model: Model, photos: Sequence[Photo]) -> list[Result | UnreadablePhoto]:
        """Ask the model about each photo."""
        raise NotImplementedError

    def figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Result]) -> dict[str, float]:
        """One split's figures, with ``accuracy``, ``mean_class_accuracy`` and the `headline`."""
        raise NotImplementedError

    def pooled_figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Result]) -> Json:
        """The figures of all the splits together, with each class's ``recall`` and ``precision``."""
        raise NotImplementedError

    def mark(self, classes: list[str], target: np.ndarray, result: Result) -> Mark:
        """One test photo's row."""
        raise NotImplementedError


class PhotoTask(Task[Answer]):
    """A task whose answers are about whole photos, and come from a classifier of vectors."""

    scoring: ClassVar[type[ClassScores]]
    deciding: ClassVar[type[Stage]]

    def learn(self, learner: Classifier, x: Rows, targets: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """The arrays of the `scoring` stage."""
        raise NotImplementedError

    def calibrate(self, scores: np.ndarray, targets: np.ndarray) -> Arrays:
        """The arrays of the `deciding` stage, from held-out scores; there may be none."""
        raise NotImplementedError

    def validation(self, scores: np.ndarray, targets: np.ndarray) -> Validation:
        """How good held-out scores are."""
        raise NotImplementedError

    def memberships(self, classes: list[str], targets: np.ndarray) -> np.ndarray:
        """The targets as ``(photos, classes)`` booleans."""
        raise NotImplementedError

    def dispute(self, classes: list[str], target: np.ndarray, answer: Answer) -> Dispute | None:
        """What a held-out answer has against a training label, if anything."""
        raise NotImplementedError

    def test(self, model: Model, photos: Sequence[Photo]) -> list[Answer | UnreadablePhoto]:
        return model.answer(photos)


def label_text(classes: Sequence[str], chosen: np.ndarray) -> str:
    """The chosen classes' names, as one cell of a table."""
    return ";".join([classes[number] for number in chosen.nonzero()[0].tolist()])


def prediction_columns(classes: Sequence[str]) -> list[str]:
    """The columns with which every table of predictions begins."""
    return ["path", "label", "confidence", *(f"p_{name}" for name in classes)]


def finite(values: Iterable[float]) -> list[float | None]:
    """For JSON, which has no NaN."""
    return [float(value) if np.isfinite(value) else None for value in values]


def too_few_classes(dataset: Dataset, needs: str, found: str) -> MatrecError:
    """The error for a data set that cannot teach anything, with a skipped photo that may explain why."""
    reasons = [found] if found else []
    if dataset.skipped:
        path, reason = dataset.skipped[0]
        reasons.append(f"{len(dataset.skipped)} skipped, such as {path}: {reason}")
    return MatrecError(f"training needs {needs} ({'; '.join(reasons)})")


def strangers_error(dataset: Dataset, classes: list[str]) -> MatrecError:
    """The error for test photos of which a model knows no class."""
    return MatrecError(
        f"the model knows none of these photos' classes, such as {dataset.photos[0].label}; "
        f"its own are {', '.join(classes[:20])}"
    )
