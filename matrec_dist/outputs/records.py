"""A folder's record of the files that matrec wrote into it."""

import csv
import io
import json
import re
from contextlib import suppress

from matrec_dist import files

NAME = ".matrec-files"
OUTPUT_MARK = ".matrec-output"  # of a folder that matrec made, which is not searched for photos
SHARED_MARK = ".matrec-shared"  # of one that also holds the user's files, and so is still searched

#: For each file's path below the folder, the URL of the photo that it was made from, or nothing.
Record = dict[str, str]


def read(folder: str) -> Record:
    """The folder's record or, if it has none that can be read, what its contents show."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        record = dict(json.loads(files.read(files.join(folder, NAME)))["files"])
        return {name: source for name, source in record.items() if ".." not in name.split("/")}
    names = {entry.name for entry in files.entries(folder)}
    return _run_files(folder, names) | _index_files(names) | _segmented_files(folder, names) | _job_files(folder, names)


def write(folder: str, record: Record) -> None:
    """Save the record, and mark the folder for those who look for photos."""
    own = {name.partition("/")[0] for name in record} | {"store.zarr"}
    names = {entry.name for entry in files.entries(folder)}
    alone = all(name in own or name.startswith(".") for name in names)
    mark = OUTPUT_MARK if OUTPUT_MARK in names or alone else SHARED_MARK
    files.write({files.join(folder, NAME): json.dumps({"files": record}).encode(), files.join(folder, mark): b""})


def _run_files(folder: str, names: set[str]) -> Record:
    """A run's ``results.json`` lists the others."""
    if "results.json" in names:
        with suppress(ValueError, LookupError, TypeError, IsADirectoryError):
            results = json.loads(files.read(files.join(folder, "results.json")))
            if results["command"] and "report.html" in results["files"]:
                return dict.fromkeys(names & {"results.json", *results["files"]}, "")
    return {}


def _job_files(folder: str, names: set[str]) -> Record:
    """A submitted job, and a command's account of itself, each leave a small JSON file."""
    for name, keys in (("job.json", {"name", "kind", "log"}), ("status.json", {"host", "pid", "started", "state"})):
        with suppress(ValueError, TypeError, IsADirectoryError):
            if name in names and keys <= set(json.loads(files.read(files.join(folder, name)))):
                return dict.fromkeys(("job.json", "status.json", "log.txt"), "")
    return {}


def _index_files(names: set[str]) -> Record:
    models = [name for name in names if re.fullmatch(r"model-[0-9a-f]{12}\.matrec", name)]
    if "store.zarr" in names and (models or OUTPUT_MARK in names):
        return dict.fromkeys(names & {"catalogue.zip", "store.zarr", *models}, "")
    return {}


def _segmented_files(folder: str, names: set[str]) -> Record:
    """A segmenter's ``shares.csv`` names each photo and its label picture."""
    if "shares.csv" not in names or not names & {OUTPUT_MARK, SHARED_MARK}:
        return {}
    text = files.read(files.join(folder, "shares.csv")).decode(errors="replace")
    rows = csv.DictReader(io.StringIO(text, newline=""))
    if not {"path", "labels_file"} <= set(rows.fieldnames or ()):
        return {}
    record = {"shares.csv": "", "classes.csv": ""}
    for row in rows:
        stem = (row["labels_file"] or "").removeprefix("labels/").removesuffix(".png")
        if stem and ".." not in stem.split("/"):
            for name in (f"labels/{stem}.png", f"overlays/{stem}.jpg", f"probabilities/{stem}.npy"):
                record[name] = files.absolute(row["path"])
    return record
