"""The main job from VLFeat, OpenCV, faiss and scikit-learn's LDA.

python -m benchmarks.peers.materials PHOTOS TEST_FRACTION SEED
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.peers.common import cv2, histogram, kmeans, np, pool, read  # isort: skip

from cyvlfeat.sift import dsift
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

WORDS = (150, 200, 250, 200, 250, 100, 200, 200)
SAMPLE_IMAGES, SAMPLES = 250, 60_000
GABORS = np.stack(
    [
        cv2.getGaborKernel((25, 25), sigma, turn * np.pi / 8, 4 * sigma, 1, phase, cv2.CV_32F).ravel()
        for sigma in (0.6, 1.2, 2, 3)
        for turn in range(8)
        for phase in (0, np.pi / 2)
    ],
    axis=1,
)
GABORS -= GABORS.mean(axis=0)
GABORS /= abs(GABORS).sum(axis=0)


def jets(plane: np.ndarray, inside: np.ndarray) -> np.ndarray:
    patches = sliding_window_view(np.pad(plane, 12, "reflect"), (25, 25))[::5, ::5][inside]
    values = patches.reshape(-1, 625) @ GABORS
    norms = np.linalg.norm(values, axis=1, keepdims=True) + 1e-6
    return values * (np.log1p(norms / 0.03) / norms)


def sifts(plane: np.ndarray, mask: np.ndarray) -> np.ndarray:
    frames, values = dsift(plane, step=5, size=4, fast=True, float_descriptors=True)
    return values[mask[frames[:, 0].astype(int), frames[:, 1].astype(int)]]


def edge_features(base: np.ndarray, polar: tuple[np.ndarray, ...], mask: np.ndarray) -> list[np.ndarray]:
    dx, dy = (cv2.Sobel(base * 4080, cv2.CV_32F, x, 1 - x) for x in (1, 0))
    high = max(32, np.percentile(np.hypot(dx[::3, ::3], dy[::3, ::3]), 90))
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 0.4 * high, high, L2gradient=True)
    chains = [c[:, 0] for c in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0] if len(c) >= 80]
    if not chains:
        return [np.zeros((0, dims), np.float32) for dims in (3, 72, 72)]
    lengths, points = np.array([len(chain) for chain in chains]), np.concatenate(chains)
    at = np.arange(0, len(points), 4)  # a contour runs along both sides of an edge
    at = at[mask[points[at, 1], points[at, 0]]]
    first, length = np.repeat(np.cumsum(lengths) - lengths, lengths)[at], np.repeat(lengths, lengths)[at]
    plane, turns = points @ [1, 1j], []
    for span in (2, 8, 16):
        before, after = (plane[first + (at - first + shift) % length] for shift in (-span, span))
        turns.append(abs(np.angle((after - plane[at]) * np.conj(plane[at] - before))))
    x, y = points[at].T
    normal, found = np.arctan2(dy[y, x], dx[y, x])[:, None], [np.stack(turns, axis=1).astype(np.float32)]
    step, side = (axis.ravel() for axis in np.mgrid[-8.5:9, -1:2].astype(np.float32))
    starts = np.arange(len(at))[:, None] * 72 + np.arange(54) // 9 * 12
    for turn in (0, np.pi / 2):
        cos, sin = np.cos(normal + turn), np.sin(normal + turn)
        rows = (y[:, None] + step * sin + side * cos + 0.5).astype(np.int32).clip(0, base.shape[0] - 1)
        columns = (x[:, None] + step * cos - side * sin + 0.5).astype(np.int32).clip(0, base.shape[1] - 1)
        pixels = rows * base.shape[1] + columns
        bins = ((polar[1].ravel()[pixels] - normal) * (6 / np.pi) + 12).astype(np.int32) % 12
        values = np.bincount((starts + bins).ravel(), polar[0].ravel()[pixels].ravel(), 72 * len(at))
        values = values.reshape(-1, 72).astype(np.float32)
        found.append(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-6))
    return found


def describe(path: Path) -> list[np.ndarray]:
    colour, drawn = read(path).astype(np.float32) / 255, path.parents[2] / "mask" / path.parent.name / path.name
    mask = read(drawn, grey=True) > 127 if drawn.exists() else np.ones(colour.shape[:2], bool)
    grey, inside = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY), mask[::5, ::5]
    polar = cv2.cartToPolar(*(cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0)))
    base = cv2.bilateralFilter(grey, -1, max(1 / 64, float(np.percentile(polar[0][::3, ::3], 90))), 5)
    padded = np.pad(colour, ((1, 1), (1, 1), (0, 0)), "reflect")
    patches = sliding_window_view(padded, (3, 3), (0, 1))[::5, ::5][inside].reshape(-1, 27)
    dense = [values for plane in (grey, grey - base) for values in (jets(plane, inside), sifts(plane, mask))]
    return [patches, *dense, *edge_features(base, polar, mask)]


def sample(count: int, path: Path) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [values[rng.permutation(len(values))[:count]] for values in describe(path)]


def encode(dictionaries: list[np.ndarray], path: Path) -> list[np.ndarray]:
    counts = map(histogram, describe(path), dictionaries)
    return [(500 * each / max(1, each.sum())).astype(np.float32) for each in counts]


def rate(x: np.ndarray, y: np.ndarray, learn: np.ndarray, judge: np.ndarray) -> float:
    topics = LatentDirichletAllocation(100, max_iter=20, random_state=0)
    readout = LogisticRegression(C=10, max_iter=500).fit(np.sqrt(topics.fit_transform(x[learn])), y[learn])
    return readout.score(np.sqrt(topics.transform(x[judge])), y[judge])


def main() -> None:
    began, root, tested, seed = time.perf_counter(), Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
    paths = sorted(root.glob("image/*/*.jpg")) or sorted(root.glob("*/*.jpg"))
    y = np.array([path.parent.name for path in paths])
    train, test = train_test_split(np.arange(len(y)), test_size=tested, stratify=y, random_state=seed)
    learn, judge = train_test_split(train, test_size=0.4, stratify=y[train], random_state=seed)
    with pool() as workers:
        teachers = [paths[index] for index in train[:SAMPLE_IMAGES]]
        samples = zip(*workers.map(partial(sample, SAMPLES // len(teachers)), teachers), strict=True)
        dictionaries = workers.starmap(kmeans, zip(map(np.concatenate, samples), WORDS, strict=True), 1)
        vectors = [np.stack(c) for c in zip(*workers.map(partial(encode, dictionaries), paths, 16), strict=True)]
        features, chosen, best = time.perf_counter() - began, [], 0.0
        while rest := [index for index in range(len(WORDS)) if index not in chosen]:
            matrices = [np.hstack([vectors[index] for index in (*chosen, new)]) for new in rest]
            rates = workers.map(partial(rate, y=y, learn=learn, judge=judge), matrices, 1)
            if max(rates) <= best:
                break
            chosen, best = [*chosen, rest[int(np.argmax(rates))]], max(rates)
    accuracy = rate(np.hstack([vectors[index] for index in chosen]), y, train, test)
    print(json.dumps({"accuracy": accuracy, "features_seconds": features, "chosen": len(chosen)}))


if __name__ == "__main__":
    main()
