"""Training semantic texton forests: bags write samples to the store, and each tree is a future."""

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
from matrec_dist.learners import STF, image_prior, stf
from matrec_dist.learners.augmentation import altered
from matrec_dist.learners.segmenter import VOID, cell_labels
from matrec_dist.pipeline import vectors
from matrec_dist.pipeline.segmentation.lessons import Lessons, PhotosFailed, photo_rng
from matrec_dist.pipeline.segmentation.model import prior_blocks
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

PARTS = 4  # of the patches; a texton tree grows on two of them
MOST_PATCHES = 5000  # from one photo
TREES_A_TASK = 4
CELLS_A_TASK = 700_000  # whose integral images one task holds: about 350 MB
SHOWN_LEAVES = 96
Stored = tuple[str, Sequence[Place]]


def _views(settings: STF, size: int, seed: int, photo: Photo) -> Iterator[tuple[Image, np.ndarray]]:
    image, labels = read_labelled(photo, size)
    rng = photo_rng(seed, image.rgb)
    for view in range(settings.views):
        seen, own = altered(image, labels, view, rng)
        if settings.supervision == "weak" and len(present := np.setdiff1d(labels, VOID)) > 1:
            # Each pixel stands for all its image's classes, by bearing one of them at random.
            grid = rng.choice(present, (1 + own.shape[0] // stf.CELL, 1 + own.shape[1] // stf.CELL))
            own = cv2.resize(grid, own.shape[::-1], interpolation=cv2.INTER_NEAREST)
        yield seen, own


def _patches(settings: STF, size: int, seed: int, count: int, photo: Photo) -> list[np.ndarray]:
    """Rows of a patch and then its label."""
    rows = []
    for image, labels in _views(settings, size, seed, photo):
        rng = photo_rng(seed, image.rgb)
        rows.append(np.column_stack(settings.draw_patches(image, labels, -(-count // settings.views), rng)))
    return np.array_split(rng.permutation(np.concatenate(rows)), PARTS)


def _texton_tree(store: Store, parts: Sequence[Stored], settings: STF, classes: int, seed: int) -> Arrays:
    rows = np.concatenate([part for stored in parts[:2] for part in store.read_each(*stored)])
    y = None if settings.supervision == "none" else rows[:, -1]
    tree = texton_tree(rows, y, settings.depth, settings.tries, seed, rows.shape[1] - 1)
    del rows, y
    leaves, labels = [], []
    for stored in parts:
        rows = np.concatenate(store.read_each(*stored))
        leaves.append(tree.leaves(*forest.rows_as_samples(rows))[0])
        labels.append(rows[:, -1].copy())
    weights = 1 / np.maximum(np.bincount(np.concatenate(labels), minlength=classes), 1)
    shares = forest.distributions(tree, np.concatenate(leaves), np.concatenate(labels), weights)
    counts = np.bincount(leaves[-1], minlength=len(shares))
    shown = np.argsort(-counts, kind="stable")[: min(SHOWN_LEAVES, np.count_nonzero(counts))]
    means = np.array([rows[leaves[-1] == leaf, :-1].mean(axis=0) for leaf in shown], np.uint8)
    examples = {"patches": means.reshape(-1, settings.patch, settings.patch, 3), "names": shares[shown].argmax(axis=1)}
    return tree._asdict() | {"shares": shares.astype(np.float16)} | examples


def _joined(records: Sequence[Arrays]) -> Arrays:
    trees = Forest.joined([Forest(*(record[name] for name in Forest._fields)) for record in records])
    return trees._asdict() | {"shares": np.concatenate([record["shares"] for record in records])}


def _texton_forest(lessons: Lessons, settings: STF) -> tuple[str, Arrays, Arrays]:
    """Its key, its arrays, and its first tree's mean patches."""
    count, store = min(MOST_PATCHES, -(-settings.patches // len(lessons.teachers))), lessons.work.store
    drawn = ["patches", settings.patch, settings.views, settings.supervision == "weak", count]
    columns = [lessons.key(drawn, part) for part in range(PARTS)]
    task = each(partial(_patches, settings, lessons.size, lessons.seed, count))
    parts = list(zip(columns, lessons.fill("sampling patches", columns, lessons.teachers, task), strict=True))
    key = lessons.key(drawn, settings.supervision, settings.depth, settings.tries, photos=lessons.teachers)
    tasks = {}
    for tree in range(settings.trees):
        turned, seed = parts[tree % PARTS :] + parts[: tree % PARTS], (lessons.seed + 7919 * tree) % 2**31
        tasks[lessons.key(key, tree)] = partial(_texton_tree, store, turned, settings, lessons.areas.shape[1], seed)
    records = lessons.fits("growing texton trees", tasks)
    arrays = _joined(records)
    return lessons.share(lessons.key(list(tasks)), arrays), arrays, records[0]


@lru_cache(maxsize=2)
def _stored_forest(store: Store, key: str, patch: int, depth: int) -> stf.TextonForest:
    return stf.TextonForest(STF(patch=patch, depth=depth), store.get("fits", key)[1])


def _cells(store: Store, key: str, settings: STF, size: int, seed: int, photo: Photo) -> list[np.ndarray]:
    """The photo's bag of textons; then each view's planes, its cells' labels being the last."""
    textons, found = _stored_forest(store, key, settings.patch, settings.depth), list[np.ndarray]()
    for image, labels in _views(settings, size, seed, photo):
        bag, regions, planes = textons.survey(image)
        found += [bag] * (not found)
        cells = cell_labels(labels, regions.shape[:2], regions.shape[2])
        if settings.supervision == "weak":  # by now the textons can say which of the image's classes lies where
            present = np.isin(np.arange(regions.shape[2]), labels)
            guess = (cv2.blur(regions, (3, 3)).reshape(regions.shape) * present).argmax(axis=2)
            cells = np.where(cells == VOID, cells, guess.astype(np.uint8))
        found.append(np.concatenate([planes, cells[None]]))
    return found


def _segment_trees(store: Store, views: Sequence[Stored], settings: STF, classes: int, seeds: list[int]) -> Arrays:
    planes = [view for stored in views for view in store.read_each(*stored)]
    labels = np.concatenate([view[-1].ravel() for view in planes])
    weights = 1 / np.maximum(np.bincount(labels[labels != VOID], minlength=classes), 1)
    return stf.segment_trees(settings, [view[:-1] for view in planes], labels, weights, seeds)


def _segmentation_forest(lessons: Lessons, settings: STF, views: Sequence[Stored]) -> Arrays:
    """Each task takes every photo, in as many of its views as fit its memory."""
    cells, photos = 0.7 * (lessons.size / stf.CELL) ** 2, len(lessons.teachers)
    grown = [settings.segment_depth, settings.segment_tries, settings.segment_cells]
    key, tasks = lessons.key([column for column, _ in views], grown, photos=lessons.teachers), {}
    for first in range(0, settings.segment_trees, TREES_A_TASK):
        rng = np.random.default_rng([lessons.seed, first])
        ranks = rng.permuted(np.tile(np.arange(len(views)), (photos, 1)), axis=1) + rng.random((photos, 1))
        taken = ranks < max(1, CELLS_A_TASK / cells) / photos
        own = [
            (name, [places[i] for i in np.flatnonzero(taken[:, v]).tolist()]) for v, (name, places) in enumerate(views)
        ]
        seeds = rng.integers(2**31, size=min(TREES_A_TASK, settings.segment_trees - first)).tolist()
        arguments = lessons.work.store, own, settings, lessons.areas.shape[1], seeds
        tasks[lessons.key(key, seeds)] = partial(_segment_trees, *arguments)
    return _joined(lessons.fits("growing segmentation trees", tasks))


def _prior(
    store: Store, stored: Sequence[Stored], branches: Sequence[Branch], present: np.ndarray, seed: int
) -> Arrays:
    parts = [store.read(*item) for item in stored]
    blocks = prior_blocks(branches, [part[0] for part in parts])
    state = image_prior.learn(np.concatenate(parts, axis=1, dtype=np.float32), present, blocks, seed)
    halved = {name: state[name].astype(np.float16) for name in ("weights", "support")}
    return state | halved | {"exempt": present.mean(axis=0) > 0.9}


def train_forests(lessons: Lessons, settings: STF) -> tuple[dict[str, Arrays], dict[str, Arrays], Arrays]:
    """The stages; those to put in their place once tuning is done; and the leaves' mean patches."""
    work, dataset, seed = lessons.work, lessons.dataset, lessons.seed
    key, textons, examples = _texton_forest(lessons, settings)
    stages, later = {"textons": textons}, {}
    columns = [lessons.key(key, settings.supervision == "weak", part) for part in ("bag", *range(settings.views))]
    task = each(partial(_cells, work.store, key, settings, lessons.size, seed))
    photos = np.concatenate([lessons.teachers, lessons.judges])
    bags, *views = lessons.fill("pooling textons", columns, photos, task)
    if settings.segment_trees:
        own = [(column, places[: len(lessons.teachers)]) for column, places in zip(columns[1:], views, strict=True)]
        stages["segments"] = _segmentation_forest(lessons, settings, own)
    present = lessons.areas[photos] > 0
    # Photos of one class each would teach the prior that no photo holds two.
    if settings.prior and (present.sum(axis=1) > 1).mean() > 0.1:
        extra = [vectors.plan_column(dataset, branch, lessons.teachers, seed) for branch in lessons.recipe.branches]
        if failures := vectors.fit_dictionaries(work, dataset, extra, seed):
            raise PhotosFailed(failures)
        extra = [vectors.keyed(work.store, column) for column in extra]
        places, failures = vectors.encode(work, dataset.take(photos), extra)
        if failures:
            raise PhotosFailed(failures)
        stored = [(columns[0], bags), *((c.key, [places[c.key][dataset.keys[i]] for i in photos]) for c in extra)]
        tasks = {}
        for name, among in (("train", lessons.teachers), ("all", photos)):
            rows = np.flatnonzero(np.isin(photos, lessons.bounded(among, image_prior.MOST_IMAGES)))
            inputs = [(column, [held[row] for row in rows]) for column, held in stored]
            weights = [branch.weight for branch in lessons.recipe.branches]
            fit = lessons.key(name, [column for column, _ in stored], weights, photos=photos[rows])
            tasks[fit] = partial(_prior, work.store, inputs, lessons.recipe.branches, present[rows], seed)
        stages["prior"], later["prior"] = lessons.fits("fitting the prior", tasks)
        stages |= {f"branch{i}": vectors.dictionary(work.store, c) for i, c in enumerate(extra)}
    return stages, later, examples
