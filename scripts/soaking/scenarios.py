"""What a client does in one turn. Each scenario deletes what it has made."""

import base64
import gzip
import json
import random
from array import array
from collections.abc import Callable
from typing import Any

from . import programs
from .client import Client, Failure, expect
from .feeds import RAW, FeedJob
from .models import batched_calls, republished_model
from .service import BODY_BYTES, HLO_BYTES

Scenario = Callable[[Client, random.Random], None]

BOUNDARY = "soak-boundary-4f1c"


def _check_answer(client: Client, actual: object, expected: object) -> None:
    expect(actual, expected, "an answer")
    client.note("answers checked")


def _run(client: Client, case: programs.Case, **options: object) -> None:
    request = {"hlo": case.hlo, "arguments": case.arguments, **options}
    results = client.call("POST /executions", request).json()["results"]
    replicas: Any = options.get("replicas", 1)
    _check_answer(client, [result["data"] for result in results], [case.answer] * replicas)


def cached_module(client: Client, chance: random.Random) -> None:
    case = programs.affine_case(chance, 16, chance.randrange(4))
    _run(client, case, repeat=chance.choice([1, 1, 5]), replicas=chance.choice([1, 1, 1, 3]))


def new_module(client: Client, chance: random.Random) -> None:
    platform = chance.choice(["cpu", "cpu", "cpu", "reference"])
    _run(client, programs.new_case(chance), platform=platform, runHloPasses=chance.random() < 0.8)


def binary(client: Client, chance: random.Random) -> None:
    repeats = chance.choice([1, 100, 3000])
    x = programs.numbers(chance, 100)
    parts = {
        "hlo": programs.affine(100 * repeats, 1).encode(),
        "arg0": array("f", x).tobytes() * repeats,
    }
    body = b"".join(
        f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"\r\n'.encode()
        + f"Content-Type: {RAW}\r\n\r\n".encode()
        + content
        + b"\r\n"
        for name, content in parts.items()
    )
    headers = {
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Accept": chance.choice([RAW, "application/x-npy", "application/x-safetensors"]),
    }
    reply = client.call("POST /executions", body + f"--{BOUNDARY}--\r\n".encode(), [200], headers)
    answer = array("f", [2 * each + 1 for each in x]).tobytes() * repeats
    # In all three formats the data comes last.
    _check_answer(client, reply.body[-len(answer) :], answer)


def buffers(client: Client, chance: random.Random) -> None:
    repeats = chance.choice([1, 1000])
    x = programs.numbers(chance, 100)
    route = f"POST /buffers?platform=cpu&shape=f32[{100 * repeats}]"
    raw = array("f", x).tobytes() * repeats
    buffer = client.call(route, raw, [201], {"Content-Type": RAW}).json()["id"]
    for _ in range(2):
        request = {
            "hlo": programs.affine(100 * repeats, 0),
            "arguments": [{"buffer": buffer}],
            "output": "buffers",
        }
        (result,) = client.call("POST /executions", request).json()["results"]
        client.call(f"DELETE /buffers/{buffer}", None, [204])
        buffer = result["buffer"]
    value = client.call(f"GET /buffers/{buffer}?output=base64").json()
    answer = array("f", [4 * each for each in x]).tobytes() * repeats
    _check_answer(client, base64.b64decode(value["base64"]), answer)
    client.call(f"DELETE /buffers/{buffer}", None, [204])


def named_model(client: Client, chance: random.Random) -> None:
    """A name keeps its executable while the cache turns over."""
    case = programs.affine_case(chance, 8, chance.randrange(10_000_000))
    name = f"model-{chance.getrandbits(64):x}"
    client.call("POST /executables", {"hlo": case.hlo, "name": name}, [200, 201])
    reply = client.call("POST /executions", {"executable": name, "arguments": case.arguments})
    _check_answer(client, reply.json()["results"][0]["data"], case.answer)
    client.call(f"GET /executables/{name}/{chance.choice(['hlo', 'graph', 'code'])}")
    client.call(f"DELETE /executables/{name}", None, [204])


def async_job(client: Client, chance: random.Random) -> None:
    case = programs.new_case(chance)
    request = {"hlo": case.hlo, "arguments": case.arguments, "async": True}
    path = client.call("POST /executions", request, [202]).headers["Location"]
    job = client.call(f"GET {path}?wait=4m").json()
    expect(job["state"], "SUCCEEDED", f"the state of a job with the problem {job['problem']}")
    _check_answer(client, job["results"][0]["data"], case.answer)
    client.call(f"DELETE {path}", None, [204])


def polled_feed(client: Client, chance: random.Random) -> None:
    steps = chance.randint(1, 30)
    job = FeedJob(client, chance, steps, durable=chance.random() < 0.3)
    job.feed(steps)
    job.drain()
    job.finish("SUCCEEDED", steps)


def streamed_feed(client: Client, chance: random.Random) -> None:
    """The stream is dropped while the job is live, and resumed."""
    job = FeedJob(client, chance, 3)
    job.feed(2)
    if job.next_index < 2 * job.replicas:
        job.stream(at_most=1)
    job.feed(3)
    job.stream()
    job.finish("SUCCEEDED", 3)


def starved_feed(client: Client, chance: random.Random) -> None:
    job = FeedJob(client, chance, 100)
    client.call(f"POST {job.path}/infeed", [0] * (job.size + 1), [422])
    client.call(f"POST {job.path}/infeed?replica=0&step=7", [0] * job.size, [409])
    job.feed(3)
    job.await_outfeed(3)
    client.call(f"DELETE {job.path}/infeed", None, [204])
    job.drain()
    expect(job.finish("FAILED", 3)["problem"]["code"], "infeed-exhausted", "the problem")


def cancelled_feed(client: Client, chance: random.Random) -> None:
    job = FeedJob(client, chance, 100)
    job.feed(chance.randint(0, 12))
    client.call(f"DELETE {job.path}")
    job.drain()
    job.finish("CANCELLED", None)


def cancelled_loop(client: Client, chance: random.Random) -> None:
    request = {"hlo": programs.ENDLESS, "arguments": [0], "async": True}
    path = client.call("POST /executions", request, [202]).headers["Location"]
    client.call(f"GET {path}?wait={chance.randint(1, 30)}ms")
    client.call(f"DELETE {path}")
    expect(client.call(f"GET {path}?wait=4m").json()["state"], "CANCELLED", "the state")
    client.call(f"DELETE {path}", None, [204])


def timeout(client: Client, chance: random.Random) -> None:
    request = {
        "hlo": programs.ENDLESS,
        "arguments": [0],
        "timeout": f"{chance.randint(1, 50)}ms",
        "platform": chance.choice(["cpu", "reference"]),
        "replicas": chance.randint(1, 2),
    }
    client.call("POST /executions", request, [504])


def bad_request(client: Client, chance: random.Random) -> None:
    hlo = programs.affine(2, 0)
    route, body, status = chance.choice(
        [
            ("POST /executions", {"hlo": hlo[: chance.randrange(20, len(hlo))]}, 400),
            ("POST /executions", {"hlo": hlo.replace("y = f32[2]", "y = f32[3]")}, 422),
            ("POST /executions", {"hlo": hlo}, 422),
            ("POST /executions", {"hlo": hlo, "arguments": [[1, 2, 3]]}, 422),
            ("POST /executions", {"hlo": hlo, "arguments": [{"buffer": "none"}]}, 404),
            ("POST /executions", b'{"hlo": "HloModule', 400),
            ("POST /executions", b"\xff" + chance.randbytes(200), 400),
            ("POST /buffers", {"shape": "u8[2]", "data": [1, 300]}, 422),
            ("POST /buffers", b"\x93NUMPY\x01\x00\x76\x00{'descr", 400),
            (f"GET /jobs/{chance.getrandbits(64):x}", None, 404),
            (f"GET /{chance.getrandbits(64):x}", None, 404),
        ]
    )
    client.call(route, body, [status])


def oversized_request(client: Client, chance: random.Random) -> None:
    too_long = f"POST /buffers?shape=u8[{BODY_BYTES + 1}]"
    raw = {"Content-Type": RAW}
    match chance.choice(["body", "unpacked body", "text", "plan"]):
        case "body":
            reply = client.call(too_long, bytes(BODY_BYTES + 1), [413], raw)
        case "unpacked body":
            packed = gzip.compress(bytes(BODY_BYTES + 1), 1)
            reply = client.call(too_long, packed, [413], {**raw, "Content-Encoding": "gzip"})
        case "text":
            text = programs.affine(2, 0) + " " * HLO_BYTES
            reply = client.call("POST /executions?random", text.encode(), [413])
        case _:
            reply = client.call("POST /executions", {"hlo": programs.counting(1 << 40)}, [413])
    if "millrace.limits." not in reply.json()["detail"]:
        raise Failure(f"a 413 names no limit: {reply.body!r}")


def dropped_connection(client: Client, chance: random.Random) -> None:
    def execution(hlo: str, **fields: object) -> tuple[str, bytes]:
        return "POST /executions", json.dumps({"hlo": hlo, **fields}).encode()

    unsent = read = 0
    match chance.choice(["in an upload", "in JSON", "in the run", "in the reply", "with a job"]):
        case "in an upload":
            route, body = "POST /buffers?shape=u8[500000]", bytes(500_000)
            unsent = chance.randint(1, len(body))
        case "in JSON":
            route, body = execution(programs.affine(500, 0), arguments=[[1] * 500])
            unsent = chance.randint(1, len(body) + 20)
        case "in the run":
            route, body = execution(programs.ENDLESS, arguments=[0], timeout="20ms")
        case "in the reply":
            route, body = execution(programs.counting(1_000_000), output="base64")
            read = 1000
        case _:
            feed = {"random": True, "steps": -1}
            hlo = programs.feed_loop(4096)
            route, body = execution(hlo, arguments=[1000], replicas=2, infeed=feed, timeout="300ms")
    client.hang_up(route, body, unsent=unsent, read=read, reset=chance.random() < 0.5)


def monitoring(client: Client, chance: random.Random) -> None:
    paths = ["/devices", "/jobs", "/executables", "/actuator/health", "/actuator/prometheus"]
    client.call(f"GET {chance.choice(paths)}")


WEIGHTS: dict[Scenario, int] = {
    cached_module: 24,
    new_module: 12,
    binary: 8,
    buffers: 6,
    named_model: 2,
    batched_calls: 6,
    republished_model: 4,
    async_job: 4,
    polled_feed: 4,
    streamed_feed: 3,
    starved_feed: 2,
    cancelled_feed: 3,
    cancelled_loop: 2,
    timeout: 2,
    bad_request: 14,
    oversized_request: 3,
    dropped_connection: 8,
    monitoring: 3,
}
