"""How far each hot kernel is from the machine's limits, on one core: python -m benchmarks.limits DATA

A kernel's floor is the longest of three times: its arithmetic at the rate of a loop that never leaves the
registers, its inputs and outputs at the rate of a copy, and its scattered reads at the first cache's rate.
"""

import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import call, header, row
from matrec_dist.data.photos import Photo
from matrec_dist.encoding import forest
from matrec_dist.encoding.fisher import Mixture
from matrec_dist.encoding.nearest import LANES as TILE
from matrec_dist.encoding.nearest import PAIR_LANES, NearestCentre
from matrec_dist.encoding.textons import texton_tree
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.execution.threads import one_thread
from matrec_dist.features import jet, sift, strips
from matrec_dist.features.bilateral import bilateral
from matrec_dist.kernels.integers import add_byte_products
from matrec_dist.kernels.simd import WIDE, kernel, load, store
from matrec_dist.learners import additive, lda

LANES = (16 if WIDE else 8) * 8  # eight registers of independent sums
STEPS = 100_000


@kernel
def _float_loop(values: np.ndarray, factor: np.float32) -> None:
    sums = load(values, 0, LANES)
    for _ in range(STEPS):
        sums = sums * factor + factor
    store(values, 0, sums)


@kernel
def _integer_loop(totals: np.ndarray, pairs: np.ndarray, packed: np.ndarray) -> None:
    a = b = c = d = load(totals, 0, TILE)
    factors = load(pairs, 0, PAIR_LANES)
    for step in range(STEPS):
        at = np.uint64(step & 1023)
        a, b = add_byte_products(a, factors, packed[at, 0]), add_byte_products(b, factors, packed[at, 1])
        c, d = add_byte_products(c, factors, packed[at, 2]), add_byte_products(d, factors, packed[at, 3])
    for index, sums in enumerate((a, b, c, d)):
        store(totals, index * TILE, sums)


@kernel
def _reading_loop(table: np.ndarray) -> int:
    whole = 0
    for step in range(STEPS):
        for offset in (0, 67, 229, 401, 577, 853, 1181, 1499):
            whole ^= table[(step & 1023) * 2 + offset]
    return whole


def ceilings() -> dict[str, float]:
    """Each a second. The copy stays in the caches, as one photo's arrays do."""
    table, source, target = np.ones(4096, np.int32), np.ones(2**21, np.uint8), np.ones(2**21, np.uint8)
    integers = np.ones(4 * TILE, np.int16), np.ones(PAIR_LANES, np.int8), np.ones((1024, 4), np.int32)
    return {
        "float32": LANES * STEPS / call(lambda: _float_loop(np.ones(LANES, np.float32), np.float32(0.5)), 99),
        "int8": 4 * PAIR_LANES * STEPS / call(lambda: _integer_loop(*integers), 99),
        "bytes": 2 * source.nbytes / call(lambda: np.copyto(target, source), 99),
        "reads": 8 * STEPS / call(lambda: _reading_loop(table), 99),
    }


def cases(photo: Photo) -> list[tuple[str, Callable[[], Any], dict[str, float]]]:
    """Each kernel with its work. A multiply-add, or any other operation on one lane, counts once."""
    image, rng = photo.read(512), np.random.default_rng(0)
    sifts, pixels, edge_points = sift.sift(image).values, image.mask.size, len(strips.edge_slice(image))
    jets, rows, taps = len(image.grid(5)), image.shape[0] / 5, 2 * jet.RADII + 1
    nearest, points = NearestCentre(kmeans(sifts, 256, seed=0)), np.ascontiguousarray(sifts[:, :64])
    mixture = Mixture(np.ones(128) / 128, kmeans(points, 128, seed=0), np.tile(points.var(axis=0) / 2, (128, 1)))
    counts, patches = rng.poisson(2, (500, 1550)).astype(np.float32), rng.integers(256, size=(9000, 75), dtype=np.uint8)
    tree = texton_tree(patches, None, 10, 3, 0)

    def topics() -> None:
        next(islice(lda.improve(counts, np.zeros(500, int), 100, eta=0.1, alpha=1.0, seed=0), 19, None))

    return [
        ("nearest word", lambda: nearest(sifts), {"int8": sifts.size * 256, "bytes": sifts.nbytes}),
        ("Fisher vector", lambda: mixture.fisher_vector(points), {"float32": points.size * 2 * 128}),
        ("LDA, 20 passes", topics, {"float32": 20 * 3 * counts.size * 100}),
        (
            "intersection kernel",
            lambda: additive.similarities(counts, counts, "intersection"),
            {"float32": 2 * 500 * counts.size},
        ),
        (
            "dense SIFT",  # 8 planes: 7 operations to split a pixel, and two windows of 10 on 4 rows of 5
            lambda: sift.sift(image),
            {"float32": 8 * pixels * (7 + 0.8 * 20) + 7 * sifts.size, "bytes": 8 * pixels + sifts.nbytes},
        ),
        (
            "Gabor jets",
            lambda: jet.jet(image),
            {
                "float32": 16 * (rows * image.shape[1] * (jet.RADII + 1).sum() + 2 * jets * taps.sum()),
                "bytes": 4 * pixels + 256 * jets,
            },
        ),
        (
            "edge strips",
            lambda: strips.edge_slice(image),
            {"float32": edge_points * 54 * 12 * 7, "reads": edge_points * 54 * 2},
        ),
        (
            "bilateral filter",
            lambda: bilateral(image.grey, spatial_sigma=5, range_sigma=0.08),
            {"bytes": 8 * pixels, "reads": 6 * pixels},
        ),
        (
            "a tree's descent",  # at each node: three fields of its test, two pixels, its threshold and its child
            lambda: tree.leaves(*forest.rows_as_samples(patches)),
            {"reads": len(patches) * tree.depth * 7},
        ),
    ]


if __name__ == "__main__":
    path = min(Path(sys.argv[1]).glob("fmd/image/*/*.jpg"))
    with one_thread():
        rates = ceilings()
        header("G float32 multiply-adds a second", "G int8 multiply-adds", "GB copied", "G scattered reads")
        row(*(rate / 1e9 for rate in rates.values()))
        header("kernel", "ms", "floor (ms)", "set by", "times the floor")
        for name, function, work in cases(Photo(str(path), path.name)):
            seconds, (floor, limit) = call(function, 49), max((work[kind] / rates[kind], kind) for kind in work)
            row(name, 1000 * seconds, 1000 * floor, limit, seconds / floor)
