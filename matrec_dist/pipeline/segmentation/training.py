"""Training, tuning and testing a segmenter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from matrec_dist.data import splits
from matrec_dist.data.annotations import Legend
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo, load, pixel_labels, read_labelled
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError
from matrec_dist.execution.resident import Resident
from matrec_dist.execution.runner import each, on_opened
from matrec_dist.files import digest
from matrec_dist.learners import STF, TokenClassifier, image_prior
from matrec_dist.learners.segmenter import VOID, cell_counts, likeliest
from matrec_dist.pipeline import protocol
from matrec_dist.pipeline.model import fingerprints
from matrec_dist.pipeline.segmentation.forests import train_forests
from matrec_dist.pipeline.segmentation.lessons import Lessons, PhotosFailed
from matrec_dist.pipeline.segmentation.model import SegmentationDescription, SegmentationModel
from matrec_dist.pipeline.segmentation.tokens import train_tokens
from matrec_dist.pipeline.work import Work, rows_of
from matrec_dist.settings.plan import Plan
from matrec_dist.store import model_file
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

TUNE_FROM, TUNING_SHARE = 40, 0.15  # with fewer training photos and no validation list, nothing is tuned
UNTUNED_SOFTENING = 0.75


class Scored(NamedTuple):
    split: Split
    tallies: list[np.ndarray]  #: for each test photo, rows of a true class, a predicted one, and their pixels


@dataclass
class SegmentationOutcome:
    dataset: Dataset
    model: SegmentationModel
    tests: list[Scored]
    leaves: Arrays = field(default_factory=dict)
    final: SegmentationModel | None = None  #: learned from all the photos, where that was asked for


def train(work: Work, dataset: Dataset, legend: Legend, plan: Plan) -> SegmentationOutcome:
    while True:
        try:
            return _train(work, *_with_areas(work, dataset, legend), legend, plan)
        except PhotosFailed as failed:
            dataset = dataset.without_keys(failed.reasons)


def _areas(classes: int, photo: Photo) -> list[np.ndarray]:
    labels = pixel_labels(photo, load(photo, 128))
    return [(np.bincount(labels.ravel(), minlength=VOID)[:classes] / labels.size).astype(np.float32)]


def _with_areas(work: Work, dataset: Dataset, legend: Legend) -> tuple[Dataset, np.ndarray]:
    """Each photo also takes the name of its largest class, by which splits are stratified."""
    column, rows = digest("areas", len(legend.classes)), rows_of(dataset)
    places, failures = work.fill_together("reading labels", [column], rows, each(partial(_areas, len(legend.classes))))
    if failures:
        raise PhotosFailed(failures)
    areas = work.store.read(column, [places[column][key] for key in dataset.keys])
    if len(dataset) < 2 or np.count_nonzero(areas.sum(axis=0)) < 2:
        skipped = "".join(f"; {path} was skipped: {reason}" for path, reason in dataset.skipped[:1])
        raise MatrecError(f"training needs two photos or more, and pixels of two classes or more{skipped}")
    largest, by_key = areas.argmax(axis=1), dict(zip(dataset.keys, areas, strict=True))
    names = np.where(np.bincount(largest)[largest] >= 5, np.array(legend.classes)[largest], "")
    photos = [replace(photo, label=photo.label or str(name)) for photo, name in zip(dataset.photos, names, strict=True)]
    dataset = replace(dataset, photos=photos, notes=list(dataset.notes))
    dataset = dataset.without(
        dict.fromkeys(np.flatnonzero(~areas.any(axis=1)).tolist(), "none of its pixels is labelled")
    )
    dataset = dataset.in_content_order()
    return dataset, np.array([by_key[key] for key in dataset.keys])


def _train(work: Work, dataset: Dataset, areas: np.ndarray, legend: Legend, plan: Plan) -> SegmentationOutcome:
    colours, tests = {label: colour for colour, label in legend.by_colour[::-1]}, []
    description = SegmentationDescription(
        classes=list(legend.classes),
        colours=[colours.get(label, -1) for label in range(len(legend.classes))],
        recipe=plan.points[0].recipes[0],
        refit=plan.protocol.refit,
    )

    def lessons_from(photos: np.ndarray) -> Lessons:
        held = (dataset.sides[photos] == "val") & plan.protocol.given_split
        if not held.any() and len(photos) >= TUNE_FROM:
            held[splits.hold_out(dataset.labels[photos], dataset.groups[photos], TUNING_SHARE, [seed]).test] = True
        held &= not held.all()
        if np.count_nonzero(areas[photos[~held]].sum(axis=0)) < 2:
            raise MatrecError("the training photos show fewer than two classes; add photos")
        return Lessons(work, dataset, areas, description.recipe, seed, photos[~held], photos[held])

    seed = plan.protocol.seed
    for split in protocol.make_splits(dataset, plan.protocol):
        model, leaves = _fit(lessons := lessons_from(split.train), description)
        column, task = _applying(lessons, model, tallies)
        [places] = lessons.fill("testing", [column], split.test, task)
        tests.append(Scored(split, work.store.read_each(column, places)))
        if len(tests) == 1:
            outcome = SegmentationOutcome(dataset, model, tests, leaves)
            if unseen := [
                name for name, area in zip(legend.classes, areas[lessons.train].T, strict=True) if not area.any()
            ]:
                dataset.notes.append(f"no training photo shows {', '.join(unseen)}")
    if plan.protocol.refit:
        outcome.final = _fit(lessons_from(np.arange(len(dataset))), description)[0]
    return outcome


def _fit(lessons: Lessons, description: SegmentationDescription) -> tuple[SegmentationModel, Arrays]:
    settings, later, leaves = lessons.recipe.segmenter, dict[str, Arrays](), Arrays()
    if isinstance(settings, STF):
        stages, later, leaves = train_forests(lessons, settings)
    else:
        assert isinstance(settings, TokenClassifier)
        stages = train_tokens(lessons, settings)
    photos = np.concatenate([lessons.train, lessons.validation])
    stages["training"] = {"photos": fingerprints(lessons.dataset.surveys[photos])}
    areas = lessons.areas[lessons.train].sum(axis=0)
    tuning = {"softening": np.array(UNTUNED_SOFTENING, np.float32), "gains": (areas > 0).astype(np.float32)}
    if isinstance(settings, STF) and settings.supervision != "weak" and len(lessons.judges):
        column, task = _applying(lessons, SegmentationModel(description, stages), _evidence)
        columns = [lessons.key(column, part) for part in range(3)]
        stored = list(zip(columns, lessons.fill("validating", columns, lessons.judges, task), strict=True))
        [tuning] = lessons.fits(
            "tuning", {lessons.key(column, photos=lessons.judges): partial(_tune, lessons.work.store, stored, areas)}
        )
    return SegmentationModel(description, stages | later | {"tuning": tuning}), leaves


def _applying(
    lessons: Lessons, model: SegmentationModel, function: Callable[[SegmentationModel, list[Photo]], list[Any]]
) -> tuple[str, Callable[[list[Photo]], list[Any]]]:
    """A column, and a task that fills it by applying ``function`` with the model, which it reads from the store."""
    arrays = model_file.by_name(model.stages)
    key = lessons.share(model.stamp, arrays)
    column = lessons.key(key, function.__name__)
    return column, partial(Resident(key, partial(_stored, lessons.work.store, key, model.description)).apply, function)


def _stored(store: Store, key: str, description: SegmentationDescription) -> SegmentationModel:
    return SegmentationModel(description, model_file.by_stage(store.get("fits", key)[1]))


def _evidence(model: SegmentationModel, photos: list[Photo]) -> list[Any]:
    def one(photo: Photo) -> list[np.ndarray]:
        image, labels = read_labelled(photo, model.size)
        [(coarse, chances, *_)] = model.evidence([image])
        return [coarse, cell_counts(labels, coarse.shape[:2], coarse.shape[2]).astype(np.int32), chances]

    return each(one)(photos)


def _tune(store: Store, stored: Sequence[tuple[str, Sequence[Place]]], areas: np.ndarray) -> Arrays:
    coarse, truths, chances = (store.read_each(*item) for item in stored)
    softening, gains = image_prior.tune(coarse, truths, np.stack(chances), areas)
    return {"softening": np.array(softening, np.float32), "gains": gains * (areas > 0)}


def tallies(model: SegmentationModel, photos: list[Photo]) -> list[Any]:
    """`Scored.tallies`, counted at the labels' own size. True classes are numbered by the photos' legend."""

    def read(photo: Photo) -> tuple[Any, np.ndarray]:
        loaded = load(photo, model.size)
        return loaded.image, pixel_labels(photo, loaded)

    def count(opened: list[Any]) -> list[Any]:
        found = []
        for (_, truth), chances in zip(opened, model.probabilities([image for image, _ in opened]), strict=True):
            pairs = truth.astype(np.uint16) << 8 | likeliest(chances, truth.shape)
            counts = np.bincount(pairs.ravel())[: VOID << 8]
            met = np.flatnonzero(counts)
            found.append([np.stack([met >> 8, met & 255, counts[met]], axis=1)])
        return found

    return [r for at in range(0, len(photos), 4) for r in on_opened(each(read)(photos[at : at + 4]), count)]
