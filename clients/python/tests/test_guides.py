"""Runs the code in the guides as it stands, and the example that needs a service."""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def follow(url, command, tmp_path):
    """Runs a page's Python and shell blocks in order, and gives what they printed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run(page, part="(?s).*"):
        printed = ""
        text = re.search(part, (ROOT / page).read_text())[0].replace("http://localhost:8080", url)
        for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", text):
            code = code.replace("java -jar target/millrace.jar", shlex.join(map(str, command)))
            shell = [sys.executable] if language == "python" else ["bash", "-euo", "pipefail"]
            done = subprocess.run(
                [*shell, "-c", code],
                cwd=tmp_path,
                env={**os.environ, "JAX_PLATFORMS": "cpu"},
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert done.returncode == 0, code + done.stdout + done.stderr
            printed += done.stdout + done.stderr
        return printed

    return run


def test_the_readmes_first_example(follow):
    printed = follow("README.md", r"(?s)```python.*?```sh.*?```")
    assert printed.count('{"shape":"f32[1,3]","data":[[0.24472') == 2
    assert re.search(r'"shape":"f32\[3,3\]".*\[0.33333\d*,0.33333\d*,0.33333\d*\]\]', printed)


def test_serve_a_jax_model(follow):
    printed = follow("docs/serve-a-jax-model.md")
    assert '"shape":"f32[1,3]"' in printed
    assert '"model_name":"classifier"' in printed
    assert '"serving":1' in printed


def test_replay_a_dump(follow, tmp_path):
    printed = follow("docs/replay-a-dump.md")
    assert "agrees with reference" in printed
    assert (tmp_path / "result.npy").exists()


def test_stream_through_a_replicated_job(follow):
    printed = follow("docs/stream-through-a-job.md")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    example, own = losses[:10], losses[10:]
    assert example[-1] < example[0] / 10
    assert own[-1] < own[0] / 10


def test_train_with_optax_across_a_crash(follow, service, client):
    follow("docs/train-with-optax.md", r"(?s).*## Restart")
    bystander = client.loop(lambda total, x: (total + x, x), 0, 0, steps=2, durable=True)
    with bystander, ThreadPoolExecutor() as threads:
        bystander.feed(1)
        service.kill()
        feeding = threads.submit(bystander.feed, 2)
        service.start()
        feeding.result()
        assert bystander.result() == 3

    printed = follow("docs/train-with-optax.md", r"(?s)## Restart.*")
    assert "fed so far: [40, 40, 40, 40]" in printed
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert len(losses) == 8
    assert losses[-1] < losses[0] / 50


def test_generate_tokens(follow):
    answers = re.findall(r"(?m)^([\w ]+): (\[.*\])$", follow("docs/generate-tokens.md"))
    assert [name for name, _ in answers] == ["JAX", "Hello", "Once upon", "Why", "Hello"]
    assert answers[0][1] == answers[1][1] == answers[4][1]
    assert len({tokens for _, tokens in answers}) == 3


def test_the_clients_own_page(follow):
    assert "[2. 4. 6.]" in follow("clients/python/README.md")
