"""Synthetic photos whose classes are known, and ways to run the product."""

import csv
import io
import subprocess
import sys
import time
from collections import Counter

import cv2
import numpy as np
from PIL import Image

from matrec_dist.progress import Progress

CLASSES = ("bands", "blobs", "grain")
MATREC = [sys.executable, "-m", "matrec_dist"]


def texture(name, seed, shape=(96, 128), tinted=True):
    """A photo of a class with its own structure and tint. The tint alone tells the class.

    To show that something sees structure, pass ``tinted=False``: all classes then have the same colours.
    """
    rng = np.random.default_rng([seed, *name.encode()])
    sigmas = {"bands": (9, 0.8), "blobs": (2.5, 2.5), "grain": (0.5, 0.5), "reeds": (0.8, 9)}[name]
    tint = {"bands": (150, 110, 80), "blobs": (100, 140, 100), "grain": (120, 120, 140), "reeds": (200, 60, 200)}[name]
    field = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), sigmaX=sigmas[0], sigmaY=sigmas[1])
    pixels = field[..., None] / field.std() * rng.uniform(25, 35) + (tint if tinted else 128) + rng.normal(0, 6, 3)
    return pixels.clip(0, 255).astype(np.uint8)


def mosaic(seed, shape=(96, 128), tinted=True):
    """Two textures side by side, and each pixel's class."""
    rng = np.random.default_rng(seed)
    left, right = rng.permutation(3)[:2]
    labels = np.full(shape, left, np.uint8)
    labels[:, int(shape[1] * rng.uniform(0.3, 0.7)) :] = right
    textures = np.stack([texture(name, 1000 + seed, shape, tinted) for name in CLASSES])
    return np.take_along_axis(textures, labels[None, ..., None], axis=0)[0], labels


def particles(seed, shape=(128, 160)):
    """A noisy micrograph, and each pixel's class: a matrix, large particles, and rare small ones of the same grey."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, np.uint8)
    for label, radii, every in [(2, (2, 4), 900), (1, (12, 20), 2500)]:
        for _ in range(labels.size // every):
            cv2.circle(labels, rng.integers(shape[::-1]).tolist(), int(rng.integers(*radii)), label, cv2.FILLED)
    grey = cv2.GaussianBlur(np.where(labels, 90.0, 140.0), (0, 0), 0.8) + rng.normal(0, 5, shape)
    return np.dstack([grey.astype(np.uint8)] * 3), labels


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_video(path, frames, rate=10, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), rate, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def class_folders(root, count=12, first=0, classes=CLASSES, tinted=True):
    for name in classes:
        for seed in range(first, first + count):
            save(root / name / f"{seed}.png", texture(name, seed, tinted=tinted))
    return root


def rows(source):
    text = source if isinstance(source, str) else source.read_text(encoding="utf-8")
    return list(csv.DictReader(io.StringIO(text)))


def answers(run):
    """The test photos' predictions, without their paths."""
    return [list(row.values())[1:] for row in rows(run / "predictions.csv")]


def matrec(*arguments, status=0, **options):
    done = subprocess.run([*MATREC, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


class Counting(Progress):
    """How many photos or tasks each stage was given."""

    def __init__(self):
        self.totals, self.notes = Counter(), []

    def advance(self, stage, done, total):
        self.totals[stage] += 0 if done else total

    def note(self, text):
        self.notes.append(text)
