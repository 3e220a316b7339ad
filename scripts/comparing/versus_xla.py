"""Times the service beside XLA on the same HLO and arguments, and verifies its results.

All sides keep their arguments on the device and are timed by this client, in alternating rounds;
each side's best round counts. Ratios are Millrace over the other, so below 1 is faster.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import math
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .literals import Array, array_difference, decode, leaves
from .peer import compile_with_xla, parameter_shapes, timed
from .service import ROOT, Refused, Service, connect, start

ROUND_SECONDS = 0.4
TOLERANCE = 1e-3  # of the largest magnitude in each result array


@dataclass
class Times:
    first: float
    warm: float


class OnXla:
    def __init__(self, hlo: str, arguments: list[Array], platform: str) -> None:
        device = jax.devices(platform)[0]
        compiling, self._executable = compile_with_xla(hlo, device)
        self._arguments = [jax.device_put(argument, device) for argument in arguments]
        self._is_cpu = platform == "cpu"
        seconds, self.results = timed(lambda: self._execute(1))
        self.times = Times(compiling + seconds, seconds)

    def run(self, repeat: int) -> float:
        return timed(lambda: self._execute(repeat))[0] / repeat

    def _execute(self, repeat: int) -> Any:
        for _ in range(repeat):
            outputs = self._executable.execute(self._arguments)
            if self._is_cpu:  # on a GPU, runs queue up, which hides part of Python's dispatch
                jax.block_until_ready(outputs)
        return jax.block_until_ready(outputs)


class OnMillrace:
    def __init__(self, service: Service, hlo: str, buffers: list[str], platform: str) -> None:
        self._service = service
        arguments = [{"buffer": buffer} for buffer in buffers]
        self._request: dict[str, Any] = {"hlo": hlo, "arguments": arguments, "platform": platform}
        self.times = Times(self.run(1), self.run(1))

    def run(self, repeat: int) -> float:
        seconds, result = timed(lambda: self._execute(repeat, "buffers"))
        for leaf in leaves(result):
            self._service.call("DELETE", f"/buffers/{leaf['buffer']}")
        return seconds / repeat

    def verify(self, expected: list[Any]) -> None:
        got = list(leaves(self._execute(2, "base64")))
        if len(got) != len(expected):
            raise Refused(f"{len(got)} results, expected {len(expected)}")
        for number, (leaf, array) in enumerate(zip(got, expected, strict=True)):
            want = np.asarray(array).ravel()
            want = want if want.dtype.kind in "biuc" else want.astype(np.float64)
            scale = float(np.abs(want).max(initial=0)) if want.dtype.kind in "fc" else 0
            if miss := array_difference(decode(leaf), want, TOLERANCE * scale, 0):
                raise Refused(f"wrong result {number}: {miss}")

    def _execute(self, repeat: int, output: str) -> Any:
        request = self._request | {"repeat": repeat, "output": output}
        reply = self._service.call("POST", "/executions", request)[1]
        self._request.pop("hlo", None)
        self._request["executable"] = reply["executable"]
        return reply["results"][0]


def random_argument(shape: Any, generator: np.random.Generator) -> Array:
    dtype, dimensions = shape.numpy_dtype(), shape.dimensions()
    if dtype.kind in "biu":
        return np.asarray(generator.integers(0, 2 if dtype.kind == "b" else 8, dimensions), dtype)
    return np.asarray(generator.uniform(-0.5, 0.5, dimensions), dtype)


def measure(services: list[Service], hlo: str, platform: str, rounds: int) -> list[Times]:
    """The times of XLA, and then of each service."""
    shapes, generator = parameter_shapes(hlo), np.random.default_rng()
    arguments = [random_argument(shape, generator) for shape in shapes]
    literals = [
        {"shape": str(shape).split("{")[0], "base64": base64.b64encode(array.tobytes()).decode()}
        for shape, array in zip(shapes, arguments, strict=True)
    ]
    xla, ours = OnXla(hlo, arguments, platform), []
    with contextlib.ExitStack() as stored:
        for service in services:
            path = f"/buffers?platform={platform}"
            buffers = [service.call("POST", path, literal)[1]["id"] for literal in literals]
            for buffer in buffers:
                stored.callback(service.send, "DELETE", f"/buffers/{buffer}")
            ours.append(OnMillrace(service, hlo, buffers, platform))
        sides: list[OnXla | OnMillrace] = [xla, *ours]
        for side in sides * rounds:
            seconds = side.run(math.ceil(ROUND_SECONDS / side.times.warm))
            side.times.warm = min(side.times.warm, seconds)
        for each in ours:
            each.verify(xla.results)
    return [side.times for side in sides]


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark versus-xla", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: benchmarks/small/*.hlo")
    parser.add_argument("--url", help="a running service; default: start target/millrace.jar")
    parser.add_argument("--baseline", type=Path, help="another jar to time in the same rounds")
    parser.add_argument("--platform", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--max-mean", type=float, default=math.inf, help="fail above this mean")
    parser.add_argument(
        "--max-worst", type=float, default=math.inf, help="or one program above this"
    )
    options = parser.parse_args()
    files = options.files or sorted((ROOT / "benchmarks/small").glob("*.hlo"))
    warm, first = [], []
    with contextlib.ExitStack() as running:
        services = [running.enter_context(connect(options.url))]
        if options.baseline:
            services.append(running.enter_context(start(options.baseline)))
        print(
            f"{'program':28}{'ms':>10}{'XLA ms':>10}{'ratio':>7}{'first ms':>11}{'XLA':>8}"
            f"{'ratio':>7}{'  over the baseline' if options.baseline else ''}"
        )
        for file in files:
            try:
                xla, ours, *baseline = measure(
                    services, file.read_text(), options.platform, options.rounds
                )
            except Refused as error:
                print(f"{file.stem:28}FAIL {error}", flush=True)
                continue
            warm.append(ours.warm / xla.warm)
            first.append(ours.first / xla.first)
            print(
                f"{file.stem:28}{ours.warm * 1e3:10.2f}{xla.warm * 1e3:10.2f}{warm[-1]:7.2f}"
                f"{ours.first * 1e3:11.0f}{xla.first * 1e3:8.0f}{first[-1]:7.2f}"
                + "".join(f"{ours.warm / other.warm:7.2f}" for other in baseline),
                flush=True,
            )
    if not warm:
        print(f"0 of {len(files)} programs verified")
        return 1
    mean = statistics.geometric_mean(warm)
    print(
        f"{len(warm)} of {len(files)} verified; over XLA: warm mean {mean:.2f}, worst "
        f"{max(warm):.2f}, compile and first run {statistics.geometric_mean(first):.2f}"
    )
    within = mean <= options.max_mean and max(warm) <= options.max_worst
    return 0 if len(warm) == len(files) and within else 1


if __name__ == "__main__":
    sys.exit(main())
