"""A replicated job whose every outfeed value is checked for loss, doubling, order and content."""

import json
import random
from array import array
from typing import Any

from . import programs
from .client import Client, expect, patiently

RAW = "application/octet-stream"


class FeedJob:
    def __init__(
        self, client: Client, chance: random.Random, steps: int, durable: bool = False
    ) -> None:
        self.replicas = chance.randint(1, 4)
        # At the largest, a few steps fill the outfeed budget, and the program has to wait.
        self.size = chance.choice([4, 4, 64, 64, 4096])
        self._client = client
        self._chance = chance
        self._inputs: list[list[list[int]]] = []
        self._accepted = [0] * self.replicas
        self._received = [0] * self.replicas
        request = {
            "hlo": programs.feed_loop(self.size),
            "arguments": [steps],
            "replicas": self.replicas,
            "durable": durable,
            "platform": chance.choice(["cpu", "cpu", "cpu", "reference"]),
        }
        self.path = client.call("POST /executions", request, [202]).headers["Location"]

    @property
    def next_index(self) -> int:
        return sum(self._received)

    def feed(self, steps: int) -> None:
        """Brings every replica to this many steps, and reads outfeed whenever a queue is full."""
        while len(self._inputs) < steps:
            self._inputs.append(
                [programs.numbers(self._chance, self.size) for _ in range(self.replicas)]
            )
        for _ in patiently("infeed to be accepted"):
            replica = self._accepted.index(min(self._accepted))
            if self._accepted[replica] == steps:
                return
            if not self._offer(replica):
                self.poll("100ms")

    def _offer(self, replica: int) -> bool:
        # Starting a step early is what a client does that missed its last reply.
        first = max(0, self._accepted[replica] - self._chance.choice([0, 0, 0, 1]))
        values = [step[replica] for step in self._inputs[first : first + 6]]
        route = f"POST {self.path}/infeed?replica={replica}&step={first}&wait=200ms"
        if self._chance.random() < 0.3:
            raw = array("f", values[0]).tobytes()
            reply = self._client.call(route, raw, [200, 429], {"Content-Type": RAW})
        else:
            reply = self._client.call(route, {"values": values}, [200, 429])
        self._accepted[replica] = reply.json().get("nextStep", self._accepted[replica])
        return reply.status == 200

    def poll(self, wait: str) -> bool:
        """Reads one page, and says whether it was the last."""
        route = f"GET {self.path}/outfeed?from={self.next_index}&wait={wait}"
        if self._chance.random() < 0.2:
            reply = self._client.call(route, None, [200, 204], {"Accept": RAW})
            if reply.status == 200:
                place = (reply.headers[f"Millrace-{name}"] for name in ("Index", "Replica", "Step"))
                index, replica, step = map(int, place)
                self._check(index, replica, step, array("f", reply.body).tolist())
            return reply.headers["Millrace-Done"] == "true"
        page = self._client.call(f"{route}&limit={self._chance.randint(1, 30)}").json()
        for entry in page["values"]:
            self._check_entry(entry)
        expect(page["next"], self.next_index, "the next index")
        return bool(page["done"])

    def await_outfeed(self, steps: int) -> None:
        for _ in patiently("outfeed"):
            if min(self._received) == steps:
                return
            self.poll("10s")

    def drain(self) -> None:
        for _ in patiently("the end of outfeed"):
            if self.poll("10s"):
                return

    def stream(self, at_most: int | None = None) -> None:
        """Reads events to their end, or hangs up after a few."""
        last_id = self.next_index - 1 if self.next_index else None
        for count, event in enumerate(self._client.events(f"{self.path}/outfeed", last_id), 1):
            if event.get("event") == "done":
                return
            expect(int(event["id"]), self.next_index, "the id of an event")
            self._check_entry(json.loads(event["data"]))
            if count == at_most:
                self._client.note("connections dropped")
                return

    def finish(self, state: str, steps: int | None) -> Any:
        """Checks how the job ended, and that all it sent has arrived. Then forgets it."""
        job = self._client.call(f"GET {self.path}?wait=4m").json()
        expect(job["state"], state, f"the state of a job with the problem {job['problem']}")
        sent = [replica["outfeedSteps"] for replica in job["replicas"]]
        expect(self._received, sent, "the values received, beside those the job counted")
        if steps is not None:
            expect(self._received, [steps] * self.replicas, "the values received")
        self._client.call(f"DELETE {self.path}", None, [204])
        return job

    def _check_entry(self, entry: Any) -> None:
        self._check(entry["index"], entry["replica"], entry["step"], entry["value"]["data"])

    def _check(self, index: int, replica: int, step: int, value: list[float]) -> None:
        expect(index, self.next_index, "the index of an outfeed value")
        expect(step, self._received[replica], f"the next step of replica {replica}")
        inputs = self._inputs[step]
        expect(value, list(map(sum, zip(inputs[replica], *inputs, strict=True))), "outfeed")
        self._received[replica] += 1
        self._client.note("outfeed values checked")
