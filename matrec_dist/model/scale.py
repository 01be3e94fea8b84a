"""The size at which a segmenter looks at a picture.

A picture that is larger than the training images is either more of the same surface, to be labelled in tiles at
their scale (``native``), or a sharper photo of a like scene, to be reduced to their size (``fit``).
"""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from matrec_dist.data.decoding import Picture, working_shape
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.learners import scale
from matrec_dist.model.stages.heads import Heads
from matrec_dist.model.stages.resolution import Resolution

if TYPE_CHECKING:
    from matrec_dist.model.model import Model

Choice = Literal["native", "fit"]

LIKE_SIZE = 1.25  #: times the largest training image's side, up to which a picture is taken as they were
CLOSE_SIZE = 1.6  # up to which either choice serves, so that doubt stops nothing
LIKE_PIXELS = 0.02  # pixel sizes that differ by no more than this share are the same
MOST_ENLARGEMENT, MOST_REDUCTION = 4, 64  # beyond these, a file's pixel size is more likely wrong than meant
LARGEST_PHOTO = 250_000_000  # pixels; a larger picture is a map or a montage
LIKE_DISTANCE, UNLIKE_DISTANCE = 4.5, 4.0  # of `Resolution.distance`: at most for the choice, at least against `fit`
LEAST_RATIO, LEAST_LEAD = 1.6, 5.0  # of the worse choice's distance to the better's, and between their squares

_RELEASED = (
    "this model does not record its training images' scale, so larger pictures are reduced to its working size; "
    "if they show more of the same surface, train it again"
)
_BY_PIXEL_SIZE = "pictures are brought to the training images' scale by their pixel size"
_TAKEN = {
    "native": "larger pictures {} more of the same surface, so they are labelled in tiles; --scale fit reduces them",
    "fit": "larger pictures {} sharper photos of like scenes, so they are reduced; --scale native labels them in tiles",
}


class UnclearScale(UnreadablePhoto):
    """Nothing tells whether to tile a picture or to reduce it."""


class Scale(NamedTuple):
    """How a segmenter is to look at one picture."""

    shape: tuple[int, int]  #: the rows and columns of all of it, at the working size
    tiled: bool  #: whether it may be labelled window by window; otherwise the model takes one look at all of it
    note: str = ""  #: a choice that was made for the user, in words that suit any number of pictures


def choose_scale(
    model: Model, picture: Picture, asked: Choice | None = None, metres: float | None = None, *, guess: bool = False
) -> Scale:
    """Decide by what was asked, else by the pixel sizes, else by which choice looks like the training images.

    Parameters
    ----------
    model
        A segmenter.
    picture
        It may be coarsened, so open it again to read it.
    asked
        The user's choice.
    metres
        The side of one of its pixels, if that is known.
    guess
        Take the likelier choice instead of raising `UnclearScale`.
    """
    shape, resolution = picture.header.shape, model.stage(Resolution)
    if resolution is None:
        return _without_evidence(shape, model.recipe.size, asked)
    has_heads = model.stage(Heads) is not None

    def at_factor(factor: float, note: str = "") -> Scale:
        working = max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))
        return Scale(working, has_heads or not is_one_look(working, resolution), note)

    def taking(choice: Choice, note: str = "") -> Scale:
        if choice == "native":
            return at_factor(resolution.factor, note)
        return Scale(working_shape(shape, resolution.side), has_heads, note)

    if asked:
        return taking(asked)
    if metres and resolution.metres:
        factor = metres / resolution.metres
        if abs(factor / resolution.factor - 1) <= LIKE_PIXELS:
            return taking("native")
        if 1 / MOST_REDUCTION <= factor / resolution.factor <= MOST_ENLARGEMENT:
            return at_factor(factor, _BY_PIXEL_SIZE)
        if not guess:
            raise UnclearScale(
                f"its pixels are {factor / resolution.factor:.3g} times as wide as the training images'; "
                "correct that with --pixel-size, or give --scale native or --scale fit"
            )
    excess = max(shape) * resolution.factor / resolution.largest_side
    if excess <= LIKE_SIZE:
        return taking("native") if has_heads else Scale(working_shape(shape, model.recipe.size), False)
    choice, is_clear = _likelier(picture, resolution)
    if is_clear or guess or excess <= CLOSE_SIZE:
        return taking(choice, _TAKEN[choice].format("look like" if is_clear else "may be"))
    raise UnclearScale(
        f"it is {excess:.1f} times as wide as the training images, and its detail does not tell why; give "
        "--scale native if it shows more of the same surface, or --scale fit if it is a sharper photo of a like scene"
    )


def is_one_look(shape: tuple[int, int], resolution: Resolution) -> bool:
    """Whether a segmenter that works on cells can take an image of this working shape all at once."""
    return working_shape(shape, round(LIKE_SIZE * resolution.largest_side)) == shape


def _without_evidence(shape: tuple[int, int], size: int, asked: Choice | None) -> Scale:
    if asked == "native":
        raise UnclearScale("this model does not record its training images' scale; train it again, or give --scale fit")
    is_larger = max(shape) > CLOSE_SIZE * size
    return Scale(working_shape(shape, size), False, _RELEASED if is_larger and not asked else "")


def _likelier(picture: Picture, resolution: Resolution) -> tuple[Choice, bool]:
    """The choice under which the picture looks more like the training images, and whether it clearly does."""
    if picture.header.area > LARGEST_PHOTO:
        return "native", True
    native = resolution.distance(_native_samples(picture, resolution))
    fit = resolution.distance([picture.whole(resolution.side).rgb])
    better, worse = sorted((native, fit))
    is_clear = better <= LIKE_DISTANCE and worse >= LEAST_RATIO * better and worse**2 - better**2 >= LEAST_LEAD
    if native < fit:  # one reduced picture strays further by chance than the median of several windows
        return "native", is_clear and fit >= UNLIKE_DISTANCE
    return "fit", is_clear


def _native_samples(picture: Picture, resolution: Resolution) -> list[np.ndarray]:
    """Windows from all over the picture, at the training images' scale. Those that hold most data are preferred."""
    side = round(min(resolution.side, scale.SIDE) / resolution.factor)
    tops, lefts = (np.unique(np.linspace(0, max(0, n - side), 3).astype(int)).tolist() for n in picture.header.shape)
    samples = []
    for top, left in product(tops, lefts):
        samples.append(picture.window(slice(top, top + side), slice(left, left + side)).scaled(resolution.factor))
    fullest = max(sample.mask.mean() for sample in samples)
    return [sample.rgb for sample in samples if sample.mask.mean() >= 0.9 * fullest]
