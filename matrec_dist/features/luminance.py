"""Cues to gloss: the shape of the luminance histogram, and of each spatial-frequency band."""

import cv2
import numpy as np

from matrec_dist.features.image import Descriptors, Image, resize_mask

BANDS = 4
PERCENTILES = (1, 10, 50, 90, 99)


def luminance(image: Image) -> Descriptors:
    """Four moments and five percentiles, inside the mask, of luminance and of 4 Laplacian bands.

    Parameters
    ----------
    image : Image

    Returns
    -------
    Descriptors
        One, of 45 values.

    References
    ----------
    Motoyoshi, Nishida, Sharan and Adelson (2007). Image statistics and the perception of surface qualities. Nature.
    """
    plane, mask = image.grey, image.mask
    statistics = [_statistics(plane[mask])]
    for _ in range(BANDS):
        coarse = cv2.pyrDown(plane)
        band = plane - cv2.pyrUp(coarse, dstsize=plane.shape[::-1])
        statistics.append(_statistics(band[mask]))
        plane, mask = coarse, resize_mask(mask, coarse.shape[:2])
    return image.summarise(np.concatenate(statistics))


def _statistics(values: np.ndarray) -> np.ndarray:
    """Spread, skewness and kurtosis are compressed, since they have long tails."""
    if not len(values):
        return np.zeros(4 + len(PERCENTILES))
    spread = values.std() + np.float32(1e-4)
    z = (values - values.mean()) / spread
    squares = z * z
    skewness, kurtosis = (squares * z).mean(), (squares**2).mean()
    moments = [values.mean(), np.log(spread), np.arcsinh(skewness), np.log1p(kurtosis)]
    thinned = values[:: 1 + len(values) // 20000]
    return np.concatenate([moments, np.percentile(thinned, PERCENTILES)])
