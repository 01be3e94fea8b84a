"""`compare`: paired differences between runs, on the test photos that they share."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from matrec_dist import files, metrics
from matrec_dist.aliases import Json
from matrec_dist.api import runs
from matrec_dist.errors import UsageError
from matrec_dist.report.results import SplitRow


def compare(*run_folders: files.Location) -> list[Json]:
    """Compare runs with the first, photo by photo.

    Only the photos that all the runs tested count, by the last run's labels. One that several splits test is one
    piece of evidence, not several. For segmenters, accuracy is that of the labelled pixels.

    Returns
    -------
    list of dict
        For each run: its ``accuracy`` on the ``n_test`` shared photos; its ``difference`` from the first's, with a
        95% interval from ``low`` to ``high``; and how many photos it ``gained`` and ``lost``.
    """
    if len(run_folders) < 2:
        raise UsageError("compare needs two runs or more")
    if len({runs.earlier_results(files.absolute(run)).get("task") == "pixels" for run in run_folders}) > 1:
        raise UsageError("a segmenter cannot be compared with a model of whole photos")
    rows = paired([read_split_rows(run) for run in run_folders])
    if not rows:
        raise UsageError(
            f"{run_folders[0]} and the others have different splits, with no test photo in common; "
            "train with --from, or on the same photos with the same --seed and split options"
        )
    return [{"run": os.fspath(run)} | row for run, row in zip(run_folders, rows, strict=True)]


def read_split_rows(run: files.Location) -> list[SplitRow]:
    """The rows of a run's ``splits.csv``."""
    rows = []
    for cells in runs.split_rows(run):
        marks = int(cells.get("right") or 0), int(cells.get("total") or 1)
        identity = cells["path"], cells["truth"], int(cells["split"]), cells["side"], cells["hash"]
        rows.append(SplitRow(*identity, cells["label"], *marks))
    return rows


def paired(tables: Sequence[Iterable[SplitRow]]) -> list[Json]:
    """`compare`'s figures for each table; none if they share no test photo."""
    tested = [[row for row in rows if row.side == "test"] for rows in tables]
    divided = set.union(*map(_files_with_regions, tested))
    tests = [_by_photo(rows, divided) for rows in tested]
    shared = sorted(set.intersection(*map(set, tests)))
    if not shared:
        return []
    latest = [tests[-1][photo][0] for photo in shared]
    sizes = np.array([row.total for row in latest])
    rights = []
    for test in tests:
        shares = [_share_right(test[photo], last.truth) for photo, last in zip(shared, latest, strict=True)]
        rights.append(np.array(shares) * sizes)
    return [_against(right, rights[0], sizes) for right in rights]


def _files_with_regions(rows: Sequence[SplitRow]) -> set[str]:
    """The hashes of the files that are tested under several masks, with different labels."""
    label_counts = Counter(file for file, _ in {(row.hash, row.truth) for row in rows})
    return {file for file, count in label_counts.items() if count > 1}


def _by_photo(rows: Sequence[SplitRow], divided: set[str]) -> dict[tuple[str, str], list[SplitRow]]:
    """A photo goes by its file, whose label may have been mended since; a region also by its label."""
    by_photo = defaultdict(list)
    for row in rows:
        by_photo[row.hash, row.truth if row.hash in divided else ""].append(row)
    return by_photo


def _share_right(rows: Sequence[SplitRow], truth: str) -> float:
    return float(np.mean([row.label == truth if row.total == 1 else row.right / row.total for row in rows]))


def _against(right: np.ndarray, first: np.ndarray, sizes: np.ndarray) -> Json:
    difference = metrics.paired_difference(right - first, sizes)
    return {
        "accuracy": float(right.sum() / sizes.sum()),
        "difference": difference.value,
        "low": difference.low,
        "high": difference.high,
        "gained": int((right > first).sum()),
        "lost": int((right < first).sum()),
        "n_test": len(sizes),
    }
