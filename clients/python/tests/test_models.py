import jax
import numpy as np
import pytest

from millrace import MillraceError

X = np.ones((1, 2), np.float32)


def layer(params, x):
    return {"logits": x @ params["w"]}


def weights(scale):
    return {"w": scale * np.eye(2, dtype=np.float32)}


def test_versions_roll_back_and_are_promoted(client):
    remote = client.jit(layer, shapes=[None, "b, _"])
    assert [remote.publish("canary", weights(scale), X) for scale in (2, 3)] == [1, 2]
    canary = client.model("canary")
    assert canary(np.ones((3, 2), np.float32)).tolist() == [[3, 3]] * 3
    assert canary([[1, 2], [3, 4]], version=1).tolist() == [[2, 4], [6, 8]]

    canary.serve(1)
    canary.delete_version(2)
    assert canary.versions() == [1]
    assert canary.publish("prod", callers="bob") == 1
    canary.delete()

    prod = client.model("prod")
    assert prod(client.upload(X)).tolist() == [[2, 2]]
    assert prod.info()["callers"] == ["bob"]
    prod.allow([])
    assert prod.info()["callers"] == []
    assert {"canary", "prod"} & {model.name for model in client.models()} == {"prod"}
    with pytest.raises(MillraceError, match="no model"):
        canary(X)


def test_an_export_takes_its_weights_from_a_file(client, tmp_path):
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), np.float32)
    exported = jax.export.export(jax.jit(layer))(weights(1), rows)
    (tmp_path / "layer.jax").write_bytes(exported.serialize())
    np.savez(tmp_path / "weights.npz", **weights(5))
    for program in (exported, tmp_path / "layer.jax", client.jit(layer)):
        is_function = callable(program)
        executable = program.compile(weights(1), rows) if is_function else client.compile(program)
        assert executable.description["parameters"] == ["f32[2,2]", "f32[b,2]"]
        assert executable.description["resultNames"] == ["logits"]
        executable.publish("from-file", weights=tmp_path / "weights.npz", batching=False)
        assert client.model("from-file")(X).tolist() == [[5, 5]]


def test_a_model_is_the_step_of_a_loop(client):
    step = client.jit(lambda w, total, x: (total + w * x, total))
    step.publish("accumulator", 10.0, 0.0, 0.0)
    with client.model("accumulator").loop(1.0, steps=2) as job:
        job.feed(2)
        job.feed(np.float32(3))
        assert [entry.value for entry in job] == [1, 21]
        assert jax.tree.leaves(job.result()) == [51]
