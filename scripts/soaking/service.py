"""The service's process: starting it, measuring it, and checking what it still holds."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .client import LOOPBACK, PATIENCE_SECONDS, Client, Tally, patiently
from .report import MIB, Metrics, Sample

BODY_BYTES = 8 * MIB
HLO_BYTES = MIB

# With the whole heap resident from the start, any growth of the process is outside it.
# As in the image, the C library is asked to give back what has been freed.
JVM_OPTIONS = (
    "-Xms1g -Xmx1g -XX:+AlwaysPreTouch -XX:+ExitOnOutOfMemoryError -XX:TrimNativeHeapInterval=5000"
)

# Small, so that clients reach them all the time.
LIMITS = {
    "body-size": f"{BODY_BYTES}B",
    "hlo-size": f"{HLO_BYTES}B",
    "cache-entries": "128",
    "outfeed-size": "128KB",
}

# The service keeps spare memory for 30 s, and spare threads for a minute.
IDLE_SECONDS = 70

ZERO_AT_REST = [
    "millrace_executions_running",
    "millrace_jobs",
    "millrace_infeed_queued_values",
    "millrace_outfeed_queued_bytes",
    "millrace_buffers",
    "millrace_device_memory_used_bytes",
    "millrace_request_memory_bytes",
]


def jar_command(root: Path) -> list[str]:
    jar = root / "target/millrace.jar"
    if not jar.exists():
        sys.exit(f"There is no {jar}. Build it with: ./mvnw -Pquick package")
    home = subprocess.check_output([root / "scripts/find-jdk"], text=True).strip()
    return [f"{home}/bin/java", "-jar", str(jar)]


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass
class Service:
    command: list[str]
    log: Path

    def __enter__(self) -> Self:
        self.port = _free_port()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("")
        self._data = tempfile.TemporaryDirectory(dir=self.log.parent.resolve())
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._data:
            self._stop()

    def restart(self, *, kill: bool) -> None:
        if kill:
            self._process.kill()
        self._stop()
        self._start()

    def metrics(self) -> Metrics:
        with self._client() as client:
            return Metrics(client.call("GET /actuator/prometheus").body.decode())

    def await_rest(self) -> list[str]:
        """Waits for what dropped connections left running, and tells what is still held then."""
        deadline = time.monotonic() + PATIENCE_SECONDS / 3
        while (held := self._held()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return [f"at rest, {name} is {amount:.0f}" for name, amount in held.items()]

    def await_idle(self) -> list[str]:
        """Waits until pools no longer hold what the busiest moment needed."""
        time.sleep(IDLE_SECONDS)
        spare = self.metrics().total("millrace_spare_memory_bytes")
        return [f"when idle, {spare:.0f} bytes are still kept spare"] if spare else []

    def empty_cache(self) -> list[str]:
        """Deletes every executable, after which no device may hold a byte."""
        with self._client() as client:
            for executable in client.call("GET /executables").json():
                client.call(f"DELETE /executables/{executable['id']}", None, [204])
        metrics = self.metrics()
        return [
            f"with no executables, {name} is {metrics.total(name):.0f}"
            for name in ("millrace_cache_bytes", "millrace_device_memory_constant_bytes")
            if metrics.total(name)
        ]

    def measure(self) -> Sample:
        # The first collection finds what cleaners must free, and the second what they let go.
        self._jcmd("GC.run")
        self._jcmd("GC.run")
        # The JVM would do this within 5 s.
        self._jcmd("System.trim_native_heap")
        metrics = self.metrics()
        process = Path(f"/proc/{self._process.pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        return Sample(
            heap=metrics.total("jvm_gc_live_data_size_bytes") / MIB,
            resident=int(status["VmRSS"].split()[0]) / 1024,
            threads=int(status["Threads"]),
            classes=metrics.total("jvm_classes_loaded_classes"),
            files=len(list((process / "fd").iterdir())),
        )

    def logged_errors(self) -> list[str]:
        errors = re.findall(r"^.* ERROR .*$", self.log.read_text(errors="replace"), re.MULTILINE)
        return [f"the log has {len(errors)} errors, first: {errors[0]}"] if errors else []

    def _start(self) -> None:
        settings = [
            f"--server.address={LOOPBACK}",
            f"--server.port={self.port}",
            "--spring.grpc.server.port=0",
            f"--XDG_DATA_HOME={self._data.name}",
            "--millrace.default-platform=cpu",
            *(f"--millrace.limits.{name}={value}" for name, value in LIMITS.items()),
        ]
        earlier = self.log.stat().st_size
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*self.command, *settings],
                stdout=log,
                stderr=subprocess.STDOUT,
                env={**os.environ, "JAVA_TOOL_OPTIONS": JVM_OPTIONS},
            )
        for _ in patiently("the service to start"):
            if self._process.poll() is not None:
                sys.exit(f"The service did not start: see {self.log}")
            if b"Started " in self.log.read_bytes()[earlier:]:
                return
            time.sleep(0.5)

    def _stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()

    def _held(self) -> dict[str, float]:
        with self._client() as client:
            # A client that hung up never learnt the id of its job.
            for job in client.call("GET /jobs").json():
                if job["state"] not in ("QUEUED", "RUNNING"):
                    client.call(f"DELETE /jobs/{job['id']}", None, [204])
        total = self.metrics().total
        held = {name: total(name) for name in ZERO_AT_REST} | {
            "the number of borrowed streams": total("millrace_streams", 'state="borrowed"'),
            "the number of transfer permits out": (
                total("resilience4j_bulkhead_max_allowed_concurrent_calls")
                - total("resilience4j_bulkhead_available_concurrent_calls")
            ),
        }
        return {name: amount for name, amount in held.items() if amount}

    def _client(self) -> Client:
        return Client(self.port, Tally())

    def _jcmd(self, command: str) -> None:
        jcmd = Path(f"/proc/{self._process.pid}/exe").resolve().with_name("jcmd")
        subprocess.run(
            [jcmd, str(self._process.pid), command],
            check=True,
            stdout=subprocess.DEVNULL,
            timeout=PATIENCE_SECONDS,
        )
