"""A network's folder in the Hugging Face cache, downloaded if it is not whole."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from matrec_dist.errors import MatrecError

#: Never a pickle, and never code.
DOWNLOADED = ["*.json", "*.safetensors"]
ANSWER_SECONDS = 5


def missing_files(folder: Path, needed: Sequence[str]) -> list[str]:
    """The patterns among ``needed`` that match no file in ``folder``."""
    return [pattern for pattern in needed if not any(file.exists() for file in folder.glob(pattern))]


def snapshot(name: str, needed: Sequence[str]) -> Path:
    """The cached folder of the hub's network ``name``. The hub is asked only if a ``needed`` file is not there."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise MatrecError(f"the network {name} is neither a folder here nor a hub name; give its folder with --network")
    folder = _cached(name)
    if folder and not missing_files(folder, needed):
        return folder
    try:
        return _download(name)
    except Exception as error:  # the hub's client passes on those of its transport, which changes between versions
        state = "is not in the Hugging Face cache"
        if folder:
            state = f"lacks {missing_files(folder, needed)[0]} in the Hugging Face cache"
        raise MatrecError(
            f"the network {name} {state} and cannot be downloaded ({type(error).__name__}); check the name and the "
            "connection, give its folder with --network DIR, or train with no network: --preset materials "
            "(for labelled pixels, --preset pixels)"
        ) from None


def _cached(name: str) -> Path | None:
    """Follows the cache's documented layout, since importing the hub's client takes longer than one photo."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "models--" + name.replace("/", "--"))
    reference = repository / "refs" / "main"
    return repository / "snapshots" / reference.read_text().strip() if reference.exists() else None


def _download(name: str) -> Path:
    from huggingface_hub import constants, model_info, snapshot_download
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: object, **options: object) -> None:
            super().__init__(*arguments, **options | {"disable": not sys.stderr.isatty()})

    model_info(name, timeout=ANSWER_SECONDS)  # a download would wait and retry for minutes
    files = snapshot_download(name, allow_patterns=DOWNLOADED, tqdm_class=Bar, dry_run=True)
    megabytes = sum(file.file_size or 0 for file in files if file.will_download) / 1e6
    print(f"downloading the network {name} ({megabytes:,.0f} MB), once, to {constants.HF_HUB_CACHE}", file=sys.stderr)
    return Path(snapshot_download(name, allow_patterns=DOWNLOADED, tqdm_class=Bar))
