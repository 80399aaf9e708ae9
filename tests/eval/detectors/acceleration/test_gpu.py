"""CUDA against the CPU. Where there is no GPU, conftest.py leaves these tests out."""

import numpy as np
import pytest
import torch
from support import pipeline_log_odds, small_model, waveforms

from foice_eval import evaluate, finetune, load_detector

pytestmark = pytest.mark.gpu

CLIPS = [clip[: 20_000 - 777 * index] for index, clip in enumerate(waveforms(count=8))]


@pytest.fixture(scope="module", params=["aasist", "sun", "ren", "tcm", "wav2vec2"])
def model(request, tiny, tmp_path_factory):
    if request.param == "wav2vec2":
        return tiny
    folder = tmp_path_factory.mktemp(request.param)
    small_model(request.param).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.03)])
def test_scores_equal_the_cpus(model, precision, tolerance):
    expected = load_detector(model, device="cpu").score(CLIPS)
    detector = load_detector(model, precision)
    scores = detector.score(CLIPS)
    assert detector.provenance["device"] == "cuda" and len(set(scores)) == len(CLIPS)
    assert scores == pytest.approx(expected, abs=tolerance * (1 + np.abs(expected).max()))


def test_unequal_clips_go_in_one_batch(tiny):
    detector = load_detector(tiny)
    sizes, logits = [], detector._logits
    detector._logits = lambda inputs: sizes.append(len(inputs["input_values"])) or logits(inputs)
    assert detector.score(CLIPS) == pytest.approx(pipeline_log_odds(tiny, CLIPS), abs=1e-4)
    assert sizes == [len(CLIPS)]


def test_the_gru_stays_in_float32():
    encoder = small_model("sun").cuda().encoder
    with torch.autocast("cuda", torch.bfloat16):
        assert encoder(torch.randn(2, 9000, device="cuda")).dtype == torch.float32


def test_a_run_equals_the_cpus(tiny, small_data):
    on_cpu, on_gpu = (evaluate(tiny, small_data, device=device).scores for device in ("cpu", "cuda"))
    assert on_gpu.score.tolist() == pytest.approx(on_cpu.score.tolist(), abs=1e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("method", ["plain", "retain"])
def test_fine_tuning(model, method, precision, small_data, tmp_path):
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    options = {"on": "world", "steps": 3, "batch_size": 4, "learning_rate": 1e-3, "precision": precision}
    tuned = finetune(model, small_data, tmp_path, method=method, **options)
    assert torch.cuda.max_memory_allocated() > held
    before, after = (load_detector(each, device="cpu").score(CLIPS[:2]) for each in (model, tuned))
    assert np.isfinite(after).all() and not np.allclose(before, after)
