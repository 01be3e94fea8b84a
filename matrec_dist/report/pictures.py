"""A segmenter's labels as pictures."""

import io
import lzma
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from matrec_dist.learners.segmenter import VOID
from matrec_dist.model.model import Model
from matrec_dist.report import pages

BACKGROUNDS = ("background", "bg", "backdrop", "matrix")  #: names of a class that overlays leave clear
OPACITY = 0.45
LONGEST_NAME = 60  # characters in a legend
_GLYPH = 16  # pixels; Unifont is sharp at multiples of this

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


class Entry(NamedTuple):
    """One line of a legend."""

    text: str
    colour: tuple[int, ...] | None  #: None for what is left clear


def palette(model: Model) -> np.ndarray:
    """``(256, 3)``: the data set's own colours where it gave them. Void takes one that no class has."""
    colours = np.zeros((256, 3), np.uint8)
    for label, given in enumerate(model.description.colours):
        colours[label] = pages.rgb(label) if given < 0 else list(given.to_bytes(3))
    colours[VOID] = (224, 224, 192) if 0 in model.description.colours else 0
    return colours


def background(model: Model) -> int | None:
    """The class that overlays leave clear: one named as a background is, else the one that training found."""
    names = [name.strip("_ ").casefold() for name in model.classes]
    named = [names.index(name) for name in BACKGROUNDS if name in names]
    return named[0] if named else model.description.background


def label_picture(labels: np.ndarray, colours: np.ndarray) -> Pillow.Image:
    """A palette picture whose indices are the labels."""
    picture = Pillow.fromarray(labels)
    picture.putpalette(colours.tobytes())
    return picture


def tints(model: Model) -> np.ndarray:
    """The `palette`, with a hue in place of each grey, which would not show on a micrograph."""
    colours = palette(model)
    for label in range(len(model.classes)):
        if np.ptp(colours[label]) < 32:
            colours[label] = pages.rgb(label)
    return colours


def tinted(model: Model, rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The photo with each class's colour over it. The background and void are left as they are."""
    is_drawn = np.ones(256, np.uint8)
    is_drawn[VOID] = 0
    clear = background(model)
    if clear is not None:
        is_drawn[clear] = 0
    colours = cv2.applyColorMap(labels, tints(model)[:, None])
    blend = cv2.addWeighted(rgb, 1 - OPACITY, colours, OPACITY, 0)
    return cv2.copyTo(blend, cv2.LUT(labels, is_drawn), rgb.copy())


def legend_entries(model: Model, shares: Sequence[float] | None) -> list[Entry]:
    """Each class that has a share, however small; or, without shares, all of them by name alone."""
    colours, clear = tints(model), background(model)
    entries = []
    for label, name in enumerate(model.classes):
        text = " ".join(name.split())
        if len(text) > LONGEST_NAME:
            text = text[: LONGEST_NAME - 3] + "..."
        if shares is not None:
            text += f" {shares[label]:.1%}" if shares[label] >= 0.0005 else " <0.1%"
        if shares is None or shares[label] > 0:
            entries.append(Entry(text, None if label == clear else tuple(colours[label].tolist())))
    return entries


def with_legend(rgb: np.ndarray, entries: Sequence[Entry]) -> np.ndarray:
    """The picture above a white band that holds the legend. One that is narrower than an entry is padded."""
    height, width = rgb.shape[:2]
    size = _GLYPH * max(1, round(min(width, 2 * height) / 50 / _GLYPH))
    font = _font(size, all(entry.text.isascii() for entry in entries))
    gap, line = size // 2, size * 3 // 2
    widths = [size + gap + round(font.getlength(entry.text)) + 2 * gap for entry in entries]
    band_width = max([width, *(gap + entry_width for entry_width in widths)])
    corners, left, top = [], gap, gap
    for entry_width in widths:
        if left + entry_width > band_width:
            left, top = gap, top + line
        corners.append((left, top))
        left += entry_width

    band = Pillow.new("RGB", (band_width, top + line), "white")
    pen = ImageDraw.Draw(band)
    for (left, top), entry in zip(corners, entries, strict=True):
        pen.rectangle((left, top, left + size - 1, top + size - 1), entry.colour, entry.colour or "grey")
        pen.text((left + size + gap, top + size // 2), entry.text, "black", font, anchor="lm")
    picture = np.full((height + band.height, band_width, 3), 255, np.uint8)
    picture[:height, :width] = rgb
    picture[height:] = band
    return picture


def jpeg(rgb: np.ndarray) -> bytes:
    """With colour at full resolution, which the smallest particles need."""
    out = io.BytesIO()
    Pillow.fromarray(rgb).save(out, "jpeg", quality=90, subsampling=0)
    return out.getvalue()


@lru_cache(maxsize=4)
def _font(size: int, is_ascii: bool) -> Font:
    return ImageFont.load_default(size) if is_ascii else ImageFont.truetype(io.BytesIO(_unifont()), size)


@cache
def _unifont() -> bytes:
    """GNU Unifont, which has every character of Unicode's basic plane."""
    return lzma.decompress(resources.files("matrec_dist.report").joinpath("fonts/unifont.otf.xz").read_bytes())
