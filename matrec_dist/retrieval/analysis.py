"""What an index keeps of the model's findings about one photo."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist.data.decoding import LARGE, working_shape
from matrec_dist.data.sources import Crop, DecodedPhoto, Loaded, Source
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import Image, resize_mask
from matrec_dist.learners.calibration import sigmoid, softmax
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.model import Model
from matrec_dist.model.stages.naming import TEXT_TEMPERATURE, Names, comparable_vectors, text_branch
from matrec_dist.retrieval.catalogue import OUTSIDE
from matrec_dist.retrieval.regions import Region

LEAST_TILE = 96  # pixels
TILE_NOVELTY = 5 / 3  # a tile shows less than the photos that the model learned from, so it gets more slack
MOST_ENLARGEMENT = 2.1  # of what was decoded for the whole photo, to make its tiles
MAP_SIDE = 48
SURE = 0.5  # a segmenter's pixel is unknown below this probability


class Analysis(NamedTuple):
    """One photo's arrays. The number after the last material's stands for unknown."""

    relevancy: np.ndarray  #: to each material, and then to unknown
    area: np.ndarray  #: the share of each material, and then of unknown
    label: np.ndarray  #: the number of its main material
    probabilities: np.ndarray  #: the model's own, for the whole photo; a segmenter's mean
    vector: np.ndarray  #: of unit length
    map: np.ndarray  #: uint8: each tile's or cell's material


def analyse(model: Model, tiles: int, sources: Sequence[Source]) -> list[Analysis | UnreadablePhoto]:
    """Each photo's `Analysis`, or why it has none. A classifier also looks at ``tiles`` x ``tiles`` parts."""
    results: list[Analysis | UnreadablePhoto] = []
    for source in sources:
        try:
            results.append(_analysis(model, tiles, source))
        except UnreadablePhoto as error:
            results.append(error.with_traceback(None))
    return results


def example(model: Model, source: Source, region: str | Sequence[float] | None) -> Analysis:
    """The analysis of a photo to search by, or of a region of it. Raises `UnreadablePhoto`."""
    if region is not None:
        photo = source.read_by(model.reader).read(None)
        window = Region.parse(region, "--region", photo.shape).window(photo.shape)
        source = Crop(photo.rgb[window], photo.mask[window])
    return _analysis(model, 1, source)


def released_relevancy(model: Model, analysis: Analysis) -> np.ndarray:
    """A classifier's relevancy to each material, as an index of release 0.1 holds it until its next update.

    There the probabilities fade along a sigmoid that is twice as steep as the relevancy to unknown, and a model
    from names shares them with its alternatives.
    """
    probabilities = analysis.probabilities
    names = model.stage(Names)
    if names:
        cosines = names.prompts @ analysis.vector
        probabilities = softmax(cosines[None], TEXT_TEMPERATURE)[0, : len(model.classes)]
    strange = analysis.relevancy[-1]
    known = 1 - strange
    return probabilities * known**2 / (known**2 + strange**2)


def _analysis(model: Model, tiles: int, source: Source) -> Analysis:
    if model.description.task != "pixels":
        return _by_tiles(model, tiles, source)
    [evidence] = model.examine([source])
    if evidence.problem:
        raise evidence.problem
    return _by_pixels(evidence)


class _Tiling(NamedTuple):
    shape: tuple[int, int]
    cover: np.ndarray  #: each tile's share inside the mask
    tiles: dict[int, Crop]  #: those with enough of it, by number


def _read(source: Source, size: int, most: int) -> tuple[Loaded, Image]:
    """The photo at the working size, just as `predict` reads it, and at up to ``most`` times that for its tiles.

    A JPEG is decoded at a half, a quarter or an eighth of its size. For a large one, that serves the tiles too if
    it holds about half of their detail.
    """
    with source.opened_whole() as picture:
        loaded = Loaded.of(picture, size)
        header, decoded = picture.header, max(picture.raster.shape)
        if most == 1 or loaded.image.shape == header.shape:
            return loaded, loaded.image
        wanted = max(working_shape(header.shape, size * most))
        will_do = header.format == "JPEG" and header.area >= LARGE and MOST_ENLARGEMENT * decoded >= wanted
        if will_do or decoded == max(header.shape):
            return loaded, picture.whole(size * most)
    return loaded, source.read(size * most)


def _cut(photo: Image, most: int) -> _Tiling:
    if most == 1:
        return _Tiling((1, 1), np.ones(1), {})
    rows, columns = (max(1, min(most, side // LEAST_TILE)) for side in photo.shape)
    down = pairwise(np.linspace(0, photo.shape[0], rows + 1).astype(int))
    across = pairwise(np.linspace(0, photo.shape[1], columns + 1).astype(int))
    windows = [(slice(*height), slice(*width)) for height, width in product(down, across)]
    cover = np.array([photo.mask[window].mean() for window in windows])
    tiles = {}
    for number, window in enumerate(windows):
        if len(windows) > 1 and cover[number] >= min(0.25, cover.max()):
            tiles[number] = Crop(photo.rgb[window], photo.mask[window])
    return _Tiling((rows, columns), cover, tiles)


def _by_tiles(model: Model, most: int, source: Source) -> Analysis:
    """The whole photo is read and judged exactly as `predict` does it."""
    loaded, detailed = _read(source.read_by(model.reader), model.recipe.size, most)
    tiling = _cut(detailed, most)
    whole, *parts = model.examine([DecodedPhoto(loaded), *tiling.tiles.values()])
    if whole.problem:
        raise whole.problem
    tiles = {number: part for number, part in zip(tiling.tiles, parts, strict=True) if not part.problem}
    count = len(model.classes)

    # Tiles get their slack only in a photo that is known as a whole.
    label = _material(whole, 1.0)
    limit = TILE_NOVELTY if label < count else 1.0
    materials = np.full(len(tiling.cover), OUTSIDE if tiles else label, np.uint8)
    for number, tile in tiles.items():
        materials[number] = _material(tile, limit)
    area = _areas(materials, tiling.cover, count)
    # A photo of two known materials is like no training photo as a whole, but its tiles are.
    if label == count and np.count_nonzero(area[:count]) > 1:
        label = int(area.argmax())

    relevancy = _relevancy(whole, 1.0)
    if tiles:
        by_tile = np.stack([_relevancy(tile, TILE_NOVELTY) for tile in tiles.values()])
        relevancy = 0.6 * relevancy + 0.2 * by_tile.max(axis=0) + 0.2 * by_tile.mean(axis=0)
    strangeness = np.nan_to_num(sigmoid(np.array([1.5 * (whole.novelty - 1)])))

    branch = text_branch(model.recipe)
    vector = whole.embedding if branch is None else comparable_vectors(model.recipe, branch, [whole])[0]
    return _packed(
        np.append(relevancy, strangeness), area, label, whole.probabilities, vector, materials.reshape(tiling.shape)
    )


def _material(evidence: Evidence, novelty_limit: float) -> int:
    if evidence.novelty > novelty_limit or not evidence.chosen.any():
        return len(evidence.chosen)
    return int((evidence.probabilities * evidence.chosen).argmax())


def _relevancy(evidence: Evidence, novelty_limit: float) -> np.ndarray:
    """The probabilities, which fade as a stranger passes the limit."""
    excess = evidence.novelty - novelty_limit
    return evidence.probabilities * np.exp(-3 * excess) if excess > 0 else evidence.probabilities


def _by_pixels(evidence: Evidence) -> Analysis:
    """A material's relevancy is mostly how sure the model is of it at its best, and a little its extent."""
    probabilities = evidence.probabilities
    rows, columns, count = probabilities.shape
    inside = resize_mask(evidence.mask, (rows, columns))
    unsure = probabilities.max(axis=2) < min(SURE, 4 / count)
    materials = np.where(unsure, count, (probabilities * evidence.gains).argmax(axis=2)).astype(np.uint8)
    materials[~inside] = OUTSIDE
    area = _areas(materials, np.ones(materials.shape), count)

    counted = probabilities[inside]
    best = max(1, len(counted) // 50)
    mean = counted.mean(axis=0)
    relevancy = 0.9 * np.partition(counted, -best, axis=0)[-best:].mean(axis=0) + 0.1 * mean
    doubt = 1 - counted.max(axis=1).mean()

    size = [max(1, round(side * MAP_SIDE / max(rows, columns))) for side in (columns, rows)]
    small = cv2.resize(materials, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return _packed(np.append(relevancy, doubt), area, int(area.argmax()), mean, evidence.embedding, small)


def _areas(materials: np.ndarray, cover: np.ndarray, count: int) -> np.ndarray:
    inside = materials != OUTSIDE
    area = np.bincount(materials[inside], cover[inside], count + 1)
    return area / max(area.sum(), 1e-9)


def _packed(
    relevancy: np.ndarray,
    area: np.ndarray,
    label: int,
    probabilities: np.ndarray,
    vector: np.ndarray,
    materials: np.ndarray,
) -> Analysis:
    """In the number types that the index keeps."""
    return Analysis(
        relevancy.astype(np.float32),
        area.astype(np.float16),
        np.array(label, np.uint8),
        probabilities.astype(np.float32),
        vector.astype(np.float16),
        materials,
    )
