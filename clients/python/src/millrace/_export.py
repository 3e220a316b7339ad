"""JAX functions as programs."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.export

# The service runs the CPU's lowering on any device.
_PLATFORMS = ("cpu",)


def lower(jitted: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[bytes, Any]:
    """The program for these arguments, and the result's pytree of shapes."""
    try:
        exported = jax.export.export(jitted, platforms=_PLATFORMS)(*args, **kwargs)
    except (NotImplementedError, ValueError):
        # JAX exports no Python callback, nor a library call whose form it does not promise to keep.
        if any(map(is_symbolic, jax.tree.leaves((args, kwargs)))):
            raise
        lowered = jitted.trace(*args, **kwargs).lower(lowering_platforms=_PLATFORMS)
        return lowered.as_text(debug_info=True).encode(), lowered.out_info
    shapes = [jax.ShapeDtypeStruct(it.shape, it.dtype) for it in exported.out_avals]
    return serialize(exported), jax.tree.unflatten(exported.out_tree, shapes)


def serialize(exported: jax.export.Exported) -> bytes:
    """With flat trees, so that no class needs registering. The module itself names the leaves."""
    arguments: Any = ((0,) * len(exported.in_avals), {})
    results = 0 if len(exported.out_avals) == 1 else (0,) * len(exported.out_avals)
    flat = dataclasses.replace(
        exported, in_tree=jax.tree.structure(arguments), out_tree=jax.tree.structure(results)
    )
    return bytes(flat.serialize())


def is_symbolic(leaf: Any) -> bool:
    return any(map(jax.export.is_symbolic_dim, getattr(leaf, "shape", ())))
