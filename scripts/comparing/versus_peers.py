"""Times full-size models as they are served, beside ONNX Runtime and XLA, and verifies all three.

The weights are generated, then bound to a name in the service, made initializers in ONNX Runtime
and kept on the device in XLA. Each side's best round counts. `ratio` is Millrace over the faster
peer, so below 1 is better; the mean is over the models that both peers run. `floor` is the time
that all cores need merely to read the weights of a decoding step. `load` is upload, compile and
first run. On `cuda` the only peer is XLA.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np

from .literals import Array, array_difference, decode
from .peer import compile_with_xla, timed
from .service import ROOT, Refused, Service, connect

ROUND_SECONDS = 0.6
CORES = len(os.sched_getaffinity(0))
TYPES = {"f32": np.float32, "bf16": jax.numpy.bfloat16, "s8": np.int8, "s32": np.int32}
PARAMETER = re.compile(
    r"^ +([a-z]+\d{3})\.1 = (\w+)\[([\d,]*)\]\S* parameter\((\d+)\)", re.MULTILINE
)

Arrays = dict[str, Array]
Runner = Callable[[Arrays, int], tuple[float, Array]]  # inputs, repeats -> seconds a run, result


def generate(
    name: str, element: str, shape: tuple[int, ...], generator: np.random.Generator
) -> Array:
    if element in ("s8", "s32"):
        return generator.integers(
            *((-127, 128) if element == "s8" else (0, 16000)), shape, TYPES[element]
        )
    spread = 3.5 * (generator.random(shape, np.float32) - 0.5)  # a variance of 1
    if name.startswith("kernel"):
        spread /= math.sqrt(math.prod(shape[:-1]))
    elif name.startswith(("scale", "bias")):
        spread = spread / 10 + name.startswith("scale")
    return spread.astype(TYPES[element])


def load_xla(platform: str, hlo: str, order: list[str], weights: Arrays) -> Runner:
    device = jax.devices(platform)[0]
    executable = compile_with_xla(hlo, device)[1]
    resident = jax.device_put(weights, device)

    def run(inputs: Arrays, repeat: int) -> tuple[float, Array]:
        values = jax.block_until_ready(resident | jax.device_put(inputs, device))
        arguments = [values[name] for name in order]
        seconds, outputs = timed(
            lambda: jax.block_until_ready(executable.execute(arguments)), repeat
        )
        return seconds, np.asarray(outputs[0])

    return run


def load_onnx(file: Path, weights: Arrays) -> Runner:
    import onnx
    import onnxruntime

    model = onnx.load(file)
    inputs = [each for each in model.graph.input if each.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), settings, ["CPUExecutionProvider"]
    )
    return lambda inputs, repeat: timed(lambda: session.run(None, inputs)[0], repeat)


def upload(
    service: Service, platform: str, arrays: Arrays, stored: list[str]
) -> dict[str, dict[str, str]]:
    references = {}
    for name, array in arrays.items():
        element = next(key for key, dtype in TYPES.items() if dtype == array.dtype)
        shape = f"{element}%5B{','.join(map(str, array.shape))}%5D"
        status, raw = service.send(
            "POST",
            f"/buffers?platform={platform}&shape={shape}",
            array.tobytes(),
            {"Content-Type": "application/octet-stream"},
        )
        if status != 201:
            raise Refused(f"upload of {name}: {status} {raw[:200]!r}")
        stored.append(json.loads(raw)["id"])
        references[name] = {"buffer": stored[-1]}
    return references


def load_millrace(
    service: Service, platform: str, hlo: str, weights: Arrays, stored: list[str]
) -> Runner:
    service.call(
        "POST",
        "/executables",
        {
            "hlo": hlo,
            "name": "timed",
            "platform": platform,
            "arguments": upload(service, platform, weights, stored),
        },
    )

    def run(inputs: Arrays, repeat: int) -> tuple[float, Array]:
        request = {
            "executable": "timed",
            "arguments": upload(service, platform, inputs, stored),
            "repeat": repeat,
            "output": "base64",
        }
        seconds, (_, reply) = timed(lambda: service.call("POST", "/executions", request))
        return seconds / repeat, decode(reply["results"][0])

    return run


def read_seconds(size: int) -> float:
    parts = [np.ones(size // 4 // CORES, np.int32) for _ in range(CORES)]
    with ThreadPoolExecutor(CORES) as pool:
        return timed(lambda: list(pool.map(np.max, parts)), 30)[0]


def measure(
    service: Service, platform: str, file: Path, rounds: int
) -> tuple[dict[str, float], dict[str, float], float]:
    """Each side's warm seconds and seconds to load, and the floor's seconds."""
    hlo, generator = file.read_text(), np.random.default_rng()
    stored: list[str] = []
    parameters = {
        name: (element, tuple(map(int, shape.split(","))))
        for name, element, shape, _ in sorted(
            PARAMETER.findall(hlo), key=lambda match: int(match[3])
        )
    }
    narrow = platform == "cuda" or any(
        element == "bf16" for element, _ in parameters.values()
    )  # XLA uses TF32
    tolerance = 0.05 if narrow else 1e-3

    def draw(inputs: bool) -> Arrays:
        return {
            name: generate(name, *spec, generator)
            for name, spec in parameters.items()
            if name.startswith("input") == inputs
        }

    weights, inputs = draw(False), draw(True)
    loaders: dict[str, Callable[[], Runner]] = {
        "xla": lambda: load_xla(platform, hlo, list(parameters), weights),
        "millrace": lambda: load_millrace(service, platform, hlo, weights, stored),
    }
    size, floors = (
        sum(array.nbytes for name, array in weights.items() if not name.startswith("table")),
        [],
    )
    if platform == "cpu" and file.with_suffix(".onnx").exists():
        loaders["onnx"] = lambda: load_onnx(file.with_suffix(".onnx"), weights)
    try:
        runners: dict[str, Runner] = {}
        load, warm = {}, {}
        for side, loader in loaders.items():
            seconds, runners[side] = timed(loader)
            warm[side] = runners[side](inputs, 1)[0]
            load[side] = seconds + warm[side]
        for _ in range(rounds):
            inputs, results = draw(True), {}
            for side, run in runners.items():
                time.sleep(0.1)  # the last side's threads stop spinning
                seconds, results[side] = run(inputs, math.ceil(ROUND_SECONDS / warm[side]))
                warm[side] = min(warm[side], seconds)
            if platform == "cpu" and "decode" in file.stem:
                floors.append(read_seconds(size))
            want = results.pop("xla").ravel()
            if not np.isfinite(want).all():
                raise Refused("XLA's result is not finite")
            for side, got in results.items():
                if miss := array_difference(
                    got.ravel(), want, tolerance * float(np.abs(want).max()), 0
                ):
                    raise Refused(f"{side} differs from XLA: {miss}")
    finally:
        service.send("DELETE", "/executables/timed")
        for buffer in stored:
            service.send("DELETE", f"/buffers/{buffer}")
    return warm, load, min(floors, default=math.nan)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark versus-peers", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: benchmarks/served/*.hlo")
    parser.add_argument("--url", help="a running service; default: start target/millrace.jar")
    parser.add_argument("--platform", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--max-mean", type=float, default=math.inf, help="fail above this geometric mean"
    )
    parser.add_argument(
        "--max-worst", type=float, default=math.inf, help="fail if one model is above this"
    )
    parser.add_argument(
        "--max-floor", type=float, default=math.inf, help="fail above this multiple of a floor"
    )
    options = parser.parse_args()
    files = options.files or sorted((ROOT / "benchmarks/served").glob("*.hlo"))
    ratios, contested, over_floor = [], [], [0.0]
    with connect(options.url) as service:
        print(
            f"{'model':22}{'ms':>9}{'ONNX':>9}{'XLA':>9}{'ratio':>7}{'floor':>9}"
            f"{'load s':>9}{'ONNX':>6}{'XLA':>6}"
        )
        for file in files:
            try:
                warm, load, floor = measure(service, options.platform, file, options.rounds)
            except Refused as error:
                print(f"{file.stem:22}FAIL {error}", flush=True)
                continue
            ratios.append(warm["millrace"] / min(warm["xla"], warm.get("onnx", math.inf)))
            if "onnx" in warm:
                contested.append(ratios[-1])
            if not math.isnan(floor):
                over_floor.append(warm["millrace"] / floor)
            sides = ("millrace", "onnx", "xla")
            row = (
                f"{file.stem:22}"
                + "".join(f"{warm.get(side, math.nan) * 1e3:9.2f}" for side in sides)
                + f"{ratios[-1]:7.2f}{floor * 1e3:9.2f}   "
                + "".join(f"{load.get(side, math.nan):6.1f}" for side in sides)
            )
            print(row.replace("nan", "  -"), flush=True)
    if not ratios:
        print(f"0 of {len(files)} models verified")
        return 1
    mean = statistics.geometric_mean(contested or ratios)
    print(
        f"{len(ratios)} of {len(files)} verified; over the faster peer: mean {mean:.2f}, "
        f"worst {max(ratios):.2f}; decoding over its floor: worst {max(over_floor):.2f}"
    )
    within = (
        mean <= options.max_mean
        and max(ratios) <= options.max_worst
        and max(over_floor) <= options.max_floor
    )
    return 0 if len(ratios) == len(files) and within else 1


if __name__ == "__main__":
    sys.exit(main())
