"""Runs case files against the service over HTTP. Exits 0 only when every case passes.

Each line of a .jsonl.gz file is one case, with literals in the `base64` form of docs/api.md:

  name, and hlo or hloBase64
  arguments        One list for each replica.
  results          The root value of each replica.
  infeed, outfeed  If present, one list of values for each replica.
  tolerance        {"abs", "rel"}: a float passes within abs + rel * |expected|. NaN equals NaN.
"""

from __future__ import annotations

import argparse
import gzip
import http.client
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .literals import Literal, difference
from .service import Refused, Service, connect

Case = dict[str, Any]
CASE_SECONDS = 120


def feed(service: Service, job: str, replica: int, values: list[Literal], deadline: float) -> None:
    for step, value in enumerate(values):
        path = f"/jobs/{job}/infeed?replica={replica}&step={step}&wait=5s"
        while service.call("POST", path, value, expect=(200, 429))[0] == 429:
            if time.monotonic() > deadline:
                raise Refused(f"infeed step {step} of replica {replica} was never accepted")
            time.sleep(0.05)


def drain(service: Service, job: str, replicas: int, deadline: float) -> list[list[Literal]]:
    outfeed: list[list[Literal]] = [[] for _ in range(replicas)]
    cursor = 0
    while time.monotonic() < deadline:
        page = service.call("GET", f"/jobs/{job}/outfeed?from={cursor}&wait=2s&output=base64")[1]
        for entry in page["values"]:
            values = outfeed[entry["replica"]]
            if entry["step"] != len(values):
                raise Refused(f"outfeed step {entry['step']} came in place of {len(values)}")
            values.append(entry["value"])
        cursor = page["next"]
        if page["done"]:
            return outfeed
    raise Refused("the job did not end")


def run_job(service: Service, job: str, case: Case) -> tuple[list[Literal], list[list[Literal]]]:
    replicas, deadline = len(case["arguments"]), time.monotonic() + CASE_SECONDS
    with ThreadPoolExecutor(replicas) as pool:
        try:
            feeders = [
                pool.submit(feed, service, job, replica, values, deadline)
                for replica, values in enumerate(case.get("infeed") or [])
            ]
            outfeed = drain(service, job, replicas, deadline)
            status = service.call("GET", f"/jobs/{job}?wait=5s")[1]
            if status["state"] != "SUCCEEDED":
                raise Refused(f"job {status['state']}: {status.get('problem')}")
            for feeder in feeders:
                feeder.result()
            return status["results"], outfeed
        finally:
            service.send("DELETE", f"/jobs/{job}")


def failure(service: Service, case: Case, platform: str, passes: bool) -> str | None:
    program = {key: case[key] for key in ("hlo", "hloBase64") if key in case}
    status, reply = service.call(
        "POST",
        "/executions",
        {
            **program,
            "replicaArguments": case["arguments"],
            "platform": platform,
            "runHloPasses": passes,
            "output": "base64",
            "timeout": f"{CASE_SECONDS}s",
        },
    )
    if status == 202:
        results, outfeed = run_job(service, reply["id"], case)
    elif reply["platform"] != platform:
        return f"ran on {reply['platform']}"
    else:
        results, outfeed = reply["results"], [[] for _ in case["arguments"]]
    comparisons = [("result of replica", results, case["results"])]
    comparisons += [
        (f"replica {replica}, outfeed step", outfeed[replica], values)
        for replica, values in enumerate(case.get("outfeed") or [])
    ]
    for label, got, want in comparisons:
        if len(got) != len(want):
            return f"{label}: {len(got)} values, expected {len(want)}"
        for index, pair in enumerate(zip(got, want, strict=True)):
            miss = difference(*pair, case["tolerance"]["abs"], case["tolerance"]["rel"])
            if miss:
                return f"{label} {index}: {miss}"
    return None


def load(path: str, options: argparse.Namespace) -> list[Case]:
    with gzip.open(path, "rt") as lines:
        cases = [case for case in map(json.loads, lines) if options.match in case["name"]]
    return (
        random.Random(options.seed).sample(cases, options.sample)
        if 0 < options.sample < len(cases)
        else cases
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/conformance", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="+", help="case files (.jsonl.gz)")
    parser.add_argument("--url", help="a running service; default: start target/millrace.jar")
    parser.add_argument("--platform", default="cpu", choices=["cpu", "cuda", "reference"])
    parser.add_argument("--no-passes", action="store_true", help="send runHloPasses=false")
    parser.add_argument("--match", default="", help="only cases whose name contains this")
    parser.add_argument(
        "--sample", type=int, default=0, help="at most this many cases of each file"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--show", action="store_true", help="print the cases' programs instead of running them"
    )
    options = parser.parse_args()
    cases = [case for path in options.files for case in load(path, options)]
    if options.show:
        print(
            "\n".join(
                f"// {case['name']}\n{case.get('hlo') or case['hloBase64']}" for case in cases
            )
        )
        return 0
    passed = 0
    with connect(options.url) as service:
        for case in cases:
            try:
                miss = failure(service, case, options.platform, not options.no_passes)
            except (
                Refused,
                OSError,
                http.client.HTTPException,
                LookupError,
                TypeError,
                ValueError,
            ) as error:
                miss = f"{type(error).__name__}: {error}"
            if miss:
                print(f"FAIL {case['name']}: {miss}", flush=True)
            else:
                passed += 1
    print(f"{passed} of {len(cases)} cases pass on {options.platform}")
    return 0 if cases and passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
