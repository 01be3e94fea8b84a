"""Sampling descriptors, fitting dictionaries side by side, and encoding every photo against them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.encoding.base import Sample
from matrec_dist.encoding.direct import draw
from matrec_dist.errors import DamagedFile
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.files import digest
from matrec_dist.learners.base import balanced_subset
from matrec_dist.pipeline.extraction import Extracted, Output, extract
from matrec_dist.pipeline.work import Filled, Row, Work, rows_of
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

SAMPLES_A_WORD = 15  # the least; large dictionaries get more than the `samples` setting
MOST_A_PHOTO = 4000


class Column(NamedTuple):
    """A branch with its dictionary."""

    source: str  #: the key of the dictionary's record
    branch: Branch
    teachers: tuple[int, ...] = ()  #: the training photos that the dictionary is fitted on
    key: str = ""  #: of the photos' vectors, from `keyed`


def plan_column(dataset: Dataset, branch: Branch, train: np.ndarray, seed: int) -> Column:
    if not branch.coder.fitted:
        return Column(branch.key, branch)
    teachers = train[balanced_subset(dataset.labels[train], branch.sample_images)].tolist()
    labels = dataset.labels[teachers].tolist() if branch.coder.uses_labels else None
    return Column(digest(branch.key, seed, [dataset.keys[i] for i in teachers], labels), branch, tuple(teachers))


def fit_dictionaries(work: Work, dataset: Dataset, columns: Sequence[Column], seed: int) -> dict[str, str]:
    """Returns the photos that failed, by key. If any did, nothing is fitted."""
    work.lease.claim(column.source for column in columns)
    missing = {c.source: c for c in columns if c.teachers and not work.store.has("dictionaries", c.source)}
    wanted: dict[str, list[Row]] = {}
    draws, sources = {}, {}
    for key, (_, branch, teachers, _) in missing.items():
        total = max(branch.samples, SAMPLES_A_WORD * branch.encoding_options.get("words", 0))
        count = len(branch.scales) if branch.extractor.whole_image else min(MOST_A_PHOTO, -(-total // len(teachers)))
        sources[key] = name = digest("sample", branch.descriptor_key, count, seed)
        draws[name] = branch, count
        wanted.setdefault(name, []).extend(Row(dataset.keys[i], dataset.photos[i]) for i in teachers)
    # Splits overlap in many ways. Drawing every sample from all their photos keeps the batches whole.
    everyone = list({row.key: row for rows in wanted.values() for row in rows}.values())
    places, failures = work.fill("sampling", dict.fromkeys(wanted, everyone), partial(_draw, draws, seed), 16)
    if not failures:
        tasks = {}
        for key, (_, branch, teachers, _) in sorted(missing.items(), key=lambda item: -_cost(item[1].branch)):
            rows = [places[sources[key]][dataset.keys[index]] for index in teachers]
            tasks[key] = partial(_fit, work.store, branch, sources[key], rows, dataset.labels[list(teachers)], seed)
        work.records("fitting dictionaries", "dictionaries", tasks)
    return failures


def _cost(branch: Branch) -> int:
    return branch.encoding_options.get("words", 0)


def _draw(draws: Mapping[str, tuple[Branch, int]], seed: int, photos: list[Photo], keys: list[str]) -> Any:
    return _vectors(photos, [Output(draws[k][0], partial(draw, count=draws[k][1], seed=seed)) for k in keys])


def _vectors(photos: list[Photo], outputs: list[Output]) -> tuple[list[Any], list[float]]:
    seconds = np.zeros(len(outputs))
    results = extract(photos, outputs, seconds)
    vectors = [result.vectors if isinstance(result, Extracted) else result for result in results]
    return vectors, seconds.tolist()


def _fit(store: Store, branch: Branch, column: str, places: list[Place], labels: np.ndarray, seed: int) -> Arrays:
    drawn = store.read(column, places)
    rows = drawn.reshape(-1, drawn.shape[-1])
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(rows[:, 0])))
    if not len(order):  # blank photos have no edges, say; the feature then tells nothing
        rows, order = np.zeros_like(rows[:1]), np.zeros(1, np.int64)
    return branch.coder.fit(
        Sample(rows[order, :-2], rows[order, -2:], labels[order // drawn.shape[1]], seed), partial(kmeans, seed=seed)
    )


def keyed(store: Store, column: Column) -> Column:
    """Vectors go by their dictionary's content: fitted again on another processor, it may come out otherwise."""
    return column._replace(key=_content_key(column.branch.key, dictionary(store, column)))


def dictionary(store: Store, column: Column) -> Arrays:
    return store.get("dictionaries", column.source)[1] if column.branch.coder.fitted else {}


def _content_key(branch: str, arrays: Arrays) -> str:
    return digest(branch, *(arrays[name].tobytes() for name in sorted(arrays))) if arrays else branch


def encode(work: Work, dataset: Dataset, columns: Sequence[Column]) -> Filled:
    by_key = {column.key: column._replace(teachers=()) for column in columns}
    return work.fill("encoding", dict.fromkeys(by_key, rows_of(dataset)), partial(_encode, work.store, by_key))


def _encode(store: Store, columns: Mapping[str, Column], photos: list[Photo], keys: list[str]) -> Any:
    outputs = []
    for source, branch, _, key in map(columns.__getitem__, keys):
        arrays = _checked_dictionary(store, source, branch.key, key) if branch.coder.fitted else {}
        outputs.append(Output(branch, branch.coder.encoder(arrays)))
    return _vectors(photos, outputs)


@lru_cache(maxsize=256)
def _checked_dictionary(store: Store, source: str, branch: str, key: str) -> Arrays:
    arrays = store.get("dictionaries", source)[1]
    if _content_key(branch, arrays) != key:
        raise DamagedFile(store.record("dictionaries", source), "another run has replaced it")
    return arrays
