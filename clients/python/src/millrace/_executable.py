"""A compiled module, and the calls that run it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from millrace import _shapes, _values
from millrace._http import JSON, RAW, TEXT, Body, MillraceError, Reply, Session
from millrace._job import Job, Nesting


class Executable:
    """A compiled module. Arrays are NumPy's, tuples are Python's, and a token is None."""

    def __init__(self, session: Session, hlo: str, options: Mapping[str, object]) -> None:
        self._session = session
        self._options = options
        self.hlo = hlo
        self.description: dict[str, Any] = self._post()
        """What the service says of it: its signature, kernel count, FLOPs and peak memory."""
        self.id: str = self.description["id"]
        self._parameters = list(map(_shapes.parse, self.description["parameters"]))
        self._result = _shapes.parse(self.description["result"])

    def __call__(self, *arguments: Any, timeout: float | None = None) -> Any:
        """Runs the module, and gives its result; of several replicas, the first one's."""
        copies = self.description["replicaCount"] * self.description["partitionCount"]
        self._check_has_no_feeds()
        parts = self._parts(arguments)
        if copies == 1 and _shapes.is_static(self._result):
            return _values.from_bytes(self._execute(parts, timeout, {}, RAW).body, self._result)
        return self._results(parts, timeout)[0]

    def replicated(
        self, arguments: Sequence[Sequence[Any]], *, timeout: float | None = None
    ) -> list[Any]:
        """Runs one replica for each list of arguments, and gives each one's result."""
        self._check_has_no_feeds()
        lists = [list(map(_values.to_json, self._conform(each))) for each in arguments]
        return self._results(
            {"replicaArguments": Body(JSON, [json.dumps(lists).encode()])}, timeout
        )

    def submit(
        self, *arguments: Any, replicas: int | None = None, timeout: float | None = None
    ) -> Job:
        """Starts the module as a job, which is how one with infeed or outfeed runs."""
        return self._submit(arguments, replicas, timeout, Nesting())

    def publish(self, name: str, *bound: Any) -> None:
        """Serves the module under a name. Its leading arguments, if given, stay on the service."""
        parts = {"hlo": Body(TEXT, [self.hlo.encode()]), **self._parts(bound, leading=True)}
        self._session.request(
            "POST", "/executables", {**self._options, "name": name}, Body.multipart(parts)
        )

    def _submit(
        self,
        arguments: Sequence[Any],
        replicas: int | None,
        timeout: float | None,
        nesting: Nesting,
    ) -> Job:
        options = {"async": True, "replicas": replicas}
        status = self._execute(self._parts(arguments), timeout, options, JSON).json()
        infeeds, outfeeds = (
            list(map(_shapes.parse, self.description[kind])) for kind in ("infeeds", "outfeeds")
        )
        return Job(self._session, status, infeeds, outfeeds, nesting)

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

    def _parts(self, arguments: Sequence[Any], leading: bool = False) -> dict[str, Body]:
        return {
            f"arg{i}": _values.to_body(value, self._parameters[i])
            for i, value in enumerate(self._conform(arguments, leading))
        }

    def _results(self, parts: Mapping[str, Body], timeout: float | None) -> list[Any]:
        reply = self._execute(parts, timeout, {"output": "base64"}, JSON)
        return list(map(_values.from_json, reply.json()["results"]))

    def _execute(
        self,
        parts: Mapping[str, Body],
        timeout: float | None,
        options: Mapping[str, object],
        accept: str,
    ) -> Reply:
        limit = None if timeout is None else f"{max(1, round(timeout * 1000))}ms"
        query = {"executable": self.id, "timeout": limit, **options}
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
        body = Body(TEXT, [self.hlo.encode()])
        return self._session.request(
            "POST", "/executables", self._options, body, repeatable=True
        ).json()
