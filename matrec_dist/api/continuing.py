"""``--from``: what a run keeps so that a later one can continue it."""

from collections.abc import Sequence
from contextlib import suppress

from matrec_dist import files
from matrec_dist.aliases import Json
from matrec_dist.api import comparison, runs
from matrec_dist.data.tables import read_toml
from matrec_dist.errors import DamagedFile, UsageError
from matrec_dist.model.saving import open_model
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.pipeline.previous import Previous, Side
from matrec_dist.report import results
from matrec_dist.settings.options import validated
from matrec_dist.settings.plan import Plan, Point
from matrec_dist.settings.schema import Protocol
from matrec_dist.store import archive, model_file

#: Both sides of the first split, in a form that still knows a photo after it has been edited.
FINGERPRINTS = "fingerprints.zip"


def read_previous(run: files.Location, features: Sequence[object]) -> Previous:
    """The run's model and first split. ``features`` are the caller's own functions."""
    rows = [row for row in comparison.read_split_rows(run) if row.split == 0]
    sides = {}
    with suppress(DamagedFile):  # runs of release 0.1 have none
        sides = model_file.unflatten(archive.read(files.join(files.absolute(run), FINGERPRINTS))[1])

    def side(name: str) -> Side:
        own = [row for row in rows if row.side == name]
        return Side({row.hash for row in own}, {row.path for row in own}, sides.get(name, {}))

    return Previous(open_model(model_file.locate(run), features), side("train"), side("test"))


def config_of(previous: Previous, run: files.Location) -> Json:
    """The earlier run's protocol, for one split, and the recipe that it chose."""
    url = files.join(files.absolute(run), runs.CONFIG)
    old = read_toml(url)
    if not isinstance(old.get("preset"), str):
        raise UsageError(f"{url} has lost the earlier run's settings; give --preset or --config beside --from")
    kept = {key: value for key, value in old.items() if key in Protocol.model_fields and key not in ("splits", "folds")}
    protocol = validated(Protocol, kept, f"{url}: ")
    return Plan("train", old["preset"], protocol, [Point({}, [previous.model.recipe])], {}).config()


def add_comparison(summary: Json, outcome: Outcome, run: files.Location) -> None:
    """Add to a continued run's results how it and the earlier one did on the test photos that they share."""
    earlier = [row for row in comparison.read_split_rows(run) if row.split == 0]
    figures = comparison.paired([earlier, results.tested_rows(outcome)])
    if not figures:
        return
    old, new = figures
    summary["previous"] = new | {"previous_accuracy": old["accuracy"]}
    summary["notes"].append(
        f"on the same {new['n_test']} test photos, the earlier model had {old['accuracy']:.1%} and this one has "
        f"{new['accuracy']:.1%} (95% interval of the gain: {new['low']:+.1%} to {new['high']:+.1%})"
    )
