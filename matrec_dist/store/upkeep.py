"""What a store holds, and removing what no run has used lately."""

import os
from dataclasses import dataclass

from matrec_dist import files
from matrec_dist.store import lease
from matrec_dist.store.store import FORMAT, Store

DAY = 86400  # seconds
UNFINISHED = "unfinished"  # the kind of a file that is being written, or whose writer was killed


@dataclass(frozen=True)
class Item:
    """One stored file."""

    url: str
    kind: str
    size: int
    keys: list[str]  #: it is in use if any of these is


@dataclass
class Total:
    """How much there is of one kind."""

    files: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Contents:
    """What `info` found, or `prune` removed."""

    format: int
    contents: dict[str, Total]  #: by kind
    live_runs: int


def info(store: Store) -> Contents:
    """Count a store's files by kind, and the runs that are using it."""
    live_runs = sum(usage.is_live for usage in lease.read_all(store))
    return Contents(FORMAT, _totals(_items(store)), live_runs)


def prune(store: Store, older_than: float, dry_run: bool = False) -> Contents:
    """Remove what no live run claims and no run has used lately.

    Files are listed before leases are read, and a run claims a key before it writes or looks for it. One
    that claims an old file in the moment of its removal finds it missing, and computes it again.

    Parameters
    ----------
    store
        An open store.
    older_than
        Keep what was used within this many days.
    dry_run
        Only count.
    """
    items = _items(store)
    usages = lease.read_all(store)
    live_runs = sum(usage.is_live for usage in usages)
    used: set[str] = set()
    expired = []
    for usage in usages:
        if usage.is_live or usage.age < older_than * DAY:
            used.update(usage.keys)
        else:
            expired.append(usage.url)

    def is_needed(item: Item) -> bool:
        return live_runs > 0 if item.kind == UNFINISHED else not used.isdisjoint(item.keys)

    doomed = [item for item in items if not is_needed(item)]
    if not dry_run:
        for url in [item.url for item in doomed] + expired:
            files.remove(url)
    return Contents(FORMAT, _totals(doomed), live_runs)


def _items(store: Store) -> list[Item]:
    tables = store.tables()
    record_folders = [entry.name for entry in files.entries(store.url) if entry.is_folder]
    found = []
    for folder in [*tables, *record_folders]:
        for entry in files.entries(store.path(folder)):
            stem, suffix = os.path.splitext(entry.name)
            if suffix == ".partial":
                found.append(Item(entry.url, UNFINISHED, entry.size, []))
            elif suffix == ".zip":
                found.append(Item(entry.url, folder.partition("/")[0], entry.size, tables.get(folder) or [stem]))
    return found


def _totals(items: list[Item]) -> dict[str, Total]:
    totals = {kind: Total() for kind in sorted({item.kind for item in items})}
    for item in items:
        totals[item.kind].files += 1
        totals[item.kind].bytes += item.size
    return totals
