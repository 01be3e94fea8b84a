"""Suggested labels beside random ones: python -m validation.labelling DATA STORE [PART...]

DATA holds fmd/ and scene15/. A person is simulated who labels each suggested photo rightly, under class names that
mean nothing, and `deep`'s classifier is then trained on those labels alone. The rule of selection was designed on
every second photo of FMD and every fifth of the scenes, so none of those is ever a test photo.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.measure import chosen, header, row
from matrec_dist.api.heaps import plan_for
from matrec_dist.api.models import needs_of
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import working
from matrec_dist.data.layouts import read_data_set
from matrec_dist.features import network
from matrec_dist.labelling import selection
from matrec_dist.labelling.assessment import assess
from matrec_dist.labelling.heap import Heap, Words
from matrec_dist.labelling.screens import SCREENFUL
from matrec_dist.learners.novelty import embed
from matrec_dist.model.extraction import blocks_of
from matrec_dist.pipeline import vectors
from matrec_dist.pipeline.scan import scan

SEEDS = 30
SUGGESTED, RANDOM = (50, 75, 100, 130), (50, 100, 130, 200)
RANDOM_DRAWS = 3  # for each seed
LABELLED, SLIPS = 200, 10  # where wrong labels are looked for


class Simulation:
    def __init__(self, data: Path, store: str, design_step: int) -> None:
        self.recipe = plan_for(None, None, {}).points[0].recipes[0]
        [branch] = self.recipe.branches
        listing = read_data_set(data)
        with working(Where(), listing.photos, store, needs_of([branch]), strict=True, training=False) as work:
            dataset = scan(work, listing)
            places = vectors.encode(work, dataset, [vectors.Column(branch.key, branch, key=branch.key)]).complete()
            self.vectors = work.store.read(branch.key, places[branch.key])
        self.truth = dataset.labels
        self.names = [f"type_{number}" for number in range(len(dataset.classes))]
        self.blocks = blocks_of([branch], [self.vectors.shape[1:]])
        self.phrase_vector = cache(lambda name: network.phrase_vectors(branch.options, [name])[0])
        self.comparable = network.text_comparable(branch.options, self.vectors)
        in_design = np.concatenate([np.flatnonzero(self.truth == k)[::design_step] for k in range(len(self.names))])
        self.unseen = np.setdiff1d(np.arange(len(dataset)), in_design)

    def splits(self) -> Iterator[tuple[np.random.Generator, np.ndarray, np.ndarray]]:
        """Half of the unseen photos test, and all the others are the heap."""
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            test = rng.permutation(self.unseen)[: len(self.unseen) // 2]
            yield rng, rng.permutation(np.setdiff1d(np.arange(len(self.truth)), test)), test

    def heap(self, pool: np.ndarray) -> Heap:
        words = Words(self.comparable[pool], self.phrase_vector)
        return Heap(np.arange(len(pool)), embed(self.vectors[pool], self.blocks), words)

    def suggested(self, heap: Heap, pool: np.ndarray, count: int) -> np.ndarray:
        """The photos in the order in which they are suggested, a screenful at a time."""
        labels: list[tuple[str, ...]] = [()] * len(pool)
        order: list[int] = []
        while len(order) < count:
            assessment = assess(heap, labels, self.names)
            order += selection.choose(heap, assessment, np.setdiff1d(np.arange(len(pool)), order), SCREENFUL)
            for place in order:
                labels[place] = (self.names[self.truth[pool[place]]],)
        return pool[order]

    def accuracy(self, labelled: np.ndarray, test: np.ndarray) -> float:
        classes, y = np.unique(self.truth[labelled], return_inverse=True)
        state = self.recipe.learner.learn(self.vectors[labelled], y, self.blocks, 0)
        scores = self.recipe.learner.class_scores(state, self.vectors[test], self.blocks)
        return 100 * float(np.mean(classes[scores.argmax(axis=1)] == self.truth[test]))

    def disputes(self, heap: Heap, pool: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
        """Of `LABELLED` random labels, the first `SLIPS` are wrong. Returns the wrong and the right ones listed."""
        given = self.truth[pool[:LABELLED]]
        given[:SLIPS] = (given[:SLIPS] + rng.integers(1, len(self.names), SLIPS)) % len(self.names)
        labels = [(self.names[number],) for number in given] + [()] * (len(pool) - LABELLED)
        listed = selection.likely_wrong(assess(heap, labels, self.names), np.arange(LABELLED))
        return int((listed < SLIPS).sum()), int((listed >= SLIPS).sum())


def report(name: str, simulation: Simulation) -> None:
    suggested, random, disputes = [], [], []
    for rng, pool, test in simulation.splits():
        heap = simulation.heap(pool)
        order = simulation.suggested(heap, pool, max(SUGGESTED))
        suggested.append([simulation.accuracy(order[:count], test) for count in SUGGESTED])
        draws = [rng.permutation(pool) for _ in range(RANDOM_DRAWS)]
        random.append([np.mean([simulation.accuracy(draw[:count], test) for draw in draws]) for count in RANDOM])
        disputes.append(simulation.disputes(heap, pool, rng))

    header(name, "labels", "accuracy (%)", f"beside {RANDOM[-1]} random, ± its standard error")
    for kind, counts, results in (("random", RANDOM, random), ("suggested", SUGGESTED, suggested)):
        for count, accuracies in zip(counts, np.transpose(results), strict=True):
            gains = accuracies - np.transpose(random)[-1]
            row(kind, count, f"{accuracies.mean():.1f}", f"{gains.mean():+.2f} ± {gains.std(ddof=1) / SEEDS**0.5:.2f}")
    wrong, right = np.mean(disputes, axis=0)
    print(f"\nDisputed: {wrong:.1f} of {SLIPS} wrong labels, and {right:.1f} of {LABELLED - SLIPS} right ones.")


def fmd(data: Path, store: str) -> None:
    report("FMD", Simulation(data / "fmd", store, design_step=2))


def scenes(data: Path, store: str) -> None:
    report("15 scenes", Simulation(data / "scene15/train", store, design_step=5))


if __name__ == "__main__":
    for part in chosen([fmd, scenes], sys.argv[3:]):
        part(Path(sys.argv[1]), str(Path(sys.argv[2]).absolute()))
