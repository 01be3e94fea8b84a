"""The tests that a tree's nodes apply to a flat array.

A sample is a row ``(start, row, column, height, width)`` and a test is a row ``(kind, a, b, c, d, e)``.
The first four kinds read the values at ``start + a`` and ``start + b``. `RECTANGLE` reads plane ``a`` of
integral images, from row ``b`` and column ``c`` to row ``d`` and column ``e`` relative to the sample.
"""

import numpy as np

from matrec_dist.kernels.simd import inline

VALUE, SUM, DIFFERENCE, DISTANCE, RECTANGLE = range(5)
# For each kind of test on two values: the second's factor, and -1 where the result loses its sign.
_SECOND = np.array([0, 1, -1, -1], np.float32)
_MIRROR = np.array([1, 1, 1, -1], np.float32)
NEVER = np.float32(3e38)  # a leaf's threshold; a leaf is also its own child, so descent needs no branch


@inline
def pair_response(data: np.ndarray, samples: np.ndarray, i: int, tests: np.ndarray, t: int) -> np.float32:
    """A value, or the sum, difference or distance of two.

    Parameters
    ----------
    data, samples : numpy.ndarray
    i : int
        The sample's row.
    tests : numpy.ndarray
    t : int
        The test's row.

    Returns
    -------
    float32
    """
    a = np.float32(data[np.uint64(samples[i, 0] + tests[t, 1])])
    b = np.float32(data[np.uint64(samples[i, 0] + tests[t, 2])])
    # By table, since a branch on the kind would be mispredicted at nearly every node.
    kind = np.uint64(tests[t, 0] & 3)
    value = a + b * _SECOND[kind]
    return max(value, value * _MIRROR[kind])


@inline
def rectangle_response(data: np.ndarray, samples: np.ndarray, i: int, tests: np.ndarray, t: int) -> np.float32:
    """The mean over a rectangle's part inside the image, or over the nearest border cells. Sums wrap at 16 bits.

    Parameters
    ----------
    data, samples : numpy.ndarray
    i : int
        The sample's row.
    tests : numpy.ndarray
    t : int
        The test's row.

    Returns
    -------
    float32
    """
    y, x, height, width = samples[i, 1], samples[i, 2], samples[i, 3], samples[i, 4]
    top = min(max(y + tests[t, 2], 0), height - 1)
    left = min(max(x + tests[t, 3], 0), width - 1)
    bottom = max(min(y + tests[t, 4], height), top + 1)
    right = max(min(x + tests[t, 5], width), left + 1)
    plane = samples[i, 0] + tests[t, 1] * (height + 1) * (width + 1)
    upper, lower = plane + top * (width + 1), plane + bottom * (width + 1)
    total = np.int64(data[np.uint64(lower + right)]) - np.int64(data[np.uint64(lower + left)])
    total -= np.int64(data[np.uint64(upper + right)]) - np.int64(data[np.uint64(upper + left)])
    return np.float32(total & 0xFFFF) / np.float32((bottom - top) * (right - left))


@inline
def responses_to(data: np.ndarray, samples: np.ndarray, tests: np.ndarray, t: int, out: np.ndarray) -> None:
    """Apply one test to many samples.

    Parameters
    ----------
    data, samples : numpy.ndarray
        What the tests read, and where, as this module describes.
    tests, t : numpy.ndarray, int
        The test is ``tests[t]``.
    out : numpy.ndarray
        Takes the float32 responses.
    """
    if tests[t, 0] == RECTANGLE:
        for i in range(len(samples)):
            out[i] = rectangle_response(data, samples, i, tests, t)
    else:
        for i in range(len(samples)):
            out[i] = pair_response(data, samples, i, tests, t)
