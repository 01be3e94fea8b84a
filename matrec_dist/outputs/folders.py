"""An output that is a folder, which the user may keep other files in."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from matrec_dist import files
from matrec_dist.errors import UsageError
from matrec_dist.outputs import edits, guards, lock, records, signatures

Inputs = Collection[files.Location | None]


class Folder:
    """A folder that this process is the only writer of. Names are paths below it, with ``/``."""

    def __init__(self, held: lock.Lock, inputs: Inputs, note: Callable[[str], None] = lambda text: None) -> None:
        self.url = held.folder
        self.lock = held
        self._inputs = inputs
        self._note = note
        self._record = records.read(self.url)

    def path(self, name: str) -> str:
        """The URL of a file in the folder."""
        return files.join(self.url, name)

    @property
    def names(self) -> list[str]:
        """The files that the record lists."""
        return list(self._record)

    def owns(self, name: str) -> bool:
        """Whether the record says that matrec wrote this file."""
        return name in self._record

    def check(self, names: Iterable[str]) -> None:
        """Raise `UsageError` if any of the names is taken by an input, or by a file that matrec did not write."""
        present = self.present(names)
        guards.refuse_inputs([self.path(name) for name in present], self._inputs)
        for name in present:
            if not self.owns(name) and not signatures.is_ours(self.path(name)):
                raise UsageError(f"{self.url} already holds a {name} that matrec did not write; give -o another folder")

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Replace these files, in order, once all of them are written. One that was edited is copied first."""
        self.reserve(contents)
        self._keep_edited(self.present(contents))
        checked = {**contents, **edits.checksums_file(self.url, contents)}
        files.write({self.path(name): data for name, data in checked.items()})

    def reserve(self, names: Collection[str]) -> None:
        """Check and record names, which a stream or a worker may then write at `path`."""
        self.check(names)
        self._save(self._record | dict.fromkeys(names, ""))

    def reserve_for_photos(self, sources: Mapping[str, str]) -> None:
        """`reserve`, for files that are each made from one photo.

        Whatever else an earlier command made from these photos is removed, so that old and new results never
        lie side by side. Files that were made from other photos stay, and are never replaced.

        Parameters
        ----------
        sources
            For each name, the URL of its photo.
        """
        self.check(sources)
        for name in self.present(sources):
            earlier = self._record.get(name)
            if earlier and not guards.same_file(earlier, sources[name]):
                raise UsageError(
                    f"{self.path(name)} was made from {earlier}, and {sources[name]} would replace it; "
                    "give -o another folder, or name both sets of photos in one command with a new -o"
                )
        photos = set(sources.values())
        photos |= {self._record[name] for name in sources if self._record.get(name)}  # the same, by other paths
        self.remove([name for name, source in self._record.items() if source in photos and name not in sources])
        self._save(self._record | dict(sources))

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of the files that matrec wrote, and leave any others."""
        own = set(filter(self.owns, names))
        if not own:
            return
        present = self.present(own)
        doomed = [self.path(name) for name in present]
        guards.refuse_inputs(doomed, self._inputs)
        self.lock.confirm()
        self._keep_edited(present)
        for url in doomed:
            files.remove(url)
        self._save({name: source for name, source in self._record.items() if name not in own})

    def _keep_edited(self, names: Iterable[str]) -> None:
        for name, copy in edits.keep_edited(self.url, names).items():
            self._note(f"{name} has been edited, so that version is kept as {self.path(copy)}")

    def _save(self, record: records.Record) -> None:
        self.lock.confirm()
        records.write(self.url, record)
        self._record = record

    def present(self, names: Iterable[str]) -> list[str]:
        """The names that exist, from one listing of each subfolder. The disk may ignore letter case."""
        by_subfolder = defaultdict(list)
        for name in names:
            by_subfolder[files.parent(self.path(name))].append(name)
        present = []
        for subfolder, wanted in by_subfolder.items():
            listed = {entry.name for entry in files.entries(subfolder)}
            folded = {name.casefold() for name in listed}
            for name in wanted:
                last = os.path.basename(name)
                if last in listed or (last.casefold() in folded and files.exists(self.path(name))):
                    present.append(name)
        return present


@contextmanager
def folder(
    output: files.Location,
    names: Iterable[str] = (),
    *,
    inputs: Inputs = (),
    suffix: str = "",
    note: Callable[[str], None] = lambda text: None,
) -> Iterator[Folder]:
    """Hold the folder that the user named, for as long as the command works on it.

    Parameters
    ----------
    output
        What was given as ``-o``. It is made if need be, and removed again if nothing is written.
    names
        The files that the command expects to write, so that a refusal comes before the work.
    inputs
        The files that the command reads.
    suffix
        The folder's usual suffix, if it has one.
    note
        Tells the user of a wait for another writer.

    Raises
    ------
    UsageError
        If ``output`` is a file or is named like one, or if `Folder.check` refuses one of ``names``.
    MatrecError
        If another command is writing the folder.
    """
    url = files.absolute(output)
    is_new = not files.is_folder(url)
    if is_new:
        _check_new_name(output, suffix)
    try:
        with lock.held(url, note) as held:
            opened = Folder(held, inputs, note)
            opened.check(names)
            yield opened
    finally:
        if is_new and not files.is_remote(url):
            with suppress(OSError):  # it is not empty
                os.rmdir(url)


def check_folder(output: files.Location, names: Iterable[str] = (), *, inputs: Inputs = (), suffix: str = "") -> None:
    """Raise the `UsageError` that `folder` would, without holding the folder: before a download, for one."""
    url = files.absolute(output)
    if files.is_folder(url):
        Folder(lock.Lock(url), inputs).check(names)
    else:
        _check_new_name(output, suffix)


def _check_new_name(output: files.Location, suffix: str) -> None:
    url = files.absolute(output)
    if files.exists(url):
        raise UsageError(f"{output} is a file; give -o a folder")
    wrong = guards.wrong_suffix(url, [suffix])
    if wrong:
        renamed = os.path.splitext(os.path.basename(url))[0] + suffix
        raise UsageError(f"{output} would be a folder, not a {wrong} file; give -o a name such as {renamed}")
