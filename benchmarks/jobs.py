"""Whole commands beside their peers, on the same cores: python -m benchmarks.jobs DATA [PART...]

DATA holds fmd/, scene15/ and msrc21/. Each run starts with an empty store and Numba's cache warm.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import measure
from benchmarks.measure import MATREC, Measured, row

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
    ours, results = matrec("search", data / "fmd", "--test-fraction", 0.5)
    theirs = measure.peer("materials", data / "fmd")
    versus("`search` on FMD", ours, results, theirs)
    own = sum(results["timings"][stage] for stage in ("scanning", "sampling", "fitting dictionaries", "encoding"))
    other = json.loads(theirs.output)["features_seconds"]
    row("its scan, features and dictionaries", own, other, other / own, "", "")


def scenes(data: Path) -> None:
    ours, results = matrec("train", data / "scene15", "--preset", "bag-of-sift")
    theirs = sorted(measure.peer("scenes", data / "scene15") for _ in range(3))[1]
    versus("`bag-of-sift` on the 15 scenes", ours, results, theirs)


def sweep(data: Path) -> None:
    common = data / "scene15", "--preset", "bag-of-sift"
    ours, _ = matrec("sweep", *common, "--vary", f"words={','.join(map(str, VOCABULARIES))}", repeats=1)
    apart = sum(matrec("train", *common, "--words", words, repeats=1)[0].seconds for words in VOCABULARIES)
    row("nine vocabularies: one sweep, nine runs", ours.seconds, apart, apart / ours.seconds, "", round(ours.peak_mb))


def network(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = data / "fmd", "-o", f"{folder}/run", "--preset", "deep", "--test-fraction", 0.5
        ours, results = measure.process(*MATREC, "train", *arguments), Path(folder, "run/results.json")
        theirs = measure.peer("network", f"{folder}/run/splits.csv")
        versus("`deep` on FMD", ours, json.loads(results.read_text()), theirs)


def forests(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trained = measure.process(*MATREC, "train", data / "msrc21", "-o", f"{folder}/run", "--preset", "stf")
        row("`stf` on MSRC-21", trained.seconds, "", "", "", round(trained.peak_mb))
        one_photo(data, f"{folder}/run")


def one_photo(data: Path, run: str) -> None:
    """A 320x213 photo on one core, beside scikit-image's trainable segmentation."""
    import numpy as np
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    from matrec_dist import load
    from matrec_dist.data.photos import read_labelled
    from matrec_dist.data.segmentation import annotated_photos
    from matrec_dist.pipeline.threads import one_thread

    model = load(run)
    photos = [read_labelled(photo, 320) for photo in annotated_photos(data / "msrc21").photos[::20]]

    def features(rgb: np.ndarray) -> np.ndarray:
        found = multiscale_basic_features(rgb, channel_axis=-1, sigma_min=1, sigma_max=16, workers=1)
        return found.reshape(-1, found.shape[2])

    with one_thread():
        x, y = (
            np.concatenate([features(i.rgb)[::97] for i, _ in photos]),
            np.concatenate([t.ravel()[::97] for _, t in photos]),
        )
        forest = RandomForestClassifier(50, max_depth=10, random_state=0).fit(x[y != 255], y[y != 255])
        some = [image.rgb for image, _ in photos if image.shape == (213, 320)][:8]
        ours = sum(measure.call(partial(model.predict, rgb), 5) for rgb in some) / len(some)
        theirs = sum(measure.call(partial(lambda rgb: forest.predict(features(rgb)), rgb), 1) for rgb in some) / len(
            some
        )
    row("`stf`, one photo, one core", ours, theirs, theirs / ours, "", "")


if __name__ == "__main__":
    matrec("demo", repeats=1)
    measure.header("job", "matrec (s)", "peer (s)", "ratio", "accuracy, peer's", "largest process (MB)")
    for part in measure.chosen([search, scenes, sweep, network, forests], sys.argv[2:]):
        part(Path(sys.argv[1]))
