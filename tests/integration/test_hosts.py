"""A scheduler and two workers on three hosts, with TLS. The hosts are network namespaces, linked only to each other."""

import json
import os
import subprocess
import sys

import pytest
from distributed.security import Security

from tests.helpers import answers
from tests.integration.conftest import BIN

SCHEDULER = "tls://10.77.0.1:8786"
#: Cuts the second worker off in mid-stage, and reconnects it once the scheduler has given it up.
DRIVER = """
import json, subprocess, sys, threading, time
import matrec_dist
from distributed import Client

photos, run, scheduler, *victim = sys.argv[1:]

def slow_colour(image):
    import os, time
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return image.rgb.std(axis=(0, 1))

def hosts(client):
    return sorted(address.split("/")[-1].split(":")[0] for address in client.nthreads())

def outage():
    rules = "table inet cut { chain in { type filter hook input priority 0; policy drop; }; "
    rules += "chain out { type filter hook output priority 0; policy drop; }; }"
    subprocess.run([*victim, "nft", rules], check=True)
    while len(hosts(client)) > 1:
        time.sleep(0.2)
    seen.append(hosts(client))
    subprocess.run([*victim, "nft", "delete table inet cut"], check=True)
    client.wait_for_workers(2)
    seen.append(hosts(client))

class Cutting(matrec_dist.Progress):
    def advance(self, stage, done, total):
        if stage == "encoding" and done and not cutter.ident:
            cutter.start()
        if stage == "encoding" and done == total:
            cutter.join()

options = {"features": ["color", "sift", slow_colour], "classifier": "svm", "words": 8, "samples": 2000}
if scheduler:
    seen, cutter = [], threading.Thread(target=outage, daemon=True)
    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2)
        matrec_dist.search(photos, run, scheduler=scheduler, progress=Cutting(), **options)
    print(json.dumps(seen))
else:
    matrec_dist.search(photos, run, **options)
"""


def ip(host, arguments):
    subprocess.run([*host, "ip", *arguments.split()], check=True)


@pytest.fixture(scope="module")
def hosts(new_host):
    head, *nodes = (new_host(name) for name in ("head", "node2", "node3"))
    ip(head, "link add switch type bridge")
    ip(head, "address add 10.77.0.1/24 dev switch")
    ip(head, "link set switch up")
    for number, node in enumerate(nodes, 2):
        ip(head, f"link add port{number} type veth peer name eth0 netns {node[-1]}")
        ip(head, f"link set port{number} master switch up")
        ip(node, f"address add 10.77.0.{number}/24 dev eth0")
        ip(node, "link set eth0 up")
    return head, *nodes


def tls_settings(folder):
    security = Security.temporary()
    (folder / "cert.pem").write_text(security.tls_ca_file)
    (folder / "key.pem").write_text(security.tls_client_key)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": folder / "cert.pem"}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"TLS__{role}__CERT": folder / "cert.pem", f"TLS__{role}__KEY": folder / "key.pem"}
    settings |= {"TIMEOUTS__TCP": "11s", "TIMEOUTS__CONNECT": "10s"}  # so that a cut is noticed soon
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


def test_a_worker_cut_off_in_mid_stage_and_brought_back_changes_no_prediction(hosts, start, photos, tmp_path):
    head, *nodes = hosts
    env = os.environ | tls_settings(tmp_path) | {"PAUSE": "0.4"}
    dashboard = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start(*head, BIN / "dask", "scheduler", "--protocol", "tls", "--host", "10.77.0.1", *dashboard, env=env)
    worker = (BIN / "dask", "worker", SCHEDULER, "--interface", "eth0", "--nthreads", 1, "--no-nanny", *dashboard)
    for node in nodes:  # a worker that has lost its scheduler leaves, and its host's service manager restarts it
        start(*node, "sh", "-c", 'while :; do "$@"; sleep 1; done', "sh", *worker, env=env)
    (tmp_path / "driver.py").write_text(DRIVER)
    driver = [sys.executable, tmp_path / "driver.py", photos]

    subprocess.run([*driver, tmp_path / "undisturbed/run", ""], check=True, timeout=200)
    command = [*head, *driver, tmp_path / "cut/run", SCHEDULER, *nodes[1]]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["10.77.0.2"], ["10.77.0.2", "10.77.0.3"]]
    assert answers(tmp_path / "cut/run") == answers(tmp_path / "undisturbed/run")
