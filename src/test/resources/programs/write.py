"""Writes the files of this folder. Needs jax and flatbuffers."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax
from jax._src import effects
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import PartitionSpec as P
from jaxlib.mlir.dialects import stablehlo

HERE = Path(__file__).parent
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
jax.config.update("jax_traceback_in_locations_limit", 1)
RANDOM = np.random.default_rng(0)
CASES = []


def floats(*shape):
    return RANDOM.integers(-8, 8, shape).astype("f4") / 4


def like(shape):
    return jax.ShapeDtypeStruct(export.symbolic_shape(shape), "f4")


def plain(leaf):
    is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(leaf) if is_key else leaf).tolist()


def case(file, content, arguments, results):
    (HERE / file).write_bytes(content)
    CASES.append(
        {
            "file": file,
            "arguments": [plain(leaf) for leaf in jax.tree.leaves(arguments)],
            "results": [plain(leaf) for leaf in jax.tree.leaves(results)],
        }
    )


def exported(file, function, arguments, shapes=None, **options):
    content = export.export(jax.jit(function), **options)(*(shapes or arguments)).serialize()
    case(file, content, arguments, function(*arguments))


def classify(params, x):
    logits = x @ params["dense"]["w"] + params["dense"]["b"]
    return {"logits": logits, "aux": {"mean": logits.mean(0)}}


weights = {"dense": {"w": floats(2, 3), "b": floats(3)}}
exported("classifier.jax", classify, (weights, floats(5, 2)), (weights, like("b, 2")))
(n,) = export.symbolic_shape("n", constraints=["n >= 3"])
exported(
    "pairs.jax",
    lambda x, y: x.reshape(-1, 2).sum(1) + y,
    (floats(6), floats(3)),
    [jax.ShapeDtypeStruct((size,), "f4") for size in (2 * n, n)],
)
exported(
    "step.jax",
    lambda total, batch: (total + batch.sum(), batch * 2),
    (floats(), floats(3)),
    (floats(), like("b")),
)
BAKED = floats(64, 80)
exported("baked.jax", lambda x: x @ BAKED, (floats(1, 64),), (like("b, 64"),))


def choosy(params, ignored, key):
    where = lax.platform_dependent(cpu=lambda: 1.0, default=lambda: -1.0)
    return params["w"] * where + jax.random.bits(key, (2,), "u1")


exported(
    "unused.jax",
    choosy,
    ({"spare": floats(1), "w": floats(2)}, np.int32(7), jax.random.key(3)),
    platforms=["tpu", "cpu"],
)


class Ordered(effects.Effect):
    def __eq__(self, other):
        return isinstance(other, Ordered)

    def __hash__(self):
        return 0


def lower_tick(context, x):
    context.set_tokens_out(context.tokens_in)
    return [x]


effects.ordered_effects.add_type(Ordered)
effects.lowerable_effects.add_type(Ordered)
tick = Primitive("tick")
tick.def_impl(lambda x: x)
tick.def_effectful_abstract_eval(lambda x: (x, {Ordered()}))
mlir.register_lowering(tick, lower_tick)
exported("ordered.jax", lambda x: tick.bind(x) + 1, (floats(2),))

mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(jax.sharding.AxisType.Auto,) * 2)


@jax.shard_map(mesh=mesh, in_specs=P("y", "x"), out_specs=P("y"))
def sharded(block):
    narrow = block.astype(jnp.float8_e4m3fn).astype("f4")
    return lax.psum(narrow * lax.axis_index("x"), "x") + lax.axis_index("y")


grid = floats(2, 4)
exported("sharded.jax", sharded, (grid,))
hlo = jax.jit(sharded).lower(grid).compiler_ir("hlo")
case("sharded.pb", hlo.as_serialized_hlo_module_proto(), (grid,), sharded(grid))
partitioned = jax.jit(sharded).lower(grid).compile().runtime_executable().hlo_modules()[0]
(HERE / "partitioned.pb").write_bytes(partitioned.as_serialized_hlo_module_proto())


NARROW = "e5m2 e4m3 e4m3fn e5m2fnuz e4m3fnuz e4m3b11fnuz e3m4 e8m0fnu".split()


def narrow(x):
    """Shardy's operations have MLIR's own types, not VHLO's."""
    types = [getattr(jnp, f"float8_{name}") for name in NARROW] + [jnp.float4_e2m1fn]
    reverse = jax.shard_map(lambda block: block[::-1], mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    return [reverse(x.astype(it)).astype("f4") for it in types]


exported("narrow.jax", narrow, (np.array([0.5, 1, 2, 4], "f4"),))


def assorted(x, index):
    masked = jnp.where(np.arange(12).reshape(3, 4) % 5 == 0, 0, x)
    looped = lax.fori_loop(0, index[0], lambda i, y: y * 0.5 + i, masked)
    window = lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME")
    return jnp.sort(looped[index], 1), window, jnp.pad(x.T @ x, 1)[::2].astype("bfloat16")


inputs = (floats(3, 4), np.array([2, 0], "i4"))
lowered = jax.jit(assorted).lower(*inputs)
for version in ("0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", stablehlo.get_current_version()):
    artifact = stablehlo.serialize_portable_artifact_str(lowered.as_text(), version)
    case(f"assorted-{version}.mlirbc", artifact, inputs, assorted(*inputs))
module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
case("assorted.pb", module, inputs, assorted(*inputs))
optimized = lowered.compile().runtime_executable().hlo_modules()[0].as_serialized_hlo_module_proto()
assert 1 << 7 <= len(optimized) < 1 << 14
dump = bytes([10, len(optimized) & 127 | 128, len(optimized) >> 7]) + optimized
case("optimized-dump.pb", dump, inputs, assorted(*inputs))

(HERE / "cases.jsonl").write_text("".join(json.dumps(each) + "\n" for each in CASES))
