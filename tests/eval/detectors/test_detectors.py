import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import ROOT, Loudness, pipeline_log_odds, save_tiny_classifier, speech, waveforms, write

from foice_eer_metric import InputError
from foice_eval import finetune, load_detector, load_model, score_recording
from foice_eval.detectors.kinds import RELEASE_NAMES
from foice_eval.detectors.labels import fake_classes
from foice_eval.detectors.loading import store_detector
from foice_eval.detectors.options import LoadOptions
from foice_eval.detectors.windows import windows
from foice_eval.models.checkpoints import RELEASES

CASES = ROOT / "tests/cases"
CLIPS = [clip[: 16_000 + 999 * index] for index, clip in enumerate(waveforms(count=4))]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (("fake", "real"), (0,)),
        (("real", "fake"), (1,)),
        (("AIVoice", "HumanVoice"), (0,)),
        (("bona-fide", "spoof"), (1,)),
        (("Bonafide", "Spoof"), (1,)),
        (("not_fake", "FAKE"), (1,)),
        (("tts", "human", "cloned voice"), (0, 2)),
    ],
)
def test_the_fake_class_comes_from_its_name(labels, expected):
    assert fake_classes(dict(enumerate(labels)), LoadOptions(), "model") == expected


def test_unnamed_labels_are_never_guessed(tmp_path, tiny, foice):
    unnamed = save_tiny_classifier(tmp_path, ("LABEL_0", "LABEL_1"))
    assert "--fake-label" in foice("score", unnamed, *speech(), fails=1)
    expected = load_detector(tiny).score(CLIPS)
    assert np.array_equal(load_detector(unnamed, fake_label="LABEL_1").score(CLIPS), expected)
    assert np.array_equal(load_detector(unnamed, fake_label=0).score(CLIPS), -expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"labels": ("fake", "real"), "conv_bias": True},
        {"feat_extract_norm": "layer", "do_stable_layer_norm": True},
        {"family": "WavLM", "hidden_size": 256, "initializer_range": 0.05},
        {"family": "Hubert", "hidden_size": 256, "initializer_range": 0.05},
    ],
)
def test_scores_equal_the_pipelines(tmp_path, settings):
    folder = save_tiny_classifier(tmp_path, **settings)
    expected = pipeline_log_odds(folder, CLIPS)
    assert load_detector(folder).score(CLIPS) == pytest.approx(expected, abs=1e-4)
    assert load_detector(folder, "bfloat16").score(CLIPS) == pytest.approx(
        expected, abs=0.03 * (1 + np.abs(expected).max())
    )


def test_a_spectrogram_classifier_equals_the_pipeline(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ASTConfig(
        **sizes, max_length=100, id2label={0: "real", 1: "fake"}, initializer_range=0.3
    )
    transformers.ASTForAudioClassification(config).save_pretrained(tmp_path)
    transformers.ASTFeatureExtractor(max_length=100).save_pretrained(tmp_path)
    detector = load_detector(tmp_path)
    assert detector.score(CLIPS) == pytest.approx(pipeline_log_odds(tmp_path, CLIPS), abs=1e-4)
    assert score_recording(detector, speech()[0])["windows"][0]["end"] == 1


def test_batches_change_no_score_and_shrink_when_memory_runs_out(tiny):
    detector = load_detector(tiny)
    clips = CLIPS + [clip[:9000] for clip in CLIPS]
    alone, logits = detector.score(clips), detector._logits

    def small_memory(inputs):
        if len(inputs["input_values"]) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return logits(inputs)

    detector.batch_size, detector._logits = 8, small_memory
    assert detector.score(clips) == pytest.approx(alone, abs=1e-4)
    assert detector.batch_size == 2


def test_very_short_very_long_and_bad_waveforms(tiny):
    detector = load_detector(tiny)
    long = np.resize(CLIPS[0], 60 * 16_000)
    assert detector.score([long]) == pytest.approx(detector.score(np.split(long, 2)).mean())
    assert np.isfinite(detector.score([CLIPS[0][:10]])).all()
    with pytest.raises(InputError, match=r"waveforms\[1\]"):
        detector.score([CLIPS[0], np.zeros((2, 100))])


def test_remote_code_needs_the_flag(tmp_path, tiny, foice):
    folder = shutil.copytree(tiny, tmp_path / "custom")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    assert "--trust-remote-code" in foice("score", folder, *speech(), fails=1)
    assert not (tmp_path / "ran").exists()
    foice("score", folder, *speech(), "--trust-remote-code", fails=1)
    assert (tmp_path / "ran").exists()


def test_what_is_not_a_detector(tmp_path, foice):
    assert "foice finetune" in foice("score", "openai/whisper-tiny", *speech(), fails=1)
    assert "Cannot load" in foice("score", tmp_path, *speech(), fails=1)


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_everything_however_it_arrives(seed):
    rng = np.random.default_rng(seed)
    total, length = rng.integers(1, 200), rng.integers(1, 60)
    pieces = np.split(np.arange(total, dtype=np.float32), np.sort(rng.integers(0, total, 5)))
    found = list(windows(pieces, length))
    assert len(found) == -(-total // length)
    assert all(list(window) == list(range(start, start + min(length, total))) for start, window in found)
    assert set(np.concatenate([window for _, window in found])) == set(range(total))


def test_a_fake_after_a_real_opening_is_located(tmp_path):
    quiet = np.resize(CLIPS[0], 4 * 16_000) / 4
    path = write(tmp_path / "call.flac", np.concatenate([quiet, quiet, 0 * quiet, 9 * quiet]))
    result = score_recording(Loudness(), path)
    assert (result["verdict"], result["fake_spans"]) == ("partly fake", [[12, 16]])
    assert [window["score"] is None for window in result["windows"]] == [False, False, True, False]


def test_score_reports_silence_and_names_bad_files(tmp_path, tiny, foice):
    silence = write(tmp_path / "silence.flac", np.zeros(80_000))
    printed = json.loads(foice("score", tiny, *speech(), silence, tmp_path / "gone.wav", "--json"))
    spoken, silent = printed["results"]
    assert spoken["score"] == pytest.approx(pipeline_log_odds(tiny, waveforms())[0], abs=1e-3)
    assert (silent["verdict"], silent["score"]) == ("no speech", None)
    assert printed["skipped"][0]["id"].endswith("gone.wav")
    assert "no speech" in foice("score", tiny, silence)


@pytest.mark.parametrize(
    ("model", "verdict", "score"),
    [
        ("many-classes/model", "fake", 4.01),
        ("one-logit-real/model", "real", -3),
        ("peft-adapter/adapter", "fake", 2),
    ],
)
def test_other_peoples_models(model, verdict, score, foice, tmp_path):
    for source in (CASES / model, store_detector(CASES / model, LoadOptions(), tmp_path)):
        (result,) = json.loads(foice("score", source, (CASES / model).with_name("clip.wav"), "--json"))[
            "results"
        ]
        assert (result["verdict"], round(result["score"], 2)) == (verdict, score)


def test_the_advice_on_labels_leads_to_the_right_classes():
    def classes(*labels, **options):
        return fake_classes(dict(enumerate(labels)), LoadOptions(**options), "model")

    with pytest.raises(InputError, match=r"leaves out A02.*--real-label bonafide"):
        classes("bonafide", "A01", "A02", fake_label="A01")
    for options in ({"real_label": "bonafide"}, {"fake_label": "A01, a02"}, {"fake_label": [1, 2]}):
        assert classes("bonafide", "A01", "A02", **options) == (1, 2)
    for labels in (("LABEL_0",), ("real", "fake", "noise"), ("human", "dog", "cat")):
        with pytest.raises(InputError, match="--real-label"):
            classes(*labels)
    assert (classes("LABEL_0", real_label=0), classes("LABEL_0", fake_label=0)) == ((), (0,))


def test_an_adapter_scores_as_peft_runs_it_and_can_be_fine_tuned(tiny, small_data, tmp_path):
    import peft

    torch.manual_seed(0)
    config = peft.LoraConfig(
        target_modules=["v_proj"], modules_to_save=["classifier"], init_lora_weights=False
    )
    adapted = peft.get_peft_model(load_model(tiny), config).eval()
    adapted.base_model.model.classifier.modules_to_save["default"].bias.data[1] += 1
    adapted.save_pretrained(tmp_path / "adapter")
    inputs = transformers.Wav2Vec2FeatureExtractor()(CLIPS[0], sampling_rate=16_000, return_tensors="pt")
    expected = adapted(**inputs).logits.diff().item()
    assert expected != pytest.approx(load_detector(tiny).score(CLIPS[:1])[0] + 1, abs=1e-3)
    tuned = finetune(
        tmp_path / "adapter",
        small_data,
        tmp_path / "tuned",
        on="piper",
        steps=1,
        batch_size=2,
        learning_rate=1e-9,
    )
    for source in (tmp_path / "adapter", adapted, tuned):
        assert load_detector(source).score(CLIPS[:1]) == pytest.approx([expected], abs=1e-3)


def test_bfloat16_with_a_torch_before_2_11(tiny, monkeypatch):
    expected = load_detector(tiny, "bfloat16").score(CLIPS)
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    assert np.array_equal(load_detector(tiny, "bfloat16").score(CLIPS), expected)


def test_every_release_can_be_named():
    assert set(RELEASE_NAMES) == set(RELEASES)
