"""Sampling descriptors, fitting dictionaries side by side, and encoding every photo against them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dataset import Dataset, texts
from matrec_dist.data.photos import Photo
from matrec_dist.encoding.base import Sample
from matrec_dist.encoding.direct import draw
from matrec_dist.errors import DamagedFile
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.files import digest
from matrec_dist.learners.base import balanced_subset
from matrec_dist.model.extraction import Extracted, Output, extract
from matrec_dist.pipeline.work import Filled, StoredRows, Values, Work, rows_of
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

SAMPLES_A_WORD = 15  # the least; large dictionaries get more than the `samples` setting
MOST_A_PHOTO = 4000


class Column(NamedTuple):
    """A branch with its dictionary."""

    source: str  #: the key of the dictionary's record
    branch: Branch
    sampled_photos: tuple[int, ...] = ()  #: the training photos that the dictionary is fitted on
    key: str = ""  #: of the photos' vectors, from `keyed`


class _Draw(NamedTuple):
    branch: Branch
    size: int  #: descriptors from each photo


def plan_column(dataset: Dataset, branch: Branch, train: np.ndarray, seed: int) -> Column:
    """Choose the photos among ``train`` that the branch's dictionary is to be fitted on."""
    if not branch.coder.fitted:
        return Column(branch.key, branch)
    sampled = train[balanced_subset(dataset.labels[train], branch.sample_images)].tolist()
    labels = dataset.labels[sampled].tolist() if branch.coder.uses_labels else None
    source = digest(branch.key, seed, texts(dataset.keys_of(np.array(sampled))), labels)
    return Column(source, branch, tuple(sampled))


def fit_dictionaries(work: Work, dataset: Dataset, columns: Sequence[Column], seed: int) -> None:
    """Make sure that the store has each column's dictionary. Raises `PhotosFailed`."""
    work.lease.claim(column.source for column in columns)
    distinct = {column.source: column for column in columns if column.sampled_photos}
    missing = [column for source, column in distinct.items() if not work.store.has("dictionaries", source)]
    if not missing:
        return

    draws, sample_keys = {}, {}
    for column in missing:
        count = _descriptors_a_photo(column)
        sample_keys[column.source] = digest("sample", column.branch.descriptor_key, count, seed)
        draws[sample_keys[column.source]] = _Draw(column.branch, count)
    # Splits overlap in many ways. Drawing every sample from all their photos keeps the batches whole.
    sampled = dict.fromkeys(index for column in missing for index in column.sampled_photos)
    positions = {index: position for position, index in enumerate(sampled)}
    rows = rows_of(dataset, list(positions))
    places = work.fill("sampling", list(draws), rows, partial(_draw, draws, seed), 16).complete()

    tasks = {}
    for column in sorted(missing, key=lambda column: -column.branch.words):  # the slowest first
        key, photos = sample_keys[column.source], list(column.sampled_photos)
        sample = StoredRows(key, places[key][np.array([positions[index] for index in photos])])
        tasks[column.source] = partial(_fit, work.store, column.branch, sample, dataset.labels[photos], seed)
    work.records("fitting dictionaries", "dictionaries", tasks)


def _descriptors_a_photo(column: Column) -> int:
    branch = column.branch
    if branch.extractor.whole_image:
        return len(branch.scales)
    total = max(branch.samples, SAMPLES_A_WORD * branch.words)
    return min(MOST_A_PHOTO, -(-total // len(column.sampled_photos)))


def _draw(
    draws: Mapping[str, _Draw], seed: int, photos: list[Photo], keys: list[str]
) -> tuple[list[Values], list[float]]:
    outputs = [Output(draws[key].branch, partial(draw, count=draws[key].size, seed=seed)) for key in keys]
    return _vectors(photos, outputs)


def _vectors(photos: list[Photo], outputs: list[Output]) -> tuple[list[Values], list[float]]:
    seconds = np.zeros(len(outputs))
    vectors: list[Values] = []
    for result in extract(photos, outputs, seconds):
        vectors.append(result.vectors if isinstance(result, Extracted) else result)
    return vectors, seconds.tolist()


def _fit(store: Store, branch: Branch, sample: StoredRows, labels: np.ndarray, seed: int) -> Arrays:
    drawn = store.read(*sample)
    rows = drawn.reshape(-1, drawn.shape[-1])
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(rows[:, 0])))
    if not len(order):  # blank photos have no edges, say; the feature then tells nothing
        rows, order = np.zeros_like(rows[:1]), np.zeros(1, np.int64)
    shuffled = Sample(rows[order, :-2], rows[order, -2:], labels[order // drawn.shape[1]], seed)
    return branch.coder.fit(shuffled, partial(kmeans, seed=seed))


def keyed(store: Store, column: Column) -> Column:
    """The column with its key. That follows the dictionary's content, which another processor may fit otherwise."""
    return column._replace(key=_content_key(column.branch.key, dictionary(store, column)))


def dictionary(store: Store, column: Column) -> Arrays:
    """The column's fitted dictionary; empty for an encoding that needs none."""
    return store.get("dictionaries", column.source)[1] if column.branch.coder.fitted else {}


def _content_key(branch: str, arrays: Arrays) -> str:
    return digest(branch, *(arrays[name].tobytes() for name in sorted(arrays))) if arrays else branch


def encode(work: Work, dataset: Dataset, columns: Sequence[Column], photos: np.ndarray | None = None) -> Filled:
    """Make sure that the store has the vector of each of the ``photos``, or of all, in each `keyed` column."""
    by_key = _by_key(columns)
    return work.fill("encoding", list(by_key), rows_of(dataset, photos), partial(_encode, work.store, by_key))


def start_encoding(work: Work, dataset: Dataset, columns: Sequence[Column], photos: np.ndarray) -> Callable[[], Filled]:
    """`encode` the photos behind other work; see `Work.start_fill`."""
    by_key = _by_key(columns)
    return work.start_fill("encoding", list(by_key), rows_of(dataset, photos), partial(_encode, work.store, by_key))


def seconds_a_photo(work: Work, dataset: Dataset, columns: Sequence[Column], photos: np.ndarray) -> list[float]:
    """The processor time that each `keyed` column adds to those before it: the median over a few ``photos``.

    The store's own times will not do. Features share steps, such as finding edges, and the first to ask pays.
    """
    keys = [column.key for column in columns]
    key = digest("seconds a photo", keys, texts(dataset.keys_of(photos)))
    task = partial(_time, work.store, _by_key(columns), dataset.as_scanned(photos), keys)
    work.records("timing the features", "scores", {key: task})
    return work.store.get("scores", key)[1]["medians"].tolist()


def _time(store: Store, columns: Mapping[str, Column], photos: list[Photo], keys: list[str]) -> Arrays:
    seconds = [_encode(store, columns, [photo], keys)[1] for photo in photos]
    return {"medians": np.median(seconds, axis=0)}


def _by_key(columns: Sequence[Column]) -> dict[str, Column]:
    return {column.key: column._replace(sampled_photos=()) for column in columns}


def _encode(
    store: Store, columns: Mapping[str, Column], photos: list[Photo], keys: list[str]
) -> tuple[list[Values], list[float]]:
    outputs = []
    for key in keys:
        branch = columns[key].branch
        arrays = _checked_dictionary(store, columns[key].source, branch.key, key) if branch.coder.fitted else {}
        outputs.append(Output(branch, branch.coder.encoder(arrays)))
    return _vectors(photos, outputs)


@lru_cache(maxsize=256)
def _checked_dictionary(store: Store, source: str, branch: str, key: str) -> Arrays:
    arrays = store.get("dictionaries", source)[1]
    if _content_key(branch, arrays) != key:
        raise DamagedFile(store.record("dictionaries", source), "another run has replaced it")
    return arrays
