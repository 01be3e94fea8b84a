"""The classification presets beside the published figures: python -m validation.classification DATA OUT [PART...]

DATA holds fmd/, kth/ and scene15/. Runs go under OUT, and a repeated command resumes them.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import matrec_dist as matrec
from benchmarks.measure import chosen, header, row
from matrec_dist.data.layouts import read_data_set
from matrec_dist.model.extraction import Output, extract
from matrec_dist.settings.plan import make_plan

COLUMNS = "preset", "published (%)", "accuracy (%)", "calibration error", "one split (s)", "model (MB)"
PAPER_COUNTS = 6326, 6370, 6033, 6370, 6033, 3760, 2461, 3069


def measure(name: str, published: str, command: Any, data: Path, out: Path, splits: int, **settings: Any) -> None:
    """Accuracy is the mean of the confusion matrix's diagonal. The time is one split's, with an empty store."""
    folder = out / f"{data.name}-{''.join(filter(str.isalnum, name))}"
    with tempfile.TemporaryDirectory() as fresh:
        results = command(
            data, folder if splits == 1 else Path(fresh, "run"), store=fresh + "/s", force=True, **settings
        ).results
    seconds = results["timings"]["total"]
    if splits > 1:
        results = command(data, folder, splits=splits, **settings).results
    accuracy = f"{100 * results['mean_class_accuracy']:.1f}" + f" ± {100 * results['accuracy_std']:.1f}" * (splits > 1)
    size = (folder / "model.matrec").stat().st_size / 1e6
    row(name, published, accuracy, f"{results['calibration_error']:.3f}", f"{seconds:.0f}", f"{size:.1f}")


def fmd(data: Path, out: Path) -> None:
    header(*COLUMNS)
    three = {"preset": "liu2010", "features": "color,sift,edge-slice"}
    for name, published, command, settings in [
        ("`vz`", "23.8", matrec.train, {"preset": "vz"}),
        ("`liu2010`", "42.0 ± 1.8", matrec.search, {"preset": "liu2010"}),
        ("`liu2010` on color, sift, edge-slice", "44.6 (one split)", matrec.train, three),
        ("`alda`", "", matrec.search, {"preset": "alda"}),
        ("`alda`, topics alone", "", matrec.search, {"preset": "alda", "word_share": 0}),
        ("`sharan2013`", "57.1 ± 2.3", matrec.train, {"preset": "sharan2013"}),
    ]:
        measure(name, published, command, data / "fmd", out, 14, test_fraction=0.5, **settings)


def materials(data: Path, out: Path) -> None:
    header(*COLUMNS)
    measure("`materials`", "60.8", matrec.train, data / "fmd", out, 14, test_fraction=0.5, preset="materials")


def scenes(data: Path, out: Path) -> None:
    header(*COLUMNS)
    for name, published, settings in [
        ("`tiny`", "19.1", {"preset": "tiny"}),
        ("`bag-of-sift`, nearest neighbour", "53.9", {"preset": "bag-of-sift", "classifier": "nn"}),
        ("`bag-of-sift`", "72.3; 74.2 at 1000 words", {"preset": "bag-of-sift"}),
        ("`nbnn`", "15.1", {"preset": "nbnn"}),
        ("`scenes`", "", {"preset": "scenes"}),
    ]:
        measure(name, published, matrec.train, data / "scene15", out, 1, **settings)


def deep(data: Path, out: Path) -> None:
    header(*COLUMNS)
    measure("`deep`, FMD", "84.9 (people)", matrec.train, data / "fmd", out, 14, test_fraction=0.5, preset="deep")
    measure("`deep`, 15 scenes", "", matrec.train, data / "scene15", out, 1, preset="deep")
    in_folds("`deep`, FMD in 10 folds", "98.8", data / "fmd", out, folds=10)


def textures(data: Path, out: Path) -> None:
    header(*COLUMNS)
    in_folds(
        "`deep`, KTH-TIPS2-b, each sample left out", "", data / "kth", out, folds="groups", group_by="sample_[a-d]"
    )


def in_folds(name: str, published: str, data: Path, out: Path, **settings: Any) -> None:
    results = matrec.train(data, out / f"{data.name}-deep-folds", preset="deep", **settings).results
    accuracy = f"{100 * results['accuracy']:.1f} ± {100 * results['accuracy_std']:.1f}"
    row(name, published, accuracy, f"{results['calibration_error']:.3f}", "", "")


def sweeps(data: Path, out: Path) -> None:
    """Ranked on validation images, as the product does; each point's test accuracy is then shown beside it."""
    lambdas, training_images = [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0], 1500
    words = [10, 20, 50, 100, 200, 400, 1000, 2000, 10000]
    for title, shown, key, values, classifier in [
        ("words, nearest neighbour", words, "words", words, "nn"),
        ("words, SVM", words, "words", words, "svm"),
        ("lambda", lambdas, "c", [1 / (value * training_images) for value in lambdas], "svm"),
    ]:
        common = {"preset": "bag-of-sift", "classifier": classifier}
        table = matrec.sweep(data / "scene15", out / f"{key}-{classifier}", vary={key: values}, **common).results
        tests = [matrec.train(data / "scene15", out / "point", force=True, **common, **{key: v}) for v in values]
        header(title, *(f"{value:g}" for value in shown))
        row("validation (%)", *(f"{100 * point['validation_accuracy']:.1f}" for point in table["sweep"]))
        row("test (%)", *(f"{100 * test.accuracy:.1f}" for test in tests))


def counts(data: Path, out: Path) -> None:
    branches = make_plan("search", "liu2010", None, {}).branches
    found = extract(read_data_set(data / "fmd").photos, [Output(branch, len) for branch in branches])
    header("descriptors a photo", *(f"`{branch.name}`" for branch in branches))
    row("published", *PAPER_COUNTS)
    row("matrec", *np.mean([result.vectors for result in found], axis=0).round().astype(int))


if __name__ == "__main__":
    for part in chosen([fmd, materials, scenes, deep, textures, sweeps, counts], sys.argv[3:]):
        part(Path(sys.argv[1]), Path(sys.argv[2]))
