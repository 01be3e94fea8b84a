"""A segmenter's labels as pictures."""

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from matrec_dist.learners.segmenter import VOID
from matrec_dist.model.model import Model
from matrec_dist.report import pages

LEAST_IN_LEGEND = 0.005
LONGEST_JPEG = 65_500  # pixels


def palette(model: Model) -> np.ndarray:
    """``(256, 3)``: the data set's own colours where it gave them. Void takes one that no class has."""
    colours = np.zeros((256, 3), np.uint8)
    for label, given in enumerate(model.description.colours):
        colours[label] = pages.rgb(label) if given < 0 else list(given.to_bytes(3))
    colours[VOID] = (224, 224, 192) if 0 in model.description.colours else 0
    return colours


def label_picture(labels: np.ndarray, colours: np.ndarray) -> Pillow.Image:
    """A palette picture whose indices are the labels."""
    picture = Pillow.fromarray(labels)
    picture.putpalette(colours.tobytes())
    return picture


def overlay(rgb: np.ndarray, labels: np.ndarray, shares: dict[str, float], colours: np.ndarray) -> Pillow.Image:
    """The photo tinted by class, at its own size, with a legend in its corner."""
    tint = np.asarray(label_picture(labels, colours).convert("RGB"))
    picture = Pillow.fromarray(cv2.addWeighted(rgb, 0.5, tint, 0.5, 0))
    picture.thumbnail((LONGEST_JPEG, LONGEST_JPEG))
    pen, size = ImageDraw.Draw(picture), max(10, min(picture.size) // 36)
    listed = sorted(enumerate(shares.items()), key=lambda item: -item[1][1])[:12]
    for place, (label, (name, share)) in enumerate(item for item in listed if item[1][1] >= LEAST_IN_LEGEND):
        top, line, text = place * (size * 3 // 2), size * 3 // 2, f"{' '.join(name.split())} {share:.0%}"
        pen.rectangle((0, top, line + size // 2 + pen.textlength(text, font_size=size), top + line), "white")
        pen.rectangle((size // 4, top + size // 4, size * 5 // 4, top + size * 5 // 4), tuple(colours[label].tolist()))
        pen.text((line, top + size // 8), text, "black", font_size=size)
    return picture
