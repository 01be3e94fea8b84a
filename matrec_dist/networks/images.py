"""Running an image tower. Each image runs by itself, so its answer never depends on its neighbours in a batch."""

import math
import threading
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from matrec_dist.networks import runtime, weights
from matrec_dist.networks.architecture import Architecture, image_architecture

_LOADING = threading.Lock()


class ImageTower:
    """A loaded network for images. Get one from `image_tower`.

    Its methods take ``(height, width, 3)`` uint8 RGB pixels, whose sides are any multiples of `patch`.
    """

    def __init__(self, network: str, checksum: str, device: str, precision: str, threads: int) -> None:
        self.architecture = image_architecture(weights.find(network, checksum))
        self.patch, self.side = self.architecture.patch, self.architecture.side
        self._session = runtime.open_session(self.architecture, "image", precision, device, threads)

    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        """``(rows, columns, width)`` float32: the last block's token for each patch."""
        grid = pixels.shape[0] // self.patch, pixels.shape[1] // self.patch
        [tokens] = self._run(["tokens"], pixels, np.ones(grid, bool))
        return tokens.reshape(*grid, -1)

    def pooled(self, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A unit vector from the patches that are true in the ``(rows, columns)`` mask ``inside``.

        SigLIP's own attention head pools them, which keeps the vector comparable with texts. Otherwise it is
        their mean, beside the class token.
        """
        [pooled] = self._run(["pooled"], pixels, inside)
        return pooled[0]

    def _run(self, outputs: list[str], pixels: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
        rows, columns = inside.shape
        patches = pixels.reshape(rows, self.patch, columns, -1).swapaxes(1, 2)
        inputs = {
            "patches": patches.reshape(1, rows * columns, -1),
            "positions": grid_positions(self.architecture, rows, columns),
            "inside": inside.reshape(1, -1).astype(np.float32),
        }
        return self._session.run(outputs, inputs)


_image_tower = lru_cache(maxsize=2)(ImageTower)


def image_tower(network: str, checksum: str, device: str, precision: str) -> ImageTower:
    """One copy for a worker, however many threads and features share it.

    Parameters
    ----------
    network, checksum
        As for `weights.find`.
    device
        ``auto``, ``cpu`` or ``cuda``.
    precision
        ``int8`` or ``float32``.
    """
    with _LOADING:
        return _image_tower(network, checksum, device, precision, runtime.allowed_threads())


@lru_cache(maxsize=8)
def grid_positions(tower: Architecture, rows: int, columns: int) -> np.ndarray:
    """``(rows * columns, width)`` position embeddings, resampled from the stored square as the network's authors do."""
    stored = tower.positions()
    side = math.isqrt(len(stored))
    square = stored[-(side**2) :].reshape(side, side, -1)
    antialias = tower.network.config["model_type"] == "dinov2_with_registers"
    resampled = np.tensordot(_bicubic(side, rows, antialias), square, axes=1)
    return (_bicubic(side, columns, antialias) @ resampled).reshape(rows * columns, -1)


def _bicubic(before: int, after: int, antialias: bool) -> np.ndarray:
    """The ``(after, before)`` matrix that resamples an axis. PyTorch follows Pillow to antialias, and else OpenCV."""
    identity = np.eye(before, dtype=np.float32)
    if antialias:
        return np.asarray(Image.fromarray(identity).resize((before, after), Image.Resampling.BICUBIC))
    return cv2.resize(identity, (before, after), interpolation=cv2.INTER_CUBIC)
