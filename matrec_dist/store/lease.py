"""Each run's statement of what it uses in the store, kept fresh while it lives."""

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from matrec_dist import files
from matrec_dist.heartbeat import beating
from matrec_dist.store.store import Store


class Lease:
    def __init__(self, store: Store) -> None:
        self.url = store.path("leases", f"{uuid.uuid4().hex}.json")
        self.keys: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, keys: Iterable[str]) -> None:
        """Call this with columns' and records' keys before looking for them."""
        if new := set(keys) - self.keys:
            self.keys = self.keys | new
            self.write()

    def write(self, live: bool = True) -> None:
        with self._lock:
            state = {"time": time.time(), "live": live, "keys": sorted(self.keys)}
            files.write({self.url: json.dumps(state).encode()})


@contextmanager
def leased(store: Store) -> Iterator[Lease]:
    lease = Lease(store)
    lease.write()
    try:
        with beating(lease.write):
            yield lease
    finally:
        with suppress(OSError):
            lease.write(live=False)
