"""The intersection and chi-squared kernels: exactly, and as explicit feature maps."""

import numpy as np

from matrec_dist.kernels.simd import kernel

MAP_TERMS = 2  # a map has 2 * MAP_TERMS + 1 values for each input


def similarities(a: np.ndarray, b: np.ndarray, name: str) -> np.ndarray:
    """The kernel between every row of one matrix and every row of another.

    Parameters
    ----------
    a, b : numpy.ndarray
        ``(m, columns)`` and ``(n, columns)``, none negative.
    name : {"intersection", "chi2"}
        ``sum(min(x, y))``, or ``sum(2xy / (x + y))``.

    Returns
    -------
    numpy.ndarray
        ``(m, n)`` float32.
    """
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"vectors of {a.shape[1]} values cannot meet vectors of {b.shape[1]}")
    return _pairwise(np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b, np.float32), name == "chi2")


@kernel
def _pairwise(a: np.ndarray, b: np.ndarray, chi2: bool) -> np.ndarray:
    out = np.empty((len(a), len(b)), np.float32)
    for first in range(0, len(a), 8):  # these rows stay in cache while all of b goes by
        for j in range(len(b)):
            y = b[j]
            for i in range(first, min(first + 8, len(a))):
                x, total = a[i], np.float32(0)
                if chi2:
                    for k in range(len(x)):
                        total += (x[k] + x[k]) * y[k] / (x[k] + y[k] + np.float32(1e-20))
                else:
                    for k in range(len(x)):
                        total += x[k] if x[k] < y[k] else y[k]
                out[i, j] = total
    return out


def feature_map(x: np.ndarray, name: str) -> np.ndarray:
    """Vectors whose dot products approximate the kernel.

    Parameters
    ----------
    x : numpy.ndarray
        ``(n, columns)``, none negative.
    name : {"intersection", "chi2"}

    Returns
    -------
    numpy.ndarray
        ``(n, (2 * MAP_TERMS + 1) * columns)``.

    References
    ----------
    Vedaldi and Zisserman (2012). Efficient additive kernels via explicit feature maps. PAMI.
    """
    interval = 0.5 if name == "chi2" else 0.7
    frequencies = interval * np.arange(MAP_TERMS + 1)
    spectrum = 1 / np.cosh(np.pi * frequencies) if name == "chi2" else 1 / (1 + 4 * frequencies**2)
    spectrum[1:] *= 2
    gains = np.sqrt(spectrum / spectrum.sum()).tolist()
    root, log = np.sqrt(x), np.log(np.maximum(x, np.float32(1e-12)))
    parts = [root * gains[0]]
    for gain, frequency in zip(gains[1:], frequencies[1:].tolist(), strict=True):
        parts += [root * gain * np.cos(frequency * log), root * gain * np.sin(frequency * log)]
    return np.hstack(parts)
