"""From DATA to its listing: which layout it is in, and so which task."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from matrec_dist import files
from matrec_dist.data import legends
from matrec_dist.data.annotations import Annotation
from matrec_dist.data.layouts import class_folders, coco, foreign, labelme, lists, names, paired, voc, yolo
from matrec_dist.data.layouts.folder import Folder
from matrec_dist.data.layouts.groups import regroup
from matrec_dist.data.layouts.listing import Layout, Listing, TaskName
from matrec_dist.data.layouts.locating import Finder, below, existing
from matrec_dist.data.photos import Photo
from matrec_dist.data.tables import read_table
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

#: Class folders are not among them: they are what is left when none of these claims a folder.
LAYOUTS = (lists.LAYOUT, voc.LAYOUT, paired.LAYOUT, labelme.LAYOUT, coco.LAYOUT, yolo.LAYOUT)
_OF_SHAPES = (labelme.LAYOUT, coco.LAYOUT, yolo.LAYOUT)
_OF_PICTURES = (voc.LAYOUT, paired.LAYOUT)


def read_data_set(
    data: files.Location,
    *,
    group_by: str = "",
    background: str = "",
    pixels: bool | None = None,
    unlabelled: bool = False,
) -> Listing:
    """Read a data set in any layout, without opening its photos.

    Parameters
    ----------
    data : path or URL
        A folder or a CSV list; or, in a folder, the JSON file, ``data.yaml``, legend or single photo to go by.
    group_by : str
        A pattern for the photos' groups, ``none``, or empty for the layout's own.
    background : str
        For pixels, the class of whatever no shape, mask or listed colour covers.
    pixels : bool, optional
        True for a segmenter: a photo's one label then stands for all its pixels. False for a classifier.
        By default the layout decides.
    unlabelled : bool
        Whether to accept photos that have no labels. Their task is None.

    Returns
    -------
    Listing
        With its task: ``label``, ``labels`` or ``pixels``.

    Raises
    ------
    UsageError
        If two layouts claim the folder, or none does.
    """
    url, shown = existing(data), os.fspath(data)
    if _is_list(url):
        listing = lists.read_list(url, shown, labelled=True)
        if listing.task is None and not unlabelled:
            raise UsageError(f"{shown} needs a header row with the columns path, label; or 0 and 1 for each class")
    else:
        listing = _read_folder(*_open(url, shown), background, pixels, unlabelled)
    if not listing.photos:
        why = "".join(f" ({path}: {reason})" for path, reason in listing.skipped[:1])
        raise UsageError(f"no {'photos' if listing.task is None else 'labelled photos'} in {shown}{why}")
    if pixels and listing.task != "pixels":
        _label_every_pixel(listing, shown, background)
    if listing.legend:
        listing.classes = list(listing.legend.classes)
    regroup(listing, group_by)
    _note_spellings(listing)
    return listing


def task_of(data: files.Location) -> TaskName:
    """The task that `read_data_set` gives, without the cost of reading label pictures.

    Returns
    -------
    str
        ``label``, ``labels`` or ``pixels``.
    """
    url = existing(data)
    if _is_list(url):
        return read_data_set(data).task or "label"
    folder, layouts = _open(url, os.fspath(data))
    layout = _layout_of(folder, layouts, None)
    if layout is None:
        raise _no_labels(folder)
    return "pixels" if layout.labels_pixels else layout.read(folder, "").task or "label"


def any_photos(paths: Iterable[files.Location]) -> Listing:
    """Photos to predict: files, lists, and everything below folders, with the masks that those hold.

    Returns
    -------
    Listing
        With a row for each photo, which is empty unless it came from a list.
    """
    whole, finder = Listing(), Finder()
    for path in paths:
        url, shown = existing(path), os.fspath(path)
        if files.is_folder(url):
            part = _photos_in(Folder.walked(url, shown))
        elif url.lower().endswith(lists.SUFFIXES):
            part = lists.read_list(url, shown, labelled=False)
        else:
            part = Listing([Photo(url, shown, finder.locate(url).stamp)])
        if not part.photos and not part.skipped:
            raise UsageError(f"no photos in {shown}")
        whole.photos += part.photos
        whole.skipped += part.skipped
        whole.rows += part.rows or [{} for _ in part.photos]
    return whole


def _photos_in(folder: Folder) -> Listing:
    """Label pictures that a legend explains are neither photos nor masks. Videos come last."""
    stills = {(file.folders, file.stem) for file in folder.pictures} if folder.videos else set()
    # An iPhone saves a moment of video beside each Live Photo.
    videos = [file for file in folder.videos if file.suffix != ".mov" or (file.folders, file.stem) not in stills]
    labels = paired.explained_labels(folder) | voc.label_pictures(folder)
    if labels:
        folder = Folder(folder.url, folder.shown, [file for file in folder.pictures if file not in labels], [])
    listing = class_folders.unlabelled(folder)
    listing.photos += [Photo(file.url, folder.name_of(file), file.stamp) for file in videos]
    return listing


def _is_list(url: str) -> bool:
    name = os.path.basename(url).lower()
    if files.is_folder(url) or not name.endswith(lists.SUFFIXES):
        return False
    return name not in legends.FILES or read_table(url, ["path"]) is not None


def _open(url: str, shown: str) -> tuple[Folder, tuple[Layout, ...]]:
    """DATA's folder, and the layouts that it may be in. A file narrows both."""
    if files.is_folder(url):
        return Folder.walked(url, shown), LAYOUTS
    folder = Folder.walked(files.parent(url), files.parent(shown) or ".")
    name = os.path.basename(url).lower()
    if name in legends.FILES:
        return folder, _OF_PICTURES
    if name.endswith((".yaml", ".yml", ".json")):
        if _lies_beside_the_photos(folder, url):
            folder = Folder.walked(files.parent(folder.url), below(folder.shown, ".."))
        kinds = (".json",) if name.endswith(".json") else (".yaml", ".yml")
        folder.documents = [file for file in folder.documents if file.suffix not in kinds or file.url == url]
        return folder, (labelme.LAYOUT, coco.LAYOUT) if name.endswith(".json") else (yolo.LAYOUT,)
    own = [file for file in folder.pictures if file.url == url]
    if not own:
        documents = [file for file in folder.documents if file.url == url]
        foreign.refuse_documents(replace(folder, documents=documents), set())
        raise UsageError(f"{shown} is neither a folder of photos, a CSV of path,label, nor a file of annotations")
    return _about_one_photo(folder, own[0]), (paired.LAYOUT, labelme.LAYOUT)


def _lies_beside_the_photos(folder: Folder, url: str) -> bool:
    """Whether a file's photos are to be sought one folder up, as they are for COCO's ``annotations``."""
    if any(not names.names_labels("/".join(file.folders)) for file in folder.pictures):
        return False
    documents = [folder.json(file) for file in folder.with_suffix(".json") if file.url == url]
    return not any(isinstance(document, dict) and document.get("imageData") for document in documents)


def _about_one_photo(folder: Folder, photo: File) -> Folder:
    """The photo with the files beside it that are named after it, or for labels."""

    def belongs(file: File) -> bool:
        named_after = file.stem.startswith(photo.stem) and not file.stem[len(photo.stem) :][:1].isdigit()
        return not file.folders and (named_after or not names.subject(file.stem) or file.name.lower() in legends.FILES)

    return Folder(folder.url, folder.shown, [*filter(belongs, folder.pictures)], [*filter(belongs, folder.documents)])


def _read_folder(
    folder: Folder, layouts: tuple[Layout, ...], background: str, pixels: bool | None, unlabelled: bool
) -> Listing:
    layout = _layout_of(folder, layouts, pixels)
    if layout is None:
        if not unlabelled:
            raise _no_labels(folder)
        listing = class_folders.unlabelled(folder)
        listing.notes.append("these photos have no labels; to train, sort them into class folders or list them")
        return listing
    if layout.labels_pixels and pixels is False:
        raise UsageError(f"{folder.shown} labels pixels, not whole photos; it needs a segmenter, such as --preset stf")
    return layout.read(folder, background)


def _layout_of(folder: Folder, layouts: tuple[Layout, ...], pixels: bool | None) -> Layout | None:
    """The one layout that claims the folder; None for photos without labels."""
    if paired.LAYOUT in layouts:
        foreign.refuse_pictures(folder)
    claims, near_misses = {}, []
    for layout in layouts:
        try:
            if evidence := layout.claim(folder):
                claims[layout] = evidence
        except UsageError as error:
            near_misses.append(error)
    if pixels is not None:  # a list may label the photos, and other files their pixels
        claims = {layout: file for layout, file in claims.items() if layout.labels_pixels == pixels} or claims
    classes = class_folders.classes(folder) if layouts == LAYOUTS else set()
    if len(classes) > 1 and claims and all(_yields_to_classes(layout, folder, pixels) for layout in claims):
        return class_folders.LAYOUT
    if len(claims) > 1:
        found = " and ".join(f"{layout.name} ({file})" for layout, file in claims.items())
        raise UsageError(
            f"{folder.shown} holds both {found}; move one away, or give as DATA the file to go by: "
            "the JSON file, data.yaml, the legend or the list"
        )
    if claims:
        return next(iter(claims))
    if near_misses:
        raise near_misses[0]
    if pixels is not False or len(classes) < 2:
        foreign.refuse_documents(folder, classes)
        _refuse_damaged_json(folder, classes, given=len(layouts) < len(LAYOUTS))
    return class_folders.LAYOUT if classes else None


def _yields_to_classes(layout: Layout, folder: Folder, pixels: bool | None) -> bool:
    """Folders of annotated photos are classes for a classifier; and by default, if the shapes bear their names."""
    if pixels is False:
        return layout in _OF_SHAPES or (layout is paired.LAYOUT and class_folders.has_masks(folder))
    if layout not in _OF_SHAPES or pixels:
        return False
    legend = layout.read(folder, "").legend
    return legend is not None and class_folders.classes(folder) <= set(legend.classes)


def _refuse_damaged_json(folder: Folder, classes: set[str], *, given: bool) -> None:
    """A JSON file that cannot be read was probably meant to label the photos, unless class folders do."""
    for file in folder.sample(".json"):
        document = folder.json(file)
        if len(classes) > 1 and not (isinstance(document, UsageError) and foreign.starts_like_coco(file)):
            continue
        if isinstance(document, UsageError):
            raise UsageError(f"{folder.name_of(file)} is not a LabelMe or COCO file that can be read: {document}")
        if given or (isinstance(document, dict) and "annotations" in document):
            raise UsageError(f"{folder.name_of(file)} holds no outlines or boxes, as a LabelMe or COCO file does")


def _no_labels(folder: Folder) -> UsageError:
    if not folder.pictures:
        return UsageError(f"no photos in {folder.shown}")
    advice = "put each class's photos in a folder of its own"
    for file in folder.with_suffix(".csv")[:1]:
        advice += f", or give {folder.name_of(file)} as DATA if it lists them as path,label"
    for file in folder.sample(".json")[:1]:
        advice += f"; {folder.name_of(file)} holds no shapes"
    example = folder.name_of(folder.pictures[0])
    return UsageError(f"no labelled photos in {folder.shown} ({example} is not in a class folder); {advice}")


def _label_every_pixel(listing: Listing, shown: str, background: str) -> None:
    if listing.task == "labels":
        raise UsageError(f"{shown} gives photos several labels, and a segmenter needs to know where each one is")
    classes = sorted({photo.label for photo in listing.photos})
    legend = legends.from_names([*classes, background] if background else classes)
    truth = Annotation(legend, fill=legends.number(legend, background))
    listing.photos = [replace(photo, truth=truth) for photo in listing.photos]
    listing.notes.append("these photos have one label each, which stands for all their pixels, or their mask's")
    listing.task = "pixels"


def _note_spellings(listing: Listing) -> None:
    spellings = defaultdict(list)
    for name in sorted(listing.classes):
        spellings[name.casefold()].append(name)
    for alike in spellings.values():
        if len(alike) > 1:
            listing.notes.append(f"{' and '.join(alike)} differ only in case, and are separate classes")
