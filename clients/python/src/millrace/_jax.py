"""JAX functions and pytrees, as modules and their flat lists of arrays."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.export
import jax.numpy as jnp
import numpy as np

from millrace import _export, _model, _values
from millrace._executable import Executable
from millrace._job import Job, Nesting
from millrace._values import Buffer

Compiler: TypeAlias = Callable[[bytes, Mapping[str, object]], Executable]


class RemoteFunction:
    """A JAX function that runs on the service. It is exported once for each set of shapes."""

    def __init__(
        self,
        compiler: Compiler,
        function: Callable[..., Any],
        static_argnums: int | Sequence[int],
        static_argnames: str | Sequence[str],
        shapes: str | Sequence[Any],
        constraints: Sequence[str],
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
        self._shapes = shapes
        self._scope = jax.export.SymbolicScope(tuple(constraints))
        self._compiled: dict[Hashable, tuple[Executable, Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        executable, outputs, leaves = self._prepare(args, kwargs)
        return _unflatten(outputs, executable(*leaves))

    def compile(self, *args: Any, **kwargs: Any) -> Executable:
        """The module for arguments like these. Its parameters are their leaves, in order."""
        return self._prepare(args, kwargs, abstract=True)[0]

    def publish(
        self,
        name: str,
        *args: Any,
        bind: int = 1,
        callers: _model.Callers | None = None,
        batching: bool = True,
    ) -> int:
        """Makes the function the next version of a model, and gives that version's number.

        The first `bind` arguments are its weights. The rest are examples of what each call will
        send. The other options are those of `Executable.publish`.
        """
        weights = _flatten(self._dynamic(args[:bind], {}))
        return self.compile(*args).publish(name, *weights, callers=callers, batching=batching)

    def _prepare(
        self, args: Sequence[Any], kwargs: dict[str, Any], abstract: bool = False
    ) -> tuple[Executable, Any, list[Any]]:
        dynamic = self._dynamic(args, kwargs)
        by_position, by_name = jax.tree.map(_describe, dynamic)
        if isinstance(self._shapes, list | tuple) and len(self._shapes) > len(args):
            raise TypeError(
                f"shapes has {len(self._shapes)} entries, for {len(args)} positional arguments"
            )
        by_position = {i: self._generalize(i, types) for i, types in by_position.items()}
        types, structure = jax.tree.flatten((by_position, by_name))
        statics = [args[i] for i in sorted(self._positions) if i < len(args)]
        statics += [(name, kwargs[name]) for name in sorted(self._names & kwargs.keys())]
        key = (structure, tuple(types), tuple((type(it), it) for it in statics))
        if key not in self._compiled:
            positional = [by_position.get(i, given) for i, given in enumerate(args)]
            program, outputs = _export.lower(self._jitted, positional, {**kwargs, **by_name})
            self._compiled[key] = self._compiler(program, {}), outputs
        return *self._compiled[key], [] if abstract else _flatten(dynamic)

    def _generalize(self, position: int, types: Any) -> Any:
        """One argument's pytree of types, with the symbolic sizes that were asked for."""
        specs: Any = self._shapes
        if not isinstance(specs, str):
            specs = self._shapes[position] if position < len(self._shapes) else None
        if specs is None:
            return types
        symbolic = jax.export.symbolic_args_specs(types, specs, scope=self._scope)
        return jax.tree.map(lambda known, wanted: known.update(shape=wanted.shape), types, symbolic)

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
    durable: bool,
) -> Job:
    examples = jax.tree.map(_describe, (state, batch))
    program, outputs = _export.lower(jax.jit(step, keep_unused=True), examples, {})
    if not isinstance(outputs, tuple | list) or len(outputs) != 2:
        raise TypeError("a step must return (state, output)")
    if _structure(outputs[0]) != _structure(state):
        raise TypeError(
            f"a step must return the state that it takes, {_structure(state)},"
            f" not {_structure(outputs[0])}"
        )
    leaves = _flatten(state)
    executable = compiler(program, {"feedLoop.state": len(leaves), "feedLoop.steps": steps})
    return executable._submit(leaves, replicas, None, durable, _Pytrees(examples[1], *outputs))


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


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    return jax.tree.map(function, tree)


def _describe(leaf: Any) -> jax.ShapeDtypeStruct:
    if isinstance(leaf, Buffer):
        shape, dtype = leaf._origin.key or (leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=leaf._origin.weak_type)
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)
    traced = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(traced.shape, traced.dtype, weak_type=traced.weak_type)


def _concrete(leaf: Any) -> Any:
    """An array of the type that JAX would give it: f32 for a float64, unless x64 is on."""
    if isinstance(leaf, Buffer):
        return leaf._as_type(np.dtype(jax.dtypes.canonicalize_dtype(leaf.dtype)))
    if _values.is_key(leaf):
        return _values.as_array(leaf)
    return np.asarray(leaf, jax.typeof(leaf).dtype)


def _structure(tree: Any) -> Any:
    return jax.tree.structure(tree)


def _flatten(tree: Any) -> list[Any]:
    return list(map(_concrete, jax.tree.leaves(tree)))


def _unflatten(shapes: Any, value: _values.Value) -> Any:
    expected, structure = jax.tree.flatten(shapes)
    leaves = [
        jax.random.wrap_key_data(jnp.asarray(leaf), dtype=shape.dtype)
        if _values.is_key(shape)
        else leaf
        for shape, leaf in zip(expected, _values.leaves(value), strict=True)
    ]
    return jax.tree.unflatten(structure, leaves)
