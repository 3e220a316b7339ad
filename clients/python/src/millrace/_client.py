"""The service's front door."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from millrace import _shapes, _values
from millrace._executable import Executable
from millrace._http import RAW, Body, Session
from millrace._job import Job, Nesting
from millrace._model import Model
from millrace._values import Buffer

if TYPE_CHECKING:
    from jax.export import Exported

    from millrace._jax import RemoteFunction

Tree = TypeVar("Tree")


class Client:
    """A connection to one service. Threads may share it.

    Args:
        url: Default: $MILLRACE_URL, or http://localhost:8080.
        token: A bearer token. Default: $MILLRACE_TOKEN.
        platform: "cuda", "cpu" or "reference". Default: the service's.
        timeout: The seconds to wait for any one reply. Default: no limit.
        restart_patience: The seconds for which a job's calls are tried while the service is away.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        platform: str | None = None,
        timeout: float | None = None,
        restart_patience: float = 120,
    ) -> None:
        url = url or os.environ.get("MILLRACE_URL") or "http://localhost:8080"
        token = token or os.environ.get("MILLRACE_TOKEN")
        self._session = Session(url, token, timeout, restart_patience)
        self._platform = platform

    def compile(
        self,
        hlo: str | bytes | bytearray | os.PathLike[str] | Exported,
        *,
        run_hlo_passes: bool = True,
    ) -> Executable:
        """Compiles a program in any form: text, bytes, a `Path`, or what `jax.export` gives."""
        options = {"runHloPasses": run_hlo_passes}
        if isinstance(hlo, os.PathLike):
            with open(hlo, "rb") as file:
                return self._compile(file.read(), options)
        if isinstance(hlo, str):
            return self._compile(hlo.encode(), options)
        if isinstance(hlo, bytes | bytearray):
            return self._compile(bytes(hlo), options)
        from millrace._export import serialize

        return self._compile(serialize(hlo), options)

    def upload(self, array: Any) -> Any:
        """Puts an array on a device, so that calls need not send it, and gives its `Buffer`.

        It takes what a call takes, PRNG keys included. Of a pytree it gives a pytree of buffers.
        """
        if not hasattr(array, "__array__") and not _holds_only_numbers(array):
            from millrace._jax import map_leaves

            return map_leaves(self._upload, array)
        return self._upload(array)

    def model(self, name: str) -> Model:
        """A model by its name. Nothing is sent yet."""
        return Model(self._session, name)

    def models(self) -> list[Model]:
        """The models that this principal may call."""
        return [self.model(it["name"]) for it in self._session.request("GET", "/models").json()]

    def job(self, identifier: str, *, next_index: int = 0) -> Job:
        """A job that exists already. Its values are flat, and its outfeed goes on at an index."""
        path = "/jobs/" + quote(identifier, safe="")
        status = self._session.request("GET", path, {"output": "summary"}).json()
        return Job(self._session, status, None, Nesting(), next_index)

    def jit(
        self,
        function: Callable[..., Any],
        *,
        static_argnums: int | Sequence[int] = (),
        static_argnames: str | Sequence[str] = (),
        shapes: str | Sequence[Any] = (),
        constraints: Sequence[str] = (),
    ) -> RemoteFunction:
        """Like `jax.jit`, but calls run on the service. Any leaf may be a `Buffer`.

        Args:
            shapes: Makes sizes symbolic, so that one program takes them all. For each positional
                argument, as `jax.export.symbolic_args_specs` has it: `[None, "b, _"]`.
            constraints: On the symbols, such as `"b <= 512"`.
        """
        from millrace._jax import RemoteFunction

        return RemoteFunction(
            self._compile, function, static_argnums, static_argnames, shapes, constraints
        )

    def loop(
        self,
        step: Callable[[Any, Any], tuple[Any, Any]],
        state: Any,
        batch: Any,
        *,
        steps: int | None = None,
        replicas: int = 1,
        durable: bool = False,
    ) -> Job:
        """Starts a job that repeats the JAX function `step(state, batch) -> (state, output)`.

        The state stays on the devices. The job is fed batches, gives outputs as its outfeed, and
        ends with the last state as its result. All three are pytrees.

        Args:
            batch: An example of one replica's batch. Only its shapes and types count.
            steps: Default: until the job is cancelled.
            replicas: Each starts from `state`. They meet in `all_sum` and `all_mean`.
            durable: Whether the job survives a crash of the service.
        """
        from millrace._jax import start_loop

        return start_loop(self._compile, step, state, batch, steps, replicas, durable)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _compile(self, program: bytes, options: Mapping[str, object]) -> Executable:
        body = Body(RAW, [program])
        return Executable(self._session, body, {"platform": self._platform, **options})

    def _upload(self, given: Any) -> Buffer:
        value = _values.as_array(given)
        body = _values.to_body(value)
        buffer = self._session.request(
            "POST", "/buffers", {"platform": self._platform}, body
        ).json()
        platform = buffer["device"].partition(":")[0]
        shape = _shapes.ArrayShape.of(value)
        return Buffer(self._session, buffer["id"], shape, platform, _values.Origin.of(given))


def _holds_only_numbers(given: Any) -> bool:
    if type(given) in (list, tuple):
        return all(map(_holds_only_numbers, given))
    return isinstance(given, int | float | complex)


def all_sum(tree: Tree) -> Tree:
    """Within a JAX function that runs on the service: each array, summed over the replicas."""
    from millrace._collectives import sum_over_replicas

    return sum_over_replicas(tree)


def all_mean(tree: Tree) -> Tree:
    """Within a JAX function that runs on the service: each array, averaged over the replicas."""
    from millrace._collectives import mean_over_replicas

    return mean_over_replicas(tree)
