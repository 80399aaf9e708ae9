"""Min Cllr, operating points, log-probabilities and the warnings."""

import warnings

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from foice_eer_metric import InputError, ScoreWarning, curve, measure
from foice_eer_metric.cautions import Remedies


def trials(seed, clips=None):
    rng = np.random.default_rng(seed)
    labels = np.append([0, 1], rng.integers(0, 2, clips or rng.integers(1, 400)))
    return np.round(rng.normal(labels * rng.uniform(-1, 3), 1), rng.integers(0, 4)), labels


@pytest.mark.parametrize("steps", [2, 7, 65_536])
@pytest.mark.parametrize("seed", range(8))
def test_min_cllr_agrees_with_scikit_learn(seed, steps, monkeypatch):
    monkeypatch.setattr(curve, "_STEPS_AT_ONCE", steps)
    scores, labels = trials(seed)
    weights = 1 / np.bincount(labels)[labels]
    calibrated = IsotonicRegression().fit(scores, labels, weights).predict(scores)
    result = measure(scores, labels, score_type="log_odds", warn=False)
    expected = log_loss(labels, calibrated, sample_weight=weights) / np.log(2)
    assert result["min_cllr"] == pytest.approx(expected)
    assert result["min_cllr"] <= result["cllr"]


def test_min_cllr_at_its_ends():
    assert measure([0.1, 0.9], [0, 1])["min_cllr"] == 0
    assert measure([0.9, 0.1], [0, 1])["min_cllr"] == pytest.approx(1)
    one_class = measure([0.1, 0.9], [0, 0], warn=False)
    assert (one_class["undefined"]["min_cllr"], one_class["operating_points"]) == (
        "there are no fake clips",
        [],
    )


@pytest.mark.parametrize("asked", [0, 0.05, 0.29, 1])
@pytest.mark.parametrize("seed", range(8))
def test_each_threshold_gives_its_operating_point(seed, asked):
    scores, labels = trials(seed)
    result = measure(scores, labels, false_alarm_rate=asked, warn=False)
    points = {point["false_alarm_rate"]: point for point in result["operating_points"]}
    assert list(points) == sorted({0.001, 0.01, 0.05, 0.1, asked})
    assert points[asked]["miss_rate"] == result["miss_rate"]
    rejected, caught, _ = roc_curve(labels, scores, drop_intermediate=False)
    for rate, point in points.items():
        called = scores >= point["threshold"]
        assert called[labels == 0].mean() <= rate
        assert (~called[labels == 1]).mean() == point["miss_rate"]
        assert point["miss_rate"] == pytest.approx(1 - caught[rejected <= rate].max())


def test_a_threshold_from_real_clips_alone():
    real = np.arange(100.0)[::-1]
    assert [curve.threshold_at(real, rate) for rate in (0.01, 0.29, 1)] == [98.5, 70.5, 0]
    assert 99 < curve.threshold_at(real, 0.001) < 99.001


@pytest.mark.parametrize(("n_real", "resolved"), [(99, [0.05, 0.1]), (100, [0.01, 0.05, 0.1])])
def test_too_few_real_clips(n_real, resolved):
    scores, labels = [*-np.arange(1.0, n_real + 1), 1, 2], [0] * n_real + [1, 1]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = measure(scores, labels)
    assert [
        point["false_alarm_rate"] for point in result["operating_points"] if point["resolved"]
    ] == resolved
    assert any("too few real clips" in warning for warning in result["warnings"]) == (0.01 not in resolved)
    with pytest.warns(ScoreWarning, match="0.1 %, which takes at least 1,000"):
        measure(scores, labels, false_alarm_rate=0.001)


def test_log_probabilities_give_what_probabilities_give():
    scores, labels = trials(1)
    logits = np.column_stack([np.zeros(len(scores)), scores + 0.01])
    logs, names = log_softmax(logits, axis=1), ("eer", "far", "frr", "auc", "min_cllr", "cllr")
    expected = measure(softmax(logits, axis=1), labels, warn=False)
    for predictions, fake_index in ((logs[:, 1], 1), (logs, 1), (logs[:, ::-1], 0)):
        result = measure(predictions, labels, score_type="log_probability", fake_index=fake_index, warn=False)
        assert [result[name] for name in names] == [expected[name] for name in names]
        assert result["threshold"] == np.log(0.5)
    assert measure([[-30, 0], [-40, 0]], [0, 1], score_type="log_probability", warn=False)["eer"] == 0
    with pytest.raises(InputError, match="at most 0"):
        measure([-1, 0.2], [0, 1], score_type="log_probability")


@pytest.mark.parametrize(
    ("scores", "options", "advice"),
    [
        ([-3, 0], {}, "of real.*score_type='log_probability'"),
        ([0.1, 0.9], {"score_type": "log_odds"}, "of fake.*score_type='probability'"),
        ([20, 80], {}, "of fake.*pass a threshold"),
        ([20, 80], {"remedies": Remedies(threshold="pass --threshold")}, "pass --threshold"),
    ],
)
def test_scores_on_one_side_of_the_threshold(scores, options, advice):
    with pytest.warns(ScoreWarning, match=f"one side of the threshold.*{advice}"):
        measure(scores, [0, 1], **options)


def test_polarity_is_questioned_only_beyond_chance():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 15)

    def warned(shift):
        found = measure(rng.normal(shift * (labels - 0.5)), labels, warn=False)["warnings"]
        return "polarity" in found[0]

    assert sum(warned(0) for _ in range(200)) <= 10
    assert all(warned(-3) for _ in range(20))
