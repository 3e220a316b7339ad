"""Modules with known answers. All values are small whole numbers, so comparisons are exact."""

import random
from dataclasses import dataclass
from typing import Any

ADD = """
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}"""


@dataclass(frozen=True)
class Case:
    hlo: str
    arguments: list[Any]
    answer: Any


def numbers(chance: random.Random, count: int) -> list[int]:
    return chance.choices(range(-50, 50), k=count)


def affine(size: int, offset: int) -> str:
    """x -> 2x + offset"""
    return f"""HloModule affine
ENTRY main {{
  x = f32[{size}] parameter(0)
  twice = f32[{size}] add(x, x)
  offset = f32[] constant({offset})
  offsets = f32[{size}] broadcast(offset), dimensions={{}}
  ROOT y = f32[{size}] add(twice, offsets)
}}"""


def affine_case(chance: random.Random, size: int, offset: int) -> Case:
    x = numbers(chance, size)
    return Case(affine(size, offset), [x], [2 * each + offset for each in x])


def layer(size: int, offset: int) -> str:
    """w, x -> x w + offset"""
    return f"""HloModule layer
ENTRY main {{
  w = f32[{size},{size}] parameter(0)
  x = f32[{size}] parameter(1)
  product = f32[{size}] dot(x, w), lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}}
  offset = f32[] constant({offset})
  offsets = f32[{size}] broadcast(offset), dimensions={{}}
  ROOT y = f32[{size}] add(product, offsets)
}}"""


def new_case(chance: random.Random) -> Case:
    """A module that is most unlikely to be in the cache."""
    if chance.random() < 0.3:
        return affine_case(chance, chance.randint(1, 500), chance.randrange(100_000))
    return chance.choice([_dense_layer, _sorted_sum])(chance)


def _dense_layer(chance: random.Random) -> Case:
    rows, depth, columns = (chance.randint(1, 24) for _ in range(3))
    x = [numbers(chance, depth) for _ in range(rows)]
    weights = [numbers(chance, depth) for _ in range(columns)]
    hlo = f"""HloModule dense_layer {ADD}
ENTRY main {{
  x = f32[{rows},{depth}] parameter(0)
  w = f32[{columns},{depth}] constant({str(weights).replace("[", "{").replace("]", "}")})
  y = f32[{rows},{columns}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}
  sizes = f32[{rows},{columns}] abs(y)
  zero = f32[] constant(0)
  ROOT sums = f32[{rows}] reduce(sizes, zero), dimensions={{1}}, to_apply=add
}}"""
    answer = [
        sum(abs(sum(a * b for a, b in zip(row, column, strict=True))) for column in weights)
        for row in x
    ]
    return Case(hlo, [x], answer)


def _sorted_sum(chance: random.Random) -> Case:
    size = chance.randint(1, 2000)
    x, y = numbers(chance, size), numbers(chance, size)
    hlo = f"""HloModule sorted_sum
less {{
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT less = pred[] compare(a, b), direction=LT
}}
ENTRY main {{
  x = s32[{size}] parameter(0)
  y = s32[{size}] parameter(1)
  sum = s32[{size}] add(x, y)
  ROOT sorted = s32[{size}] sort(sum), dimensions={{0}}, to_apply=less
}}"""
    return Case(hlo, [x, y], sorted(a + b for a, b in zip(x, y, strict=True)))


def feed_loop(size: int) -> str:
    """Each step sends its infeed plus the sum of all replicas' to outfeed. Takes the step count."""
    carry = "(s32[], token[])"
    return f"""HloModule feed_loop {ADD}
more {{
  carry = {carry} parameter(0)
  left = s32[] get-tuple-element(carry), index=0
  zero = s32[] constant(0)
  ROOT more = pred[] compare(left, zero), direction=GT
}}
step {{
  carry = {carry} parameter(0)
  left = s32[] get-tuple-element(carry), index=0
  before = token[] get-tuple-element(carry), index=1
  fed = (f32[{size}], token[]) infeed(before)
  own = f32[{size}] get-tuple-element(fed), index=0
  between = token[] get-tuple-element(fed), index=1
  all = f32[{size}] all-reduce(own), replica_groups={{}}, to_apply=add
  out = f32[{size}] add(own, all)
  after = token[] outfeed(out, between), outfeed_shape=f32[{size}]
  one = s32[] constant(1)
  fewer = s32[] subtract(left, one)
  ROOT next = {carry} tuple(fewer, after)
}}
ENTRY main {{
  steps = s32[] parameter(0)
  start = token[] after-all()
  first = {carry} tuple(steps, start)
  last = {carry} while(first), condition=more, body=step
  ROOT left = s32[] get-tuple-element(last), index=0
}}"""


# Never ends when it is given an even number.
ENDLESS = """HloModule endless
more {
  n = s32[] parameter(0)
  one = s32[] constant(1)
  ROOT more = pred[] compare(n, one), direction=NE
}
step {
  n = s32[] parameter(0)
  two = s32[] constant(2)
  ROOT next = s32[] add(n, two)
}
ENTRY main {
  n = s32[] parameter(0)
  ROOT last = s32[] while(n), condition=more, body=step
}"""


def counting(size: int) -> str:
    """Takes nothing and gives 0, 1, 2, ..."""
    return f"HloModule counting\nENTRY main {{ ROOT n = s32[{size}] iota(), iota_dimension=0 }}"
