import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradio as gr
import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect
from simulation import simulated_run
from support import browser_page, free_port, speech, write

from foice_dataset.progress import track
from foice_eer_metric import InputError
from foice_eval.app import catalogue, limits, results_view
from foice_eval.app.score_file_tab import EXAMPLE
from foice_eval.app.serving import Scratch, serving

PATIENCE = 150  # seconds, for any one wait
expect.set_options(timeout=1000 * PATIENCE)


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s"
        time.sleep(0.05)


def answers(address):
    try:
        urllib.request.urlopen(f"{address}/config", timeout=5).close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="module")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def address(tiny, server_folder):
    broken, port = server_folder / "broken", free_port()
    broken.mkdir()
    command = [
        sys.executable,
        "-m",
        "foice_eval",
        "app",
        f"--port={port}",
        f"--detector={tiny}",
        f"--detector={broken}",
    ]
    folders = {"GRADIO_TEMP_DIR": str(server_folder / "uploads"), "TMPDIR": str(server_folder)}
    server, address = subprocess.Popen(command, env=os.environ | folders), f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: server.poll() is not None or answers(address))
        assert server.poll() is None
        yield address
    finally:
        server.kill()
        server.wait(PATIENCE)


class Visitor(Client):
    def predict(self, *fields, **named):
        return self.submit(*fields, **named).result(PATIENCE)


def visitor(address):
    return Visitor(address, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": PATIENCE})


def test_eight_visitors_each_get_what_the_command_line_prints(address, tiny, foice):
    files = speech(count=8)
    printed = json.loads(foice("score", tiny, *files, "--json"))["results"]
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(
                lambda file: visitor(address).predict(handle_file(file), "tiny", api_name="/score"),
                files,
                timeout=2 * PATIENCE,
            )
        )
    for file, answer, expected in zip(files, answers, printed, strict=True):
        assert answer == {"results": [{**expected, "file": file.name, "detector": "tiny"}], "skipped": []}


def test_the_released_endpoints_keep_their_fields(address):
    endpoints = visitor(address).view_api(return_format="dict")["named_endpoints"]
    fields = {name: [each["parameter_name"] for each in api["parameters"]] for name, api in endpoints.items()}
    assert set(fields) == {"/score", "/metrics"}
    assert fields["/score"][:2] == ["audio", "detector"]
    assert fields["/metrics"][:3] == ["scores", "key", "higher_is"]


def test_the_metrics_endpoint(address, foice, tmp_path):
    client = visitor(address)
    scores, key = tmp_path / "scores.txt", tmp_path / "key.csv"
    scores.write_text("a 3\nb 1\nc 2\nd -1\n")
    key.write_text("file,label\na.wav,real\nb.wav,real\nc.wav,fake\nd.wav,fake\n")
    answer = client.predict(
        scores=handle_file(scores), key=handle_file(key), higher_is="real", api_name="/metrics"
    )
    assert answer == json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))
    assert client.predict(handle_file(EXAMPLE), None, "fake", api_name="/metrics")["n_real"] == 60
    scores.write_text("a 1\n" * (limits.SCORE_ROWS + 200))
    with pytest.raises(AppError, match="past the limit"):
        client.predict(handle_file(scores), None, "fake", api_name="/metrics")


def test_refusals_are_clear_and_leave_the_app_running(address, tiny, tmp_path):
    client, (good,) = visitor(address), speech()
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
    assert client.predict(audio=handle_file(good), detector="tiny", api_name="/score")["results"][0][
        "windows"
    ]


def test_a_visit_in_the_browser(address, server_folder, tmp_path):
    (tmp_path / "<i>notes.wav").write_text("no audio")
    with browser_page() as page:
        page.goto(address)
        page.get_by_role("button", name="Real speech").click()
        expect(page.get_by_label("Play", exact=True)).to_be_visible()
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator(".verdict")).to_have_count(3)
        expect(page.get_by_text("The threshold is 0 (the default).")).to_have_count(3)

        page.get_by_role("tab", name="Evaluate a detector").click()
        page.get_by_role("button", name="Evaluate", exact=True).click()
        expect(page.get_by_text(re.compile("Building|Scoring"))).to_be_visible()
        (folder,) = server_folder.glob("foice-app-*/*")
        wait_until((folder / "data").exists)
        page.get_by_role("button", name="Cancel").click()
        # The data goes when the work ends, and work that went on to its end would leave a run.
        wait_until(lambda: not (folder / "data").exists())
        assert not (folder / "run").exists()
        page.get_by_label("My own files").check()
        page.locator("#real-files input[type=file]").set_input_files(
            [*speech("real", 4), tmp_path / "<i>notes.wav"]
        )
        page.locator("#fake-files input[type=file]").set_input_files(speech("fake/piper", 4))
        page.get_by_label("What made the fakes?").fill("<b>x</b>")
        for uploads in ("#real-files", "#fake-files"):
            expect(page.locator(f"{uploads} .file-preview")).to_be_visible()
        page.get_by_role("button", name="Evaluate", exact=True).click()
        rows = page.locator("table.results:visible tbody tr")
        expect(rows).to_have_count(3)
        expect(rows.first).to_contain_text("<b>x</b>")
        expect(page.get_by_text("1 clip(s) were skipped")).to_be_visible()
        expect(page.get_by_text("The worst mistakes")).to_be_visible()

        page.locator("input[type=range]:visible").press("End")
        expect(page.get_by_text("moved by hand")).to_be_visible()
        expect(rows.first.locator("td").nth(6)).to_contain_text(re.compile(r"^0\.0"))  # recall
        with page.expect_download() as download:
            page.locator("a[download='report.html']:visible").click()
        assert "&lt;b&gt;x&lt;/b&gt;" in Path(download.value.path()).read_text()

        page.get_by_role("button", name="Slices").click()
        page.get_by_placeholder("generator=piper,world").fill("generator=<b>x</b>")
        page.locator("input[aria-label=By]:visible").click()
        page.get_by_role("option", name="generator").click()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Evaluate", exact=True).click()
        expect(page.get_by_role("heading", name="By generator")).to_be_visible()
        expect(rows).to_have_count(6)

        page.get_by_role("tab", name="Score file").click()
        page.get_by_role("button", name="Simulated scores").click()
        expect(page.locator("#scores-file .file-preview")).to_be_visible()
        page.get_by_role("button", name="Compute").click()
        expect(rows).to_have_count(3)
        expect(page.get_by_text("over all generators")).to_be_visible()


def test_any_hub_id_never_means_a_path(tiny, monkeypatch):
    monkeypatch.chdir(tiny.parents[1])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    offered = catalogue.Catalogue(["aasist"], allow_any_hub_model=True)
    for name in (str(tiny), f"./{tiny.parent.name}/tiny", "../x", "aasist:x.pth"):
        with pytest.raises(InputError, match="not offered"):
            offered.get(name)
    with pytest.raises(InputError, match="could not be loaded"):
        offered.get(f"{tiny.parent.name}/tiny")


def test_the_sample_detector_is_made_on_first_use_and_models_are_limited(tiny, monkeypatch):
    monkeypatch.setattr("foice_eval.demo._STEPS", 1)
    monkeypatch.setattr(limits, "LOADED_MODELS", 1)
    offered = catalogue.Catalogue([str(tiny), catalogue.SAMPLE_DETECTOR], allow_any_hub_model=False)
    first = offered.get("tiny")
    assert offered.get("tiny") is first
    assert offered.get(catalogue.SAMPLE_DETECTOR).generators_seen == ["world", "piper", "griffinlim"]
    assert offered.get("tiny") is not first


def test_the_slider_keeps_each_detectors_own_threshold():
    run = simulated_run(detectors={"plain": 2, "tuned": 2}, calibrated={"tuned": 1.234})
    assert results_view._slider(run).label == "Shift the thresholds"
    assert "1.23 (calibrated for 5 % false alarms" in results_view._tables_at(run, 0)
    assert (
        "1 (moved by hand on these same clips, which flatters them) for plain; 2.23 ("
        in results_view._tables_at(run, 1)
    )
    alone = simulated_run(detectors={"tuned": 2}, calibrated={"tuned": 1.234})
    assert results_view._slider(alone).value == 1.234
    assert "moved by hand" not in results_view._tables_at(alone, 1.23)


def test_cancel_stops_work_that_is_running():
    cancel, done = threading.Event(), []
    with pytest.raises(gr.Error, match="cancelled"), serving(gr.Progress(), cancel):
        for item in track(range(5), "Working", 5):
            done.append(item)
            cancel.set()
    assert done == [0]


def test_old_results_are_deleted():
    scratch = Scratch()
    old, new = scratch.new_folder(), scratch.new_folder()
    os.utime(old, (0, time.time() - 60 * limits.KEEP_MINUTES - 1))
    scratch.sweep()
    assert (old.exists(), new.exists()) == (False, True)
