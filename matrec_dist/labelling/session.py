"""One sitting at the labelling page: its photos, their labels on disk, and what the model makes of them."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from matrec_dist import files, metrics
from matrec_dist.data.photos import Photo
from matrec_dist.errors import UsageError
from matrec_dist.labelling import messages, selection
from matrec_dist.labelling.assessment import assess
from matrec_dist.labelling.heap import EMPTY, Heap
from matrec_dist.labelling.history import Entry, Mark
from matrec_dist.labelling.labels import UNLABELLED, LabelFile, class_name
from matrec_dist.labelling.messages import Receipt, View
from matrec_dist.labelling.screens import SCREENFUL, Chosen, Screens
from matrec_dist.labelling.selection import Reason

FIRST_TEST, BETWEEN_TESTS = 48, 96  # labels given before a screenful of random photos comes unasked


class Session:
    """Answers the page's requests, from any thread.

    Parameters
    ----------
    photos
        Those that the page may show.
    labels
        Its labelled photos teach the model, even those that are not among ``photos``.
    command
        The command that trains on the labels, for the page to show.
    reviewing
        Whether a trained model's answers will come, so that the page opens on the labels that it disputes.

    Attributes
    ----------
    photos
        By id: first the given ones, in a random order that is the same at every sitting, and then those that only
        teach. Make their vectors in this order, and hand them to `publish`.
    """

    def __init__(self, photos: Sequence[Photo], labels: LabelFile, command: str, *, reviewing: bool = False) -> None:
        given = {labels.key(photo): photo for photo in photos}
        others = {key: photo for key, photo in labels.labelled_photos().items() if key not in given}
        self._keys = sorted(given, key=files.digest) + list(others)
        self.photos = [given.get(key) or others[key] for key in self._keys]
        self._ids = {key: id for id, key in enumerate(self._keys[: len(given)])}
        self._labels, self._command, self._reviewing = labels, command, reviewing
        self._inherited = {self._ids[key] for key in labels.entries if key in self._ids}
        self._lock = threading.Lock()
        self._heap, self._unreadable = EMPTY, set[int]()
        self._scanned: dict[int, Photo] = {}
        self._working, self._failure = True, ""
        self._until_test = FIRST_TEST
        self._learnt_from = (EMPTY, -1)
        self._relearn()

    def publish(self, heap: Heap, unreadable: Collection[int] = (), scanned: Mapping[int, Photo] | None = None) -> None:
        """Suggest from these vectors from now on, and show photos as they were ``scanned`` for them."""
        heap.prepare(self._labels.classes)
        self._scanned = dict(scanned or {})
        with self._lock:
            self._heap, self._unreadable = heap, {id for id in unreadable if id < len(self._ids)}

    def finish(self, failure: str = "") -> None:
        """No more vectors will come."""
        with self._lock:
            self._working, self._failure = False, failure

    def photo(self, id: int) -> Photo | None:
        """One of the given photos."""
        return self._scanned.get(id, self.photos[id]) if id < len(self._ids) else None

    def screen(self, request: messages.ScreenRequest) -> messages.Screen:
        """The next screenful of a view, from a model that has learnt every label so far."""
        self._heap.prepare([*self._labels.classes, *([request.text] if request.kind == "search" else [])])
        with self._current(request.passed):
            self._relearn()
            screens = self._screens(request.passed)
            kind = self._view_for(request.kind, screens)
            chosen = islice(self._choose(kind, request, screens).items(), SCREENFUL)
            tiles = [self._tile(id, reason, suggest=kind != "test") for id, reason in chosen]
            return messages.Screen(kind, tiles, self._state())

    def state(self, request: messages.StateRequest) -> Receipt:
        """What is on disk now, which other tabs may have changed."""
        with self._current(request.shown):
            return self._receipt(request)

    def label(self, request: messages.LabelRequest) -> Receipt:
        """Save labels, except for photos whose labels are no longer those that the page showed."""
        with self._current([*request.shown, *(change.id for change in request.changes)]):
            classes, entries, overtaken = list(self._labels.classes), {}, 0
            for change in request.changes:
                old = self._entry(change.id)
                names = self._class_names(change.labels, classes, create=request.create)
                if list(old.labels) == change.was:
                    entries[self._keys[change.id]] = Entry(names, _mark(old, names, request))
                elif old.labels != names:
                    overtaken += 1
            text = _describe(list(entries.values()), request.view)
            fresh = [key for key in entries if key not in self._labels.entries]
            self._labels.apply(text, entries, classes)
            self._inherited.difference_update(self._ids[key] for key in entries)
            self._until_test -= len(fresh) if request.view != "test" else 0
            warning = f"Left {_photos(overtaken)} as labelled elsewhere meanwhile." if overtaken else ""
            return self._receipt(request, f"Saved: {text}" if entries else "", warning)

    def add_class(self, request: messages.ClassRequest) -> Receipt:
        """Add a class that no photo has yet."""
        with self._current(request.shown):
            classes = list(self._labels.classes)
            (name,) = self._class_names([request.name], classes, create=True)
            self._labels.apply(f"added the class {name}", {}, classes)
            return self._receipt(request, f"Saved: the class {name}")

    def rename(self, request: messages.RenameRequest) -> Receipt:
        """Rename, merge or remove a class."""
        with self._current(request.shown):
            self._class_names([request.name], self._labels.classes, create=False)
            if request.to == request.name:
                return self._receipt(request)
            return self._receipt(request, f"Saved: {self._labels.rename(request.name, request.to)}")

    def undo(self, request: messages.UndoRequest) -> Receipt:
        """Take back the latest action, if it is the one that the page has in mind."""
        with self._current(request.shown):
            action = self._labels.latest
            if not action or action.id != request.action:
                raise UsageError("another tab has acted since; undo again to take back its step")
            undone = tuple(self._ids[key] for key in self._labels.undo() if key in self._ids)
            return self._receipt(request, f"Undone: {action.text}", undone=undone)

    @contextmanager
    def _current(self, ids: Sequence[int]) -> Iterator[None]:
        """Hold the session for one request about these photos, with the labels as they are on disk."""
        if ids and max(ids) >= len(self._ids):
            raise UsageError(f"there is no photo {max(ids)}")
        with self._lock:
            self._labels.refresh()
            yield

    def _entry(self, id: int) -> Entry:
        return self._labels.entries.get(self._keys[id], UNLABELLED)

    def _entries(self) -> list[Entry]:
        """By id, for the given photos."""
        entries = [UNLABELLED] * len(self._ids)
        for key, entry in self._labels.entries.items():
            if key in self._ids:
                entries[self._ids[key]] = entry
        return entries

    def _class_names(self, typed: Sequence[str], classes: list[str], *, create: bool) -> tuple[str, ...]:
        """In the classes' order. With ``create``, new names are appended to ``classes``."""
        names = {class_name(name, classes) if create else name for name in typed}
        new = sorted(names.difference(classes))
        if new and not create:
            raise UsageError(f"there is no class {new[0]} any more")
        classes += new
        return tuple(name for name in classes if name in names)

    def _relearn(self) -> None:
        heap, version = self._learnt_from
        if heap is self._heap and version == self._labels.version:
            return
        teaching = {key: entry.labels for key, entry in self._labels.entries.items() if entry.mark != "test"}
        taught = [teaching.get(self._keys[id], ()) for id in self._heap.ids.tolist()]
        self._assessment = assess(self._heap, taught, self._labels.classes)
        self._learnt_from = (self._heap, self._labels.version)

    def _screens(self, passed: Collection[int] = ()) -> Screens:
        return Screens(self._learnt_from[0], self._assessment, self._entries(), self._unreadable.union(passed))

    def _view_for(self, asked: View, screens: Screens) -> View:
        if asked == "start":
            expected = self._inherited and self._working
            return "review" if self._reviewing and (expected or screens.disputed(self._inherited)) else "next"
        if asked == "next" and self._until_test <= 0 and self._assessment.informed and screens.test():
            self._until_test = BETWEEN_TESTS
            return "test"
        return asked

    def _choose(self, kind: View, request: messages.ScreenRequest, screens: Screens) -> Chosen:
        match kind:
            case "review":
                return screens.disputed(self._inherited)
            case "test":
                return screens.test()
            case "labelled":
                return self._labelled(request.text, set(request.passed))
            case "likely":
                return screens.likely(request.text)
            case "similar":
                return screens.similar(request.photo)
            case "search":
                return screens.matching(self._heap.matches([request.text])[:, 0]) if self._heap.words else {}
            case _:
                return screens.next()

    def _labelled(self, name: str, passed: set[int]) -> Chosen:
        """The latest first: all, or those of one class."""
        keys = [key for key, entry in self._labels.entries.items() if not name or name in entry.labels]
        ids = [self._ids[key] for key in reversed(keys) if key in self._ids]
        return {id: "" for id in ids if id not in passed}

    def _saved(self, id: int) -> messages.Saved:
        labels, mark = self._entry(id)
        return messages.Saved(id, labels, aside=mark == "aside", checked=mark == "checked")

    def _tile(self, id: int, reason: str, *, suggest: bool) -> messages.Tile:
        suggested = self._suggestion(id, by_model=reason == Reason.MISTAKE) if suggest else ()
        photo = self.photos[id]
        name = f"{photo.name}, page {photo.page}" if photo.page else photo.name
        return messages.Tile(**vars(self._saved(id)), name=name, suggested=suggested, reason=reason)

    def _suggestion(self, id: int, *, by_model: bool = False) -> tuple[str, ...]:
        rows = self._learnt_from[0].rows_of([id])
        return self._assessment.labels_for(rows[0], by_model=by_model) if len(rows) else ()

    def _receipt(
        self, request: messages.StateRequest, message: str = "", warning: str = "", undone: tuple[int, ...] = ()
    ) -> Receipt:
        return Receipt([self._saved(id) for id in request.shown], self._state(), message, warning, undone)

    def _state(self) -> messages.State:
        """A single label is not worth relearning for, but new vectors are, and so is the loss of a class."""
        if self._learnt_from[0] is not self._heap or not set(self._assessment.classes) <= set(self._labels.classes):
            self._relearn()
        screens, latest = self._screens(), self._labels.latest
        entries, heap = screens.entries, screens.heap
        counts = Counter(name for entry in self._labels.entries.values() for name in entry.labels)
        unsure = selection.unsure(self._assessment, screens.open_rows)
        taught = len(self._assessment.labelled)
        return messages.State(
            classes=[messages.ClassCount(name, counts[name]) for name in self._labels.classes],
            total=len(entries),
            ready=int((heap.ids < len(entries)).sum()) + len(self._unreadable),
            unreadable=len(self._unreadable),
            labelled=sum(1 for entry in entries if entry.labels),
            aside=sum(1 for entry in entries if entry.mark == "aside"),
            left=screens.left,
            unsure=len(unsure) if self._assessment.informed and taught >= selection.FIRST_LABELS else None,
            to_review=len(screens.disputed(self._inherited)),
            accuracy=self._accuracy(entries),
            undo=messages.Undoable(latest.id, latest.text) if latest else None,
            can_search=self._heap.words is not None,
            working=self._working,
            failure=self._failure,
            command=self._command,
        )

    def _accuracy(self, entries: Sequence[Entry]) -> messages.Accuracy | None:
        """The share of the test photos whose suggestion would have been exactly right."""
        tested = [id for id, entry in enumerate(entries) if entry.mark == "test"]
        judged = self._learnt_from[0].ids[self._learnt_from[0].rows_of(tested)].tolist()
        if not judged or not self._assessment.informed:
            return None
        right = sum(set(self._suggestion(id)) == set(entries[id].labels) for id in judged)
        return messages.Accuracy(*metrics.wilson_interval(right / len(judged), len(judged)), len(judged))


def _mark(old: Entry, labels: tuple[str, ...], request: messages.LabelRequest) -> Mark:
    if not labels:
        return "aside" if request.aside else ""
    if request.view == "test" or old.mark == "test":
        return "test"
    return "checked" if request.view == "review" else ""


def _photos(count: int) -> str:
    return "1 photo" if count == 1 else f"{count:,} photos"


def _describe(entries: Sequence[Entry], view: View) -> str:
    photos, kinds = _photos(len(entries)), {entry.labels for entry in entries}
    if kinds == {()}:
        return f"set {photos} aside" if entries[0].mark == "aside" else f"took the labels from {photos}"
    if len(kinds) == 1:
        return f"labelled {photos} {' and '.join(entries[0].labels)}"
    return f"confirmed {photos}" if view == "review" else f"labelled {photos}"
