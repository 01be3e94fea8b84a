"""What a store holds, and removing what no run has used lately."""

import json
import os
import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from matrec_dist import files, heartbeat
from matrec_dist.store.store import FORMAT, Store

DAY = 86400


class Item(NamedTuple):
    url: str
    kind: str
    size: int
    keys: list[str]  #: it is in use if any of these is


def _items(store: Store) -> list[Item]:
    found, tables = [], store.tables()
    folders = [*tables, *(entry.name for entry in files.entries(store.url) if entry.is_folder)]
    for folder in folders:
        for entry in files.entries(store.path(folder)):
            if entry.name.endswith((".zip", ".partial")):
                kind = "unfinished" if entry.name.endswith(".partial") else folder.partition("/")[0]
                keys = tables.get(folder) or [os.path.splitext(entry.name)[0]]
                found.append(Item(entry.url, kind, int(entry.stamp.partition(":")[0] or 0), keys))
    return found


def _leases(store: Store) -> dict[str, dict[str, Any]]:
    leases = {}
    for entry in files.entries(store.path("leases")):
        with suppress(FileNotFoundError, ValueError):
            lease = json.loads(files.read(entry.url))
            age = time.time() - lease["time"]
            leases[entry.url] = lease | {"age": age, "live": lease["live"] and age < heartbeat.DEAD_AFTER}
    return leases


def _totals(items: list[Item]) -> dict[str, dict[str, int]]:
    counts, sizes = Counter(item.kind for item in items), Counter[str]()
    for item in items:
        sizes[item.kind] += item.size
    return {kind: {"files": counts[kind], "bytes": sizes[kind]} for kind in sorted(counts)}


def info(store: Store) -> dict[str, Any]:
    leases = _leases(store).values()
    return {"format": FORMAT, "contents": _totals(_items(store)), "live_runs": sum(each["live"] for each in leases)}


def prune(store: Store, older_than: float, dry_run: bool = False) -> dict[str, Any]:
    """Remove what no live run claims and no run has used for ``older_than`` days.

    Files are listed before leases are read, and a run claims a key before it writes or looks for it. One
    that claims an old file in the moment of its removal finds it missing, and computes it again.
    """
    items, leases = _items(store), _leases(store)
    kept = {url: each for url, each in leases.items() if each["live"] or each["age"] < older_than * DAY}
    used = {key for each in kept.values() for key in each["keys"]}
    live = sum(each["live"] for each in kept.values())
    doomed = [i for i in items if (not live if i.kind == "unfinished" else used.isdisjoint(i.keys))]
    for url in [] if dry_run else [*(item.url for item in doomed), *(leases.keys() - kept.keys())]:
        files.remove(url)
    return {"contents": _totals(doomed), "live_runs": live}
