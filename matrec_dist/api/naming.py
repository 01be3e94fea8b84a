"""``train --classes``: a run whose model comes from class names alone."""

from collections.abc import Sequence

from matrec_dist import files, outputs
from matrec_dist.aliases import Json, Setting
from matrec_dist.api import runs
from matrec_dist.errors import UsageError
from matrec_dist.model import saving
from matrec_dist.model.from_names import model_from_names
from matrec_dist.progress import Progress
from matrec_dist.report import pages
from matrec_dist.settings.options import as_list
from matrec_dist.settings.plan import make_plan
from matrec_dist.store import model_file

UNTESTED = (
    "this model has seen no photo, so it is untested and its probabilities are uncalibrated; "
    "matrec evaluate tests it, and a few labelled photos of each class improve it"
)
NETWORK_OPTIONS = {"network", "device", "precision", "side", "size"}


def train_from_names(
    classes: str | Sequence[str],
    output: files.Location,
    *,
    force: bool = False,
    progress: Progress | None = None,
    **options: Setting,
) -> runs.Run:
    """Write a run for the names. ``options`` may be those of the network; the rest are as for `train`."""
    options |= options.pop("settings", {})
    if options.get("preset") == "deep":
        del options["preset"]
    unused = sorted(set(options) - NETWORK_OPTIONS)
    if unused:
        raise UsageError(f"--classes makes a model without photos, so {unused[0]} has no effect on it")
    names = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else as_list(classes)
    if len(set(filter(None, names))) < 2:
        raise UsageError("--classes needs two names or more, with commas between them")
    outputs.check_folder(output, runs.TRAINING_FILES)
    plan = make_plan("train", "deep", None, options | {"texture": False})
    model = model_from_names(plan.points[0].recipes[0], names)
    results: Json = {
        "command": "train",
        "task": "label",
        "preset": plan.preset,
        "classes": model.classes,
        "features": model.recipe.features,
        "classifier": "names",
        **dict.fromkeys(("accuracy", "mean_class_accuracy", "accuracy_std")),
        **{"n_train": 0, "n_test": 0, "refit": False, "skipped": [], "splits": [], "notes": [UNTESTED]},
    }
    with outputs.folder(output, runs.TRAINING_FILES, note=(progress or Progress()).note) as folder:
        url = files.absolute(output)
        if runs.has_model(url) and not force:
            if runs.earlier_results(url).get("classes") != model.classes:
                raise UsageError(f"{output} holds another model; give -o another folder, or add --force")
            runs.require_same_settings(url, "train", plan.config())
        contents = {model_file.NAME: saving.pack(model), "report.html": pages.render("names.html", results=results)}
        return runs.save(folder, contents, results, plan.config())
