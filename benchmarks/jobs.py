"""Whole commands beside their peers, on the same cores: python -m benchmarks.jobs DATA [PART...]

DATA holds fmd/, scene15/ and msrc21/. Each run starts with an empty store and Numba's cache warm.
The parts `nbnn` and `liu2010` are those presets on 200 classes; their peer is the checkout given as --earlier.
"""

import argparse
import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, Measured, row

FEATURE_STAGES = ("scanning", "sampling", "fitting dictionaries", "encoding")
VOCABULARIES = (10, 20, 50, 100, 200, 400, 1000, 2000, 10000)


@dataclass
class Options:
    """What the command line asks of the parts."""

    data: Path
    parts: list[str]
    seeds: Sequence[int]
    repeats: int
    alone: bool
    earlier: Path | None
    limit: float


def matrec(*arguments: Any, repeats: int = 3) -> tuple[Measured, dict[str, Any]]:
    """The run of median time, and its results."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            measured = measure.process(*MATREC, *arguments, "-o", f"{folder}/run")
            runs.append((measured, json.loads(Path(folder, "run/results.json").read_text())))
    return sorted(runs, key=lambda run: run[0].seconds)[repeats // 2]


def versus(job: str, ours: Measured, results: dict[str, Any], theirs: Measured | None) -> None:
    if theirs:
        accuracies = f"{results['accuracy']:.1%}, {json.loads(theirs.output)['accuracy']:.1%}"
        row(job, ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, accuracies, round(ours.peak_mb))
    else:
        row(job, ours.seconds, "", "", f"{results['accuracy']:.1%}", round(ours.peak_mb))


def search(options: Options) -> None:
    """Where a greedy search stops, and so its time, is partly chance. Both sides therefore run on several splits."""
    fmd, whole, features = options.data / "fmd", [], []
    for seed in options.seeds:
        ours, results = matrec("search", fmd, "--test-fraction", 0.5, "--seed", seed, repeats=options.repeats)
        job = f"`search` on FMD, seed {seed}: {len(results['features'])} features kept"
        if options.alone:
            versus(job, ours, results, None)
            continue
        theirs = measure.peer("materials", fmd, 0.5, seed)
        answer = json.loads(theirs.output)
        versus(f"{job}, and {answer['chosen']} by the peer", ours, results, theirs)
        whole.append((ours.seconds, theirs.seconds))
        features.append((sum(results["timings"][stage] for stage in FEATURE_STAGES), answer["features_seconds"]))
    if whole:
        for job, seconds in {"their mean": whole, "its scan, features and dictionaries": features}.items():
            own, other = np.mean(seconds, axis=0)
            row(job, own, other, other / own, "", "")


def nbnn(options: Options) -> None:
    many_classes(options, "train", "nbnn")


def liu2010(options: Options) -> None:
    many_classes(options, "search", "liu2010")


def many_classes(options: Options, command: str, preset: str) -> None:
    """200 classes of ten photos of 128x96. A run of the earlier checkout on a few of them first fills Numba's cache."""
    with tempfile.TemporaryDirectory() as folder:
        photos = inputs.write(Path(folder, "photos"), [10] * 200, (96, 128))
        few = inputs.write(Path(folder, "few"), [10] * 3, (96, 128))
        job = f"`{command}` `{preset}`, 200 classes"
        matrec(command, few, "--preset", preset, repeats=1)
        ours, results = matrec(command, photos, "--preset", preset, repeats=options.repeats)
        if options.alone or not options.earlier:
            versus(job, ours, results, None)
            return
        earlier = "env", "-C", options.earlier, f"PYTHONPATH={options.earlier}", *MATREC, command, "--preset", preset
        measure.process(*earlier, few, "-o", f"{folder}/warm/run")
        theirs = measure.process(*earlier, photos, "-o", f"{folder}/earlier/run", limit=options.limit)
        if math.isinf(theirs.seconds):
            bounds = f"over {options.limit:g}", f"over {options.limit / ours.seconds:.1f}"
            row(job, ours.seconds, *bounds, f"{results['accuracy']:.1%}", round(ours.peak_mb))
        else:
            versus(job, ours, results, theirs._replace(output=Path(folder, "earlier/run/results.json").read_text()))


def scenes(options: Options) -> None:
    """Seven times each, in turn, so that both meet the same weather on a shared machine."""
    command = "train", options.data / "scene15", "--preset", "bag-of-sift"
    runs, peers = zip(
        *((matrec(*command, repeats=1), measure.peer("scenes", command[1])) for _ in range(7)), strict=True
    )
    (ours, results), theirs = sorted(runs, key=lambda run: run[0].seconds)[3], sorted(peers)[3]
    versus("`bag-of-sift` on the 15 scenes", ours, results, theirs)


def sweep(options: Options) -> None:
    common = options.data / "scene15", "--preset", "bag-of-sift"
    ours, _ = matrec("sweep", *common, "--vary", f"words={','.join(map(str, VOCABULARIES))}", repeats=1)
    apart = sum(matrec("train", *common, "--words", words, repeats=1)[0].seconds for words in VOCABULARIES)
    row("nine vocabularies: one sweep, nine runs", ours.seconds, apart, apart / ours.seconds, "", round(ours.peak_mb))


def forests(options: Options) -> None:
    data = options.data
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


PARTS = [search, scenes, sweep, forests, nbnn, liu2010]


def read_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(part.__name__ for part in PARTS)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="the splits of `search`")
    parser.add_argument("--repeats", type=int, default=3, help="of matrec in `search`, `nbnn` and `liu2010`")
    parser.add_argument("--alone", action="store_true", help="leave out the peers of those three")
    parser.add_argument("--earlier", type=lambda path: Path(path).resolve(), help="another checkout of matrec")
    parser.add_argument("--limit", type=float, default=math.inf, help="seconds after which that one is stopped")
    return Options(**vars(parser.parse_args()))


if __name__ == "__main__":
    given = read_options()
    matrec("demo", repeats=1)
    measure.header("job", "matrec (s)", "peer (s)", "ratio", "accuracy, peer's", "largest process (MB)")
    for part in measure.chosen(PARTS, given.parts):
        part(given)
