"""What `search`, `train` and `sweep` share: from the options to a RUN's files."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import matrec_dist
from matrec_dist import files
from matrec_dist.api import comparison, runs
from matrec_dist.api.models import needs_of, open_model
from matrec_dist.api.runs import Run
from matrec_dist.api.session import Where, repairing, timings
from matrec_dist.data.annotations import Legend
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing, labelled_photos
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.data.segmentation import annotated_photos, legend_of
from matrec_dist.data.tables import csv_bytes, read_toml
from matrec_dist.errors import DamagedFile, UsageError
from matrec_dist.execution.runner import Runner, each
from matrec_dist.pipeline import training
from matrec_dist.pipeline.model import seen
from matrec_dist.pipeline.previous import Previous
from matrec_dist.pipeline.scan import scan
from matrec_dist.pipeline.segmentation import training as segmentation_training
from matrec_dist.pipeline.work import Work
from matrec_dist.report import classification, pages, results, segmentation
from matrec_dist.settings.layers import Config
from matrec_dist.settings.options import as_list
from matrec_dist.settings.plan import Command, Plan, Point, make_plan
from matrec_dist.settings.schema import Protocol
from matrec_dist.store import model_file


def run_command(
    command: Command,
    data: files.Location,
    output: files.Location,
    *,
    preset: str | None = None,
    config: Config = None,
    store: files.Location | None = None,
    force: bool = False,
    strict: bool = False,
    from_run: files.Location | None = None,
    **settings: Any,
) -> Run:
    began, url = time.perf_counter(), files.absolute(output)
    where = Where.taken_from(settings)
    previous = _previous(from_run, as_list(settings.get("features") or [])) if from_run else None
    if previous and from_run and not (config or preset):
        config = _config_of(previous, from_run)
    plan = make_plan(command, preset, config, settings)
    if previous and (plan.protocol.folds or plan.protocol.splits > 1):
        raise UsageError("--from keeps the earlier run's split, so it goes with neither --splits nor --folds")
    segments = plan.points[0].recipes[0].segments
    if segments and previous:
        raise UsageError("--from continues classifiers only")
    if segments:
        listing = annotated_photos(data, plan.protocol.group_by, plan.protocol.background)
    else:
        listing = labelled_photos(data, plan.protocol.group_by)
    fingerprint = _fingerprint(plan, listing, previous, strict)
    if not force:
        if not (from_run and files.absolute(from_run) == url):
            runs.require_same_settings(url, command, plan.config())
        if run := runs.finished(url, fingerprint):
            where.progress.note("nothing has changed since this run finished")
            return run
    runs.claim(url, force=force)
    with where.work(listing.photos, store, url, strict, needs_of(plan.branches)) as work:
        summary: dict[str, Any] = {"command": command, "data": os.fspath(data), "preset": plan.preset}

        def stages() -> dict[str, bytes]:
            dataset = scan(work, listing, copy=not segments and any(b.size == USUAL_SIZE for b in plan.branches))
            if not force and runs.has_model(url):
                require_same_photos(url, dataset)
            if segments:
                return _segmenter(work, dataset, legend_of(listing), plan, summary)
            return _classifier(work, dataset, plan, previous, summary)

        contents = repairing(work, stages)
        summary |= {"timings": timings(work.runner, began), "fingerprint": fingerprint}
        return runs.save(url, contents, summary, plan.config())


def _classifier(
    work: Work, dataset: Dataset, plan: Plan, previous: Previous | None, summary: dict[str, Any]
) -> dict[str, bytes]:
    """The run's files; its figures are added to ``summary``."""
    outcome = training.train(work, dataset, plan, previous)
    summary |= {"criterion": plan.protocol.criterion} | results.summarise(outcome)
    contents = results.tables(outcome) | {model_file.NAME: outcome.model.pack()}
    if plan.command == "sweep":
        summary["sweep"] = table = results.sweep_table(outcome, [point.values for point in plan.points])
        contents["sweep.csv"] = csv_bytes(list(table[0]), [row.values() for row in table])
    if previous:
        comparison.against_previous(summary, outcome, previous)
    return contents | {"report.html": classification.page(outcome, summary, partial(thumbnails, work.runner))}


def _segmenter(work: Work, dataset: Dataset, legend: Legend, plan: Plan, summary: dict[str, Any]) -> dict[str, bytes]:
    outcome = segmentation_training.train(work, dataset, legend, plan)
    summary |= segmentation.summarise(outcome)
    model, page = outcome.final or outcome.model, segmentation.page(outcome, summary)
    return segmentation.tables(outcome) | {model_file.NAME: model.pack(), "report.html": page}


def thumbnails(runner: Runner, photos: list[Photo]) -> list[Any]:
    return list(runner.map_batches("drawing the report", each(pages.thumbnail), photos, 16))


def require_same_photos(url: str, dataset: Dataset) -> None:
    try:
        trained_on = model_file.read(model_file.locate(url))[1]["training"]["photos"]
    except DamagedFile:
        return
    if 2 * seen(trained_on, dataset.surveys).sum() < len(trained_on):
        raise UsageError(f"{url} holds a model of other photos; give -o another folder, or add --force")


def _fingerprint(plan: Plan, listing: Listing, previous: Previous | None, strict: bool) -> str:
    photos = [(p.url, p.name, p.stamp, p.mask, p.label, p.split, p.group) for p in listing.photos]
    legend = listing.photos[0].truth and repr(legend_of(listing))
    versions = [matrec_dist.__version__, legend, [branch.key for branch in plan.branches]]
    earlier = previous and [previous.predicted, previous.model.description.columns]
    return files.digest(versions, plan.command, plan.config(), photos, listing.skipped, earlier, strict)


def _previous(run: files.Location, features: Sequence[Any]) -> Previous:
    first = [row for row in runs.split_rows(run) if row["split"] == "0"]
    return Previous(
        open_model(model_file.locate(run), features),
        {row["hash"] for row in first if row["side"] == "train"},
        {row["hash"]: row["label"] for row in first if row["side"] == "test"},
    )


def _config_of(previous: Previous, run: files.Location) -> dict[str, Any]:
    """The earlier run's protocol, for one split, and the recipe that it chose."""
    old = read_toml(files.join(files.absolute(run), runs.CONFIG))
    protocol = Protocol(**{key: old[key] for key in old.keys() & set(Protocol.model_fields) - {"splits", "folds"}})
    return Plan("train", old["preset"], protocol, [Point({}, [previous.model.recipe])], {}).config()
