"""Which stored values are black and white, in pictures of more than 8 bits."""

import math
from collections.abc import Iterable

import numpy as np

from matrec_dist.data.rasters import Range

OUTLIERS = 0.001  # the share of the values at either end that decides nothing

# White for a picture on its own, as (its highest value, white) at the corners of a line on logarithmic axes.
# Beyond the ends, white is the highest value. So a picture that comes near a usual full scale is taken to be on
# it, any other is stretched, and nowhere does a small change in the values make a large one in brightness.
_WHOLE_NUMBERS = ((2**-8, 255), (255, 255))
_SIXTEEN_BIT_COLOUR = (*_WHOLE_NUMBERS, (2**14, 2**14), (2**15, 65535), (65535, 65535))
_FRACTIONS = ((2**-8, 2**-8), (2**-4, 1), (1, 1), (64, 64), (128, 255), (255, 255))


def extent(values: np.ndarray) -> Range:
    """The lowest and highest of some values, leaving out the `OUTLIERS`."""
    if not values.size:
        return 0.0, 0.0
    skipped = math.ceil(OUTLIERS * values.size) if values.size > 100 else 0
    ordered = np.partition(values, [skipped, values.size - 1 - skipped])
    return float(ordered[skipped]), float(ordered[-1 - skipped])


def is_widened(values: np.ndarray) -> bool:
    """Whether these are 8-bit values that were multiplied by 257 to fill 16 bits, but for a few."""
    lit = int(np.count_nonzero(values))
    return values.dtype == np.uint16 and lit > 0 and int(np.count_nonzero(values % 257)) <= 0.01 * lit


def is_full_scale(value: float) -> bool:
    """Whether a sensor's or a convention's range could end here: at 1, 100, 10000, 4095, 4096 and the like."""
    return value in (1, 100, 1000, 10_000) or any(value in (2**bits - 1, 2**bits) for bits in range(8, 33))


def own_range(values: np.ndarray, *, colour: bool) -> Range:
    """The range of a picture about which nothing else is known.

    Parameters
    ----------
    values
        A sample of its finite values.
    colour
        Whether it has three bands. Developed photos use all 16 bits, while grey cameras seldom do.
    """
    low, high = extent(values)
    black = min(low, 0.0)
    if high <= 0:
        return black, high if high > black else black + 1
    corners: tuple[tuple[float, float], ...] = _FRACTIONS
    if values.dtype.kind in "iu":
        corners = _SIXTEEN_BIT_COLOUR if colour and values.dtype == np.uint16 else _WHOLE_NUMBERS
    highs, whites = np.log2(corners).T
    if not corners[0][0] <= high <= corners[-1][0]:
        return black, high
    return black, round(float(2 ** np.interp(np.log2(high), highs, whites)), 9)


def common_range(extents: np.ndarray) -> Range | None:
    """One range for a set of pictures, so that their differences in brightness survive.

    Parameters
    ----------
    extents
        ``(n, 2)``, from `extent`, or as the files state them.

    Returns
    -------
    Range or None
        It covers all but pictures far beyond the rest, starts at 0 unless that would waste half of the grey
        levels, and ends at a sensor's full scale if one is near. Nothing if there are no pictures.
    """
    if not len(extents):
        return None
    lows, highs = extents.T
    usual_low, usual_high = np.quantile(lows, 0.1, method="higher"), np.quantile(highs, 0.9, method="lower")
    span = abs(usual_high - usual_low)
    black, white = float(max(lows.min(), usual_low - span)), float(min(highs.max(), usual_high + span))
    if 0 <= black <= white / 2:
        black = 0.0
        near = [top for top in (1, *(2**bits - 1 for bits in range(8, 17))) if white <= top <= 1.25 * white]
        white = float(near[0]) if near else white
    return (black, white) if black < white else None


def suits(known: Range, values: np.ndarray) -> bool:
    """Whether a range can be meant for these values: one for counts is not for fractions, nor the reverse."""
    if values.dtype.kind in "iu":
        return known[1] - known[0] > 2
    low, high = extent(values)
    return not (known[1] >= 255 and low >= -1 and high <= 2)


def is_far_outside(known: Range, extents: np.ndarray) -> bool:
    """Whether any of the ``(n, 2)`` extents ends beyond twice the range, or within its lowest 3%."""
    highest = (extents[:, 1] - known[0]) / (known[1] - known[0])
    return bool(((highest > 2) | (highest < 0.03)).any())


def stepped_range(parts: Iterable[np.ndarray]) -> Range | None:
    """The rule of reader 1, from all of a picture's values; nothing for values that it refused.

    White is 1 for floats that stay near it, and else the least of 8, 10, 12 and 16 bits that holds them.
    """
    low, high, fractional, widened = 0.0, 0.0, False, True
    for values in parts:
        low, high = min(low, float(values.min(initial=0))), max(high, float(values.max(initial=0)))
        fractional = values.dtype.kind == "f"
        widened = widened and values.itemsize > 1 and not (values % 257).any()
    if low < -0.25 or high > 65535:
        return None
    if fractional and high <= 2:
        return 0, 1
    if widened and high > 255:
        return 0, 65535
    return 0, next(top for top in (255, 1023, 4095, 65535) if high < top + 1)


def to_uint8(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Scale and clip. NaN becomes black."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (values - np.float64(black)).astype(np.float32) if black else values.astype(np.float32)
        scaled *= np.float32(255 / (white - black))
    np.fmax(scaled, 0, out=scaled)
    np.minimum(scaled, 255, out=scaled)
    return np.rint(scaled, out=scaled).astype(np.uint8)
