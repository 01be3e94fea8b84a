"""Real services on loopback. `.ci/run` installs their programs; a missing one is a failure, not a skip."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _stop(process):
    family = [process, *process.children(recursive=True)] if process.poll() is None else []
    for member in family:
        member.kill() if member.is_running() else None
    process.wait()


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts a program with its output in a log, and ends it when the module's tests are done."""
    logs = tmp_path_factory.mktemp("logs")
    with ExitStack() as stack:

        def starter(*command, **options):
            log = stack.enter_context((logs / f"{Path(command[0]).name}.log").open("ab"))
            process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, **options)
            stack.callback(_stop, process)
            return process

        yield starter


@pytest.fixture(scope="module")
def new_host():
    """Makes a network namespace with no link to this machine's, and returns the prefix that runs a command in it."""
    with ExitStack() as stack:

        def make(name):
            namespace = f"matrec-{os.getpid()}-{name}"
            subprocess.run(["ip", "netns", "add", namespace], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace], check=True)
            subprocess.run(["ip", "-n", namespace, "link", "set", "lo", "up"], check=True)
            return ["ip", "netns", "exec", namespace]

        yield make


@pytest.fixture(scope="module")
def environment():
    with pytest.MonkeyPatch.context() as patch:
        yield patch
