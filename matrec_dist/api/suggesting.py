"""`suggest`: which photos to label next."""

from dataclasses import dataclass, replace

import numpy as np

from matrec_dist import files, outputs
from matrec_dist.aliases import Setting
from matrec_dist.api import heaps
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import store_url
from matrec_dist.data.layouts import SEPARATOR
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.tables import csv_bytes
from matrec_dist.errors import UsageError
from matrec_dist.labelling import selection
from matrec_dist.labelling.assessment import assess
from matrec_dist.labelling.labels import class_name
from matrec_dist.labelling.lists import identity, labelled_in, labels_of, read_heap
from matrec_dist.outputs import guards
from matrec_dist.settings.layers import Config

MOST = 2000  # suggestions at once


@dataclass(frozen=True)
class Suggestion:
    """One photo to look at."""

    path: str
    label: str  #: the likely one, several being joined with ``;``; empty while there is nothing to go by
    reason: str  #: ``representative``, ``unsure``, ``likely wrong`` or ``stranger``
    page: int = 0  #: of a stack, from 1
    mask: str = ""


@dataclass(frozen=True)
class Suggestions:
    """What `suggest` returns."""

    rows: list[Suggestion]
    skipped: list[Skipped]
    store: str  #: where the vectors are

    def csv(self) -> bytes:
        """The rows as a list that `train` reads. It has ``page`` and ``mask`` columns only if a photo needs them."""
        columns = ["path", "label", "reason"]
        columns += [name for name in ("page", "mask") if any(getattr(row, name) for row in self.rows)]
        return csv_bytes(columns, ([getattr(row, name) or "" for name in columns] for row in self.rows))


def suggest(
    paths: heaps.Paths,
    output: files.Location | None = None,
    *,
    labels: files.Location | None = None,
    classes: heaps.Classes = (),
    top: int = 24,
    preset: str | None = None,
    config: Config = None,
    store: files.Location | None = None,
    strict: bool = False,
    **settings: Setting,
) -> Suggestions:
    """List the photos to label next, each with its likely label.

    Parameters
    ----------
    paths
        Photos, folders and lists.
    output
        A CSV file to write. An earlier one is replaced only if nobody has edited it.
    labels
        The labels so far: a CSV of ``path,label``, a folder that `label` wrote, or class folders.
    classes
        Names of classes. With an image-text network they give suggestions before there are labels.
    top
        How many photos to list.
    store
        Where the vectors go. By default ``store.zarr`` beside ``output``, or else ``runs/store.zarr``.
    preset, config, strict, **settings
        As for `train`, with ``workers``, ``scheduler``, ``cluster`` and ``progress``.

    Returns
    -------
    Suggestions
        Representatives of clusters first, then the least sure, then likely wrong labels and strangers.
    """
    if not 1 <= top <= MOST:
        raise UsageError(f"--top must lie between 1 and {MOST}")
    where, paths = Where.taken_from(settings), heaps.path_list(paths)
    store = (
        store_url(store, files.absolute(output))
        if output
        else files.absolute(store or ("store.zarr" if files.is_folder("store.zarr") else "runs/store.zarr"))
    )
    url = _output_url(output, store, [*paths, labels]) if output else None
    listing = read_heap(paths)
    heaps.refuse_skipped(listing.skipped, len(listing.photos), strict=strict)
    photos = _in_random_order(listing.photos, labelled_in(labels) if labels else [])
    names = sorted({name for photo in photos for name in labels_of(photo)})
    for name in heaps.class_list(classes):
        names = list(dict.fromkeys([*names, class_name(name, names)]))

    gatherer = heaps.gatherer_for(photos, heaps.plan_for(preset, config, settings))
    for _ in heaps.gathering(gatherer, where, store, strict=strict):
        pass
    heap = gatherer.heap()
    examined = [photos[id] for id in heap.ids]
    assessment = assess(heap, [labels_of(photo) for photo in examined], names)
    open_rows = np.setdiff1d(np.arange(len(heap)), assessment.labelled)

    rows = []
    for row, reason in selection.choose_with_doubts(heap, assessment, open_rows, top).items():
        photo, likely = examined[row], SEPARATOR.join(assessment.labels_for(row))
        rows.append(Suggestion(photo.name, likely, reason.value, photo.page, photo.mask or ""))
    found = Suggestions(rows, [*listing.skipped, *gatherer.unreadable.values()], store)
    if url:
        files.write({_receipt(store, found.csv()): b"", url: found.csv()})
    return found


def _in_random_order(photos: list[Photo], labelled: list[Photo]) -> list[Photo]:
    """The heap with these labels, and with the labelled photos that it lacks. The order is the same every time."""
    found = {identity(photo): photo for photo in photos}
    for photo in labelled:
        found[identity(photo)] = replace(found.get(identity(photo), photo), label=photo.label)
    return [found[key] for key in sorted(found, key=files.digest)]


def _receipt(store: str, content: bytes) -> str:
    """An empty file, which says that `suggest` wrote just this content."""
    return files.join(store, "suggested", files.digest(content))


def _output_url(output: files.Location, store: str, inputs: list[files.Location | None]) -> str:
    """People correct the labels in this very file, so its header cannot show that it is still matrec's."""
    url = files.absolute(output)
    if files.exists(url) and not files.is_folder(url) and url.lower().endswith(".csv"):
        guards.refuse_inputs([url], inputs)
        content = files.read(url)
        if files.exists(_receipt(store, content)):
            return url
        if content.startswith(b"path,label,reason"):
            raise UsageError(f"{output} may hold labels that you have corrected; give -o a new name")
    return outputs.file(output, ".csv", inputs=inputs)
