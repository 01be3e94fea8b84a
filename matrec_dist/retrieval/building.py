"""Making an index, or bringing one up to date."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from matrec_dist import files
from matrec_dist.aliases import Json
from matrec_dist.data import dates
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.layouts.listing import columns_of
from matrec_dist.data.photos import READER_VERSION, Photo, Skipped
from matrec_dist.data.reader import Reader
from matrec_dist.data.stacks import with_pages
from matrec_dist.data.tables import clean, column_key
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
    rows: dict[str, dict[str, str]]  #: by URL, the cells of each photo that a list named
    listed_dates: dict[str, int]  #: by URL
    date_pattern: re.Pattern[str] | None

    @staticmethod
    def of(listing: Listing, date_pattern: str | None, day_first: bool | None) -> "Collection":
        """Read the dates, so that a mistake in one is refused before any work."""
        photos = {photo.url: photo for photo in listing.photos}
        rows = {photo.url: row for photo, row in zip(listing.photos, listing.rows, strict=False) if row}
        texts = _cells(rows, "taken") | _cells(rows, "date")
        examples = {text: url for url, text in texts.items()}
        read = dates.read_dates([(f"the date of {url}", text) for text, url in examples.items()], day_first)
        seconds = dict(zip(examples, read, strict=True))
        listed_dates = {url: seconds[text] for url, text in texts.items()}
        pattern = dates.name_pattern(date_pattern) if date_pattern else None
        return Collection(replace(listing, photos=list(photos.values()), rows=[]), rows, listed_dates, pattern)

    def taken(self, url: str, exif: int) -> int:
        """What the user states comes first, then EXIF, then a date such as 20260325 in the file's name."""
        stated = self.listed_dates.get(url, 0)
        if not stated and self.date_pattern:
            stated = dates.from_name(self.date_pattern, url)
        return stated or exif or dates.from_name(dates.IN_NAMES, url.rpartition("/")[2])


def _cells(rows: Mapping[str, dict[str, str]], key: str) -> dict[str, str]:
    """By URL, what is filled in under the column with that `column_key`."""
    names = [name for name in columns_of(rows.values()) if column_key(name) == key]
    return {url: row[name] for name in names for url, row in rows.items() if row.get(name)}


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
    dataset = scan(work, replace(collection.listing, photos=sources), reader, looks=False)
    for note in dataset.reading_notes():
        work.runner.progress.note(note)
    identity = [VERSION, READER_VERSION, attributes["analyst"], attributes["tiles"]]
    columns = {part: files.digest(identity, part) for part in Analysis._fields}
    places, failures = work.fill_together("indexing", list(columns.values()), rows_of(dataset), task)
    analysed = places[columns["label"]].present
    skipped = list(dataset.skipped)
    failed = np.flatnonzero(~analysed)
    for index, key in zip(failed, dataset.keys_of(failed), strict=True):
        photo = dataset.photos[index]
        skipped.append(Skipped(photo.name, photo.problem(failures[key.decode()])))
    if not analysed.any():
        example = f" ({skipped[0].path}: {skipped[0].reason})" if skipped else ""
        raise MatrecError(f"no photo could be read{example}")
    own = places[columns["label"]][analysed]
    photos = list(compress(dataset.photos, analysed))
    arrays = _survey_arrays(dataset, analysed)
    del dataset  # its surveys are the largest thing in memory
    arrays |= _listed_arrays(photos, arrays["taken"], collection)
    kept = ("relevancy", "area", "label", "probabilities")
    values = work.read([columns[part] for part in kept], own, verify=[columns["vector"], columns["map"]])
    arrays |= dict(zip(kept, values, strict=True)) | {"places": own.layout}
    layout = {"columns": columns, "segments": own.segments, "input_columns": columns_of(collection.rows.values())}
    return Catalogue(url, attributes | layout, arrays), skipped


def _survey_arrays(dataset: Dataset, chosen: np.ndarray) -> Arrays:
    """What the catalogue holds of the chosen photos' files."""
    keys = bytes.fromhex(dataset.keys_of(np.flatnonzero(chosen)).tobytes().decode())
    return {
        "keys": np.frombuffer(keys, np.uint8).reshape(-1, 16),
        "taken": dataset.surveys["taken"][chosen],
        "place": dataset.surveys["place"][chosen],
    }


def _listed_arrays(photos: list[Photo], exif_times: np.ndarray, collection: Collection) -> Arrays:
    """What the catalogue holds of the photos' names, and of their rows in a list."""
    urls = [photo.url for photo in photos]
    elements = {url: clean(cell) for url, cell in _cells(collection.rows, "element").items()}
    arrays = {
        "names": packed_texts([photo.name for photo in photos]),
        "urls": packed_texts(urls),
        "elements": packed_texts([elements.get(url, "") for url in urls]),
        "taken": np.fromiter(map(collection.taken, urls, exif_times.tolist()), np.int64),
        "pages": np.array([photo.page for photo in photos], np.int32),
        "times": np.array([np.nan if photo.time is None else photo.time for photo in photos]),
    }
    for number, column in enumerate(columns_of(collection.rows.values())):
        arrays[f"input{number}"] = packed_texts([collection.rows.get(url, {}).get(column, "") for url in urls])
    return arrays


def outline(catalogue: Catalogue) -> Catalogue:
    """As much of an earlier catalogue as `changes` and `remove_unused_segments` need."""
    names = catalogue.arrays.keys() & {"urls", "pages", "keys", "taken"}
    return replace(catalogue, arrays={name: catalogue.arrays[name] for name in names})


def changes(old: Catalogue | None, new: Catalogue) -> dict[str, int]:
    """How many photos an update has ``added``, ``changed`` and ``dropped``."""
    if old is None:
        return {"added": len(new), "changed": 0, "dropped": 0}
    places = {photo: place for place, photo in enumerate(_identities(old))}
    before = np.array([places.get(photo, -1) for photo in _identities(new)])
    stayed = before >= 0
    differs = (old.arrays["keys"][before[stayed]] != new.arrays["keys"][stayed]).any(axis=1)
    kept = int(stayed.sum())
    return {"added": len(new) - kept, "changed": int(differs.sum()), "dropped": len(places) - kept}


def _identities(catalogue: Catalogue) -> Iterator[tuple[str, int]]:
    """Each photo's URL and page."""
    pages = catalogue.arrays.get("pages", np.zeros(len(catalogue), int))
    return zip(catalogue.urls, pages.tolist(), strict=True)


def remove_unused_segments(store: Store, old: Catalogue, new: Catalogue) -> None:
    """Once the new catalogue is in place, remove what only the old one used."""
    for segment in set(old.attributes["segments"]) - set(new.attributes["segments"]):
        if re.fullmatch(r"tables/\w+/\w+\.zip", segment):
            files.remove(store.path(segment))
