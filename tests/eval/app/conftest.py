"""One server, in this process, for all the Space's tests."""

import pytest
from support import free_port
from visiting import PATIENCE, ByLength, Steered, wait_until

_STEERED = Steered()


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """The clients in the snippets would report to the Hub."""
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)


@pytest.fixture(scope="session")
def space(tiny, tmp_path_factory):
    from foice_eval.app.server import serving  # Gradio is slow to import

    folder = tmp_path_factory.mktemp("server")
    (folder / "broken").mkdir()
    (folder / "stalled.py").write_text(
        "import pathlib, time\n\n"
        "def stalled():\n"
        f"    for _ in range({10 * PATIENCE}):\n"
        f"        if not pathlib.Path({str(folder / 'released')!r}).exists():\n"
        "            time.sleep(0.1)\n"
        "    raise OSError('the download broke off')\n"
    )
    offered = [_STEERED, ByLength("sharp", 4), ByLength("backward", -4), str(tiny)]
    offered += [str(folder / "broken"), f"{folder / 'stalled.py'}:stalled"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder))
        patch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
        with serving(offered, free_port(), "127.0.0.1", allow_any_hub_model=False, max_seconds=60) as space:
            yield space
        assert list(folder.glob("foice-*")) == []


@pytest.fixture
def address(space):
    return space.page.local_url


@pytest.fixture
def steered(space):
    _STEERED.scored, _STEERED.value = 0, 5.0
    yield _STEERED
    _STEERED.gate.set()
    wait_until(lambda: not space.jobs.unfinished)
