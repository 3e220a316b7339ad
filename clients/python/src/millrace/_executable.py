"""A compiled module, and the calls that run it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from millrace import _model, _shapes, _values
from millrace._http import (
    BRIEFLY,
    JSON,
    LITERAL,
    Body,
    MillraceError,
    Part,
    Reply,
    Session,
    duration,
)
from millrace._job import Job, Nesting


class Executable:
    """A compiled module. Arrays are NumPy's, tuples are Python's, and a token is None."""

    def __init__(self, session: Session, program: Body, options: Mapping[str, object]) -> None:
        self._session = session
        self._options = options
        self._program = program
        self.description: dict[str, Any] = self._post()
        """What the service says of it: its signature, kernel count, FLOPs and peak memory."""
        self.id: str = self.description["id"]
        self._parameters = list(map(_shapes.parse, self.description["parameters"]))

    def __call__(self, *arguments: Any, timeout: float | None = None) -> Any:
        """Runs the module, and gives its result; of several replicas, the first one's."""
        copies = self.description["replicaCount"] * self.description["partitionCount"]
        self._check_has_no_feeds()
        parts = self._parts(arguments)
        if copies == 1:
            return _values.from_reply(self._execute(parts, timeout, {}, LITERAL))
        return self._results(parts, timeout)[0]

    def replicated(
        self, arguments: Sequence[Sequence[Any]], *, timeout: float | None = None
    ) -> list[Any]:
        """Runs one replica for each list of arguments, and gives each one's result."""
        self._check_has_no_feeds()
        lists = [list(map(_values.to_json, self._conform(each))) for each in arguments]
        return self._results(
            [("replicaArguments", Body(JSON, [json.dumps(lists).encode()]))], timeout
        )

    def submit(
        self,
        *arguments: Any,
        replicas: int | None = None,
        timeout: float | None = None,
        durable: bool = False,
    ) -> Job:
        """Starts the module as a job, which is how one with infeed or outfeed runs."""
        return self._submit(arguments, replicas, timeout, durable, Nesting())

    def publish(
        self,
        name: str,
        *bound: Any,
        weights: _model.Files = (),
        callers: _model.Callers | None = None,
        batching: bool = True,
    ) -> int:
        """Makes it the next version of a model, and gives its number once it serves.

        Args:
            bound: Weights for the leading parameters.
            weights: Files of weights, safetensors or npz, whose keys name parameters.
            callers: Who may call it besides its owner, or "*" for all. Default: as it was.
            batching: False runs each request by itself.
        """
        parts = [("hlo", self._program), *self._parts(bound, leading=True)]
        options = {**self._options, "batching": None if batching else False}
        return _model.publish(
            self._session, name, options, parts + _model.weight_parts(weights), callers
        )

    def _submit(
        self,
        arguments: Sequence[Any],
        replicas: int | None,
        timeout: float | None,
        durable: bool,
        nesting: Nesting,
    ) -> Job:
        options = {"async": True, "replicas": replicas, "durable": durable or None}
        status = self._execute(self._parts(arguments), timeout, options, JSON).json()
        infeeds = list(map(_shapes.parse, self.description["infeeds"]))
        return Job(self._session, status, infeeds, nesting)

    def _check_has_no_feeds(self) -> None:
        if self.description["infeeds"] or self.description["outfeeds"]:
            raise TypeError("a module with infeed or outfeed runs as a job: use submit()")

    def _conform(self, arguments: Sequence[Any], leading: bool = False) -> list[_values.Value]:
        count = len(self._parameters)
        if len(arguments) > count or (len(arguments) < count and not leading):
            signature = _shapes.spell(tuple(self._parameters))
            raise TypeError(
                f"the module takes {count} arguments, not {len(arguments)}: {signature}"
            )
        names = self.description["parameterNames"]
        return [
            _values.conform(argument, self._parameters[i], f"argument {i} ({names[i]})")
            for i, argument in enumerate(arguments)
        ]

    def _parts(self, arguments: Sequence[Any], leading: bool = False) -> list[Part]:
        values = self._conform(arguments, leading)
        return [(f"arg{i}", _values.to_body(value)) for i, value in enumerate(values)]

    def _results(self, parts: Sequence[Part], timeout: float | None) -> list[Any]:
        reply = self._execute(parts, timeout, {"output": "base64"}, JSON)
        return list(map(_values.from_json, reply.json()["results"]))

    def _execute(
        self,
        parts: Sequence[Part],
        timeout: float | None,
        options: Mapping[str, object],
        accept: str,
    ) -> Reply:
        query = {"executable": self.id, "timeout": duration(timeout), **options}
        body = Body.multipart(parts) if parts else None
        try:
            return self._session.request("POST", "/executions", query, body, accept=accept)
        except MillraceError as error:
            if error.status != 404:
                raise
        # The service has restarted, or dropped the module from its cache.
        query["executable"] = self.id = self._post()["id"]
        return self._session.request("POST", "/executions", query, body, accept=accept)

    def _post(self) -> Any:
        return self._session.request(
            "POST", "/executables", self._options, self._program, patience=BRIEFLY
        ).json()
