"""Names, downloads and authors' files."""

import csv
import hashlib
import json
import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from local_hub import COMMIT, local_hub
from scipy.io import wavfile
from scipy.signal import resample
from support import TINY_WAV2VEC2, pipeline_log_odds, waveforms

from foice_dataset import SAMPLE, build
from foice_dataset.audio import decode
from foice_eer_metric import InputError
from foice_eval import evaluate, load_detector, load_model, models
from foice_eval.detectors import catalogue
from foice_eval.detectors.catalogue import CATALOGUE
from foice_eval.detectors.names import has_seen

CLIPS = [clip[:6000] for clip in waveforms(count=2)]
# The checkpoints in ../shared, by the family that opens them.
REFERENCES = {
    **{name: name for name in catalogue.FAMILIES if name != "antideepfake"},
    **dict.fromkeys(["antideepfake-base", "antideepfake-large"], "antideepfake"),
}
# What ordinary clips hide, with the authors' log-odds: the floor under the variance, and the order of steps.
EDGE_CASES = {
    "antideepfake-large": (lambda clip: clip * 0.02, -0.28930 + 0.77620),
    "spectra-aasist3": (lambda clip: clip[:6027], 0.27572 - 0.32048),
}


def refusal(source, **options):
    with pytest.raises(InputError) as raised:
        load_detector(source, **options)
    return raised.value.code


@pytest.mark.parametrize("name", REFERENCES)
def test_matches_the_authors_logits(shared, tmp_path, name):
    folder, is_released = shared / "data/asvspoof2019_la/dev", name.startswith("aasist")
    with (shared / "detectors/expected_logits.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["detector"] == name]
    clips = [decode(folder / f"{row['clip']}.flac") for row in rows]
    expected = [float(row["logit_fake"]) - float(row["logit_real"]) for row in rows]
    if name in EDGE_CASES:
        change, log_odds = EDGE_CASES[name]
        clips, expected = [*clips, change(decode(folder / "LA_D_1141118.flac"))], [*expected, log_odds]
    path = shared / f"detectors/{name.upper()}.pth" if is_released else tmp_path / "seeded.pth"
    if not is_released:
        torch.save(
            runpy.run_path(str(shared / "detectors/seeded_checkpoint.py"))["seeded_state_dict"](name), path
        )
    detector = load_detector(f"{REFERENCES[name]}:{path}")
    (tmp_path / "seeded.pth").unlink(missing_ok=True)
    scores = detector.score(clips, detector.sampling_rate)
    assert scores == pytest.approx(expected, abs=1e-3 if is_released else 1e-4)


def test_an_authors_file_becomes_an_ordinary_folder(shared, tmp_path):
    load_model(f"aasist-l:{shared / 'detectors/AASIST-L.pth'}").save_pretrained(tmp_path)
    tone = (0.1 * np.sin(2 * np.pi * 440 * np.arange(64_600) / 16_000)).astype(np.float32)
    assert pipeline_log_odds(tmp_path, [tone]) == pytest.approx([4.6033 + 4.1950], abs=1e-3)


def test_a_48_khz_stereo_copy_scores_as_its_original(shared, tmp_path):
    detector = load_detector(f"aasist:{shared / 'detectors/AASIST.pth'}")
    for path in sorted((shared / "data/asvspoof2019_la/dev").iterdir())[:2]:
        original = decode(path)
        copy = resample(original, 3 * len(original)).astype(np.float32)
        wavfile.write(tmp_path / "copy.wav", 48_000, np.stack([copy, copy], axis=1))
        first, second = detector.score([original, decode(tmp_path / "copy.wav")])
        assert second == pytest.approx(first, abs=0.5)


@pytest.mark.parametrize("family", [name for name in catalogue.FAMILIES if name != "aasist-l"])
def test_another_familys_file_is_refused(shared, family):
    assert refusal(f"{family}:{shared / 'detectors/AASIST-L.pth'}") == "wrong_checkpoint"


def test_only_the_released_file_has_the_released_training_data(shared):
    files = [shared / "detectors" / name for name in ("AASIST.pth", "AASIST-ASVspoof5.pth")]
    assert [load_detector(f"aasist:{file}").training_data_known for file in files] == [True, False]


def test_names_that_need_more():
    assert [refusal("sun"), refusal("antideepfake")] == ["needs_checkpoint", "needs_size"]


@pytest.fixture(scope="module")
def authors():
    """A tiny AntiDeepfake's tensors, under the authors' prefixes, and its scores."""
    torch.manual_seed(0)
    config = models.AntiDeepfakeConfig(encoder_settings=TINY_WAV2VEC2 | {"num_attention_heads": 16})
    model = models.AntiDeepfakeForAudioClassification(config).eval().requires_grad_(False)
    state = {
        key.replace("xlsr.", "m_ssl.model.").replace("classifier.", "proj_fc."): tensor
        for key, tensor in model.state_dict().items()
    }
    return state | {"m_ssl.model.mask_emb": torch.zeros(32)}, (-model(**model.inputs(CLIPS)).logits.diff())[
        :, 0
    ].tolist()


def test_a_downloaded_repository_is_known_by_its_tensors(authors, tmp_path):
    state, expected = authors
    safetensors.torch.save_file(state, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text('{"model_type": "wav2vec2"}')  # as on the Hub, where no key fits it
    for source in (tmp_path, f"antideepfake:{tmp_path}"):
        assert load_detector(source).score(CLIPS) == pytest.approx(expected, abs=1e-5)


def test_every_tensor_is_needed_and_no_other_is_taken(authors, tmp_path):
    state, _ = authors
    lacking = [{key: state[key] for key in state if key != gone} for gone in state if "mask_emb" not in gone]
    for changed in [*lacking[::5], state | {"m_ssl.model.adapter.weight": torch.ones(1)}]:
        torch.save(changed, tmp_path / "changed.pth")
        assert refusal(f"antideepfake:{tmp_path / 'changed.pth'}") == "wrong_checkpoint"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with local_hub(tmp_path, monkeypatch) as server:
        yield server


def test_a_pinned_entry_is_announced_checked_and_downloaded_once(hub, authors, monkeypatch, caplog):
    content = safetensors.torch.save(authors[0])
    entry = replace(
        CATALOGUE["antideepfake-small"], revision=COMMIT, sha256=hashlib.sha256(content).hexdigest()
    )
    monkeypatch.setitem(CATALOGUE, entry.name, entry)
    path = f"/{entry.repository}/resolve/{COMMIT}/model.safetensors"
    hub.files[path] = content[:-1] + b"?"
    assert refusal(entry.name) == "wrong_hash"
    hub.files[path], hub.downloads = content, 0
    caplog.clear()
    for source in (entry.name, entry.repository, entry.repository.upper()):
        detector = load_detector(source)
        assert detector.score(CLIPS) == pytest.approx(authors[1], abs=1e-5)
        assert detector.provenance["revision"] == COMMIT
        known = detector.generators_seen, detector.training_data_known
        assert [has_seen(name, *known) for name in ("SpeechT5", "xtts_v2")] == [True, None]
    assert hub.downloads == caplog.text.count("380 MB") == caplog.text.count("non-commercial") == 1


def test_an_unpinned_entry_records_what_was_fetched(hub, authors, monkeypatch):
    entry = replace(CATALOGUE["antideepfake-large"], files=("pytorch_model.bin", "model.safetensors"))
    monkeypatch.setitem(CATALOGUE, entry.name, entry)
    hub.files[f"/{entry.repository}/resolve/main/model.safetensors"] = safetensors.torch.save(authors[0])
    assert refusal(entry.name, settings={"local_files_only": True}) == "download_failed"
    assert [load_detector(entry.name).provenance["revision"] for _ in range(2)] == [COMMIT] * 2
    assert hub.downloads == 1 and refusal("spectra-aasist3") == "download_failed"


def test_aasist_downloads_once_and_checks_the_hash(shared, hub, monkeypatch):
    monkeypatch.setitem(CATALOGUE, "aasist-l", replace(CATALOGUE["aasist-l"], url=f"{hub.url}/file"))
    assert refusal("aasist-l") == "download_failed"
    hub.files["/file"] = (shared / "detectors/AASIST.pth").read_bytes()
    assert hashlib.sha256(hub.files["/file"]).hexdigest() == CATALOGUE["aasist"].sha256
    assert refusal("aasist-l") == "wrong_hash"
    hub.files["/file"] = (shared / "detectors/AASIST-L.pth").read_bytes()
    load_detector("aasist-l")
    assert load_detector("aasist-l").score([np.zeros(100)]) == pytest.approx([0.2354 - 0.2518], abs=1e-3)
    assert hub.downloads == 2


def test_the_list_needs_no_torch_and_names_licences_and_training_data(foice):
    script = (
        "import sys, foice_eval.cli; foice_eval.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script, "detectors", "--json"], capture_output=True, check=True
    ).stdout
    listed = {each["name"]: each for each in json.loads(printed)}
    assert listed.keys() == CATALOGUE.keys() and all(each["license"] for each in listed.values())
    assert "speecht5" in listed["df-arena-1b"]["generators_seen"]
    assert listed["spectra-aasist3"]["training_data"] == listed["spectra-aasist3"]["generators_seen"] == []
    assert {"piper", "world", "griffinlim"} <= set(listed["starter"]["generators_seen"])
    partial = {each["family"] for each in listed.values() if not each["training_data_known"]}
    assert partial == {"antideepfake", "df-arena", "spectra-aasist3"}
    table = foice("detectors")
    assert all(name in table for name in CATALOGUE)


def test_mlaads_own_names_count_as_seen(shared):
    with (shared / "data/cross_testing/key.csv").open() as file:
        generators = {row["generator"] for row in csv.DictReader(file)} - {""}
    seen = CATALOGUE["antideepfake-small"].generators_seen
    assert len(generators) == 19 and all(has_seen(name, seen, True) for name in generators)
    assert has_seen("ljspeech_hifiGAN", seen, True) and has_seen("foice", seen, True) is False


@pytest.mark.hub
@pytest.mark.timeout(0)
@pytest.mark.parametrize("name", [each.name for each in CATALOGUE.values() if each.repository])
def test_the_released_file_loads_and_beats_chance_on_the_sample(name, tmp_path):
    """All of them come to about 50 GB. Choose with -k, as in `pytest -m hub -k spectra`."""
    run = evaluate(name, build(SAMPLE / "test", tmp_path / "data", conditions=["clean"]))
    (described,) = run.provenance["detectors"].values()
    assert described["parameters"] == pytest.approx(CATALOGUE[name].parameters, rel=0.04)
    assert run.pooled[0]["eer"] < 0.4
