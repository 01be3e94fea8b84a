"""`index`: run a model over a collection."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.api.models import needs_of
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where, repairing
from matrec_dist.data import dates
from matrec_dist.data.layouts import any_photos
from matrec_dist.data.tables import clean
from matrec_dist.errors import UsageError
from matrec_dist.retrieval import analysts, building, catalogue
from matrec_dist.retrieval.analysts import Prompted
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
    date_pattern: str | None = None,
    day_first: bool | None = None,
    strict: bool = False,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Index the photos with ``model``, or with an image-text network and the names of ``materials``.

    On an existing index, whatever is left out stays as it was. Other options are `load`'s, and where to run.
    """
    url, where = files.absolute(output), Where.taken_from(options)
    old = Catalogue.open(url) if files.exists(files.join(url, catalogue.NAME)) else None
    before = old.attributes if old else {}
    if old and not (model or materials):
        model, materials = (files.join(url, before["model"]), None) if before["model"] else (None, old.materials)
        options = {"network": (before["text"] or {}).get("network")} | options
    if bool(model) == bool(materials):
        raise UsageError("give either --model or --materials")
    tiles, date_pattern = tiles or before.get("tiles", 3), date_pattern or before.get("date_pattern")
    if not 1 <= tiles <= MOST_TILES:
        raise UsageError(f"--tiles is from 1 to {MOST_TILES}")
    pattern = dates.name_pattern(date_pattern) if date_pattern else None
    listing = any_photos(paths if isinstance(paths, list | tuple) else [paths])  # type: ignore[list-item]
    listing.photos = list({photo.url: photo for photo in listing.photos}.values())
    listed = building.listed_dates(listing, day_first)
    if old and not force:
        _refuse_to_forget(old, {photo.url for photo in listing.photos})
    loaded = load(model, **options) if model else None
    analyst = loaded.model if loaded else prompted(as_list(materials), options)
    if len(analyst.classes) >= catalogue.OUTSIDE:
        raise UsageError(f"an index holds at most {catalogue.OUTSIDE - 1} materials")
    text = analysts.text_branch(analyst)
    attributes: dict[str, Any] = {
        "materials": analyst.classes,
        "analyst": analyst.stamp,
        "model": loaded and f"model-{analyst.stamp[:12]}.matrec",
        "text": text and text.options,
        "tiles": tiles,
        "date_pattern": date_pattern,
    }
    if runs.has_model(url):
        raise UsageError(f"{output} holds a trained run; give -o a folder of its own")
    runs.claim(url, [catalogue.STORE], force=bool(old))
    needs = loaded.needs() if loaded else needs_of([analyst.branch])
    with where.work(listing.photos, files.join(url, catalogue.STORE), url, strict, needs, training=False) as work:
        task = loaded.task(analysts.analyse, tiles) if loaded else partial(analysts.analyse, analyst, tiles)
        new, dataset = repairing(work, partial(building.build, work, url, listing, attributes, task, listed, pattern))
        if loaded:
            files.write({files.join(url, attributes["model"]): loaded.model.pack()})
        else:
            new.arrays["prompts"] = analyst.prompts
        new.save()
        building.tidy(work, old, new)
    return building.changes(old, new) | {
        "n_photos": len(new),
        "undated": int((new.arrays["taken"] == 0).sum()),
        "unknown": int((new.arrays["label"] == len(new.materials)).sum()),
        "materials": new.materials,
        "calibrated": bool(loaded),
        "skipped": [item._asdict() for item in dataset.skipped],
    }


def prompted(materials: Sequence[str], options: dict[str, Any], prompts: np.ndarray | None = None) -> Prompted:
    [branch], names = make_plan("train", "deep", None, options).branches, list(dict.fromkeys(map(clean, materials)))
    if not analysts.reads_text(branch):
        raise UsageError(f"{branch.options['network']} has no text side; --materials needs a SigLIP network")
    if prompts is None:
        prompts = analysts.embed_phrases(branch.options, [*names, *analysts.ALTERNATIVES])
    return Prompted(branch, names, prompts)


def _refuse_to_forget(old: Catalogue, given: set[str]) -> None:
    left_out = [url for url in old.urls if url not in given]
    if 2 * len(left_out) > len(old) and files.exists(left_out[0]):
        raise UsageError(
            f"this would drop {len(left_out)} photos, such as {left_out[0]}, which still exists; "
            "name the whole collection, or add --force"
        )
