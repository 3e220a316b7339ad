"""Triton's own client against a real service. Run it with scripts/check-inference-protocol."""

import json
import os
import queue
import re
import subprocess
import tempfile
import unittest
import urllib.request
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tritonclient.grpc
import tritonclient.http
from numpy.testing import assert_array_equal
from numpy.typing import NDArray
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

JAR = Path(__file__).resolve().parents[3] / "target/millrace.jar"
OWNER = {"authorization": "Bearer owner-token"}
STRANGER = {"authorization": "Bearer stranger-token"}

SCALE = """HloModule scale
ENTRY main {
  w = f32[3] parameter(0)
  x = f32[3] parameter(1)
  product = f32[3] multiply(w, x)
  negative = f32[3] negate(x)
  ROOT both = (f32[3], f32[3]) tuple(product, negative)
}"""

BOUNDED = """HloModule bounded
ENTRY main {
  x = s32[<=4] parameter(0)
  y = s32[2] parameter(1)
  twice = s32[<=4] add(x, x)
  ROOT both = (s32[<=4], s32[2]) tuple(twice, y)
}"""

ENDLESS = """HloModule endless
always {
  x = f32[] parameter(0)
  ROOT same = pred[] compare(x, x), direction=EQ
}
step {
  x = f32[] parameter(0)
  ROOT y = f32[] negate(x)
}
ENTRY main {
  x = f32[] parameter(0)
  ROOT loop = f32[] while(x), condition=always, body=step
}"""

TYPES = {
    "pred": np.bool_,
    "s8": np.int8,
    "s16": np.int16,
    "s32": np.int32,
    "s64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}

X = np.array([1, 3, 2], np.float32)
ports: dict[str, int] = {}


def identity(*shapes: str) -> str:
    """A module that gives back its parameters x0, x1 and so on."""
    parameters = "".join(f"x{i} = {shape} parameter({i})\n" for i, shape in enumerate(shapes))
    names = ", ".join(f"x{i}" for i in range(len(shapes)))
    return f"HloModule m\nENTRY e {{\n{parameters}ROOT all = ({', '.join(shapes)}) tuple({names})}}"


def publish(name: str, hlo: str, **weights: list[int]) -> None:
    body = json.dumps({"name": name, "hlo": hlo, "arguments": weights}).encode()
    url = f"http://127.0.0.1:{ports['http']}/executables"
    urllib.request.urlopen(urllib.request.Request(url, body, OWNER)).close()


def setUpModule() -> None:
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    service = subprocess.Popen(
        [
            Path(os.environ["JAVA_HOME"], "bin/java"),
            "-XX:TieredStopAtLevel=1",
            "-jar",
            JAR,
            "--server.port=0",
            "--millrace.warm-up=false",
            f"--millrace.store-directory={folder}",
            "--millrace.security.tokens.owner=owner-token",
            "--millrace.security.tokens.stranger=stranger-token",
        ],
        stdout=subprocess.PIPE,
        text=True,
    )
    unittest.addModuleCleanup(service.communicate)
    unittest.addModuleCleanup(service.terminate)
    log = ""
    for line in service.stdout or ():
        log += line
        if "Started Millrace" in line:
            break
    for transport, words in {"http": "started on port", "grpc": "port:"}.items():
        found = re.search(words + r" (\d+)", log)
        assert found, log
        ports[transport] = int(found[1])
    publish("scale", SCALE, w=[10, 10, 10])
    publish("scale", SCALE, w=[20, 20, 20])
    publish("bounded", BOUNDED)
    publish("endless", ENDLESS)
    publish("types", identity(*(f"{name}[2,2]" for name in TYPES)))
    publish("brain", identity("bf16[2]", "f32[]", "f32[0]"))
    publish("large", identity("f32[2000000]"))


class EitherTransport(unittest.TestCase):
    """What holds for HTTP and gRPC alike."""

    api: ModuleType
    client: Any
    invalid: str
    not_found: str
    unauthenticated: str
    timed_out: str

    def ask(self, method: str, *arguments: str, headers: dict[str, str] = OWNER) -> Any:
        """The answer to a question, as JSON."""
        options = {"as_json": True} if self.api is tritonclient.grpc else {}
        return getattr(self.client, method)(*arguments, headers=headers, **options)

    def tensor(self, name: str, array: NDArray[Any], datatype: str = "", **options: bool) -> Any:
        tensor = self.api.InferInput(name, array.shape, datatype or np_to_triton_dtype(array.dtype))
        return tensor.set_data_from_numpy(array, **options)

    def infer(self, model: str, arrays: dict[str, NDArray[Any]], **options: Any) -> Any:
        inputs = [self.tensor(name, array) for name, array in arrays.items()]
        # The client adds its own headers to those that it is given.
        return self.client.infer(model, inputs, **{"headers": dict(OWNER), **options})

    def refused(self, status: str, words: str, call: Callable[[], object]) -> None:
        with self.assertRaises(InferenceServerException) as caught:
            call()
        self.assertIn(words, caught.exception.message())
        self.assertEqual(caught.exception.status(), status)

    def test_probes_need_no_token_and_all_else_does(self) -> None:
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.refused(self.unauthenticated, "valid token", self.client.get_server_metadata)
        self.assertIn("statistics", self.ask("get_server_metadata")["extensions"])

    def test_readiness_is_by_model_and_version(self) -> None:
        for model, version, ready in [
            ("scale", "", True),
            ("scale", "1", True),
            ("scale", "3", False),
            ("scale", "latest", False),
            ("none", "", False),
        ]:
            with self.subTest(model=model, version=version):
                self.assertEqual(self.client.is_model_ready(model, version, headers=OWNER), ready)

    def test_metadata_and_config_leave_out_the_weights(self) -> None:
        metadata = self.ask("get_model_metadata", "scale")
        self.assertEqual(metadata["versions"], ["1", "2"])
        self.assertEqual(
            [(it["name"], it["datatype"]) for it in metadata["inputs"]], [("x", "FP32")]
        )
        config = self.ask("get_model_config", "bounded", "1")
        config = config.get("config", config)
        for side in ("input", "output"):
            self.assertEqual(
                [(it["data_type"], int(*it["dims"])) for it in config[side]],
                [("TYPE_INT32", -1), ("TYPE_INT32", 2)],
            )

    def test_a_call_gets_the_version_that_it_names(self) -> None:
        assert_array_equal(self.infer("scale", {"x": X}).as_numpy("output0"), 20 * X)
        older = self.infer("scale", {"x": X}, model_version="1", request_id="first")
        assert_array_equal(older.as_numpy("output0"), 10 * X)
        reply = older.get_response(True) if self.api is tritonclient.grpc else older.get_response()
        self.assertEqual((reply["model_version"], reply["id"]), ("1", "first"))

    def test_every_datatype_comes_back_as_it_went(self) -> None:
        arrays = extremes()
        result = self.infer("types", arrays)
        for i, array in enumerate(arrays.values()):
            assert_array_equal(result.as_numpy(f"output{i}"), array, strict=True)

    def test_bf16_a_scalar_and_an_empty_array(self) -> None:
        narrow = np.array([1.5, -2], np.float32)
        inputs = [
            self.tensor("x0", narrow, "BF16"),
            self.tensor("x1", np.array(7, np.float32)),
            self.tensor("x2", np.zeros(0, np.float32)),
        ]
        result = self.client.infer("brain", inputs, headers=OWNER)
        self.assertEqual(result.as_numpy("output1").tolist(), 7)
        self.assertEqual(result.as_numpy("output2").shape, (0,))
        self.assertEqual(result.as_numpy("output0").tolist(), narrow.tolist())

    def test_a_bound_is_not_a_size(self) -> None:
        result = self.infer("bounded", {"x": np.int32([1, 2]), "y": np.int32([8, 9])})
        self.assertEqual(result.as_numpy("output0").tolist(), [2, 4])
        self.assertEqual(result.as_numpy("output1").tolist(), [8, 9])

    def test_large_and_compressed_tensors(self) -> None:
        array = (np.arange(2_000_000) % 7).astype(np.float32)
        option = "compression_algorithm"
        option = option if self.api is tritonclient.grpc else "request_" + option
        for compression in (None, "gzip", "deflate"):
            result = self.infer("large", {"x0": array}, **{option: compression})
            assert_array_equal(result.as_numpy("output0"), array)

    def test_outputs_are_chosen_and_classified(self) -> None:
        wanted = [self.api.InferRequestedOutput("output1", class_count=2)]
        result = self.infer("scale", {"x": X}, outputs=wanted)
        self.assertIsNone(result.as_numpy("output0"))
        self.assertEqual(result.as_numpy("output1").tolist(), [b"-1.0:0", b"-2.0:2"])

    def test_refusals_name_their_cause(self) -> None:
        self.refused(self.invalid, "f32[3], got f32[2]", lambda: self.infer("scale", {"x": X[:2]}))
        self.refused(self.invalid, "inputs are [x]", lambda: self.infer("scale", {"z": X}))
        self.refused(self.not_found, "none", lambda: self.infer("none", {"x": X}))
        one = {"x": np.array(1, np.float32)}
        self.refused(self.timed_out, "50 ms", lambda: self.infer("endless", one, timeout=50_000))

    def test_a_stranger_sees_no_model(self) -> None:
        self.refused(
            self.not_found, "scale", lambda: self.infer("scale", {"x": X}, headers=STRANGER)
        )
        self.assertFalse(self.ask("get_model_repository_index", headers=STRANGER))
        self.assertFalse(self.ask("get_inference_statistics", headers=STRANGER).get("model_stats"))

    def test_statistics_count_each_version(self) -> None:
        def counts() -> NDArray[np.int64]:
            [entry] = self.ask("get_inference_statistics", "scale", "1")["model_stats"]
            times = entry["inference_stats"]
            kinds = ("success", "fail", "compute_infer")
            return np.array([int(times[kind].get("count", 0)) for kind in kinds])

        before = counts()
        self.infer("scale", {"x": X}, model_version="1")
        self.infer("scale", {"x": X}, model_version="2")
        self.refused(self.invalid, "missing", lambda: self.infer("scale", {}, model_version="1"))
        self.assertEqual((counts() - before).tolist(), [1, 1, 1])
        self.assertEqual(len(self.ask("get_inference_statistics", "scale")["model_stats"]), 2)
        self.assertEqual(len(self.ask("get_inference_statistics")["model_stats"]), 7)

    def test_the_repository_is_listed_but_not_changed(self) -> None:
        index = self.ask("get_model_repository_index")
        entries = index["models"] if self.api is tritonclient.grpc else index
        scale = [(it["version"], it["state"]) for it in entries if it["name"] == "scale"]
        self.assertEqual(scale, [("1", "READY"), ("2", "READY")])
        self.client.load_model("scale", OWNER)
        self.refused(
            self.invalid, "config", lambda: self.client.load_model("scale", OWNER, config="{}")
        )
        self.refused(self.invalid, "DELETE", lambda: self.client.unload_model("scale", OWNER))


def extremes() -> dict[str, NDArray[Any]]:
    """The inputs of the model of all types."""
    arrays = {}
    for i, kind in enumerate(TYPES.values()):
        if kind is np.bool_:
            values = [True, False, False, True]
        elif np.issubdtype(kind, np.integer):
            values = [np.iinfo(kind).min, np.iinfo(kind).max, 0, 1]
        else:
            values = [np.finfo(kind).max, np.finfo(kind).smallest_subnormal, np.nan, -np.inf]
        arrays[f"x{i}"] = np.array(values, kind).reshape(2, 2)
    return arrays


class OverHttp(EitherTransport):
    api = tritonclient.http
    invalid, not_found, unauthenticated, timed_out = "400", "404", "401", "504"

    def setUp(self) -> None:
        self.client = self.enterContext(
            self.api.InferenceServerClient(f"127.0.0.1:{ports['http']}")
        )

    def test_json_and_bytes_mix(self) -> None:
        arrays = extremes()
        inputs = [
            self.tensor(name, array, binary_data=name == "x3") for name, array in arrays.items()
        ]
        outputs = [
            self.api.InferRequestedOutput(f"output{i}", binary_data=i == 5)
            for i in range(len(arrays))
        ]
        result = self.client.infer("types", inputs, outputs=outputs, headers=OWNER)
        for i, array in enumerate(arrays.values()):
            assert_array_equal(result.as_numpy(f"output{i}"), array, strict=True)

    def test_an_extension_that_is_not_served_says_so(self) -> None:
        self.refused("404", "no such route", lambda: self.client.get_log_settings(OWNER))


class OverGrpc(EitherTransport):
    api = tritonclient.grpc
    invalid = "StatusCode.INVALID_ARGUMENT"
    not_found = "StatusCode.NOT_FOUND"
    unauthenticated = "StatusCode.UNAUTHENTICATED"
    timed_out = "StatusCode.DEADLINE_EXCEEDED"

    def setUp(self) -> None:
        self.client = self.enterContext(
            self.api.InferenceServerClient(f"127.0.0.1:{ports['grpc']}")
        )

    def test_a_stream_answers_in_order_and_outlives_an_error(self) -> None:
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.client.start_stream(lambda result, error: answers.put(error or result), headers=OWNER)
        for array in (X, X[:1], 2 * X):
            self.client.async_stream_infer("scale", [self.tensor("x", array)])
        self.client.stop_stream()
        assert_array_equal(answers.get_nowait().as_numpy("output0"), 20 * X)
        self.assertIn("got f32[1]", answers.get_nowait().message())
        assert_array_equal(answers.get_nowait().as_numpy("output0"), 40 * X)
        self.assertTrue(answers.empty())


del EitherTransport

if __name__ == "__main__":
    unittest.main()
