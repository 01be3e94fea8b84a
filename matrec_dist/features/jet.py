"""Gabor jets, computed separably and only on the grid."""

from functools import cache

import cv2
import numpy as np

from matrec_dist.features.image import Descriptors, Image, Step
from matrec_dist.simd import kernel, load, store, swap_halves, total

SIGMAS = np.array([0.6, 1.2, 2.0, 3.0])
RADIUS = 12
RADII = np.minimum(np.ceil(4 * SIGMAS), RADIUS).astype(np.int64)
WAVELENGTH = 4.0  # in sigmas
WEBER = 0.003  # the response below which contrast is not compressed (Varma and Zisserman 2005)


def jet(image: Image, *, step: Step = 5) -> Descriptors:
    """Responses to 25x25 Gabor filters: 4 scales, each with 8 cosine and then 8 sine orientations.

    The filters have zero mean and unit L1 norm, and each jet's length is compressed logarithmically.
    Returns ``(n, 64)`` values.
    """
    return _dense(image, image.grey, step)


def micro_jet(image: Image, *, step: Step = 5) -> Descriptors:
    """`jet` of the residual (Liu et al. 2010, 3b)."""
    return _dense(image, image.residual, step)


def _dense(image: Image, plane: np.ndarray, step: int) -> Descriptors:
    points = image.grid(step)
    padded = cv2.copyMakeBorder(plane, RADIUS, RADIUS, RADIUS, RADIUS + 4, cv2.BORDER_REFLECT_101)
    return image.describe(_respond(padded, points, *_bank()), points, 2 * RADIUS + 1)


@cache
def _bank() -> tuple[np.ndarray, ...]:
    """The 1-D factors of the complex filters, with 8 real and then 8 imaginary parts on the last axis."""
    offsets, sigmas = np.arange(-RADIUS, RADIUS + 1)[:, None], SIGMAS[:, None, None]
    gauss = np.exp(-0.5 * (offsets / sigmas) ** 2) * (abs(offsets) <= RADII[:, None, None])
    gauss /= gauss.sum(axis=1, keepdims=True)
    phase, theta = 2j * np.pi * offsets / (WAVELENGTH * sigmas), np.arange(8) * np.pi / 8
    down, across = gauss * np.exp(phase * np.sin(theta)), gauss * np.exp(phase * np.cos(theta))

    def lanes(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
        return np.concatenate([real, imaginary], axis=-1)

    filters = down[:, :, None] * across[:, None]
    filters = lanes(filters.real, filters.imag)
    means = filters.sum(axis=(1, 2))  # taken out as a multiple of the Gaussian, which is separable too
    filters -= gauss[:, :, None] * gauss[:, None] * means[:, None, None]
    parts = (
        lanes(down.real, down.imag),
        lanes(across.real, across.real),
        lanes(across.imag, -across.imag),
        gauss[..., 0],
        means,
        1 / abs(filters).sum(axis=(1, 2)),
    )
    return tuple(np.ascontiguousarray(part, np.float32) for part in parts)


@kernel
def _respond(
    padded: np.ndarray,
    points: np.ndarray,
    down: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    gauss: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    size = 2 * RADIUS + 1
    out = np.empty((len(points), 64), np.float32)
    line = np.empty((padded.shape[1], 16), np.float32)
    zero = load(np.zeros(16, np.float32), 0, 16)
    first = 0
    while first < len(points):
        y, stop = points[first, 0], first
        while stop < len(points) and points[stop, 0] == y:
            stop += 1
        for s in range(4):
            low, high = RADIUS - RADII[s], RADIUS + RADII[s] + 1
            for x in range(points[first, 1] + low, points[stop - 1, 1] + high, 4):
                a = b = c = d = zero
                u = np.uint64(x)
                for k in range(low, high):
                    taps, v = load(down, 16 * (s * size + k), 16), np.uint64(y + k)
                    a = a + taps * padded[v, u]
                    b = b + taps * padded[v, u + np.uint64(1)]
                    c = c + taps * padded[v, u + np.uint64(2)]
                    d = d + taps * padded[v, u + np.uint64(3)]
                store(line, 16 * x, a)
                store(line, 16 * x + 16, b)
                store(line, 16 * x + 32, c)
                store(line, 16 * x + 48, d)
            for n in range(first, stop):
                straight = crossed = zero
                mean = np.float32(0)
                for k in range(low, high):
                    x, tap = points[n, 1] + k, 16 * (s * size + k)
                    column = load(line, 16 * x, 16)
                    straight = straight + column * load(cosines, tap, 16)
                    crossed = crossed + column * load(sines, tap, 16)
                    mean += line[np.uint64(x), 0] * gauss[s, np.uint64(k)]  # lane 0 is a plain Gaussian
                response = straight + swap_halves(crossed) - load(means, 16 * s, 16) * mean
                store(out, 64 * n + 16 * s, response * load(gains, 16 * s, 16))
        for n in range(first, stop):
            values = load(out, 64 * n, 64)
            norm = np.sqrt(total(values * values)) + np.float32(1e-6)
            store(out, 64 * n, values * (np.log(np.float32(1) + norm / np.float32(WEBER)) / norm))
        first = stop
    return out
