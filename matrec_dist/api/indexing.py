"""`index`: run a model over a collection."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.api.models import Loaded
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import repairing, working
from matrec_dist.data import dates
from matrec_dist.data.layouts import any_photos
from matrec_dist.errors import UsageError
from matrec_dist.model import saving
from matrec_dist.model.from_names import model_from_names
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Names
from matrec_dist.model.stages.naming import text_branch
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
    if (model and materials) or not (model or materials or old):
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
    if loaded:
        used = loaded.model
    elif old and not materials:
        used = model_of(old, options)
    else:
        used = _from_names(as_list(materials), options)
    if len(used.classes) >= catalogue.OUTSIDE:
        raise UsageError(f"an index holds at most {catalogue.OUTSIDE - 1} materials")
    text = text_branch(used.recipe)
    attributes: dict[str, Any] = {
        "materials": used.classes,
        "analyst": used.stamp,
        "model": f"model-{used.stamp[:12]}.matrec",
        "calibrated": not used.stage(Names),
        "text": None if text is None else used.recipe.branches[text].options,
        "tiles": tiles,
        "date_pattern": date_pattern,
    }
    if runs.has_model(url):
        raise UsageError(f"{output} holds a trained run; give -o a folder of its own")
    runs.claim(url, [catalogue.STORE], force=bool(old))
    own_copy = Loaded(files.join(url, attributes["model"]), used)
    files.write({own_copy.url: saving.pack(used)})
    store = files.join(url, catalogue.STORE)
    with working(where, listing.photos, store, own_copy.needs(), strict=strict, training=False) as work:
        task = own_copy.task(analysis.analyse, tiles)
        new, dataset = repairing(work, partial(building.build, work, url, listing, attributes, task, listed, pattern))
        new.save()
        building.tidy(work, old, new)
    return building.changes(old, new) | {
        "n_photos": len(new),
        "undated": int((new.arrays["taken"] == 0).sum()),
        "unknown": int((new.arrays["label"] == len(new.materials)).sum()),
        "materials": new.materials,
        "calibrated": attributes["calibrated"],
        "skipped": [item._asdict() for item in dataset.skipped],
    }


def model_of(index: Catalogue, options: dict[str, Any]) -> Model:
    """The model that made the index. ``options`` are `load`'s."""
    network = index.attributes["text"] or {}
    if index.attributes["model"]:
        return load(
            files.join(index.url, index.attributes["model"]), **{"network": network.get("network")} | options
        ).model
    # Release 0.1 kept an index's text vectors in its catalogue.
    return _from_names(index.materials, network | {"device": "auto"} | options, index.arrays["prompts"])


def _from_names(materials: Sequence[str], options: dict[str, Any], prompts: np.ndarray | None = None) -> Model:
    plan = make_plan("train", "sharan2013", None, {"features": "deep"} | options)
    return model_from_names(plan.points[0].recipes[0], materials, prompts)


def _refuse_to_forget(old: Catalogue, given: set[str]) -> None:
    left_out = [url for url in old.urls if url not in given]
    if 2 * len(left_out) > len(old) and files.exists(left_out[0]):
        raise UsageError(
            f"this would drop {len(left_out)} photos, such as {left_out[0]}, which still exists; "
            "name the whole collection, or add --force"
        )
