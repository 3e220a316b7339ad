import contextlib
import http.server
import itertools
import threading
import urllib.error
import urllib.request

import numpy as np
import pytest

from millrace import Client, MillraceError


def running_sum(total, x):
    return total + x, total + x


@pytest.mark.parametrize("size", [1, 100_000])
def test_one_thread_feeds_while_another_reads(client, size):
    zeros = np.zeros(size, np.int32)
    with client.loop(running_sum, zeros, zeros, steps=30, replicas=2) as job:

        def feed():
            for step in range(30):
                for replica in (1, 0):
                    job.feed(zeros + step * (replica + 1), replica)

        feeder = threading.Thread(target=feed)
        feeder.start()
        seen = sorted((replica, step, int(value[-1])) for replica, step, value in job)
        feeder.join()
        assert seen == [(r, s, (r + 1) * s * (s + 1) // 2) for r in (0, 1) for s in range(30)]
        assert [total[0] for total in job.results()] == [435, 870]


def test_state_batch_and_output_are_pytrees(client):
    def step(state, batch):
        total = state["total"] + batch["x"] * batch["weight"]
        return {"total": total, "count": state["count"] + 1}, [total, (state["count"],)]

    with client.loop(step, {"total": 0.0, "count": 0}, {"x": 0.0, "weight": 0}, steps=2) as job:
        with pytest.raises(TypeError, match="a batch must be"):
            job.feed({"x": 1.0})
        job.feed({"x": 1.5, "weight": 2})
        job.feed({"x": 1.0, "weight": 4})
        assert [entry.value for entry in job] == [[3, (0,)], [7, (1,)]]
        assert job.result() == {"total": 7, "count": 2}


def test_reading_resumes_where_it_stopped(client):
    with client.loop(running_sum, 0, 0) as job:
        for x in (1, 2, 3):
            job.feed(x)
        assert [next(job.outfeed()).value for _ in range(2)] == [1, 3]
        assert next(iter(job)).value == 6
        job.cancel()
        assert list(job) == []
        with pytest.raises(MillraceError, match="cancelled"):
            job.feed(4)


def test_another_client_goes_on_where_the_first_left_off(client, url):
    first = client.loop(running_sum, 0, 0, steps=3)
    first.feed(1)
    first.feed(2)
    assert next(first.outfeed()).value == 1
    with Client(url) as other, other.job(first.id, next_index=first.next_index) as second:
        assert second.fed == [2]
        second.feed(3)
        assert [entry.value for entry in second] == [3, 6]


def test_state_and_outfeed_can_be_looked_at(client):
    with client.loop(lambda s, x: ({"sum": s["sum"] + x}, x), {"sum": 0}, 0, durable=True) as job:
        job.feed(4)
        job.feed(5)
        assert [entry.value for entry in itertools.islice(job, 2)] == [4, 5]
        job.cancel()
        job.cancel()
        assert job.state() == (2, {"sum": 9})
        assert job.peek()[-1] == (0, 1, 5)


def test_a_failure_comes_after_the_values_before_it(client):
    with client.loop(running_sum, 0, 0, steps=2) as job:
        job.feed(5)
        job.close_infeed()
        outfeed = job.outfeed()
        assert next(outfeed).value == 5
        with pytest.raises(MillraceError, match="infeed-exhausted"):
            next(outfeed)


def test_lost_replies_and_429s_double_nothing(url):
    with unreliable_proxy(url) as (proxy, faults), Client(proxy, timeout=60) as client:
        with client.loop(running_sum, 0, 0, steps=6) as job:
            for _ in range(6):
                job.feed(1)
            assert [entry.value for entry in job] == [1, 2, 3, 4, 5, 6]
        assert {"lost", "busy", "away"} <= set(faults)


@contextlib.contextmanager
def unreliable_proxy(url):
    """Passes each request on, but swallows some feed replies or answers 429 or 503 for them."""
    fates = itertools.cycle(["lost", "busy", "away", "passed"])
    faults = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            headers = {name: self.headers.get(name, "*/*") for name in ("Content-Type", "Accept")}
            request = urllib.request.Request(url + self.path, body, headers, method=self.command)
            try:
                reply = urllib.request.urlopen(request)
            except urllib.error.HTTPError as refusal:
                reply = refusal
            with reply:
                status, content = reply.status, reply.read()
                kept = [
                    it
                    for it in reply.headers.items()
                    if it[0].startswith(("Millrace", "Content-T"))
                ]
            faults.append(next(fates) if "feed?" in self.path else "passed")
            if faults[-1] in ("busy", "away"):
                status, content, kept = 429 if faults[-1] == "busy" else 503, b"", []
            if faults[-1] != "lost":
                self.send_response(status)
                self.send_header("Retry-After", "0")
                for name, value in kept:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_DELETE = forward

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", faults
        finally:
            server.shutdown()
