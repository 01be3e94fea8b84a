"""`extract` and `show`: the features themselves, for users' own analyses."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files, outputs
from matrec_dist.aliases import Json, Setting
from matrec_dist.api.inputs import sources
from matrec_dist.api.models import needs_of
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where
from matrec_dist.data.layouts import existing
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.data.sources import Source
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
from matrec_dist.features.image import Descriptors
from matrec_dist.model import extraction
from matrec_dist.model.extraction import Extracted, Output
from matrec_dist.model.stages import Dictionaries
from matrec_dist.report.sheet import contact_sheet
from matrec_dist.settings.layers import Config
from matrec_dist.settings.plan import make_plan
from matrec_dist.store.export import exporting


def extract(
    paths: files.Location | Sequence[files.Location],
    output: files.Location,
    *,
    model: files.Location | None = None,
    preset: str | None = None,
    config: Config = None,
    strict: bool = False,
    **options: Setting,
) -> Json:
    """Write photos' descriptors, or a model's vectors of them, to a Zarr group.

    Parameters
    ----------
    paths
        Photos, folders and CSV lists.
    output
        The group.
    model
        Write this model's vector of each photo, for each of its features.
    preset, config
        Without a model, the features' settings.
    strict
        Stop at a photo that cannot be read.
    **options
        Settings, such as ``features``, or those of `load`; and ``workers``, ``scheduler``, ``cluster``, ``progress``.

    Returns
    -------
    dict
        The group's attributes: ``paths``, ``skipped`` and ``features``; and ``pages``, if a photo is a stack.
    """
    where = Where.taken_from(options)
    photos, ruled_out = sources(paths)
    outputs.check_folder(output, suffix=".zarr")
    wanted, reader = _outputs(model, preset, config, options)
    photos = [photo.read_by(reader) for photo in photos]
    branches = [each.branch for each in wanted]
    names = [branch.name for branch in branches]
    done = []
    skipped = [item._asdict() for item in ruled_out]
    ends = dict.fromkeys(names, 0)
    with exporting(output, names) as export, where.runner(photos, needs_of(branches)) as runner:
        if not model:
            export.append({f"{name}/offsets": np.zeros(1, np.int64) for name in names})
        size, ahead = (32, 64) if model else (2, 8)  # descriptors are large
        results = runner.map_batches("extracting", partial(_extract, wanted), photos, size, ahead)
        for result, photo in zip(results, photos, strict=True):
            if isinstance(result, UnreadablePhoto):
                skipped.append({"path": photo.name, "reason": photo.problem(result)})
            else:
                done.append(photo)
                for name, found in zip(names, result.vectors, strict=True):
                    ends[name] += len(found)
                    export.append({name: found[None]} if model else _ragged(name, found, ends[name]))
            all_skipped = len(skipped) == len(photos) + len(ruled_out)
            if skipped and (strict or all_skipped):
                raise MatrecError(f"{skipped[0]['path']}: {skipped[0]['reason']}")
        settings = {branch.name: branch.model_dump(mode="json") for branch in branches}
        export.attributes = {"paths": [photo.name for photo in done], "skipped": skipped, "features": settings}
        if any(photo.page for photo in done):
            export.attributes["pages"] = [photo.page or None for photo in done]
    return export.attributes


def _outputs(
    model: files.Location | None, preset: str | None, config: Config, options: Json
) -> tuple[list[Output], Reader]:
    """What to compute, and how the photos are read for it."""
    if not model:
        plan = make_plan("train", preset or (None if config else "sharan2013"), config, options)
        reader = DEFAULT_READER.overridden(plan.protocol.bands, plan.protocol.range)
        return [Output(branch, _unchanged) for branch in plan.branches], reader
    if preset or config or set(options) - {"features", "network", "device"}:
        raise UsageError("--model brings its own settings, so it goes with no others")
    loaded = load(model, **options).model
    dictionaries = loaded.stage(Dictionaries)
    if not dictionaries:
        raise UsageError(f"{model} labels pixels and has no vectors; use predict --probabilities")
    return dictionaries.outputs, loaded.reader


def _unchanged(found: Descriptors) -> Any:
    """In place of an encoder, so that the descriptors themselves arrive as the result's ``vectors``."""
    return found


def _extract(wanted: list[Output], batch: list[Source]) -> list[Extracted | UnreadablePhoto]:
    return list(extraction.extract(batch, wanted))


def _ragged(name: str, found: Any, end: int) -> dict[str, np.ndarray]:
    return {
        f"{name}/values": found.values,
        f"{name}/positions": found.positions,
        f"{name}/scales": found.scales,
        f"{name}/offsets": np.array([end]),
    }


def show(image: files.Location, output: files.Location, *, mask: files.Location | None = None) -> None:
    """Draw a photo's base image, residual, edges, and sample slices and ribbons.

    Parameters
    ----------
    image
        The photo.
    output
        The PNG file to write.
    mask
        The photo's mask.
    """
    photo = Photo(existing(image), str(image), mask=existing(mask) if mask else None)
    target = outputs.file(output, ".png", inputs=[image, mask])
    try:
        pixels = photo.read(USUAL_SIZE)
    except UnreadablePhoto as error:
        raise MatrecError(f"{image}: {error}") from None
    files.write({target: contact_sheet(pixels)})
