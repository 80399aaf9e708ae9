"""Each faster form against the model as it is written."""

import weakref

import numpy as np
import pytest
import torch
from support import pipeline_log_odds, save_tiny_classifier, speech, waveforms

from foice_eer_metric import InputError
from foice_eval import finetune, load_detector, models
from foice_eval.detectors.acceleration.devices import has_onednn
from foice_eval.detectors.acceleration.linear import Int8Linear, RuntimeLinear
from foice_eval.detectors.acceleration.tiled_aasist import TiledEncoder
from foice_eval.detectors.acceleration.wav2vec2 import FourierConv, ProductConv, WinogradConv
from foice_eval.detectors.loading import build_detector
from foice_eval.detectors.spec import DetectorSpec
from foice_eval.models.aasist import Encoder

# Lengths on both sides of where a frame ends, and an offset that a norm over the padding would get wrong.
LENGTHS = (8000, 7119, 7120, 6004, 6005, 100, 130)
CLIPS = [clip[4000:][:length] + 0.05 for clip, length in zip(waveforms(count=7), LENGTHS, strict=True)]
on_x86 = pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 processor")


def error(found, expected):
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


@pytest.mark.parametrize(("channels", "samples"), [([4, 4, 6], 9000), ([1, 3], 4738), ([5], 2435)])
@torch.no_grad()
def test_aasists_tiles_join_up(channels, samples):
    torch.manual_seed(0)
    encoder, clips = Encoder(channels), torch.randn(2, samples)
    encoder(clips)  # gives the norms their statistics
    expected = encoder.eval()(clips)
    torch.testing.assert_close(TiledEncoder(encoder, torch.float32)(clips), expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("frames", [3, 4, 5, 6, 7, 8, 9, 100])
@torch.no_grad()
def test_winograd_equals_the_convolution_at_any_length(frames):
    torch.manual_seed(0)
    conv, features = torch.nn.Conv1d(4, 5, 3, stride=2), torch.randn(frames, 4)
    torch.testing.assert_close(WinogradConv(conv)(features), conv(features.T).T)


@pytest.mark.parametrize(("taps", "frames"), [(128, 1), (128, 64), (128, 65), (128, 201), (15, 40), (1, 5)])
@torch.no_grad()
def test_overlap_save_equals_the_convolution(taps, frames):
    torch.manual_seed(0)
    conv, features = torch.nn.Conv1d(6, 6, taps, padding=taps // 2, groups=2), torch.randn(2, 6, frames)
    torch.testing.assert_close(FourierConv(conv)(features), conv(features))


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_size": 256, "conv_dim": [16, 16, 16, 16, 256, 256, 256]},
        {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True},
        {"family": "Hubert", "conv_pos_batch_norm": True, "conv_kernel": [10, 5, 3, 3, 3, 2, 2]},
        {"family": "WavLM", "hidden_size": 256},
        {"family": "UniSpeechSat"},
    ],
)
def test_float32_scores_equal_the_pipelines_across_tiles(tmp_path, settings):
    folder, long = (
        save_tiny_classifier(tmp_path, initializer_range=0.05, **settings),
        np.concatenate(CLIPS * 2),
    )
    clips = [long[:length] for length in (1000, 24_399, 24_400, 50_000)]
    assert load_detector(folder).score(clips) == pytest.approx(pipeline_log_odds(folder, clips), abs=1e-5)


@on_x86
def test_packing_frees_the_weights(tmp_path):
    network = build_detector(DetectorSpec(save_tiny_classifier(tmp_path, hidden_size=256), device="cpu"))
    attention = network.model.wav2vec2.encoder.layers[0].attention
    weight = weakref.ref(attention.q_proj.weight)
    network.prepare()
    assert type(attention.q_proj) is RuntimeLinear and weight() is None


@pytest.mark.parametrize(
    ("settings", "batches"),
    [
        ({"conv_bias": True, "use_weighted_layer_sum": True}, [5, 2]),
        ({"feat_extract_norm": "layer", "do_stable_layer_norm": True}, [5, 2]),
        ({"family": "Hubert"}, [5, 2]),
        ({"family": "WavLM"}, [5, 2]),
        ({"family": "UniSpeech"}, [5, 2]),
        ({"family": "UniSpeechSat"}, [5, 2]),
        ({"family": "Hubert", "conv_pos_batch_norm": True}, [1] * 7),
        ({"family": "Data2VecAudio"}, [1] * 7),
    ],
)
def test_clips_of_unequal_length_score_in_a_batch_as_they_do_alone(tmp_path, settings, batches):
    detector = build_detector(DetectorSpec(save_tiny_classifier(tmp_path, **settings), device="cpu"))
    with torch.no_grad():
        alone = [detector.model(**detector.inputs([clip])).logits.diff().item() for clip in CLIPS]
    detector.allow_padding()
    detector.prepare()
    sizes, logits = [], detector._logits
    detector.batch_size = 8
    detector._logits = lambda inputs: sizes.append(len(inputs["input_values"])) or logits(inputs)
    assert detector.score(CLIPS) == pytest.approx(alone, abs=1e-4)
    assert sorted(sizes, reverse=True) == batches


@on_x86
def test_int8_does_not_saturate_and_takes_flat_frames():
    weight = torch.tensor([[1.0], [-1.0], [0.0]]).expand(3, 256)
    frames = torch.stack([torch.ones(256), torch.zeros(256), torch.full([256], -3.0)])
    expected = [[257, -254, 3], [1, 2, 3], [-767, 770, 3]]
    assert Int8Linear(weight, torch.tensor([1.0, 2, 3]))(frames) == pytest.approx(
        np.array(expected), abs=1e-3
    )


@on_x86
@torch.no_grad()
def test_an_int8_convolution_keeps_quiet_frames():
    torch.manual_seed(0)
    conv, frames = torch.nn.Conv1d(128, 256, 3, stride=2, bias=False), torch.randn(1200, 128)
    frames[:600] *= 1e-4
    found, expected = ProductConv(conv, torch.int8)(frames), conv(frames.T).T
    assert 1e-4 < error(found, expected) < 0.02 and error(found[:290], expected[:290]) < 0.02


@on_x86
@pytest.mark.parametrize("family", ["Wav2Vec2", "WavLM"])
def test_int8_scores_are_near_and_ignore_batch_mates(tmp_path, family):
    folder = save_tiny_classifier(tmp_path, family=family, hidden_size=256, initializer_range=0.05)
    clips = [clip[:6000] * 0.3**row for row, clip in enumerate(CLIPS[:4])]
    detector = load_detector(folder, "int8", device="cpu")
    alone = detector.score(clips)
    assert 1e-4 < error(alone, np.array(pipeline_log_odds(folder, clips))) < 0.1
    detector.batch_size = 4
    assert detector.score(clips) == pytest.approx(alone, abs=1e-4)


@on_x86
def test_int8_reaches_a_users_linear_layers_and_says_where_it_finds_none(tmp_path, caplog):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(512, 256), torch.nn.Linear(256, 2))
    options = {"fake_label": 1, "device": "cpu", "settings": {"input_samples": 512}}
    full, reduced = (load_detector(net, each, **options).score(CLIPS) for each in ("float32", "int8"))
    assert 1e-5 < error(reduced, full) < 0.05 and "int8" not in caplog.text
    models.AasistForAudioClassification(models.AasistConfig(channels=[4] * 6)).save_pretrained(tmp_path)
    load_detector(tmp_path, "int8", device="cpu")
    assert "int8" in caplog.text


@on_x86
def test_int8_is_refused_for_training_and_off_the_cpu(tiny, small_data, tmp_path, foice):
    with pytest.raises(InputError, match="int8"):
        finetune(tiny, small_data, tmp_path, on="piper", precision="int8")
    assert "--device cpu" in foice(
        "score", tiny, *speech(), "--precision", "int8", "--device", "meta", fails=1
    )
