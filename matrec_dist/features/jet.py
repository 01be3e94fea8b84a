"""Gabor jets, computed separably and only on the grid."""

from functools import cache
from typing import NamedTuple

import numpy as np

from matrec_dist.features.image import Descriptors, Image, Step, mirrored
from matrec_dist.kernels.simd import WIDE, Lanes, aligned_zeros, inline, kernel, load, rearranging, store, total

SIGMAS = np.array([0.6, 1.2, 2.0, 3.0])
RADIUS = 12
RADII = np.minimum(np.ceil(4 * SIGMAS), RADIUS).astype(np.int64)
WAVELENGTH = 4.0  # in sigmas
WEBER = 0.003  # the response below which contrast is not compressed (Varma and Zisserman 2005)

# A vector holds 8 orientations as complex numbers: a real lane, then an imaginary one.
RUN = 8 if WIDE else 4  # columns whose sums stay in registers
PAIRS, LANES = 2 * RUN, 16 * RUN
_for_each_column = rearranging(np.arange(LANES) % 16)
_for_each_orientation = rearranging(np.arange(LANES) // 16 * 2 + np.arange(LANES) % 2)
_parts_swapped = rearranging(np.arange(16) ^ 1)
_parts_apart = rearranging([*range(0, 16, 2), *range(1, 16, 2)])
_spare_filled = rearranging(np.arange(LANES) - (np.arange(LANES) % 16 == 1))
_spare_lane = rearranging([1] * 16)


def jet(image: Image, *, step: Step = 5) -> Descriptors:
    """Responses to 25x25 Gabor filters: 4 scales, each with 8 cosine and then 8 sine orientations.

    The filters have zero mean and unit L1 norm, and each jet's length is compressed logarithmically.

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.

    Returns
    -------
    Descriptors
        ``(n, 64)`` values.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    Varma and Zisserman (2005). A statistical approach to texture classification from single images. IJCV.
    """
    return _dense(image, image.grey, step)


def micro_jet(image: Image, *, step: Step = 5) -> Descriptors:
    """`jet` of the residual, which holds the surface's fine structure (Liu et al. 2010, section 3b).

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.

    Returns
    -------
    Descriptors
        ``(n, 64)`` values.
    """
    return _dense(image, image.residual, step)


def _dense(image: Image, plane: np.ndarray, step: int) -> Descriptors:
    points = image.grid(step)
    values = _respond(mirrored(plane, RADIUS), points, *_bank())
    return image.describe(values, points, 2 * RADIUS + 1)


class _Bank(NamedTuple):
    """The complex filters as products of 1-D factors. Scales are on the first axis, and lanes on the last."""

    down: np.ndarray  #: the factor down the columns, from its middle on
    cosines: np.ndarray  #: the real part of the factor across the rows
    sines: np.ndarray  #: its imaginary part, with the signs of a complex product
    means: np.ndarray  #: how much of the Gaussian to take out, for a zero mean
    gains: np.ndarray  #: for a unit L1 norm


@cache
def _bank() -> _Bank:
    offsets = np.arange(-RADIUS, RADIUS + 1)[:, None]
    sigmas = SIGMAS[:, None, None]
    gauss = np.exp(-0.5 * (offsets / sigmas) ** 2) * (abs(offsets) <= RADII[:, None, None])
    gauss /= gauss.sum(axis=1, keepdims=True)
    phase = 2j * np.pi * offsets / (WAVELENGTH * sigmas)
    theta = np.arange(8) * np.pi / 8
    down = gauss * np.exp(phase * np.sin(theta))
    across = gauss * np.exp(phase * np.cos(theta))
    filters = (down[:, :, None] * across[:, None]).view(float)
    means = filters.sum(axis=(1, 2))  # taken out as a multiple of the Gaussian, which is separable too
    zero_mean = filters - gauss[:, :, None] * gauss[:, None] * means[:, None, None]
    gains = 1 / abs(zero_mean).sum(axis=(1, 2))
    cosines = ((1 + 1j) * across.real).view(float)
    sines = ((1 - 1j) * across.imag).view(float)
    down = down[:, RADIUS:].view(float)
    down[:, 0] /= 2  # the middle row is added to itself
    # The first orientation has no imaginary part down the columns, so its lane carries that Gaussian.
    cosines[..., 1], sines[..., 1] = gauss[..., 0], 0
    means[:, 1] += 1
    parts = down, cosines, sines, means, gains
    return _Bank(*(np.ascontiguousarray(part, np.float32) for part in parts))


@kernel
def _respond(
    padded: np.ndarray,
    points: np.ndarray,
    down: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """A row of points at a time: filter down the columns, and then across at each point."""
    width = padded.shape[1] + RUN
    out = np.empty((len(points), 64), np.float32)
    folded = np.zeros((RADIUS + 1, 2 * width), np.float32)
    line = aligned_zeros(16 * width)
    first = 0
    while first < len(points):
        y, stop = points[first, 0], first
        while stop < len(points) and points[stop, 0] == y:
            stop += 1
        for k in range(RADIUS + 1):  # real parts are even and imaginary ones odd, which halves the taps
            below, above, pairs = padded[y + RADIUS + k], padded[y + RADIUS - k], folded[k]
            for x in range(len(below)):
                pairs[2 * x], pairs[2 * x + 1] = below[x] + above[x], below[x] - above[x]
        for s in range(4):
            low, high = RADIUS - RADII[s], RADIUS + RADII[s] + 1
            for x in range(points[first, 1] + low, points[stop - 1, 1] + high, RUN):
                sums = _column_terms(folded, down, s, 0, x)
                for k in range(1, RADII[s] + 1):
                    sums = sums + _column_terms(folded, down, s, k, x)
                store(line, 16 * x, _spare_filled(sums))
            zero = load(means, 0, 16) * np.float32(0)
            for n in range(first, stop, 2):  # two points share each load of the taps
                m = min(n + 1, stop - 1)
                x, other = 16 * points[np.uint64(n), 1], 16 * points[np.uint64(m), 1]
                a = b = c = d = zero
                for k in range(16 * low, 16 * high, 16):
                    tap = 16 * s * (2 * RADIUS + 1) + k
                    cosine, sine = load(cosines, tap, 16), load(sines, tap, 16)
                    one, two = load(line, x + k, 16), load(line, other + k, 16)
                    a, b = a + one * cosine, b + one * sine
                    c, d = c + two * cosine, d + two * sine
                for at, straight, crossed in ((n, a, b), (m, c, d)):
                    response = straight - load(means, 16 * s, 16) * _spare_lane(straight) + _parts_swapped(crossed)
                    store(out, 64 * at + 16 * s, _parts_apart(response * load(gains, 16 * s, 16)))
        _compress(out[first:stop])
        first = stop
    return out


@inline
def _column_terms(folded: np.ndarray, down: np.ndarray, scale: int, k: int, x: int) -> Lanes:
    pixels = load(folded, k * folded.shape[1] + 2 * x, PAIRS)
    return _for_each_orientation(pixels) * _for_each_column(load(down, 16 * (scale * (RADIUS + 1) + k), 16))


@inline
def _compress(jets: np.ndarray) -> None:
    norms = np.empty(len(jets), np.float32)
    for n in range(len(jets)):
        values = load(jets, 64 * n, 64)
        norms[n] = np.sqrt(total(values * values)) + np.float32(1e-6)
    for n in range(len(jets)):
        gain = np.log(np.float32(1) + norms[n] / np.float32(WEBER)) / norms[n]
        store(jets, 64 * n, load(jets, 64 * n, 64) * gain)
