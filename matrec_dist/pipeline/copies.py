"""Reduced copies of large photos. The scan has to decode each photo, and with these no later stage does."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace

from matrec_dist import files
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import READER_VERSION, USUAL_SIZE, Photo, reduced
from matrec_dist.errors import DamagedFile
from matrec_dist.features.image import Image
from matrec_dist.pipeline.work import Work
from matrec_dist.store import archive
from matrec_dist.store.store import Store

MOST = 10_000  # for one data set: about 6 GB
A_RECORD = 64


@dataclass(frozen=True, slots=True)
class CopiedPhoto(Photo):
    """A photo whose reduced copy is the ``member`` of a ``record`` in the store."""

    record: str = ""
    member: str = ""

    def read(self, size: int | None) -> Image:
        """The very pixels that decoding gives, which is what happens if the copy has gone."""
        if size == USUAL_SIZE:
            with suppress(DamagedFile), archive.opened(self.record) as held:
                mask = f"{self.member}.mask"
                return Image(held[self.member], held[mask] if mask in held.names else None)
        return Photo.read(self, size)

    def preview(self, size: int) -> Image:
        return reduced(self.read(USUAL_SIZE), size)


def _member(key: str) -> str:
    return f"{key}-{READER_VERSION}-{USUAL_SIZE}"


def keep(store: Store, images: Mapping[str, Image]) -> None:
    """``images`` go by their photos' content keys."""
    arrays = {_member(key): image.rgb for key, image in images.items()}
    arrays |= {f"{_member(key)}.mask": image.mask for key, image in images.items() if not image.mask.all()}
    if arrays:
        store.put("copies", files.digest(sorted(arrays)), {}, arrays)


def attach(work: Work, dataset: Dataset) -> Dataset:
    """The same photos, reading their copies where the store has them."""
    records: dict[str, files.Entry] = {}
    for entry in files.entries(work.store.path("copies")):
        with suppress(DamagedFile), archive.opened(entry.url) as held:
            records |= dict.fromkeys(held.names, entry)
    photos, used = list(dataset.photos), set()
    for index, member in enumerate(map(_member, dataset.keys) if records else ()):
        if found := records.get(member):
            own = {field.name: getattr(photos[index], field.name) for field in fields(Photo)}
            photos[index] = CopiedPhoto(**own, record=found.url, member=member)
            used.add(found.name.removesuffix(".zip"))
    work.lease.claim(used)
    return replace(dataset, photos=photos)
