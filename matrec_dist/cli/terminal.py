"""Messages, tables and progress bars. Users' names are shown as text, never as markup or escape codes."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click

from matrec_dist.progress import Pace, Progress

if TYPE_CHECKING:
    import rich.progress

MOST_LISTED = 20
QUIET = 1  # seconds before a log's first line
LOG_EVERY = 10  # seconds


def printable(value: object) -> str:
    """The value as text, with control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def say(text: str) -> None:
    """Print a message, on standard error."""
    click.echo(printable(text), file=sys.stderr)


def out(text: str) -> None:
    """Print a result, on standard output."""
    click.echo(printable(text))


def say_skipped(skipped: Sequence[dict[str, str]], rest: str) -> None:
    """Name the first skipped photos, and say that ``rest`` has the others."""
    for item in skipped[:MOST_LISTED]:
        say(f"skipped {item['path']}: {item['reason']}")
    if len(skipped) > MOST_LISTED:
        say(f"{len(skipped)} skipped; {rest} names them all")
    elif skipped:
        say(f"{len(skipped)} skipped")


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table, on standard output."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        drawn.add_column(printable(name), overflow="fold")
    for row in rows:
        drawn.add_row(*map(printable, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000).print(drawn)


class Lines(Progress):
    """For logs: a line for each stage, and then one now and again. A command that is over in a moment has none."""

    def __init__(self) -> None:
        self.stages: set[str] = set()
        self.pace, self.said = Pace(), time.monotonic()
        self.quiet_until = self.said + QUIET

    def advance(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        left = self.pace.seconds_left(done, total)
        is_due = stage not in self.stages or now - self.said > LOG_EVERY
        if is_due and now > self.quiet_until and done < total:
            say(f"{stage}: {done}/{total}" + (f", about {left} s left" if left else ""))
            self.stages.add(stage)
            self.said = now

    def note(self, text: str) -> None:
        say(text)

    def best(self, features: list[str], accuracy: float) -> None:
        say(f"best so far: {' + '.join(features)} ({accuracy:.1%} in validation)")


class Bars(Lines):
    """For a terminal: a bar for each stage."""

    def __init__(self, display: "rich.progress.Progress") -> None:
        self.display = display
        self.tasks: dict[str, rich.progress.TaskID] = {}

    def advance(self, stage: str, done: int, total: int) -> None:
        if stage not in self.tasks:
            self.tasks[stage] = self.display.add_task(stage)
        if not done:
            self.display.reset(self.tasks[stage], total=total)
        self.display.update(self.tasks[stage], completed=done)


@contextmanager
def watching(run: str | None = None, *, bars: bool = True) -> Iterator[Progress]:
    """Show progress and, for a ``run`` or a submitted job, also record it for `matrec status`."""
    from matrec_dist.execution import status

    folder = os.environ.get(status.FOLDER_VARIABLE) or (run and status.run_folder(run))
    with _display(bars) as shown:
        tracked = status.tracking(folder, shown) if folder else nullcontext(shown)
        with tracked as progress:
            yield progress


@contextmanager
def _display(bars: bool) -> Iterator[Progress]:
    if not (bars and sys.stderr.isatty()):
        yield Lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        yield Bars(display)
