"""Integral images, from which a forest reads the sum over any rectangle in four steps."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.kernels.simd import kernel


def integrals(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Prepare images for a forest that tests rectangles.

    Parameters
    ----------
    views : sequence of numpy.ndarray
        For each image, ``(planes, rows, columns)`` uint8.

    Returns
    -------
    data : numpy.ndarray
        Their uint16 integral images, end to end.
    samples : numpy.ndarray
        ``(cells, 5)``, in the form that `matrec_dist.encoding.node_tests` describes.
    """
    sizes = [len(planes) * (planes.shape[1] + 1) * (planes.shape[2] + 1) for planes in views]
    data = np.zeros(sum(sizes), np.uint16)
    samples = []
    start = 0
    for planes, size in zip(views, sizes, strict=True):
        count, height, width = planes.shape
        _integrate(planes, data[start : start + size].reshape(count, height + 1, width + 1))
        rows, columns = np.indices((height, width)).reshape(2, -1)
        samples.append(np.stack(np.broadcast_arrays(start, rows, columns, height, width), axis=1))
        start += size
    return data, np.concatenate(samples)


@kernel
def _integrate(planes: np.ndarray, out: np.ndarray) -> None:
    for p in range(len(planes)):
        for y in range(planes.shape[1]):
            running = 0
            for x in range(planes.shape[2]):
                running += planes[p, y, x]
                out[p, y + 1, x + 1] = out[p, y, x + 1] + running
