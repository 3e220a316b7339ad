from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from millrace import MillraceError, all_mean, all_sum

RANDOM = np.random.default_rng(0)


class Layer(NamedTuple):
    w: np.ndarray
    b: np.ndarray


def assert_close(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(np.float64(got), np.float64(want), rtol=1e-4, atol=1e-4)


def loss(params, x, unused=None, *, scale=1.0):
    for layer in params["layers"]:
        x = jnp.tanh(x @ layer.w + layer.b)
    return scale * jnp.mean(x**2), {"activations": x, "nothing": None}


def test_pytrees_go_in_and_out(client):
    params = {"layers": [Layer(RANDOM.normal(size=(4, 4)), np.zeros(4)) for _ in range(2)]}
    x = RANDOM.normal(size=(3, 4))
    step = jax.value_and_grad(loss, has_aux=True)
    assert_close(client.jit(step)(params, x, 7, scale=2), step(params, x, 7, scale=2))


def test_weights_may_stay_on_the_device(client):
    params = {"layers": [Layer(np.eye(2, dtype=np.float32), np.ones(2, np.float32))]}
    x = np.ones((1, 2), np.float32)
    assert_close(client.jit(loss)(jax.tree.map(client.upload, params), x), loss(params, x))


def test_upload_takes_what_a_call_takes(client):
    def noisy(params, key, scale):
        x = params["w"] * params["n"] + jax.random.normal(key, (2,))
        return x, jnp.ones(2, jnp.bfloat16) * scale

    arguments = ({"w": RANDOM.normal(size=2), "n": np.arange(2)}, jax.random.key(1), 2.0)
    buffers = client.upload(arguments)
    assert_close(client.jit(noisy)(*buffers), jax.jit(noisy)(*arguments))
    assert np.asarray(buffers[0]["w"]).tolist() == arguments[0]["w"].tolist()
    for buffer in jax.tree.leaves(buffers):
        buffer.delete()
    with pytest.raises(MillraceError, match="no buffer"):
        client.jit(jnp.negative)(buffers[0]["w"])
    assert client.upload([[1, 2], [3, 4]]).shape == (2, 2)


def test_one_program_takes_all_sizes(client):
    traces = []

    def pairs(w, x):
        traces.append(x.shape)
        return {"joined": jnp.concatenate([x, x]) @ w, "last": x[:2], "mean": x.mean(0)}

    remote = client.jit(pairs, shapes=[None, "b, _"], constraints=["b <= 8"])
    w = RANDOM.normal(size=(3, 2)).astype(np.float32)
    inputs = [RANDOM.normal(size=(rows, 3)).astype(np.float32) for rows in (1, 5)]
    results = [remote(w, x) for x in inputs]
    assert len(traces) == 1
    assert_close(results, [jax.jit(pairs)(w, x) for x in inputs])
    with pytest.raises(MillraceError, match="b <= 8"):
        remote(w, np.ones((9, 3)))


def test_what_jax_will_not_export_still_runs(client):
    def traced(x):
        jax.debug.print("{}", x)
        return x + 1

    assert client.jit(traced)(1) == 2


def test_each_shape_and_static_value_is_traced_once(client):
    traces = []

    def repeat(x, times):
        traces.append(times)
        return jnp.tile(x, times)

    remote = client.jit(repeat, static_argnames="times")
    sizes = [remote(np.ones(n), times).size for n, times in [(1, 2), (1, 2), (2, 2), (1, 3)]]
    assert (sizes, traces) == ([2, 2, 4, 3], [2, 2, 3])
    assert remote(np.ones(1), times=4).size == 4


def test_python_numbers_stay_weakly_typed(client):
    x = jnp.ones(2, jnp.bfloat16)
    assert_close(client.jit(jnp.multiply)(x, 2.0), x * 2.0)


def test_random_keys_cross_both_ways(client):
    def draw(key):
        key, other = jax.random.split(key)
        return key, jax.random.normal(other, (5,))

    (key, numbers), (want_key, want) = client.jit(draw)(jax.random.key(3)), draw(jax.random.key(3))
    assert key == want_key
    assert_close(numbers, want)


def test_large_constants_are_not_elided(client):
    table = RANDOM.normal(size=(300, 7)).astype(np.float32)
    assert_close(client.jit(lambda i: jnp.asarray(table)[i])(299), table[299])


def test_a_model_may_have_a_thousand_leaves(client):
    leaves = [np.float32(i) for i in range(1000)]
    assert client.jit(lambda xs: xs[::-1])(leaves) == leaves[::-1]


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_linear_algebra_matches_lapack(client, dtype):
    def decompose(a):
        left, values, right = jnp.linalg.svd(a, full_matrices=False)
        square = a[:4]
        results = (
            jnp.linalg.qr(a),
            jax.scipy.linalg.qr(a, pivoting=True),
            jax.lax.linalg.lu(a),
            jnp.linalg.solve(square, a.T),
            jnp.linalg.cholesky(a.T.conj() @ a),
            jnp.linalg.eigvalsh(square),
            jnp.sort(abs(jnp.linalg.eigvals(square))),
            jax.lax.linalg.hessenberg(square),
            jax.lax.linalg.tridiagonal(square, lower=False),
            jax.scipy.linalg.sqrtm(square + 9 * jnp.eye(4)),
            (values, left * values @ right),
        )
        return [(x.real, x.imag) for x in jax.tree.leaves(results)]

    parts = np.random.default_rng(1).normal(size=(2, 6, 4))
    a = (parts[0] + 1j * parts[1] if dtype is np.complex64 else parts[0]).astype(dtype)
    assert_close(client.jit(decompose)(a), jax.jit(decompose)(a))


def test_replicas_meet_in_sums_and_means(client):
    combine = client.jit(lambda x: (all_sum(x), all_mean(x))).compile(np.float32(0))
    assert combine.replicated([[1], [2], [6]]) == [(9, 3)] * 3
