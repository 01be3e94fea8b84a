"""`extract` and `show`: the features themselves, for users' own analyses."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api.inputs import sources
from matrec_dist.api.models import needs_of
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where
from matrec_dist.data.layouts import existing
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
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
    **options: Any,
) -> dict[str, Any]:
    """Write the photos' descriptors or, with ``model``, its vectors to a Zarr group; returns its attributes."""
    where = Where.taken_from(options)
    photos, ruled_out = sources(paths)
    if model:
        if preset or config or set(options) - {"features", "network", "device"}:
            raise UsageError("--model brings its own settings, so it goes with no others")
        dictionaries = load(model, **options).model.stage(Dictionaries)
        if not dictionaries:
            raise UsageError(f"{model} labels pixels and has no vectors; use predict --probabilities")
        outputs = dictionaries.outputs
    else:
        plan = make_plan("train", preset or (None if config else "sharan2013"), config, options)
        outputs = [Output(branch, _unchanged) for branch in plan.branches]
    names = [output.branch.name for output in outputs]
    done, skipped = [], [item._asdict() for item in ruled_out]
    ends: Counter[str] = Counter()
    with (
        exporting(files.absolute(output)) as export,
        where.runner(photos, needs_of([o.branch for o in outputs])) as runner,
    ):
        if not model:
            export.append({f"{name}/offsets": np.zeros(1, np.int64) for name in names})
        size, ahead = (32, 64) if model else (2, 8)
        results = runner.map_batches("extracting", partial(_extract, outputs), photos, size, ahead)
        for result, photo in zip(results, photos, strict=True):
            if isinstance(result, UnreadablePhoto):
                skipped.append({"path": photo.name, "reason": str(result)})
            else:
                done.append(photo.name)
                for name, found in zip(names, result.vectors, strict=True):
                    ends[name] += len(found)
                    export.append({name: found[None]} if model else _ragged(name, found, ends[name]))
            if skipped and (strict or len(skipped) == len(photos) + len(ruled_out)):
                raise MatrecError(f"{skipped[0]['path']}: {skipped[0]['reason']}")
        settings = {output.branch.name: output.branch.model_dump(mode="json") for output in outputs}
        attributes = {"paths": done, "skipped": skipped, "features": settings}
        export.group.attrs.update(attributes)
    return attributes


def _unchanged(found: Any) -> Any:
    return found


def _extract(outputs: list[Output], batch: list[Any]) -> list[Extracted | UnreadablePhoto]:
    return list(extraction.extract(batch, outputs))


def _ragged(name: str, found: Any, end: int) -> dict[str, np.ndarray]:
    return {f"{name}/{part}": array for part, array in (vars(found) | {"offsets": np.array([end])}).items()}


def show(image: files.Location, output: files.Location, *, mask: files.Location | None = None) -> None:
    """Draw a photo's base image, residual, edges, and sample slices and ribbons, as a PNG."""
    url, target = existing(image), files.absolute(output)
    if not target.lower().endswith(".png") or target == url:
        raise UsageError("give -o a new file whose name ends in .png")
    try:
        photo = Photo(url, str(image), mask=existing(mask) if mask else None).read(USUAL_SIZE)
    except UnreadablePhoto as error:
        raise MatrecError(f"{image}: {error}") from None
    files.write({target: contact_sheet(photo)})
