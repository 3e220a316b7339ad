"""JAX functions and pytrees, as modules and their flat lists of arrays."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from millrace import _values
from millrace._executable import Executable
from millrace._job import Job, Nesting
from millrace._values import Buffer

Compiler: TypeAlias = Callable[[str, Mapping[str, object]], Executable]


class RemoteFunction:
    """A JAX function that runs on the service. It is compiled once for each set of shapes."""

    def __init__(
        self,
        compiler: Compiler,
        function: Callable[..., Any],
        static_argnums: int | Sequence[int],
        static_argnames: str | Sequence[str],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._compiler = compiler
        self._positions, self._names = _static_parameters(function, static_argnums, static_argnames)
        self._jitted = jax.jit(
            function,
            static_argnums=sorted(self._positions),
            static_argnames=sorted(self._names),
            keep_unused=True,
        )
        self._compiled: dict[Hashable, tuple[Executable, Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        executable, outputs, leaves = self._prepare(args, kwargs)
        return _unflatten(outputs, executable(*leaves))

    def compile(self, *args: Any, **kwargs: Any) -> Executable:
        """The module for arguments like these. Its parameters are their leaves, in order."""
        return self._prepare(args, kwargs, abstract=True)[0]

    def publish(self, name: str, *args: Any, bind: int = 1) -> None:
        """Serves the function under a name.

        The first `bind` arguments, usually the weights, stay on the service. The rest are
        examples of what each call will send.
        """
        executable = self.compile(*args)
        executable.publish(name, *_flatten(self._dynamic(args[:bind], {})))

    def _prepare(
        self, args: Sequence[Any], kwargs: dict[str, Any], abstract: bool = False
    ) -> tuple[Executable, Any, list[Any]]:
        dynamic = self._dynamic(args, kwargs)
        leaves, structure = jax.tree.flatten(dynamic)
        statics = [args[i] for i in sorted(self._positions) if i < len(args)]
        statics += [(name, kwargs[name]) for name in sorted(self._names & kwargs.keys())]
        types = tuple(map(_describe, leaves))
        key = (structure, types, tuple((type(it), it) for it in statics))
        if key not in self._compiled:
            by_position, by_name = jax.tree.unflatten(structure, types)
            positional = (by_position.get(i, given) for i, given in enumerate(args))
            hlo, outputs = _lower(self._jitted.trace(*positional, **{**kwargs, **by_name}))
            self._compiled[key] = self._compiler(hlo, {}), outputs
        return *self._compiled[key], [] if abstract else list(map(_concrete, leaves))

    def _dynamic(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return (
            {i: given for i, given in enumerate(args) if i not in self._positions},
            {name: given for name, given in kwargs.items() if name not in self._names},
        )


def start_loop(
    compiler: Compiler,
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    batch: Any,
    steps: int | None,
    replicas: int,
) -> Job:
    examples = jax.tree.map(_describe, (state, batch))
    hlo, outputs = _lower(jax.jit(step, keep_unused=True).trace(*examples))
    if not isinstance(outputs, tuple | list) or len(outputs) != 2:
        raise TypeError("a step must return (state, output)")
    if _structure(outputs[0]) != _structure(state):
        raise TypeError(
            f"a step must return the state that it takes, {_structure(state)},"
            f" not {_structure(outputs[0])}"
        )
    leaves = _flatten(state)
    executable = compiler(hlo, {"feedLoop.state": len(leaves), "feedLoop.steps": steps})
    return executable._submit(leaves, replicas, None, _Pytrees(examples[1], *outputs))


@dataclass(frozen=True)
class _Pytrees(Nesting):
    batch: Any
    state: Any
    output: Any

    def to_infeed(self, value: Any) -> Any:
        expected, actual = _structure(self.batch), _structure(value)
        if actual != expected:
            raise TypeError(f"a batch must be {expected}, not {actual}")
        leaves = _flatten(value)
        return leaves[0] if len(leaves) == 1 else tuple(leaves)

    def from_outfeed(self, value: Any) -> Any:
        return _unflatten(self.output, value)

    def from_result(self, value: Any) -> Any:
        return _unflatten(self.state, value)


def _static_parameters(
    function: Callable[..., Any], numbers: int | Sequence[int], names: str | Sequence[str]
) -> tuple[set[int], set[str]]:
    """A static parameter is static whether it is passed by position or by name."""
    positions = {numbers} if isinstance(numbers, int) else set(numbers)
    keywords = {names} if isinstance(names, str) else set(names)
    if any(position < 0 for position in positions):
        raise ValueError("static_argnums must count from the first argument")
    if positions or keywords:
        for i, parameter in enumerate(inspect.signature(function).parameters.values()):
            either_way = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
            if either_way and (i in positions or parameter.name in keywords):
                positions.add(i)
                keywords.add(parameter.name)
    return positions, keywords


def _lower(traced: Any) -> tuple[str, Any]:
    """The HLO text, and the result's pytree of shapes."""
    lowered = traced.lower(lowering_platforms=("cpu",))
    return lowered.as_text(dialect="hlo"), lowered.out_info


def _describe(leaf: Any) -> jax.ShapeDtypeStruct:
    if isinstance(leaf, Buffer | jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)
    traced = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(traced.shape, traced.dtype, weak_type=traced.weak_type)


def _concrete(leaf: Any) -> Any:
    """An array of the type that JAX would give it: f32 for a float64, unless x64 is on."""
    if isinstance(leaf, Buffer):
        return leaf
    if isinstance(leaf, jax.Array) and _is_key(leaf):
        return np.asarray(jax.random.key_data(leaf))
    return np.asarray(leaf, jax.typeof(leaf).dtype)


def _structure(tree: Any) -> Any:
    return jax.tree.structure(tree)


def _flatten(tree: Any) -> list[Any]:
    return list(map(_concrete, jax.tree.leaves(tree)))


def _unflatten(shapes: Any, value: _values.Value) -> Any:
    expected, structure = jax.tree.flatten(shapes)
    leaves = [
        jax.random.wrap_key_data(jnp.asarray(leaf), dtype=shape.dtype) if _is_key(shape) else leaf
        for shape, leaf in zip(expected, _values.leaves(value), strict=True)
    ]
    return jax.tree.unflatten(structure, leaves)


def _is_key(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.prng_key))
