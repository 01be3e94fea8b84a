"""Running an image tower. Each image runs by itself, so its answer never depends on its neighbours in a batch."""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from matrec_dist.errors import UsageError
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

    def tokens(self, pixels: np.ndarray, blocks: Sequence[int] = ()) -> np.ndarray:
        """``(rows, columns, dims)`` float32: each patch's normalised tokens, side by side.

        ``blocks`` are counted from 1. With none, the tokens are the last block's.
        """
        depth = self.architecture.depth
        if not all(1 <= number <= depth for number in blocks):
            raise UsageError(f"this network's blocks are numbered from 1 to {depth}")
        rows, columns = pixels.shape[0] // self.patch, pixels.shape[1] // self.patch
        outputs = [f"tokens_{number}" for number in blocks or [depth]]
        tokens = np.concatenate(self._run(outputs, pixels, np.ones((rows, columns), bool)), axis=-1)
        return tokens[0, -rows * columns :].reshape(rows, columns, -1)

    def pooled(self, pixels: np.ndarray, inside: np.ndarray, texture: bool = False) -> np.ndarray:
        """A unit vector from the patches that are true in the ``(rows, columns)`` mask ``inside``.

        SigLIP's own attention head pools them, which keeps the vector comparable with texts. Otherwise it is
        their mean, beside the class token. With ``texture``, statistics of the middle blocks' tokens follow it.
        """
        outputs = ["pooled", "texture"] if texture else ["pooled"]
        return np.concatenate(self._run(outputs, pixels, inside), axis=1)[0]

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


def unload_towers() -> None:
    """Free the memory of the towers that nobody is using."""
    _image_tower.cache_clear()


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
