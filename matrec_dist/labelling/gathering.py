"""Making a heap's vectors a portion at a time, through the stages and into the store that `train` uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import USUAL_SIZE, Photo, Skipped
from matrec_dist.data.reader import Reader
from matrec_dist.errors import UsageError
from matrec_dist.features import network
from matrec_dist.files import digest
from matrec_dist.labelling.heap import EMPTY, Answers, Heap, Words
from matrec_dist.labelling.lists import identity
from matrec_dist.learners.novelty import embed
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.extraction import blocks_of
from matrec_dist.model.model import Model, apply_stages
from matrec_dist.model.stages import Dictionaries
from matrec_dist.model.stages.naming import comparable_vectors, text_branch
from matrec_dist.pipeline import copies, vectors
from matrec_dist.pipeline.scan import scan
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Recipe

FIRST_PORTION, LARGEST_PORTION = 40, 2048  # photos
READ_TOGETHER = 256  # photos whose whole vectors are in memory at once


def portions(count: int) -> Iterator[range]:
    """Runs of ids that grow, so that the first suggestions come soon and the later work is done in bulk."""
    start = 0
    while start < count:
        size = min(max(start, FIRST_PORTION), LARGEST_PORTION)
        yield range(start, min(start + size, count))
        start += size


@dataclass
class _Portion:
    """What is kept of some photos' evidence."""

    ids: list[int]
    embeddings: np.ndarray
    comparable: np.ndarray  #: with texts
    probabilities: np.ndarray
    chosen: np.ndarray


@dataclass
class Gatherer:
    """Collects the vectors of ``photos``, by a recipe or by a trained ``model`` of that recipe.

    Attributes
    ----------
    scanned
        By id, the photos that have vectors, which now read their reduced copies where the store has those.
    unreadable
        By id, the photos that have turned out to have no vectors.
    """

    photos: Sequence[Photo]
    recipe: Recipe
    reader: Reader
    model: Model | None = None
    scanned: dict[int, Photo] = field(default_factory=dict)
    unreadable: dict[int, Skipped] = field(default_factory=dict)

    def __post_init__(self) -> None:
        needs_labels = not self.model and any(branch.coder.uses_labels for branch in self.recipe.branches)
        if self.recipe.segments or needs_labels:
            raise UsageError("labelling needs a classifier of whole photos, with features that need no labels")
        self._columns: list[vectors.Column] = []
        self._portions: list[_Portion] = []
        self._text_branch = text_branch(self.recipe)
        self._phrase_vector = cache(self._embed_phrase)

    def add(self, work: Work, ids: range) -> None:
        """Scan and encode these photos, or find them in the store. If it raises, nothing is added."""
        listing = Listing([self.photos[id] for id in ids])
        dataset = scan(work, listing, self.reader, copy=self.recipe.size == USUAL_SIZE and ids.start < copies.MOST)
        kept = []
        if len(dataset):
            if not self.model:  # the first scientific images set the brightness for all
                self.reader = dataset.fitted_reader(np.arange(len(dataset)))
                dataset = dataset.read_by(self.reader)
            self._columns = self._columns or self._plan_columns(work, dataset)
            places, failures = vectors.encode(work, dataset, self._columns)
            dataset = dataset.without_keys(failures)
            encoded = {column: own[own.present] for column, own in places.items()}
        id_of = {identity(self.photos[id]): id for id in ids}
        for start in range(0, len(dataset), READ_TOGETHER):
            run = slice(start, start + READ_TOGETHER)
            stored = [work.store.read(column.key, encoded[column.key][run]) for column in self._columns]
            kept.append(self._examine([id_of[identity(photo)] for photo in dataset.photos[run]], stored))

        self._portions += kept
        self.scanned |= {id_of[identity(photo)]: photo for photo in dataset.as_scanned(np.arange(len(dataset)))}
        reasons = dict(dataset.skipped)
        for id in (id for id in ids if id not in self.scanned):
            name = self.photos[id].name
            self.unreadable[id] = Skipped(name, reasons.get(name, "cannot be read"))

    @property
    def finished(self) -> bool:
        """Whether every photo has been added."""
        return len(self.scanned) + len(self.unreadable) == len(self.photos)

    def heap(self) -> Heap:
        """All the photos so far."""
        if not self._portions:
            return EMPTY
        parts = self._portions
        whole = _Portion(
            [id for part in parts for id in part.ids],
            np.concatenate([part.embeddings for part in parts]),
            np.concatenate([part.comparable for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.chosen for part in parts]),
        )
        self._portions = [whole]
        words = None if self._text_branch is None else Words(whole.comparable, self._phrase_vector)
        answers = None
        if self.model:
            several = self.model.description.task == "labels"
            answers = Answers(self.model.classes, whole.probabilities, whole.chosen, several)
        return Heap(np.array(whole.ids), whole.embeddings, words, answers)

    def _plan_columns(self, work: Work, dataset: Dataset) -> list[vectors.Column]:
        """A model brings its dictionaries. Otherwise any are fitted on the first portion, which is a random sample."""
        stage = self.model.stage(Dictionaries) if self.model else None
        if self.model and stage:
            planned = [vectors.Column(digest(self.model.stamp, branch.key), branch) for branch in self.recipe.branches]
            work.lease.claim(column.source for column in planned)
            for column, arrays in zip(planned, stage.dictionaries, strict=True):
                if arrays and not work.store.has("dictionaries", column.source):
                    work.store.put("dictionaries", column.source, {"seconds": 0.0}, arrays)
        else:
            everyone = np.arange(len(dataset))
            planned = [vectors.plan_column(dataset, branch, everyone, seed=0) for branch in self.recipe.branches]
            vectors.fit_dictionaries(work, dataset, planned, seed=0)
        return [vectors.keyed(work.store, column) for column in planned]

    def _examine(self, ids: list[int], stored: list[np.ndarray]) -> _Portion:
        """``stored`` has the photos' vectors for each branch."""
        batch = [Evidence(vectors=list(own)) for own in zip(*stored, strict=True)]
        if self.model:
            apply_stages([stage for stage in self.model.stages if not stage.reads_pixels], batch)
        design_matrix = np.hstack([part.reshape(len(ids), -1) for part in stored], dtype=np.float32)
        embeddings = embed(design_matrix, blocks_of(self.recipe.branches, [part.shape[1:] for part in stored]))
        comparable = np.zeros((len(ids), 0), np.float32)
        if self._text_branch is not None:
            comparable = comparable_vectors(self.recipe, self._text_branch, batch).copy()
        probabilities = np.stack([evidence.probabilities for evidence in batch], dtype=np.float32)
        return _Portion(ids, embeddings, comparable, probabilities, np.stack([evidence.chosen for evidence in batch]))

    def _embed_phrase(self, phrase: str) -> np.ndarray:
        assert self._text_branch is not None
        return network.phrase_vectors(self.recipe.branches[self._text_branch].options, [phrase])[0]
