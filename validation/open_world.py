"""Several labels, strangers and few labels: python -m validation.open_world DATA OUT [PART...]

The methods were designed on every other FMD photo. Those train here, and the rest are tested.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import matrec_dist as matrec
from benchmarks import inputs
from benchmarks.measure import chosen, header, row
from matrec_dist.api.models import needs_of
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import working
from matrec_dist.data.layouts import Listing, any_photos, read_data_set
from matrec_dist.data.photos import Photo
from matrec_dist.data.tables import csv_bytes
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.model import Model, apply_stages
from matrec_dist.pipeline import vectors
from matrec_dist.pipeline.scan import scan
from matrec_dist.tasks.pixels import class_areas

LEFT_OUT = (("glass", "stone"), ("fabric", "water"), ("metal", "wood"), ("foliage", "paper"), ("leather", "plastic"))
NATURE = ("Coast", "Forest", "Mountain", "OpenCountry")  # scenes that are of FMD's water, foliage and stone
SEEDS = range(3)


def halves(data: Path) -> tuple[list[Photo], list[Photo]]:
    photos = read_data_set(data / "fmd").photos
    return photos[::2], photos[1::2]


def few(photos: list[Photo], count: int, seed: int) -> list[Photo]:
    shuffled = [photos[index] for index in np.random.default_rng(seed).permutation(len(photos))]
    labels = sorted({photo.label for photo in photos})
    return [photo for label in labels for photo in [p for p in shuffled if p.label == label][:count]]


def trained(
    out: Path, train: Iterable[Photo], test: Iterable[Photo], names: dict[str, str] | None = None, **settings: object
) -> "matrec.Run":
    """A run on these photos, whose classes are renamed by ``names``."""
    sides = [("train", photo) for photo in train] + [("test", photo) for photo in test]
    rows = [[photo.url, (names or {}).get(photo.label, photo.label), photo.mask or "", side] for side, photo in sides]
    (out / "list.csv").write_bytes(csv_bytes(["path", "label", "mask", "split"], rows))
    return matrec.train(out / "list.csv", out / "run", force=True, **{"preset": "deep", **settings})


def novelties(model: Model, photos: list[Photo], out: Path) -> np.ndarray:
    """As `predict` gives them, but from the store's vectors, so that the network sees each photo once."""
    [branch] = model.recipe.branches
    with working(Where(), photos, str(out / "store.zarr"), needs_of([branch]), strict=True) as work:
        dataset = scan(work, Listing(photos))
        column = vectors.keyed(work.store, vectors.Column(branch.key, branch))
        places = vectors.encode(work, dataset, [column]).complete()[column.key]
        batch = [Evidence(vectors=[v]) for v in work.store.read(column.key, places)]
    apply_stages(model.stages[1:], batch)
    return np.array([evidence.novelty for evidence in batch])


def labels(data: Path, out: Path) -> None:
    listing = read_data_set(data / "msrc21")
    rows = []
    for photo in listing.photos:
        names = [name for name, area in zip(listing.legend.classes, class_areas(photo), strict=True) if area]
        rows.append([photo.url, ";".join(names) or ";", "test" if photo.split == "test" else "train"])
    (out / "msrc21.csv").write_bytes(csv_bytes(["path", "label", "split"], rows))
    results = matrec.train(out / "msrc21.csv", out / "msrc21-labels", preset="deep", force=True).results
    header("MSRC-21's class sets", "mean average precision", "macro F1", "micro F1")
    row("`deep`", results["mean_average_precision"], results["macro_f1"], results["micro_f1"])


def strangers(data: Path, out: Path) -> None:
    train, test = halves(data)
    header("`deep` on FMD", "ROC area", "strangers caught", "known photos turned away")
    meaningless = {label: f"type_{number}" for number, label in enumerate(sorted({photo.label for photo in train}))}
    for title, names in (("two classes left out", None), ("the same, with meaningless names", meaningless)):
        figures = []
        for left_out in LEFT_OUT:
            run = trained(out, *([p for p in side if p.label not in left_out] for side in (train, test)), names)
            novelty = novelties(matrec.load(run).model, test, out)
            strange = np.array([photo.label in left_out for photo in test])
            figures.append(
                [roc_auc_score(strange, novelty), *((novelty[own] > 1).mean() for own in (strange, ~strange))]
            )
        row(title, *np.mean(figures, axis=0))

    model = matrec.load(trained(out, train, test)).model
    known = novelties(model, test, out)
    scenes = [photo for photo in read_data_set(data / "scene15/train").photos if photo.label not in NATURE][::5]
    for title, photos in (("built scenes", scenes), ("micrographs", any_photos([data / "superalloy/images"]).photos)):
        novelty = novelties(model, photos, out)
        area = roc_auc_score([0] * len(known) + [1] * len(novelty), np.concatenate([known, novelty]))
        row(f"{len(photos)} {title}", area, (novelty > 1).mean(), (known > 1).mean())


def few_labels(data: Path, out: Path) -> None:
    train, test = halves(data)
    classes = sorted({photo.label for photo in train})
    namings = {
        "true": None,
        "meaningless": {label: f"type_{number}" for number, label in enumerate(classes)},
        "swapped": dict(zip(classes, np.roll(classes, 1).tolist(), strict=True)),
    }
    header("photos a class", "names", "accuracy", "calibration error", "turned away")
    for count in (2, 5):
        for title, names in namings.items():
            runs = [trained(out, few(train, count, seed), test, names).results for seed in SEEDS]
            means = np.mean([[run[key] for key in ("accuracy", "calibration_error", "turned_away")] for run in runs], 0)
            row(count, title, *means)


def calibration(data: Path, out: Path) -> None:
    train, test = halves(data)
    header("five FMD photos a class", "calibration error", "its worst", "turned away")
    presets = {"alda": {"topics": 50}, "liu2010": {"topics": 50}, "sharan2013": {}, "vz": {}, "nbnn": {}}
    for preset, settings in presets.items():
        runs = [trained(out, few(train, 5, seed), test, preset=preset, **settings).results for seed in SEEDS]
        errors = [run["calibration_error"] for run in runs]
        row(f"`{preset}`", np.mean(errors), max(errors), np.mean([run["turned_away"] for run in runs]))


def many_classes(data: Path, out: Path) -> None:
    photos = out / "200-classes"
    if not photos.exists():
        inputs.write(photos, [10] * 200, (96, 128))
    results = matrec.train(photos, out / "200-classes-run", preset="bag-of-sift", force=True).results
    header("200 synthetic classes of 10", "accuracy", "calibration error")
    row("`bag-of-sift`", results["accuracy"], results["calibration_error"])


if __name__ == "__main__":
    for part in chosen([labels, strangers, few_labels, calibration, many_classes], sys.argv[3:]):
        part(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
