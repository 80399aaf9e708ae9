import pytest
from support import waveforms

from foice_dataset.audio import decode
from foice_eer_metric import InputError
from foice_eval import load_detector, load_model
from foice_eval.detectors import starter
from foice_eval.detectors.starter import loading


def test_it_needs_no_training():
    assert starter.HEAD.stat().st_size < 1_000_000
    real, fake = load_detector("Starter").score([*waveforms(), *waveforms("fake/world")])
    assert real < 0 < fake


def test_it_takes_real_speech_of_other_corpora_for_real(shared):
    clips = [decode(path) for path in sorted((shared / "data/asvspoof2019_la/dev").glob("*.flac"))[:40]]
    lines = (shared / "data/asvspoof2019_la/protocol.dev.txt").read_text().splitlines()
    is_fake = [line.endswith("spoof") for line in sorted(lines, key=lambda line: line.split()[1])[:40]]
    assert ((load_detector("starter").score(clips) >= 0) == is_fake).mean() > 0.8


def test_it_can_be_saved_and_given_an_expert(foice, small_data, tiny, tmp_path):
    options = ["--method", "expert", "--encoder", tiny, "--false-alarm-rate", 0.4]
    foice("finetune", "starter", "--data", small_data, "--on", "piper", "--out", tmp_path, *options)
    kept = load_detector(tmp_path / "members/1").score(waveforms())
    assert kept == pytest.approx(load_detector("starter").score(waveforms()), abs=1e-4)
    assert "world" in load_model("starter").config.generators_seen


def test_an_encoder_with_other_weights_is_refused(monkeypatch):
    read_encoder = loading.read_encoder

    def changed(*arguments):
        encoder = read_encoder(*arguments)
        next(iter(encoder.weights.values())).add_(1)
        return encoder

    monkeypatch.setattr(loading, "read_encoder", changed)
    with pytest.raises(InputError) as raised:
        load_detector("starter")
    assert raised.value.code == "changed_encoder"
