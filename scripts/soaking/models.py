"""Models that all clients call at once, so that calls are batched, also while they are replaced."""

import base64
import random
from array import array

from . import programs
from .client import Client, Failure, expect

# Weights large enough to be worth a batch.
SIZE = 320
MARKER = 100


class SharedModel:
    """Its weights and its program each carry a stamp, so an answer shows if they were mixed."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stamps: dict[int, int] = {}
        self._acknowledged = 0

    def publish(self, client: Client, chance: random.Random) -> None:
        stamp = chance.randrange(1, 10_000)
        rotation = array("f", bytes(4 * SIZE * SIZE))
        for row in range(SIZE):
            rotation[row * SIZE + (row + 1) % SIZE] = stamp
        weights = {"shape": f"f32[{SIZE},{SIZE}]", "base64": base64.b64encode(rotation).decode()}
        request = {
            "name": self._name,
            "hlo": programs.layer(SIZE, stamp % 4),
            "arguments": {"w": weights},
        }
        version = client.call("POST /executables", request).json()["version"]
        self._check_stamp(version, stamp)
        self._acknowledged = max(self._acknowledged, version)
        client.note("versions published")

    def call(self, client: Client, chance: random.Random) -> None:
        x = [*programs.numbers(chance, SIZE - 1), MARKER]
        oldest = self._acknowledged
        reply = client.call("POST /executions", {"executable": self._name, "arguments": [x]}).json()
        if reply["version"] < oldest:
            raise Failure(f"version {reply['version']} answered after {oldest} was published")
        y = reply["results"][0]["data"]
        stamp = int(y[0]) // MARKER
        expect(y, [stamp * x[i - 1] + stamp % 4 for i in range(SIZE)], "a model's answer")
        self._check_stamp(reply["version"], stamp)
        client.note("answers checked")

    def delete(self, client: Client) -> None:
        counts = client.call(f"GET /models/{self._name}").json()["statistics"]
        client.note("runs saved by batches", counts["requests"] - counts["executions"])
        client.call(f"DELETE /models/{self._name}", None, [204])
        self._stamps.clear()
        self._acknowledged = 0

    def _check_stamp(self, version: int, stamp: int) -> None:
        expect(self._stamps.setdefault(version, stamp), stamp, f"the stamp of version {version}")


STEADY = SharedModel("steady")
CHANGING = SharedModel("changing")


def publish_all(client: Client, chance: random.Random) -> None:
    STEADY.publish(client, chance)
    CHANGING.publish(client, chance)


def delete_all(client: Client) -> None:
    STEADY.delete(client)
    CHANGING.delete(client)


def batched_calls(client: Client, chance: random.Random) -> None:
    for _ in range(8):
        STEADY.call(client, chance)


def republished_model(client: Client, chance: random.Random) -> None:
    if chance.random() < 0.2:
        CHANGING.publish(client, chance)
    for _ in range(4):
        CHANGING.call(client, chance)
