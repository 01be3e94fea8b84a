"""What `suggest` and `label` share: from their options to a heap's vectors."""

from collections.abc import Generator, Sequence
from functools import partial

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.api.default_preset import default_preset
from matrec_dist.api.models import needs_of
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import repairing, working
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.labelling.gathering import Gatherer, portions
from matrec_dist.model.model import Model
from matrec_dist.pipeline.training import first_reader
from matrec_dist.progress import Progress
from matrec_dist.settings.layers import Config
from matrec_dist.settings.plan import Plan, make_plan

Paths = files.Location | Sequence[files.Location]
Classes = str | Sequence[str]


def path_list(paths: Paths) -> list[files.Location]:
    """One path or several, as a list that is not empty."""
    listed = list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    if not listed:
        raise UsageError("give at least one photo, folder or list")
    return listed


def class_list(classes: Classes) -> list[str]:
    """Names in a list, or with commas between them."""
    return [name for name in (classes.split(",") if isinstance(classes, str) else classes) if name.strip()]


def plan_for(preset: str | None, config: Config, settings: dict[str, Setting]) -> Plan:
    """What `train` would do with the same options, so that it finds these vectors."""
    return make_plan("train", preset or default_preset(None, None, config, settings), config, settings)


def gatherer_for(photos: Sequence[Photo], plan: Plan, model: Model | None = None) -> Gatherer:
    """By a trained model, or else by the plan's first recipe."""
    if model:
        return Gatherer(photos, model.recipe, model.reader, model)
    return Gatherer(photos, plan.points[0].recipes[0], first_reader(plan, None))


def gathering(gatherer: Gatherer, where: Where, store: str, *, strict: bool) -> Generator[None, None, None]:
    """Make or find every photo's vectors, pausing after each portion. The workers go once all are made."""
    photos, progress = gatherer.photos, where.progress
    where.progress = whole = _OverAllPortions(progress, len(photos))
    with working(where, photos, store, needs_of(gatherer.recipe.branches), strict=strict, training=False) as work:
        for ids in portions(len(photos)):
            whole.portion = ids
            repairing(work, partial(gatherer.add, work, ids))
            yield
    if len(gatherer.unreadable) == len(photos):
        path, reason = gatherer.unreadable[0]
        raise MatrecError(f"no photo could be read ({path}: {reason})")


def refuse_skipped(skipped: Sequence[Skipped], photo_count: int, *, strict: bool) -> None:
    """Stop before the work if no photo is left or, with ``strict``, if any was left out."""
    if skipped and (strict or not photo_count):
        raise MatrecError(": ".join(skipped[0]))


class _OverAllPortions(Progress):
    """Counts the encoding of all portions as one stage. Each portion's scan is over too soon to be worth a bar."""

    def __init__(self, shown: Progress, total: int) -> None:
        self.shown, self.total, self.portion = shown, total, range(0)
        self._begun = False

    def advance(self, stage: str, done: int, total: int) -> None:
        if stage == "encoding":
            if not self._begun:
                self.shown.advance(stage, 0, self.total)
            self._begun = True
            if done:
                self.shown.advance(stage, self.portion.stop - total + done, self.total)
        elif stage != "scanning":
            self.shown.advance(stage, done, total)

    def note(self, text: str) -> None:
        self.shown.note(text)
