"""The actions taken in a labelling folder, one line of JSON each: what undo needs and ``labels.csv`` does not hold."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from matrec_dist.errors import DamagedFile

#: ``test``: drawn at random, and kept from the model. ``checked``: confirmed in review. ``aside``: of no class.
Mark = Literal["", "test", "checked", "aside"]


class Entry(NamedTuple):
    """What a person has said about one photo."""

    labels: tuple[str, ...] = ()
    mark: Mark = ""


class Action(NamedTuple):
    """One step, with the states before and after it."""

    id: str
    text: str  #: as the page tells it
    classes: tuple[list[str], list[str]]
    changes: dict[str, tuple[Entry, Entry]]  #: by the photo's path in ``labels.csv``


_ACTION = TypeAdapter(Action)


class History:
    """A stack of actions in a file. Each change is on disk when its method returns."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.actions: list[Action] = []
        self._ends = [0]  # the file's size after each action
        content = self.path.read_bytes() if self.path.exists() else b""
        *lines, _unfinished = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self.actions.append(_ACTION.validate_json(line))
            except ValidationError:
                raise DamagedFile(path, f"line {number}; delete the file, which loses no label") from None
            self._ends.append(self._ends[-1] + len(line) + 1)

    def push(self, action: Action) -> None:
        """Add an action."""
        line = _ACTION.dump_json(action) + b"\n"
        self._end_with(self._ends[-1], line)
        self.actions.append(action)
        self._ends.append(self._ends[-1] + len(line))

    def pop(self) -> None:
        """Drop the latest action."""
        self._end_with(self._ends[-2], b"")
        self.actions.pop()
        self._ends.pop()

    def _end_with(self, start: int, content: bytes) -> None:
        """Cutting the file first also drops the half line that a killed writer may have left."""
        with self.path.open("ab") as stream:
            stream.truncate(start)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
