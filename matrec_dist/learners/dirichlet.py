"""What LDA needs of the Dirichlet distribution, for millions of parameters at a time.

Numba cannot vectorise a loop that calls the C library's functions, so the kernels have series of their own.
"""

import math

import numpy as np

from matrec_dist.kernels.simd import inline, kernel

LOG_TWO, HALF_LOG_TAU = math.log(2), math.log(math.tau) / 2
ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
SINGLE_ROOT_HALF_BITS = int(np.float32(np.sqrt(0.5)).view(np.int32))
LEAST_EXPONENT = -60  # of e; far under any floor, and far from subnormal numbers


@kernel
def digamma(x: np.ndarray) -> np.ndarray:
    """The derivative of the log gamma function, to float32 precision, several times quicker than SciPy's.

    Parameters
    ----------
    x : numpy.ndarray
        Positive values.

    Returns
    -------
    numpy.ndarray
        Of the same shape, float32.
    """
    flat, out = x.ravel(), np.empty(x.size, np.float32)
    for i in range(len(flat)):
        out[i] = _digamma(np.float32(flat[i]))
    return out.reshape(x.shape)


@inline
def _digamma(x: np.float32) -> np.float32:
    shifted, rest = _digamma_parts(x)
    return _single_log(shifted) - rest


@inline
def _digamma_parts(x: np.float32) -> tuple[np.float32, np.float32]:
    """Digamma is the log of the first, less the second: three steps of the recurrence, and then a series."""
    one = np.float32(1)
    second, third = x + one, x + one + one
    z = x + np.float32(2.5)
    inverse = one / z
    shifted = z + inverse * (np.float32(1 / 24) - np.float32(37 / 5760) * inverse * inverse)
    return shifted, one / x + (second + third) / (second * third)


@kernel
def inverse_digamma(targets: np.ndarray, least: float) -> np.ndarray:
    """Minka's first guess at the inverse, and then three of Newton's steps with an approximate trigamma.

    Parameters
    ----------
    targets : numpy.ndarray
        float32, none over 30.
    least : float
        The least result.

    Returns
    -------
    numpy.ndarray
        Of the same shape and type.

    References
    ----------
    Minka (2000). Estimating a Dirichlet distribution, appendix C.
    """
    flat, one = targets.ravel(), np.float32(1)
    roots = np.empty_like(flat)
    for i in range(len(flat)):
        large = _exp(max(flat[i], np.float32(LEAST_EXPONENT))) + np.float32(0.5)
        small = -one / min(flat[i] + np.float32(0.5772), -one)
        roots[i] = large if flat[i] >= np.float32(-2.22) else small
    for _ in range(3):
        for i in range(len(flat)):
            square, shifted = roots[i] * roots[i], roots[i] + np.float32(0.55)
            roots[i] -= (_digamma(roots[i]) - flat[i]) * (square / (square + shifted) * shifted)
    return np.maximum(roots, np.float32(least)).reshape(targets.shape)


def expected_logs(dirichlets: np.ndarray) -> np.ndarray:
    """``E[log p]`` where ``p`` is drawn from a Dirichlet.

    Parameters
    ----------
    dirichlets : numpy.ndarray
        One distribution's parameters in each row.

    Returns
    -------
    numpy.ndarray
        Of the same shape.
    """
    logs = digamma(dirichlets)
    logs -= digamma(dirichlets.sum(axis=1, keepdims=True))
    return logs


@kernel
def geometric_means(dirichlets: np.ndarray, floor: np.float32) -> np.ndarray:
    """The exponential of `expected_logs`, in one pass and without a logarithm.

    Parameters
    ----------
    dirichlets : numpy.ndarray
        One distribution's parameters in each row, none under 0.01.
    floor : numpy.float32
        The least result; 1e-20 or more.

    Returns
    -------
    numpy.ndarray
        Of the same shape, float32.
    """
    means, exponents = np.empty(dirichlets.shape, np.float32), np.empty(dirichlets.shape[1], np.float32)
    for row in range(len(dirichlets)):
        source, target = dirichlets[row], means[row]
        whole = np.float32(0)
        for column in range(len(source)):
            whole += np.float32(source[column])
        whole_shifted, whole_rest = _digamma_parts(whole)
        for column in range(len(source)):
            shifted, rest = _digamma_parts(np.float32(source[column]))
            target[column] = shifted / whole_shifted
            exponents[column] = max(whole_rest - rest, np.float32(LEAST_EXPONENT))
        for column in range(len(source)):  # apart, since a processor overlaps the turns of short loops better
            target[column] = max(target[column] * _exp(exponents[column]), floor)
    return means


@inline
def _exp(x: np.float32) -> np.float32:
    """In float32: a power of two, made from its bits, times Taylor's series of what is left."""
    doublings = np.rint(x * np.float32(1 / LOG_TWO))
    left = x - doublings * np.float32(LOG_TWO)
    series = np.float32(1 / 24) + left * (np.float32(1 / 120) + left * np.float32(1 / 720))
    series = np.float32(1 / 2) + left * (np.float32(1 / 6) + left * series)
    series = np.float32(1) + left * (np.float32(1) + left * series)
    return series * np.int32((np.int32(doublings) + 127) << 23).view(np.float32)


@inline
def _single_log(x: np.float32) -> np.float32:
    """`_log` in float32, with twice the lanes and a shorter series."""
    bits, one = np.float32(x).view(np.int32), np.float32(1)
    exponent = np.int32(np.int32(bits - SINGLE_ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - one) / (mantissa + one)
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7)))
    return np.float32(exponent) * np.float32(LOG_TWO) + ratio * series


@kernel
def log_betas(dirichlets: np.ndarray) -> np.ndarray:
    """The log of each row's multivariate beta function, which normalises its Dirichlet.

    Parameters
    ----------
    dirichlets : numpy.ndarray
        One distribution's parameters in each row.

    Returns
    -------
    numpy.ndarray
        ``(rows,)`` float64.
    """
    logs = np.empty(len(dirichlets))
    for row in range(len(dirichlets)):
        values = dirichlets[row].astype(np.float64)
        log_gammas = whole = 0.0
        for column in range(len(values)):
            log_gammas += _log_gamma(values[column])
            whole += values[column]
        logs[row] = log_gammas - _log_gamma(whole)
    return logs


@inline
def _log_gamma(x: float) -> float:
    """Four steps of the recurrence, and then Stirling's series, to within 1e-7."""
    z = x + 4.0
    inverse = 1.0 / z
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))
    return (z - 0.5) * _log(z) - z + HALF_LOG_TAU + series - _log(x * (x + 1.0) * (x + 2.0) * (x + 3.0))


@inline
def _log(x: float) -> float:
    """The natural logarithm, from the exponent's bits and the series of the inverse hyperbolic tangent."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)  # between the roots of a half and of two
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 1 / 9 + square * (1 / 11 + square * (1 / 13))
    series = 1.0 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * series)))
    return np.int32(exponent) * LOG_TWO + 2.0 * ratio * series
