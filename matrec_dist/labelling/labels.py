"""A labelling folder's ``labels.csv``, changed by actions that are on disk when they return and can be undone."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence

from matrec_dist import files
from matrec_dist.data.layouts import SEPARATOR
from matrec_dist.data.layouts.locating import below
from matrec_dist.data.photos import Photo
from matrec_dist.data.tables import clean, csv_line
from matrec_dist.errors import UsageError
from matrec_dist.labelling.history import Action, Entry, History, Mark
from matrec_dist.labelling.lists import LABELS, cells_of, labels_of, path_from, read_rows

HISTORY = "history.jsonl"
LONGEST_NAME = 80
UNLABELLED = Entry()


def class_name(typed: str, classes: Sequence[str] = ()) -> str:
    """The class that a typed name means: one of ``classes``, whatever its case, or else a new one.

    Raises
    ------
    UsageError
        If ``labels.csv`` could not hold the name as one class.
    """
    name = clean(typed)
    if name in classes:
        return name
    if not name or len(name) > LONGEST_NAME or any(character < " " for character in name):
        raise UsageError(f"a class's name needs 1 to {LONGEST_NAME} characters, on one line")
    if SEPARATOR in name:
        raise UsageError(f"a class's name cannot hold {SEPARATOR!r}, which stands between several labels")
    return next((known for known in classes if known.casefold() == name.casefold()), name)


class LabelFile:
    """The labels in a local folder.

    ``labels.csv`` alone says which photo has which label, so people may edit it, even while it is in use. Its other
    columns, and its rows about other photos, are kept. The history beside it adds classes without photos, the
    classes' order, and each photo's `Mark`.

    Attributes
    ----------
    classes
        The names, in the order of their keys on the page.
    entries
        By `key`, the latest last. A photo about which nothing has been said has none.
    version
        Rises with every change.
    """

    def __init__(self, folder: str) -> None:
        self.folder, self.path = folder, files.join(folder, LABELS)
        self.version = 0
        self._photos: dict[str, Photo] = {}
        self._load()

    def key(self, photo: Photo) -> str:
        """The name under which the photo can be labelled from now on."""
        key = clean(path_from(self.folder, photo.url)) + (f"\n{photo.page}" if photo.page else "")
        self._photos.setdefault(key, photo)
        return key

    @property
    def latest(self) -> Action | None:
        """The action that `undo` would take back."""
        actions = self._history.actions
        return actions[-1] if actions and actions[-1].text else None

    def start(self, classes: Sequence[str], photos: Sequence[Photo]) -> None:
        """Take over the classes, and the photos' own labels, that are new to this folder. This cannot be undone.

        What a person has since renamed or taken away does not come back. The file exists afterwards.
        """
        actions = self._history.actions
        met = {name for action in actions for name in action.classes[1]}
        decided = {key for action in actions for key in action.changes}.union(self.entries)
        names = list(self.classes)
        for name in classes:
            if clean(name) not in met and class_name(name, names) not in names:
                names.append(class_name(name))
        labelled = {self.key(photo): Entry(labels_of(photo)) for photo in photos if labels_of(photo)}
        self.apply("", {key: entry for key, entry in labelled.items() if key not in decided}, names)
        if not self._stamp:
            self._write()

    def labelled_photos(self) -> dict[str, Photo]:
        """By `key`."""
        return {key: self._photos[key] for key, entry in self.entries.items() if entry.labels}

    def refresh(self) -> None:
        """Read the folder again, if another program has changed ``labels.csv``."""
        if self._stamp != self._current_stamp():
            self._load()

    def apply(self, text: str, entries: Mapping[str, Entry], classes: Sequence[str] | None = None) -> None:
        """Give photos new entries and, perhaps, the folder new classes, as one action that ``text`` describes."""
        changes = {key: (self.entries.get(key, UNLABELLED), entry) for key, entry in entries.items()}
        changes = {key: pair for key, pair in changes.items() if pair[0] != pair[1]}
        classes = _with_used(self.classes if classes is None else classes, entries.values())
        if changes or classes != self.classes:
            action = Action(uuid.uuid4().hex, text, (self.classes, classes), changes)
            self._change({key: after for key, (_, after) in changes.items()}, classes, action)

    def undo(self) -> list[str]:
        """Take back the latest action, except where the file has been edited since. Returns its photos' keys."""
        action = self._history.actions[-1]
        restored = {}
        for key, (before, after) in action.changes.items():
            if self.entries.get(key, UNLABELLED).labels == after.labels:
                restored[key] = before
        self._change(restored, action.classes[0], None)
        return list(restored)

    def rename(self, old: str, new: str) -> str:
        """Rename a class; to an existing name, which merges the two; or, if no photo has it, to nothing.

        Returns the action's text.
        """
        others = [name for name in self.classes if name != old]
        holders = {key: entry for key, entry in self.entries.items() if old in entry.labels}
        if new or holders:
            new = class_name(new, others)

        def renamed(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(new if name == old else name for name in names))

        if not new:
            text, classes = f"removed the class {old}", others
        elif new in others:
            text, classes = f"merged {old} into {new}", others
        else:
            text, classes = f"renamed {old} to {new}", list(renamed(self.classes))
        self.apply(text, {key: Entry(renamed(entry.labels), entry.mark) for key, entry in holders.items()}, classes)
        return text

    def _load(self) -> None:
        stamp = self._current_stamp()
        listed = read_rows(self.path) if stamp else []
        history = History(files.join(self.folder, HISTORY))
        marks: dict[str, Mark] = {}
        for action in history.actions:
            marks |= {key: after.mark for key, (_, after) in action.changes.items()}
        self.entries = {key: Entry((), mark) for key, mark in marks.items() if mark == "aside"}
        self._columns = ["path", "label"]
        self._rows: dict[str, dict[str, str]] = {}
        self._lines: dict[str, bytes] = {}
        for photo, cells in listed:
            key, labels = self.key(photo), labels_of(photo)
            if labels or key not in self._rows:
                self._put_row(key, cells)
            if labels:
                self.entries[key] = Entry(labels, "" if marks.get(key) == "aside" else marks.get(key, ""))
        self._history, self._stamp = history, stamp
        self._set_classes(history.actions[-1].classes[1] if history.actions else [])

    def _change(self, entries: Mapping[str, Entry], classes: list[str], action: Action | None) -> None:
        """The labels go first, so that a kill in between costs only the step's undo. No action means an undo."""
        try:
            for key, entry in entries.items():
                self._put_entry(key, entry)
            self._write()
            if action:
                self._history.push(action)
            else:
                self._history.pop()
        except BaseException:
            self._stamp = "unknown"  # the next `refresh` returns to what is on disk
            raise
        self._set_classes(classes)

    def _put_entry(self, key: str, entry: Entry) -> None:
        self.entries.pop(key, None)
        if entry != UNLABELLED:
            self.entries[key] = entry
        path, _, page = key.partition("\n")
        own = cells_of(self._photos.get(key) or Photo(below(self.folder, path), path, page=int(page or 0)), self.folder)
        cells = own | self._rows.pop(key, {}) | {"label": SEPARATOR.join(entry.labels)}
        self._lines.pop(key, None)
        users_own = [value for column, value in cells.items() if column not in own]
        if any(users_own):  # a label, or something in a column that the user added
            self._put_row(key, cells)

    def _put_row(self, key: str, cells: dict[str, str]) -> None:
        if new_columns := [column for column in cells if column not in self._columns]:
            self._columns += new_columns
            self._lines.clear()
        self._rows[key] = cells

    def _set_classes(self, classes: list[str]) -> None:
        self.classes = _with_used(classes, self.entries.values())
        self.version += 1

    def _write(self) -> None:
        for key in self._rows.keys() - self._lines.keys():
            self._lines[key] = csv_line(self._rows[key].get(column, "") for column in self._columns)
        with files.replacing(self.path) as (stream,):
            stream.write(csv_line(self._columns) + b"".join(self._lines[key] for key in self._rows))
            stream.flush()
            os.fsync(stream.fileno())
        if os.name == "posix":  # the renaming, too, must outlast a power cut
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> str:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return ""
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _with_used(classes: Sequence[str], entries: Iterable[Entry]) -> list[str]:
    """The classes, followed by any others that the entries have."""
    used = {name for entry in entries for name in entry.labels}
    return [*classes, *sorted(used.difference(classes))]
