"""Commands that outlive the terminal: submitting, watching and cancelling them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from matrec_dist import files, heartbeat, outputs
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.execution import batch_systems, kubernetes, manifests
from matrec_dist.execution.connect import new_name
from matrec_dist.execution.spec import STATE, Batch, Kubernetes, Local, read_spec
from matrec_dist.execution.status import FOLDER_VARIABLE, NAME_VARIABLE, Record, Status, Submission, run_folder

ACTIVE = ("queued", "running")
STOP_WITHIN = 15  # seconds, after which a cancelled process is killed


@dataclass(frozen=True)
class Job:
    """A command's records. It has no submission if it was run by hand, and no status until it starts."""

    folder: str
    submission: Submission | None
    status: Status | None

    @property
    def process_record(self) -> Record:
        """The record that names its process."""
        return self.submission or self.status or Record()


@dataclass(frozen=True)
class JobState:
    """What `matrec status` shows.

    Attributes
    ----------
    state
        queued, running, finished, failed, cancelled, interrupted or dead.
    silent_seconds
        Since the last heartbeat, or since it was submitted.
    submission, status
        Its records, with their defaults where it has none.
    """

    state: str
    silent_seconds: int
    submission: Submission
    status: Status

    def as_json(self) -> dict[str, object]:
        """The fields of ``status --format json``."""
        submission, status = self.submission, self.status
        shown: dict[str, object] = {"state": self.state, "silent_seconds": self.silent_seconds}
        shown |= {"name": submission.name, "kind": submission.kind, "number": submission.number or None}
        if status.stage:
            shown |= {"stage": status.stage, "done": status.done, "total": status.total}
            shown["seconds_left"] = status.seconds_left
        if status.best:
            shown["best"] = status.best
        if status.error:
            shown["error"] = status.error
        return shown


def _folders(output: files.Location) -> tuple[str, str, str]:
    """Where a job keeps its records: in a RUN, beside another output, or here if only pods see those."""
    url = files.absolute(output)
    return run_folder(url), f"{url}.job", os.path.join(STATE, files.digest(url))


def submit(
    arguments: Sequence[str], output: str, cluster: str | None, *, into_folder: bool, dry_run: bool = False
) -> str:
    """Start a command as a detached process, a batch job or a DaskJob.

    Parameters
    ----------
    arguments
        What follows ``matrec``.
    output, into_folder
        What the command writes, and whether that is a folder.
    cluster
        A cluster file, if any.
    dry_run
        Start nothing.

    Returns
    -------
    str
        The job's name or, for a dry run, the script or manifest that would start it.
    """
    spec = read_spec(cluster) if cluster else Local(kind="local")
    name = new_name()
    url = files.absolute(output)
    inside, beside, private = _folders(output)
    folder = inside if into_folder else beside
    environment = {FOLDER_VARIABLE: folder, NAME_VARIABLE: name}
    log = os.path.join(STATE, f"{name}.log") if files.is_remote(url) else files.join(folder, "log.txt")
    command = [sys.executable, "-m", "matrec_dist", *arguments]
    if cluster:
        command += ["--cluster", files.absolute(cluster)]

    if isinstance(spec, Kubernetes):
        if not files.is_remote(url):
            if not manifests.mounted(spec, url):
                raise UsageError(f"{url} would vanish with its pod; write to S3, or under one of {cluster}'s volumes")
            if not any(os.path.isdir(point) for point in spec.volumes.values()):
                folder = private
        objects = manifests.job_objects(spec, name, arguments, environment)
        text = "\n---\n".join(json.dumps(item, indent=2) for item in objects)
    elif isinstance(spec, Batch):
        text = batch_systems.driver_script(spec, name, command, log, environment)
    else:
        text = shlex.join(command)
    if dry_run:
        return text

    submission = Submission(name=name, kind=spec.kind, log=log, time=time.time())
    with outputs.folder(folder) as held:
        _clear_earlier_job(output)
        held.reserve([Submission.FILE, Status.FILE, "log.txt"])
        files.remove(files.join(folder, Status.FILE))
        if isinstance(spec, Kubernetes):
            _submit_to_kubernetes(objects, replace(submission, namespace=spec.namespace), folder)
        elif isinstance(spec, Batch):
            files.write({log: b""})
            replace(submission, number=batch_systems.submit(spec.kind, text)).write(folder)
        else:
            files.write({log: b""})
            submission.of_process(_detach(command, log, environment)).write(folder)
    return name


def _submit_to_kubernetes(objects: Sequence[manifests.Object], submission: Submission, folder: str) -> None:
    submission.write(folder)  # first, so that no job is ever without a record
    try:
        kubernetes.submit(objects)
    except MatrecError:
        files.remove(files.join(folder, Submission.FILE))
        raise


def _clear_earlier_job(output: str) -> None:
    """Its record is about to be replaced, and `cancel` could then no longer find what it left running."""
    try:
        job = _find(output)
    except UsageError:
        return
    state = describe(output).state
    if state in ACTIVE:
        raise MatrecError(f"a job for {output} is already {state}; wait for it, or cancel it")
    if job.submission:
        _free_workers(job.submission, state)


def _detach(command: list[str], log: str, environment: dict[str, str]) -> int:
    with open(log, "ab") as stream:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env=os.environ | environment,
            start_new_session=True,
        )
    return child.pid


def _find(output: files.Location) -> Job:
    for folder in _folders(output):
        submission = Submission.read(folder)
        status = Status.read(folder)
        if submission and status and status.name != submission.name:  # the command was since run by hand
            submission = None
        if submission or status:
            return Job(folder, submission, status)
    raise UsageError(f"no job has been started for {output}")


def _outside_view(job: Job) -> str | None:
    """What the system that runs the job says of it, if it can be asked from here."""
    submission = job.submission
    if submission and submission.kind == "kubernetes":
        return kubernetes.state(submission.namespace, str(submission.name))
    if submission and submission.kind in batch_systems.SYSTEMS:
        states = batch_systems.queue(submission.kind)
        return None if states is None else states.get(submission.number, "dead")
    if job.process_record.is_here():
        return "running" if job.process_record.process() else "dead"
    return None


def describe(output: files.Location) -> JobState:
    """The state of the job that writes ``output``, from its own account and from the system that runs it."""
    job = _find(output)
    outside = None
    if not job.status or job.status.state == "running":
        outside = _outside_view(job)
        job = _find(output)  # it may have finished while we asked
    submission = job.submission or Submission()
    silence = time.time() - (job.status or submission).time
    if job.status and job.status.state != "running":
        state = job.status.state
    elif outside:
        state = outside
    elif not job.status:
        state = "queued"
    else:
        state = "dead" if silence > heartbeat.DEAD_AFTER else "running"
    if submission.cancelled and state != "finished":
        state = "cancelled"
    return JobState(state, round(silence), submission, job.status or Status())


def logs(output: files.Location) -> str:
    """All that the submitted job that writes ``output`` has printed."""
    submission = _find(output).submission
    if not submission:
        raise UsageError(f"{output} was not submitted, so its messages went to its terminal")
    if submission.kind == "kubernetes":
        return kubernetes.logs(submission.namespace, str(submission.name))
    return files.read(submission.log).decode(errors="replace")


def cancel(output: files.Location) -> bool:
    """Stop the job that writes ``output``, and free its workers. Returns whether it was still active."""
    job = _find(output)
    submission = job.submission
    state = describe(output).state
    if state in ACTIVE:
        if submission and submission.number:
            batch_systems.cancel(submission.kind, [submission.number])
        elif not submission or submission.kind == "local":
            _stop(job.process_record)
    if submission:
        _free_workers(submission, state)
    if submission and state in ACTIVE:
        replace(submission, cancelled=True).write(job.folder)
    return state in ACTIVE


def _free_workers(submission: Submission, state: str) -> None:
    if submission.kind == "kubernetes":
        kubernetes.cancel(submission.namespace, str(submission.name))
    elif state in (*ACTIVE, "dead"):
        batch_systems.cancel_workers(submission.kind, str(submission.name))


def _stop(record: Record) -> None:
    if not record.is_here():
        raise MatrecError(f"the job runs on {record.host}; cancel it there")
    process = record.process()
    if not process:
        return
    family = [process]
    with suppress(psutil.NoSuchProcess):
        family += process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + STOP_WITHIN
    while record.process() and time.monotonic() < deadline:
        time.sleep(0.1)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
