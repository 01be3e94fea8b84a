"""The connected regions of a label picture, found a tile at a time.

All that is measured of a region is a sum over its pixels, so the pieces of one that crosses tiles are simply added.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from matrec_dist.kernels.options import kernel
from matrec_dist.learners.segmenter import VOID
from matrec_dist.measuring.skeletons import REACH, SURROUNDED, skeletons, step_lengths

SIDE = 2048  #: of a tile
Tile = tuple[slice, slice]
Spacing = tuple[float, float]  #: a pixel's width and height

#: The columns of a table of sums. ``THICK`` counts the pixels that thinning has not reached, and ``ENDS`` and
#: ``FORKS`` those of the skeleton that have one neighbour, and more than two.
PIXELS, X, Y, XX, XY, YY, SKELETON, THICK, ENDS, FORKS = range(10)
_COLUMNS = 10
_LINKS = np.array([neighbourhood.bit_count() for neighbourhood in range(256)], np.uint8)
#: The share of its moments' ellipse from which a region is solid. A bar fills 0.95, a triangle 0.83 and an L less.
SOLID = 0.85


class Plane(Protocol):
    """An array, or stored pixels that are read as one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, tile: Tile, /) -> np.ndarray: ...


class Regions(NamedTuple):
    """Regions, or pieces of them."""

    labels: np.ndarray  #: ``(n,)`` uint8
    sums: np.ndarray  #: ``(n, 10)``, with x and y counted in pixels from the whole picture's corner


class Border(NamedTuple):
    """The pieces that touch a tile's edges, and which of them each pixel there belongs to; -1 for none."""

    tile: Tile
    pieces: Regions
    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


class Sizes(NamedTuple):
    """One value for each region, in the unit of the spacing."""

    area: np.ndarray
    diameter: np.ndarray  #: of a disc of that area
    length: np.ndarray
    width: np.ndarray


def tiles(shape: Sequence[int], side: int) -> list[Tile]:
    """Squares that cover a picture, row by row. Those at the far edges are cut short."""
    rows = [slice(top, min(top + side, shape[0])) for top in range(0, shape[0], side)]
    columns = [slice(left, min(left + side, shape[1])) for left in range(0, shape[1], side)]
    return list(product(rows, columns))


def regions(labels: Plane, spacing: Spacing = (1, 1), side: int = SIDE) -> Iterator[Regions]:
    """Every region of one class whose pixels touch by a side or a corner.

    Parameters
    ----------
    labels
        ``(rows, columns)`` uint8. `VOID` is in no region.
    spacing
        A pixel's width and height.
    side
        Of the tiles. It changes the order of the regions, and nothing else.

    Yields
    ------
    Regions
        Those inside each tile, and at last those that touch a seam.
    """
    borders = []
    for tile in tiles(labels.shape, side):
        inside, border = regions_in_tile(labels, tile, spacing)
        borders.append(border)
        yield inside
    if len(borders) > 1:
        yield joined(borders)


def regions_in_tile(labels: Plane, tile: Tile, spacing: Spacing) -> tuple[Regions, Border]:
    """The regions that are whole within a tile, and the pieces that `joined` has yet to put together."""
    rows, columns = tile
    height, width = labels.shape
    top, left = max(0, rows.start - REACH), max(0, columns.start - REACH)
    around = labels[top : min(rows.stop + REACH, height), left : min(columns.stop + REACH, width)]
    own = slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)
    own_labels, neighbourhoods = np.ascontiguousarray(around[own]), np.ascontiguousarray(skeletons(around)[own])
    numbers, count = _numbered(own_labels)

    classes, sums = np.zeros(count + 1, np.uint8), np.zeros((count + 1, _COLUMNS))
    _add_up(numbers, own_labels, neighbourhoods, step_lengths(*spacing), rows.start, columns.start, classes, sums)

    edges = numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]
    are_seams = rows.start > 0, rows.stop < height, columns.start > 0, columns.stop < width
    is_piece = np.zeros(count + 1, bool)
    for edge, is_seam in zip(edges, are_seams, strict=True):
        is_piece[edge] |= is_seam
    is_whole = ~is_piece
    is_piece[0] = is_whole[0] = False
    places = np.where(is_piece, np.cumsum(is_piece) - 1, -1).astype(np.int32)
    border = Border(tile, Regions(classes[is_piece], sums[is_piece]), *(places[edge] for edge in edges))
    return Regions(classes[is_whole], sums[is_whole]), border


def class_counts(labels: np.ndarray) -> np.ndarray:
    """How many pixels have each of the 256 labels."""
    counts = np.zeros(256, np.int64)
    for tile in tiles(labels.shape, SIDE):  # OpenCV's counts are exact up to 16 million
        counts += cv2.calcHist([labels[tile]], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    return counts


def size_counts(labels: np.ndarray) -> np.ndarray:
    """Rows of a class, a size, and how many regions have them. Size ``k`` is from ``2**k`` pixels up to twice that."""
    numbers, count = _numbered(labels)
    classes = np.zeros(count + 1, np.int64)
    classes[numbers] = labels
    areas = np.bincount(numbers.ravel(), minlength=count + 1)
    kinds, counts = np.unique(64 * classes[1:] + np.log2(areas[1:]).astype(np.int64), return_counts=True)
    return np.column_stack([*np.divmod(kinds, 64), counts])


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Each pixel's region, from 1, and how many there are."""
    numbers, count = np.zeros(labels.shape, np.int32), 0
    for label in np.flatnonzero(class_counts(labels)[:VOID]).tolist():
        inside = (labels == label).view(np.uint8)
        found, own_numbers = cv2.connectedComponents(inside, connectivity=8)
        own_numbers += count
        cv2.copyTo(own_numbers, inside, numbers)
        count += found - 1
    return numbers, count


@kernel
def _add_up(
    numbers: np.ndarray,
    labels: np.ndarray,
    neighbourhoods: np.ndarray,
    lengths: np.ndarray,
    top: int,
    left: int,
    classes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each run of a region along a row is added at once."""
    for row in range(numbers.shape[0]):
        start = thick = ends = forks = 0
        skeleton = 0.0
        for column in range(numbers.shape[1]):
            if neighbourhoods[row, column]:
                skeleton += lengths[neighbourhoods[row, column]]
                thick += neighbourhoods[row, column] == SURROUNDED
                ends += _LINKS[neighbourhoods[row, column]] == 1
                forks += _LINKS[neighbourhoods[row, column]] > 2
            region = numbers[row, column]
            if column + 1 < numbers.shape[1] and numbers[row, column + 1] == region:
                continue
            count = column + 1.0 - start
            x, y = left + (start + column) / 2, float(top + row)
            classes[region] = labels[row, column]
            sums[region, PIXELS] += count
            sums[region, X] += count * x
            sums[region, Y] += count * y
            sums[region, XX] += count * (x * x + (count * count - 1) / 12)
            sums[region, XY] += count * x * y
            sums[region, YY] += count * y * y
            sums[region, SKELETON] += skeleton
            sums[region, THICK] += thick
            sums[region, ENDS] += ends
            sums[region, FORKS] += forks
            start, thick, ends, forks, skeleton = column + 1, 0, 0, 0, 0.0


def joined(borders: Sequence[Border]) -> Regions:
    """Put together the pieces of all of a picture's tiles, which are given row by row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels = np.concatenate([border.pieces.labels for border in borders])
    if not len(labels):
        return borders[0].pieces
    pairs = np.concatenate([_touching(first, second, labels) for first, second in _seams(borders)], axis=1)
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(labels), len(labels)))
    count, owners = connected_components(links, directed=False)
    classes, sums = np.zeros(count, np.uint8), np.zeros((count, _COLUMNS))
    classes[owners] = labels
    np.add.at(sums, owners, np.concatenate([border.pieces.sums for border in borders]))
    return Regions(classes, sums)


def _seams(borders: Sequence[Border]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The lines of pixels on both sides of each seam, right across the picture, as numbers among all the pieces."""
    firsts = np.cumsum([0, *(len(border.pieces.labels) for border in borders)])
    across = sum(border.tile[0].start == 0 for border in borders)
    grid = np.arange(len(borders)).reshape(-1, across)

    def line(places: np.ndarray, edge: str) -> np.ndarray:
        parts = [(getattr(borders[place], edge), firsts[place]) for place in places]
        return np.concatenate([np.where(pieces < 0, -1, pieces + first) for pieces, first in parts])

    for row in range(1, grid.shape[0]):
        yield line(grid[row - 1], "bottom"), line(grid[row], "top")
    for column in range(1, grid.shape[1]):
        yield line(grid[:, column - 1], "right"), line(grid[:, column], "left")


def _touching(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``(2, n)`` pairs of pieces of one class that meet across a seam, straight or diagonally."""
    ones = np.concatenate([first, first[1:], first[:-1]])
    others = np.concatenate([second, second[:-1], second[1:]])
    meet = (ones >= 0) & (others >= 0) & (labels[ones] == labels[others])
    distinct = np.unique(ones[meet] * len(labels) + others[meet])
    return np.stack(np.divmod(distinct, len(labels)))


def centroids(found: Regions) -> tuple[np.ndarray, np.ndarray]:
    """Each region's mean column and mean row."""
    return found.sums[:, X] / found.sums[:, PIXELS], found.sums[:, Y] / found.sums[:, PIXELS]


def sizes(found: Regions, spacing: Spacing = (1, 1)) -> Sizes:
    """How large the regions are.

    The length and width are those of a band with round ends that runs along the region's skeleton, branches
    included, and has the region's area. For a disc both are the diameter.

    A solid region has no branches, so any skeleton but one line along it comes from holes and a ragged outline. It
    is then taken to be straight, with the proportions of its second moments, as is one too thick to be thinned.
    """
    area = found.sums[:, PIXELS] * spacing[0] * spacing[1]
    major, minor = _semi_axes(found.sums, spacing)
    solid = area > SOLID * np.pi * major * minor
    along_one_line = (found.sums[:, ENDS] == 2) & (found.sums[:, FORKS] == 0) & (major > 2 * minor)
    straight = (solid & ~along_one_line) | (found.sums[:, THICK] > 0)
    stretch = major / minor - 1
    spine = np.where(straight, stretch * np.sqrt(area / (stretch + np.pi / 4)), found.sums[:, SKELETON])
    width = 2 * area / (spine + np.sqrt(spine**2 + np.pi * area))  # which solves area = spine w + pi w^2 / 4
    return Sizes(area, np.sqrt(4 * area / np.pi), spine + width, width)


def _semi_axes(sums: np.ndarray, spacing: Spacing) -> tuple[np.ndarray, np.ndarray]:
    """Of the ellipse that has the same second moments. A pixel's own variance is a twelfth."""
    means = sums / sums[:, [PIXELS]]
    xx = (means[:, XX] - means[:, X] ** 2 + 1 / 12) * spacing[0] ** 2
    yy = (means[:, YY] - means[:, Y] ** 2 + 1 / 12) * spacing[1] ** 2
    xy = (means[:, XY] - means[:, X] * means[:, Y]) * spacing[0] * spacing[1]
    difference = np.hypot(xx - yy, 2 * xy)
    return np.sqrt(2 * (xx + yy + difference)), np.sqrt(2 * (xx + yy - difference))
