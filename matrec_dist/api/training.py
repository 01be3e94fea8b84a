"""What `search`, `train` and `sweep` share: from the options to a RUN's files."""

import os
import time
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter

import matrec_dist
from matrec_dist import files, outputs
from matrec_dist.aliases import Json, Setting
from matrec_dist.api import continuing, runs
from matrec_dist.api.default_preset import default_preset
from matrec_dist.api.models import needs_of
from matrec_dist.api.runs import Run
from matrec_dist.api.session import Where, timings
from matrec_dist.api.workspace import repairing, store_url, working
from matrec_dist.data import duplicates
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing, existing, read_data_set
from matrec_dist.data.photos import USUAL_SIZE
from matrec_dist.data.tables import csv_bytes
from matrec_dist.errors import DamagedFile, UsageError
from matrec_dist.model import saving
from matrec_dist.pipeline import training
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.pipeline.previous import Previous
from matrec_dist.pipeline.scan import scan
from matrec_dist.report.results import sweep_table, training_lines
from matrec_dist.report.run import run_files, run_results
from matrec_dist.settings.layers import Config
from matrec_dist.settings.options import as_list
from matrec_dist.settings.plan import Command, Plan, make_plan
from matrec_dist.store import archive, model_file
from matrec_dist.tasks import TASKS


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
    **settings: Setting,
) -> Run:
    """Plan the run, train it unless it is finished already, and save it. The parameters are those of `train`."""
    began = time.perf_counter()
    url = files.absolute(output)
    where = Where.taken_from(settings)
    names = [*runs.TRAINING_FILES, "sweep.csv"] if command == "sweep" else runs.TRAINING_FILES
    existing(data)  # planning may download a network, so mistakes in the paths are refused first
    outputs.check_folder(output, names, inputs=[data])
    previous = None
    if from_run:
        previous = continuing.read_previous(from_run, as_list(settings.get("features") or []))
        if not (config or preset):
            config = continuing.config_of(previous, from_run)
    if command == "train" and not preset:
        preset = default_preset(data, url, config, settings)
    plan = make_plan(command, preset, config, settings)
    protocol = plan.protocol
    if previous and (protocol.folds or protocol.splits > 1):
        raise UsageError("--from keeps the earlier run's split, so it goes with neither --splits nor --folds")
    listing = read_data_set(data, group_by=protocol.group_by, background=protocol.background, pixels=plan.segments)
    task = TASKS["pixels" if plan.segments else listing.task or "label"]

    fingerprint = _fingerprint(plan, listing, previous, strict)
    finished = None if force else runs.finished(url, fingerprint, len(listing.skipped))
    if finished:
        where.progress.note("nothing has changed since this run finished")
        return finished

    with ExitStack() as stack:
        folder = stack.enter_context(outputs.folder(output, names, inputs=[data], note=where.progress.note))
        continues_itself = from_run and files.absolute(from_run) == url
        if not (force or continues_itself):
            runs.require_same_settings(url, command, plan.config())
        needs = needs_of(plan.branches)
        work = stack.enter_context(working(where, listing.photos, store_url(store, url), needs, strict=strict))

        def scanned() -> Dataset:
            copy = not plan.segments and any(branch.size == USUAL_SIZE for branch in plan.branches)
            dataset = scan(work, listing, training.first_reader(plan, previous), copy=copy)
            if not force and runs.has_model(url):
                _require_same_photos(url, dataset)
            return dataset

        outcome = repairing(work, lambda: training.train(work, task, scanned, plan, previous, training_lines))
        summary: Json = {"command": command, "data": os.fspath(data), "preset": plan.preset}
        summary |= {"criterion": protocol.criterion} | run_results(outcome)
        summary["notes"] += _lost_classes(outcome, listing, previous)
        if from_run:
            continuing.add_comparison(summary, outcome, from_run)
        contents = {}
        if command == "sweep":
            summary["sweep"] = sweep_table(outcome, [point.values for point in plan.points])
            contents["sweep.csv"] = csv_bytes(list(summary["sweep"][0]), [row.values() for row in summary["sweep"]])
        contents |= run_files(work.runner, outcome, summary)

        # With a million photos, each of these takes hundreds of megabytes, so each goes before the next is made.
        model, surveys, split = outcome.saved_model, outcome.examples.dataset.surveys, outcome.tests[0].split
        del outcome
        listing.photos.clear()
        sides = {side: duplicates.fingerprints(surveys, photos) for side, photos in split._asdict().items()}
        model = replace(model, trained_on=duplicates.fingerprints(surveys) if protocol.refit else sides["train"])
        del surveys
        contents[continuing.FINGERPRINTS] = archive.pack({}, model_file.flatten(sides))
        del sides
        contents[model_file.NAME] = saving.pack(model)
        del model
        summary |= {"timings": timings(work.runner, began), "fingerprint": fingerprint}
        return runs.save(folder, contents, summary, plan.config())


def _lost_classes(outcome: Outcome, listing: Listing, previous: Previous | None) -> list[str]:
    """A note that names the classes of the data set, or of the earlier model, that this model lacks."""
    expected = [*listing.classes, *(previous.model.classes if previous else ())]
    lost = [name for name in dict.fromkeys(expected) if name not in outcome.saved_model.classes]
    trained = outcome.examples.targets[outcome.tests[0].split.train]
    if outcome.task.name != "pixels" and not outcome.refitted:
        shown = trained.any(axis=0).nonzero()[0] if trained.ndim > 1 else trained
        lost += [name for number, name in enumerate(outcome.examples.classes) if number not in shown]
    return [f"the model has not learned {', '.join(lost)}: no usable training photo shows it"] if lost else []


def _require_same_photos(url: str, dataset: Dataset) -> None:
    try:
        trained_on = model_file.read(model_file.locate(url)).arrays.get(saving.TRAINING)
    except DamagedFile:
        return
    if trained_on and 2 * duplicates.seen(trained_on, dataset.surveys).sum() < len(trained_on["photos"]):
        raise UsageError(f"{url} holds a model of other photos; give -o another folder, or add --force")


def _fingerprint(plan: Plan, listing: Listing, previous: Previous | None, strict: bool) -> str:
    """A key for all that decides the run, as far as that can be told without opening a photo."""
    photos = []
    for start in range(0, len(listing.photos), 4096):
        some = listing.photos[start : start + 4096]
        texts = ["\0".join(map(attrgetter(name), some)) for name in ("url", "name", "stamp", "label", "split", "group")]
        pages, masks = [photo.page for photo in some], [photo.mask for photo in some]
        photos.append(files.digest(*(text.encode(errors="surrogatepass") for text in texts), pages, masks))
    versions = [matrec_dist.__version__, repr(listing.legend), [branch.key for branch in plan.branches]]
    earlier = previous and [
        sorted(previous.test.hashes),
        previous.model.description.columns,
        repr(previous.model.reader),
    ]
    return files.digest(versions, plan.command, plan.config(), photos, listing.skipped, earlier, strict)
