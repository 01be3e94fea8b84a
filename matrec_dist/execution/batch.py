"""SLURM and the other batch systems, through dask-jobqueue."""

import logging
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matrec_dist.errors import MatrecError
from matrec_dist.execution.cluster import LOOPBACK, WORKER_ENVIRONMENT, Cluster
from matrec_dist.execution.spec import BATCH_SYSTEMS, STATE, Batch, in_bytes, in_seconds, needs_extra

CHECK_EVERY = 3  # seconds
ABSENT_CHECKS = 4  # before a job whose workers have gone is replaced; its nanny may only be restarting one


def _cluster_class(kind: str) -> Any:
    try:
        import dask_jobqueue
    except ImportError:
        raise needs_extra("hpc") from None
    return getattr(dask_jobqueue, BATCH_SYSTEMS[kind])


def _job_options(spec: Batch, name: str, log: str, environment: dict[str, str]) -> dict[str, Any]:
    """Paths go into the script's body, where they can be quoted, and never into its directives."""
    exports = [f"export {key}={shlex.quote(value)}" for key, value in (environment | spec.env).items()]
    options = {key: value for key in ("queue", "account") if (value := getattr(spec, key))}
    if spec.kind != "htcondor":
        options["walltime"] = spec.walltime
    return options | {
        "job_name": name,
        "job_extra_directives": spec.directives + ["-o /dev/null"] * (spec.kind == "slurm"),
        "job_script_prologue": [f"exec >>{shlex.quote(log)} 2>&1", *spec.setup, *exports],
    }


def run(*command: str, script: str | None = None) -> str:
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=120)
    except FileNotFoundError:
        raise MatrecError(f"{command[0]} is not on this machine's PATH; run this on a login node") from None
    if done.returncode:
        raise MatrecError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


@contextmanager
def batch_cluster(spec: Batch, name: str) -> Iterator[Cluster]:
    """A client, and a check that raises once no worker can come. Only holders of its TLS key may connect."""
    from distributed import Client
    from tornado.ioloop import PeriodicCallback

    kind, log = _cluster_class(spec.kind), os.path.join(STATE, f"{name}-workers.log")
    submit_command = shlex.split(kind.job_cls.submit_command)[0]
    if not shutil.which(submit_command):
        run(submit_command)
    os.makedirs(STATE, 0o700, exist_ok=True)
    seconds = in_seconds(spec.walltime)
    margin = min(max(20, seconds // 10), seconds // 3)  # workers hand over their results before they are killed
    arguments = ["--lifetime", f"{seconds - margin}s", "--lifetime-stagger", f"{margin // 3}s"]
    arguments += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    arguments += ["--host", spec.host] * spec.host.startswith("127.")
    options: dict[str, Any] = _job_options(spec, f"{name}-worker", log, WORKER_ENVIRONMENT) | {
        "cores": spec.cores,
        "processes": spec.cores,
        "memory": f"{in_bytes(spec.memory) * spec.cores}B",
        "interface": spec.interface or None,
        "shared_temp_directory": STATE,
        "silence_logs": logging.CRITICAL,
    }
    options |= spec.options
    options["worker_extra_args"] = arguments + options.get("worker_extra_args", [])
    scheduler = {"dashboard_address": f"{LOOPBACK}:0"} | ({"host": spec.host} if spec.host else {})
    options |= {"security": True, "scheduler_options": scheduler | options.get("scheduler_options", {})}
    try:
        cluster = kind(**options)
    except (ValueError, TypeError, RuntimeError) as error:
        raise MatrecError(f"cannot start the {spec.kind} cluster: {str(error).splitlines()[0]}") from None
    with cluster, Client(cluster, set_as_default=False) as client:
        most = -(-spec.workers // spec.cores)
        least = most if spec.min_workers is None else -(-spec.min_workers // spec.cores)
        if spec.kind == "slurm":
            run("sbatch", "--test-only", script=cluster.job_script())
        try:
            cluster.scale(jobs=max(1, least))
            cluster.sync(cluster._correct_state)  # a refused job is an error now, not a long wait
        except RuntimeError as error:
            raise MatrecError(f"{submit_command} failed: {' '.join(str(error).split('stderr:')[-1].split())}") from None
        keeper = PeriodicCallback(_Keeper(cluster, least), 1000 * CHECK_EVERY)
        cluster.loop.add_callback(keeper.start)
        if least < most:
            cluster.adapt(minimum_jobs=max(1, least), maximum_jobs=most, interval="2s", wait_count=15)

        def check() -> None:
            if (
                spec.kind == "slurm"
                and not cluster.scheduler.n_tasks > 1
                and not run("squeue", "-h", "-n", f"{name}-worker").strip()
            ):
                raise MatrecError(f"the worker jobs ended before any connected; see {log}")

        try:
            yield Cluster(client, check)
        finally:
            cluster.loop.add_callback(keeper.stop)


class _Keeper:
    """Replaces jobs whose workers have retired or died, which dask-jobqueue does not always do."""

    def __init__(self, cluster: Any, least: int) -> None:
        self.cluster, self.least = cluster, least
        self.absences: Counter[str] = Counter()

    async def __call__(self) -> None:
        names = {str(worker.name) for worker in self.cluster.scheduler.workers.values()}
        names |= {name.rpartition("-")[0] for name in names}
        for job in list(self.cluster.worker_spec):
            if job in names:
                self.absences[job] = 0
            elif job in self.absences:
                self.absences[job] += 1
                if self.absences[job] >= ABSENT_CHECKS:
                    del self.absences[job]
                    self.cluster.worker_spec.pop(job, None)
                    await self.cluster._correct_state()  # closes the old job, whose name the new one may take
                    self.cluster.scale(jobs=max(1, self.least, len(self.cluster.worker_spec)))


def driver_script(spec: Batch, name: str, command: Sequence[str], log: str, environment: dict[str, str]) -> str:
    if spec.kind == "htcondor":
        raise MatrecError("submit cannot write HTCondor jobs; run the command itself with --cluster")
    options = _job_options(spec, name, log, environment) | {"walltime": spec.driver_walltime}
    job = _cluster_class(spec.kind).job_cls(cores=1, memory=spec.driver_memory, **options)
    lines = [job.shebang, job.job_header, *options["job_script_prologue"], f"cd {shlex.quote(os.getcwd())} || exit"]
    return "\n".join([*lines, f"exec {shlex.join(command)}", ""])


def submit(kind: str, script: str) -> str:
    job = _cluster_class(kind).job_cls
    answer = run(*shlex.split(job.submit_command), script=script)
    found = re.search(job.job_id_regexp, answer)
    if not found:
        raise MatrecError(f"cannot find a job's number in {answer!r}")
    return found["job_id"]


def state(kind: str, name: str) -> str | None:
    """``queued``, ``running`` or ``ended``; nothing where only the heartbeat can tell."""
    if kind != "slurm" or not shutil.which("squeue"):
        return None
    listed = run("squeue", "-h", "-n", name, "-o", "%T").strip()
    return "ended" if not listed else "queued" if listed in ("PENDING", "CONFIGURING") else "running"


def cancel(kind: str, name: str, number: str) -> None:
    """Elsewhere than SLURM, the driver cancels its workers as it stops, or they leave when it is gone."""
    if kind == "slurm":
        for job in (name, f"{name}-worker"):
            run("scancel", "--name", job)
    else:
        run(*shlex.split(_cluster_class(kind).job_cls.cancel_command), number)
