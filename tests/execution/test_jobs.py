import json
import subprocess
import time

import psutil
import pytest

from matrec_dist.errors import UsageError
from matrec_dist.execution.local import default_workers
from matrec_dist.execution.preflight import Needs
from matrec_dist.execution.spec import read_spec
from tests.helpers import MATREC, answers, matrec, wait_for


def state(run):
    return json.loads(matrec("status", run, "--format", "json").stdout)


def test_a_detached_search_is_followed_to_its_end(searched, photos, tmp_path):
    run = tmp_path / "run"
    matrec("submit", "--", "search", photos, "-o", run, "--config", searched / "config.toml")
    assert "best so far" in matrec("logs", run, "--follow").stdout
    assert state(run)["state"] == "finished"
    assert state(run)["best"]["features"] == json.loads((run / "results.json").read_text())["features"]
    assert answers(run) == answers(searched)


def test_a_job_is_cancelled_and_another_fails_with_its_reason(photos, tmp_path):
    command = ("submit", "--", "search", photos, "-o", tmp_path / "run", "--splits", 200)
    matrec(*command)
    try:
        wait_for(lambda: state(tmp_path / "run").get("stage") == "fitting dictionaries")
        assert "already running" in matrec(*command, status=1).stderr
    finally:
        matrec("cancel", tmp_path / "run")
    assert state(tmp_path / "run")["state"] == "cancelled"
    matrec("submit", "--", "predict", tmp_path / "run", photos, "-o", tmp_path / "out.csv")
    wait_for(lambda: state(tmp_path / "out.csv")["state"] != "running")
    assert state(tmp_path / "out.csv")["state"] == "failed"
    assert "no model" in state(tmp_path / "out.csv")["error"]


@pytest.mark.parametrize("delay", [0, 0.4, 0.9])
def test_sigterm_while_the_cluster_starts_ends_quietly_and_leaves_no_process(delay, photos, tmp_path):
    command = [*MATREC, "search", str(photos), "-o", str(tmp_path / "run")]
    driver = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_for(driver.children)
    time.sleep(delay)
    family = driver.children(recursive=True)
    driver.terminate()
    messages = driver.communicate(timeout=30)[1]
    assert (driver.returncode, "interrupted" in messages, "Traceback" in messages) == (130, True, False)
    assert not psutil.wait_procs(family, 10)[1]


def test_a_mistyped_command_is_refused_at_once(tmp_path):
    assert "--wrods" in matrec("submit", "--", "search", ".", "-o", tmp_path / "r", "--wrods", 3, status=2).stderr
    assert "credentials" in matrec("submit", "--", "search", "s3://a:b@bucket/x", "-o", tmp_path / "r", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_manifest_keeps_users_text_as_text_and_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    (tmp_path / "k.toml").write_text('kind = "kubernetes"\nimage = "matrec"\nsecret = "keys"\nmin_workers = 1\n')
    submit = ("submit", "--cluster", tmp_path / "k.toml", "--dry-run", "--", "train", "s3://b/$(HOME)", "-o")
    text = matrec(*submit, "s3://b/run").stdout
    policy, job, scaler = map(json.loads, text.split("\n---\n"))
    assert (policy["kind"], scaler["kind"]) == ("NetworkPolicy", "DaskAutoscaler")
    assert "s3://b/$$(HOME)" in job["spec"]["job"]["spec"]["containers"][0]["command"]
    assert job["spec"]["cluster"]["spec"]["scheduler"]["service"]["type"] == "ClusterIP"
    assert "hunter2" not in text
    assert "vanish" in matrec(*submit, tmp_path / "run", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "slrum"', "did you mean slurm"),
        ('kind = "htcondor"', "--scheduler"),
        ('kind = "slurm"\nwalltime = "soon"', "walltime"),
        ('kind = "slurm"\nqueue = "a\\nrm x"', "queue"),
        ('kind = "slurm"\nsetup = ["export HF_TOKEN=abc"]', "HF_TOKEN"),
        ('kind = "kubernetes"\nimage = "i"\nenv.AWS_SECRET_ACCESS_KEY = "abc"', "name a Secret"),
        ('kind = "kubernetes"', "image is missing"),
    ],
)
def test_mistakes_in_a_cluster_file(text, message, tmp_path):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(UsageError, match=message) as raised:
        read_spec(tmp_path / "c.toml")
    assert "abc" not in str(raised.value)


def test_the_default_workers_fit_the_memory_and_a_gpus(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 16)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 40 * 2**30)
    assert default_workers(Needs(gpu_rooms=[lambda: None])) == 16
    assert default_workers(Needs(memory=4 * 2**30)) == 8
    assert default_workers(Needs(gpu_rooms=[lambda: 6, lambda: 9])) == 3
