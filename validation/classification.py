"""The classification presets beside the published figures: python -m validation.classification DATA OUT [PART...]

DATA holds fmd/, kth/ and scene15/. Runs go under OUT, and a repeated command resumes them.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import matrec_dist as matrec
from benchmarks.measure import chosen, header, row
from matrec_dist.aliases import Json, Setting
from matrec_dist.api.runs import Run
from matrec_dist.data.layouts import read_data_set
from matrec_dist.model.extraction import Output, extract
from matrec_dist.settings.plan import make_plan

COLUMNS = "preset", "published (%)", "accuracy (%)", "calibration error", "model (MB)"
PAPER_COUNTS = 6326, 6370, 6033, 6370, 6033, 3760, 2461, 3069
PAPER_ALONE = {"color": "32.0", "sift": "35.2"}
SPLITS = 14  # the paper's number


def accuracy_of(results: Json) -> str:
    """The mean over classes, with the standard deviation where there are several splits."""
    mean = f"{100 * results['mean_class_accuracy']:.1f}"
    return f"{mean} ± {100 * results['accuracy_std']:.1f}" if len(results["splits"]) > 1 else mean


def measure(
    name: str, published: str, command: Callable[..., Run], data: Path, out: Path, splits: int, **settings: Setting
) -> None:
    """Accuracy is the mean of the confusion matrix's diagonal."""
    folder = out / f"{data.name}-{''.join(filter(str.isalnum, name))}"
    results = command(data, folder, splits=splits, **settings).results
    size = (folder / "model.matrec").stat().st_size / 1e6
    row(name, published, accuracy_of(results), f"{results['calibration_error']:.3f}", f"{size:.1f}")


def paper(data: Path, out: Path) -> None:
    header(*COLUMNS)
    three = {"features": "color,sift,edge-slice"}
    for name, published, command, settings in [
        ("`liu2010` in three folds", "42.0 ± 1.8", matrec.search, {"validation_folds": 3}),
        ("`liu2010`", "42.0 ± 1.8", matrec.search, {}),
        ("`liu2010` on color, sift, edge-slice", "44.6 (one split)", matrec.train, three),
    ]:
        measure(name, published, command, data / "fmd", out, SPLITS, preset="liu2010", test_fraction=0.5, **settings)


def fmd(data: Path, out: Path) -> None:
    header(*COLUMNS)
    for name, published, command, settings in [
        ("`sharan2013`", "57.1 ± 2.3", matrec.train, {"preset": "sharan2013"}),
        ("`vz`", "23.8", matrec.train, {"preset": "vz"}),
    ]:
        measure(name, published, command, data / "fmd", out, SPLITS, test_fraction=0.5, **settings)


def alone(data: Path, out: Path, splits: int = SPLITS) -> None:
    """The paper's classifier on each of its features."""
    names = [branch.name for branch in make_plan("train", "liu2010", None, {}).branches]
    common = {"preset": "liu2010", "test_fraction": 0.5, "splits": splits}
    runs = [matrec.train(data / "fmd", out / f"fmd-alone-{name}", features=name, **common) for name in names]
    header("`liu2010` on one feature", *(f"`{name}`" for name in names))
    row("published (%)", *(PAPER_ALONE.get(name, "") for name in names))
    row("accuracy (%)", *(accuracy_of(run.results) for run in runs))


def stopping(data: Path, out: Path) -> None:
    """What the search gives up by stopping early."""
    header("`alda`", "accuracy (%)", "features")
    for name, command, settings in [
        ("`search`", matrec.search, {}),
        ("`search --set least_gain=0`", matrec.search, {"least_gain": 0}),
        ("`train`", matrec.train, {}),
    ]:
        folder = out / f"fmd-stopping-{''.join(filter(str.isalnum, name))}"
        results = command(data / "fmd", folder, preset="alda", test_fraction=0.5, splits=SPLITS, **settings).results
        row(name, accuracy_of(results), float(np.mean([len(split["features"]) for split in results["splits"]])))


def everything(data: Path, out: Path) -> None:
    """Beside the best single preset, on the same splits."""
    header("data set", "`deep` (%)", "`everything` (%)", "what each split chose")
    for name, protocol in [
        ("kth", {"folds": "groups", "group_by": "sample_[a-d]"}),
        ("fmd", {"test_fraction": 0.5}),
        ("scene15", {}),
    ]:
        single = matrec.train(data / name, out / f"{name}-single", preset="deep", **protocol).results
        searched = matrec.search(data / name, out / f"{name}-everything", preset="everything", **protocol).results
        choices = [" + ".join(split["features"]) for split in searched["splits"]]
        row(name, accuracy_of(single), accuracy_of(searched), "; ".join(choices))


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
    in_folds("`deep`, FMD in 10 folds", "98.8", data / "fmd", out, folds=10)


def textures(data: Path, out: Path) -> None:
    header(*COLUMNS)
    in_folds(
        "`deep`, KTH-TIPS2-b, each sample left out", "", data / "kth", out, folds="groups", group_by="sample_[a-d]"
    )


def in_folds(name: str, published: str, data: Path, out: Path, **settings: Setting) -> None:
    results = matrec.train(data, out / f"{data.name}-deep-folds", preset="deep", **settings).results
    accuracy = f"{100 * results['accuracy']:.1f} ± {100 * results['accuracy_std']:.1f}"
    row(name, published, accuracy, f"{results['calibration_error']:.3f}", "")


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
    parts = [paper, alone, fmd, stopping, everything, materials, scenes, deep, textures, sweeps, counts]
    for part in chosen(parts, sys.argv[3:]):
        part(Path(sys.argv[1]), Path(sys.argv[2]))
