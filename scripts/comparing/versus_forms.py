"""Times what a program's form costs. Each ratio is of two times from this one run.

speed    each benchmark as a StableHLO artifact, over the same as HLO text
reading  compiling an artifact with 100 MB of constants, over the same as StableHLO text
sizes    a new size of an exported 12-layer transformer, over XLA's compilation at that size
"""

from __future__ import annotations

import argparse
import base64
import functools
import io
import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.lib import _jax, xla_client
from jaxlib.mlir.dialects import stablehlo

from .peer import timed
from .service import ROOT, Refused, Service, connect

ROUNDS = 5
ROUND_MILLIS = 100
LAYERS, WIDTH, HEADS, VOCABULARY = 12, 512, 8, 8192
SIZES = [(1, 16), (2, 24), (1, 37), (4, 32), (1, 128), (3, 50), (8, 16), (1, 200), (2, 77)]


def post(service: Service, path: str, body: bytes) -> Any:
    status, reply = service.send("POST", path, body)
    if status != 200:
        raise Refused(f"POST {path}: {status} {reply[:300].decode(errors='replace')}")
    return json.loads(reply)


def as_artifact(hlo: str) -> bytes:
    proto = xla_client.hlo.hlo_module_from_text(hlo).as_serialized_hlo_module_proto()
    module = _jax.mlir.hlo_to_stablehlo(proto)
    return bytes(stablehlo.serialize_portable_artifact_str(module, stablehlo.get_current_version()))


def best_millis(service: Service, executable: str, repeat: int) -> float:
    request = {"executable": executable, "random": True, "repeat": repeat, "output": "summary"}
    return float(min(service.call("POST", "/executions", request)[1]["timings"]["executeMillis"]))


def speed(service: Service, files: list[Path]) -> None:
    print(f"{'program':28}{'HLO ms':>10}{'StableHLO':>11}{'ratio':>7}")
    ratios = []
    for file in files:
        forms = [file.read_bytes(), as_artifact(file.read_text())]
        ids = [post(service, "/executables", form)["id"] for form in forms]
        repeat = math.ceil(ROUND_MILLIS / best_millis(service, ids[0], 2))
        rounds = [[best_millis(service, each, repeat) for each in ids] for _ in range(ROUNDS)]
        hlo, artifact = np.min(rounds, axis=0)
        ratios.append(artifact / hlo)
        print(f"{file.stem:28}{hlo:10.2f}{artifact:11.2f}{ratios[-1]:7.2f}", flush=True)
    print(f"speed: mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def reading(service: Service) -> None:
    tables = np.random.default_rng().standard_normal((25, 1 << 20), np.float32)
    exported = jax.export.export(jax.jit(lambda x: sum(x * table for table in tables)))(tables[0])
    forms = [exported.mlir_module_serialized, exported.mlir_module().encode()]
    best = [math.inf, math.inf]
    for _ in range(ROUNDS):
        for side, form in enumerate(forms):
            reply = post(service, "/executables", form)
            service.call("DELETE", f"/executables/{reply['id']}")
            best[side] = min(best[side], reply["compileMillis"])
    print(f"reading: {best[0]:.0f} ms, as text {best[1]:.0f} ms, ratio {best[0] / best[1]:.2f}")


def transformer(weights: list[Any], ids: Any) -> Any:
    x = weights[0][ids]
    batch, length = ids.shape
    for layer in range(LAYERS):
        joined, out, up, down = weights[1 + 4 * layer : 5 + 4 * layer]
        heads = (jax.nn.standardize(x) @ joined).reshape(batch, length, 3 * HEADS, -1)
        query, key, value = jnp.split(heads, 3, axis=2)
        scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / math.sqrt(WIDTH // HEADS)
        attention = jax.nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -1e9))
        x += jnp.einsum("bhqk,bkhd->bqhd", attention, value).reshape(x.shape) @ out
        x += jax.nn.gelu(jax.nn.standardize(x) @ up) @ down
    return x.mean(1)


def publish_transformer(service: Service) -> list[Any]:
    layer = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
    random = np.random.default_rng()
    shapes = [(VOCABULARY, WIDTH), *layer * LAYERS]
    weights = [random.standard_normal(shape, np.float32) / 50 for shape in shapes]
    ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n"), np.int32)
    program = jax.export.export(jax.jit(transformer))(weights, ids).mlir_module_serialized
    executable = post(service, "/executables", program)["id"]
    file = io.BytesIO()
    np.savez(file, *weights)
    post(service, f"/executables?executable={executable}&name=versus-forms", file.getvalue())
    return weights


def sizes(service: Service) -> None:
    weights, ratios = publish_transformer(service), []
    print(f"{'batch, length':28}{'ready ms':>10}{'XLA ms':>11}{'ratio':>7}")
    for size in SIZES:
        ids = np.random.default_rng().integers(0, VOCABULARY, size, np.int32)
        request = {"executable": "versus-forms", "arguments": [ids.tolist()], "output": "base64"}
        call = functools.partial(service.call, "POST", "/executions", request)
        first, (_, reply) = timed(call)
        ready = first - timed(call)[0]
        compiling, compiled = timed(jax.jit(transformer).lower(weights, ids).compile)
        got = np.frombuffer(base64.b64decode(reply["results"][0]["base64"]), np.float32)
        np.testing.assert_allclose(got, compiled(weights, ids).ravel(), atol=2e-3)
        ratios.append(ready / compiling)
        print(f"{size!s:28}{ready * 1e3:10.0f}{compiling * 1e3:11.0f}{ratios[-1]:7.2f}", flush=True)
    service.call("DELETE", "/models/versus-forms")
    print(f"sizes: first {ratios[0]:.2f}, median {statistics.median(ratios):.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/benchmark versus-forms",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("files", nargs="*", type=Path, help="default: benchmarks/small/*.hlo")
    parser.add_argument("--url", help="a running service; default: start target/millrace.jar")
    parser.add_argument("--only", choices=["speed", "reading", "sizes"])
    options = parser.parse_args()
    with connect(options.url) as service:
        if options.only in (None, "sizes"):
            sizes(service)
        if options.only in (None, "reading"):
            reading(service)
        if options.only in (None, "speed"):
            speed(service, options.files or sorted((ROOT / "benchmarks/small").glob("*.hlo")))
    return 0


if __name__ == "__main__":
    sys.exit(main())
