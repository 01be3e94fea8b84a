"""Finding a network's files, by hub name or folder, and knowing them by their checksum."""

import hashlib
import json
import logging
import re
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from matrec_dist.errors import MatrecError

#: Never a pickle, and never code.
FILES = ["*.json", "*.safetensors", "*.model"]
FAMILIES = ("siglip", "siglip_vision_model", "dinov2", "dinov2_with_registers", "vit")


def folder(network: str) -> Path:
    """A local folder, else the hub's cache, else a download."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise MatrecError("pretrained networks need matrec's `deep` extra: in the checkout, pip install '.[deep]'")
    path = Path(network).expanduser()
    if not path.is_dir():
        path = _from_hub(network)
    if not _complete(path):
        raise MatrecError(f"{network} needs a config.json and weights in .safetensors files")
    if (family := config(path).get("model_type")) not in FAMILIES:
        raise MatrecError(f"{network} is a {family} network; choose one of SigLIP, DINOv2 or ViT")
    return path


def _complete(path: Path) -> bool:
    return (path / "config.json").exists() and any(path.glob("*.safetensors"))


def _from_hub(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise MatrecError(f"the network {name} is neither a folder here nor a hub name; give its folder with --network")
    from huggingface_hub import snapshot_download, utils

    if not sys.stderr.isatty():
        utils.disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    with suppress(OSError):
        if _complete(cached := Path(snapshot_download(name, allow_patterns=FILES, local_files_only=True))):
            return cached
    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except Exception as error:
        raise MatrecError(
            f"the network {name} is not in the Hugging Face cache and cannot be downloaded "
            f"({type(error).__name__}); check the name and the connection, or give its folder with --network"
        ) from None


def config(path: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return json.loads((path / name).read_bytes()) if (path / name).exists() else {}
    except ValueError as error:
        raise MatrecError(f"{path / name} is not valid JSON: {error}") from None


def checksum(path: Path) -> str:
    """Of the weights, and of the files that say how to run them."""
    parts = [*sorted(path.glob("*.safetensors")), path / "config.json", path / "preprocessor_config.json"]
    hashes = [_sha256(part.resolve(), part.stat().st_ctime_ns) for part in parts if part.exists()]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


@lru_cache(maxsize=64)
def _sha256(file: Path, changed: int) -> str:
    if file.parent.name == "blobs" and len(file.name) == 64:  # the hub's cache names large files by it
        return file.name
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def verified(network: str, wanted: str) -> Path:
    path = folder(network)
    if wanted and (found := checksum(path)) != wanted:
        raise MatrecError(
            f"{network} has other weights ({found[:12]}) than those needed ({wanted[:12]}); "
            "give their folder with --network, or train again"
        )
    return path


def memory(path: Path) -> int:
    """A worker's bytes: PyTorch, a batch, and the weights. Of an image-text network, only the image side loads."""
    size = sum(part.stat().st_size for part in path.glob("*.safetensors"))
    return 2**30 + (size // 2 if "text_config" in config(path) else size)
