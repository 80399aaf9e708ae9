import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics

from foice_eer_metric import InputError, bootstrap, compare, compute_metrics, measure
from foice_eer_metric.bootstrap import Bootstrap
from foice_eer_metric.intervals import holm
from foice_eer_metric.systems import RATES, System


def of(real, fake, **options):
    return measure([*real, *fake], [0] * len(real) + [1] * len(fake), **{"warn": False, **options})


def random_trials(seed):
    rng = np.random.default_rng(seed)
    labels = np.append([0, 1], rng.integers(0, 2, rng.integers(1, 200)))
    return np.round(rng.normal(labels * rng.uniform(0, 3), 1), rng.integers(0, 4)), labels


@pytest.mark.parametrize(
    ("real", "fake", "interpolated", "nearest"),
    [
        ([0.5] * 3, [0.5] * 2, 0.5, 0.5),
        ([20, 21, 22], [30, 31, 32], 0, 0),
        ([0.1, 0.2, 0.5, 0.5], [0.5, 0.5, 0.8, 0.9], 0.25, 0.25),
        ([0.1, 0.4, 0.7], [0.3, 0.6, 0.8, 0.9], 1 / 3, 7 / 24),
        ([0.99999998], [0.99999999], 0, 0),
        ([0.8, 0.9], [0.1, 0.2], 1, 1),
    ],
)
def test_known_eers(real, fake, interpolated, nearest):
    assert of(real, fake)["eer"] == pytest.approx(interpolated)
    assert of(real, fake, method="nearest")["eer"] == pytest.approx(nearest)


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_scikit_learn(seed):
    scores, labels = random_trials(seed)
    result = measure(scores, labels, score_type="log_odds", false_alarm_rate=0.13, warn=False)
    frr, caught, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    far, called = 1 - caught, scores >= 0
    closest = np.round(np.abs(far - frr), 12).argmin()
    expected = {
        "eer": np.interp(0, frr - far, frr),
        "auc": metrics.roc_auc_score(labels, scores),
        "accuracy": metrics.accuracy_score(labels, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, called),
        "precision": metrics.precision_score(labels, called, zero_division=0),
        "recall": metrics.recall_score(labels, called),
        "f1": metrics.f1_score(labels, called),
        "min_dcf": (1.9 * frr + far).min(),
        "miss_rate": far[frr <= 0.13].min(),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    nearest = measure(scores, labels, method="nearest", threshold=result["eer_threshold"], warn=False)
    assert nearest["eer"] == pytest.approx((far[closest] + frr[closest]) / 2)
    assert nearest["eer"] == pytest.approx((nearest["far"] + nearest["frr"]) / 2)


@pytest.mark.parametrize("seed", range(15))
def test_row_order_and_monotone_maps_change_nothing(seed):
    scores, labels = random_trials(seed)
    order = np.random.default_rng(seed).permutation(len(labels))
    result = measure(scores, labels, intervals=True, resamples=50, warn=False)
    assert measure(scores[order], labels[order], intervals=True, resamples=50, warn=False) == result
    mapped = measure(np.exp(scores) + 3, labels, warn=False)
    assert [mapped[name] for name in ("eer", "auc", "min_dcf")] == pytest.approx(
        [result[name] for name in ("eer", "auc", "min_dcf")]
    )


def test_asvspoof_5_costs():
    result = of([-2, -1, -0.5, 1], [3, 2, 0.5, -0.7])
    figures = [result[name] for name in ("eer", "min_dcf", "act_dcf", "cllr")]
    assert figures == pytest.approx([0.25, 0.5, 0.975, 0.717796], abs=1e-6)
    assert of([800], [-800])["cllr"] == pytest.approx(800 / np.log(2))


def test_probabilities_are_not_likelihood_ratios():
    result = of([0.1], [0.9])
    assert (result["score_type"], result["threshold"], result["cllr"], result["act_dcf"]) == (
        "probability",
        0.5,
        None,
        None,
    )
    assert "likelihood" in result["undefined"]["cllr"]
    assert of([0.1], [0.9], score_type="log_odds")["frr"] == 1


@pytest.mark.parametrize(
    ("real", "fake", "word"),
    [
        ([1, 2, 3, 4], [-1, -2, -3, -4], "polarity"),
        ([0, 0, 1], [1, 1, 0], "coarse"),
        ([0.3] * 9 + [0.1], [0.3, 0.9], "coarse"),
    ],
)
def test_suspect_scores_warn(real, fake, word):
    with pytest.warns(UserWarning, match=word):
        of(real, fake, warn=True)


def test_one_class_gives_the_rate_that_is_defined():
    result = of([0.1, 0.2, 0.9, 0.3], [], intervals=True)
    assert (result["eer"], result["far"], result["frr"], result["recall"]) == (None, None, 0.25, 0)
    assert result["undefined"]["eer"] == "there are no fake clips"
    assert result["frr_interval"][0] < 0.25 < result["frr_interval"][1]


@pytest.mark.parametrize(
    ("predictions", "options"),
    [
        ([0.2, 0.7, 0.4], {}),
        ([0, 1, 0], {}),
        (np.array([[-3.0], [2], [-1]]), {}),
        (torch.tensor([[1.0, 0], [0, 4], [3, 2]], requires_grad=True).bfloat16(), {}),
        ([torch.tensor(-1.0), torch.tensor(2.0), torch.tensor(-0.5)], {}),
        ([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]], {}),
        ([[0.1, 0.3], [0.9, 0.8], [0.2, 0.25]], {"fake_index": 0}),
    ],
)
@pytest.mark.parametrize(
    "labels", [[False, True, True], ["Bona-Fide", " SPOOF", "fake"], torch.tensor([0, 1, 1])]
)
def test_every_form_of_input(predictions, options, labels):
    result = compute_metrics(predictions, labels, warn=False, **options)
    assert list(result) == ["EER", "Accuracy", "Precision", "Recall", "F1-Score"]
    assert list(result.values())[1:] == pytest.approx([2 / 3, 1, 0.5, 2 / 3])


@pytest.mark.parametrize(
    ("predictions", "labels", "message"),
    [
        ([0.1, 0.2, 0.3], [0, 1], "3 predictions and 2 references"),
        ([0.1, float("nan"), None], [0, 1, 1], r"predictions\[1\] is nan"),
        ([0.1, "high"], [0, 1], r"predictions\[1\] is 'high'"),
        ([[0, 1], [2]], [0, 1], r"predictions\[1\]"),
        ([[0, 1, 2]], [0], "shape"),
        ([0.1, 0.2, 0.3], ["real", "maybe", "x"], r"references\[1\] is 'maybe'"),
        ([0.1, 0.2], [0, 0.7], r"references\[1\] is 0.7"),
        ([], [], "no predictions"),
    ],
)
def test_errors_name_the_first_offender(predictions, labels, message):
    with pytest.raises(InputError, match=message):
        measure(predictions, labels)


def test_no_errors_still_gives_intervals_with_width():
    result = of(-np.arange(1.0, 51), np.arange(1.0, 51), intervals=True)
    assert all(result[f"{rate}_interval"][1] - result[f"{rate}_interval"][0] > 0.03 for rate in RATES)
    assert result["eer_interval"] == pytest.approx([0, 0.0714], abs=1e-3)  # Wilson's, for 0 of 50


def voices(speakers, labels, seed=0):
    """Scores in which most of the variance is the speaker's. A negative number is no speaker."""
    rng = np.random.default_rng(seed)
    own = np.where(speakers < 0, rng.normal(size=len(labels)), rng.normal(size=(50, 2))[speakers, labels])
    return rng.normal(2.5 * (labels - 0.5) + 0.8 * own, 0.6)


def with_intervals(scores, labels, speakers=None):
    options = {"score_type": "log_odds", "intervals": True, "resamples": 100, "warn": False}
    return measure(scores, labels, speakers=speakers, **options)


def codes(result):
    return {problem["code"]: problem["data"] for problem in result["problems"]}


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        ([-1] * 400, [-1] * 3),
        ([*range(3)] * 50, [*range(3)] * 50),
        ([*range(7)] * 50, [*range(7)] * 50),
        ([*range(20)] * 20, [-1] * 200),
    ],
)
def test_intervals_hold_the_truth_with_few_clips_or_speakers(real, fake):
    speakers, labels = np.array([*real, *fake]), np.repeat([0, 1], [len(real), len(fake)])
    results = [with_intervals(voices(speakers, labels, seed), labels, speakers) for seed in range(60)]
    for rate in ("eer", "frr"):
        low, high = np.transpose([result[f"{rate}_interval"] for result in results])
        assert np.mean((low < 0.1056) & (high > 0.1056)) > 0.86  # the normal tail beyond 1.25


@pytest.mark.parametrize("missing", ["", " ", None, float("nan"), pd.NA])
def test_a_clip_with_no_speaker_is_its_own_cluster(missing):
    labels = np.arange(360) % 2
    names = [*np.repeat(list("abcdefgh"), 20), *[missing] * 200]
    scores = np.random.default_rng(0).normal(2 * labels - 1)
    some, none = with_intervals(scores, labels, names), with_intervals(scores, labels)
    assert (some["resampled"], none["resampled"]) == ("speakers", "clips")
    assert np.ptp(some["eer_interval"]) < 1.3 * np.ptp(none["eer_interval"])
    assert with_intervals(scores, labels, [missing] * 360) == none
    assert with_intervals(scores, labels, pd.Series(names)) == some


def test_one_voice_is_resampled_by_clip_and_said_to_be_one():
    labels = np.arange(200) % 2
    scores = np.random.default_rng(0).normal(2 * labels - 1)
    result = with_intervals(scores, labels, ["june"] * 200)
    assert result["eer_interval"] == with_intervals(scores, labels)["eer_interval"]
    assert codes(result) == {"one_speaker": {"classes": ["real", "fake"]}}
    speakers = np.where(labels, 99, np.arange(200) // 20)
    compared = compare(scores, scores + labels, labels, speakers=speakers)
    assert (compared["resampled"], codes(compared)) == ("speakers", {"one_speaker": {"classes": ["fake"]}})


@pytest.mark.parametrize("fakes", [[""], ["a"] * 40 + ["b"] * 2])
def test_a_class_that_shows_no_spread_gets_no_interval(fakes):
    labels, speakers = np.repeat([0, 1], [100, len(fakes)]), [""] * 100 + fakes
    scores = np.random.default_rng(0).normal(2 * labels - 1)
    result = with_intervals(scores, labels, speakers)
    assert result["eer_interval"] is result["far_interval"] is None and result["frr_interval"]
    assert codes(result)["no_interval"] == {"classes": ["fake"]} and "eer_interval" in result["undefined"]
    change = compare(scores, scores + 9 * labels, labels, speakers=speakers)["eer"]
    assert (change["interval"], change["p_value"]) == (None, 1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_small_design_gives_intervals_around_its_figures():
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = rng.integers(1, 14)
        labels, speakers = rng.integers(2, size=size), rng.integers(-1, rng.integers(5), size=size)
        scores, other = rng.normal(size=(2, size)).round(rng.integers(2)) * rng.integers(2)
        result = with_intervals(scores, labels, speakers)
        for rate in RATES:
            if ends := result[f"{rate}_interval"]:
                assert (
                    0 <= ends[0] <= result[rate] + 1e-12
                    and result[rate] <= ends[1] + 1e-12
                    and ends[0] < ends[1]
                )
            else:
                assert {rate, f"{rate}_interval"} & result["undefined"].keys()
        changes = compare(
            scores, other, labels, score_types=("log_odds",) * 2, speakers=speakers, resamples=50
        )
        for change in (changes[rate] for rate in RATES if rate in changes):
            low, high = change["interval"] or (-1, 1)
            assert low <= change["difference"] <= high and (change["p_value"] < 0.05) == (low > 0 or high < 0)
        json.dumps([result, changes], allow_nan=False)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    assert holm([]) == []


def test_a_mean_counts_shared_clips_once():
    labels = np.arange(400) % 2
    system = System.of(np.random.default_rng(0).normal(2 * labels - 1), labels, None, "interpolated", None)
    rows = np.arange(400)
    drawn = Bootstrap([system] * 3, [""] * 800, rows=[rows, rows, rows + 400])
    alone, twice, apart = (np.ptp(drawn.estimates(each)["eer"].interval()) for each in ([0], [0, 1], [0, 2]))
    assert twice == pytest.approx(alone) and apart == pytest.approx(alone / np.sqrt(2), rel=0.12)


@pytest.mark.parametrize("clips", [300, 20_000])
def test_resampling_cells_is_resampling_clips(clips):
    rng = np.random.default_rng(1)
    labels = np.repeat([False, True], clips)
    scores = rng.normal(labels * 1.5, 1)
    ours = Bootstrap([System.of(scores, labels, None, "interpolated", None)], None).estimates()["eer"]
    draws = (rng.integers(clips, size=2 * clips) + clips * labels for _ in range(300))
    plain = [measure(scores[rows], labels, warn=False)["eer"] for rows in draws]
    assert ours.deviations.std() == pytest.approx(np.std(plain), rel=0.15)


def test_comparison_is_paired():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 1500)
    scores = rng.normal(2 * labels - 1, 1)
    same = compare(scores, scores, labels)["eer"]
    assert (same["difference"], same["p_value"]) == (0, 1)
    better = compare(scores, scores + 0.15 * labels, labels)["eer"]
    assert better["interval"][0] < better["difference"] < better["interval"][1] < 0
    assert better["p_value"] < 0.01
    assert np.ptp(better["interval"]) < np.ptp(measure(scores, labels, intervals=True)["eer_interval"])


@pytest.mark.parametrize("n_speakers", [0, 30])
def test_a_large_curve_gets_the_intervals_of_the_plain_bootstrap(monkeypatch, n_speakers):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [2500, 1500])
    speakers = rng.integers(n_speakers, size=len(labels)) if n_speakers else None
    ease = 1.5 + (rng.normal(0, 0.4, n_speakers)[speakers] if n_speakers else 0)
    scores = rng.normal(size=len(labels)) + ease * labels - 0.7
    other = scores + rng.normal(0, 0.5, len(labels))

    def widths():
        found = measure(scores, labels, intervals=True, speakers=speakers, resamples=2000, warn=False)
        ends = [value for key, value in found.items() if key.endswith("_interval")]
        return np.diff([*ends, compare(scores, other, labels, speakers=speakers)["eer"]["interval"]]).ravel()

    quick = widths()
    assert (quick == widths()).all()
    monkeypatch.setattr(bootstrap, "_MAX_CORNERS", 10**6)
    plain = widths()
    # Speakers are drawn alike both ways. Otherwise two seeds differ too, by 3 % in the mean.
    assert (quick != plain).any() and quick == pytest.approx(plain, rel=0.03 if n_speakers else 0.1)
