"""Tasks as they travel: pickled once by the driver, and opened only by a worker with the same versions.

A user's own feature travels as bytecode, which crashes another Python. Sealed, it is safe from a scheduler or
a late worker that has one. The scheduler is also spared the work of unpickling, and the tasks' imports.
"""

import pickle
import uuid
from collections.abc import Mapping

from matrec_dist.errors import MatrecError
from matrec_dist.execution import versions


class Sealed:
    """A value or a function that Dask is not to look inside, hash or share between runs.

    Parameters
    ----------
    value
        Anything that can be pickled. Calling the sealed function opens it and its sealed arguments.
    required
        The versions that a worker must have to open it. None, for workers that are known to have them.
    """

    __name__ = "photos"  # as the dashboard shows it

    def __init__(self, value: object, required: Mapping[str, str] | None = None) -> None:
        from distributed.protocol.pickle import dumps

        self.pickled = dumps(value)
        self.required = required
        self.token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, *arguments: "Sealed") -> object:
        if self.required and self.required != versions.installed():
            from distributed import get_worker

            raise MatrecError(versions.mismatch(get_worker().address, versions.installed(), self.required))
        from matrec_dist.execution.threads import one_thread

        function = pickle.loads(self.pickled)
        values = [pickle.loads(argument.pickled) for argument in arguments]
        with one_thread():
            return function(*values)


def call(function: Sealed, *arguments: Sealed) -> object:
    """Run a sealed function on a worker."""
    return function(*arguments)


def partition(function: Sealed, batch: Sealed) -> list[object]:
    """A bag's partition, whose one element is the batch's results. Dask would send a long list item by item."""
    return [function(batch)]


def in_order(first: int, key: str | tuple[str, int]) -> int:
    """A partition's priority. Left to itself, Dask does the first batch last, and no result could stream."""
    number = key[1] if isinstance(key, tuple) else 0
    return -(first + number)
