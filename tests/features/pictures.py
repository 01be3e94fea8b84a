import cv2
import numpy as np

from matrec_dist.features.image import Image


def grey_image(plane):
    return Image(np.repeat(plane.astype(np.uint8)[..., None], 3, axis=2))


def disc(radius, side=220):
    plane = cv2.circle(np.full((side, side), 40, np.uint8), (side // 2, side // 2), radius, 220, -1, cv2.LINE_AA)
    return grey_image(plane)
