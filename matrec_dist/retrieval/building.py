"""Making an index, or bringing one up to date."""

import re
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.data import dates
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import READER_VERSION
from matrec_dist.data.tables import clean
from matrec_dist.errors import MatrecError
from matrec_dist.pipeline.scan import scan
from matrec_dist.pipeline.work import ComputeAll, Work, rows_of
from matrec_dist.retrieval.analysis import Analysis
from matrec_dist.retrieval.catalogue import Catalogue, packed_texts

VERSION = 2  # of the analysis


def listed_dates(listing: Listing, day_first: bool | None) -> dict[str, int]:
    cells = {url: row.get("date") or row.get("taken") or "" for url, row in listing.cells.items()}
    read = dates.read_dates(((f"the date of {url}", text) for url, text in cells.items()), day_first)
    return dict(zip(cells, read, strict=True))


def _taken(dataset: Dataset, listed: dict[str, int], pattern: re.Pattern[str] | None) -> np.ndarray:
    """What the user states comes first, then EXIF, then a date such as 20260325 in the file's name."""
    return np.array(
        [
            listed.get(photo.url)
            or (pattern and dates.from_name(pattern, photo.url))
            or exif
            or dates.from_name(dates.IN_NAMES, photo.url.rpartition("/")[2])
            for photo, exif in zip(dataset.photos, dataset.surveys["taken"].tolist(), strict=True)
        ],
        np.int64,
    )


def build(
    work: Work,
    url: str,
    listing: Listing,
    attributes: dict[str, Any],
    task: ComputeAll,
    listed: dict[str, int],
    pattern: re.Pattern[str] | None,
) -> tuple[Catalogue, Dataset]:
    """Only photos whose content the index lacks are analysed. Nothing is committed yet."""
    dataset = scan(work, listing)
    identity = [VERSION, READER_VERSION, attributes["analyst"], attributes["tiles"]]
    columns = {part: files.digest(identity, part) for part in Analysis._fields}
    places, failures = work.fill_together("indexing", list(columns.values()), rows_of(dataset), task)
    dataset = dataset.without_keys(failures)
    if not len(dataset):
        raise MatrecError("no photo could be read" + "".join(f" ({p}: {why})" for p, why in dataset.skipped[:1]))
    own = [places[columns["label"]][key] for key in dataset.keys]
    segments: dict[str, int] = {}
    for part in ("vector", "map"):
        work.store.verify(columns[part], own)
    arrays = {
        "names": packed_texts([photo.name for photo in dataset.photos]),
        "urls": packed_texts([photo.url for photo in dataset.photos]),
        "elements": packed_texts([clean(listing.cells.get(p.url, {}).get("element", "")) for p in dataset.photos]),
        "keys": np.frombuffer(bytes.fromhex("".join(dataset.keys)), np.uint8).reshape(-1, 16),
        "taken": _taken(dataset, listed, pattern),
        **{part: work.store.read(columns[part], own) for part in ("relevancy", "area", "label", "probabilities")},
        "places": np.array([(segments.setdefault(name, len(segments)), row) for name, row in own], np.int32),
    }
    return Catalogue(url, attributes | {"columns": columns, "segments": list(segments)}, arrays), dataset


def changes(old: Catalogue | None, new: Catalogue) -> dict[str, int]:
    before, after = (dict(zip(c.urls, map(bytes, c.arrays["keys"]), strict=True)) if c else {} for c in (old, new))
    return {
        "added": len(after.keys() - before.keys()),
        "changed": sum(before.get(url, key) != key for url, key in after.items()),
        "dropped": len(before.keys() - after.keys()),
    }


def tidy(work: Work, old: Catalogue | None, new: Catalogue) -> None:
    """Once the new catalogue is in place, remove what only the old one used."""
    if old:
        for segment in set(old.attributes["segments"]) - set(new.attributes["segments"]):
            if re.fullmatch(r"tables/\w+/\w+\.zip", segment):
                files.remove(work.store.path(segment))
        if (name := old.attributes["model"]) and name != new.attributes["model"]:
            files.remove(files.join(old.url, name.rpartition("/")[2]))
