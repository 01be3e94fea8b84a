"""A network's patch tokens over an image of any size, from overlapping windows that fade into each other.

The windows lie on a fixed lattice, so a tile that starts on the lattice gets the tokens that the whole image would.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

OVERLAP = 4  #: tokens that neighbouring windows share
_FADE_IN = np.array([0, 1 / 3, 2 / 3, 1], np.float32)

#: From ``(rows, columns, 3)`` pixels, and the rows and columns of tokens wanted, to ``(rows, columns, dims)``.
Tokeniser = Callable[[np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True)
class TokenGrid:
    """A token for each square of ``pitch`` pixels, counted from the image's corner."""

    values: np.ndarray  #: ``(rows, columns, dims)``
    pitch: int

    def at(self, points: np.ndarray) -> np.ndarray:
        """``(n, dims)`` float32 tokens at ``(n, 2)`` rows and columns of pixels, interpolated bilinearly."""
        above, below, down = self._neighbours(points[:, 0], 0)
        left, right, across = self._neighbours(points[:, 1], 1)
        values = self.values.astype(np.float32, copy=False)
        upper = values[above, left] * (1 - across) + values[above, right] * across
        lower = values[below, left] * (1 - across) + values[below, right] * across
        return upper * (1 - down) + lower * down

    def along_rows(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The tokens at every crossing of some rows and columns of pixels, as ``(rows, dims, columns)``."""
        above, below, down = self._neighbours(rows, 0)
        between = self.values[above] * (1 - down[:, None]) + self.values[below] * down[:, None]
        left, right, across = self._neighbours(columns, 1)
        places = np.arange(self.values.shape[1])
        shares = (places == left[:, None]) * (1 - across) + (places == right[:, None]) * across
        return between.transpose(0, 2, 1) @ shares.T

    def _neighbours(self, pixels: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tokens before and after each pixel, and ``(n, 1)`` shares of the latter."""
        last = self.values.shape[axis] - 1
        places = np.clip((pixels + 0.5) / self.pitch - 0.5, 0, last)
        before = places.astype(np.int64)
        return before, np.minimum(before + 1, last), (places - before).astype(np.float32)[:, None]


def token_grid(
    rgb: np.ndarray, tokenise: Tokeniser, pitch: int, stride: int, part: tuple[range, range] | None = None
) -> TokenGrid:
    """The tokens of an image.

    Parameters
    ----------
    rgb
        ``(rows, columns, 3)`` uint8.
    tokenise
        Runs the network on one window.
    pitch
        Pixels from one token to the next.
    stride
        Tokens from one window to the next.
    part
        The rows and columns of pixels whose tokens matter; all, by default. Windows that miss them are not run.
    """
    rows, columns = part or (range(rgb.shape[0]), range(rgb.shape[1]))
    height, width = -(-rgb.shape[0] // pitch), -(-rgb.shape[1] // pitch)
    values = None
    for (top, down), (left, across) in product(
        _windows(height, stride, rows, pitch), _windows(width, stride, columns, pitch)
    ):
        bottom, right = top + len(down), left + len(across)
        window = rgb[top * pitch : bottom * pitch, left * pitch : right * pitch]
        below, beside = -window.shape[0] % pitch, -window.shape[1] % pitch
        filled = cv2.copyMakeBorder(window, 0, below, 0, beside, cv2.BORDER_REFLECT_101)
        tokens = tokenise(filled, len(down), len(across))
        if values is None:
            values = np.zeros((height, width, tokens.shape[2]), np.float32)
        values[top:bottom, left:right] += tokens * np.outer(down, across)[..., None]
    assert values is not None
    return TokenGrid(values, pitch)


def _windows(tokens: int, stride: int, pixels: range, pitch: int) -> list[tuple[int, np.ndarray]]:
    """Along one axis, the first token and the weights of each window that bears on some pixels."""
    length = min(tokens, stride + OVERLAP)
    needed = range(max(0, pixels.start // pitch - 1), (pixels.stop - 1) // pitch + 2)
    windows = []
    for start in range(0, max(1, tokens - OVERLAP), stride):
        weights = np.zeros(tokens, np.float32)
        weights[start : start + length] = 1
        if start:
            weights[start : start + OVERLAP] = _FADE_IN
        if start + length < tokens:
            weights[start + stride : start + length] = 1 - _FADE_IN
        first = min(start, tokens - length)  # the last window reaches back, so as to see as much as the others
        if weights[needed.start : needed.stop].any():
            windows.append((first, weights[first : first + length]))
    return windows
