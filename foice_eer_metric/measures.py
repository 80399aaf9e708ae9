"""The figures for one detector, and the paired differences between two."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, cast

from .bootstrap import Bootstrap
from .cautions import ScoreWarning, advise, describe, find_problems
from .inputs import as_predictions, as_scores
from .intervals import paired_difference
from .records import Comparison, EerMethod, Metrics, Scale
from .systems import OPERATING_RATES, PAPER_NAMES, RATES, USUAL_FALSE_ALARM_RATE, System, range_of

_LIKELIHOOD_COSTS = ("cllr", "act_dcf")


def measure(
    predictions: Any,
    references: Any,
    *,
    threshold: float | None = None,
    method: EerMethod = "interpolated",
    score_type: Scale | None = None,
    fake_index: int = 1,
    false_alarm_rate: float = USUAL_FALSE_ALARM_RATE,
    intervals: bool = False,
    speakers: Any = None,
    resamples: int = 1000,
    seed: int = 0,
    warn: bool = True,
) -> Metrics:
    """EER, the rates at a threshold, and ASVspoof 5's costs.

    Args:
        predictions: Scores of fake, (N, 2) logits, or 0/1 decisions.
        references: 0/1 (1 is fake), booleans, or words such as real, bonafide, fake and spoof.
        threshold: A score at or above it is called fake. By default even odds: 0.5, ln 0.5, 0 or 50.
        method: Where the ROC line crosses FAR = FRR, or ASVspoof's nearest point.
        score_type: "probability", "log_probability", "log_odds" or "percent". By default, scores within
            [0, 1] are probabilities and scores of both signs are log-odds. Any others are "unknown", and
            the figures that need a threshold are None unless you give one.
        fake_index: The fake column of (N, 2) logits.
        false_alarm_rate: The share of real clips called fake at which `miss_rate` is read.
        intervals: Whether to add 95% bootstrap intervals.
        speakers: One for each clip, so that the intervals allow for new speakers. An empty or missing name
            means that the speaker is unknown.
        resamples: How many bootstrap draws to make.
        seed: The seed of those draws.
        warn: Whether to raise the result's `warnings` as `ScoreWarning` too, with advice.

    Returns:
        The figures. An undefined one is None, with its reason under `undefined`.

    Raises:
        InputError: A score is not finite, a label is unknown, or the lengths differ.

    Example:
        >>> measure([0.1, 0.6, 0.4, 0.9], ["real", "real", "fake", "fake"], warn=False)["eer"]
        0.5
    """
    system = System.of(predictions, references, threshold, method, score_type, fake_index, false_alarm_rate)
    rates, ranked, problems = system.rates, system.ranked, find_problems(system)
    result: dict[str, Any] = {name: rates.get(name) for name in RATES}
    result["cllr"] = ranked.cllr() if "act_dcf" in rates else None
    result["min_cllr"] = rates.get("min_cllr")
    result["eer_threshold"] = ranked.nearest_point()[1] if system.has_both_classes else None
    result["threshold"] = system.threshold
    undefined = {name: _why_undefined(name, system) for name, value in result.items() if value is None}
    asked = sorted({*OPERATING_RATES, false_alarm_rate}) if system.has_both_classes else []
    result |= {
        "operating_points": list(map(ranked.operating_point, asked)),
        "score_type": system.score_type,
        "method": method,
        "false_alarm_rate": false_alarm_rate,
        "n_real": len(ranked.real),
        "n_fake": len(ranked.fake),
    }
    if intervals:
        bootstrap = Bootstrap([system], speakers, resamples, seed)
        estimates = bootstrap.estimates()
        for name in RATES:
            ends = estimates[name].interval() if name in estimates else None
            result[f"{name}_interval"] = ends and [end * range_of(name) for end in ends]
            if name in estimates and not ends:
                undefined[f"{name}_interval"] = "a class has only one clip, or is nearly all of one speaker"
        result["resampled"] = bootstrap.unit
        problems += bootstrap.problems()
    for problem in problems if warn else ():
        if problem.code != "few_real_clips" or false_alarm_rate != USUAL_FALSE_ALARM_RATE:
            warnings.warn(advise(problem), ScoreWarning, stacklevel=2)
    result |= {"undefined": undefined, "problems": list(map(asdict, problems))}
    return cast(Metrics, result | {"warnings": list(map(describe, problems))})


def _why_undefined(figure: str, system: System) -> str:
    if not system.has_both_classes and (system.threshold is not None or figure != "threshold"):
        return f"there are no {'fake' if len(system.ranked.real) else 'real'} clips"
    if figure in _LIKELIHOOD_COSTS and system.score_type != "unknown":
        return "probabilities are not log-likelihood ratios"
    return "the scale of the scores is unclear"


def compare(
    a: Any,
    b: Any,
    references: Any,
    *,
    thresholds: tuple[float | None, float | None] = (None, None),
    method: EerMethod = "interpolated",
    score_types: tuple[Scale | None, Scale | None] = (None, None),
    speakers: Any = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Test whether two detectors differ on the same clips.

    Args:
        a: The first detector's scores, in any form that `measure` takes.
        b: The second detector's, in the same order.
        references: The labels.
        thresholds: One for each detector.
        method: How the EER is read off the curve.
        score_types: One for each detector.
        speakers: One for each clip, as in `measure`.
        resamples: How many bootstrap draws to make.
        seed: The seed of those draws.

    Returns:
        For each rate, both values and b minus a, with its paired 95% interval and p-value.

    Raises:
        InputError: As `measure` does.

    Example:
        >>> compare([0.1, 0.6, 0.4, 0.9], [0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1])["eer"]["difference"]
        -0.5
    """
    systems = [
        System.of(scores, references, threshold, method, score_type)
        for scores, threshold, score_type in zip((a, b), thresholds, score_types, strict=True)
    ]
    bootstrap = Bootstrap(systems, speakers, resamples, seed)
    first, second = bootstrap.estimates([0]), bootstrap.estimates([1])
    shared = [name for name in first if name in second and name not in _LIKELIHOOD_COSTS]
    differences = {name: paired_difference(first[name], second[name]) for name in shared}
    problems = list(map(asdict, bootstrap.problems()))
    return cast(Comparison, {**differences, "resampled": bootstrap.unit, "problems": problems})


def compute_metrics(
    predictions: Any,
    labels: Any = None,
    *,
    threshold: float | None = None,
    method: EerMethod = "interpolated",
    score_type: Scale | None = None,
    fake_index: int = 1,
    false_alarm_rate: float = USUAL_FALSE_ALARM_RATE,
    intervals: bool = False,
    speakers: Any = None,
    resamples: int = 1000,
    seed: int = 0,
    warn: bool = True,
) -> dict[str, float | None]:
    """The paper's five scores under the paper's names. Also serves as a `Trainer`'s `compute_metrics`.

    Args:
        predictions: Scores as `measure` takes them, or a `Trainer`'s `EvalPrediction`.
        labels: The references, unless `predictions` holds them.
        threshold: As in `measure`.
        method: As in `measure`.
        score_type: As in `measure`.
        fake_index: As in `measure`.
        false_alarm_rate: Taken so that one set of options serves `measure` too. It changes no score here.
        intervals: Likewise.
        speakers: Likewise.
        resamples: Likewise.
        seed: Likewise.
        warn: Whether each caution about the scores raises a `ScoreWarning`.

    Returns:
        "EER", "Accuracy", "Precision", "Recall" and "F1-Score", as fractions.

    Raises:
        InputError: As `measure` does.

    Example:
        >>> compute_metrics([-2.0, -1.0, 1.0, 3.0], [0, 0, 1, 1], warn=False)["F1-Score"]
        1.0
    """
    if labels is None:
        predictions, labels, *_ = predictions
        # A model that returns hidden states too gives a tuple, with the logits first.
        predictions = predictions[0] if isinstance(predictions, tuple) else predictions
        # A model's outputs are logits or probabilities, even while all of them have one sign.
        is_probability = as_scores(as_predictions(predictions))[1] == "probability"
        score_type = score_type or ("probability" if is_probability else "log_odds")
    result: Mapping[str, Any] = measure(
        predictions,
        labels,
        threshold=threshold,
        method=method,
        score_type=score_type,
        fake_index=fake_index,
        warn=warn,
    )
    return {name: result[key] for key, name in PAPER_NAMES.items()}
