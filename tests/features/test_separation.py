"""Each feature tells apart two classes that differ in what it measures, and not in their mean colour."""

from functools import cache

import cv2
import numpy as np
import pytest

import matrec_dist
from matrec_dist.encoding import ENCODINGS
from matrec_dist.encoding.base import Sample
from matrec_dist.features import FEATURES
from matrec_dist.features.image import Descriptors, Image
from matrec_dist.learners import SVM
from matrec_dist.learners.base import Block
from tests.helpers import CLASSES, class_folders, texture

SIDE = 96
ROWS, COLUMNS = np.indices((SIDE, SIDE))
LABELS = np.arange(60) % 2
TRAIN, TEST = slice(20), slice(20, None)


def noise(rng, across, down):
    field = cv2.GaussianBlur(rng.normal(size=(SIDE, SIDE)), (0, 0), sigmaX=across, sigmaY=down)
    return field / field.std()


def offsets(rng):
    """Each pixel's distances down and across from a point near the middle."""
    return abs(ROWS - rng.uniform(42, 54)), abs(COLUMNS - rng.uniform(42, 54))


def hue(rng, label):
    """Red and green mottle, or yellow and blue, at one luminance."""
    return noise(rng, 3, 3)[..., None] * ([1, -0.51, 0], [0, -0.19, 1])[label]


def orientation(rng, label):
    return noise(rng, 6, 1.5) if label else noise(rng, 1.5, 6)


def fine_orientation(rng, label):
    """Faint brush marks, either way, on blobs with sharp outlines."""
    marks = noise(rng, 2, 0.5) if label else noise(rng, 0.5, 2)
    return np.sign(noise(rng, 8, 8)) + 0.1 * marks


def outline(rng, label):
    """A disc or a square."""
    distances = np.hypot(*offsets(rng)) if label else np.maximum(*offsets(rng))
    return np.tanh(rng.uniform(22, 30) - distances)


def edge_profile(rng, label):
    """A disc with a sharp edge, as of metal, or with a glow round it, as of wax."""
    depth = rng.uniform(22, 30) - np.hypot(*offsets(rng))
    return np.tanh(depth) + label * np.tanh(depth / 8)


def edge_stitching(rng, label):
    """A disc whose rim is smooth, or rippled along its length."""
    down, across = offsets(rng)
    depth = rng.uniform(22, 30) - np.hypot(down, across)
    return np.tanh(depth) + label * 0.5 * np.sin(24 * np.arctan2(down, across)) * np.exp(-((depth / 4) ** 2))


def layout(rng, label):
    """Lit from above, or from below."""
    return noise(rng, 3, 3) + (-1) ** label * ROWS / 30


def highlights(rng, label):
    """Bright specks, or dark ones."""
    return (-1) ** label * noise(rng, 2, 2) ** 2


CUES = {
    "color": hue,
    "lab": hue,
    "stf": orientation,
    "jet": orientation,
    "sift": orientation,
    "patch": orientation,
    "micro-jet": fine_orientation,
    "micro-sift": fine_orientation,
    "curvature": outline,
    "edge-slice": edge_profile,
    "edge-ribbon": edge_stitching,
    "filter-bank": highlights,
    "tiny": layout,
    "luminance": highlights,
}


@cache
def images(cue):
    """Whatever the class, an image's brightness and contrast are drawn from the same ranges."""
    made = []
    for seed, label in enumerate(LABELS):
        rng = np.random.default_rng(seed)
        brightness, contrast = rng.normal(128, 4), rng.uniform(18, 24)
        field = np.atleast_3d(cue(rng, label))
        field = field - field.mean(axis=(0, 1))
        pixels = np.full((SIDE, SIDE, 3), brightness) + contrast * field / field.std()
        made.append(Image(np.rint(pixels).clip(0, 255).astype(np.uint8)))
    return made


def accuracy(vectors, kind):
    vectors, blocks = np.array(vectors, np.float32), [Block(len(vectors[0]), kind)]
    state = SVM().learn(vectors[TRAIN], LABELS[TRAIN], blocks, seed=0)
    return (SVM().class_scores(state, vectors[TEST], blocks).argmax(axis=1) == LABELS[TEST]).mean()


def feature_accuracy(name, cue):
    feature = FEATURES[name]
    found = [feature.extract(image) for image in images(cue)]
    training = Descriptors.joined(found[TRAIN])
    labels = np.repeat(LABELS[TRAIN], [len(descriptors) for descriptors in found[TRAIN]])
    order = np.random.default_rng(0).permutation(len(training))
    sample = Sample(training.values[order], training.positions[order], labels[order], seed=0)
    encoding = ENCODINGS[feature.encoding]()
    encode = encoding.encoder(
        encoding.fit(sample, kmeans=lambda values, count: np.resize(values, (count, values.shape[1])))
    )
    return accuracy([encode(descriptors) for descriptors in found], encoding.kind)


@pytest.mark.parametrize("name", CUES)
def test_a_feature_separates_classes_by_its_own_cue(name):
    assert feature_accuracy(name, CUES[name]) >= 0.95


@pytest.mark.parametrize("cue", dict.fromkeys(CUES.values()))
def test_the_mean_colour_does_not(cue):
    assert accuracy([image.rgb.mean(axis=(0, 1)) - 128 for image in images(cue)], "dense") < 0.7


def test_the_default_training_tells_classes_by_structure_alone(tmp_path):
    matrec_dist.train(class_folders(tmp_path / "data", tinted=False), tmp_path / "run", samples=3000, words=24)
    model = matrec_dist.load(tmp_path / "run")
    unseen = [texture(name, seed, tinted=False) for name in CLASSES for seed in range(100, 105)]
    assert [result.label for result in model.predict(unseen)] == [name for name in CLASSES for _ in range(5)]
