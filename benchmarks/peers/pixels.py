"""Trainable segmentation as scikit-image's gallery and ilastik do it: multi-scale features and 50 trees."""

from collections.abc import Sequence

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

UNLABELLED = 255
PIXELS = 100_000


def features(pixels: np.ndarray) -> np.ndarray:
    """A row for each pixel of a grey or an RGB image."""
    channel_axis = -1 if pixels.ndim == 3 else None
    found = multiscale_basic_features(pixels, channel_axis=channel_axis, sigma_min=1, sigma_max=16, workers=1)
    return found.reshape(-1, found.shape[2])


def train(pairs: Sequence[tuple[np.ndarray, np.ndarray]], depth: int | None) -> RandomForestClassifier:
    """From images and their labels. The gallery's ``depth`` of 10 is quicker; ilastik sets none."""
    rng, rows, labels = np.random.default_rng(0), [], []
    for pixels, truth in pairs:
        drawn = rng.permutation(np.flatnonzero(truth != UNLABELLED))[: PIXELS // len(pairs)]
        rows.append(features(pixels)[drawn])
        labels.append(truth.ravel()[drawn])
    forest = RandomForestClassifier(
        50, max_depth=depth, max_samples=min(1.0, 30_000 / sum(map(len, rows))), random_state=0
    )
    return forest.fit(np.concatenate(rows), np.concatenate(labels))


def predict(forest: RandomForestClassifier, pixels: np.ndarray) -> np.ndarray:
    return forest.predict(features(pixels)).reshape(pixels.shape[:2])
