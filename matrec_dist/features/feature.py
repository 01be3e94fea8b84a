"""What the rest of the product knows about a feature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Feature:
    #: From an `Image`, and settings by keyword, to `Descriptors`.
    extract: Callable[..., Any]
    #: The default size of its dictionary.
    words: int = 200
    #: The default encoding. Whole-image features, which give one descriptor, use ``mean`` or ``standard``.
    encoding: str = "histogram"
    #: Part of every stored result's key, and kept in models. Raise it when the values change.
    version: int | str = 1
    #: Above 1, ``extract`` takes a list of up to this many images and returns a list.
    batch: int = 1
    #: For one that needs files: checks its settings before any work, and adds the files' checksum to them.
    pin: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    #: The bytes that a worker needs for those settings, where the usual 1 GB is not enough.
    memory: Callable[[dict[str, Any]], int] | None = None
    #: How many workers this machine's GPU has memory for, if those settings run on it.
    gpu_room: Callable[[dict[str, Any]], int | None] | None = None

    @property
    def whole_image(self) -> bool:
        return self.encoding in ("mean", "standard")
