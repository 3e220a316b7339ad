"""HLO's shapes, as the service prints them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

_FLOAT8 = "e3m4 e4m3 e4m3fn e4m3fnuz e4m3b11fnuz e5m2 e5m2fnuz e8m0fnu"
DTYPES: dict[str, np.dtype[Any]] = {
    "pred": np.dtype(np.bool_),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f4e2m1fn": np.dtype(ml_dtypes.float4_e2m1fn),
    **{f"f8{name}": np.dtype(f"float8_{name}") for name in _FLOAT8.split()},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"c{bits}": np.dtype(f"complex{bits}") for bits in (64, 128)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (2, 4, 8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (2, 4, 8, 16, 32, 64)},
}
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_TOKEN = re.compile(r"[()]|(\w+)\[([^\]]*)\]")


@dataclass(frozen=True)
class ArrayShape:
    type: str
    sizes: tuple[int, ...]
    bounded: frozenset[int] = frozenset()
    """The dimensions whose size is only an upper bound."""
    symbols: tuple[tuple[int, str], ...] = ()
    """The dimensions that take any size, each with its expression. In `sizes` they are -1."""

    @staticmethod
    def of(array: np.ndarray[Any, Any]) -> ArrayShape:
        name = _TYPE_NAMES.get(
            array.dtype.newbyteorder("=") if not array.dtype.isnative else array.dtype
        )
        if name is None:
            raise TypeError(f"HLO has no type for the dtype {array.dtype}")
        return ArrayShape(name, array.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.type not in DTYPES:
            raise TypeError(f"NumPy has no dtype for {self.type}")
        return DTYPES[self.type]

    @property
    def nbytes(self) -> int:
        return math.prod(self.sizes) * self.dtype.itemsize

    def admits(self, actual: ArrayShape) -> bool:
        return (self.type, len(self.sizes)) == (actual.type, len(actual.sizes)) and all(
            size <= limit if d in self.bounded else limit in (size, -1)
            for d, (size, limit) in enumerate(zip(actual.sizes, self.sizes, strict=True))
        )

    def __str__(self) -> str:
        symbols = dict(self.symbols)
        sizes = (
            symbols.get(d, "<=" * (d in self.bounded) + str(size))
            for d, size in enumerate(self.sizes)
        )
        return f"{self.type}[{','.join(sizes)}]"


Shape: TypeAlias = "ArrayShape | tuple[Shape, ...] | None"
"""None is the shape of a token."""


def parse(text: str) -> Shape:
    open_tuples: list[list[Shape]] = [[]]
    for token in _TOKEN.finditer(text):
        if token[0] == "(":
            open_tuples.append([])
        elif token[0] == ")":
            elements = open_tuples.pop()
            open_tuples[-1].append(tuple(elements))
        elif token[1] == "token":
            open_tuples[-1].append(None)
        else:
            open_tuples[-1].append(_array(token[1], token[2]))
    return open_tuples[0][0]


def _array(element_type: str, dimensions: str) -> ArrayShape:
    texts: list[str] = []
    for piece in dimensions.split(",") if dimensions else ():
        # An expression such as max(b,2) has commas of its own.
        if texts and texts[-1].count("(") > texts[-1].count(")"):
            texts[-1] += "," + piece
        else:
            texts.append(piece)
    numbers = [text.removeprefix("<=") for text in texts]
    return ArrayShape(
        element_type,
        tuple(int(number) if number.isdigit() else -1 for number in numbers),
        frozenset(d for d, text in enumerate(texts) if text.startswith("<=")),
        tuple((d, texts[d]) for d, number in enumerate(numbers) if not number.isdigit()),
    )


def spell(shape: Shape) -> str:
    if isinstance(shape, tuple):
        return f"({', '.join(map(spell, shape))})"
    return "token[]" if shape is None else str(shape)


def arrays(shape: Shape) -> Iterator[ArrayShape]:
    if isinstance(shape, tuple):
        for element in shape:
            yield from arrays(element)
    elif shape is not None:
        yield shape
