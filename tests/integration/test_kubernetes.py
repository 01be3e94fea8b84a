"""A real API server, controller manager and Dask operator. There are no nodes, so pods stay pending."""

import json
import os
import re
import subprocess
from importlib import resources
from pathlib import Path

import pytest
from distributed.security import Security

from tests.execution.test_jobs import state
from tests.helpers import answers, matrec, wait_for
from tests.integration.conftest import BIN, free_port, listening

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="module")
def kubectl(start, environment, tmp_path_factory):
    """An administrator's kubectl. The product itself gets only the role that deploy/ grants."""
    folder, (etcd, peer, api) = tmp_path_factory.mktemp("kubernetes"), (free_port() for _ in range(3))
    (folder / "key.pem").write_text(Security.temporary().tls_client_key)
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\nuser-token,user,2,matrec-users\n")
    for user in ("admin", "user"):
        cluster = {"server": f"https://127.0.0.1:{api}", "certificate-authority": str(folder / "apiserver.crt")}
        config = {"apiVersion": "v1", "kind": "Config", "current-context": "test"}
        config |= {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": f"{user}-token"}}],
        }
        config |= {"contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}]}
        (folder / user).write_text(json.dumps(config))
    client, peers = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
    urls = f"--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peers}"
    start(
        "etcd",
        f"--data-dir={folder}/etcd",
        *urls.split(),
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    )
    flags = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api}
        --cert-dir={folder} --token-auth-file={folder}/tokens.csv --authorization-mode=RBAC
        --service-account-key-file={folder}/key.pem --service-account-signing-key-file={folder}/key.pem
        --service-account-issuer=test --service-cluster-ip-range=10.0.0.0/24 --endpoint-reconciler-type=none"""
    start("kube-apiserver", *flags.split())

    def run(*arguments, check=True):
        command = ["kubectl", f"--kubeconfig={folder}/admin", f"--cache-dir={folder}/cache", "-n", "matrec"]
        done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    wait_for(lambda: listening(api) and run("get", "--raw", "/readyz", check=False) == "ok")
    [crds] = Path(str(resources.files("dask_kubernetes"))).glob("operator/deployment/helm/*/crds")
    run("apply", "--server-side", "-f", crds, "-f", DEPLOY / "kubernetes/matrec.yaml")
    run("wait", "--for=condition=established", "crd", "--all")
    controllers = "--controllers=deployment,replicaset,garbagecollector --secure-port=0 --leader-elect=false"
    start("kube-controller-manager", f"--kubeconfig={folder}/admin", *controllers.split())
    operator = "run -m dask_kubernetes.operator.controller --all-namespaces --standalone"
    start(BIN / "kopf", *operator.split(), env=os.environ | {"KUBECONFIG": str(folder / "admin")})
    environment.setenv("KUBECONFIG", str(folder / "user"))
    return run


@pytest.fixture
def listed(kubectl):
    """matrec's objects of some kinds."""

    def objects(*kinds):
        found = kubectl("get", ",".join(kinds), "-l", "app.kubernetes.io/name=matrec", "-o", "json")
        return json.loads(found)["items"]

    return objects


def as_kubelet_would(pod, **variables):
    """The container's exact command and environment, but for the addresses, which become loopback ones."""
    [container] = pod["spec"]["containers"]

    def expand(text, known):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda match: known[match[1]] if match[1] else "$", text)

    env = {item["name"]: expand(item["value"], {}) for item in container["env"]} | variables
    return [expand(word, env) for word in container["command"]], os.environ | env | {
        "PATH": f"{BIN}:{os.environ['PATH']}"
    }


def test_a_submitted_job_becomes_pods_whose_commands_give_the_local_result(listed, start, searched, photos, tmp_path):
    text = (DEPLOY / "kubernetes.toml").read_text().replace("workers = 16", "workers = 2")
    (tmp_path / "c.toml").write_text(f'{text}shared = "{tmp_path.parent}"\n')
    run = tmp_path / "$(HOME) run"
    matrec(
        "submit",
        "--cluster",
        tmp_path / "c.toml",
        "--",
        "search",
        photos,
        "-o",
        run,
        "--config",
        searched / "config.toml",
    )
    wait_for(lambda: len(listed("pods")) == 4)
    pods = sorted(listed("pods"), key=lambda pod: pod["metadata"]["labels"]["dask.org/component"])
    assert [pod["metadata"]["labels"]["dask.org/component"] for pod in pods] == [
        "job-runner",
        "scheduler",
        "worker",
        "worker",
    ]
    [service], [policy] = listed("services"), listed("networkpolicies")
    assert service["spec"]["type"] == "ClusterIP"
    assert all(
        policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items() for pod in pods
    )
    assert (state(run)["state"], matrec("logs", run).stdout) == ("queued", "")

    addresses = {"MATREC_BIND": "127.0.0.86", "DASK_SCHEDULER_ADDRESS": "tcp://127.0.0.86:8786"}
    runner, *_ = [start(*command, env=env) for command, env in (as_kubelet_would(pod, **addresses) for pod in pods)]
    assert runner.wait(200) == 0
    assert answers(run) == answers(searched)
    assert state(run)["state"] == "finished"
    matrec("cancel", run)
    wait_for(lambda: not listed("pods", "services", "networkpolicies", "daskjobs"))


def test_an_adaptive_job_on_a_volume_that_only_pods_see_is_cancelled(listed, tmp_path):
    (tmp_path / "c.toml").write_text(
        'kind = "kubernetes"\nimage = "matrec"\nmin_workers = 1\nvolumes.photos = "/only-in-pods"\n'
    )
    matrec("submit", "--cluster", tmp_path / "c.toml", "--", "train", "/only-in-pods/photos", "-o", "/only-in-pods/run")
    assert len(listed("daskautoscalers")) == 1
    assert (state("/only-in-pods/run")["state"], os.path.exists("/only-in-pods")) == ("queued", False)
    matrec("cancel", "/only-in-pods/run")
    wait_for(lambda: not listed("pods", "daskautoscalers", "daskjobs"))
    assert state("/only-in-pods/run")["state"] == "cancelled"


def test_an_evicted_driver_is_dead_and_takes_its_workers_with_it(kubectl, listed, tmp_path):
    (tmp_path / "c.toml").write_text('kind = "kubernetes"\nimage = "matrec"\nvolumes.photos = "/in-pods"\n')
    submit = ("submit", "--cluster", tmp_path / "c.toml", "--", "train", "/in-pods/photos", "-o", "/in-pods/run")
    matrec(*submit)
    first = state("/in-pods/run")["name"]
    wait_for(lambda: len(listed("pods")) == 4)
    running = json.dumps({"status": {"phase": "Running"}})
    kubectl("patch", "pod", f"{first}-runner", "--subresource=status", "-p", running)
    wait_for(lambda: listed("daskjobs")[0]["status"]["jobStatus"] == "Running")
    assert state("/in-pods/run")["state"] == "running"

    kubectl("delete", "pod", f"{first}-runner")
    assert state("/in-pods/run")["state"] == "dead"
    wait_for(lambda: not listed("pods", "daskclusters"))

    matrec(*submit)
    assert [job["metadata"]["name"] != first for job in listed("daskjobs")] == [True]
    matrec("cancel", "/in-pods/run")
    wait_for(lambda: not listed("pods", "daskclusters", "daskjobs", "networkpolicies"))
