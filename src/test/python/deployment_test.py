"""The chart and the Dockerfile. The image's own commands run here, outside any container."""

import base64
import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[3]
HLO = "ENTRY e { x = f32[2] parameter(0)  ROOT y = f32[2] negate(x) }"
EVERYTHING = [
    "gpus=2",
    "autoscaling.enabled=true",
    "autoscaling.targetQueuedRequests=4",
    "modelDirectory.volume.persistentVolumeClaim.claimName=models",
    "serviceMonitor.enabled=true",
    "serviceMonitor.labels.team=ml",
    "ingress.enabled=true",
    "ingress.host=millrace.example",
    "ingress.tlsSecret=tls",
    "store.persistent=false",
]


def helm(command, settings):
    words = ["helm", *command, ROOT / "helm", *(f"--set={setting}" for setting in settings)]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def render(*settings):
    done = helm(["template", "test"], settings)
    if done.returncode:
        raise ValueError(done.stderr)
    documents = [document for document in yaml.safe_load_all(done.stdout) if document]
    return {
        it["kind"] + it["metadata"]["name"].removeprefix("test-millrace"): it for it in documents
    }


def variable(chart, entry):
    """What Kubernetes makes of one entry of a container's environment, for a pod on loopback."""
    if "value" in entry:
        return entry["value"]
    if "fieldRef" in entry["valueFrom"]:
        return "127.0.0.1"
    reference = entry["valueFrom"]["secretKeyRef"]
    secret = chart["Secret" + reference["name"].removeprefix("test-millrace")]
    return base64.b64decode(secret["data"][reference["key"]]).decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def container(chart):
    return chart["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]


def instructions(stage, keyword):
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    body = re.search(rf"^FROM \S+ AS {stage}$(.*?)(?=^FROM |\Z)", text, re.S | re.M)[1]
    return re.findall(rf"^{keyword} (.*)$", body, re.M)


class ChartTest(unittest.TestCase):
    def test_lints(self):
        for settings in ([], EVERYTHING):
            done = helm(["lint", "--strict"], settings)
            self.assertEqual(done.returncode, 0, done.stdout)

    def test_options_add_their_objects(self):
        self.assertEqual(
            set(render()),
            {"StatefulSet", "Service", "Service-members", "Secret", "PodDisruptionBudget"},
        )
        chart = render(*EVERYTHING)
        self.assertEqual(
            set(chart) - set(render()),
            {
                "HorizontalPodAutoscaler",
                "Ingress",
                "NetworkPolicy",
                "Secret-cluster",
                "ServiceMonitor",
            },
        )
        self.assertEqual(container(chart)["resources"]["limits"]["nvidia.com/gpu"], 2)
        self.assertEqual(container(chart)["image"], "millrace:0.1.0-cuda")
        self.assertEqual(chart["ServiceMonitor"]["metadata"]["labels"]["team"], "ml")
        self.assertIn(
            {"name": "MILLRACE_CLUSTER_ENABLED", "value": "true"}, container(chart)["env"]
        )

    def test_the_public_ports_are_open_and_the_queue_is_followed(self):
        chart = render(*EVERYTHING, "autoscaling.targetCpuPercent=0")
        ports = {port["name"]: port["containerPort"] for port in container(chart)["ports"]}
        public = [port["targetPort"] for port in chart["Service"]["spec"]["ports"]]
        self.assertEqual(public, ["http", "grpc"])
        self.assertEqual(instructions("cpu", "EXPOSE"), [f"{ports['http']} {ports['grpc']}"])
        self.assertIn(
            {"ports": [{"port": name} for name in public]},
            chart["NetworkPolicy"]["spec"]["ingress"],
        )
        [metric] = chart["HorizontalPodAutoscaler"]["spec"]["metrics"]
        self.assertEqual(metric["pods"]["metric"]["name"], "millrace_model_queued_requests")
        self.assertEqual(metric["pods"]["target"], {"type": "AverageValue", "averageValue": "4"})
        self.assertIn(
            {"name": "models", "persistentVolumeClaim": {"claimName": "models"}},
            chart["StatefulSet"]["spec"]["template"]["spec"]["volumes"],
        )

    def test_secrets_of_your_own_replace_the_generated(self):
        chart = render("replicaCount=3", "auth.existingSecret=a", "cluster.existingSecret=b")
        self.assertEqual([kind for kind in chart if kind.startswith("Secret")], [])
        self.assertEqual(
            re.findall(r'"secretKeyRef": {"name": "(\w+)"', json.dumps(container(chart))),
            ["a", "b"],
        )

    def test_wrong_values_are_named(self):
        for setting, named in (
            ("replicas=2", "replicas"),
            ("gpus=-1", "gpus"),
            ("modelDirectory.volume.claimName=models", "claimName"),
            ("ingress.enabled=true", "ingress.host"),
        ):
            with self.assertRaisesRegex(ValueError, named):
                render(setting)


class ImageTest(unittest.TestCase):
    def test_both_targets_start_alike(self):
        for keyword in ("ENTRYPOINT", "USER", "WORKDIR", "EXPOSE", "VOLUME"):
            self.assertEqual(instructions("cuda", keyword), instructions("cpu", keyword))

    def test_the_cache_is_made_and_used_by_one_jvm_that_keeps_it_portable(self):
        tags = re.findall(
            r"^FROM eclipse-temurin:([\d.]+)", (ROOT / "Dockerfile").read_text(), re.M
        )
        self.assertEqual(tags, tags[:1] * 3)
        self.assertGreaterEqual([int(part) for part in tags[0].split(".")], [25, 0, 5])

    def test_the_image_serves_with_the_environment_of_the_chart(self):
        app = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(ROOT / "target/millrace.jar", app / "packed.jar")
        for command in instructions("app", "RUN"):
            done = subprocess.run(
                command, shell=True, cwd=app, capture_output=True, text=True, check=False
            )
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.check_serving(app)

    def check_serving(self, app):
        chart = render(
            r"properties.millrace\.limits\.repeat=7",
            "replicaCount=2",
            "modelDirectory.volume.configMap.name=models",
        )
        (app / "models/mounted/1").mkdir(parents=True)
        (app / "models/mounted/1/model.hlo").write_text(HLO)
        self.token = base64.b64decode(chart["Secret"]["data"]["token"]).decode()

        with self.serving(app, chart):
            self.assertEqual(self.call("/devices", token=None)[0], 401)
            self.assertEqual(self.call("/v2/models/mounted/ready")[0], 200)
            self.assertEqual(self.call("/actuator/prometheus")[0], 200)
            self.assertIn('"pods"', self.call("/actuator/health")[1])
            model = {"hlo": HLO, "name": "negate", "arguments": [[1, -2]]}
            self.assertEqual(self.call("/executables", model)[0], 200)
            status, text = self.call(
                "/executions", {"executable": "negate", "random": True, "repeat": 8}
            )
            self.assertIn("millrace.limits.repeat", text, status)
        with self.serving(app, chart):
            _, text = self.call("/executions", {"executable": "negate"})
            self.assertEqual(json.loads(text)["results"][0]["data"], [-1, 2])
        for line in (app / "log").read_text().splitlines():
            self.assertIn("message", json.loads(line))

    @contextlib.contextmanager
    def serving(self, app, chart):
        self.port = free_port()
        environment = dict(
            pair.replace("=/data", f"={app}/data").split("=")
            for pair in shlex.split(*instructions("cpu", "ENV"))
        )
        environment |= {entry["name"]: variable(chart, entry) for entry in container(chart)["env"]}
        mounts = {mount["name"]: mount["mountPath"] for mount in container(chart)["volumeMounts"]}
        self.assertEqual(environment["MILLRACE_MODELDIRECTORY"], mounts["models"])
        self.assertNotEqual(environment["MILLRACE_CLUSTER_SECRET"], self.token)
        environment |= {
            "PATH": os.environ["PATH"],
            "SERVER_PORT": str(self.port),
            "SPRING_GRPC_SERVER_PORT": "0",
            "MILLRACE_CLUSTER_PORT": str(free_port()),
            "MILLRACE_CLUSTER_SERVICEDNS": "localhost",
            "MILLRACE_MODELDIRECTORY": str(app / "models"),
        }
        with (app / "log").open("w") as log:
            server = subprocess.Popen(
                json.loads(*instructions("cpu", "ENTRYPOINT")),
                cwd=app,
                env=environment,
                stdout=log,
                stderr=log,
            )
        try:
            deadline = time.monotonic() + 300
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                while self.call(container(chart)[kind]["httpGet"]["path"], token=None)[0] != 200:
                    self.assertTrue(
                        server.poll() is None and time.monotonic() < deadline,
                        (app / "log").read_text(),
                    )
                    time.sleep(0.1)
            yield
        finally:
            server.terminate()
            server.wait()

    def call(self, path, body=None, token=True):
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self.token}"} if token else {}
        )
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}", body and json.dumps(body).encode(), headers
        )
        try:
            with urllib.request.urlopen(request, timeout=120) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except urllib.error.URLError as error:
            return 0, str(error)


if __name__ == "__main__":
    unittest.main()
