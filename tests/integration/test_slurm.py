import getpass
import json
import os
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import matrec_dist
from matrec_dist.execution import keeper
from matrec_dist.execution.connect import connected
from matrec_dist.execution.preflight import Needs
from matrec_dist.execution.runner import Runner
from matrec_dist.execution.spec import Batch
from tests.execution.test_jobs import state
from tests.helpers import Counting, answers, matrec, wait_for
from tests.integration.conftest import free_port
from tests.pages import search_on_a_cluster

CLUSTER = 'kind = "slurm"\nworkers = 2\nhost = "127.0.0.1"\n'


def queue():
    return subprocess.run(
        ["squeue", "-h", "-o", "%j %T"], capture_output=True, text=True, check=True
    ).stdout.splitlines()


@pytest.fixture(scope="module", autouse=True)
def slurm(start, environment):
    with tempfile.TemporaryDirectory() as name:  # short, for the socket's sake
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{socket.gethostname().partition('.')[0]}(127.0.0.1)",
            "SlurmUser": getpass.getuser(),
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "AuthInfo": f"socket={folder}/munge",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "ctld.pid",
            "SlurmdPidFile": folder / "d.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU_Memory",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
            "NodeName": "n1 NodeAddr=127.0.0.1 CPUs=6 RealMemory=20000",
            "PartitionName": "debug Nodes=n1 Default=YES State=UP",
        }
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        environment.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/key"], check=True)
        paths = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        start("munged", "-F", *(f"--{option}={folder}/{file}" for option, file in paths.items()))
        wait_for((folder / "munge").exists)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D", "-N", "n1")
        wait_for(lambda: "idle" in subprocess.run(["sinfo", "-h"], capture_output=True, text=True).stdout)
        yield
        subprocess.run(["scancel", "--partition", "debug"], check=True)
        wait_for(lambda: not queue())


def test_a_submitted_search_is_followed_to_the_local_runs_result(searched, photos, tmp_path):
    run = tmp_path / "a b's $(run) %j"
    (tmp_path / "c.toml").write_text(CLUSTER + "cores = 2\n")
    submit, search = (
        ("submit", "--cluster", tmp_path / "c.toml"),
        ("search", photos, "-o", run, "--config", searched / "config.toml"),
    )
    assert "#SBATCH -t 12:00:00" in matrec(*submit, "--dry-run", "--", *search).stdout
    assert not queue()
    matrec(*submit, "--", *search)
    wait_for(lambda: state(run)["state"] not in ("queued", "running"))
    assert state(run)["state"] == "finished", matrec("logs", run).stdout
    assert answers(run) == answers(searched)
    wait_for(lambda: not queue())


def test_the_walk_through(tmp_path):
    search_on_a_cluster(tmp_path, lambda cluster_file: cluster_file + 'host = "127.0.0.1"\n')
    wait_for(lambda: not queue())


def test_the_scheduler_wants_tls_and_cancelling_frees_the_workers(photos, tmp_path):
    (tmp_path / "c.toml").write_text(CLUSTER + "min_workers = 1\n")
    matrec("submit", "--cluster", tmp_path / "c.toml", "--", "search", photos, "-o", tmp_path / "run", "--splits", 300)
    wait_for(lambda: sum("worker" in line for line in queue()) == 2)
    driver = psutil.Process(json.loads((tmp_path / "run/.job/status.json").read_text())["pid"])
    assert {c.laddr.ip for c in driver.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    number = subprocess.check_output(["squeue", "-h", "-o", "%i", "-S", "-i"], text=True).split()[0]
    assert " tls://127.0.0.1" in subprocess.check_output(["scontrol", "write", "batch_script", number, "-"], text=True)
    matrec("cancel", tmp_path / "run")
    wait_for(lambda: not queue(), 60)
    assert state(tmp_path / "run")["state"] == "cancelled"


def test_workers_that_retire_before_their_walltime_are_replaced(searched, photos, tmp_path):
    (tmp_path / "c.toml").write_text(CLUSTER + 'cores = 2\nwalltime = "00:00:21"\n')
    jobs = set()

    class Slow(matrec_dist.Progress):
        def advance(self, stage, done, total):
            def replaced():
                jobs.update(subprocess.check_output(["squeue", "-h", "-o", "%i"], text=True).split())
                return len(jobs) > 1

            if stage == "encoding":
                wait_for(replaced)

    matrec_dist.search(
        photos, tmp_path / "run", config=searched / "config.toml", cluster=tmp_path / "c.toml", progress=Slow()
    )
    assert answers(tmp_path / "run") == answers(searched)


@pytest.mark.parametrize(
    ("line", "message"), [('queue = "absent"', "sbatch failed"), ('setup = ["exit 3"]', "ended before")]
)
def test_workers_that_cannot_start_are_an_error_and_not_a_wait(line, message, photos, tmp_path):
    (tmp_path / "c.toml").write_text(CLUSTER + line)
    assert (
        message in matrec("search", photos, "-o", tmp_path / "run", "--cluster", tmp_path / "c.toml", status=1).stderr
    )


def set_partition(state):
    subprocess.run(["scontrol", "update", "PartitionName=debug", f"State={state}"], check=True)


def test_a_refused_replacement_is_retried_and_at_last_fails_in_slurms_words(monkeypatch):
    monkeypatch.setattr(keeper, "ABSENT_FOR", 1)
    monkeypatch.setattr(keeper, "RETRY_DELAYS", (2, 2, 2, 2))

    def lose_the_worker():
        time.sleep(2 * keeper.TICK)  # until it is known to have connected
        set_partition("DRAIN")
        subprocess.run(["scancel", "--partition", "debug"], check=True)
        wait_for(lambda: not cluster.client.nthreads())

    class Mending(Counting):
        def note(self, text):
            super().note(text)
            if "trying again" in text:
                set_partition("UP")

    progress = Mending()
    try:
        with connected(Batch(kind="slurm", workers=1, host="127.0.0.1"), None, Needs(), [], progress) as cluster:
            runner = Runner(lambda: cluster, progress)
            lose_the_worker()
            assert runner.run("adding", [partial(sum, [1, 2])]) == [3]
            assert "sbatch failed" in progress.notes[-1]
            progress.note = progress.notes.append
            lose_the_worker()
            with pytest.raises(matrec_dist.MatrecError, match=r"sbatch failed: .*partition"):
                runner.run("adding", [partial(sum, [1, 2])])
    finally:
        set_partition("UP")


def test_an_adaptive_cluster_grows_with_the_work_and_shrinks_after_it(monkeypatch):
    monkeypatch.setattr(keeper, "SURPLUS_FOR", 3)

    def job_numbers(batch):
        time.sleep(0.5)
        return [os.environ["SLURM_JOB_ID"] for _ in batch]

    wait_for(lambda: not queue())
    spec = Batch(kind="slurm", workers=3, min_workers=1, host="127.0.0.1")
    with connected(spec, None, Needs(), [], Counting()) as cluster:
        runner = Runner(lambda: cluster, Counting())
        assert len(queue()) == 1
        assert len(set(runner.map_batches("waiting", job_numbers, range(100), 1))) == 3
        wait_for(lambda: len(queue()) == len(cluster.client.nthreads()) == 1, 60)
        assert runner.run("adding", [partial(sum, [1, 2])]) == [3]
    wait_for(lambda: not queue())
