"""What the rest of the product knows about a feature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

#: A feature's settings, by the names of its keyword parameters.
Settings = dict[str, Any]


@dataclass(frozen=True)
class Feature:
    """A way to describe an image, with its defaults and needs.

    Attributes
    ----------
    extract : callable
        From an `Image`, and settings by keyword, to `Descriptors`.
    words : int
        The default size of its dictionary.
    encoding : str
        The default encoding. Whole-image features, which give one descriptor, use ``mean`` or ``standard``.
    version : int or str
        Part of every stored result's key, and kept in models. Raise it when the values change.
    batch : int
        Above 1, ``extract`` takes a list of up to this many images and returns a list.
    pin : callable, optional
        For a feature that needs files: checks its settings before any work, and adds the files' checksum to them.
    memory : callable, optional
        The bytes that a worker needs for those settings, where the usual 1 GB is not enough.
    gpu_room : callable, optional
        How many workers this machine's GPU has memory for, if those settings run on it.
    """

    extract: Callable[..., Any]
    words: int = 200
    encoding: str = "histogram"
    version: int | str = 1
    batch: int = 1
    pin: Callable[[Settings], Settings] | None = None
    memory: Callable[[Settings], int] | None = None
    gpu_room: Callable[[Settings], int | None] | None = None

    @property
    def whole_image(self) -> bool:
        """Whether it gives one descriptor for an image."""
        return self.encoding in ("mean", "standard")
