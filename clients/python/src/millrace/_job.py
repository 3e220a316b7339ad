"""A program that stays on its devices, and is fed and read while it runs."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from millrace import _shapes, _values
from millrace._http import JSON, LITERAL, Body, MillraceError, Reply, Session
from millrace._shapes import Shape

# From this size on, one binary value to a request beats pages of base64.
_LARGE_VALUE = 1 << 16
_LIVE = ("QUEUED", "RUNNING")


class Outfeed(NamedTuple):
    replica: int
    step: int
    value: Any


class State(NamedTuple):
    step: int
    value: Any


class Nesting:
    """How a caller's values relate to the module's. Here they are the same."""

    def to_infeed(self, value: Any) -> Any:
        return value

    def from_outfeed(self, value: Any) -> Any:
        return value

    def from_result(self, value: Any) -> Any:
        return value


class Job:
    """One thread may feed while another reads. Leaving a `with` block stops and forgets the job."""

    def __init__(
        self,
        session: Session,
        status: dict[str, Any],
        infeeds: Sequence[Shape] | None,
        nesting: Nesting,
        next_index: int | None = None,
    ) -> None:
        """Without `infeeds`, only the service checks values. `next_index` resumes an older job."""
        self.id: str = status["id"]
        self.replicas = len(status["replicas"])
        self._session = session
        self._path = f"/jobs/{self.id}"
        self._infeeds = infeeds
        self._nesting = nesting
        self._steps = [0 if next_index is None else self._ask_step(r) for r in range(self.replicas)]
        self._feeding = [threading.Lock() for _ in self._steps]
        self._next_index = next_index or 0
        self._largest_bytes: int | None = None

    @property
    def fed(self) -> list[int]:
        """How many values each replica has been fed, also by an earlier process."""
        return list(self._steps)

    @property
    def next_index(self) -> int:
        """How many values of outfeed have been read. `Client.job` resumes from there."""
        return self._next_index

    def feed(self, value: Any, replica: int | None = None) -> None:
        """Gives one replica, or each, its next value, and waits for as long as its queue is full.

        A value is sent with its step, so a retry never feeds it twice. If this raises
        ConnectionError, feed the same value again.
        """
        if replica is not None and not 0 <= replica < self.replicas:
            raise ValueError(f"the job has replicas 0 to {self.replicas - 1}, not {replica}")
        body = self._to_body(self._nesting.to_infeed(value))
        targets = range(self.replicas) if replica is None else [replica]
        with contextlib.ExitStack() as locks:
            for target in targets:
                locks.enter_context(self._feeding[target])
            together = len({self._steps[target] for target in targets}) == 1
            for receiver in [replica] if together else targets:
                self._send(body, receiver)
            for target in targets:
                self._steps[target] += 1

    def close_infeed(self) -> None:
        """Says that no more values will come."""
        self._request("DELETE", "/infeed")

    def outfeed(self) -> Iterator[Outfeed]:
        """The values not yet read, until the job ends. After the last, raises if it failed."""
        done = False
        while not done:
            first = self._next_index
            page, done = self._poll()
            for offset, entry in enumerate(page):
                if self._next_index != first + offset:
                    done = False  # Another iterator has read on in the meantime.
                    break
                self._next_index += 1
                yield entry._replace(value=self._nesting.from_outfeed(entry.value))
        status = self.status()
        if status["state"] == "FAILED":
            raise MillraceError(status["problem"])

    def __iter__(self) -> Iterator[Outfeed]:
        return self.outfeed()

    def peek(self, limit: int = 1000) -> list[Outfeed]:
        """The oldest outfeed that the service still holds. No reader can tell."""
        query = {"peek": True, "limit": limit, "output": "base64"}
        page = _entries(self._request("GET", "/outfeed", query).json())
        return [entry._replace(value=self._nesting.from_outfeed(entry.value)) for entry in page]

    def state(self, replica: int = 0) -> State:
        """A loop's state after exactly `step` steps, while it runs or after any end."""
        reply = self._request("GET", "/state", {"replica": replica}, accept=LITERAL)
        value = self._nesting.from_result(_values.from_reply(reply))
        return State(int(reply.headers["Millrace-Step"]), value)

    def status(self) -> dict[str, Any]:
        """The job's state and each replica's progress, as the service reports them."""
        status: dict[str, Any] = self._request("GET", "", {"output": "summary"}).json()
        return status

    def results(self) -> list[Any]:
        """Waits for the end, and gives each replica's result. Unread outfeed can hold a job up."""
        query = {"wait": self._session.long_poll, "output": "base64"}
        while (status := self._request("GET", "", query).json())["state"] in _LIVE:
            pass
        if status["problem"]:
            raise MillraceError(status["problem"])
        return [self._nesting.from_result(_values.from_json(it)) for it in status["results"]]

    def result(self) -> Any:
        """The first replica's result."""
        return self.results()[0]

    def cancel(self) -> None:
        """Stops the job if it is live. Its outfeed and its state stay readable."""
        self._request("POST", "/cancel")

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *_: object) -> None:
        # The first DELETE cancels a live job, and the second forgets it.
        with contextlib.suppress(MillraceError, ConnectionError):
            if self._session.request("DELETE", self._path).body:
                self._session.request("DELETE", self._path)

    def _request(
        self,
        method: str,
        part: str,
        query: Mapping[str, object] | None = None,
        body: Body | None = None,
        accept: str = JSON,
    ) -> Reply:
        """Each is safe to repeat, and a durable job outlasts its service's process."""
        return self._session.request(
            method,
            self._path + part,
            query,
            body,
            accept=accept,
            patience=self._session.restart_patience,
            busy_seconds=math.inf,
        )

    def _ask_step(self, replica: int) -> int:
        try:
            nothing = Body(JSON, [b'{"values":[]}'])
            return int(
                self._request("POST", "/infeed", {"replica": replica}, nothing).json()["nextStep"]
            )
        except MillraceError as error:
            # It takes no infeed from a client, and `feed` will say so.
            if error.status not in (409, 422):
                raise
            return 0

    def _to_body(self, value: Any) -> Body:
        if self._infeeds is None:
            return _values.to_unchecked_body(value)
        refusals = []
        for shape in self._infeeds:
            try:
                return _values.to_body(_values.conform(value, shape, "the value"))
            except TypeError as refusal:
                refusals.append(str(refusal))
        raise TypeError("; or ".join(refusals) or "the module has no infeed")

    def _send(self, body: Body, replica: int | None) -> None:
        step = self._steps[replica or 0]
        query = {"replica": replica, "step": step, "wait": self._session.long_poll}
        try:
            self._request("POST", "/infeed", query, body)
        except MillraceError as error:
            # Why the job ended says more than that it has.
            if error.status == 409 and (problem := self.status()["problem"]):
                raise MillraceError(problem) from error
            raise

    def _poll(self) -> tuple[list[Outfeed], bool]:
        query = {"from": self._next_index, "wait": self._session.long_poll}
        if self._largest_bytes is not None and self._largest_bytes < _LARGE_VALUE:
            page = self._request("GET", "/outfeed", {**query, "output": "base64"}).json()
            entries, done = _entries(page), page["done"]
        else:
            reply = self._request("GET", "/outfeed", query, accept=LITERAL)
            entries, done = [], reply.headers["Millrace-Done"] == "true"
            if reply.status == 200:
                replica, step = (int(reply.headers[f"Millrace-{it}"]) for it in ("Replica", "Step"))
                entries = [Outfeed(replica, step, _values.from_reply(reply))]
        for entry in entries:
            size = sum(array.nbytes for array in _shapes.arrays(_values.shape_of(entry.value)))
            self._largest_bytes = max(size, self._largest_bytes or 0)
        return entries, done


def _entries(page: Mapping[str, Any]) -> list[Outfeed]:
    return [
        Outfeed(entry["replica"], entry["step"], _values.from_json(entry["value"]))
        for entry in page["values"]
    ]
