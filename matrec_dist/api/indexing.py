"""`index`: run a model over a collection."""

import fnmatch
import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from matrec_dist import files, outputs
from matrec_dist.aliases import Json, Setting
from matrec_dist.api import runs
from matrec_dist.api.models import Loaded
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import repairing, working
from matrec_dist.data import video
from matrec_dist.data.layouts import Listing, any_photos
from matrec_dist.data.reader import Reader
from matrec_dist.errors import DamagedFile, MatrecError, UsageError
from matrec_dist.model import saving
from matrec_dist.model.from_names import model_from_names
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Names
from matrec_dist.model.stages.naming import text_branch
from matrec_dist.progress import Progress
from matrec_dist.retrieval import analysis, building, catalogue
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.settings.options import as_list
from matrec_dist.settings.plan import make_plan

MOST_TILES = 8


def index(
    paths: files.Location | Sequence[files.Location],
    output: files.Location,
    *,
    model: files.Location | None = None,
    materials: str | Sequence[str] | None = None,
    tiles: int | None = None,
    every: float | None = None,
    date_pattern: str | None = None,
    day_first: bool | None = None,
    strict: bool = False,
    force: bool = False,
    **options: Setting,
) -> Json:
    """Make an index of photos, or bring one up to date. An existing index remembers the options that are left out.

    Parameters
    ----------
    paths
        The whole collection: photos, videos, folders and CSV lists.
    output
        The index's folder.
    model, materials
        A trained model, or else names for the image-text network.
    tiles
        A classifier also looks at this many tiles each way; 3 by default.
    every
        Seconds between the frames of a video that are indexed; 1 by default, and 0 for all.
    date_pattern
        Dates in paths, such as ``IMG_%d-%m-%Y``.
    day_first
        How to read a date such as 03/04/2026 in a list.
    strict
        Stop at a photo that cannot be read.
    force
        Drop photos from the index though they still exist, or rebuild a damaged catalogue.
    **options
        Those of `load`; and ``workers``, ``scheduler``, ``cluster`` and ``progress``.

    Returns
    -------
    dict
        The counts ``n_photos``, ``added``, ``changed``, ``dropped``, ``undated`` and ``unknown``; ``materials``;
        whether the scores are ``calibrated``; and the ``skipped`` photos.
    """
    where = Where.taken_from(options)
    if model and materials:
        raise UsageError("give either --model or --materials")
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    listing, paths_key = any_photos(named), files.digest(sorted(set(map(files.absolute, named))))
    with outputs.folder(output, [catalogue.NAME, catalogue.STORE], note=where.progress.note) as folder:
        if runs.has_model(folder.url):
            raise UsageError(f"{output} holds a trained run; give -o a folder of its own")
        old = _earlier(folder, force, where.progress)
        if old and not force:
            _refuse_to_forget(old, listing, paths_key)
        before = old.attributes if old else {}
        tiles = tiles or before.get("tiles", 3)
        if not 1 <= tiles <= MOST_TILES:
            raise UsageError(f"--tiles is from 1 to {MOST_TILES}")
        every = before.get("every", video.EVERY) if every is None else every
        video.check_every(every)
        date_pattern = date_pattern or before.get("date_pattern")
        collection = building.Collection.of(listing, date_pattern, day_first)
        listing = collection.listing  # and the first one's memory is free
        used = _model(model, materials, old, folder, options)
        old = building.outline(old) if old else None
        attributes = _attributes(used)
        attributes |= {"tiles": tiles, "every": every, "date_pattern": date_pattern, "paths": paths_key}

        folder.reserve([catalogue.STORE])
        folder.write({attributes["model"]: saving.pack(used)})  # workers read it from here
        own_copy = Loaded(folder.path(attributes["model"]), used)
        store = folder.path(catalogue.STORE)
        with working(where, listing.photos, store, own_copy.needs(), strict=strict, training=False) as work:
            task = own_copy.task(analysis.analyse, tiles)
            build = partial(building.build, work, folder.url, collection, attributes, used.reader, task)
            new, skipped = repairing(work, build)
            folder.write({catalogue.NAME: new.pack()})
            if old:
                building.remove_unused_segments(work.store, old, new)
            folder.remove(set(_model_files(folder)) - {attributes["model"]})
    return building.changes(old, new) | {
        "n_photos": len(new),
        "undated": int((new.arrays["taken"] == 0).sum()),
        "unknown": int((new.arrays["label"] == len(new.materials)).sum()),
        "materials": new.materials,
        "calibrated": new.calibrated,
        "skipped": [item._asdict() for item in skipped],
    }


def _earlier(folder: outputs.Folder, force: bool, progress: Progress) -> Catalogue | None:
    if not files.exists(folder.path(catalogue.NAME)):
        return None
    try:
        return Catalogue.open(folder.url)
    except DamagedFile as error:
        if not force:
            raise MatrecError(f"{error}; add --force to build it again") from None
        progress.note("the catalogue is damaged, and is built again; --tiles and --date-pattern are not remembered")
        return None


def _model_files(folder: outputs.Folder) -> list[str]:
    """The index's copies of models. An interrupted change of model leaves two."""
    return [name for name in fnmatch.filter(folder.names, "model-*.matrec") if files.exists(folder.path(name))]


def _model(
    model: files.Location | None,
    materials: str | Sequence[str] | None,
    old: Catalogue | None,
    folder: outputs.Folder,
    options: Json,
) -> Model:
    """The one that was asked for, or else the one that the index has."""
    if model:
        return load(model, **options).model
    if materials:
        return _from_names(as_list(materials), options)
    if old:
        return model_of(old, options)
    copies = _model_files(folder)
    if len(copies) != 1:
        raise UsageError("give either --model or --materials")
    return load(folder.path(copies[0]), **options).model


def _attributes(model: Model) -> Json:
    """What a catalogue says of its model."""
    if len(model.classes) >= catalogue.OUTSIDE:
        raise UsageError(f"an index holds at most {catalogue.OUTSIDE - 1} materials")
    text = text_branch(model.recipe)
    return {
        "materials": model.classes,
        "analyst": model.stamp,
        "model": f"model-{model.stamp[:12]}.matrec",
        "calibrated": not model.stage(Names),
        "reader": model.reader.model_dump(mode="json"),
        "text": None if text is None else model.recipe.branches[text].options,
    }


def model_of(index: Catalogue, options: Json) -> Model:
    """The model that made the index. ``options`` are `load`'s."""
    network = index.attributes["text"] or {}
    if index.attributes["model"]:
        options = {"network": network.get("network")} | options
        return load(files.join(index.url, index.attributes["model"]), **options).model
    # Release 0.1 kept an index's text vectors in its catalogue.
    return _from_names(index.materials, network | {"device": "auto"} | options, index.arrays["prompts"])


def _from_names(materials: Sequence[str], options: Json, prompts: np.ndarray | None = None) -> Model:
    plan = make_plan("train", "sharan2013", None, {"features": "deep"} | options)
    model = model_from_names(plan.points[0].recipes[0], materials, prompts)
    reader = model.reader if prompts is None else Reader(version=1)
    return model.reading_by(reader.overridden(plan.protocol.bands, plan.protocol.range))


def _refuse_to_forget(old: Catalogue, listing: Listing, paths_key: str) -> None:
    """Leaving out photos that still exist is taken for a slip, unless a few were taken off the same lists."""
    urls = old.texts("urls")  # not kept, since the update needs the memory
    left_out = set(urls) - {photo.url for photo in listing.photos}
    # An index of an earlier release does not say which paths it was made from.
    same_paths = old.attributes["paths"] == paths_key if "paths" in old.attributes else any(listing.rows)
    if same_paths and 2 * sum(url in left_out for url in urls) <= len(old):
        return
    existing = set()
    for folder in set(map(files.parent, left_out)):
        existing |= {entry.url for entry in files.entries(folder) if entry.url in left_out}
    if existing:
        raise UsageError(
            f"this would drop {len(existing)} photos that still exist, such as {min(existing)}; "
            "name the whole collection, or add --force"
        )
