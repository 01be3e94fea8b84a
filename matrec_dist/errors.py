"""The errors that reach users, each as one line that says what, where and what to do."""

from collections.abc import Collection


def unknown_label(classes: Collection[str]) -> str:
    """The label of whatever cannot be judged: ``unknown``, or ``(unknown)`` beside a class of that name."""
    label = "unknown"
    while label in classes:
        label = f"({label})"
    return label


class MatrecError(Exception):
    """The work cannot be done. The command exits with status 1."""


class UsageError(MatrecError, ValueError):
    """The request itself is wrong. The command exits with status 2."""


class UnreadablePhoto(MatrecError):
    """One photo or its mask cannot be used. A run skips and names it."""


class NoEvidence(UnreadablePhoto):
    """The photo opens, but shows nothing to judge it by. Its prediction is ``unknown``."""


class StorageError(MatrecError):
    """A disk, mount or object store kept failing, which says nothing about the file that was asked for.

    It is no `OSError`, because image and zip libraries take those for a fault in the file.
    """


class DamagedFile(MatrecError):
    """A stored file fails its checks.

    Parameters
    ----------
    url : str
    reason : str
        Which check it fails.
    """

    def __init__(self, url: str, reason: str) -> None:
        super().__init__(url, reason)
        self.url, self.reason = url, reason

    def __str__(self) -> str:
        return f"{self.url} is damaged or was not written by matrec ({self.reason})"


class MissingFile(DamagedFile):
    """A stored file is not there. It can be computed again, and there is nothing to remove."""

    def __str__(self) -> str:
        return f"{self.url} is missing"
