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
from typing import Any

import psutil

from matrec_dist import files, heartbeat
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.execution import batch, kubernetes, manifests, status
from matrec_dist.execution.connect import new_name
from matrec_dist.execution.spec import BATCH_SYSTEMS, STATE, Batch, Kubernetes, Local, read_spec

ACTIVE = ("queued", "running")


def _folders(output: files.Location) -> list[str]:
    """Where a job keeps its records: in a RUN, beside another output, or here if only pods see those."""
    url = files.absolute(output)
    return [status.run_folder(url), f"{url}.job", os.path.join(STATE, files.digest(url))]


def submit(
    arguments: Sequence[str], output: str, cluster: str | None, *, into_folder: bool, dry_run: bool = False
) -> str:
    """Start ``matrec ARGUMENTS``, which writes ``output``. Returns the job's name or, dry, what would start it."""
    spec, name = read_spec(cluster) if cluster else Local(kind="local"), new_name()
    url, (inside, beside, private) = files.absolute(output), _folders(output)
    folder = record_folder = inside if into_folder else beside
    environment = {status.FOLDER_VARIABLE: folder, status.NAME_VARIABLE: name}
    command = [sys.executable, "-m", "matrec_dist", *arguments]
    command += ["--cluster", files.absolute(cluster)] if cluster else []
    log = os.path.join(STATE, f"{name}.log") if files.is_remote(url) else files.join(folder, "log.txt")
    record: dict[str, Any] = {"name": name, "kind": spec.kind, "log": log, "time": time.time()}
    if isinstance(spec, Kubernetes):
        if not files.is_remote(url) and not manifests.mounted(spec, url):
            raise UsageError(f"{url} would vanish with its pod; write to S3, or under one of {cluster}'s volumes")
        if not files.is_remote(url) and not any(map(os.path.isdir, spec.volumes.values())):
            record_folder = private
        objects = manifests.job_objects(spec, name, arguments, environment)
        text = "\n---\n".join(json.dumps(item, indent=2) for item in objects)
    elif isinstance(spec, Batch):
        text = batch.driver_script(spec, name, command, log, environment)
    else:
        text = shlex.join(command)
    if dry_run:
        return text
    with suppress(UsageError):
        if (earlier := describe(output))["state"] in ACTIVE:
            raise MatrecError(f"a job for {output} is already {earlier['state']}; wait for it, or cancel it")
    files.remove(files.join(record_folder, status.STATUS))
    if isinstance(spec, Kubernetes):
        files.write({files.join(record_folder, status.JOB): b"{}"})  # fail here, not after the job has started
        kubernetes.submit(objects)
        record["namespace"] = spec.namespace
    else:
        files.write({log: b""})
        record |= (
            {"number": batch.submit(spec.kind, text)} if isinstance(spec, Batch) else _detach(command, log, environment)
        )
    status.write(record_folder, status.JOB, record)
    return name


def _detach(command: list[str], log: str, environment: dict[str, str]) -> dict[str, Any]:
    with open(log, "ab") as stream:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env=os.environ | environment,
            start_new_session=True,
        )
    return status.identity(child.pid)


def _records(output: files.Location) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The folder, the submitted job, and the command's own account. Either may be empty."""
    for folder in _folders(output):
        job, own = status.read(folder, status.JOB), status.read(folder, status.STATUS)
        if job and own and own["name"] != job["name"]:  # the command was since run by hand
            job = {}
        if job or own:
            return folder, job, own
    raise UsageError(f"no job has been started for {output}")


def _outside_view(job: dict[str, Any], own: dict[str, Any]) -> str | None:
    """What the system that runs the job says of it, if it can be asked from here."""
    if job.get("kind") == "kubernetes":
        return kubernetes.state(job["namespace"], job["name"])
    if job.get("kind") in BATCH_SYSTEMS:
        return batch.state(job["kind"], job["name"])
    if status.is_here(job or own):
        return "running" if status.living(job or own) else "ended"
    return None


def describe(output: files.Location) -> dict[str, Any]:
    """``state`` is queued, running, finished, failed, cancelled, interrupted or dead."""
    _, job, own = _records(output)
    outside = None
    if own.get("state", "running") == "running":
        outside = _outside_view(job, own)
        _, job, own = _records(output)  # it may have finished while we asked
    state, silence = own.get("state", "running"), time.time() - (own or job)["time"]
    if state == "running":
        stale = own and silence > heartbeat.DEAD_AFTER and outside is None
        state = "dead" if stale or outside == "ended" else outside or ("running" if own else "queued")
        state = state.replace("succeeded", "finished")
    if job.get("cancelled") and state != "finished":
        state = "cancelled"
    details = {key: own[key] for key in ("stage", "done", "total", "seconds_left", "best", "error") if key in own}
    where = {"name": job.get("name"), "kind": job.get("kind", "local"), "number": job.get("number")}
    return {"state": state, "silent_seconds": round(silence)} | where | details


def logs(output: files.Location) -> str:
    _, job, _ = _records(output)
    if not job:
        raise UsageError(f"{output} was not submitted, so its messages went to its terminal")
    if job["kind"] == "kubernetes":
        return kubernetes.logs(job["namespace"], job["name"])
    return files.read(job["log"]).decode(errors="replace")


def cancel(output: files.Location) -> bool:
    """Stop the job and free its workers. Returns whether it was still active."""
    folder, job, own = _records(output)
    state = describe(output)["state"]
    if job.get("kind") == "kubernetes":
        kubernetes.cancel(job["namespace"], job["name"])
    elif job.get("kind") in BATCH_SYSTEMS and state in (*ACTIVE, "dead"):
        batch.cancel(job["kind"], job["name"], job["number"])
    elif state in ACTIVE:
        if not status.is_here(job or own):
            raise MatrecError(f"the job runs on {(job or own)['host']}; cancel it there")
        _stop(status.living(job or own))
    if job and state in ACTIVE:
        status.write(folder, status.JOB, job | {"cancelled": True})
    return state in ACTIVE


def _stop(process: psutil.Process | None) -> None:
    if not process:
        return
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.send_signal(signal.SIGTERM)
        for _ in range(150):
            if process.status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.1)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
