"""Sampling descriptors, fitting dictionaries side by side, and encoding every photo against them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.encoding.base import Sample
from matrec_dist.encoding.direct import draw
from matrec_dist.files import digest
from matrec_dist.models.base import balanced_subset
from matrec_dist.pipeline.extraction import Extracted, Output, extract
from matrec_dist.pipeline.kmeans import kmeans
from matrec_dist.pipeline.work import Filled, Row, Work
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

SAMPLES_A_WORD = 15  # the least; large dictionaries get more than the `samples` setting
MOST_A_PHOTO = 4000


class Column(NamedTuple):
    """A branch with its dictionary. Both the dictionary's record and the photos' vectors go by ``key``."""

    key: str
    branch: Branch
    teachers: tuple[int, ...] = ()  #: the training photos that the dictionary is fitted on


def plan_column(dataset: Dataset, branch: Branch, train: np.ndarray, seed: int) -> Column:
    if not branch.coder.fitted:
        return Column(branch.key, branch)
    teachers = train[balanced_subset(dataset.labels[train], branch.sample_images)].tolist()
    labels = dataset.labels[teachers].tolist() if branch.coder.uses_labels else None
    return Column(digest(branch.key, seed, [dataset.keys[i] for i in teachers], labels), branch, tuple(teachers))


def fit_dictionaries(work: Work, dataset: Dataset, columns: Sequence[Column], seed: int) -> dict[str, str]:
    """Returns the photos that failed, by key. If any did, nothing is fitted."""
    work.lease.claim(column.key for column in columns)
    missing = {c.key: c for c in columns if c.teachers and not work.store.has("dictionaries", c.key)}
    wanted: dict[str, list[Row]] = {}
    draws, sources = {}, {}
    for key, (_, branch, teachers) in missing.items():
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
        for key, (_, branch, teachers) in sorted(missing.items(), key=lambda item: -_cost(item[1].branch)):
            rows = [places[sources[key]][dataset.keys[index]] for index in teachers]
            tasks[key] = partial(_fit, work.store, branch, sources[key], rows, dataset.labels[list(teachers)], seed)
        work.records("fitting dictionaries", "dictionaries", tasks)
    return failures


def _cost(branch: Branch) -> int:
    return branch.encoding_options.get("words", 0)


def _draw(draws: Mapping[str, tuple[Branch, int]], seed: int, photos: list[Photo], keys: list[str]) -> Any:
    return _vectors(photos, [Output(draws[k][0], partial(draw, count=draws[k][1], seed=seed)) for k in keys])


def _vectors(photos: list[Photo], outputs: list[Output]) -> tuple[list[Any], list[float]]:
    seconds: Counter[int] = Counter()
    results = extract(photos, outputs, seconds)
    vectors = [result.vectors if isinstance(result, Extracted) else result for result in results]
    return vectors, [seconds[place] for place in range(len(outputs))]


def _fit(store: Store, branch: Branch, column: str, places: list[Place], labels: np.ndarray, seed: int) -> Arrays:
    drawn = store.read(column, places)
    rows = drawn.reshape(-1, drawn.shape[-1])
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(rows[:, 0])))
    if not len(order):  # blank photos have no edges, say; the feature then tells nothing
        rows, order = np.zeros_like(rows[:1]), np.zeros(1, np.int64)
    return branch.coder.fit(
        Sample(rows[order, :-2], rows[order, -2:], labels[order // drawn.shape[1]], seed), partial(kmeans, seed=seed)
    )


def encode(work: Work, dataset: Dataset, columns: Sequence[Column]) -> Filled:
    rows = list(map(Row, dataset.keys, dataset.photos))
    branches = {column.key: column.branch for column in columns}
    return work.fill("encoding", dict.fromkeys(branches, rows), partial(_encode, work.store, branches))


def dictionary(store: Store, key: str, branch: Branch) -> Arrays:
    return _stored_dictionary(store, key) if branch.coder.fitted else {}


@lru_cache(maxsize=256)
def _stored_dictionary(store: Store, key: str) -> Arrays:
    return store.get("dictionaries", key)[1]


def _encode(store: Store, branches: Mapping[str, Branch], photos: list[Photo], keys: list[str]) -> Any:
    encoders = [branches[key].coder.encoder(dictionary(store, key, branches[key])) for key in keys]
    return _vectors(photos, [Output(branches[key], encoder) for key, encoder in zip(keys, encoders, strict=True)])
