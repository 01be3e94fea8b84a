"""Fitting semantic texton forests: bags write samples to the store, and each tree is a future."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import cv2
import numpy as np

from matrec_dist.data.photos import Photo, read_labelled
from matrec_dist.encoding import forest
from matrec_dist.encoding.forest import Forest
from matrec_dist.encoding.textons import texton_tree
from matrec_dist.execution.runner import each
from matrec_dist.features.image import Image
from matrec_dist.learners import STF, stf
from matrec_dist.learners.augmentation import altered
from matrec_dist.learners.segmenter import VOID, cell_labels
from matrec_dist.model.stages import ImagePrior, Segments, Textons
from matrec_dist.pipeline.experiment import Fitted
from matrec_dist.pipeline.segmentation import prior
from matrec_dist.pipeline.segmentation.training_set import TrainingSet, photo_rng
from matrec_dist.pipeline.work import StoredRows
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

PARTS = 4  # of the patches; a texton tree grows on two of them
MOST_PATCHES = 5000  # from one photo
TREES_A_TASK = 4
CELLS_A_TASK = 700_000  # whose integral images one task holds: about 350 MB
SHOWN_LEAVES = 96


def fit_forests(training_set: TrainingSet) -> Fitted:
    """The texton forest, the segmentation forest, the image-level prior, and their tuning."""
    settings = training_set.recipe.segmenter
    assert isinstance(settings, STF)
    trees = _grow_texton_trees(training_set, settings)
    textons = _joined(trees)
    model = training_set.add(training_set.start(), Textons, textons)

    photos = np.concatenate([training_set.sampled, training_set.held_out])
    bags, *views = _pool_textons(training_set, settings, model.keys[Textons.name], photos)
    if settings.segment_trees:
        sampled = [StoredRows(column, places[: len(training_set.sampled)]) for column, places in views]
        planes = np.array(stf.TextonForest(settings, textons).planes)
        segments = _joined(_grow_segmentation_trees(training_set, settings, sampled))
        model = training_set.add(model, Segments, segments | {"planes": planes})

    final_prior = None
    if settings.prior and prior.is_worthwhile(training_set, photos):
        model, final_prior = prior.add_prior(training_set, model, photos, bags)
    tuning = None
    if settings.supervision != "weak" and len(training_set.held_out):
        tuning = prior.tune(training_set, model)
    model = training_set.tuned_and_smoothed(model, tuning)

    leaves = {name: trees[0][name] for name in ("patches", "names")}
    final = model.then(ImagePrior, final_prior) if final_prior else model
    return Fitted(final, illustrations=leaves, judged_model=model)


def _joined(records: Sequence[Arrays]) -> Arrays:
    forests = [Forest(*(record[name] for name in Forest._fields)) for record in records]
    return Forest.joined(forests)._asdict() | {"shares": np.concatenate([record["shares"] for record in records])}


def _views(settings: STF, size: int, seed: int, photo: Photo) -> Iterator[tuple[Image, np.ndarray]]:
    """The photo and its altered copies, each with its labels."""
    image, labels = read_labelled(photo, size)
    rng = photo_rng(seed, image.rgb)
    present = np.setdiff1d(labels, VOID) if settings.supervision == "weak" else np.zeros(0)
    for view in range(settings.views):
        view_image, view_labels = altered(image, labels, view, rng)
        if len(present) > 1:
            # Each pixel stands for all its image's classes, by bearing one of them at random.
            height, width = view_labels.shape
            grid = rng.choice(present, (1 + height // stf.CELL, 1 + width // stf.CELL))
            view_labels = cv2.resize(grid, (width, height), interpolation=cv2.INTER_NEAREST)
        yield view_image, view_labels


def _grow_texton_trees(training_set: TrainingSet, settings: STF) -> list[Arrays]:
    photos, seed = training_set.sampled, training_set.seed
    count = min(MOST_PATCHES, -(-settings.patches // len(photos)))
    drawn = ["patches", settings.patch, settings.views, settings.supervision == "weak", count]
    columns = [training_set.key(drawn, part) for part in range(PARTS)]
    drawing = each(partial(_draw_patches, settings, training_set.recipe.size, seed, count))
    parts = training_set.fill("sampling patches", columns, photos, drawing)

    key = training_set.key(drawn, settings.supervision, settings.depth, settings.tries, photos=photos)
    tasks = {}
    for tree in range(settings.trees):
        rotated = parts[tree % PARTS :] + parts[: tree % PARTS]
        tree_seed = (seed + 7919 * tree) % 2**31
        task = partial(_texton_tree, training_set.work.store, rotated, settings, training_set.class_count, tree_seed)
        tasks[training_set.key(key, tree)] = task
    return training_set.fits("growing texton trees", tasks)


def _draw_patches(settings: STF, size: int, seed: int, count: int, photo: Photo) -> list[np.ndarray]:
    """Rows of a patch and then its label, in `PARTS` parts."""
    rows = []
    for image, labels in _views(settings, size, seed, photo):
        rng = photo_rng(seed, image.rgb)
        rows.append(np.column_stack(settings.draw_patches(image, labels, -(-count // settings.views), rng)))
    return np.array_split(rng.permutation(np.concatenate(rows)), PARTS)


def _texton_tree(store: Store, parts: Sequence[StoredRows], settings: STF, classes: int, seed: int) -> Arrays:
    """A tree grown on two parts, whose leaves all the parts fill; and its commonest leaves' mean ``patches``."""
    rows = np.concatenate([patches for part in parts[:2] for patches in store.read_each(*part)])
    y = None if settings.supervision == "none" else rows[:, -1]
    tree = texton_tree(rows, y, settings.depth, settings.tries, seed, rows.shape[1] - 1)
    del rows, y

    leaves, labels = [], []
    for part in parts:
        rows = np.concatenate(store.read_each(*part))
        leaves.append(tree.leaves(*forest.rows_as_samples(rows))[0])
        labels.append(rows[:, -1].copy())
    weights = 1 / np.maximum(np.bincount(np.concatenate(labels), minlength=classes), 1)
    shares = forest.distributions(tree, np.concatenate(leaves), np.concatenate(labels), weights)

    counts = np.bincount(leaves[-1], minlength=len(shares))
    shown = np.argsort(-counts, kind="stable")[: min(SHOWN_LEAVES, np.count_nonzero(counts))]
    means = np.array([rows[leaves[-1] == leaf, :-1].mean(axis=0) for leaf in shown], np.uint8)
    return tree._asdict() | {
        "shares": shares.astype(np.float16),
        "patches": means.reshape(-1, settings.patch, settings.patch, 3),
        "names": shares[shown].argmax(axis=1),
    }


def _pool_textons(training_set: TrainingSet, settings: STF, textons: str, photos: np.ndarray) -> list[StoredRows]:
    """The photos' bags of textons, and then a column of cells for each view."""
    parts = ["bag", *range(settings.views)]
    columns = [training_set.key(textons, settings.supervision == "weak", part) for part in parts]
    store, size = training_set.work.store, training_set.recipe.size
    pooling = each(partial(_cells, store, textons, settings, size, training_set.seed))
    return training_set.fill("pooling textons", columns, photos, pooling)


@lru_cache(maxsize=2)
def _stored_forest(store: Store, key: str, patch: int, depth: int) -> stf.TextonForest:
    return stf.TextonForest(STF(patch=patch, depth=depth), store.get("fits", key)[1])


def _cells(store: Store, key: str, settings: STF, size: int, seed: int, photo: Photo) -> list[np.ndarray]:
    """The photo's bag of textons; then each view's planes, its cells' labels being the last."""
    textons = _stored_forest(store, key, settings.patch, settings.depth)
    bags, views = [], []
    for image, labels in _views(settings, size, seed, photo):
        bag, regions, planes = textons.features(image)
        cells = cell_labels(labels, regions.shape[:2], regions.shape[2])
        if settings.supervision == "weak":  # by now the textons can say which of the image's classes lies where
            present = np.isin(np.arange(regions.shape[2]), labels)
            guess = (cv2.blur(regions, (3, 3)).reshape(regions.shape) * present).argmax(axis=2)
            cells = np.where(cells == VOID, cells, guess.astype(np.uint8))
        bags.append(bag)
        views.append(np.concatenate([planes, cells[None]]))
    return [bags[0], *views]


def _grow_segmentation_trees(training_set: TrainingSet, settings: STF, views: Sequence[StoredRows]) -> list[Arrays]:
    """Each task takes every photo, in as many of its views as fit its memory."""
    photo_count = len(training_set.sampled)
    cells_a_view = 0.7 * (training_set.recipe.size / stf.CELL) ** 2
    views_a_photo = max(1, CELLS_A_TASK / cells_a_view) / photo_count
    growth = [settings.segment_depth, settings.segment_tries, settings.segment_cells]
    key = training_set.key([view.column for view in views], growth, photos=training_set.sampled)
    tasks = {}
    for first in range(0, settings.segment_trees, TREES_A_TASK):
        rng = np.random.default_rng([training_set.seed, first])
        ranks = rng.permuted(np.tile(np.arange(len(views)), (photo_count, 1)), axis=1)
        taken = ranks + rng.random((photo_count, 1)) < views_a_photo
        own_views = [
            StoredRows(view.column, [view.places[photo] for photo in np.flatnonzero(photos).tolist()])
            for view, photos in zip(views, taken.T, strict=True)
        ]
        seeds = rng.integers(2**31, size=min(TREES_A_TASK, settings.segment_trees - first)).tolist()
        task = partial(_segment_trees, training_set.work.store, own_views, settings, training_set.class_count, seeds)
        tasks[training_set.key(key, seeds)] = task
    return training_set.fits("growing segmentation trees", tasks)


def _segment_trees(store: Store, views: Sequence[StoredRows], settings: STF, classes: int, seeds: list[int]) -> Arrays:
    planes = [view for stored in views for view in store.read_each(*stored)]
    labels = np.concatenate([view[-1].ravel() for view in planes])
    weights = 1 / np.maximum(np.bincount(labels[labels != VOID], minlength=classes), 1)
    return stf.segment_trees(settings, [view[:-1] for view in planes], labels, weights, seeds)
