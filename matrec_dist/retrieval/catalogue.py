"""An index on disk. Its catalogue is replaced whole, and names the immutable segments that hold the rest."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matrec_dist import files
from matrec_dist.errors import DamagedFile, MatrecError, UsageError, unknown_label
from matrec_dist.settings.names import unknown
from matrec_dist.store import archive
from matrec_dist.store.archive import Arrays, Attributes
from matrec_dist.store.places import Places
from matrec_dist.store.store import Store

FORMAT = 1
NAME, STORE = "catalogue.zip", "store.zarr"
OUTSIDE = 255  # in a map; the number after the last material's is unknown


def packed_texts(texts: Sequence[str]) -> np.ndarray:
    """Texts as an array of bytes, which `Catalogue.texts` reads back."""
    return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)


@dataclass
class Catalogue:
    """Arrays have a row for each photo; ``relevancy`` and ``area`` a column for each material, then unknown."""

    url: str
    attributes: Attributes
    arrays: Arrays

    @staticmethod
    def open(index: files.Location) -> "Catalogue":
        """Read the catalogue of the index in this folder.

        Raises
        ------
        DamagedFile
            If it fails its checks.
        """
        url = files.absolute(index)
        file = files.join(url, NAME)
        if not files.exists(file):
            raise UsageError(f"{index} is not an index; make one with matrec index")
        attributes, arrays = archive.read(file)
        version = attributes.get("matrec_index")
        if not isinstance(version, int):
            raise DamagedFile(file, "it is not an index's catalogue")
        if version > FORMAT:
            raise MatrecError(f"{index} has index format {version}, from a newer matrec; upgrade matrec")
        return Catalogue(url, attributes, arrays)

    def pack(self) -> bytes:
        """The catalogue's file."""
        return archive.pack({**self.attributes, "matrec_index": FORMAT}, self.arrays)

    def __len__(self) -> int:
        return len(self.arrays["taken"])

    @property
    def materials(self) -> list[str]:
        """The names that the index knows."""
        return self.attributes["materials"]

    @property
    def calibrated(self) -> bool:
        """Whether a trained model made the scores, and not the materials' names alone."""
        return self.attributes.get("calibrated", bool(self.attributes["model"]))

    @property
    def labels(self) -> list[str]:
        """What the columns, and the numbers in a map, stand for."""
        return [*self.materials, unknown_label(self.materials)]

    @cached_property
    def names(self) -> list[str]:
        """Each photo's path as the user gave it."""
        return self.texts("names")

    @cached_property
    def urls(self) -> list[str]:
        """Where each photo lies."""
        return self.texts("urls")

    def texts(self, name: str) -> list[str]:
        """A text for each photo: its ``names``, ``urls`` or ``elements``, or its cell ``input<n>`` in a list."""
        return json.loads(self.arrays[name].tobytes())

    def number(self, material: str, where: str = "") -> int:
        """The material's column, by its name in any letter case."""
        alike = [i for i, name in enumerate(self.labels) if name.casefold() == material.casefold()]
        if not alike:
            raise unknown(f"material{where}", material, self.materials)
        return self.labels.index(material) if material in self.labels else alike[0]

    def label(self, photo: int) -> str:
        """The photo's main material."""
        return self.labels[self.arrays["label"][photo]]

    def page(self, photo: int) -> int:
        """From 1, for a page of a stack or a frame of a video; otherwise 0."""
        return int(self.arrays["pages"][photo]) if "pages" in self.arrays else 0

    def time(self, photo: int) -> float | None:
        """In seconds, for a frame of a video."""
        seconds = float(self.arrays["times"][photo]) if "times" in self.arrays else np.nan
        return None if np.isnan(seconds) else seconds

    def stored(self, part: str, photos: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """The photos' ``vector`` or ``map``."""
        places = Places(self.attributes["segments"], self.arrays["places"][photos])
        try:
            return Store(files.join(self.url, STORE)).read_each(self.attributes["columns"][part], places)
        except DamagedFile as error:
            raise MatrecError(f"{error}; run matrec index again to mend it") from None

    def vectors(self, photos: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the photos and their vectors at a time."""
        ordered = photos[np.argsort(self.arrays["places"][photos, 0], kind="stable")]
        for start in range(0, len(ordered), 4096):
            some = ordered[start : start + 4096]
            yield some, np.stack(self.stored("vector", some), dtype=np.float32)
