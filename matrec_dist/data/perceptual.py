"""Hashes that a picture shares with its resized and re-saved copies, and how they change when it is turned."""

import cv2
import numpy as np

TURNS = 8  # the ways to mirror and quarter-turn a picture: bit 0 flips its rows, bit 1 its columns, bit 2 transposes it
SIDE = 32
PLAIN = 0.3 / 255  # the median cosine term, below which the signs are noise
BANDED = 0.45  # the share of the contrast in six lines of 33, above which those lines may decide the hash
_FLAT = 0.25 / 255


def _lowest_frequencies() -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the 256 lowest terms but the constant one, as a set that transposing keeps."""
    rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1)
    order = np.lexsort((np.minimum(rows, columns), np.hypot(rows, columns)))[1:257]
    return rows[order], columns[order]


_ROWS, _COLUMNS = _lowest_frequencies()
_PLACES = np.zeros((SIDE, SIDE), np.int64)
_PLACES[_ROWS, _COLUMNS] = np.arange(256)


def perceptual_hash(grey: np.ndarray) -> np.ndarray:
    """The signs of the lowest cosine frequencies.

    Parameters
    ----------
    grey
        float32 in [0, 1].

    Returns
    -------
    numpy.ndarray
        Four uint64; zeros for a picture too small or too plain to have a hash.
    """
    terms = cv2.dct(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))[_ROWS, _COLUMNS]
    lower, upper = np.sort(abs(terms))[127:129]  # several times sooner than np.median
    if min(grey.shape) < 16 or (lower + upper) / 2 < PLAIN:
        return np.zeros(4, np.uint64)
    return np.packbits(terms > 0).view("<u8")


def turned_hashes(hashes: np.ndarray, turn: int) -> np.ndarray:
    """The ``(n, 4)`` hashes that the pictures would have after a turn. Mirroring negates the odd frequencies."""
    bits = np.unpackbits(np.ascontiguousarray(hashes).view(np.uint8), axis=1)
    bits ^= ((_ROWS * (turn & 1) + _COLUMNS * (turn >> 1 & 1)) % 2).astype(np.uint8)
    if turn & 4:
        bits = bits.take(_PLACES[_COLUMNS, _ROWS], axis=1)
    return np.packbits(bits, axis=1).view("<u8")


def hash_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The differing bits of each pair of rows."""
    bits = np.bitwise_count(a ^ b).astype(np.int16)
    return bits[:, 0] + bits[:, 1] + bits[:, 2] + bits[:, 3]


def sketch(grey: np.ndarray) -> np.ndarray:
    """Local detail, for a picture whose hash an information bar, a caption or a frame may have decided.

    Each of 32 x 32 cells has the sign of the mixed second difference, which is zero along straight edges. Every
    cell counts alike, so a bar weighs no more than its area, however strong its contrast.

    Returns
    -------
    numpy.ndarray
        ``(2, 16)`` uint64: which cells are positive, and which negative. Zeros if the contrast is spread out.
    """
    cells = cv2.resize(grey, (SIDE + 1, SIDE + 1), interpolation=cv2.INTER_AREA)
    contrast = np.square(cells - cv2.GaussianBlur(cells, (0, 0), 1.5))
    by_line = np.sort([contrast.sum(axis=0), contrast.sum(axis=1)])
    if by_line[:, -6:].sum(axis=1).max() <= BANDED * contrast.sum():
        return np.zeros((2, 16), np.uint64)
    detail = np.diff(np.diff(cells, axis=0), axis=1).ravel()
    return np.packbits([detail > _FLAT, detail < -_FLAT], axis=1).view("<u8")


def turned_sketches(sketches: np.ndarray, turn: int) -> np.ndarray:
    """The ``(n, 2, 16)`` sketches that the pictures would have after a turn. Mirroring swaps the signs."""
    cells = np.unpackbits(np.ascontiguousarray(sketches).view(np.uint8), axis=2).reshape(-1, 2, SIDE, SIDE)
    if turn & 1:
        cells = cells[:, ::-1, ::-1]
    if turn & 2:
        cells = cells[:, ::-1, :, ::-1]
    if turn & 4:
        cells = cells.swapaxes(2, 3)
    return np.packbits(np.ascontiguousarray(cells).reshape(-1, 2, SIDE * SIDE), axis=2).view("<u8")


def disagreements(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each pair of sketches, the share of the cells with detail in both whose signs differ; 0 without any."""
    same = np.bitwise_count(a & b).sum(axis=(1, 2))
    opposite = np.bitwise_count(a & b[:, ::-1]).sum(axis=(1, 2))
    return opposite / np.maximum(same + opposite, 1)
