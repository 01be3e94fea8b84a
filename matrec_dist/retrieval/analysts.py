"""What a model, or an image-text network alone, makes of one photo for an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np

from matrec_dist.data.photos import ArrayPhoto, Source
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import each, on_opened
from matrec_dist.features.image import Image, resize_mask
from matrec_dist.files import digest
from matrec_dist.learners import familiarity
from matrec_dist.learners.calibration import probabilities
from matrec_dist.networks import weights
from matrec_dist.pipeline.extraction import Extracted, describe, extract, require_evidence
from matrec_dist.pipeline.model import Model
from matrec_dist.pipeline.segmentation.model import SegmentationModel
from matrec_dist.retrieval.catalogue import OUTSIDE
from matrec_dist.retrieval.regions import Region
from matrec_dist.settings.recipe import Branch

LEAST_TILE = 96  # pixels
TILE_UNKNOWN_BELOW = -2.5  # a tile shows less than the photos that the model learned from, so it gets more slack
MAP_SIDE = 48
SURE = 0.5  # a segmenter's pixel is unknown below this probability
TEMPLATES = ("a photo of {}.", "a close-up photo of {}.", "a photo of something made of {}.", "{} texture.")
#: What an image-text network may prefer to every material.
ALTERNATIVES = ("an object", "a scene", "an animal", "a person", "food", "the sky", "a vehicle", "text")
TEXT_SHARPNESS = 100.0


class Analysis(NamedTuple):
    #: Relevancy and area for each material and then unknown, and the label's number.
    summary: np.ndarray
    vector: np.ndarray
    map: np.ndarray  #: uint8: each tile's or cell's material


class Opinions(NamedTuple):
    probabilities: np.ndarray
    familiarity: np.ndarray
    vectors: np.ndarray


@dataclass
class Prompted:
    """An image-text network with a vector for each material, and then for each of `ALTERNATIVES`."""

    branch: Branch
    classes: list[str]
    prompts: np.ndarray

    @property
    def stamp(self) -> str:
        return digest(self.branch.key, self.classes, TEMPLATES, ALTERNATIVES)


def embed_phrases(options: dict[str, Any], phrases: Sequence[str]) -> np.ndarray:
    """For each phrase, the mean direction of its `TEMPLATES`."""
    weights.folder(options["network"])  # says how to install PyTorch, if it is missing
    from matrec_dist.networks.towers import embed_texts

    texts = [template.format(phrase) for phrase in phrases for template in TEMPLATES]
    vectors = embed_texts(options["network"], options["weights"], texts)
    sums = vectors.reshape(len(phrases), len(TEMPLATES), -1).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def reads_text(branch: Branch) -> bool:
    pooled = branch.feature == "deep" and branch.encoding == "mean"
    return pooled and _has_text_side(branch.options["network"])


@cache
def _has_text_side(network: str) -> bool:
    return "text_config" in weights.config(weights.folder(network))


def text_branch(model: Any) -> Branch | None:
    """The branch whose vectors can be compared with texts, if there is one."""
    if isinstance(model, Prompted):
        return model.branch
    return next(filter(reads_text, model.recipe.branches), None) if isinstance(model, Model) else None


def working_size(model: Any) -> int:
    return (model.branch if isinstance(model, Prompted) else model.recipe.branches[0]).size


def _opinions(model: Model | Prompted, views: Sequence[ArrayPhoto]) -> tuple[np.ndarray, Opinions]:
    """Which views give evidence, and the opinions on those. The first view is the whole photo, and must."""
    if isinstance(model, Prompted):
        found = describe(model.branch, [view.read(model.branch.size) for view in views])
        vectors, count = np.stack([one.values.mean(axis=0) for one in found]), len(model.classes)
        scores = vectors @ model.prompts.T
        lead = TEXT_SHARPNESS * (scores[:, :count].max(axis=1) - scores[:, count:].max(axis=1))
        chances = probabilities(scores, TEXT_SHARPNESS)[:, :count]
        return np.ones(len(views), bool), Opinions(chances, lead, vectors)
    results = [require_evidence(result) for result in extract(views, model.outputs)]
    if isinstance(results[0], UnreadablePhoto):
        raise results[0]
    parts = [result.vectors for result in results if isinstance(result, Extracted)]
    x, blocks, scores = model.score(parts)
    vectors = familiarity.embedded(x, blocks)
    known = familiarity.familiarity(model.stages["familiar"], vectors, scores)
    if branch := text_branch(model):
        vectors = np.stack([own[model.recipe.branches.index(branch)] for own in parts])
    usable = np.array([isinstance(result, Extracted) for result in results])
    return usable, Opinions(probabilities(scores, model.description.sharpness), known, vectors)


def _summary(relevancy: np.ndarray, strangeness: float, places: np.ndarray, cover: Any, label: int) -> np.ndarray:
    inside = places != OUTSIDE
    area = np.bincount(places[inside], cover[inside], len(relevancy) + 1)
    return np.concatenate([relevancy, [strangeness], area / max(area.sum(), 1e-9), [label]]).astype(np.float32)


def _by_tiles(model: Model | Prompted, tiles: int, source: Source) -> Analysis:
    """Tiles are cut from the photo at up to ``tiles`` times the working size, so each keeps its detail."""
    photo, count = source.read(working_size(model) * tiles), len(model.classes)
    grid = [max(1, min(tiles, side // LEAST_TILE)) for side in photo.shape]
    edges = [np.linspace(0, side, cells + 1).astype(int) for side, cells in zip(photo.shape, grid, strict=True)]
    windows = [
        np.s_[edges[0][r] : edges[0][r + 1], edges[1][c] : edges[1][c + 1]] for r, c in product(*map(range, grid))
    ]
    cover = np.array([photo.mask[window].mean() for window in windows])
    cut = np.flatnonzero(cover >= min(0.25, cover.max())) if len(windows) > 1 else np.zeros(0, int)
    views = [ArrayPhoto(photo.rgb[w], photo.mask[w]) for w in [np.s_[:, :], *(windows[i] for i in cut)]]
    usable, (chances, known, vectors) = _opinions(model, views)
    limits = np.where(np.arange(len(known)), TILE_UNKNOWN_BELOW, familiarity.UNKNOWN_BELOW)
    # Tiles get their slack only in a photo that is known as a whole.
    labels = np.where(known < (limits if known[0] >= limits[0] else limits[0]), count, chances.argmax(axis=1))
    places = np.full(len(windows), OUTSIDE if usable[1:].any() else labels[0], np.uint8)
    places[cut[usable[1:]]] = labels[1:]
    weighted = chances / (1 + np.exp(2 * (limits - known).clip(max=30)))[:, None]
    parts = weighted[1:] if len(weighted) > 1 else weighted
    relevancy = 0.6 * weighted[0] + 0.2 * parts.max(axis=0) + 0.2 * parts.mean(axis=0)
    strangeness = 1 / (1 + np.exp(np.clip(known[0] - limits[0], -30, 30)))
    # A photo of two known materials is like no training photo as a whole, but its tiles are.
    label = labels[0] if labels[0] < count or len(labels) == 1 else np.bincount(labels[1:]).argmax()
    summary = _summary(relevancy, strangeness, places, cover, int(label))
    return Analysis(summary, vectors[0].astype(np.float16), places.reshape(grid))


def _by_pixels(model: SegmentationModel, images: list[Image]) -> list[Any]:
    """A material's relevancy is mostly how sure the model is of it at its best, and a little its extent."""
    found, count = [], len(model.classes)
    for image, (chances, vector) in zip(images, model.analyse(images), strict=True):
        inside = resize_mask(image.mask, chances.shape[:2])
        places = np.where(chances.max(axis=2) < min(SURE, 4 / count), count, chances.argmax(axis=2)).astype(np.uint8)
        places[~inside] = OUTSIDE
        own, top = chances[inside], max(1, inside.sum() // 50)
        relevancy = 0.9 * np.partition(own, -top, axis=0)[-top:].mean(axis=0) + 0.1 * own.mean(axis=0)
        doubt, label = 1 - own.max(axis=1).mean(), np.bincount(places[inside]).argmax()
        summary = _summary(relevancy, doubt, places, np.ones(places.shape), int(label))
        size = [max(1, round(side * MAP_SIDE / max(places.shape))) for side in places.shape[::-1]]
        small = cv2.resize(places, size, interpolation=cv2.INTER_NEAREST_EXACT)
        found.append(Analysis(summary, vector.astype(np.float16), small))
    return found


def analyse(model: Any, tiles: int, sources: list[Any]) -> list[Analysis | UnreadablePhoto]:
    if isinstance(model, SegmentationModel):
        runs = (each(lambda source: source.read(model.size))(sources[at : at + 4]) for at in range(0, len(sources), 4))
        return [result for run in runs for result in on_opened(run, lambda images: _by_pixels(model, images))]
    return each(lambda source: _by_tiles(model, tiles, source))(sources)


def example(model: Any, source: Source, region: Any) -> tuple[np.ndarray, np.ndarray]:
    """A photo's vector, and its relevancy to each material."""
    if region is not None:
        photo = source.read(None)
        window = Region.parse(region, "--region", photo.shape).window(photo.shape)
        source = ArrayPhoto(photo.rgb[window], photo.mask[window])
    [found] = analyse(model, 1, [source])
    if isinstance(found, UnreadablePhoto):
        raise found
    return found.vector.astype(np.float32), found.summary[: len(model.classes)]
