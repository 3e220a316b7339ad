"""A name that the service serves, and its versions."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias
from urllib.parse import quote

from millrace import _values
from millrace._http import JSON, LITERAL, RAW, Body, Part, Session, duration
from millrace._job import Job, Nesting

Files: TypeAlias = "str | os.PathLike[str] | Sequence[str | os.PathLike[str]]"
Callers: TypeAlias = "str | Sequence[str]"


class Model:
    """A model on the service. Its owner alone may change it."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self._path = "/models/" + quote(name, safe="")
        self.name = name

    def __call__(
        self, *inputs: Any, version: int | None = None, timeout: float | None = None
    ) -> Any:
        """Runs the serving version, or another, on the arguments that are not its weights."""
        query = {"executable": self.name, "version": version, "timeout": duration(timeout)}
        reply = self._session.request("POST", "/executions", query, _form(inputs), accept=LITERAL)
        if reply.status == 202:
            with Job(self._session, reply.json(), None, Nesting()):
                raise TypeError("a model with infeed or outfeed runs as a job: use submit()")
        return _values.from_reply(reply)

    def submit(self, *inputs: Any, version: int | None = None, durable: bool = False) -> Job:
        """Starts it as a job, which is how a model with infeed or outfeed runs."""
        return self._submit(inputs, {"version": version, "durable": durable or None})

    def loop(
        self,
        *state: Any,
        steps: int | None = None,
        version: int | None = None,
        durable: bool = False,
    ) -> Job:
        """Starts a job that repeats it as a step, whose first inputs and results are `state`."""
        options = {"feedLoop.state": len(state), "feedLoop.steps": steps}
        return self._submit(state, {**options, "version": version, "durable": durable or None})

    def info(self) -> dict[str, Any]:
        """Its `owner`, `callers`, `serving` version, `versions` and `statistics`."""
        info: dict[str, Any] = self._session.request("GET", self._path).json()
        return info

    def versions(self) -> list[int]:
        return [version["version"] for version in self.info()["versions"]]

    def serve(self, version: int) -> None:
        """Rolls back or forward."""
        self._session.request("PATCH", self._path, body=_json({"serving": version}))

    def allow(self, callers: Callers) -> None:
        """Says who may call it besides its owner: principals, or "*" for all."""
        self._session.request("PATCH", self._path, body=_json({"callers": _listed(callers)}))

    def publish(self, name: str, *, callers: Callers | None = None) -> int:
        """Promotes the serving version, with its weights, to be the next of another model."""
        return publish(self._session, name, {"executable": self.name}, [], callers)

    def delete_version(self, version: int) -> None:
        """Deletes a version that does not serve."""
        self._session.request("DELETE", f"{self._path}/versions/{version:d}")

    def delete(self) -> None:
        self._session.request("DELETE", self._path)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def _submit(self, inputs: Sequence[Any], options: Mapping[str, object]) -> Job:
        query = {"executable": self.name, "async": True, **options}
        status = self._session.request("POST", "/executions", query, _form(inputs)).json()
        return Job(self._session, status, None, Nesting())


def publish(
    session: Session,
    name: str,
    options: Mapping[str, object],
    parts: Sequence[Part],
    callers: Callers | None,
) -> int:
    """Publishes the next version of a name, and gives its number."""
    if callers is not None:
        parts = [("callers", _json(_listed(callers))), *parts]
    body = Body.multipart(parts) if parts else None
    reply = session.request("POST", "/executables", {**options, "name": name}, body)
    return int(reply.json()["version"])


def weight_parts(files: Files) -> list[Part]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return [("arguments", Body.of_file(RAW, path)) for path in paths]


def _form(inputs: Sequence[Any]) -> Body | None:
    """Each goes to the next parameter that is not a weight."""
    parts = [("arguments", _values.to_unchecked_body(given, listed=True)) for given in inputs]
    return Body.multipart(parts) if parts else None


def _listed(callers: Callers) -> list[str]:
    return [callers] if isinstance(callers, str) else list(callers)


def _json(value: object) -> Body:
    return Body(JSON, [json.dumps(value).encode()])
