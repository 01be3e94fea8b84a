"""Asking any segmenter about a window of pixels, or about a whole picture of any size."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from matrec_dist.data.sources import Source
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import Image
from matrec_dist.learners.segmenter import Labelled, stitched
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.scale import Scale, choose_scale, is_one_look
from matrec_dist.model.stages.heads import Heads
from matrec_dist.model.stages.resolution import Resolution

if TYPE_CHECKING:
    from matrec_dist.model.model import Model

KEPT = 0.75  # of the side of each look that a segmenter of cells takes at a larger image; the rest is context


class Tiling(NamedTuple):
    """What makes the parts of a picture get the labels that all of it would, in pixels at the working size."""

    margin: int  #: to give on each side of a part, where the picture has it
    alignment: int  #: windows and parts start on multiples of this


def tiling(model: Model) -> Tiling:
    """How to cut a picture for `label_window`, when its `Scale` is ``tiled``."""
    heads, resolution = model.stage(Heads), model.stage(Resolution)
    if heads:
        return Tiling(heads.cascade.margin, heads.cascade.alignment)
    step = max(1, round(KEPT * (resolution.side if resolution else model.recipe.size)))
    return Tiling(2 * step, step)


def label_window(model: Model, image: Image, part: tuple[slice, slice] = (slice(None), slice(None))) -> Labelled:
    """Label part of an image, with the rest of it for context.

    Parameters
    ----------
    model
        A segmenter.
    image
        At the working size, and as large as you like. Its mask plays no part.
    part
        Its rows and columns; all, by default.
    """
    rows, columns = range(image.shape[0])[part[0]], range(image.shape[1])[part[1]]
    heads = model.stage(Heads)
    if heads:
        return heads.label(image.rgb, rows, columns)
    if (len(rows), len(columns)) == image.shape and _is_one_look(model, image):
        evidence = _one_look(model, image.rgb)
        return Labelled(evidence.labels_at(image.shape), evidence.probabilities)
    return _label_by_looks(model, image.rgb, rows, columns, [])


def working_image(model: Model, source: Source, scale: Scale) -> Image:
    """All of a picture, at the size that `choose_scale` gave."""
    size = max(scale.shape) if model.stage(Resolution) else model.recipe.size
    return source.read_by(model.reader).read(size).resized(scale.shape)


def examine_picture(model: Model, source: Source) -> Evidence:
    """Run a segmenter's stages on all of a picture, at the likeliest scale."""
    try:
        return _examine(model, source.read_by(model.reader))
    except UnreadablePhoto as error:
        return Evidence(problem=error.with_traceback(None))


def _examine(model: Model, source: Source) -> Evidence:
    with source.opened() as picture:
        header, notes = picture.header, picture.notes
        scale = choose_scale(model, picture, None, header.pixel_size.metres if header.pixel_size else None, guess=True)
    image = working_image(model, source, scale)
    if model.stage(Heads) or not scale.tiled:
        evidence = _one_look(model, image.rgb)
    else:
        evidence, embeddings = Evidence(), list[np.ndarray]()
        rows, columns = range(image.shape[0]), range(image.shape[1])
        evidence.labels, evidence.probabilities = _label_by_looks(model, image.rgb, rows, columns, embeddings)
        total = np.sum(embeddings, axis=0)
        evidence.embedding = total / max(float(np.linalg.norm(total)), 1e-30)
    evidence.mask, evidence.header = image.mask, header
    evidence.notes = (*notes, scale.note) if scale.note else notes
    return evidence


def _is_one_look(model: Model, image: Image) -> bool:
    resolution = model.stage(Resolution)
    return resolution is None or is_one_look(image.shape, resolution)


def _one_look(model: Model, rgb: np.ndarray) -> Evidence:
    evidence = Evidence(Image(rgb))
    for stage in model.stages:
        stage.apply([evidence])
        if evidence.problem:
            raise evidence.problem
    evidence.pixels = None
    return evidence


def _label_by_looks(
    model: Model, rgb: np.ndarray, rows: range, columns: range, embeddings: list[np.ndarray]
) -> Labelled:
    """For a segmenter of cells: each tile is the middle of a look as large as a training image."""
    step = tiling(model).alignment
    label_tile = partial(_label_in_look, model, rgb, step, embeddings)
    return stitched(label_tile, rows, columns, step, len(model.classes))


def _label_in_look(
    model: Model, rgb: np.ndarray, step: int, embeddings: list[np.ndarray], rows: range, columns: range
) -> Labelled:
    side = round(step / KEPT)
    context = (side - step) // 2
    top = max(0, min(rows.start - context, rgb.shape[0] - side))
    left = max(0, min(columns.start - context, rgb.shape[1] - side))
    look = rgb[top : top + side, left : left + side]
    evidence = _one_look(model, look)
    embeddings.append(evidence.embedding)
    probabilities = cv2.resize(evidence.probabilities, look.shape[1::-1])
    own = probabilities[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    return Labelled(own.argmax(axis=2).astype(np.uint8), own)
