"""The segmenters on their data sets' test lists: python -m validation.segmentation DATA OUT [PART...]"""

import csv
import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

import matrec_dist as matrec
from benchmarks.measure import MATREC, chosen, header, process, row
from benchmarks.peers import pixels as peer
from benchmarks.pixels import labelled_images
from matrec_dist import metrics

MSRC_COLUMNS = "MSRC-21", "pixels (%)", "class average (%)", "mean IoU (%)", "model (MB)"
PRESETS = "pixels", "deep-segment"
STROKE_SHARE, STROKE_LENGTH = 0.01, 40
NO_FEATURES = {"sift-fisher.weight": 1e-6, "lab-fisher.weight": 1e-6}


def measure(name: str, data: Path, out: Path, **settings: Any) -> None:
    folder = out / f"msrc21-{''.join(filter(str.isalnum, name))}"
    results = matrec.train(data / "msrc21", folder, settings=settings, preset=settings.pop("preset", "stf")).results
    figures = (f"{100 * results[key]:.1f}" for key in ("accuracy", "mean_class_accuracy", "mean_iou"))
    row(name, *figures, f"{(folder / 'model.matrec').stat().st_size / 1e6:.1f}")


def stf(data: Path, out: Path) -> None:
    header(*MSRC_COLUMNS)
    measure("`stf`", data, out)


def stages(data: Path, out: Path) -> None:
    header(*MSRC_COLUMNS)
    plain = {"smoothing": 0, "views": 1}
    measure("leaves alone", data, out, segment_trees=0, prior=False, **plain)
    measure("+ segmentation forest", data, out, prior=False, **plain)
    measure("+ prior from textons", data, out, **NO_FEATURES, **plain)
    measure("+ Fisher vectors in the prior", data, out, **plain)
    measure("+ augmentation", data, out, smoothing=0)
    measure("unsupervised texton forest", data, out, supervision="none")
    measure("weak supervision", data, out, supervision="weak")


def deep(data: Path, out: Path) -> None:
    header(*MSRC_COLUMNS)
    measure("`deep-segment`", data, out, preset="deep-segment")


def train(name: str, folder: Path, run: Path, preset: str) -> None:
    process(*MATREC, "train", folder, "-o", run, "--preset", preset, "--force")
    iou_row(name, json.loads((run / "results.json").read_text())["iou"])


def iou_row(name: str, ious: Sequence[float]) -> None:
    row(name, f"{np.mean(ious):.3f}", ", ".join(f"{iou:.3f}" for iou in ious))


def peer_row(folder: Path) -> None:
    """The better of the peer's two usual depths, which is to its advantage. It learns from the validation list too."""
    training = labelled_images(folder, "train") + labelled_images(folder, "val")
    test, tried = labelled_images(folder, "test"), []
    truth = np.concatenate([labels.ravel() for _, labels in test]).astype(int)
    classes = truth.max() + 1
    for depth in (10, None):
        forest = peer.train(training, depth)
        found = np.concatenate([peer.predict(forest, pixels).ravel() for pixels, _ in test])
        tried.append(metrics.overlaps(np.bincount(truth * classes + found, minlength=classes**2).reshape(classes, -1)))
    iou_row("scikit-image", max(tried, key=np.mean))


def compared(name: str, folder: Path, out: Path) -> None:
    header(name, "mean IoU", "each class's")
    peer_row(folder)
    for preset in PRESETS:
        train(f"`{preset}`", folder, out / f"{name}-{preset}", preset)


def micrographs(data: Path, out: Path) -> None:
    compared("superalloy", data / "superalloy", out)


def cracks(data: Path, out: Path) -> None:
    compared("cracks", data / "cracks", out)


def drawn_strokes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Straight strokes, as many pixels for each class, that stop a pixel short of its boundaries."""
    drawn, classes = np.full_like(labels, peer.UNLABELLED), np.unique(labels)
    for label in classes:
        inside = cv2.erode((labels == label).astype(np.uint8), np.ones((3, 3), np.uint8))
        places = np.argwhere(inside)
        while np.sum(drawn == label) < min(STROKE_SHARE * labels.size / len(classes), len(places) // 2):
            middle, angle = rng.choice(places), rng.uniform(0, np.pi)
            reach = np.array([np.sin(angle), np.cos(angle)]) * STROKE_LENGTH / 2
            ends = [np.rint(end[::-1]).astype(int).tolist() for end in (middle - reach, middle + reach)]
            pieces = cv2.connectedComponents(cv2.line(np.zeros_like(labels), *ends, 1, 2) & inside)[1]
            drawn[(pieces == pieces[*middle]) & (pieces > 0)] = label
    return drawn


def strokes(data: Path, out: Path) -> None:
    """The training and validation lists keep only strokes; the test list keeps all its labels."""
    folder, rng = out / "strokes", np.random.default_rng(0)
    shutil.copytree(data / "superalloy", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for side in ("train", "val"):
        for name in (folder / f"{side}.txt").read_text().split():
            path = folder / "labels" / f"{name}.png"
            Image.fromarray(drawn_strokes(np.array(Image.open(path)), rng)).save(path)
    compared("strokes", folder, out)


def mosaic(data: Path, out: Path) -> None:
    """Each class's share of the four test images, and of a 2048-pixel mosaic of them. It needs `micrographs`' runs."""
    images = [pixels for pixels, _ in labelled_images(data / "superalloy", "test")]
    inputs = out / "mosaic"
    inputs.mkdir(exist_ok=True)
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(inputs / f"{number}.png")
    Image.fromarray(np.tile(np.block([images[:2], images[2:]]), (2, 2))).save(inputs / "mosaic.png")
    process(*MATREC, "train", data / "superalloy", "-o", out / "superalloy-stf", "--preset", "stf", "--force")
    header("shares (%)", "the four images", "their mosaic")
    for preset in (*PRESETS, "stf"):
        run, labelled = out / f"superalloy-{preset}", out / f"mosaic-{preset}"
        process(*MATREC, "predict", run, inputs, "-o", labelled)
        with open(labelled / "shares.csv") as stream:
            table = sorted(csv.DictReader(stream), key=lambda cells: cells["path"])
        shares = 100 * np.array([[float(cells[name]) for name in matrec.load(run).classes] for cells in table])
        row(f"`{preset}`", *(", ".join(f"{s:.1f}" for s in own) for own in (shares[:4].mean(axis=0), shares[4])))


if __name__ == "__main__":
    for part in chosen([stf, stages, deep, micrographs, cracks, strokes, mosaic], sys.argv[3:]):
        part(Path(sys.argv[1]), Path(sys.argv[2]))
