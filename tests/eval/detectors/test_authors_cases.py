"""Models as their authors wrote them, with no wrapper."""

import random
import sys

import numpy as np
import pytest
import torch
from scipy.special import expit, logit, softmax
from support import ROOT, Loudness, waveforms

from foice_dataset import build
from foice_dataset.audio import decode
from foice_eer_metric import InputError
from foice_eval import calibrate, evaluate, finetune, load_detector
from foice_eval.detectors.loading import open_detector
from foice_eval.detectors.spec import DetectorSpec

CASES = ROOT / "tests/cases"
DATA = ROOT / "tests/stored/format-1/data"
CLIPS = [clip[: 5000 + 1000 * index] for index, clip in enumerate(waveforms(count=3))]


class Function:
    def __init__(self, function, **attributes):
        self.function = function
        vars(self).update(attributes)

    def score(self, waveforms, sampling_rate):
        return [self.function(each) for each in waveforms]


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def case_score(source, **options):
    clip = decode((CASES / source).with_name("clip.flac"))
    return load_detector(CASES / source, **options).score([clip])[0]


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("zero-padding/net.yaml", {}, 0.41),
        ("zero-padding/net.yaml", {"padding": "zeros"}, -0.55),
        ("channel-axis/net.yaml", {}, 1.5),
        ("lightning-prefix/with_loss.yaml", {}, 1.5),
    ],
)
def test_the_cases(source, options, expected, caplog):
    assert case_score(source, **options) == pytest.approx(expected, abs=0.005)
    assert ("loss_fn.weight" in caplog.text) == ("lightning" in source)


def test_a_pickled_module_is_refused():
    with pytest.raises(InputError, check=lambda error: error.code == "pickled_module"):
        case_score("whole-module-pickle/net.yaml")


def test_an_estimator_is_scored_by_its_probabilities_or_refused_on_loading():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import SVC

    assert -1 < case_score("sklearn-estimator/net.py:load", fake_label=1) < 0
    levels = FunctionTransformer(lambda clips: [[30 * each.std()] for each in clips])
    named = make_pipeline(levels, LogisticRegression()).fit(CLIPS, ["fake", "real", "real"])
    assert load_detector(named).score(CLIPS) == pytest.approx(logit(named.predict_proba(CLIPS)[:, 0]))
    for of_features in (LogisticRegression(), SVC()):
        with pytest.raises(InputError, match=r"score\(waveforms, sampling_rate\)"):
            load_detector(of_features.fit([[0], [1]], [0, 1]), fake_label=1)


def test_a_channel_axis_is_found_where_one_clip_alone_would_pass_for_a_channel():
    torch.manual_seed(0)
    filters = torch.nn.Conv1d(1, 2, 8)
    for function in (lambda x: filters(x).amax(-1), lambda x: filters(x[:, :1]).amax(2)):
        expected = [function(torch.from_numpy(clip)[None, None]).diff().item() for clip in CLIPS]
        assert load_detector(Module(function), fake_index=1).score(CLIPS) == pytest.approx(expected, abs=1e-6)
    one_at_a_time = load_detector(Module(lambda x: torch.stack([0 * x[0, 0], x[0].std()])), fake_index=1)
    assert one_at_a_time.score(CLIPS) == pytest.approx([clip.std(ddof=1) for clip in CLIPS], abs=1e-6)


def test_a_module_that_mixes_its_batch_gets_one_clip_at_a_time():
    for function, takes_batches in ((lambda x: x.std(1), True), (lambda x: (x / x.std()).std(1), False)):
        assert load_detector(Module(function), output="log_odds").takes_batches is takes_batches


def test_attributes_that_mean_something_else_are_passed_over():
    others = {"output": "results/", "padding": 1, "normalize": True, "preemphasis": 0.97}
    detector = open_detector(
        Function(lambda clip: len(clip) + clip.sum(), sampling_rate=np.int64(8000), **others)
    )
    assert detector.score(CLIPS[:1], 8000) == pytest.approx([len(CLIPS[0]) + CLIPS[0].sum()])


@pytest.mark.parametrize("normalize", ["none", "peak", "standard"])
def test_preprocessing_comes_before_padding_for_modules_and_objects(normalize):
    clip, weights = CLIPS[0], np.random.default_rng(0).normal(size=8000).astype(np.float32)
    scaled = {"peak": clip / abs(clip).max(), "standard": (clip - clip.mean()) / (clip.var() + 1e-5) ** 0.5}
    level = scaled.get(normalize, clip)
    expected = np.resize(level - 0.97 * np.r_[0, level[:-1]], 8000) @ weights
    settings = {"input_samples": 8000, "normalize": normalize, "preemphasis": 0.97, "output": "log_odds"}
    for model in (Module(lambda x: x @ torch.from_numpy(weights)), Function(lambda x: x @ weights)):
        assert load_detector(model, **settings).score([clip]) == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize(
    "source",
    [
        CASES / "random-at-inference/net.yaml",
        Function(lambda clip: np.random.normal(), output="log_odds"),
        Function(lambda clip: random.random() if len(clip) > 6000 else 0.0, output="log_odds"),
    ],
)
def test_a_random_model_gives_the_same_score_whatever_its_batch_mates(source):
    states = torch.get_rng_state(), random.getstate()
    detector = open_detector(source)
    together = detector.score(CLIPS).tolist()
    assert together == [open_detector(source).score([clip])[0] for clip in CLIPS]
    assert together == detector.score(CLIPS[::-1]).tolist()[::-1] and len(set(together)) > 1
    assert detector.is_random
    assert torch.equal(torch.get_rng_state(), states[0]) and random.getstate() == states[1]


def test_a_run_records_which_models_are_random():
    draws_in_vain = Function(lambda clip: 0 * random.random() + clip.std(), output="log_odds")
    detectors = [CASES / "random-at-inference/net.yaml", draws_in_vain]
    first, again = (evaluate(detectors, DATA, cache=cache) for cache in (False, True))
    assert first.scores.score.tolist() == again.scores.score.tolist()
    for run in (first, again, evaluate(detectors, DATA)):
        assert [each["is_random"] for each in run.provenance["detectors"].values()] == [True, False]


def test_undeclared_probabilities_stop_every_command(small_data, tmp_path):
    torch.manual_seed(0)
    layers = (torch.nn.AdaptiveAvgPool1d(4), torch.nn.Linear(4, 1), torch.nn.Sigmoid())
    probability = Function(lambda clip: expit(Loudness().score([clip])[0]))
    for call in (
        lambda: evaluate(probability, DATA, skip_failures=True),
        lambda: calibrate(probability, small_data, tmp_path / "calibrated", false_alarm_rate=0.3),
        lambda: finetune(torch.nn.Sequential(*layers), small_data, tmp_path / "tuned", on="piper", steps=1),
    ):
        with pytest.raises(InputError, check=lambda error: error.code == "unclear_output"):
            call()
    declared = DetectorSpec(probability, settings={"output": "probability"})
    assert open_detector(declared).score(CLIPS) == pytest.approx(Loudness().score(CLIPS), abs=1e-5)


@pytest.mark.parametrize(
    ("scale", "convert"),
    [("percent", lambda x: 100 * torch.sigmoid(x)), ("log_probability", torch.nn.functional.logsigmoid)],
)
def test_percentages_and_log_probabilities_must_be_declared(scale, convert):
    def log_odds(x):
        return x.double().std(-1).log10() + 1.5

    for model in (
        Module(lambda x: convert(log_odds(x))),
        Function(lambda x: convert(log_odds(torch.tensor(x)))),
    ):
        with pytest.raises(InputError, check=lambda error: error.data == {"scale": scale}):
            open_detector(model).score([CLIPS[0] / 100, CLIPS[0]])
        declared = open_detector(DetectorSpec(model, settings={"output": scale}))
        assert declared.score(CLIPS) - 0.5 == pytest.approx(Loudness().score(CLIPS), abs=1e-4)


@pytest.mark.parametrize("function", [lambda clip: np.log(clip.std()), lambda clip: 5, lambda clip: -5])
def test_log_odds_of_one_sign_are_accepted(function):
    clips = [*CLIPS, np.sign(CLIPS[0]) * 0.9]
    assert open_detector(Function(function)).score(clips) == pytest.approx(list(map(function, clips)))


@pytest.mark.parametrize("batch_size", [None, 8])
def test_a_score_that_pads_its_list_gives_each_clip_its_own_score(batch_size):
    class Padding(Function):
        def score(self, waveforms, sampling_rate):
            self.sizes.append(len(waveforms))
            longest = max(map(len, waveforms))
            return super().score([np.pad(each, (0, longest - len(each))) for each in waveforms], 0)

    model, clips = Padding(np.std, output="log_odds", batch_size=batch_size, sizes=[]), [*CLIPS, 2 * CLIPS[0]]
    assert open_detector(model).score(clips) == pytest.approx([clip.std() for clip in clips])
    assert max(model.sizes) == (2 if batch_size else 1)


def test_log_odds_that_happen_to_lie_between_0_and_1_are_told_apart():
    detector = open_detector(Function(lambda clip: 0.5 + np.log(clip.std() / CLIPS[0].std())))
    assert detector.score(CLIPS[:1]) == pytest.approx([0.5])


def test_rounded_probabilities_of_classes_are_not_taken_for_logits():
    rounded = Function(lambda clip: softmax([0, 0, 0.05]).round(2) - [0, 0, 0.01], real_index=0)
    assert open_detector(rounded).score(CLIPS[:1]) == pytest.approx([np.log(2)], abs=0.02)


def test_percentages_of_classes_are_not_taken_for_logits():
    percent = Function(lambda clip: [20, 80], fake_index=1)
    assert open_detector(percent).score(CLIPS[:1]) == pytest.approx([np.log(4)])


def test_a_score_that_writes_to_its_input_or_exits_harms_nothing_else():
    clip = CLIPS[0].copy()
    open_detector(Function(lambda clip: clip.fill(0) or 5)).score([clip])
    assert np.array_equal(clip, CLIPS[0])
    with pytest.raises(InputError, check=lambda error: error.code == "detector_failed"):
        open_detector(Function(lambda clip: sys.exit())).score([clip])


def test_an_object_in_training_mode_is_scored_for_inference_and_left_as_it_was():
    class Scores(torch.nn.BatchNorm1d):
        def score(self, waveforms, sampling_rate):
            return self(torch.tensor([[each.std() - 1] for each in waveforms]))

    model = Scores(1)
    assert open_detector(model).score(CLIPS) == pytest.approx([clip.std() - 1 for clip in CLIPS], abs=1e-4)
    assert model.training and not model.num_batches_tracked


def test_a_declared_output_that_calls_everything_fake_gets_the_advice_to_calibrate(tmp_path, foice):
    case = CASES / "declared-output-advice"
    data = build(
        case / "audio", tmp_path / "data", protocols=case / "meta.csv", conditions=["clean"], workers=1
    )
    printed = foice("evaluate", case / "net.py:Timid", "--data", data, "--out", tmp_path / "run")
    for text in (printed, (tmp_path / "run/report.html").read_text()):
        assert "calibrate" in text.lower() and "`output`" not in text
