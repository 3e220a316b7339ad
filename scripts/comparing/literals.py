"""Decodes and compares literals in the `base64` form of the HTTP API, with NumPy alone."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

Literal = dict[str, Any]
Array = np.ndarray[Any, np.dtype[Any]]

DTYPES = {"pred": "u1", "f16": "<f2", "f32": "<f4", "f64": "<f8", "c64": "<c8", "c128": "<c16"}
for _bits in (1, 2, 4, 8, 16, 32, 64):
    DTYPES[f"s{_bits}"] = f"<i{max(1, _bits // 8)}"
    DTYPES[f"u{_bits}"] = f"<u{max(1, _bits // 8)}"


def small_float_values(name: str) -> Array:
    """The value of each bit pattern of a type such as f8e4m3fn or f4e2m1fn."""
    match = re.fullmatch(r"f(\d)e(\d)m(\d)(?:b(\d+))?(\w*)", name)
    if not match:
        raise ValueError(f"unknown element type {name}")
    width, exponent_bits, mantissa_bits, flavour = (
        int(match[1]),
        int(match[2]),
        int(match[3]),
        match[5],
    )
    codes = np.arange(256)
    if flavour == "fnu":
        return np.where(codes == 255, np.nan, 2.0 ** (codes - 127))
    bias = int(match[4]) if match[4] else 2 ** (exponent_bits - 1) - (flavour != "fnuz")
    top_exponent, top_mantissa = 2**exponent_bits - 1, 2**mantissa_bits - 1
    exponent, mantissa = (codes >> mantissa_bits) & top_exponent, codes & top_mantissa
    values = ((exponent > 0) + mantissa / 2**mantissa_bits) * 2.0 ** (
        np.maximum(exponent, 1) - bias
    )
    if flavour == "":
        values = np.where(exponent == top_exponent, np.where(mantissa == 0, np.inf, np.nan), values)
    elif flavour == "fnuz":
        values[128] = np.nan
    elif width == 8:
        values[(exponent == top_exponent) & (mantissa == top_mantissa)] = np.nan
    signed: Array = np.where((codes >> (width - 1)) & 1, -values, values)
    return signed


def decode(literal: Literal) -> Array:
    """An array literal's elements, flat."""
    element, raw = literal["shape"].split("[")[0], base64.b64decode(literal["base64"])
    if element in DTYPES:
        return np.frombuffer(raw, DTYPES[element])
    if element == "bf16":
        return np.asarray(np.frombuffer(raw, "<u2").astype("<u4") << 16).view("<f4")
    return np.take(small_float_values(element), np.frombuffer(raw, "u1"))


def leaves(literal: Literal) -> Iterator[Literal]:
    if "tuple" in literal:
        for element in literal["tuple"]:
            yield from leaves(element)
    else:
        yield literal


def shape_of(literal: Literal) -> str:
    if "tuple" in literal:
        return "(" + ", ".join(map(shape_of, literal["tuple"])) + ")"
    return str(literal["shape"])


def difference(got: Literal, want: Literal, absolute: float, relative: float) -> str | None:
    """Says how `got` misses `want`, or None when it is within tolerance."""
    if shape_of(got) != shape_of(want):
        return f"shape {shape_of(got)}, expected {shape_of(want)}"
    for number, (got_leaf, want_leaf) in enumerate(zip(leaves(got), leaves(want), strict=True)):
        if want_leaf["shape"] != "token[]":
            miss = array_difference(decode(got_leaf), decode(want_leaf), absolute, relative)
            if miss:
                return f"leaf {number} {want_leaf['shape']}: {miss}"
    return None


def array_difference(got: Array, want: Array, absolute: float, relative: float) -> str | None:
    if got.size != want.size:
        return f"{got.size} elements, expected {want.size}"
    with np.errstate(all="ignore"):
        right = got == want
    if want.dtype.kind in "fc":
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        with np.errstate(all="ignore"):
            got, want = got.astype(wide), want.astype(wide)
            right |= np.isnan(got) & np.isnan(want)
            right |= np.isfinite(want) & (np.abs(got - want) <= absolute + relative * np.abs(want))
    if right.all():
        return None
    first = int(np.argmin(right))
    count = f"{int((~right).sum())} of {want.size} differ"
    return f"{count}, first at {first}: {got[first]}, expected {want[first]}"
