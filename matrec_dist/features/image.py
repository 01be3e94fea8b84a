"""A photo at its working size, with the intermediates that features share, each computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from annotated_types import Interval

from matrec_dist.features.bilateral import bilateral
from matrec_dist.features.edges import Edges, find_edges, strong
from matrec_dist.kernels.simd import kernel

Step = Annotated[int, Interval(ge=0, le=256)]
LEAST_STEP, ENOUGH_POINTS = 5, 2500  # for a step of 0; more points make a histogram of words no better


class Gradients(NamedTuple):
    """An image's gradient at each pixel, in polar form.

    Attributes
    ----------
    magnitude : numpy.ndarray
        Intensity per pixel.
    angle : numpy.ndarray
        Radians in [0, 2 pi], from the column axis towards the row axis.
    """

    magnitude: np.ndarray
    angle: np.ndarray


@dataclass(frozen=True)
class Descriptors:
    """What a feature finds in one image.

    Attributes
    ----------
    values : numpy.ndarray
        ``(n, dims)`` float32.
    positions : numpy.ndarray
        ``(n, 2)`` row and column, as fractions of the image's height and width.
    scales : numpy.ndarray
        ``(n,)`` width of each one's support, as a fraction of the image's longer side.
    """

    values: np.ndarray
    positions: np.ndarray
    scales: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def joined(parts: Sequence["Descriptors"]) -> "Descriptors":
        """Put several sets together, such as those of an image at several scales.

        Parameters
        ----------
        parts : sequence of Descriptors

        Returns
        -------
        Descriptors
        """
        if len(parts) == 1:
            return parts[0]
        return Descriptors(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.scales for part in parts]),
        )


class Image:
    """A photo and the pixels of it that count. ``numpy.asarray`` gives its RGB values.

    Parameters
    ----------
    rgb : numpy.ndarray
        ``(height, width, 3)`` uint8.
    mask : numpy.ndarray, optional
        ``(height, width)`` booleans. By default, every pixel counts.
    """

    def __init__(self, rgb: np.ndarray, mask: np.ndarray | None = None) -> None:
        self.rgb = np.ascontiguousarray(rgb)
        self.shape: tuple[int, int] = rgb.shape[:2]
        self.mask = np.ones(self.shape, bool) if mask is None else mask
        self._scaled: dict[float, Image] = {}
        self._grids: dict[tuple[int, int], np.ndarray] = {}

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.rgb, dtype=dtype, copy=copy)

    @cached_property
    def grey(self) -> np.ndarray:
        """Luminance, float32 in [0, 1]."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255)

    @cached_property
    def lab(self) -> np.ndarray:
        """CIELab as uint8: lightness scaled to 255, and 128 added to a and b."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2Lab)

    @cached_property
    def gradients(self) -> Gradients:
        """The gradients of `grey`."""
        return gradients(self.grey)

    @cached_property
    def base(self) -> np.ndarray:
        """The grey image without its micro-texture: a bilateral filter scaled to its own gradients."""
        return bilateral(self.grey, spatial_sigma=5, range_sigma=strong(self.gradients.magnitude[::3, ::3]))

    @cached_property
    def residual(self) -> np.ndarray:
        """The micro-texture: `grey` less `base`."""
        return self.grey - self.base

    @cached_property
    def residual_gradients(self) -> Gradients:
        """The gradients of `residual`."""
        return gradients(self.residual)

    @cached_property
    def edges(self) -> Edges:
        """The edges of `base`."""
        return find_edges(self.base, self.mask)

    def scaled(self, factor: float) -> "Image":
        """The same photo at another scale, which is kept for other features.

        Parameters
        ----------
        factor : float
            Multiplies both sides.

        Returns
        -------
        Image
        """
        if factor == 1:
            return self
        if factor not in self._scaled:
            height, width = (max(1, round(side * factor)) for side in self.shape)
            self._scaled[factor] = self.resized((height, width))
        return self._scaled[factor]

    def resized(self, shape: tuple[int, int]) -> "Image":
        """The same photo and mask at another size.

        Parameters
        ----------
        shape : tuple of int
            The new height and width.

        Returns
        -------
        Image
        """
        return Image(resize(self.rgb, shape), resize_mask(self.mask, shape))

    def grid(self, step: int, margin: int = 0) -> np.ndarray:
        """The points of a regular grid inside the mask. A mask that slips between them still gets one.

        Parameters
        ----------
        step : int
            Pixels between points. With 0, it is `LEAST_STEP`, or wider if that still gives `ENOUGH_POINTS`.
        margin : int
            Pixels kept clear at the border, as far as the image's size allows.

        Returns
        -------
        numpy.ndarray
            ``(n, 2)`` rows and columns, in raster order.
        """
        if (step, margin) not in self._grids:
            self._grids[step, margin] = self._grid(step, margin)
        return self._grids[step, margin]

    def _grid(self, step: int, margin: int) -> np.ndarray:
        step = step or max(LEAST_STEP, round((np.count_nonzero(self.mask) / ENOUGH_POINTS) ** 0.5))
        axes = []
        for side in self.shape:
            edge = min(margin, (side - 1) // 2)
            left_over = (side - 1 - 2 * edge) % step
            axes.append(np.arange(edge + left_over // 2, side - edge, step))
        points = _points_inside(self.mask, *axes)
        if not len(points):
            inside = np.argwhere(self.mask)
            return np.ascontiguousarray(inside[len(inside) // 2 :][:1])
        return points

    def describe(self, values: np.ndarray, points: np.ndarray, support: float) -> Descriptors:
        """Give a feature's values their places in this image.

        Parameters
        ----------
        values : numpy.ndarray
            ``(n, dims)`` float32.
        points : numpy.ndarray
            ``(n, 2)`` rows and columns of the pixels that they are centred on.
        support : float
            The width in pixels that each describes.

        Returns
        -------
        Descriptors
        """
        positions = points.astype(np.float32) + np.float32(0.5)
        for axis, side in enumerate(self.shape):  # broadcasting over rows of two is several times slower
            positions[:, axis] /= side
        return Descriptors(values, positions, np.full(len(values), support / max(self.shape), np.float32))

    def summarise(self, vector: np.ndarray) -> Descriptors:
        """Make one descriptor of the whole image.

        Parameters
        ----------
        vector : numpy.ndarray

        Returns
        -------
        Descriptors
        """
        centre = (np.array([self.shape]) - 1) / 2
        return self.describe(np.asarray(vector, np.float32).reshape(1, -1), centre, max(self.shape))


@kernel
def _points_inside(mask: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    points, count = np.empty((len(rows) * len(columns) + 1, 2), np.int64), 0
    for y in rows:
        for x in columns:
            points[count, 0], points[count, 1] = y, x
            count += mask[y, x] != 0
    return points[:count]


def gradients(plane: np.ndarray) -> Gradients:
    """Central differences in polar form.

    Parameters
    ----------
    plane : numpy.ndarray
        ``(height, width)`` float32.

    Returns
    -------
    Gradients
    """
    return Gradients(*cv2.cartToPolar(*_differences(plane)))


@kernel
def _differences(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zero across the border. OpenCV's Sobel filter gives the same, in three times as long."""
    height, width = plane.shape
    dx, dy = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    for y in range(height):
        reach = 1 if 0 < y < height - 1 else 0
        left, right, across = plane[y], plane[y, 2:], dx[y, 1:]
        above, below, down = plane[y - reach], plane[y + reach], dy[y]
        dx[y, 0] = dx[y, width - 1] = 0
        for x in range(width - 2):
            across[x] = np.float32(0.5) * (right[x] - left[x])
        for x in range(width):
            down[x] = np.float32(0.5) * (below[x] - above[x])
    return dx, dy


def mirrored(pixels: np.ndarray, margin: int) -> np.ndarray:
    """Extend an image by reflecting it about its border pixels.

    Parameters
    ----------
    pixels : numpy.ndarray
    margin : int
        Pixels added on each side.

    Returns
    -------
    numpy.ndarray
    """
    return cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Shrink an image by averaging, or enlarge it by cubic interpolation.

    Parameters
    ----------
    pixels : numpy.ndarray
    shape : tuple of int
        The new height and width.

    Returns
    -------
    numpy.ndarray
        ``pixels`` itself, if it has that size.
    """
    if pixels.shape[:2] == shape:
        return pixels
    shrinking = shape[0] * shape[1] <= pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(pixels, shape[::-1], interpolation=method)


def resize_mask(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Keep the pixels that are at least half inside, or the most inside that a thin mask leaves.

    Parameters
    ----------
    mask : numpy.ndarray
        Booleans.
    shape : tuple of int
        The new height and width.

    Returns
    -------
    numpy.ndarray
    """
    if mask.shape == shape:
        return np.ascontiguousarray(mask)
    cover = resize(mask.view(np.uint8) * np.uint8(255), shape)
    return cover >= np.clip(cover.max(), 1, 128)
