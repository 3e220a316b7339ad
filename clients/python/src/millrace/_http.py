"""HTTP with kept connections, retries, and bodies that are never joined in memory."""

from __future__ import annotations

import contextlib
import http.client
import json
import mmap
import os
import secrets
import selectors
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from urllib.parse import urlencode, urlsplit

JSON = "application/json"
RAW = "application/octet-stream"
LITERAL = "application/x-millrace-literal"
"""A line with the shape, and then the bytes of each array."""

BRIEFLY = 4.0
"""The seconds for which most repeatable requests are tried again."""

_LONGEST_PAUSE = 2.0
_BUSY_SECONDS = 60.0
_SMALL_BODY = 1 << 16


class MillraceError(Exception):
    """What the service refused, or why a job failed. `code` is stable; `problem` has all of it."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = int(problem.get("status", 0))
        self.code = str(problem.get("code", "unknown"))

    def __str__(self) -> str:
        message = f"{self.problem.get('detail', '')} ({self.code})"
        if "line" in self.problem:
            message += f"\n  line {self.problem['line']}: {self.problem.get('excerpt', '').strip()}"
        return message


@dataclass(frozen=True)
class Body:
    content_type: str
    chunks: Sequence[bytes | memoryview]

    @staticmethod
    def of_file(content_type: str, path: str | os.PathLike[str]) -> Body:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise ValueError(f"{os.fspath(path)} is empty")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return Body(content_type, [memoryview(mapped)])

    @staticmethod
    def multipart(parts: Sequence[Part]) -> Body:
        boundary = secrets.token_hex(16)
        chunks: list[bytes | memoryview] = []
        for name, part in parts:
            head = (
                f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n'
                f"Content-Type: {part.content_type}\r\n\r\n"
            )
            chunks += [head.encode(), *part.chunks, b"\r\n"]
        chunks.append(f"--{boundary}--\r\n".encode())
        return Body(f"multipart/form-data; boundary={boundary}", chunks)


Part: TypeAlias = tuple[str, Body]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    shape: str
    """The first line of a LITERAL, which is then not part of `body`."""
    body: bytearray

    def json(self) -> Any:
        return json.loads(self.body)


class Session:
    """Any number of threads may share one."""

    def __init__(
        self, url: str, token: str | None, timeout: float | None, restart_patience: float
    ) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError(f"the URL must look like http://localhost:8080, not {url!r}")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._idle: list[http.client.HTTPConnection] = []
        self.restart_patience = restart_patience
        self.long_poll = f"{int(min(10, (timeout or 20) / 2) * 1000)}ms"

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Body | None = None,
        *,
        accept: str = JSON,
        patience: float | None = None,
        busy_seconds: float = _BUSY_SECONDS,
    ) -> Reply:
        """Waits out 429s.

        After a lost connection, a 502 or a 503, it is sent again for `patience` seconds: by default
        briefly if it is a GET, and else not at all.
        """
        options = {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in (query or {}).items()
            if value is not None
        }
        target = self._url.path.rstrip("/") + path + ("?" + urlencode(options) if options else "")
        away = _Backoff((BRIEFLY if method == "GET" else 0) if patience is None else patience)
        busy = _Backoff(busy_seconds)
        while True:
            try:
                reply = self._exchange(method, target, body, accept)
            except (OSError, http.client.HTTPException) as error:
                if away.pause():
                    continue
                place = f"{self._url.scheme}://{self._url.hostname}:{self._url.port or ''}"
                raise ConnectionError(f"no answer from {place.rstrip(':')}: {error}") from error
            if reply.status < 300:
                return reply
            if reply.status == 429:
                asked = reply.headers.get("Retry-After", "")
                again = busy.pause(int(asked) if asked.isdigit() else 1)
            else:
                again = reply.status in (502, 503) and away.pause()
            if not again:
                raise MillraceError(_problem(reply))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _exchange(self, method: str, target: str, body: Body | None, accept: str) -> Reply:
        headers = {**self._headers, "Accept": accept}
        content: bytes | Sequence[bytes | memoryview] | None = None
        if body is not None:
            length = sum(map(len, body.chunks))
            headers |= {"Content-Type": body.content_type, "Content-Length": str(length)}
            content = b"".join(body.chunks) if length < _SMALL_BODY else body.chunks
        connection = self._borrow()
        try:
            # The service may refuse a large body before it has all been sent, and say why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, content, headers)
            response = connection.getresponse()
            literal = response.headers.get_content_type() == LITERAL
            shape = response.readline().decode() if literal else ""
            if literal and not shape.endswith("\n"):
                raise http.client.IncompleteRead(shape.encode())
            reply = Reply(response.status, response.headers, shape, _read(response))
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return reply

    def _borrow(self) -> http.client.HTTPConnection:
        with contextlib.suppress(IndexError):
            connection = self._idle.pop()
            if connection.sock is not None:
                with selectors.DefaultSelector() as selector:
                    selector.register(connection.sock, selectors.EVENT_READ)
                    closed_by_peer = selector.select(0)
                if closed_by_peer:
                    connection.close()
            return connection
        secure = self._url.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        return kind(
            str(self._url.hostname), self._url.port or kind.default_port, timeout=self._timeout
        )


def duration(seconds: float | None) -> str | None:
    return None if seconds is None else f"{max(1, round(seconds * 1000))}ms"


class _Backoff:
    """The pauses between the tries of one request. Patience counts from the first failure."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._deadline: float | None = None
        self._next = 0.0

    def pause(self, seconds: float | None = None) -> bool:
        """Waits, by default a little longer each time. Gives False once it is time to give up."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._patience
        if now >= self._deadline:
            return False
        time.sleep(min(self._next if seconds is None else seconds, self._deadline - now))
        self._next = min(2 * self._next + 0.05, _LONGEST_PAUSE)
        return True


def _read(response: http.client.HTTPResponse) -> bytearray:
    """Into memory that arrays can use without a copy."""
    if not response.length:
        return bytearray(response.read())
    body = bytearray(response.length)
    rest = memoryview(body)
    while rest:
        count = response.readinto(rest)
        if not count:
            raise http.client.IncompleteRead(b"", len(rest))
        rest = rest[count:]
    return body


def _problem(reply: Reply) -> Mapping[str, Any]:
    if reply.headers.get_content_type() == "application/problem+json":
        problem: Mapping[str, Any] = reply.json()
        return problem
    text = reply.body[:200].decode(errors="replace")
    return {"status": reply.status, "detail": f"HTTP {reply.status}: {text}"}
