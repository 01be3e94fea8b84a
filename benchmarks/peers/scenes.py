"""Bag of SIFT from VLFeat, faiss and liblinear: python -m benchmarks.peers.scenes PHOTOS"""

import json
import sys
from functools import partial
from pathlib import Path

from benchmarks.peers.common import faiss, histogram, kmeans, np, pool, read  # isort: skip

from cyvlfeat.sift import dsift
from sklearn.svm import LinearSVC


def describe(path: Path, step: int) -> np.ndarray:
    grey = read(path, grey=True).astype(np.float32)
    return dsift(grey, step=step, size=6, fast=True, float_descriptors=True)[1]


def encode(centres: np.ndarray, path: Path) -> np.ndarray:
    counts = histogram(describe(path, 5), centres)
    return np.sqrt(counts / counts.sum())


def main() -> None:
    train, test = (sorted(Path(sys.argv[1]).glob(f"{side}/*/*.jpg")) for side in ("train", "test"))
    if not train:
        paths = sorted(Path(sys.argv[1]).glob("*/*.jpg"))
        train, test = [path for place, path in enumerate(paths) if place % 5], paths[::5]
    with pool() as workers:
        samples = np.concatenate(workers.map(partial(describe, step=12), train[:: 1 + (len(train) - 1) // 300]))
        faiss.omp_set_num_threads(workers._processes)
        x = np.stack(workers.map(partial(encode, kmeans(samples, 400)), train + test, 32))
    y = np.array([path.parent.name for path in train + test])
    model = LinearSVC(C=3).fit(x[: len(train)], y[: len(train)])
    print(json.dumps({"accuracy": model.score(x[len(train) :], y[len(train) :])}))


if __name__ == "__main__":
    main()
