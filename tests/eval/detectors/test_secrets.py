import shutil

import pytest
import yaml
from support import ROOT, Loudness, waveforms

from foice_eer_metric import InputError
from foice_eval import calibrate, evaluate, load_detector
from foice_eval.detectors.custom.code import REMEMBERED
from foice_eval.detectors.loading import store_detector

CASE = ROOT / "tests/cases/secrets"
DATA = ROOT / "tests/stored/format-1/data"
CLIPS = waveforms()


class Service:
    """Its score tells whether it got its arguments."""

    output = "log_odds"

    def __init__(self, options):
        self.options = options

    def score(self, waveforms, sampling_rate):
        return [len(repr(self.options))] * len(waveforms)


def written(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode("latin-1")


def describe(folder, options):
    path = folder / "service.yaml"
    path.write_text(yaml.safe_dump({"model": f"{__file__}:Service", "arguments": {"options": options}}))
    return path


def test_no_written_file_holds_a_secret(small_data, tmp_path, monkeypatch):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "out/cache"))
    case, out = shutil.copytree(CASE, tmp_path / "case"), tmp_path / "out"
    calibrated = calibrate(case / "vendor.yaml", small_data, out / "calibrated", false_alarm_rate=0.3)
    with pytest.raises(InputError, match="PLACEHOLDER_TOKEN"):
        evaluate([calibrated, case / "vendor.yaml", case / "vendor.py:Failing"], DATA, out / "run")
    assert "OSError" in written(out / "run") and "PLACEHOLDER" not in written(out)
    assert str(tmp_path) not in written(out / "run")


@pytest.mark.parametrize(
    "options",
    [
        {"password": "HIDDEN"},
        {"accessToken": "HIDDEN"},
        {"headers": {"X-Vendor": "HIDDEN"}},
        {"auth": ["me", "HIDDEN"]},
        {"pin": 777777},
        {"url": "https://me:HIDDEN@example.invalid/v1"},
        {"url": "https://example.invalid/v1?code=HIDDEN"},
        {"url": "https://example.invalid/hooks/HIDDEN0123456/v1"},
        {"account": "HIDDEN0123456"},
        {"extra": "Bearer HIDDEN"},
        {"account": "HIDDEN7"},
        {"code": "my-HIDDEN!"},
    ],
)
def test_a_stored_detector_reads_a_typed_secret_from_its_yaml_file(tmp_path, options):
    described = describe(tmp_path, options)
    stored = store_detector(described, tmp_path / "stored")
    assert "HIDDEN" not in written(stored) and "777777" not in written(stored)
    original, copy = load_detector(described), load_detector(stored)
    assert copy.score(CLIPS) == original.score(CLIPS) and copy.identity == original.identity


def test_ordinary_arguments_are_stored(tmp_path):
    options = {
        "url": "https://api.longvendorname.invalid/v1",
        "tokenizer": "facebook/wav2vec2-base",
        "num_keys": 4,
        "choices": ["float32", "cuda:0", "v2.1", "large-v3", "2024-05-01", "spectral"],
    }
    stored = store_detector(describe(tmp_path, options), tmp_path / "stored")
    assert yaml.safe_load((stored / "detector.yaml").read_text())["arguments"] == {"options": options}


def test_a_variable_supplies_a_secret(tmp_path, monkeypatch):
    described = describe(tmp_path, {"header": "Bearer ${MY_TOKEN}", "key": "HIDDEN"})
    monkeypatch.setenv("MY_TOKEN", "HIDDEN-TOO")
    expected = len(repr({"header": "Bearer HIDDEN-TOO", "key": "HIDDEN"}))
    stored = store_detector(described, tmp_path / "stored")
    assert "HIDDEN" not in written(stored) and load_detector(stored).score(CLIPS) == expected
    described.unlink()
    with pytest.raises(InputError, check=lambda error: error.code == "missing_variable") as refusal:
        load_detector(stored)
    monkeypatch.setenv(refusal.value.data["name"], "HIDDEN")
    assert load_detector(stored).score(CLIPS) == expected


def test_an_object_from_python_is_stored_without_its_secrets(tmp_path):
    service = Service({"api_key": "HIDDEN"})
    stored = store_detector(service, tmp_path / "stored")
    assert "HIDDEN" not in written(stored) and load_detector(stored).score(CLIPS) == service.score(CLIPS, 0)
    REMEMBERED.clear()  # as in another process
    with pytest.raises(InputError, check=lambda error: error.code == "missing_variable"):
        load_detector(stored)


def test_an_objects_own_provenance_is_shared_without_secrets_and_paths(tmp_path):
    own = {
        "url": "https://example.invalid/v1?k=HIDDEN",
        "token": "HIDDEN",
        "file": tmp_path / "a.pt",
        "version": 3,
    }
    evaluate(Loudness(own), DATA, tmp_path / "run")
    text = written(tmp_path / "run")
    assert "HIDDEN" not in text and str(tmp_path) not in text and "example.invalid/v1" in text
