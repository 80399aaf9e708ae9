import copy
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import ROOT, TINY_WAV2VEC2, pipeline_log_odds, save_tiny_classifier, speech, waveforms

from foice_dataset.audio import decode
from foice_eer_metric import InputError
from foice_eval import evaluate, finetune, load_detector, load_model
from foice_eval.detectors.labels import fake_classes
from foice_eval.detectors.loading import store_detector
from foice_eval.detectors.names import has_seen
from foice_eval.detectors.spec import DetectorSpec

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
    assert fake_classes(dict(enumerate(labels)), DetectorSpec("model")) == expected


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
    assert detector.input_samples == 16_000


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


@pytest.mark.parametrize(
    ("model", "score"),
    [("many-classes/model", 4.01), ("one-logit-real/model", -3), ("peft-adapter/adapter", 2)],
)
def test_other_peoples_models(model, score, tmp_path):
    clip = decode((CASES / model).with_name("clip.wav"))
    for source in (CASES / model, store_detector(CASES / model, tmp_path)):
        assert load_detector(source).score([clip]) == pytest.approx([score], abs=0.005)


def test_the_advice_on_labels_leads_to_the_right_classes():
    def classes(*labels, **options):
        return fake_classes(dict(enumerate(labels)), DetectorSpec("model", **options))

    with pytest.raises(InputError) as refusal:
        classes("bonafide", "A01", "A02", fake_label="A01")
    assert refusal.value.data == {"real_label": "bonafide"}
    for options in ({"real_label": "bonafide"}, {"fake_label": "A01, a02"}, {"fake_label": [1, 2]}):
        assert classes("bonafide", "A01", "A02", **options) == (1, 2)
    for labels in (("LABEL_0",), ("real", "fake", "noise"), ("human", "dog", "cat")):
        with pytest.raises(InputError, check=lambda error: error.code == "unknown_classes"):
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


def test_a_pipeline_and_a_model_with_its_extractor_score_as_their_folder_and_stay_as_they_were(
    tiny, tmp_path
):
    data = ROOT / "tests/stored/format-1/data"
    classify = transformers.pipeline("audio-classification", str(tiny), device="cpu")
    model, extractor = classify.model.train(), classify.feature_extractor
    weights, layers = copy.deepcopy(model.state_dict()), repr(model)
    expected = evaluate(tiny, data, cache=False).scores.score.tolist()
    for source in (classify, (model, extractor), [extractor, model], model):
        scores = evaluate(source, data, cache=False).scores
        assert scores.score.tolist() == expected and set(scores.detector) == {"tiny"}
    (tmp_path / "it.py").write_text(
        f"import transformers\nit = transformers.pipeline('audio-classification', {str(tiny)!r})"
    )
    assert evaluate(tmp_path / "it.py:it", data, cache=False).scores.score.tolist() == expected
    load_detector(classify, "bfloat16")
    assert model.training and repr(model) == layers and all(each.requires_grad for each in model.parameters())
    assert all(torch.equal(value, weights[key]) for key, value in model.state_dict().items())


def test_a_model_that_was_never_saved_needs_its_extractor(tmp_path):
    config = transformers.Wav2Vec2Config(**TINY_WAV2VEC2, id2label={0: "fake", 1: "real"})
    model = transformers.Wav2Vec2ForSequenceClassification(config).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    with pytest.raises(InputError, check=lambda error: error.code == "no_extractor"):
        load_detector(model)
    with pytest.raises(InputError, check=lambda error: error.code == "not_a_detector"):
        load_detector((model.wav2vec2, extractor), fake_label=1)
    expected = -model(torch.from_numpy(CLIPS[0])[None]).logits.diff().item()
    loaded = load_detector((model, extractor))
    for detector in (loaded, load_detector(store_detector(loaded, tmp_path))):
        assert detector.score(CLIPS[:1]) == pytest.approx([expected], abs=1e-5)
        assert not detector.training_data_known


@pytest.mark.parametrize(
    ("generator", "seen", "expected"),
    [
        ("speecht5", "microsoft_speecht5_tts", True),
        ("microsoft/speecht5_tts", "SpeechT5", True),
        ("Speech-T5", "speecht5", True),
        ("yourtts", "tts_models_multilingual_multi-dataset_your_tts", True),
        ("ljspeech_hifiGAN", "HiFi-GAN", True),
        ("griffin_lim", "griffinlim", True),
        ("a01", "A01", True),
        ("A1", "A10", False),
        ("melgan", "multi_band_melgan", False),
        ("tts", "microsoft_speecht5_tts", False),
        ("xtts", "xtts_v2", False),
        ("free_vc", "free_tts", False),
    ],
)
def test_a_generator_is_recognised_in_other_spellings(generator, seen, expected):
    assert has_seen(generator, [seen], True) is has_seen(seen, [generator], True) is expected
    assert has_seen(generator, [seen], False) is (expected or None)
