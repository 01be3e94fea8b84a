"""The checks that single files and folders share."""

import os
from collections.abc import Collection, Iterable

from matrec_dist import files
from matrec_dist.errors import UsageError

#: Suffixes that promise a format. Any other, as in ``runs/v1.2``, is just part of a name.
FORMATS = {
    *(".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".geojson", ".xml", ".yaml", ".yml", ".toml", ".html", ".htm"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".doc", ".docx", ".pdf", ".parquet", ".feather", ".arrow", ".db", ".sqlite"),
    *(".npy", ".npz", ".mat", ".h5", ".hdf5", ".nc", ".zarr", ".pkl", ".pt", ".pth", ".onnx", ".matrec", ".py"),
    *(".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".heic", ".heif", ".svg", ".ppm"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".zip", ".tar", ".gz", ".bz2", ".xz", ".zst", ".gpkg", ".shp", ".kml"),
}


def wrong_suffix(url: str, allowed: Collection[str]) -> str:
    """The name's suffix if it promises a format other than those ``allowed``, or else nothing."""
    suffix = os.path.splitext(url)[1].lower()
    return suffix if suffix in FORMATS and suffix not in allowed else ""


def refuse_inputs(doomed: Collection[str], inputs: Iterable[files.Location | None]) -> None:
    """Refuse to replace or remove a file that the command reads, by whichever name or link it is reached."""
    if not doomed:
        return
    by_identity = {_identity(url): url for url in doomed}
    for given in filter(None, inputs):
        url = by_identity.get(_identity(files.absolute(given)))
        if url:
            raise UsageError(f"{url} is also an input; give -o another name")


def same_file(url: str, other: str) -> bool:
    """Whether two URLs lead to one file."""
    return url == other or _identity(url) == _identity(other)


def _identity(url: str) -> str | tuple[int, int]:
    if files.is_remote(url):
        return url
    try:
        stat = os.stat(url)
    except (OSError, ValueError):
        return url
    if not stat.st_ino:  # some network drives number no files
        return os.path.realpath(url)
    return stat.st_dev, stat.st_ino
