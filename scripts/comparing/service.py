"""Reaches a Millrace service: one that is already running, or the built jar on a free port."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


class Refused(Exception):
    """The service answered with a status that the caller did not expect."""


class Service:
    def __init__(self, url: str) -> None:
        self.address = urllib.parse.urlsplit(url).netloc

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.address, timeout=300)
        try:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        expect: tuple[int, ...] = (200, 201, 202, 204),
    ) -> tuple[int, Any]:
        data = None if body is None else json.dumps(body).encode()
        status, raw = self.send(
            method, path, data, {"Content-Type": "application/json"} if data else None
        )
        if status not in expect:
            raise Refused(
                f"{method} {path.split('?')[0]}: {status} {raw[:300].decode(errors='replace')}"
            )
        return status, json.loads(raw) if raw else None


def connect(url: str | None) -> contextlib.AbstractContextManager[Service]:
    return contextlib.nullcontext(Service(url)) if url else start(ROOT / "target/millrace.jar")


@contextlib.contextmanager
def start(jar: Path) -> Iterator[Service]:
    """Runs a jar on a free port and an empty data folder."""
    if not jar.is_file():
        sys.exit(f"There is no {jar}. Build it with ./mvnw -Pquick package, or pass --url.")
    jdk = subprocess.check_output([ROOT / "scripts/find-jdk"], text=True).strip()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    service = Service(f"http://127.0.0.1:{port}")
    # The C library's settings are for the peers: the service runs as its users run it.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MALLOC_")}
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as data:
        server = subprocess.Popen(
            [f"{jdk}/bin/java", "-jar", jar, f"--server.port={port}"],
            stdout=log,
            stderr=log,
            env=environment | {"XDG_DATA_HOME": data},
        )
        try:
            if not _comes_up(service, server):
                log.seek(0)
                sys.exit(
                    "The service did not start:\n" + log.read()[-3000:].decode(errors="replace")
                )
            yield service
        finally:
            server.terminate()
            try:
                server.wait(15)
            except subprocess.TimeoutExpired:
                server.kill()


def _comes_up(service: Service, server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if service.send("GET", "/actuator/health")[0] == 200:
                return True
        time.sleep(0.2)
    return False
