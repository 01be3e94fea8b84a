"""What the names of folders and files say about their contents."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SIDES = ("", "train", "val", "test")  # a photo that is given two is held out in the later one
PHOTO_FOLDERS = {"image", "images", "img", "imgs", "photo", "photos"}
MASK_FOLDERS = {"mask", "masks"}
PHOTO_WORDS = PHOTO_FOLDERS | {"jpegimages", "jpeg", "input", "inputs", "raw", "original", "originals", "rgb", "frames"}
_LABEL_BEGINNINGS = "mask|label|annot|segm|scribble|groundtruth"
_SHORT_LABEL_WORDS = "ann|anno|gt|lbl|msk|seg|target|trimap|truth"
_LABEL_WORD = re.compile(rf"({_LABEL_BEGINNINGS}).*|({_SHORT_LABEL_WORDS})s?")
_FILLERS = {"data", "dataset", "set", "dir", "folder", "files", "class", "semantic", "png", "jpg", "tif"}
_GLUED = re.compile(r"(train|val|test)(annot|mask|label|gt|im[ag]|set|data)")  # as in CamVid's trainannot


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The lower-case words and numbers of a name such as ``TrainMasks_2017``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    spaced = _GLUED.sub(r"\1 \2", re.sub(r"ground[ _-]truth", "groundtruth", spaced))
    return tuple(re.findall(r"\d+|[^\W\d_]+", spaced))


def is_label_word(word: str) -> bool:
    """Whether a word is one of the usual ones for label pictures."""
    return bool(_LABEL_WORD.fullmatch(word))


def names_labels(name: str) -> bool:
    """Whether a name has such a word."""
    return any(map(is_label_word, words(name)))


def may_name_labels(text: str) -> bool:
    """A quick test of many names at once: where it fails, none of them `names_labels`."""
    folded = text.casefold()
    return any(word in folded for word in f"{_LABEL_BEGINNINGS}|{_SHORT_LABEL_WORDS}".split("|"))


def names_photos(name: str) -> bool:
    """Whether a name has one of the usual words for photos, and none for labels."""
    return not PHOTO_WORDS.isdisjoint(words(name)) and not names_labels(name)


def could_hold_photos_of(name: str, labels: str) -> bool:
    """Whether a folder says "labels" less than its neighbour does, as ``seg_images`` does beside ``seg_masks``."""
    own, theirs = ({word for word in words(folder) if is_label_word(word)} for folder in (name, labels))
    only_it_says_photos = not PHOTO_FOLDERS.isdisjoint(words(name)) and PHOTO_WORDS.isdisjoint(words(labels))
    return own < theirs or (only_it_says_photos and "mask" not in own and "masks" not in own)


@lru_cache(maxsize=4096)
def subject(name: str) -> str:
    """A name without the words that only say what kind of file it is: ``val_masks`` and ``Valid`` are both ``val``."""
    kept = [word for word in words(name) if word not in PHOTO_WORDS | _FILLERS and not is_label_word(word)]
    return " ".join(SPLITS.get(word, word) for word in kept)


def subjects(folders: Iterable[str]) -> tuple[str, ...]:
    """The `subject` of each folder that has one, and only once where an archive doubled the folder."""
    return tuple(dict.fromkeys(filter(None, map(subject, folders))))


def split_folder(name: str) -> str:
    """The side that a folder such as ``train``, ``val2017`` or ``Test Images`` stands for; empty if it says more."""
    return SPLITS.get(re.sub(r" (19|20)\d\d$", "", subject(name)), "")


def mentioned_side(name: str) -> str:
    """The side that a name such as ``instances_val2017`` mentions; ``train`` for ``trainval``."""
    sides = {SPLITS[word] for word in words(name) if word in SPLITS}
    if "trainval" in words(name) or sides == {"train", "val"}:
        return "train"
    return sides.pop() if len(sides) == 1 else ""


def sibling_splits(siblings: Collection[str]) -> list[str]:
    """The folders, such as ``cracks_train`` and ``cracks_test``, whose names differ only in their sides."""
    by_rest = defaultdict(list)
    for name in filter(mentioned_side, siblings):
        by_rest[tuple(word for word in words(name) if word not in SPLITS)].append(name)
    return [name for alike in by_rest.values() if len(set(map(mentioned_side, alike))) > 1 for name in alike]


def sides_of(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """The side that each path's folders put it on.

    A name that merely mentions a side, such as ``cracks_test``, counts only where training photos and others
    are both named so.
    """
    folders = set(paths)
    plain = {path: next(filter(None, map(split_folder, path)), "") for path in folders}
    loose = {path: plain[path] or next(filter(None, map(mentioned_side, path[::-1])), "") for path in folders}
    chosen = loose if {"train"} < set(loose.values()) - {""} else plain
    return [chosen[path] for path in paths]


def held_out(first: str, second: str) -> str:
    """The side of a photo that is given two."""
    return max(first, second, key=SIDES.index)
