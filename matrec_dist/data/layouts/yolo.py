"""YOLO: a text file of polygons or boxes for each photo, and the classes' names in ``data.yaml``."""

import re
from dataclasses import dataclass, field

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.data.layouts import drawings, names
from matrec_dist.data.layouts.drawings import Drawing, NamedShape
from matrec_dist.data.layouts.folder import Folder, path_parts, spread
from matrec_dist.data.layouts.listing import Layout, Listing
from matrec_dist.data.shapes import Shape
from matrec_dist.data.tables import clean, read_text
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

_NAME_FILES = ("classes.txt", "obj.names", "classes.names")
_FIRST_ROW = re.compile(r"\s*\d+(\.0+)?([ \t]+[-\d.e]+){4}")
_LARGEST_YAML = 1_000_000  # characters
_LEEWAY = 0.5  # how far outside 0 to 1 a coordinate may be, before it is taken for pixels


@dataclass
class _Description:
    source: str = ""  #: its file's name
    classes: dict[int, str] = field(default_factory=dict)
    folders: dict[tuple[str, ...], str] = field(default_factory=dict)  #: the side of each folder of photos


def claim(folder: Folder) -> str | None:
    """A photo's text file that starts with a class's number and coordinates, or that ``data.yaml`` leads to."""
    texts = folder.once(_texts)
    names_classes = bool(folder.with_suffix(".yaml", ".yml") or _name_files(folder))
    for photo, text in spread(list(texts.items()), 50):
        if (names_classes or text.folders != photo.folders) and _starts_with_a_row(text):
            return folder.name_of(text)
    description = folder.once(_description)
    if not (folder.pictures and description.folders):
        return None
    if texts:  # reading them names what is wrong with each
        return folder.name_of(next(iter(texts.values())))
    raise UsageError(
        f"{folder.shown} has YOLO's {description.source}, but no photo such as {folder.name_of(folder.pictures[0])} "
        "has a text file of its name, in a labels folder beside images"
    )


def _starts_with_a_row(text: File) -> bool:
    try:
        return bool(_FIRST_ROW.match(read_text(text.url)))
    except UsageError:
        return False


def read(folder: Folder, background: str) -> Listing:
    """Large regions are drawn first, so that they hide no small one. An empty text file is a photo with no objects."""
    listing, drawn, description = Listing(), [], folder.once(_description)
    for photo, text in folder.once(_texts).items():
        with drawings.skipping_damage(listing, folder.name_of(text), "a YOLO file"):
            rows = [row.split() for row in read_text(text.url).splitlines()]
            shapes = [_shape(row, description) for row in rows if row]
            shapes.sort(key=lambda named: -_area(named[1]))
            drawn.append(Drawing(photo, text, shapes, split=_side(photo, description)))
    drawings.note_boxes(listing, sum(shape.kind == "rectangle" for drawing in drawn for _, shape in drawing.shapes))
    if not description.classes:
        listing.notes.append("there is no data.yaml or classes.txt, so classes are named by their numbers")
    return drawings.finish(listing, folder, drawn, background, list(description.classes.values()))


def _texts(folder: Folder) -> dict[File, File]:
    """Each photo's text file: in ``labels`` where the photo is in ``images``, or beside it."""
    by_key = {(names.subjects(file.folders), file.stem): file for file in folder.with_suffix(".txt")}
    found = {}
    for photo in folder.pictures if by_key else ():
        text = by_key.get((names.subjects(photo.folders), photo.stem))
        if text and not any(map(names.names_labels, photo.folders[-1:])):
            found[photo] = text
    return found


def _name_files(folder: Folder) -> list[File]:
    return [file for file in folder.documents if file.name.lower() in _NAME_FILES]


def _description(folder: Folder) -> _Description:
    for file in sorted(folder.sample(".yaml", ".yml"), key=lambda file: (len(file.parts), file.stem != "data")):
        document = _yaml(file)
        if "names" not in document:
            continue
        if "kpt_shape" in document:
            raise UsageError(f"{file.url} describes poses; export polygons, as for YOLO segmentation")
        try:
            return _Description(file.name, _classes(document["names"]), _side_folders(document))
        except (ValueError, TypeError) as error:
            raise UsageError(f"{file.url}: names is a list of the classes, and train a path ({error})") from None
    for file in _name_files(folder):
        lines = [clean(line) for line in read_text(file.url).splitlines()]
        return _Description(file.name, dict(enumerate(filter(None, lines))))
    return _Description()


def _yaml(file: File) -> Json:
    """Every value stays text, so that a class may be called ``no`` or ``007``. Other YAML files give nothing."""
    import yaml

    try:
        text = read_text(file.url)
        if "names" not in text:
            return {}
        if len(text) > _LARGEST_YAML or text.count("[") + text.count("{") > 1000:
            raise UsageError("it is too large or too deeply nested")
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, UsageError) as error:
        if file.stem not in ("data", "dataset"):
            return {}
        raise UsageError(f"{file.url} is not YAML that can be read: {' '.join(str(error).split())}") from None
    return document if isinstance(document, dict) else {}


def _classes(given: object) -> dict[int, str]:
    if not isinstance(given, dict | list):
        raise TypeError("it is a single value")
    numbered = given.items() if isinstance(given, dict) else enumerate(given)
    return dict(sorted((int(number), drawings.class_name(name)) for number, name in numbered))


def _side_folders(document: Json) -> dict[tuple[str, ...], str]:
    """A folder that is named for two sides, as small examples have it, is on neither."""
    folders: dict[tuple[str, ...], str] = {}
    for key, paths in document.items():
        for path in (paths if isinstance(paths, list) else [paths]) if key in names.SPLITS else ():
            if not isinstance(path, str):
                raise TypeError(f"{key} is no path")
            subjects = names.subjects(path_parts(path))
            folders[subjects] = "" if subjects in folders else names.SPLITS[key]
    return folders


def _side(photo: File, description: _Description) -> str:
    """The paths may start anywhere, even on another machine, so only their ends are compared."""
    own = names.subjects(photo.folders)
    for path, side in description.folders.items():
        shared = min(len(path), len(own))
        if shared and path[-shared:] == own[-shared:]:
            return side
    return ""


def _shape(row: list[str], description: _Description) -> NamedShape:
    number, classes = int(float(row[0])), description.classes
    if classes and number not in classes:
        raise ValueError(f"the class {number} has no name in {description.source}")
    points = drawings.coordinates(row[1:] if len(row) % 2 else row[1:-1])  # a prediction ends in its confidence
    if min(points) < -_LEEWAY or max(points) > 1 + _LEEWAY or len(points) < 4:
        raise ValueError("a row is a class's number, then a box or a polygon in fractions of the photo")
    kind = "polygon"
    if len(points) == 4:
        x, y, width, height = points
        kind, points = "rectangle", (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return classes.get(number, str(number)), Shape(0, kind, points, relative=True)


def _area(shape: Shape) -> float:
    x, y = np.reshape(shape.points, (-1, 2)).T
    if shape.kind == "rectangle":
        return float(np.ptp(x) * np.ptp(y))
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


LAYOUT = Layout("YOLO", claim, read)
