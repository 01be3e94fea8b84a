"""COCO, as released and as Roboflow, CVAT and Label Studio export it: JSON files of outlines for many photos."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from matrec_dist.aliases import Json
from matrec_dist.data.layouts import drawings, names
from matrec_dist.data.layouts.drawings import Drawing, NamedShape
from matrec_dist.data.layouts.folder import Folder, path_parts
from matrec_dist.data.layouts.listing import Layout, Listing
from matrec_dist.data.photos import Skipped
from matrec_dist.data.shapes import Shape
from matrec_dist.data.walk import File

_BOX = "rectangle"


def claim(folder: Folder) -> str | None:
    """A file of outlines or boxes, rather than captions or panoptic segments."""
    found = (file for file in folder.sample(".json") if _has_regions(folder.json(file)))
    return next(map(folder.name_of, found), None)


def _has_regions(document: object) -> bool:
    items = document.get("annotations") if isinstance(document, dict) else None
    if not isinstance(items, list):
        return False
    return any(
        isinstance(item, dict) and "image_id" in item and item.keys() & {"segmentation", "bbox"} for item in items
    )


def read(folder: Folder, background: str) -> Listing:
    """A photo that several files name, as those of instances, keypoints and stuff do, has all their shapes once."""
    listing, drawn = Listing(), dict[File, Drawing]()
    areas: dict[File, dict[NamedShape, float]] = defaultdict(dict)
    for file in folder.with_suffix(".json"):
        with drawings.skipping_damage(listing, folder.name_of(file), "a COCO file"):
            document = drawings.as_object(folder.json(file))
            if not _has_regions(document):
                continue
            for drawing, own_areas in list(_drawings(folder, file, document, listing)):
                earlier = drawn.setdefault(drawing.photo, drawing)
                if earlier is not drawing:
                    earlier.document = earlier.document._replace(stamp=earlier.document.stamp + file.stamp)
                    earlier.split = names.held_out(earlier.split, drawing.split)
                areas[drawing.photo] |= own_areas
    for photo, drawing in drawn.items():  # large regions are drawn first, so that they hide no small one
        drawing.shapes = sorted(areas[photo], key=areas[photo].__getitem__, reverse=True)
    kinds = Counter(shape.kind for drawing in drawn.values() for _, shape in drawing.shapes)
    drawings.note_boxes(listing, kinds[_BOX])
    return drawings.finish(listing, folder, list(drawn.values()), background)


def _drawings(
    folder: Folder, file: File, document: Json, listing: Listing
) -> Iterator[tuple[Drawing, dict[NamedShape, float]]]:
    """Each photo's drawing, still without shapes; and its shapes with their areas."""
    classes = {str(category["id"]): drawings.class_name(category["name"]) for category in document["categories"]}
    items = defaultdict(list)
    for item in document["annotations"]:
        items[str(item["image_id"])].append(item)
    paths = [image["file_name"] for image in document["images"]]
    if not paths:
        raise ValueError("it lists no images")
    photos = _photos(folder, file, paths)
    if not any(photos):
        reason = f"none of its {len(paths)} photos was found, such as {paths[0]}"
        listing.skipped.append(Skipped(folder.name_of(file), reason))
        return
    for image, photo in zip(document["images"], photos, strict=True):
        if photo is None:
            reason = f"{folder.name_of(file)} names it, but no one photo has that name"
            listing.skipped.append(Skipped(image["file_name"], reason))
            continue
        with drawings.skipping_damage(listing, folder.name_of(photo), f"a part of {folder.name_of(file)}"):
            areas: dict[NamedShape, float] = {}
            for item in items[str(image["id"])]:
                name = classes[str(item["category_id"])]
                areas |= {(name, shape): _area(item) for shape in _shapes(item)}
            size = drawings.image_size(image.get("height"), image.get("width"))
            yield Drawing(photo, file, [], size, _side(file, photo)), areas


def _side(file: File, photo: File) -> str:
    """As the file's name or folder says, unless the photo's own folder does."""
    if any(map(names.split_folder, photo.folders)):
        return ""
    by_name = names.mentioned_side(file.stem) if file.stem != photo.stem else ""
    return by_name or next(filter(None, map(names.split_folder, file.folders)), "")


def _photos(folder: Folder, file: File, paths: list[str]) -> list[File | None]:
    """Subsets may reuse names, so a file's photos are sought in the folder that it lies in or is named for."""
    about = {word for name in (*file.folders, file.stem) for word in names.subject(name).split()}
    side = next(filter(None, map(names.mentioned_side, (file.stem, *file.folders[::-1]))), "")

    def kinship(photo: File) -> tuple[int, int]:
        own = {word for name in photo.folders for word in names.subject(name).split()}
        return len(own & about), -len(own - about)

    found: list[File | None] = []
    for path in paths:
        exact = folder.at(file.folders, path_parts(path))
        candidates = [exact] if exact else folder.index.find(path)
        best = max(map(kinship, candidates), default=None)
        candidates = [photo for photo in candidates if kinship(photo) == best]
        found.append(candidates[0] if len(candidates) == 1 else None)
    # Where the file's own photos are on its side, a namesake on another side is some other photo.
    sides = [next(filter(None, map(names.split_folder, photo.folders)), "") if photo else "" for photo in found]
    if side and side in sides:
        found = [
            photo if own in (side, "") or len(path_parts(path)) > 1 else None
            for photo, own, path in zip(found, sides, paths, strict=True)
        ]
    return found


def _shapes(item: Json) -> list[Shape]:
    outline = item.get("segmentation") or []
    if isinstance(outline, dict):
        counts = outline["counts"]
        runs = counts if isinstance(counts, str) else tuple(map(int, counts))
        return [Shape(0, "runs", drawings.coordinates(outline["size"]), runs)]
    if outline and not isinstance(outline[0], list):  # one polygon, without the list around it
        outline = [outline]
    if any(outline):
        return [Shape(0, "polygon", drawings.coordinates(points)) for points in outline if points]
    if not item.get("bbox"):
        return []
    x, y, width, height = drawings.coordinates(item["bbox"])
    return [Shape(0, _BOX, (x, y, x + max(width - 1, 0), y + max(height - 1, 0)))]


def _area(item: Json) -> float:
    if item.get("area") or not item.get("bbox"):
        return float(item.get("area") or 0)
    return float(item["bbox"][2]) * float(item["bbox"][3])


LAYOUT = Layout("COCO", claim, read)
