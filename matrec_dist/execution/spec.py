"""Cluster files."""

import os
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from matrec_dist import files
from matrec_dist.data.tables import read_toml
from matrec_dist.errors import UsageError
from matrec_dist.settings.names import unknown
from matrec_dist.settings.options import STRICT, validated

BATCH_SYSTEMS = ("slurm", "pbs", "lsf", "sge")
#: Logs, temporary TLS credentials and job records that cannot live in a RUN. Batch jobs must see it.
STATE = os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "matrec")
_SECRET = re.compile(r"(?i)\w*(SECRET|TOKEN|PASSWORD|ACCESS_KEY|API_KEY)\w*(?==(?![\"']?[$`]))|://[^/\s]*@")


def in_bytes(size: str) -> int:
    """The bytes in a size such as ``2GB``."""
    from dask.utils import parse_bytes

    return parse_bytes(size)


def in_seconds(walltime: str) -> int:
    """The seconds in ``[DAYS-]HH:MM:SS``."""
    days, _, clock = walltime.rpartition("-")
    hours, minutes, seconds = map(int, clock.split(":"))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


def _known_size(size: str) -> str:
    if not in_bytes(size):
        raise ValueError("must be more than nothing")
    return size


Memory = Annotated[str, Field(pattern=r"^[\d.]+ ?[A-Za-z]+$"), AfterValidator(_known_size)]
Walltime = Annotated[str, Field(pattern=r"^(\d+-)?\d+:\d\d:\d\d$")]
Word = Annotated[str, Field(pattern=r"^[\w.,:/@+-]*$")]


class Local(BaseModel):
    """Processes on this machine."""

    model_config = STRICT

    kind: Literal["local"]
    workers: Annotated[int, Field(ge=1)] | None = None


class Remote(BaseModel):
    """What batch systems and Kubernetes are both told."""

    model_config = STRICT

    #: How many; ``--workers`` overrides it.
    workers: Annotated[int, Field(ge=1, le=10_000)] = 2
    #: Given this, their number adapts between it and ``workers``.
    min_workers: Annotated[int, Field(ge=0)] | None = None
    #: For each worker.
    memory: Memory = "2GB"
    #: For the driver of a submitted command, and its scheduler.
    driver_memory: Memory = "4GB"
    #: Variables for the driver and the workers. Secrets are refused here.
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = {}


class Batch(Remote):
    """Jobs of one of `BATCH_SYSTEMS`."""

    #: ``slurm``, ``pbs``, ``lsf`` or ``sge``. On any other system, start Dask yourself and give ``--scheduler``.
    kind: str
    #: Workers in each job.
    cores: Annotated[int, Field(ge=1)] = 1
    #: Of each worker job, as ``[DAYS-]HH:MM:SS``. Workers retire before it, and are replaced.
    walltime: Walltime = "01:00:00"
    #: Of a submitted command's driver.
    driver_walltime: Walltime = "12:00:00"
    #: The queue or partition.
    queue: Word = ""
    #: What the jobs are charged to.
    account: Word = ""
    #: The network that workers use, such as ``ib0``.
    interface: Word = ""
    #: The scheduler's address.
    host: Word = ""
    #: Grid Engine's, for ``cores`` above 1.
    parallel_environment: Word = "smp"
    #: Shell lines before each job's command.
    setup: list[str] = []
    #: More ``#SBATCH``, ``#PBS``, ``#BSUB`` or ``#$`` options.
    directives: list[str] = []
    #: Passed on to dask-jobqueue, which writes the scripts.
    options: dict[str, object] = {}


class Kubernetes(Remote):
    """Pods, through the Dask operator."""

    #: Always ``kubernetes``.
    kind: Literal["kubernetes"]
    #: The container image of every pod.
    image: str
    #: Where the job is made.
    namespace: str = "matrec"
    #: Whose Dask operator the network policy lets in.
    operator_namespace: str = "dask-operator"
    #: That the pods run as.
    service_account: str = "matrec"
    #: A Secret whose keys become the driver's and the workers' variables.
    secret: str = ""
    #: ReadWriteMany claims, and where each is mounted.
    volumes: dict[str, str] = {}


Spec = Local | Batch | Kubernetes


def read_spec(path: files.Location, workers: int | None = None) -> Spec:
    """Read and check a cluster file.

    Parameters
    ----------
    path
        The TOML file.
    workers
        Overrides the file's number.
    """
    table = read_toml(files.absolute(path))
    if workers:
        table["workers"] = workers
    kind = str(table.get("kind", "")).strip().lower()
    kinds: dict[str, type[Spec]] = {"local": Local, "kubernetes": Kubernetes, **dict.fromkeys(BATCH_SYSTEMS, Batch)}
    if kind not in kinds:
        problem = unknown(f"kind in {path}:", kind, kinds)
        raise UsageError(f"{problem}; on any other system, start Dask yourself and give --scheduler")
    spec = validated(kinds[kind], table | {"kind": kind}, f"{path}: ")
    if isinstance(spec, Remote):
        _refuse_secrets(spec, path)
        if (spec.min_workers or 0) > spec.workers:
            raise UsageError(f"{path}: min_workers is more than workers")
    return spec


def _refuse_secrets(spec: Remote, path: files.Location) -> None:
    lines = [f"{name}={value}" for name, value in spec.env.items()]
    if isinstance(spec, Batch):
        lines += spec.setup
    found = _SECRET.search("\n".join(lines))
    if found:
        what = "a URL with a password" if "@" in found.group() else found.group()
        remedy = "name a Secret in `secret`" if isinstance(spec, Kubernetes) else "export it in your shell"
        raise UsageError(f"{path} holds {what}, which would be copied into every job; {remedy} instead")


def needs_extra(extra: str) -> UsageError:
    """The error for a cluster whose libraries are not installed."""
    return UsageError(f"this cluster needs matrec's `{extra}` extra: install matrec again, with [{extra}] added")
