"""`evaluate`: a saved model on other labelled photos."""

import os
import time

from matrec_dist import files, outputs
from matrec_dist.aliases import Setting
from matrec_dist.api import runs
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where, timings
from matrec_dist.data.layouts import read_data_set
from matrec_dist.errors import UsageError
from matrec_dist.pipeline import evaluation
from matrec_dist.report import pages
from matrec_dist.report.run import run_files, run_results
from matrec_dist.tasks import TASKS


def evaluate(
    model: files.Location,
    data: files.Location,
    output: files.Location,
    *,
    strict: bool = False,
    background: str = "",
    **options: Setting,
) -> runs.Run:
    """Test a model on other labelled photos, leaving out those that it was trained on.

    Parameters
    ----------
    model
        Its file, or its RUN.
    data
        A data set. If it gives a split, only its test side is used.
    output
        The folder for the results and the report.
    strict
        Stop at a photo that cannot be used.
    background
        For a segmenter, the class of whatever no shape covers.
    **options
        Those of `load`; and ``workers``, ``scheduler``, ``cluster`` and ``progress``.

    Returns
    -------
    Run
    """
    began = time.perf_counter()
    where = Where.taken_from(options)
    loaded = load(model, **options)
    task = TASKS[loaded.model.description.task]
    listing = read_data_set(data, group_by="none", background=background, pixels=task.name == "pixels")
    if listing.task == "labels" and task.name == "label":
        raise UsageError(f"{data} gives photos several labels, and the model gives each one; train on it instead")
    with (
        outputs.folder(output, runs.EVALUATION_FILES, inputs=[data], note=where.progress.note) as folder,
        where.runner(listing.photos, loaded.needs()) as runner,
    ):
        if runs.has_model(folder.url):
            raise UsageError(f"{output} holds a trained run, whose results this would replace; give -o another folder")
        outcome, n_seen, drawn = evaluation.evaluate(
            runner, task, loaded.model, loaded.task, listing, strict, pages.thumbnail_of
        )
        summary = {"command": "evaluate", "data": os.fspath(data), "n_seen": n_seen} | run_results(outcome)
        contents = run_files(runner, outcome, summary, drawn)
        return runs.save(folder, contents, summary | {"timings": timings(runner, began)}, None)
