"""Values on the wire: a shape and raw bytes, or JSON with base64 where those will not do."""

from __future__ import annotations

import base64
import contextlib
import json
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from millrace import _shapes
from millrace._http import JSON, LITERAL, Body, MillraceError, Reply, Session
from millrace._shapes import ArrayShape, Shape

Array: TypeAlias = np.ndarray[Any, Any]
Value: TypeAlias = "Array | Buffer | tuple[Value, ...] | None"

# These travel one to a byte, with the sign extended.
_NARROW_SIGNED = ("s2", "s4")


class Origin(NamedTuple):
    """What JAX knows of a value, beyond its shape and dtype."""

    weak_type: bool = False
    key: tuple[tuple[int, ...], Any] | None = None
    """The shape and dtype of the PRNG key whose integers it holds."""

    @staticmethod
    def of(given: Any) -> Origin:
        weak = type(given) in (int, float, complex) or getattr(given, "weak_type", False)
        return Origin(weak, (given.shape, given.dtype) if is_key(given) else None)


class Buffer:
    """An array on a device. It stands for an argument until it is deleted."""

    def __init__(
        self,
        session: Session,
        identifier: str,
        shape: ArrayShape,
        platform: str,
        origin: Origin,
    ) -> None:
        self._session = session
        self._shape = shape
        self._platform = platform
        self._origin = origin
        self._converted: dict[str, Buffer] = {}
        self._converting = threading.Lock()
        self.id = identifier
        self.shape = shape.sizes
        self.dtype = shape.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        reply = self._session.request("GET", f"/buffers/{self.id}", accept=LITERAL)
        return np.asarray(from_reply(reply), dtype)

    def delete(self) -> None:
        while self._converted:
            with contextlib.suppress(MillraceError):
                self._converted.popitem()[1].delete()
        self._session.request("DELETE", f"/buffers/{self.id}")

    def _as_type(self, dtype: np.dtype[Any]) -> Buffer:
        """Itself, or a copy that is converted on the device once, and deleted with it."""
        if dtype == self.dtype:
            return self
        shape = ArrayShape(ArrayShape.of(np.empty(0, dtype)).type, self.shape)
        with self._converting:
            if shape.type not in self._converted:
                convert = f"x = {self._shape} parameter(0)  ROOT y = {shape} convert(x)"
                request = {
                    "hlo": "ENTRY e { " + convert + " }",
                    "arguments": [to_json(self)],
                    "platform": self._platform,
                    "output": "buffers",
                }
                body = Body(JSON, [json.dumps(request).encode()])
                [result] = self._session.request("POST", "/executions", body=body).json()["results"]
                copy = Buffer(self._session, result["buffer"], shape, self._platform, self._origin)
                self._converted[shape.type] = copy
            return self._converted[shape.type]

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()

    def __repr__(self) -> str:
        return f"Buffer({self.id!r}, {self._shape})"


def conform(given: Any, shape: Shape, place: str) -> Value:
    """Checks a value against a shape. Only Python's own numbers and lists are converted to it."""
    if shape is None:
        return None
    if isinstance(shape, tuple):
        if not isinstance(given, tuple | list) or len(given) != len(shape):
            raise TypeError(f"{place} must be a tuple of {len(shape)}: {_shapes.spell(shape)}")
        return tuple(conform(given[i], shape[i], f"{place}[{i}]") for i in range(len(shape)))
    if not hasattr(given, "dtype"):
        given = _convert(np.asarray(given), shape, place)
    value = given if isinstance(given, Buffer) else as_array(given)
    actual = value._shape if isinstance(value, Buffer) else ArrayShape.of(value)
    if not shape.admits(actual):
        raise TypeError(f"{place} must be {shape}, not {actual}")
    return value


def _convert(numbers: Array, shape: ArrayShape, place: str) -> Array:
    if numbers.dtype.kind not in ("biufc" if shape.dtype.kind == "c" else "biuf"):
        raise TypeError(f"{place} must hold numbers that fit {shape}")
    with np.errstate(invalid="ignore"):
        converted = numbers.astype(shape.dtype)
    if shape.type[0] in "psu" and converted.tolist() != numbers.tolist():
        raise TypeError(f"{place} holds a number that does not fit {shape.type}")
    return converted


def shape_of(value: Value) -> Shape:
    if isinstance(value, tuple):
        return tuple(map(shape_of, value))
    if isinstance(value, Buffer):
        return value._shape
    return None if value is None else ArrayShape.of(value)


def leaves(value: Value) -> Iterator[Array | Buffer]:
    if isinstance(value, tuple):
        for element in value:
            yield from leaves(element)
    elif value is not None:
        yield value


def to_body(value: Value) -> Body:
    arrays = list(leaves(value))
    on_host = [_bytes(array) for array in arrays if isinstance(array, np.ndarray)]
    if len(on_host) < len(arrays):
        return Body(JSON, [json.dumps(to_json(value)).encode()])
    return Body(LITERAL, [f"{_shapes.spell(shape_of(value))}\n".encode(), *on_host])


def to_unchecked_body(given: Any, *, listed: bool = False) -> Body:
    """For a receiver whose shape is not known here. It types Python's numbers and lists itself.

    Args:
        listed: Whether it expects JSON as a list of one.
    """
    if _is_on_host(given):
        return to_body(_as_value(given))
    data = _to_unchecked_json(given)
    return Body(JSON, [json.dumps([data] if listed else data, default=np.generic.item).encode()])


def _is_on_host(given: Any) -> bool:
    if isinstance(given, tuple):
        return all(map(_is_on_host, given))
    return given is None or (hasattr(given, "dtype") and not isinstance(given, Buffer))


def _as_value(given: Any) -> Value:
    if isinstance(given, tuple):
        return tuple(map(_as_value, given))
    return given if given is None or isinstance(given, Buffer) else as_array(given)


def _to_unchecked_json(given: Any) -> Any:
    if isinstance(given, tuple):
        return [_to_unchecked_json(element) for element in given]
    if given is None or hasattr(given, "dtype"):
        return to_json(_as_value(given))
    return np.asarray(given, object).tolist()


def as_array(given: Any) -> Array:
    """A PRNG key of JAX travels as its integers."""
    if is_key(given):
        import jax

        given = jax.random.key_data(given)
    return np.asarray(given)


def is_key(given: Any) -> bool:
    dtype = getattr(given, "dtype", None)
    return not isinstance(dtype, np.dtype) and str(dtype).startswith("key<")


def to_json(value: Value) -> dict[str, Any]:
    if value is None:
        return {"shape": "token[]"}
    if isinstance(value, tuple):
        return {"tuple": [to_json(element) for element in value]}
    if isinstance(value, Buffer):
        return {"buffer": value.id}
    return {"shape": str(ArrayShape.of(value)), "base64": base64.b64encode(_bytes(value)).decode()}


def from_json(literal: dict[str, Any]) -> Any:
    if "tuple" in literal:
        return tuple(map(from_json, literal["tuple"]))
    data = bytearray(base64.b64decode(literal.get("base64", "")))
    return from_bytes(data, _shapes.parse(literal["shape"]))


def from_reply(reply: Reply) -> Any:
    return from_bytes(reply.body, _shapes.parse(reply.shape))


def from_bytes(data: bytearray, shape: Shape) -> Any:
    """Arrays that lie one after another, nested as the shape says."""
    expected = sum(array.nbytes for array in _shapes.arrays(shape))
    if len(data) != expected:
        raise ValueError(f"{_shapes.spell(shape)} takes {expected} bytes, but {len(data)} came")
    offset = 0

    def take(part: Shape) -> Any:
        nonlocal offset
        if part is None:
            return None
        if isinstance(part, tuple):
            return tuple(map(take, part))
        stored = np.dtype(np.int8) if part.type in _NARROW_SIGNED else part.dtype
        array: Array = np.ndarray(part.sizes, stored, data, offset)
        offset += part.nbytes
        return array.astype(part.dtype, copy=not array.flags.aligned)

    return take(shape)


def _bytes(array: Array) -> memoryview:
    shape = ArrayShape.of(array)
    stored = np.dtype(np.int8) if shape.type in _NARROW_SIGNED else shape.dtype
    return np.ascontiguousarray(array.astype(stored, copy=False)).reshape(-1).view(np.uint8).data
