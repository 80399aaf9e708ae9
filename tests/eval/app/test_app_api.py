"""The endpoints, and the server as a process."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from support import ROOT, free_port, speech, waveforms, write
from visiting import PATIENCE, wait_until

from foice_eval.app import limits, menu
from foice_eval.app.store import open_store
from foice_eval.app.uploads import EXAMPLE_SCORES

# `spaces` imports only beside a CUDA build of torch, so this one is given what it looks for.
FOICE_BESIDE_CUDA = """
import torch
torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool
from foice_eval.cli import main
main()
"""


class Visitor(Client):
    def __init__(self, address):
        super().__init__(address, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": PATIENCE})

    def predict(self, *fields, **named):
        return self.submit(*fields, **named).result(PATIENCE)


@pytest.fixture(scope="module")
def client(space):
    return Visitor(space.page.local_url)


def test_eight_requests_at_once_each_get_what_the_command_line_prints(client, tiny, foice):
    files = speech(count=8)
    printed = json.loads(foice("score", tiny, *files, "--json"))["results"]
    requests = [client.submit(handle_file(file), "tiny", api_name="/score") for file in files]
    for file, request, expected in zip(files, requests, printed, strict=True):
        assert request.result(PATIENCE) == {
            "results": [{**expected, "file": file.name, "detector": "tiny"}],
            "skipped": [],
        }


@pytest.fixture
def endpoints(address):
    return httpx.get(f"{address}gradio_api/info", timeout=PATIENCE).json()["named_endpoints"]


def test_the_api_page_describes_the_endpoints(endpoints):
    assert set(re.findall(r"https?://([\w.-]+)", json.dumps(endpoints))) == {"127.0.0.1"}
    fields = {name: [each["parameter_name"] for each in api["parameters"]] for name, api in endpoints.items()}
    assert set(fields) == {"/score", "/metrics"}
    assert fields["/score"] == ["audio", "detector"]
    assert fields["/metrics"][:3] == ["scores", "key", "higher_is"]
    assert "steered, sharp, backward, tiny" in endpoints["/score"]["description"]
    assert all(f" {field}: " in endpoints[name]["description"] for name in fields for field in fields[name])


@pytest.mark.parametrize("language", ["python", "javascript", "bash", "cli"])
def test_every_snippet_runs(endpoints, steered, language, tmp_path):
    if language == "javascript":
        if not shutil.which("node") or not (ROOT / ".venv/node/node_modules").is_dir():
            pytest.skip("Node.js or @gradio/client is not installed")
        (tmp_path / "node_modules").symlink_to(ROOT / ".venv/node/node_modules")
    runner = {"python": [sys.executable, "-c"], "javascript": ["node", "--input-type=module", "-e"]}
    for name, file, printed in (
        ("/score", speech()[0], r"verdict\W+fake"),
        ("/metrics", EXAMPLE_SCORES, r"n_real\W+60"),
    ):
        snippets = endpoints[name]["code_snippets"]
        assert set(snippets) == {"python", "javascript", "bash", "cli"}
        snippet = (
            snippets[language]
            .replace("{command}", f"{sys.prefix}/bin/hf-gradio")
            .replace("YOUR_FILE", str(file))
        )
        command = [*runner.get(language, ["bash", "-ec"]), snippet]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
        assert re.search(printed, done.stdout), done.stdout + done.stderr


def test_the_docs_snippet_runs(address, steered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(speech()[0], "call.wav")
    (tmp_path / "scores.txt").write_text("a 3\nb -1\n")
    (tmp_path / "key.txt").write_text("a bonafide\nb spoof\n")
    (snippet,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/space.md").read_text("utf-8"), re.S)
    names = {}
    exec(snippet.replace("http://127.0.0.1:7860", address).replace("starter", "steered"), names)
    assert (names["answer"]["results"][0]["verdict"], names["figures"]["eer"]) == ("fake", 0)


def test_the_metrics_endpoint(client, foice, tmp_path):
    scores, key = tmp_path / "scores.txt", tmp_path / "key.csv"
    scores.write_text("a 3\nb 1\nc 2\nd -1\n")
    key.write_text("file,label\na.wav,real\nb.wav,real\nc.wav,fake\nd.wav,fake\n")
    answer = client.predict(
        scores=handle_file(scores), key=handle_file(key), higher_is="real", api_name="/metrics"
    )
    printed = json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))
    assert answer | {"provenance": None} == printed | {"provenance": None}
    scores.write_text("path,label,score\na.wav,real,-1\nb.wav,fake,1\n")
    assert client.predict(handle_file(scores), api_name="/metrics")["eer"] == 0
    assert client.predict(handle_file(EXAMPLE_SCORES), None, "fake", api_name="/metrics")["n_real"] == 60
    scores.write_text("a 1\n" * (limits.SCORE_ROWS + 200))
    with pytest.raises(AppError, match="past the limit"):
        client.predict(handle_file(scores), None, "fake", api_name="/metrics")


def test_refusals_are_clear_and_leave_the_app_running(client, tiny, tmp_path):
    (good,) = speech()
    (tmp_path / "list.wav").write_text(f"ffconcat version 1.0\nfile {good}\n")
    long = write(tmp_path / "long.flac", np.zeros(16_000 * (limits.CLIP_SECONDS + 1)))
    for file, detector, message in [
        (good, "openai/whisper-tiny", "not offered"),
        (good, str(tiny.parent), "not offered"),
        (good, "broken", "broken could not be loaded"),
        (tmp_path / "list.wav", "tiny", "list.wav: not audio"),
        (long, "tiny", "limit of 60 s"),
    ]:
        with pytest.raises(AppError, match=message) as refusal:
            client.predict(handle_file(file), detector, api_name="/score")
        assert str(tmp_path.parent) not in str(refusal.value)
    (tmp_path / "big.wav").write_bytes(bytes((limits.FILE_MEGABYTES + 1) * 2**20))
    with pytest.raises(ValueError, match="size"):
        client.predict(handle_file(tmp_path / "big.wav"), "tiny", api_name="/score")
    answer = client.predict(audio=handle_file(good), detector="tiny", api_name="/score")
    assert answer["results"][0]["windows"]


def test_a_stalled_download_and_its_retries_keep_nobody_else_waiting(client, space, monkeypatch):
    monkeypatch.setattr(menu, "_STALLED_SECONDS", 0.1)
    audio = handle_file(speech()[0])
    stalled = [client.submit(audio, "stalled", api_name="/score") for _ in range(3)]
    wait_until(lambda: space.jobs.unfinished == 3)
    for name in ("sharp", "backward", "steered"):  # more than stay loaded
        assert client.predict(audio, name, api_name="/score")["results"][0]["detector"] == name
    assert space.jobs.unfinished == 3
    (space.store.served.parents[1] / "released").touch()
    for request in stalled:
        with pytest.raises(AppError, match="stalled could not be loaded"):
            request.result(PATIENCE)


def test_the_files_of_a_killed_server_go_and_those_of_a_running_one_stay(tmp_path):
    (tmp_path / "foice-killed" / "served").mkdir(parents=True)
    (tmp_path / "foice-killed.lock").touch()
    (tmp_path / "another-apps-upload").mkdir()
    with open_store(tmp_path) as running, open_store(tmp_path) as restarted:
        result = running.new_folder()
        restarted.sweep()
        running.sweep()
        assert result.path.exists() and not (tmp_path / "foice-killed").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["another-apps-upload"]


@pytest.fixture
def zero_gpu():
    """The environment of a ZeroGPU Space, with a stand-in for its scheduler, and the calls that it got."""
    calls = []

    class Scheduler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Scheduler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": address}, calls
        server.shutdown()


def test_it_starts_on_zero_gpu_scores_on_the_cpu_and_leaves_no_upload_after_sigterm(tiny, zero_gpu, tmp_path):
    (settings, calls), port, uploads = zero_gpu, free_port(), tmp_path / "uploads"
    folders = {"GRADIO_TEMP_DIR": str(uploads), "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "tensors")}
    command = [
        sys.executable,
        "-c",
        FOICE_BESIDE_CUDA,
        "app",
        f"--port={port}",
        f"--detector={tiny}",
        "--max-seconds=90",
    ]
    server, address = (
        subprocess.Popen(command, env=os.environ | settings | folders),
        f"http://127.0.0.1:{port}",
    )

    def has_started():
        with suppress(httpx.TransportError):
            return server.poll() is not None or httpx.get(f"{address}/config", timeout=5).is_success

    try:
        wait_until(has_started)
        assert server.poll() is None
        call = write(tmp_path / "call.flac", np.pad(waveforms()[0], (0, 16_000 * 70)))  # past the usual limit
        answer = Visitor(address).predict(handle_file(call), "tiny", api_name="/score")
        assert answer["results"][0]["provenance"]["device"] == "cpu"
        assert calls == ["/startup-report"]
        assert list(uploads.rglob(call.name))
        server.send_signal(signal.SIGTERM)
        assert server.wait(PATIENCE) == 0
        assert [path for path in uploads.rglob("*") if path.is_file()] == []
    finally:
        server.kill()
        server.wait(PATIENCE)
