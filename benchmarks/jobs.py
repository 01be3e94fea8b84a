"""Whole commands beside their peers, on the same cores: python -m benchmarks.jobs DATA [PART...]

DATA holds fmd/, scene15/ and msrc21/. Each run starts with an empty store and Numba's cache warm.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import measure
from benchmarks.measure import MATREC, Measured, row

FEATURE_STAGES = ("scanning", "sampling", "fitting dictionaries", "encoding")
VOCABULARIES = (10, 20, 50, 100, 200, 400, 1000, 2000, 10000)


def matrec(*arguments: Any, repeats: int = 3) -> tuple[Measured, dict[str, Any]]:
    """The run of median time, and its results."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            measured = measure.process(*MATREC, *arguments, "-o", f"{folder}/run")
            runs.append((measured, json.loads(Path(folder, "run/results.json").read_text())))
    return sorted(runs, key=lambda run: run[0].seconds)[repeats // 2]


def versus(job: str, ours: Measured, results: dict[str, Any], theirs: Measured) -> None:
    accuracies = f"{results['accuracy']:.1%}, {json.loads(theirs.output)['accuracy']:.1%}"
    row(job, ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, accuracies, round(ours.peak_mb))


def search(data: Path) -> None:
    """Where a greedy search stops, and so its time, is partly chance. Both sides therefore run on three splits."""
    whole, features = np.zeros(2), np.zeros(2)
    for seed in range(3):
        ours, results = matrec("search", data / "fmd", "--test-fraction", 0.5, "--seed", seed)
        theirs = measure.peer("materials", data / "fmd", 0.5, seed)
        answer = json.loads(theirs.output)
        kept = f"{len(results['features'])} features kept, and {answer['chosen']} by the peer"
        versus(f"`search` on FMD, seed {seed}: {kept}", ours, results, theirs)
        whole += ours.seconds, theirs.seconds
        features += sum(results["timings"][stage] for stage in FEATURE_STAGES), answer["features_seconds"]
    for job, (own, other) in {"their mean": whole / 3, "its scan, features and dictionaries": features / 3}.items():
        row(job, own, other, other / own, "", "")


def scenes(data: Path) -> None:
    """Seven times each, in turn, so that both meet the same weather on a shared machine."""
    command = "train", data / "scene15", "--preset", "bag-of-sift"
    runs, peers = zip(
        *((matrec(*command, repeats=1), measure.peer("scenes", command[1])) for _ in range(7)), strict=True
    )
    (ours, results), theirs = sorted(runs, key=lambda run: run[0].seconds)[3], sorted(peers)[3]
    versus("`bag-of-sift` on the 15 scenes", ours, results, theirs)


def sweep(data: Path) -> None:
    common = data / "scene15", "--preset", "bag-of-sift"
    ours, _ = matrec("sweep", *common, "--vary", f"words={','.join(map(str, VOCABULARIES))}", repeats=1)
    apart = sum(matrec("train", *common, "--words", words, repeats=1)[0].seconds for words in VOCABULARIES)
    row("nine vocabularies: one sweep, nine runs", ours.seconds, apart, apart / ours.seconds, "", round(ours.peak_mb))


def forests(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trained = measure.process(*MATREC, "train", data / "msrc21", "-o", f"{folder}/run", "--preset", "stf")
        accuracy = json.loads(Path(folder, "run/results.json").read_text())["accuracy"]
        row("`stf` on MSRC-21", trained.seconds, "", "", f"{accuracy:.1%}", round(trained.peak_mb))
        one_photo(data, f"{folder}/run")


def one_photo(data: Path, run: str) -> None:
    """A 320x213 photo on one core, beside scikit-image's trainable segmentation."""
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    from matrec_dist import load
    from matrec_dist.data.layouts import read_data_set
    from matrec_dist.data.photos import read_labelled
    from matrec_dist.execution.threads import one_thread

    model = load(run)
    photos = [read_labelled(photo, 320) for photo in read_data_set(data / "msrc21").photos[::20]]

    def features(rgb: np.ndarray) -> np.ndarray:
        found = multiscale_basic_features(rgb, channel_axis=-1, sigma_min=1, sigma_max=16, workers=1)
        return found.reshape(-1, found.shape[2])

    with one_thread():
        x = np.concatenate([features(image.rgb)[::97] for image, _ in photos])
        y = np.concatenate([truth.ravel()[::97] for _, truth in photos])
        forest = RandomForestClassifier(50, max_depth=10, random_state=0).fit(x[y != 255], y[y != 255])
        some = [image.rgb for image, _ in photos if image.shape == (213, 320)][:8]
        ours = measure.call(lambda: [model.predict(rgb) for rgb in some], 5) / len(some)
        theirs = measure.call(lambda: [forest.predict(features(rgb)) for rgb in some], 3) / len(some)
    row("`stf`, one photo, one core", ours, theirs, theirs / ours, "", "")


if __name__ == "__main__":
    matrec("demo", repeats=1)
    measure.header("job", "matrec (s)", "peer (s)", "ratio", "accuracy, peer's", "largest process (MB)")
    for part in measure.chosen([search, scenes, sweep, forests], sys.argv[2:]):
        part(Path(sys.argv[1]))
