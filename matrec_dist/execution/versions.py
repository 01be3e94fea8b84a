"""Whether a worker runs what the driver runs."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata

#: Those whose arithmetic or messages must match.
PACKAGES = ("matrec-dist", "distributed", "dask-ml", "numpy", "numba", "scikit-learn", "pillow", "pydantic")


@cache
def installed() -> dict[str, str]:
    """The versions of Python and of `PACKAGES` in this process."""
    found = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for name in PACKAGES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "none"
    return found


def mismatch(address: str, worker: Mapping[str, str], driver: Mapping[str, str]) -> str | None:
    """A message that names each version in which the worker at ``address`` differs, if any does."""
    differing = [name for name in driver if worker.get(name, "none") != driver[name]]
    if not differing:
        return None
    listed = ", ".join(f"{name} {worker.get(name, 'none')} (here: {driver[name]})" for name in differing)
    return f"the worker at {address} has {listed}; install the same versions there"
