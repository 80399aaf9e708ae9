"""Every network, at a tiny size: saving, training and reduced precision."""

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from support import TINY_WAV2VEC2, pipeline_log_odds, small_model, waveforms

from foice_eval import finetune, load_detector, load_model, models
from foice_eval.models.spectra import SplineLayer
from foice_eval.training.trainer import generator_classes, sharpness_aware

PAPERS = ["aasist", "sun", "ren", "tcm"]
NEWER = {
    "AntiDeepfake": {},
    "DfArena": {"input_samples": 9000, "blocks": 1},
    "Spectra": {"input_samples": 4000},
    "XlsrAasist": {"input_samples": 4000},
    "XlsrSls": {"input_samples": 9000, "head_width": 8},
}
NETWORKS = [*PAPERS, *NEWER]
CLIPS = [clip[8000:][:length] for clip, length in zip(waveforms(count=3), (12_000, 3000, 7000), strict=True)]


def tiny_model(name):
    if name in PAPERS:
        return small_model(name)
    torch.manual_seed(0)
    kind = getattr(models, f"{name}ForAudioClassification")
    return kind(kind.config_class(encoder_settings=TINY_WAV2VEC2, **NEWER[name]))


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, "plain") for name in NETWORKS),
        *((name, "retain") for name in [*PAPERS, "AntiDeepfake", "XlsrSls"]),
    ],
)
def test_saves_fine_tunes_and_opens_in_the_pipeline(name, method, small_data, tmp_path):
    tiny_model(name).save_pretrained(tmp_path / "base")
    options = {"on": "world", "method": method, "steps": 2, "batch_size": 4, "learning_rate": 1e-3}
    tuned = finetune(tmp_path / "base", small_data, tmp_path / "tuned", **options)
    before, after = load_detector(tmp_path / "base"), load_detector(tuned)
    scores = after.score(CLIPS, after.sampling_rate)
    assert scores == pytest.approx(pipeline_log_odds(tuned, CLIPS), abs=1e-4)
    assert not np.allclose(scores, before.score(CLIPS, before.sampling_rate))


@pytest.mark.parametrize("name", NETWORKS)
def test_scores_survive_batching_reordered_classes_and_bfloat16(name, tmp_path):
    tiny_model(name).save_pretrained(tmp_path)
    model, full, reduced = load_model(tmp_path), load_detector(tmp_path), load_detector(tmp_path, "bfloat16")
    scores = full.score(CLIPS, full.sampling_rate)
    assert model.config.id2label == {0: "real", 1: "fake"}
    assert model(**model.inputs(CLIPS)).logits.diff()[:, 0].tolist() == pytest.approx(scores, abs=1e-5)
    logits = reduced._logits(reduced.inputs(CLIPS[:1]))
    assert logits.dtype == torch.float32  # or clips would tie
    assert reduced.log_odds(logits).item() == pytest.approx(scores[0], abs=0.03)


def test_the_spline_basis_is_scipys_on_any_knots_and_zero_outside_them():
    torch.manual_seed(0)
    layer, values = SplineLayer(2, 1), torch.tensor([-1e9, *np.linspace(-2, 2, 81), 1e9]).float()
    layer.grid[1] += torch.rand(25) / 10
    for knots, basis in zip(layer.grid, layer._basis(values[:, None].expand(-1, 2)).unbind(1), strict=True):
        splines = [BSpline.basis_element(knots[start : start + 6], extrapolate=False) for start in range(20)]
        assert basis.numpy() == pytest.approx(np.nan_to_num([each(values) for each in splines]).T, abs=1e-6)


def batch(model):
    clips = [*waveforms("real", 2), *waveforms("fake/piper", 2)]
    samples = torch.tensor(np.stack([clip[8000:][: model.config.input_samples or 4000] for clip in clips]))
    fake = model.config.label2id["fake"]
    return samples, torch.tensor([1 - fake] * 2 + [fake] * 2), torch.tensor([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("name", "reaches"),
    [
        ("sun", {"detection": "classifier", "generator": "generator_classifier"}),
        (
            "ren",
            {
                "detection": "classifier",
                "generator": "generator_classifier",
                "reconstruction": "decoder",
                "contrastive": "specific",
                "mutual_information": "content",
            },
        ),
    ],
)
def test_every_loss_term_has_a_gradient(name, reaches):
    model = small_model(name).train()
    terms = model.loss_terms(*batch(model))[1]
    assert terms.keys() == reaches.keys()
    for term, part in reaches.items():
        gradients = torch.autograd.grad(
            terms[term], list(getattr(model, part).parameters()), retain_graph=True
        )
        assert sum(gradient.abs().sum() for gradient in gradients) > 0


@pytest.mark.parametrize("name", NETWORKS)
def test_a_few_steps_lower_the_loss(name):
    model = tiny_model(name).train()
    samples, labels, generators = batch(model)
    optimiser, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(8):
        torch.manual_seed(0)  # the same dropout each time
        optimiser.zero_grad()
        losses.append(model(samples, labels=labels, generator_labels=generators).loss)
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]


def test_a_sharpness_aware_step_takes_the_gradient_uphill():
    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[3.0, 4.0]])
    (layer.weight.square().sum() / 2).backward()
    with sharpness_aware(layer, radius=0.5):
        (layer.weight.square().sum() / 2).backward()
    assert layer.weight.grad[0].tolist() == pytest.approx([3.3, 4.4]) and layer.weight.tolist() == [[3, 4]]


def test_new_generators_take_free_classes():
    assert generator_classes(["real", "foice", "WaveGrad", "piper"], models.SunConfig().generator_names) == [
        0,
        2,
        1,
        3,
    ]


def test_whole_clips_of_unequal_length_train_in_one_batch():
    model, labels = tiny_model("AntiDeepfake"), torch.tensor([0, 1, 1])
    alone = [model(**model.inputs([clip]), labels=labels[[row]]).loss for row, clip in enumerate(CLIPS)]
    assert model(**model.inputs(CLIPS), labels=labels).loss.item() == pytest.approx(sum(alone).item() / 3)
