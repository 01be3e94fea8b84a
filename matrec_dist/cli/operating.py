"""Commands that run jobs in the background, and look after the store."""

import json
import os
import shlex
import time
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from matrec_dist.cli import options
from matrec_dist.cli.terminal import out, say, table
from matrec_dist.errors import UsageError

if TYPE_CHECKING:
    from matrec_dist.store.store import Store
    from matrec_dist.store.upkeep import Contents

WRITE_FOLDERS = ("demo", "search", "train", "sweep", "evaluate", "index")
LONG = (*WRITE_FOLDERS, "predict", "extract", "suggest")


@click.command(cls=options.Command, context_settings={"allow_interspersed_args": False})
@click.option("--cluster", metavar="FILE", help="Where to run.  [default: a detached process here]")
@click.option("--dry-run", is_flag=True, help="Print the script or manifest, and start nothing.")
@click.argument("arguments", nargs=-1, required=True, metavar="-- COMMAND...")
@click.pass_context
def submit(context: click.Context, cluster: str | None, dry_run: bool, arguments: tuple[str, ...]) -> None:
    """Start a long command that outlives the terminal.

    For example: matrec submit --cluster slurm.toml -- search photos -o runs/first
    """
    from matrec_dist import files
    from matrec_dist.execution import jobs

    if arguments[0] == "matrec":
        arguments = arguments[1:]
    name, *rest = arguments or [""]
    if name not in LONG:
        raise UsageError(f"submit cannot run {name!r}; choose from {', '.join(LONG)}")
    root = context.find_root()
    assert isinstance(root.command, click.Group)
    given = root.command.commands[name].make_context(name, list(rest), root).params
    if not given["output"]:
        raise UsageError("a submitted command needs -o, since nobody reads its standard output")
    if cluster and (given["cluster"] or given["scheduler"] or given["workers"]):
        raise UsageError("submit's --cluster already says where to run; drop the command's own such option")
    for argument in filter(files.is_remote, rest):
        files.absolute(argument[argument.index("://") - 1 :])  # refuses one that holds credentials
    output = given["output"]
    answer = jobs.submit([name, *rest], output, cluster, into_folder=name in WRITE_FOLDERS, dry_run=dry_run)
    if dry_run:
        click.echo(answer)
    else:
        say(f"submitted {answer}; follow it with: matrec status {shlex.quote(output)}")


@options.command
@options.path("run")
@options.as_json
def status(run: str, form: str) -> None:
    """Show a job's state, stage and best features so far."""
    from matrec_dist.execution import jobs

    job = jobs.describe(run)
    if form == "json":
        return click.echo(json.dumps(job.as_json(), indent=1))
    submission, own = job.submission, job.status
    remarks = {"dead": "it stopped without a word; see its logs, and repeat the command to resume it"}
    remark = own.error or remarks.get(job.state)
    out(f"state  {job.state}: {remark}" if remark else f"state  {job.state}")
    if submission.name:
        where = f"{submission.kind} {submission.number}".strip()
        out(f"job    {submission.name} ({where})")
    if own.stage and job.state != "finished":
        left = f", about {own.seconds_left} s left" if own.seconds_left and job.state == "running" else ""
        out(f"stage  {own.stage}, {own.done} of {own.total}{left}")
    if own.best:
        out(f"best   {' + '.join(own.best['features'])} ({own.best['accuracy']:.1%} in validation)")
    if job.state in ("running", "dead"):
        out(f"heard  {job.silent_seconds} s ago")


@options.command
@options.path("run")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the job ends.")
def logs(run: str, follow: bool) -> None:
    """Print a submitted job's messages."""
    from matrec_dist.execution import jobs

    shown, active = 0, True
    while active:
        active = follow and jobs.describe(run).state in jobs.ACTIVE
        lines = jobs.logs(run).splitlines()
        for line in lines[shown:]:
            out(line)
        shown = len(lines)
        if active:
            time.sleep(2)


@options.command
@options.path("run")
def cancel(run: str) -> None:
    """Stop a job and free its workers."""
    from matrec_dist.execution import jobs

    say("cancelled; finished work is kept in the store" if jobs.cancel(run) else "the job had already ended")


@click.group()
def store() -> None:
    """Look after a feature store."""


store_url = options.together(options.path("url", required=False), click.option("--store", "named", hidden=True))


def _opened(url: str | None) -> "Store":
    from matrec_dist import files
    from matrec_dist.store.store import Store

    usual = "store.zarr" if os.path.isdir("store.zarr") else "runs/store.zarr"
    return Store(files.absolute(url or usual)).open(create=False)


def _print_contents(found: "Contents") -> None:
    rows = [[kind, total.files, f"{total.bytes / 1e6:.1f}"] for kind, total in found.contents.items()]
    if rows:
        table(["kind", "files", "MB"], rows)
    out(f"live runs: {found.live_runs}")


@store.command("info", cls=options.Command)
@store_url
@options.as_json
def _info(url: str | None, named: str | None, form: str) -> None:
    """Show what the store at URL holds. The default is runs/store.zarr."""
    from matrec_dist.store import upkeep

    found = upkeep.info(_opened(url or named))
    if form == "json":
        click.echo(json.dumps(asdict(found), indent=1))
    else:
        _print_contents(found)


@store.command("prune", cls=options.Command)
@store_url
@click.option(
    "--older-than",
    type=click.FloatRange(0),
    default=30.0,
    metavar="DAYS",
    show_default=True,
    help="Keep what runs have used since; 0 keeps only live runs' work.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
def _prune(url: str | None, named: str | None, older_than: float, dry_run: bool) -> None:
    """Remove what no run has used lately. Models need nothing from a store."""
    from matrec_dist.store import upkeep

    found = upkeep.prune(_opened(url or named), older_than, dry_run)
    verb = "would remove" if dry_run else "removed"
    out(f"{verb}:" if found.contents else f"{verb} nothing")
    _print_contents(found)
