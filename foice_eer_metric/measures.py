"""The figures for one detector, and the paired differences between two."""

import warnings
from collections.abc import Mapping
from typing import Any, cast

from .bootstrap import Resampler, paired_difference
from .cautions import Remedies, ScoreWarning, about_real_clips
from .records import Comparison, EerMethod, Metrics, ScoreType
from .systems import (
    OPERATING_RATES,
    PAPER_NAMES,
    RATES,
    USUAL_FALSE_ALARM_RATE,
    cautions_about,
    estimates_of,
    range_of,
    system_of,
)


def measure(
    predictions: Any,
    references: Any,
    *,
    threshold: float | None = None,
    method: EerMethod = "interpolated",
    score_type: ScoreType | None = None,
    fake_index: int = 1,
    false_alarm_rate: float = USUAL_FALSE_ALARM_RATE,
    intervals: bool = False,
    speakers: Any = None,
    resamples: int = 1000,
    seed: int = 0,
    warn: bool = True,
    remedies: Remedies | None = None,
) -> Metrics:
    """EER, the rates at a threshold, and ASVspoof 5's costs.

    Args:
        predictions: Probabilities, log-probabilities or log-odds of fake, (N, 2) logits, or 0/1 decisions.
        references: 0/1 (1 is fake), booleans, or words such as real, bonafide, fake and spoof.
        threshold: A score at or above it is called fake. By default even odds: 0.5, ln 0.5 or 0.
        method: Where the ROC line crosses FAR = FRR, or ASVspoof's nearest point.
        score_type: By default, probabilities if all lie within [0, 1], and otherwise log-odds.
        fake_index: The fake column of (N, 2) logits.
        false_alarm_rate: The share of real clips rejected at which `miss_rate` is read.
        intervals: Whether to add 95 % bootstrap intervals.
        speakers: One for each clip. They are resampled in place of clips if each class has 8 or more.
        resamples: How many bootstrap draws to make.
        seed: Of the draws.
        warn: Whether to raise each of the result's `warnings` as a `ScoreWarning` too. Too few real
            clips for the default `false_alarm_rate` are only listed, since that rate was not asked for.
        remedies: The warnings' advice, for a program whose users set flags or controls, not keywords.

    Returns:
        The figures. An undefined one is None, with its reason under `undefined`.

    Raises:
        InputError: A score is not finite, a label is unknown, or the lengths differ.

    Example:
        >>> measure([0.1, 0.6, 0.4, 0.9], ["real", "real", "fake", "fake"], warn=False)["eer"]
        0.5
    """
    system = system_of(predictions, references, threshold, method, score_type, fake_index, false_alarm_rate)
    rates, ranked = system.rates(), system.ranked
    result: dict[str, Any] = {name: rates.get(name) for name in RATES}
    result["cllr"] = ranked.cllr() if "act_dcf" in rates else None
    result["min_cllr"] = rates.get("min_cllr")
    result["eer_threshold"] = ranked.nearest_point()[1] if system.has_both_classes else None
    reason = (
        "probabilities are not log-likelihood ratios"
        if system.has_both_classes
        else f"there are no {'fake' if len(ranked.real) else 'real'} clips"
    )
    cautions = cautions_about(system, rates, remedies or Remedies())
    points, shortage = [], []
    if system.has_both_classes:
        points = [ranked.operating_point(rate) for rate in sorted({*OPERATING_RATES, false_alarm_rate})]
        shortage = [message] if (message := about_real_clips(len(ranked.real), false_alarm_rate)) else []
    result |= {
        "operating_points": points,
        "threshold": system.threshold,
        "score_type": system.score_type,
        "method": method,
        "false_alarm_rate": false_alarm_rate,
        "n_real": len(ranked.real),
        "n_fake": len(ranked.fake),
        "undefined": {name: reason for name, value in result.items() if value is None},
        "warnings": cautions + shortage,
    }
    if intervals:
        resampler = Resampler.of(system.is_fake, speakers, resamples, seed)
        (estimates,) = estimates_of([system], [rates], resampler)
        for name in RATES:
            ends = estimates[name].interval() if name in estimates else None
            result[f"{name}_interval"] = ends and [end * range_of(name) for end in ends]
        result["resampled"] = resampler.unit
    if warn:
        for message in cautions if false_alarm_rate == USUAL_FALSE_ALARM_RATE else result["warnings"]:
            warnings.warn(message, ScoreWarning, stacklevel=2)
    return cast(Metrics, result)


def compare(
    a: Any,
    b: Any,
    references: Any,
    *,
    thresholds: tuple[float | None, float | None] = (None, None),
    method: EerMethod = "interpolated",
    score_types: tuple[ScoreType | None, ScoreType | None] = (None, None),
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
        seed: Of the draws.

    Returns:
        For each rate, both values and b minus a, with its paired 95 % interval and p-value.

    Raises:
        InputError: As `measure` does.

    Example:
        >>> compare([0.1, 0.6, 0.4, 0.9], [0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1])["eer"]["difference"]
        -0.5
    """
    systems = [
        system_of(scores, references, threshold, method, score_type)
        for scores, threshold, score_type in zip((a, b), thresholds, score_types, strict=True)
    ]
    resampler = Resampler.of(systems[0].is_fake, speakers, resamples, seed)
    first, second = estimates_of(systems, [system.rates() for system in systems], resampler)
    shared = [name for name in RATES if name in first and name != "act_dcf"]
    differences = {name: paired_difference(first[name], second[name]) for name in shared}
    return cast(Comparison, {**differences, "resampled": resampler.unit})


def compute_metrics(
    predictions: Any,
    labels: Any = None,
    *,
    threshold: float | None = None,
    method: EerMethod = "interpolated",
    score_type: ScoreType | None = None,
    fake_index: int = 1,
    false_alarm_rate: float = 0.01,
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
