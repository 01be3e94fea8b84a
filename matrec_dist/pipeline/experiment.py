"""What the pipeline asks of one split: to judge candidates, fit one, and test it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from matrec_dist.data.splits import Split
from matrec_dist.encoding.base import Arrays
from matrec_dist.errors import MatrecError
from matrec_dist.files import digest
from matrec_dist.model.description import Description
from matrec_dist.model.model import Model
from matrec_dist.model.stages import STAGES, Stage
from matrec_dist.pipeline.selection import Trial
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Recipe
from matrec_dist.settings.schema import Protocol
from matrec_dist.store.store import Store
from matrec_dist.tasks.base import Dispute, Examples, Result, Task, Validation


@dataclass(frozen=True)
class StoredModel:
    """A model whose stages are records in the store, so that tasks can carry it."""

    store: Store
    description: Description
    keys: dict[str, str] = field(default_factory=dict)  #: each stage's record, by its name and in order

    @property
    def key(self) -> str:
        return digest(self.description.recipe.key, self.description.classes, list(self.keys.items()))

    def then(self, kind: type[Stage], key: str) -> "StoredModel":
        """The model with one more stage, or with another record for a stage that it has."""
        return StoredModel(self.store, self.description, self.keys | {kind.name: key})

    def load(self) -> Model:
        """Read the stages."""
        stages = [STAGES[name](self.description, self.store.get("fits", key)[1]) for name, key in self.keys.items()]
        return Model(self.description, stages)


class Review(NamedTuple):
    """A disputed training photo."""

    photo: int
    dispute: Dispute


@dataclass
class Fitted:
    """A model in the store, and what fitting it showed."""

    model: StoredModel
    validation: Validation | None = None
    reviews: list[Review] | None = None  #: the surest first; None where no labels are reviewed
    illustrations: Arrays = field(default_factory=dict)  #: for the report
    notes: list[str] = field(default_factory=list)
    #: The model as it was before a stage went on to learn from the validation photos too, if one did.
    judged_model: StoredModel | None = None


@dataclass
class Experiment(Generic[Result]):
    """One split's work. Each way of learning, from vectors or from pixels, has a subclass."""

    work: Work
    task: Task[Result]
    examples: Examples
    protocol: Protocol
    split: Split

    def judge(self, recipes: Sequence[Recipe]) -> list[Trial]:
        """How each candidate does on held-out training photos."""
        raise NotImplementedError

    def expect(self, recipe: Recipe) -> None:
        """Set the workers to whatever `fit` will need first, and return at once."""

    def fit(self, recipe: Recipe, *, refit: bool = False) -> Fitted:
        """Fit the recipe's stages on the training photos or, with ``refit``, on all."""
        raise NotImplementedError

    def test(self, fitted: Fitted) -> list[Result]:
        """The task's result for each test photo."""
        raise NotImplementedError

    def model(self, fitted: Fitted) -> Model:
        """The whole model, to be saved."""
        return fitted.model.load()

    def extraction_seconds(self, recipe: Recipe) -> float:
        """The processor time that the recipe takes besides its fit."""
        return 0.0

    def feature_seconds(self, recipe: Recipe) -> list[float]:
        """The processor time that each feature adds, for one photo, to those before it; empty if it is not known."""
        return []

    def describe(self, recipe: Recipe, refit: bool = False, columns: Sequence[str] = ()) -> Description:
        """The description of this data set's model for the recipe."""
        return Description(
            task=self.task.name,
            classes=self.examples.classes,
            colours=self.examples.colours,
            background=self.task.background(self.examples),
            recipe=recipe,
            reader=self.examples.dataset.reader,
            refit=refit,
            columns=list(columns),
        )

    def trial(self, recipe: Recipe, validation: Validation, seconds: float) -> Trial:
        """Rank a validation by the protocol's criterion, where the task has that figure."""
        by_loss = self.protocol.criterion == "log-loss" and validation.log_loss >= 0
        merit = -validation.log_loss if by_loss else validation.accuracy
        return Trial(recipe, merit, validation.accuracy, validation.log_loss, seconds, validation.losses)


def nothing_held_out() -> MatrecError:
    """The error for candidates that cannot be judged."""
    return MatrecError("too few training photos to judge candidates on; add photos, or train one recipe")
