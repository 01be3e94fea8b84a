"""Finding a network's files, by hub name or folder, and knowing them by their checksum."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from matrec_dist.errors import MatrecError
from matrec_dist.networks import cache, hub

FAMILIES = ("siglip", "siglip_vision_model", "dinov2", "dinov2_with_registers", "vit")
PREPROCESSING = "preprocessor_config.json"
WEIGHTS = ("config.json", "*.safetensors")
HASHED_EVERY_TIME = 2**20  # bytes; the checksums of larger files are cached


@dataclass(frozen=True)
class Network:
    """A folder of pretrained weights, as the Hugging Face hub lays them out."""

    folder: Path
    checksum: str
    #: False only for an earlier release's model, trained while the folder had no `PREPROCESSING` file.
    preprocessed: bool = True

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    @property
    def reads_text(self) -> bool:
        return "text_config" in self.config

    @property
    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of red, green and blue, on a scale of 255."""
        given = read_json(self.folder / PREPROCESSING) if self.preprocessed else {}
        with suppress(ValueError, TypeError):
            mean = np.full(3, given.get("image_mean", 0.5), np.float32)
            deviation = np.full(3, given.get("image_std", 0.5), np.float32)
            if np.isfinite([mean, deviation]).all() and deviation.all():
                return 255 * mean, 255 * deviation
        raise MatrecError(f"{self.folder / PREPROCESSING} needs three numbers in each of image_mean and image_std")

    @cached_property
    def tensor_files(self) -> dict[str, Path]:
        """The file that holds each tensor, by the tensor's name."""
        found: dict[str, Path] = {}
        for file in sorted(self.folder.glob("*.safetensors")):
            with _open_tensors(file) as tensors:
                found |= dict.fromkeys(tensors.keys(), file)
        return found

    def tensor(self, name: str, rows: Sequence[int] | None = None) -> np.ndarray:
        """A tensor as float32, or only some of its ``rows``. The file is mapped meanwhile, and no longer."""
        if name not in self.tensor_files:
            raise MatrecError(f"the network in {self.folder} lacks weights such as {name}")
        with _open_tensors(self.tensor_files[name]) as tensors:
            stored = tensors.get_slice(name)
            if stored.get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401  (teaches NumPy that type)
            if rows is None:
                return np.asarray(tensors.get_tensor(name), np.float32)
            return np.concatenate([stored[row : row + 1] for row in rows]).astype(np.float32)


def find(name: str, checksum: str = "", also: Sequence[str] = ()) -> Network:
    """Find a network: in a folder, else in the hub's cache, else by a download.

    Parameters
    ----------
    name
        A folder or a hub name.
    checksum
        If given, other weights are refused.
    also
        Files that must be there beside the weights.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = hub.snapshot(name, [*WEIGHTS, PREPROCESSING, *also])
    _require(folder, [*WEIGHTS, *also])
    family = read_json(folder / "config.json").get("model_type")
    if family not in FAMILIES:
        raise MatrecError(f"{name} is a {family} network; choose one of SigLIP, DINOv2 or ViT")

    hashes = [file_checksum(file) for file in [*sorted(folder.glob("*.safetensors")), folder / "config.json"]]
    if checksum == _joined(hashes):
        return Network(folder, checksum, preprocessed=False)
    _require(folder, [PREPROCESSING])
    found = _joined([*hashes, file_checksum(folder / PREPROCESSING)])
    if checksum and found != checksum:
        raise MatrecError(
            f"{name} has other weights ({found[:12]}) than those needed ({checksum[:12]}); "
            "give their folder with --network, or train again"
        )
    return Network(folder, found)


def read_json(file: Path) -> dict[str, Any]:
    """One of a network's files of settings."""
    try:
        settings = json.loads(file.read_bytes())
    except ValueError as error:
        raise MatrecError(f"{file} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise MatrecError(f"{file} must hold a JSON object; copy it again from where the network came from")
    return settings


def _require(folder: Path, needed: Sequence[str]) -> None:
    missing = hub.missing_files(folder, needed)
    if missing:
        raise MatrecError(f"the network in {folder} lacks {' and '.join(missing)}; copy its whole folder")


def _open_tensors(file: Path) -> Any:
    from safetensors import SafetensorError, safe_open

    try:
        return safe_open(file, framework="numpy")
    except SafetensorError as error:
        raise MatrecError(f"{file} does not load ({error}); copy or download it again") from None


def _joined(hashes: Sequence[str]) -> str:
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def file_checksum(file: Path) -> str:
    """A file's SHA-256."""
    file = file.resolve()
    if file.parent.name == "blobs" and len(file.name) == 64:  # the hub's cache names large files by it
        return file.name

    def compute() -> str:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def write(folder: Path) -> None:
        (folder / "sha256").write_text(compute())

    status = file.stat()
    if status.st_size <= HASHED_EVERY_TIME:
        return compute()
    identity = f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return (cache.entry("checksums", identity, write) / "sha256").read_text()
