"""Fitting a cascade of pixel heads, at the resolution that validation prefers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matrec_dist.data import splits
from matrec_dist.features.token_grid import OVERLAP
from matrec_dist.learners.cascade import PixelHead, TokenPlan
from matrec_dist.learners.cascade_training import AS_GOOD, VERSION, FittedCascade, fit_cascade
from matrec_dist.learners.pixel_samples import Example
from matrec_dist.model.stages import Heads
from matrec_dist.model.stages.heads import token_branch
from matrec_dist.networks.architecture import image_architecture
from matrec_dist.networks.weights import find
from matrec_dist.pipeline.experiment import Fitted
from matrec_dist.pipeline.segmentation.examples import (
    TRAINING,
    VALIDATION,
    WINDOW,
    StoredExamples,
    affordable,
    draw_examples,
)
from matrec_dist.pipeline.segmentation.resolution import Sizing, with_resolution
from matrec_dist.pipeline.segmentation.training_set import TrainingSet
from matrec_dist.settings.recipe import LARGEST_SIZE
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

STROKES_BELOW = 0.2  #: with a smaller share of the pixels labelled, the labels count as strokes
LEAST_REDUCED_SIDE, MOST_HALVINGS = 384, 3
CHOOSING_FROM, CHOOSING_SHARE = 3, 0.25  # photos, of which some can be spared to choose a resolution on
MOST_DEEP_TOKENS = 800  # in a window; with more, all blocks at the closer spacing take twice as long, and gain little
TOKEN_SIDES = 320, 512  # an image's longer side, kept between these, is what the network's ``side`` stands for


def fit_heads(training_set: TrainingSet) -> Fitted:
    """Choose the resolution, draw examples at it, and fit the heads in one task."""
    sizing = _choose_sizing(training_set)
    [(key, record)] = _fit_each(training_set, [sizing]).items()
    model = with_resolution(training_set, training_set.start().then(Heads, key), sizing)
    fitted = Fitted(model)
    if sizing.factor < 1 and not _settings(training_set).reduce and training_set.recipe.size == LARGEST_SIZE:
        fitted.notes.append(
            f"validation was as good at 1/{1 / sizing.factor:g} of the photos' resolution, so that is used"
        )
    if _has_strokes(training_set):
        fitted.notes.append(
            f"{_labelled_share(training_set):.1%} of the training pixels are labelled; figures count only labelled "
            "pixels, so they say little about boundaries and fractions unless whole photos are labelled for testing"
        )
    if len(training_set.dataset) == 1:
        fitted.notes += _single_photo_notes(training_set.description.classes, record["ious"])
    return fitted


def _settings(training_set: TrainingSet) -> PixelHead:
    settings = training_set.recipe.segmenter
    assert isinstance(settings, PixelHead)
    return settings


def _labelled_share(training_set: TrainingSet) -> float:
    return float(training_set.areas[training_set.train].sum(axis=1).mean())


def _has_strokes(training_set: TrainingSet) -> bool:
    return _labelled_share(training_set) < STROKES_BELOW


def _choose_sizing(training_set: TrainingSet) -> Sizing:
    """The photos' own resolution, or the lowest that is as good on photos that the heads did not learn from.

    Strokes keep away from the detail that reducing loses, so they cannot show that.
    """
    surveys, size = training_set.dataset.surveys[training_set.train], training_set.recipe.size
    metres = float(np.median(surveys["pixel_size"])) if surveys["pixel_size"].all() else 0.0
    side = float(np.median(surveys["shape"].max(axis=1)))
    if _settings(training_set).reduce or size < LARGEST_SIZE:
        return Sizing(factor=min(1 / max(1, _settings(training_set).reduce), size / side), metres=metres)
    halvings = [n for n in range(MOST_HALVINGS + 1) if not n or side / 2**n >= LEAST_REDUCED_SIDE]
    sizings = [Sizing(factor=0.5**n, metres=metres) for n in halvings]
    if len(sizings) == 1 or _has_strokes(training_set):
        return sizings[0]
    judged = _with_validation(training_set)
    if not len(judged.validation):
        return sizings[0]
    merits = np.array([np.nanmean(record["ious"]) for record in _fit_each(judged, sizings).values()])
    return sizings[np.flatnonzero(merits >= merits.max() - AS_GOOD)[-1]]


def _with_validation(training_set: TrainingSet) -> TrainingSet:
    """If it has no validation photos, some of its training photos take their place, provided that no class goes."""
    dataset, photos = training_set.dataset, training_set.train
    if len(training_set.validation) or len(photos) < CHOOSING_FROM:
        return training_set
    split = splits.hold_out(dataset.labels[photos], dataset.groups[photos], CHOOSING_SHARE, [training_set.seed])
    shown = [training_set.areas[photos[side]].any(axis=0) for side in split]
    if not np.array_equal(*shown):
        return training_set
    return replace(training_set, train=photos[split.train], validation=photos[split.test], judged=True)


def _fit_each(training_set: TrainingSet, sizings: Sequence[Sizing]) -> dict[str, Arrays]:
    """A cascade for each sizing, by its key in the store. Beside its arrays are its ``ious`` in validation."""
    settings, strokes, tasks = _settings(training_set), _has_strokes(training_set), {}
    plans = [_token_plans(training_set, sizing) for sizing in sizings]
    judges = training_set.held_out
    if len(judges):
        judges = affordable(training_set, judges, sizings[0], plans[0], VALIDATION)
    for sizing, own_plans in zip(sizings, plans, strict=True):
        photos = affordable(training_set, training_set.train, sizing, own_plans, TRAINING)
        examples = draw_examples(training_set, photos, sizing, own_plans, TRAINING)
        validation = draw_examples(training_set, judges, sizing, own_plans, VALIDATION) if len(judges) else None
        drawn = [examples.key, validation and validation.key, len(photos), strokes, training_set.judged]
        key = training_set.key(VERSION, drawn, training_set.recipe.options, photos=[*photos, *judges])
        fit = partial(
            fit_cascade,
            settings,
            classes=training_set.class_count,
            plans=own_plans,
            strokes=strokes,
            relearn=not training_set.judged,
            seed=training_set.seed,
        )
        tasks[key] = partial(_fit, training_set.work.store, fit, examples, validation)
    return dict(zip(tasks, training_set.fits("fitting heads", tasks), strict=True))


def _token_plans(training_set: TrainingSet, sizing: Sizing) -> list[TokenPlan]:
    """The ways to read the network that validation chooses among, cheapest first: two spacings, and two depths."""
    branch = token_branch(training_set.recipe)
    if branch is None:
        return []
    network = image_architecture(find(branch.options["network"], branch.options["weights"]))
    shapes = sizing.shapes(training_set.dataset.surveys[training_set.train])
    side, area = float(np.median(shapes.max(axis=1))), float(np.median(np.minimum(shapes, WINDOW).prod(axis=1)))
    closest = max(
        1, round(network.patch * float(np.clip(side, *TOKEN_SIDES)) / (branch.options["side"] or network.side))
    )
    middle, plans = max(1, network.depth // 2), []
    for pitch in (math.ceil(1.35 * closest), closest):
        stride = 16 if min(side, WINDOW) / pitch <= 16 + OVERLAP else 32
        plans += [TokenPlan(pitch, stride, (middle,)), TokenPlan(pitch, stride, (middle, network.depth))]
    return plans if area / closest**2 <= MOST_DEEP_TOKENS else plans[:-1]


def _fit(
    store: Store,
    fit: Callable[[Sequence[Example], Sequence[Example]], FittedCascade],
    examples: StoredExamples,
    validation: StoredExamples | None,
) -> Arrays:
    fitted = fit(examples.read(store), validation.read(store) if validation else [])
    return Heads.arrays_of(fitted.cascade) | {"ious": fitted.ious}


def _single_photo_notes(classes: Sequence[str], ious: np.ndarray) -> list[str]:
    """What held-out squares of the one photo could test, and what they could not."""
    tested = [f"{name} {iou:.0%}" for name, iou in zip(classes, ious, strict=True) if not np.isnan(iou)]
    untested = [name for name, iou in zip(classes, ious, strict=True) if np.isnan(iou)]
    notes = []
    if tested:
        notes.append(
            f"tested only on held-out parts of the photo's own labels, which flatters it: IoU {', '.join(tested)}"
        )
    if untested:
        notes.append(f"not tested at all, with too few labels to hold any out: {', '.join(untested)}")
    return [*notes, "not tested on any other photo; label a second one to learn how the model carries over"]
