"""Each run's statement of what it uses in the store, kept fresh while it lives."""

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from matrec_dist import files, heartbeat
from matrec_dist.errors import StorageError
from matrec_dist.store.store import Store


class Lease:
    """The keys that this run uses, which pruning spares."""

    def __init__(self, store: Store) -> None:
        self.url = store.path("leases", f"{uuid.uuid4().hex}.json")
        self.keys: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, keys: Iterable[str]) -> None:
        """Call this with columns' and records' keys before looking for them."""
        new = set(keys) - self.keys
        if new:
            self.keys = self.keys | new  # a new set, since the heartbeat may be reading the old one
            self.write()

    def write(self, live: bool = True) -> None:
        """Put the keys and the time in the store."""
        with self._lock:
            state = {"time": time.time(), "live": live, "keys": sorted(self.keys)}
            files.write({self.url: json.dumps(state).encode()})


@dataclass(frozen=True)
class Usage:
    """A lease, as another process reads it."""

    url: str
    keys: list[str]
    age: float  #: seconds since its latest heartbeat
    is_live: bool


@contextmanager
def leased(store: Store) -> Iterator[Lease]:
    """Keep a lease in the store alive for as long as a run works."""
    lease = Lease(store)
    lease.write()
    try:
        with heartbeat.beating(lease.write):
            yield lease
    finally:
        with suppress(OSError, StorageError):
            lease.write(live=False)


def read_all(store: Store) -> list[Usage]:
    """The leases of live runs and of ended ones."""
    usages = []
    for entry in files.entries(store.path("leases")):
        with suppress(FileNotFoundError, ValueError):
            state = json.loads(files.read(entry.url))
            age = time.time() - state["time"]
            usages.append(Usage(entry.url, state["keys"], age, state["live"] and age < heartbeat.DEAD_AFTER))
    return usages
