"""Durable jobs and a model that changes, under clients that go on while the service restarts."""

import http.client
import random
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from . import models
from .client import Client, Reply, Tally, patiently
from .feeds import FeedJob
from .service import Service

CLIENTS = 8
ENDLESS_STEPS = 1_000_000
LONGEST_LOAD_SECONDS = 5


class PatientClient(Client):
    """Repeats a request until the service is back."""

    def call(
        self,
        route: str,
        body: object = None,
        status: Collection[int] = (200,),
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        for _ in patiently(f"{route} across a restart"):
            try:
                reply = super().call(route, body, [*status, 503], headers)
                if reply.status != 503:
                    break
            except (ConnectionError, http.client.HTTPException):
                self.close()
            time.sleep(0.5)
        return reply


def load_across_restarts(service: Service, tally: Tally, count: int, seed: int) -> None:
    """Kills the service and shuts it down in turn, each at a random moment."""
    chance = random.Random(f"{seed}/restarts")
    chances = [random.Random(f"{seed}/restarts/{n}") for n in range(CLIENTS)]
    clients = [PatientClient(service.port, tally) for _ in chances]
    jobs = [
        FeedJob(client, each, ENDLESS_STEPS, durable=True)
        for client, each in zip(clients, chances, strict=True)
    ]
    models.publish_all(clients[0], chance)
    steps = [0] * CLIENTS
    stopping = threading.Event()

    def work(n: int) -> None:
        try:
            while not stopping.is_set():
                jobs[n].feed(steps[n] + 1)
                steps[n] += 1
                models.republished_model(clients[n], chances[n])
                jobs[n].poll("10ms")
            jobs[n].await_outfeed(steps[n])
            clients[n].call(f"POST {jobs[n].path}/cancel")
            jobs[n].finish("CANCELLED", steps[n])
        except Exception as failure:
            tally.fail(f"across restarts: {failure!r}")
        finally:
            clients[n].close()

    def await_progress() -> None:
        before = sum(steps)
        for _ in patiently("the jobs to go on"):
            if sum(steps) >= before + 2 * CLIENTS or tally.failures:
                return
            time.sleep(0.1)

    with ThreadPoolExecutor(CLIENTS) as threads:
        try:
            for n in range(CLIENTS):
                threads.submit(work, n)
            for number in range(count):
                await_progress()
                time.sleep(chance.uniform(0, LONGEST_LOAD_SECONDS))
                service.restart(kill=number % 2 == 0)
                tally.count(tally.events, "restarts")
            await_progress()
        finally:
            stopping.set()
    with Client(service.port, tally) as client:
        models.delete_all(client)
