"""Completing a legend from the values that a whole set of label pictures holds.

One picture cannot show whether its white is a class or unlabelled, nor whether its greys are indices or
colours. These are decided once for the set, so that all its pictures are read alike.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

from matrec_dist import files
from matrec_dist.data import label_pictures, legends
from matrec_dist.data.annotations import Legend
from matrec_dist.data.label_pictures import CLEAR, UNLABELLED_VALUES, WHITE, LabelPicture, grey_colour
from matrec_dist.data.photos import read_bytes
from matrec_dist.errors import UnreadablePhoto, UsageError
from matrec_dist.learners.segmenter import VOID

BACKGROUND = "background"  # the name of the rest, where only one class is labelled
_REMOTE_READS = 16
_MOST_PAGES = 200  # of a stack, evenly spaced


@dataclass
class _Census:
    values: set[int] = field(default_factory=set)
    coloured: str = ""  #: a picture in colours, with no stored indices
    smoothed: bool = False

    @property
    def white(self) -> int | None:
        """255 or 65535, if the set holds that and nothing else but 0."""
        above_zero = self.values - {0}
        if self.coloured or len(above_zero) != 1:
            return None
        return max(above_zero) if above_zero <= set(UNLABELLED_VALUES) else None


def fit_legend(legend: Legend | None, pictures: Sequence[str], background: str) -> tuple[Legend, list[str]]:
    """The legend by which to read a set of label pictures.

    Parameters
    ----------
    legend : Legend or None
        As its file gives it. Without one, classes are named by their values.
    pictures : sequence of str
        The label pictures' URLs. With a legend, they are read only until one is more than black and white.
    background : str
        The class of values that the legend does not list; or, without a legend, of 0.

    Returns
    -------
    legend : Legend
    notes : list of str
    """
    census = _census(pictures, legend)
    if legend is None:
        return _from_values(census, background, pictures[0])
    if background:
        legend = _with_rest(legend, background)
    legend = replace(legend, two_tone=census.smoothed, greys_are_colours=_greys_are_colours(legend, census))
    white, notes = census.white, list[str]()
    if white is not None and white not in dict(legend.by_index) and WHITE not in dict(legend.by_colour):
        legend, notes = _with_white(legend, white)
    lacks_zero = 0 in census.values and 0 not in dict(legend.by_index)
    if lacks_zero and legend.rest is None and not legend.colours_given:
        legend, note = _with_zero(legend)
        notes.append(note)
    return legend, notes


def _read_all(urls: Sequence[str]) -> Iterator[tuple[str, LabelPicture]]:
    """Every page that can be read; the scan will name the others. Remote files are fetched several at a time."""
    at_once = _REMOTE_READS if files.is_remote(urls[0]) else 1
    with ThreadPoolExecutor(at_once) as threads:
        for start in range(0, len(urls), at_once):
            batch = urls[start : start + at_once]
            for url, fetching in [(url, threads.submit(read_bytes, url)) for url in batch]:
                with suppress(UnreadablePhoto):
                    first = label_pictures.read(fetching.result())
                    yield url, first
                    for page in range(2, first.pages + 1, first.pages // _MOST_PAGES + 1):
                        yield url, label_pictures.read(fetching.result(), page)


def _census(pictures: Sequence[str], legend: Legend | None) -> _Census:
    census, black_and_white = _Census(), True
    for url, picture in _read_all(pictures):
        if picture.is_rgb and not picture.greys:
            census.coloured = url
            break
        if (legend is None or len(legend.classes) <= 2) and picture.is_smoothed:
            return _Census({0, 255}, smoothed=True)
        census.values |= set(picture.greys if picture.is_rgb else picture.values.tolist()) - {CLEAR}
        shown = set(picture.colours)
        black_and_white &= shown <= {CLEAR, 0, WHITE} and len(shown) == len(picture.colours)
        if legend and not black_and_white and not census.values <= {0, *UNLABELLED_VALUES}:
            break
        if len(census.values) > legends.MAX_CLASSES + len(UNLABELLED_VALUES):
            break
    if black_and_white and 255 in census.values:  # a picture of one bit stores its white as 1
        census.values.discard(1)
    return census


def _from_values(census: _Census, background: str, example: str) -> tuple[Legend, list[str]]:
    if census.coloured:
        raise UsageError(
            f"{census.coloured} is in colours, and no legend says what they mean; "
            "add a classes.csv with the columns class,r,g,b"
        )
    values = sorted(census.values if census.white else census.values - set(UNLABELLED_VALUES))
    if len(values) > legends.MAX_CLASSES:
        raise UsageError(
            f"label pictures such as {example} hold over {legends.MAX_CLASSES} values; "
            "they must number classes, not objects or grey levels"
        )
    # Painting tools such as ilastik and napari leave 0 wherever there is no stroke.
    only_strokes = (
        "scribble" in "/".join(example.lower().split("/")[-2:])
        and census.values.isdisjoint(UNLABELLED_VALUES)
        and not background
    )
    if only_strokes and values[:1] == [0] and len(values) > 2:
        values = values[1:]
    names = tuple(background if value == 0 and background else str(value) for value in values)
    by_index = tuple((value, place) for place, value in enumerate(values))
    note = (
        "there is no legend, so classes are named by their values; a classes.csv of class,index can name them, "
        "and leave out 0 if that is unlabelled"
    )
    legend = Legend(names, (), by_index, indices_given=True, two_tone=census.smoothed)
    if 0 in census.values and 0 not in values:
        legend = replace(legend, by_index=(*by_index, (0, VOID)))
    return legend, [note]


def _with_zero(legend: Legend) -> tuple[Legend, str]:
    """Where the indices leave 0 out, it is what nobody painted, like the pixels that no shape covers."""
    label, meaning = VOID, "unlabelled; --set background=NAME makes it a class"
    if len(legend.classes) == 1 and BACKGROUND not in legend.classes:
        legend = replace(legend, classes=(*legend.classes, BACKGROUND))
        label, meaning = 1, BACKGROUND
    return replace(
        legend, by_index=(*legend.by_index, (0, label))
    ), f"{legend.source} has no index 0, so 0 is {meaning}"


def _with_rest(legend: Legend, name: str) -> Legend:
    classes = legends.from_names([*legend.classes, name]).classes
    widened = replace(legend, classes=classes)
    return replace(widened, rest=legends.number(widened, name))


def _greys_are_colours(legend: Legend, census: _Census) -> bool:
    if not legend.colours_given:
        return False
    known_colours = {grey_colour(value) for value in census.values} <= dict(legend.by_colour).keys()
    telling = census.values - {0, *UNLABELLED_VALUES}
    indices = dict(legend.by_index).keys()
    if legend.indices_given:
        return known_colours and not (telling or census.values) <= indices
    return known_colours or not (telling and telling <= indices)


def _with_white(legend: Legend, white: int) -> tuple[Legend, list[str]]:
    """In a set of black and white pictures, white is a class, even where the legend does not say which."""
    by_index, notes = dict(legend.by_index), []
    if len(by_index) == 1 and by_index.get(0) == 0 and not legend.colours_given:  # one name: what was painted
        legend = legend if legend.rest is not None else _with_rest(legend, BACKGROUND)
        by_index = {white: 0}
    else:
        black = dict(legend.by_colour).get(0) if legend.colours_given else None
        black = by_index.get(0, legend.rest) if black is None else black
        others = [label for label in range(len(legend.classes)) if label != black]
        if black is None or len(others) != 1:
            advice = f"give its class the index {white} in a classes.csv"
            return legend, [f"the label pictures hold only 0 and {white}, and {white} is unlabelled; {advice}"]
        by_index = {1: others[0]} | by_index | {0: black, white: others[0]}
    notes.append(f"the label pictures hold only 0 and {white}, so {white} is {legend.classes[by_index[white]]}")
    return replace(legend, by_index=tuple(by_index.items()), greys_are_colours=False, colours_given=False), notes
