import os
import shlex
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from millrace import Client

ROOT = Path(__file__).resolve().parents[3]

# Read when a test first imports JAX.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    """How to start Millrace: $MILLRACE_COMMAND, or a copy of the jar outside the checkout."""
    if "MILLRACE_COMMAND" in os.environ:
        return shlex.split(os.environ["MILLRACE_COMMAND"])
    jar = shutil.copy(ROOT / "target/millrace.jar", tmp_path_factory.mktemp("jar"))
    home = os.environ.get("JAVA_HOME")
    return [f"{home}/bin/java" if home else "java", "-jar", jar]


class Service:
    def __init__(self, command, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._arguments = [*command, "serve", f"--server.port={port}", f"--XDG_DATA_HOME={folder}"]
        self._log = folder / "log"

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._arguments, cwd=self._log.parent, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 180
        while not _is_up(self.url):
            if self._process.poll() is not None or time.monotonic() > deadline:
                pytest.fail("the service did not start:\n" + self._log.read_text())
            time.sleep(0.2)

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def service(command, tmp_path_factory):
    service = Service(command, tmp_path_factory.mktemp("service"))
    try:
        service.start()
        yield service
    finally:
        service.kill()


@pytest.fixture(scope="session")
def url(service):
    return service.url


@pytest.fixture
def client(url):
    with Client(url, timeout=120) as connected:
        yield connected


def _is_up(url):
    try:
        with urllib.request.urlopen(url + "/devices"):
            return True
    except OSError:
        return False
