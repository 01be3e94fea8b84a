"""Data sets with a label for each pixel: label pictures, VOC, LabelMe, COCO, or class folders."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from matrec_dist import files
from matrec_dist.data import layouts, legends
from matrec_dist.data.annotations import Annotation, Legend, Shape
from matrec_dist.data.layouts import PHOTO_FOLDERS, SPLITS, Listing
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.tables import clean, read_text
from matrec_dist.data.walk import File, walk
from matrec_dist.errors import UsageError

LABEL_FOLDERS = {"labels", "label", "annotations", "gt", "groundtruth", "segmentationclass", "masks", "mask"}
_LABEL_SUFFIX = re.compile(r"[ _.-](gt|mask|labels?|l|seg)$")
MakePhoto = Callable[[File, Annotation, str], Photo]


def annotated_photos(data: files.Location, group_by: str = "", background: str = "") -> Listing:
    """Every photo has its ``truth``. With ``background``, what no shape or mask covers is that class."""
    listing = with_pixel_labels(data, background)
    if listing is None:
        listing = layouts.labelled_photos(data, group_by)
        legend = legends.from_names(sorted({photo.label for photo in listing.photos}) + [background] * bool(background))
        truth = Annotation(legend, fill=legends.number(legend, background))
        listing.photos = [replace(photo, truth=truth) for photo in listing.photos]
        listing.notes.append("these photos have one label each, which stands for all their pixels, or their mask's")
        return listing
    if not listing.photos:
        raise UsageError(f"no annotated photos in {data}" + "".join(f" ({p}: {why})" for p, why in listing.skipped[:1]))
    layouts.regroup(listing, group_by)
    return listing


def with_pixel_labels(data: files.Location, background: str = "") -> Listing | None:
    """Nothing if the data set is in none of the layouts that label pixels."""
    url, shown = layouts.existing(data), os.fspath(data)
    documents = [url] if url.lower().endswith(".json") else None
    if documents:
        url, shown = files.parent(url), os.path.dirname(shown) or "."
    elif not files.is_folder(url):
        return None
    found = list(walk(url, also=".json"))
    pictures = [file for file in found if not file.url.lower().endswith(".json")]

    def photo(file: File, truth: Annotation, stamp: str) -> Photo:
        split = next((SPLITS[part.lower()] for part in file.parts[:-1] if part.lower() in SPLITS), "")
        name = files.join(shown, os.path.relpath(file.url, url))
        return Photo(file.url, name, file.stamp + stamp, split=split, truth=truth)

    listing = None if documents else _from_pictures(url, pictures, photo)
    jsons = [f for f in found if f.url.lower().endswith(".json") and (not documents or f.url in documents)]
    listing = listing or _from_json(jsons, pictures, photo, background)
    return listing and _split_by_lists(url, listing)


def _from_pictures(url: str, pictures: list[File], photo: MakePhoto) -> Listing | None:
    folders = {part.lower() for file in pictures for part in file.parts[:-1]}
    legend, photo_folders = legends.read_legend(url), PHOTO_FOLDERS | {"jpegimages"}
    if "segmentationclass" in folders:
        legend = legend or legends.voc()
    if not (folders & photo_folders and folders & (LABEL_FOLDERS if legend else LABEL_FOLDERS - layouts.MASK_FOLDERS)):
        return None
    if legend is None:
        raise UsageError(f"{url} needs a classes.csv, with the columns class,r,g,b or class,index")

    def under(names: set[str]) -> Iterator[tuple[tuple[str, ...], File]]:
        for file in pictures:
            parts = [part.casefold() for part in (*file.parts[:-1], file.stem)]
            if names & set(parts[:-1]):
                yield (*(part for part in parts[:-1] if part not in names), parts[-1]), file

    photos, labels, listing = list(under(photo_folders)), defaultdict(list), Listing()
    keys = {key for key, _ in photos}
    for key, file in under(LABEL_FOLDERS):
        labels[key if key in keys else (*key[:-1], _LABEL_SUFFIX.sub("", key[-1]))].append(file)
    for key, file in photos:
        if len(own := labels[key]) == 1:
            listing.photos.append(photo(file, Annotation(legend, own[0].url), own[0].stamp))
        else:
            listing.skipped.append(
                Skipped(photo(file, Annotation(legend), "").name, f"has {len(own) or 'no'} label pictures")
            )
    return listing


def _from_json(jsons: list[File], pictures: list[File], photo: MakePhoto, background: str) -> Listing | None:
    listing, drawn = Listing(), []
    by_name = defaultdict(list)
    for file in pictures:
        by_name[file.parts[-1]].append(file)

    def picture(document: File, path: str) -> File | None:
        """By its path from the annotations if that leads to one, or else by a name that only one has."""
        parts = tuple(clean(path).replace("\\", "/").split("/"))
        exact = os.path.normpath(os.path.join(*document.parts[:-1], *parts, "."))
        named = by_name[parts[-1]]
        for fits in (lambda f: "/".join(f.parts) == exact, lambda f: f.parts[-len(parts) :] == parts, bool):
            if len(matches := list(filter(fits, named))) == 1:
                return matches[0]
        return None

    for file in jsons:
        try:
            document = json.loads(read_text(file.url))
            kind = _labelme if "shapes" in document else _coco if "annotations" in document else None
            for path, size, shapes in kind(document) if kind else ():
                source = picture(file, path)
                if kind is _labelme and not source:
                    twins = [f for f in pictures if f.parts[:-1] == file.parts[:-1] and f.stem == file.stem]
                    source = file if document.get("imageData") else next(iter(twins), None)
                if source:
                    drawn.append((source, size, shapes, file))
                else:
                    listing.skipped.append(Skipped(path, f"{file.url} names it, but no one photo has that name"))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            reason = f"lacks {error}" if isinstance(error, KeyError) else error
            listing.skipped.append(Skipped(file.url, f"not a LabelMe or COCO file that can be read: {reason}"))
    if not drawn and not (listing.skipped and len({f.parts[:-1] for f in pictures}) < 2):
        return None
    names = sorted({name for _, _, shapes, _ in drawn for name, *_ in shapes})
    legend = legends.from_names([background] * bool(background) + names)
    for source, size, shapes, file in drawn:
        numbered = tuple(Shape(legends.number(legend, name), *rest) for name, *rest in shapes)
        made = photo(source, Annotation(legend, None, numbered, size, legends.number(legend, background)), file.stamp)
        words = [SPLITS[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in SPLITS]
        own_file = source.stem == file.stem
        listing.photos.append(made if made.split or own_file or not words else replace(made, split=words[0]))
    annotated = {source.url for source, *_ in drawn} | {source.url.rpartition(".")[0] for source, *_ in drawn}
    if bare := sum(f.url not in annotated and f.url.rpartition(".")[0] not in annotated for f in pictures):
        listing.notes.append(f"{bare} photos have no annotations, and are not used")
    return listing


def _name(label: Any) -> str:
    if label is None or not clean(str(label)):
        raise ValueError("a label is blank")
    return clean(str(label))


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None


def _labelme(document: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    shapes = [
        (
            _name(shape["label"]),
            (shape.get("shape_type") or "polygon").strip().lower(),
            shape["points"],
            shape.get("mask"),
        )
        for shape in document["shapes"]
    ]
    yield (document.get("imagePath") or "", _size(document.get("imageHeight"), document.get("imageWidth")), shapes)


def _coco(document: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    """Large regions are drawn first, so that they hide no small one."""
    names = {str(category["id"]): _name(category["name"]) for category in document["categories"]}
    shapes = defaultdict(list)
    for item in sorted(document["annotations"], key=lambda item: -float(item.get("area") or 0)):
        name, outline = names[str(item["category_id"])], item.get("segmentation") or []
        if isinstance(outline, dict):
            shapes[str(item["image_id"])].append((name, "runs", outline["counts"], outline["size"]))
        else:
            shapes[str(item["image_id"])] += [(name, "polygon", points, None) for points in outline]
    for image in document["images"]:
        yield image["file_name"], _size(image.get("height"), image.get("width")), shapes[str(image["id"])]


def _split_by_lists(url: str, listing: Listing) -> Listing:
    sides: dict[str, str] = {}
    twice = []
    for entry in [*files.entries(url), *files.entries(files.join(url, "ImageSets", "Segmentation"))]:
        stem, suffix = os.path.splitext(entry.name.lower())
        for line in read_text(entry.url).splitlines() if suffix == ".txt" and stem in SPLITS else ():
            name = clean(line).replace("\\", "/").rpartition("/")[2]
            if name and sides.setdefault(name, SPLITS[stem]) != SPLITS[stem]:
                sides[name] = max(sides[name], SPLITS[stem], key=("train", "val", "test").index)
                twice.append(name)
    if twice:
        listing.notes.append(f"{len(twice)} photos are in two split lists, and are held out: {', '.join(twice[:20])}")
    photos, listing.photos = listing.photos, []
    stems = {os.path.splitext(name)[0]: side for name, side in sides.items()}
    for photo in photos:
        name = clean(os.path.basename(photo.url))
        stem = os.path.splitext(name)[0]
        side = photo.split or sides.get(name) or sides.get(stem) or stems.get(stem, "")
        if sides and not side:
            listing.skipped.append(Skipped(photo.name, "in none of the split lists"))
        else:
            listing.photos.append(replace(photo, split=side))
    return listing


def legend_of(listing: Listing) -> Legend:
    truth = listing.photos[0].truth
    assert truth
    return truth.legend
