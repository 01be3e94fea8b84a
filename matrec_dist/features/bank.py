"""A multi-scale filter bank: the same few measures at each level of a Gaussian pyramid.

No measure changes when the image is turned or flipped, so few labels go a long way. Pixel ``i`` of a level lies on
pixel ``2 i`` of the level below, and values between pixels are interpolated bilinearly.

Measures are held in blocks, ``(rows, blocks, measures, LANES)``, which the head's kernels read in order. They cover
one row and one column more than the level has, so that interpolation needs no special case at the border.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from matrec_dist.features.image import Descriptors, Image, Step
from matrec_dist.kernels.options import WIDE, inline, kernel
from matrec_dist.kernels.simd import Lanes, absolute, inverse_root, load, store

LEVELS = 5
ALIGNMENT = 2 ** (LEVELS - 1)  #: windows that start on multiples of this share their pyramids' grids
LANES = 32 if WIDE else 16  #: pixels that a kernel takes at once
SHAPE_MEASURES = 5  #: that `measure_shape` gives of one plane
TEXTURE_LEVELS = 3  #: the finest levels, whose texture energy every coarser one also averages

_GREY_MEASURES = 2 * SHAPE_MEASURES + 4
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
_TWICE_BINOMIAL = np.convolve(_BINOMIAL, _BINOMIAL)
_REACH = 8  # pixels; of the widest chain of filters on one level
_SQUARE = np.ones((5, 5), np.uint8)
_FAINT = np.float32(0.004)  # one grey level; stronger responses are compressed to their square root
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Level:
    """One level of the pyramid. Its planes are `padded`, and hold values from 0 to 1."""

    shape: tuple[int, int]
    grey: np.ndarray
    smooth: np.ndarray  #: ``grey`` under a Gaussian of one pixel
    energy: np.ndarray  #: the local mean of their difference's magnitude
    chroma: list[np.ndarray]  #: red against green, and yellow against blue; none for a grey bank
    finer_energies: list[np.ndarray]

    @property
    def count(self) -> int:
        """How many measures the level has."""
        return _GREY_MEASURES + len(self.chroma) + len(self.finer_energies)

    def measure(self, top: int = 0, bottom: int | None = None, spare: int = 0) -> np.ndarray:
        """The measures of some rows, in blocks.

        Parameters
        ----------
        top, bottom
            The rows. By default they are all, and the extra one.
        spare
            Room to leave for further measures, after the level's own.
        """
        bottom = self.shape[0] + 1 if bottom is None else bottom
        blocks = np.empty((bottom - top, self.shape[1] // LANES + 1, self.count + spare, LANES), np.float32)
        first = max(0, top - 4)
        near = slice(first, bottom + 6)  # the rows that the filters below reach
        smooth = self.smooth[near]
        smoother = cv2.sepFilter2D(smooth, -1, _TWICE_BINOMIAL, _TWICE_BINOMIAL)
        darkest = cv2.erode(smooth, _SQUARE)
        brightest = cv2.dilate(smooth, _SQUARE)
        measure_shape(smooth, top - first, blocks, 0)
        measure_shape(smoother, top - first, blocks, SHAPE_MEASURES)
        _measure_contrast(self.grey[near], smooth, self.energy[near], darkest, brightest, top - first, blocks)
        for number, plane in enumerate([*self.chroma, *self.finer_energies]):
            copy_plane(plane, top, blocks, _GREY_MEASURES + number, number >= len(self.chroma))
        return blocks


def pyramid(rgb: np.ndarray, colour: bool) -> list[Level]:
    """The levels of an image, finest first.

    Parameters
    ----------
    rgb
        ``(rows, columns, 3)`` uint8.
    colour
        Whether to measure chroma too.

    References
    ----------
    Burt and Adelson (1983), The Laplacian pyramid as a compact image code.
    """
    shape = rgb.shape[:2]
    grey, *chroma = _opponent_planes(padded(rgb), colour)
    levels: list[Level] = []
    energies: list[np.ndarray] = []
    for number in range(LEVELS):
        smooth = blurred(grey)
        energy = blurred(cv2.absdiff(grey, smooth))
        level = Level(shape, grey, smooth, energy, [blurred(p) for p in chroma], [blurred(p) for p in energies])
        levels.append(level)
        carried = [*level.finer_energies, energy] if number < TEXTURE_LEVELS else level.finer_energies
        grey = halved(smooth, shape)
        chroma = [halved(plane, shape) for plane in level.chroma]
        energies = [halved(plane, shape) for plane in carried]
        shape = half_shape(shape)
    return levels


def measure_counts(colour: bool) -> list[int]:
    """`Level.count` for each level."""
    return [_GREY_MEASURES + (2 if colour else 0) + min(number, TEXTURE_LEVELS) for number in range(LEVELS)]


def padded(plane: np.ndarray) -> np.ndarray:
    """Mirrored by one pixel above and to the left, and far enough elsewhere to fill whole blocks.

    The filters never reach the right end, whose distance differs with a window's width and with the processor.
    """
    right = LANES - plane.shape[1] % LANES + 1 + _REACH
    return cv2.copyMakeBorder(plane, 1, 2, 1, right, cv2.BORDER_REFLECT_101)


def blurred(plane: np.ndarray) -> np.ndarray:
    """Under a Gaussian of one pixel."""
    return cv2.sepFilter2D(plane, -1, _BINOMIAL, _BINOMIAL)


def halved(plane: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Every other pixel of a padded plane whose level has ``shape``, padded again."""
    return padded(np.ascontiguousarray(plane[1 : shape[0] + 1 : 2, 1 : shape[1] + 1 : 2]))


def half_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """The shape of the next level."""
    return (shape[0] + 1) // 2, (shape[1] + 1) // 2


def measures_at(levels: Sequence[np.ndarray], points: np.ndarray, first_level: int = 0) -> np.ndarray:
    """Every measure at some points.

    Parameters
    ----------
    levels
        The blocks of whole levels, from ``first_level`` on.
    points
        ``(n, 2)`` rows and columns in the image, which may be fractional.

    Returns
    -------
    ndarray
        ``(n, measures)`` float32, finest level first.
    """
    points = np.asarray(points, np.float32)
    parts = [_interpolate(blocks, points / 2**number) for number, blocks in enumerate(levels, first_level)]
    return np.concatenate(parts, axis=1)


def filter_bank(image: Image, *, step: Step = 4) -> Descriptors:
    """Brightness, gradient, curvature, contrast, texture energy and chroma at scales from 1 to 30 pixels.

    Parameters
    ----------
    step
        Pixels between descriptors. The pixel head reads every pixel, whatever this is.
    """
    points = image.grid(step)
    levels = [level.measure() for level in pyramid(image.rgb, colour=True)]
    return image.describe(measures_at(levels, points), points, 4 * ALIGNMENT)


def _opponent_planes(rgb: np.ndarray, colour: bool) -> list[np.ndarray]:
    mixes = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255
    return [_mixed(rgb, *mix) for mix in mixes[: 3 if colour else 1]]


@kernel
def _mixed(rgb: np.ndarray, red: float, green: float, blue: float) -> np.ndarray:
    plane = np.empty(rgb.shape[:2], np.float32)
    values, out = rgb.ravel(), plane.ravel()
    for i in range(len(out)):
        out[i] = red * values[3 * i] + green * values[3 * i + 1] + blue * values[3 * i + 2]
    return plane


@inline
def _compressed(response: Lanes) -> Lanes:
    return response * inverse_root(absolute(response) + _FAINT)


@kernel
def measure_shape(plane: np.ndarray, top: int, blocks: np.ndarray, first: int) -> None:
    """Write a padded plane's local shape, from row ``top`` on, to the measures from ``first`` on.

    They are its value, its gradient's magnitude, the Hessian's eigenvalues, and how much more it curves along the
    gradient than across it.
    """
    rows, columns, count, _ = blocks.shape
    pitch, half = plane.shape[1], np.float32(0.5)
    for y in range(rows):
        for block in range(columns):
            at = (top + y + 1) * pitch + block * LANES + 1
            centre = load(plane, at, LANES)
            left, right = load(plane, at - 1, LANES), load(plane, at + 1, LANES)
            above, below = load(plane, at - pitch, LANES), load(plane, at + pitch, LANES)
            falling = load(plane, at - pitch - 1, LANES) + load(plane, at + pitch + 1, LANES)
            rising = load(plane, at - pitch + 1, LANES) + load(plane, at + pitch - 1, LANES)
            dx, dy = (right - left) * half, (below - above) * half
            twist = (falling - rising) * np.float32(0.25)
            mean_curve = (left + right + above + below) * half - (centre + centre)
            stretch = (left + right - above - below) * half
            squared_slope = dx * dx + dy * dy
            squared_spread = stretch * stretch + twist * twist
            spread = squared_spread * inverse_root(squared_spread + _TINY)
            per_slope = inverse_root(squared_slope + np.float32(1e-7))
            along = ((dx * dx - dy * dy) * stretch + (dx + dx) * dy * twist) * per_slope * per_slope
            out = ((y * columns + block) * count + first) * LANES
            store(blocks, out, centre)
            store(blocks, out + LANES, _compressed(squared_slope * per_slope))
            store(blocks, out + 2 * LANES, _compressed(mean_curve + spread))
            store(blocks, out + 3 * LANES, _compressed(mean_curve - spread))
            store(blocks, out + 4 * LANES, _compressed(along))


@kernel
def _measure_contrast(
    grey: np.ndarray,
    smooth: np.ndarray,
    energy: np.ndarray,
    darkest: np.ndarray,
    brightest: np.ndarray,
    top: int,
    blocks: np.ndarray,
) -> None:
    rows, columns, count, _ = blocks.shape
    for y in range(rows):
        for block in range(columns):
            at = (top + y + 1) * grey.shape[1] + block * LANES + 1
            centre = load(smooth, at, LANES)
            out = ((y * columns + block) * count + 2 * SHAPE_MEASURES) * LANES
            store(blocks, out, _compressed(load(grey, at, LANES) - centre))
            store(blocks, out + LANES, _compressed(load(energy, at, LANES)))
            store(blocks, out + 2 * LANES, _compressed(centre - load(darkest, at, LANES)))
            store(blocks, out + 3 * LANES, _compressed(load(brightest, at, LANES) - centre))


@kernel
def copy_plane(plane: np.ndarray, top: int, blocks: np.ndarray, measure: int, compress: bool) -> None:
    """Write a padded plane, from row ``top`` on, as one of the measures."""
    rows, columns, count, _ = blocks.shape
    for y in range(rows):
        for block in range(columns):
            values = load(plane, (top + y + 1) * plane.shape[1] + block * LANES + 1, LANES)
            out = ((y * columns + block) * count + measure) * LANES
            store(blocks, out, _compressed(values) if compress else values)


@kernel
def _interpolate(blocks: np.ndarray, points: np.ndarray) -> np.ndarray:
    rows, columns, count, _ = blocks.shape
    values = np.zeros((len(points), count), np.float32)
    for i in range(len(points)):
        y = min(max(points[i, 0], 0), rows - 1.001)
        x = min(max(points[i, 1], 0), columns * LANES - 1.001)
        for row in range(int(y), int(y) + 2):
            for column in range(int(x), int(x) + 2):
                share = np.float32((1 - abs(y - row)) * (1 - abs(x - column)))
                corner = blocks[row, column // LANES, :, column % LANES]
                for measure in range(count):
                    values[i, measure] += share * corner[measure]
    return values
