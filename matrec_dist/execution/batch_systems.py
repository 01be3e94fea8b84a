"""SLURM, PBS, LSF and Grid Engine: their job scripts, through dask-jobqueue, and their commands."""

import getpass
import math
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from matrec_dist.errors import MatrecError
from matrec_dist.execution.spec import Batch, in_bytes, in_seconds, needs_extra

COMMAND_TIMEOUT = 120  # seconds
#: Of a cluster file's ``options``, those that describe the site and so hold for the driver's job too.
SITE_OPTIONS = ("project", "lsf_units", "job_directives_skip", "shebang")

QueueState = Literal["queued", "running"]


@dataclass(frozen=True)
class BatchSystem:
    """How one batch system is spoken to.

    Attributes
    ----------
    cluster_class
        Its class in dask-jobqueue.
    directives
        For every job: inherit the shell's variables, and leave no output file, since the script keeps its own log.
    listing, state_column
        The command that lists jobs, one a line with its number first, and where a line has the job's state.
    queued, ended
        Patterns for the states of jobs that have yet to start, and of listed jobs that will not run again.
    """

    cluster_class: str
    directives: tuple[str, ...]
    listing: tuple[str, ...]
    state_column: int
    queued: str
    ended: str


SYSTEMS = {
    "slurm": BatchSystem(
        cluster_class="SLURMCluster",
        directives=("-o /dev/null",),
        listing=("squeue", "--all", "--noheader", "--user={user}", "--format=%i %T"),
        state_column=1,
        queued="PENDING|CONFIGURING|REQUEUE.*",
        ended="COMPLETING",
    ),
    "pbs": BatchSystem(
        cluster_class="PBSCluster",
        directives=("-V", "-S /bin/bash", "-j oe", "-o /dev/null"),
        listing=("qstat",),
        state_column=4,
        queued="[QHWT]",
        ended="[CF]",
    ),
    "lsf": BatchSystem(
        cluster_class="LSFCluster",
        directives=("-o /dev/null",),
        listing=("bjobs", "-w"),
        state_column=2,
        queued="PEND|PSUSP|PROV|WAIT",
        ended="DONE|EXIT",
    ),
    "sge": BatchSystem(
        cluster_class="SGECluster",
        directives=("-V", "-S /bin/bash", "-o /dev/null"),
        listing=("qstat", "-u", "{user}"),
        state_column=4,
        queued="h?R?qw?",
        ended="E.*|d.*",
    ),
}


def cluster_class(kind: str) -> Any:
    """dask-jobqueue's cluster class for a batch system. Its ``job_cls`` writes scripts."""
    try:
        import dask_jobqueue
    except ImportError:
        raise needs_extra("hpc") from None
    return getattr(dask_jobqueue, SYSTEMS[kind].cluster_class)


@dataclass(frozen=True)
class JobRequest:
    """What one job asks for. ``memory`` is for each of its cores."""

    name: str
    cores: int
    memory: str
    walltime: str
    log: str
    environment: Mapping[str, str]


def job_options(spec: Batch, job: JobRequest) -> dict[str, Any]:
    """dask-jobqueue's keywords for a job. Paths go into the script's body, where they can be quoted."""
    variables = {**job.environment, **spec.env}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    directives = list(SYSTEMS[spec.kind].directives)
    options: dict[str, Any] = {
        "job_name": job.name,
        "cores": job.cores,
        "processes": job.cores,
        "memory": f"{in_bytes(job.memory) * job.cores}B",
        "walltime": _walltime(spec.kind, job.walltime),
        "queue": spec.queue or None,
        "job_script_prologue": [f"exec >>{shlex.quote(job.log)} 2>&1", *spec.setup, *exports],
    }
    if spec.kind == "sge":
        directives += _grid_engine_directives(spec, job)
    elif spec.account:
        options["project" if spec.kind == "lsf" else "account"] = spec.account
    return options | {"job_extra_directives": directives + spec.directives}


def _walltime(kind: str, walltime: str) -> str:
    """Only SLURM knows days, and LSF takes hours and minutes."""
    if kind == "slurm":
        return walltime
    minutes, seconds = divmod(in_seconds(walltime), 60)
    if kind == "lsf":
        hours, minutes = divmod(minutes + math.ceil(seconds / 60), 60)
        return f"{hours:02}:{minutes:02}"
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}"


def _grid_engine_directives(spec: Batch, job: JobRequest) -> list[str]:
    """dask-jobqueue asks it for no cores or memory. ``h_vmem`` would cap address space, far above what is used."""
    megabytes = math.ceil(in_bytes(job.memory) / 2**20)
    directives = [f"-l mem_free={megabytes}M"]
    if job.cores > 1:
        directives.append(f"-pe {spec.parallel_environment} {job.cores}")
    if spec.account:
        directives.append(f"-A {spec.account}")
    return directives


def driver_script(spec: Batch, name: str, command: Sequence[str], log: str, environment: Mapping[str, str]) -> str:
    """The script of a job that runs ``command`` in the current folder."""
    request = JobRequest(name, 1, spec.driver_memory, spec.driver_walltime, log, environment)
    options = job_options(spec, request)
    options |= {key: spec.options[key] for key in SITE_OPTIONS if key in spec.options}
    job = cluster_class(spec.kind).job_cls(name=name, **options)
    lines = [job.shebang, job.job_header, *options["job_script_prologue"]]
    lines += [f"cd {shlex.quote(os.getcwd())} || exit", f"exec {shlex.join(command)}", ""]
    return "\n".join(lines)


def _run(command: Sequence[str], script: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, errors="replace", timeout=COMMAND_TIMEOUT
        )
    except FileNotFoundError:
        raise MatrecError(f"{command[0]} is not on this machine's PATH; run this on a login node") from None
    except subprocess.TimeoutExpired:
        raise MatrecError(f"{command[0]} gave no answer in {COMMAND_TIMEOUT} s") from None
    if done.returncode:
        words = (done.stderr or done.stdout).split()
        raise MatrecError(f"{command[0]} failed: {' '.join(words)}")
    return done.stdout


def submit(kind: str, script: str) -> str:
    """Submit a script, and return its job's number. A refusal is raised in the batch system's own words."""
    job = cluster_class(kind).job_cls
    answer = _run(shlex.split(job.submit_command), script)
    found = re.search(job.job_id_regexp, answer)
    if not found:
        raise MatrecError(f"cannot find a job's number in {answer!r}")
    return found["job_id"]


def queue(kind: str) -> dict[str, QueueState] | None:
    """The state of each job that has not ended, by its number. None, if the system cannot be asked from here."""
    system = SYSTEMS[kind]
    if not shutil.which(system.listing[0]):
        return None
    try:
        listed = _run([word.format(user=getpass.getuser()) for word in system.listing])
    except MatrecError as error:
        return {} if "No unfinished job" in str(error) else None  # LSF calls an empty list a failure
    states: dict[str, QueueState] = {}
    for line in listed.splitlines():
        number = re.match(r"\s*(\d+)", line)
        columns = line.split()
        if not number or len(columns) <= system.state_column:
            continue
        state = columns[system.state_column]
        if not re.fullmatch(system.ended, state):
            states[number[1]] = "queued" if re.fullmatch(system.queued, state) else "running"
    return states


def cancel(kind: str, numbers: Sequence[str]) -> None:
    """Cancel jobs by their numbers. Most systems call it a failure if one has already ended."""
    _run([*shlex.split(cluster_class(kind).job_cls.cancel_command), *numbers])


def cancel_workers(kind: str, name: str) -> None:
    """Cancel a driver's worker jobs. Elsewhere than SLURM, they leave when they find their scheduler gone."""
    if kind == "slurm":
        _run(["scancel", "--name", f"{name}-worker"])
