"""Making an index, or bringing one up to date."""

import re
from dataclasses import dataclass, replace

import numpy as np

from matrec_dist import files
from matrec_dist.aliases import Json
from matrec_dist.data import dates
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import READER_VERSION, Skipped
from matrec_dist.data.reader import Reader
from matrec_dist.data.stacks import with_pages
from matrec_dist.data.tables import clean
from matrec_dist.errors import MatrecError
from matrec_dist.pipeline.scan import scan
from matrec_dist.pipeline.work import ComputeAll, Work, rows_of
from matrec_dist.retrieval.analysis import Analysis
from matrec_dist.retrieval.catalogue import Catalogue, packed_texts
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

VERSION = 2  # of the analysis


@dataclass
class Collection:
    """The photos to index, each once, with what the user states about them."""

    listing: Listing
    listed_dates: dict[str, int]  #: by URL
    date_pattern: re.Pattern[str] | None

    @staticmethod
    def of(listing: Listing, date_pattern: str | None, day_first: bool | None) -> "Collection":
        """Read the dates, so that a mistake in one is refused before any work."""
        places = {photo.url: place for place, photo in enumerate(listing.photos)}.values()
        rows = [listing.rows[place] for place in places] if listing.rows else []
        listing = replace(listing, photos=[listing.photos[place] for place in places], rows=rows)
        texts = {url: row.get("date") or row.get("taken") or "" for url, row in listing.cells.items()}
        seconds = dates.read_dates([(f"the date of {url}", text) for url, text in texts.items()], day_first)
        pattern = dates.name_pattern(date_pattern) if date_pattern else None
        return Collection(listing, dict(zip(texts, seconds, strict=True)), pattern)

    def taken(self, url: str, exif: int) -> int:
        """What the user states comes first, then EXIF, then a date such as 20260325 in the file's name."""
        stated = self.listed_dates.get(url, 0)
        if not stated and self.date_pattern:
            stated = dates.from_name(self.date_pattern, url)
        return stated or exif or dates.from_name(dates.IN_NAMES, url.rpartition("/")[2])


def build(
    work: Work, url: str, collection: Collection, attributes: Json, reader: Reader, task: ComputeAll
) -> tuple[Catalogue, list[Skipped]]:
    """Analyse the photos whose content the index lacks. Nothing is committed yet.

    Parameters
    ----------
    work
        The index's store, and the workers.
    url
        The index's folder.
    collection
        All the photos.
    attributes
        What the catalogue says of its model and options.
    reader
        The model's.
    task
        From photos to their `Analysis`.

    Returns
    -------
    Catalogue, list of Skipped
    """
    sources = with_pages(collection.listing.photos, attributes["every"])
    dataset = scan(work, replace(collection.listing, photos=sources, rows=[]), reader, looks=False)
    for note in dataset.reading_notes():
        work.runner.progress.note(note)
    identity = [VERSION, READER_VERSION, attributes["analyst"], attributes["tiles"]]
    columns = {part: files.digest(identity, part) for part in Analysis._fields}
    places, failures = work.fill_together("indexing", list(columns.values()), rows_of(dataset), task)
    dataset = dataset.without_keys(failures)
    if not len(dataset):
        example = f" ({dataset.skipped[0].path}: {dataset.skipped[0].reason})" if dataset.skipped else ""
        raise MatrecError(f"no photo could be read{example}")
    own = places[columns["label"]][places[columns["label"]].present]
    kept = ("relevancy", "area", "label", "probabilities")
    values = work.read([columns[part] for part in kept], own, verify=[columns["vector"], columns["map"]])
    arrays = _photo_arrays(dataset, collection) | dict(zip(kept, values, strict=True))
    arrays["places"] = own.layout
    layout = {"columns": columns, "segments": own.segments, "input_columns": collection.listing.columns}
    return Catalogue(url, attributes | layout, arrays), dataset.skipped


def _photo_arrays(dataset: Dataset, collection: Collection) -> Arrays:
    """What the catalogue holds of the photos themselves, whatever the model."""
    urls = [photo.url for photo in dataset.photos]
    cells = collection.listing.cells
    taken = map(collection.taken, urls, dataset.surveys["taken"].tolist())
    arrays = {
        "names": packed_texts([photo.name for photo in dataset.photos]),
        "urls": packed_texts(urls),
        "elements": packed_texts([clean(cells.get(url, {}).get("element", "")) for url in urls]),
        "keys": np.frombuffer(bytes.fromhex("".join(dataset.keys)), np.uint8).reshape(-1, 16),
        "taken": np.fromiter(taken, np.int64),
        "pages": np.array([photo.page for photo in dataset.photos], np.int32),
        "times": np.array([np.nan if photo.time is None else photo.time for photo in dataset.photos]),
        "place": dataset.surveys["place"],
    }
    listing = collection.listing
    rows = {photo.url: row for photo, row in zip(listing.photos, listing.rows, strict=False)}
    for number, column in enumerate(listing.columns):
        arrays[f"input{number}"] = packed_texts([rows[url].get(column, "") for url in urls])
    return arrays


def changes(old: Catalogue | None, new: Catalogue) -> dict[str, int]:
    """How many photos an update has ``added``, ``changed`` and ``dropped``."""
    before = _contents(old) if old else {}
    after = _contents(new)
    return {
        "added": len(after.keys() - before.keys()),
        "changed": sum(before.get(photo, key) != key for photo, key in after.items()),
        "dropped": len(before.keys() - after.keys()),
    }


def _contents(catalogue: Catalogue) -> dict[tuple[str, int], bytes]:
    """Each photo's hash, by its URL and page."""
    keys = catalogue.arrays["keys"]
    return {(url, catalogue.page(photo)): bytes(keys[photo]) for photo, url in enumerate(catalogue.urls)}


def remove_unused_segments(store: Store, old: Catalogue, new: Catalogue) -> None:
    """Once the new catalogue is in place, remove what only the old one used."""
    for segment in set(old.attributes["segments"]) - set(new.attributes["segments"]):
        if re.fullmatch(r"tables/\w+/\w+\.zip", segment):
            files.remove(store.path(segment))
