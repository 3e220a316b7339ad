"""XLA as a peer, and the clock that times every side."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax._src.lib import _jax, lapack, xla_client

T = TypeVar("T")


def timed(action: Callable[[], T], repeat: int = 1) -> tuple[float, T]:
    """The seconds that one call takes, and the value of the last."""
    start = time.perf_counter()
    for _ in range(repeat):
        value = action()
    return (time.perf_counter() - start) / repeat, value


def parameter_shapes(hlo: str) -> list[Any]:
    return list(xla_client.XlaComputation(_proto(hlo)).program_shape().parameter_shapes())


def compile_with_xla(hlo: str, device: Any) -> tuple[float, Any]:
    """The seconds that XLA's compiler takes, and its executable."""
    jax.config.update("jax_enable_x64", True)
    lapack._lapack.initialize()  # JAX does this while lowering, which is skipped here
    module = _jax.mlir.hlo_to_stablehlo(_proto(hlo))
    devices, options = xla_client.DeviceList((device,)), xla_client.CompileOptions()
    return timed(lambda: device.client.compile_and_load(module, devices, options))


def _proto(hlo: str) -> bytes:
    return bytes(xla_client.hlo.hlo_module_from_text(hlo).as_serialized_hlo_module_proto())
