"""The service's front door."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from millrace import _shapes, _values
from millrace._executable import Executable
from millrace._http import Session
from millrace._job import Job
from millrace._values import Buffer

if TYPE_CHECKING:
    from millrace._jax import RemoteFunction

Tree = TypeVar("Tree")


class Client:
    """A connection to one service. Threads may share it.

    Args:
        url: Default: $MILLRACE_URL, or http://localhost:8080.
        token: A bearer token. Default: $MILLRACE_TOKEN.
        platform: "cuda", "cpu" or "reference". Default: the service's.
        timeout: The seconds to wait for any one reply. Default: no limit.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        platform: str | None = None,
        timeout: float | None = None,
    ) -> None:
        url = url or os.environ.get("MILLRACE_URL") or "http://localhost:8080"
        self._session = Session(url, token or os.environ.get("MILLRACE_TOKEN"), timeout)
        self._platform = platform

    def compile(self, hlo: str, *, run_hlo_passes: bool = True) -> Executable:
        """Compiles HLO text."""
        return self._compile(hlo, {"runHloPasses": run_hlo_passes})

    def upload(self, array: Any) -> Buffer:
        """Puts an array on a device, so that calls need not send it."""
        value = np.asarray(array)
        shape = _shapes.ArrayShape.of(value)
        query = {"platform": self._platform, "shape": str(shape)}
        reply = self._session.request("POST", "/buffers", query, _values.to_body(value, shape))
        return Buffer(self._session, reply.json()["id"], shape)

    def jit(
        self,
        function: Callable[..., Any],
        *,
        static_argnums: int | Sequence[int] = (),
        static_argnames: str | Sequence[str] = (),
    ) -> RemoteFunction:
        """Like `jax.jit`, but calls run on the service. Any leaf may be a `Buffer`."""
        from millrace._jax import RemoteFunction

        return RemoteFunction(self._compile, function, static_argnums, static_argnames)

    def loop(
        self,
        step: Callable[[Any, Any], tuple[Any, Any]],
        state: Any,
        batch: Any,
        *,
        steps: int | None = None,
        replicas: int = 1,
    ) -> Job:
        """Starts a job that repeats the JAX function `step(state, batch) -> (state, output)`.

        The state stays on the devices. The job is fed batches, gives outputs as its outfeed, and
        ends with the last state as its result. All three are pytrees.

        Args:
            batch: An example of one replica's batch. Only its shapes and types count.
            steps: Default: until the job is cancelled.
            replicas: Each starts from `state`. They meet in `all_sum` and `all_mean`.
        """
        from millrace._jax import start_loop

        return start_loop(self._compile, step, state, batch, steps, replicas)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _compile(self, hlo: str, options: Mapping[str, object]) -> Executable:
        return Executable(self._session, hlo, {"platform": self._platform, **options})


def all_sum(tree: Tree) -> Tree:
    """Within a JAX function that runs on the service: each array, summed over the replicas."""
    from millrace._collectives import sum_over_replicas

    return sum_over_replicas(tree)


def all_mean(tree: Tree) -> Tree:
    """Within a JAX function that runs on the service: each array, averaged over the replicas."""
    from millrace._collectives import mean_over_replicas

    return mean_over_replicas(tree)
