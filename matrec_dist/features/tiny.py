"""Tiny images (Torralba, Fergus and Freeman 2008)."""

from typing import Annotated

import cv2
import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors, Image


def tiny(image: Image, *, side: Annotated[int, Interval(ge=2, le=64)] = 16) -> Descriptors:
    """The grey image at a few pixels, with zero mean and unit length.

    Parameters
    ----------
    image : Image
    side : int
        Its height and width.

    Returns
    -------
    Descriptors
        One, of ``side**2`` values.

    References
    ----------
    Torralba, Fergus and Freeman (2008). 80 million tiny images. PAMI.
    """
    mean = cv2.mean(image.grey, image.mask.view(np.uint8))[0]
    small = cv2.resize((image.grey - mean) * image.mask, (side, side), interpolation=cv2.INTER_AREA)
    small = small - small.mean()
    return image.summarise(small / max(float(np.linalg.norm(small)), 1e-3))
