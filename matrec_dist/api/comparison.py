"""`compare`: paired differences between runs that were tested on the same photos."""

import os
from typing import Any

import numpy as np

from matrec_dist import files, metrics
from matrec_dist.api import runs
from matrec_dist.errors import UsageError
from matrec_dist.pipeline.previous import Previous
from matrec_dist.pipeline.training import Outcome


def compare(*run_folders: files.Location) -> list[dict[str, Any]]:
    """Each run's ``accuracy``, its ``difference`` from the first's, and that one's 95% interval.

    A photo that several splits test counts as one piece of evidence, not several.
    """
    if len(run_folders) < 2:
        raise UsageError("compare needs two runs or more")
    tests = [
        sorted((r["split"], r["hash"], r["truth"], r["label"]) for r in runs.split_rows(run) if r["side"] == "test")
        for run in run_folders
    ]
    for run, rows in zip(run_folders, tests, strict=True):
        if [row[:3] for row in rows] != [row[:3] for row in tests[0]]:
            raise UsageError(
                f"{run} and {run_folders[0]} have different splits; "
                "train both on the same photos and labels, with the same --seed and split options"
            )
    right = [np.array([truth == label for _, _, truth, label in rows]) for rows in tests]
    hashes = np.array([row[1] for row in tests[0]])
    return [
        {"run": os.fspath(run)} | _paired(correct, right[0], hashes)
        for run, correct in zip(run_folders, right, strict=True)
    ]


def _paired(new: np.ndarray, old: np.ndarray, hashes: np.ndarray) -> dict[str, Any]:
    difference, low, high = metrics.paired_difference(new.astype(float) - old, hashes)
    counts = {"gained": int((new & ~old).sum()), "lost": int((old & ~new).sum()), "n_test": len(new)}
    return {"accuracy": float(new.mean()), "difference": difference, "low": low, "high": high} | counts


def against_previous(summary: dict[str, Any], outcome: Outcome, previous: Previous) -> None:
    """Add to a continued run's results how it did on the earlier run's test photos, by today's labels."""
    (_, test), chances, _ = outcome.tests[0]
    hashes, classes = outcome.dataset.surveys["file"][test].astype(str), np.array(outcome.dataset.classes)
    shared = np.isin(hashes, list(previous.predicted))
    if not shared.any():
        return
    truth = classes[outcome.dataset.labels[test][shared]]
    old = np.array([previous.predicted[key] for key in hashes[shared]]) == truth
    paired = _paired(classes[chances[shared].argmax(axis=1)] == truth, old, hashes[shared])
    summary["previous"] = paired | {"previous_accuracy": float(old.mean())}
    summary["notes"].append(
        f"on the same {len(old)} test photos, the earlier model had {old.mean():.1%} and this one has "
        f"{paired['accuracy']:.1%} (95% interval of the gain: {paired['low']:+.1%} to {paired['high']:+.1%})"
    )
