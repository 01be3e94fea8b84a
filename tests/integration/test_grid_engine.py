"""Debian's Grid Engine, unpacked by `.ci/run`. It listens on every interface, so it gets a host of its own."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.helpers import MATREC, answers, wait_for
from tests.integration.conftest import BIN

PACKAGES = Path(os.environ.get("MATREC_SERVICES", "/opt/matrec-services")) / "gridengine"
PROGRAMS, SHARED = PACKAGES / "usr/lib/gridengine", PACKAGES / "usr/share/gridengine"


def edited(text, **settings):
    for name, value in settings.items():
        text = re.sub(rf"(?m)^{name}\s.*$", f"{name} {value}", text)
    return text


@pytest.fixture(scope="module")
def on_head(new_host, start, tmp_path_factory):
    """Runs a command on the cluster's one host, and returns what it printed."""
    host, root = new_host("grid"), tmp_path_factory.mktemp("grid")
    env = os.environ | {"SGE_ROOT": str(root), "SGE_CELL": "default", "SGE_ND": "1", "EDITOR": "true"}
    env |= {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445", "PATH": f"{PROGRAMS}:{BIN}:{os.environ['PATH']}"}
    env["LD_LIBRARY_PATH"] = str(PROGRAMS)

    def run(*command, status=0):
        done = subprocess.run([*host, *map(str, command)], env=env, capture_output=True, text=True, timeout=200)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    def load(*command, text):
        (root / "settings").write_text(text)
        run(*command, root / "settings")

    common = root / "default/common"
    for folder in (common, root / "database", root / "qmaster/job_scripts", root / "execd"):
        folder.mkdir(parents=True)
    (common / "act_qmaster").write_text("localhost\n")
    (common / "host_aliases").write_text(f"localhost {socket.gethostname()}\n")
    places = {"spooling_params": root / "database", "qmaster_spool_dir": root / "qmaster", "binary_path": PROGRAMS}
    (common / "bootstrap").write_text(edited((SHARED / "default-bootstrap").read_text(), admin_user="none", **places))
    run("spoolinit", "berkeleydb", "libspoolb", root / "database", "init")
    settings = {"execd_spool_dir": root / "execd", "min_uid": 0, "min_gid": 0, "load_report_time": "00:00:02"}
    settings |= {"login_shells": "none", "mailer": "/bin/true"}
    load("spooldefaults.bin", "configuration", text=edited((SHARED / "default-configuration").read_text(), **settings))
    run("spooldefaults.bin", "complexes", SHARED / "util/resources/centry")
    run("spooldefaults.bin", "usersets", SHARED / "util/resources/usersets")
    run("spooldefaults.bin", "managers", "root")
    start(*host, "sge_qmaster", env=env)
    wait_for(lambda: "localhost" in run("qconf", "-sh", status=None).splitlines(), 30)
    run("qconf", "-as", "localhost")
    load("qconf", "-Msconf", text=edited(run("qconf", "-ssconf"), schedule_interval="0:0:1"))
    load("qconf", "-Ap", text=(SHARED / "util/resources/pe/smp").read_text())
    queue = {"qname": "all.q", "hostlist": "localhost", "slots": 6, "pe_list": "smp", "load_thresholds": "NONE"}
    load("qconf", "-Aq", text=edited(run("qconf", "-sq"), **queue))
    start(*host, "sge_execd", env=env)
    yield run
    run("qdel", "-u", "root", status=None)
    wait_for(lambda: not run("qstat"))


def test_a_submitted_search_gives_the_local_runs_result(on_head, searched, photos, tmp_path):
    def state():
        return json.loads(on_head(*MATREC, "status", run, "--format", "json"))["state"]

    run = tmp_path / "a b's $(run)"
    lines = ['kind = "sge"', "cores = 2", 'host = "127.0.0.1"', 'account = "lab"', 'walltime = "1-00:00:00"']
    (tmp_path / "c.toml").write_text("\n".join([*lines, 'driver_memory = "1GB"', 'memory = "1GB"']))
    search = ("search", photos, "-o", run, "--config", searched / "config.toml")
    on_head(*MATREC, "submit", "--cluster", tmp_path / "c.toml", "--", *search)
    assert state() in ("queued", "running")
    wait_for(lambda: not on_head("qstat"), 200)
    assert state() == "finished", on_head(*MATREC, "logs", run)
    assert answers(run) == answers(searched)


@pytest.mark.parametrize(("line", "message"), [('queue = "absent"', "unknown queue"), ('setup = ["exit 3"]', "ended")])
def test_workers_that_cannot_start_are_an_error(line, message, on_head, photos, tmp_path):
    (tmp_path / "c.toml").write_text(f'kind = "sge"\nhost = "127.0.0.1"\nmemory = "1GB"\n{line}')
    search = ("search", photos, "-o", tmp_path / "run", "--cluster", tmp_path / "c.toml")
    assert message in on_head(*MATREC, *search, status=1)
