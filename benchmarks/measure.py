"""Timing whole processes and single calls, and printing the figures as Markdown."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

import psutil

MATREC = (sys.executable, "-m", "matrec_dist")
# An installed package has its bytecode, as the peers' libraries do. A checkout must be allowed to keep its own.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Measured(NamedTuple):
    seconds: float
    peak_mb: float  #: of the largest single process
    output: str
    messages: str


def process(*command: Any, limit: float = math.inf) -> Measured:
    """One that passes ``limit`` seconds is stopped, and its time is infinite."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        began, peak = time.perf_counter(), 0
        child = psutil.Popen(list(map(str, command)), stdout=output, stderr=messages)
        members, looked = [child], began
        while child.poll() is None:
            with suppress(psutil.Error):
                if time.perf_counter() - looked > 0.5:
                    members, looked = [child, *child.children(recursive=True)], time.perf_counter()
                peak = max(peak, *(member.memory_info().rss for member in members))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                child.wait(0.1)
            if time.perf_counter() - began > limit and child.poll() is None:
                for member in members:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
                child.wait()
                return Measured(math.inf, peak / 2**20, "", "")
        seconds = time.perf_counter() - began
        output.seek(0), messages.seek(0)
        result = Measured(seconds, peak / 2**20, output.read(), messages.read())
    if child.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.messages[-3000:]}")
    return result


def peer(name: str, *arguments: Any, limit: float = math.inf) -> Measured:
    return process(sys.executable, "-m", f"benchmarks.peers.{name}", *arguments, limit=limit)


def call(function: Callable[[], Any], repeats: int = 15) -> float:
    """The median seconds, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return median(times[1:])


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: Any) -> None:
    print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def chosen(parts: Iterable[Callable[..., None]], names: list[str]) -> list[Callable[..., None]]:
    return [part for part in parts if not names or part.__name__ in names]
