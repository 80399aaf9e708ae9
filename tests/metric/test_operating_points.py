"""Min Cllr, operating points, log-probabilities and the warnings."""

import warnings

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from foice_eer_metric import InputError, ScoreWarning, compare, compute_metrics, curve, measure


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
    with pytest.warns(ScoreWarning, match="1,000"):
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


@pytest.mark.parametrize(("kind", "scale"), [("log_probability", np.log), ("percent", lambda p: 100 * p)])
def test_an_unclear_scale_gives_no_figure_that_needs_a_threshold(kind, scale):
    probabilities, labels = np.array([0.1, 0.2, 0.6, 0.4, 0.8, 0.9]), [0, 0, 0, 1, 1, 1]
    expected = measure(probabilities, labels)
    with pytest.warns(ScoreWarning, match=f"score_type='{kind}'"):
        result = measure(scale(probabilities), labels, intervals=True)
    unknown = {"threshold", "accuracy", "precision", "recall", "f1", "far", "frr", "balanced_accuracy"}
    assert set(result["undefined"]) == unknown | {"cllr", "act_dcf"}
    assert all(result[name] is None for name in result["undefined"]) and result["far_interval"] is None
    assert result["eer"] == expected["eer"] and result["eer_interval"]
    assert "far" not in compare(scale(probabilities), probabilities, labels)
    for options in ({"score_type": kind}, {"threshold": scale(0.5)}):
        named = measure(scale(probabilities), labels, **options)
        assert (named["f1"], named["cllr"]) == (expected["f1"], None)


def test_two_columns_of_percentages_are_not_logits():
    result = measure([[90, 10], [30, 70]], [0, 1])
    assert (result["score_type"], result["accuracy"], result["cllr"]) == ("percent", 1, None)
    with pytest.raises(InputError, match=r"predictions\[1\]"):
        measure([10, 101], [0, 1], score_type="percent")


@pytest.mark.parametrize(("scores", "called"), [([-3, -1], "real"), ([0, 0.9], "fake")])
def test_scores_on_one_side_of_the_threshold(scores, called):
    with pytest.warns(ScoreWarning):
        result = measure(scores, [0, 1], score_type="log_odds")
    assert result["problems"][0] == {"code": "one_sided", "data": {"called": called}}


def test_polarity_is_questioned_only_beyond_chance():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 15)

    def is_questioned(shift):
        found = measure(rng.normal(shift * (labels - 0.5)), labels, score_type="log_odds", warn=False)
        return found["problems"][0]["code"] == "worse_than_chance"

    assert sum(is_questioned(0) for _ in range(200)) <= 10
    assert all(is_questioned(-3) for _ in range(20))


def test_scores_that_are_worse_than_chance_are_never_inverted():
    labels = np.repeat([0, 1], 50)
    scores = np.random.default_rng(0).normal(1.5 - 3 * labels)
    right = measure(-scores, labels)["eer"]
    with pytest.warns(ScoreWarning, match="polarity"):
        result = measure(scores, labels)
    expected = {"eer": 1 - right, "inverted_eer": right, "beyond_doubt": True}
    assert result["problems"][0]["data"] == pytest.approx(expected) and result["eer"] == pytest.approx(
        1 - right
    )
    untrained = compute_metrics((scores[:, None] + 20, labels), warn=False)  # as a Trainer passes them
    assert untrained["EER"] == result["eer"] and untrained["Accuracy"] == 0.5
