"""LabelMe: a JSON file of shapes for each photo, which may hold the photo itself."""

from matrec_dist.aliases import Json
from matrec_dist.data.layouts import drawings, names
from matrec_dist.data.layouts.drawings import Drawing, NamedShape
from matrec_dist.data.layouts.folder import Folder, path_parts
from matrec_dist.data.layouts.listing import Layout, Listing
from matrec_dist.data.photos import Skipped
from matrec_dist.data.shapes import Shape
from matrec_dist.data.walk import File


def claim(folder: Folder) -> str | None:
    """A file with shapes. One with only flags labels no pixels."""
    for file in folder.sample(".json"):
        document = folder.json(file)
        if isinstance(document, dict) and document.get("shapes"):
            return folder.name_of(file)
    return None


def read(folder: Folder, background: str) -> Listing:
    """Later shapes cover earlier ones."""
    listing, drawn = Listing(), dict[File, Drawing]()
    for file in folder.with_suffix(".json"):
        with drawings.skipping_damage(listing, folder.name_of(file), "a LabelMe file"):
            document = drawings.as_object(folder.json(file))
            if "shapes" not in document:
                continue
            shapes = [_shape(shape) for shape in document["shapes"]]
            size = drawings.image_size(document.get("imageHeight"), document.get("imageWidth"))
            photo = _photo(folder, file, document)
            if photo is None:
                reason = f"no one photo has the name that it gives, {document.get('imagePath')}"
                listing.skipped.append(Skipped(folder.name_of(file), reason))
            elif photo in drawn:
                reason = f"another file already labels its photo, {folder.name_of(photo)}"
                listing.skipped.append(Skipped(folder.name_of(file), reason))
            else:
                drawn[photo] = Drawing(photo, file, shapes, size)
    return drawings.finish(listing, folder, list(drawn.values()), background)


def _shape(shape: Json) -> NamedShape:
    kind = (shape.get("shape_type") or "polygon").strip().lower()
    mask = shape["mask"].strip() if kind == "mask" else ""
    return drawings.class_name(shape["label"]), Shape(0, kind, drawings.coordinates(shape["points"]), mask)


def _photo(folder: Folder, file: File, document: Json) -> File | None:
    """The photo beside the file and of its name, since renaming both leaves the stated path stale; else that path."""
    stated = path_parts(document.get("imagePath") or "")
    twins = [photo for photo in folder.index.find("/".join((*file.folders, file.stem))) if photo.stem == file.stem]
    beside = [photo for photo in twins if photo.folders == file.folders]
    if beside:
        return next((photo for photo in beside if stated[-1:] == (photo.name,)), beside[0])
    if photo := folder.at(file.folders, stated):
        return photo
    found = folder.index.find("/".join(stated))
    if len(found) > 1:
        found = [photo for photo in found if names.subjects(photo.folders) == names.subjects(file.folders)]
    # A photo with a file of its own is not this one's, though they were both once called 1.jpg.
    found = [photo for photo in found if not folder.at(photo.folders, (f"{photo.stem}.json",))]
    if len(found) == 1:
        return found[0]
    return file if document.get("imageData") else None


LAYOUT = Layout("LabelMe", claim, read)
