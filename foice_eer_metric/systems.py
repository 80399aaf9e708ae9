"""One detector's scores with their settings, and the rates and estimates read from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .bootstrap import Estimate, Resampler
from .cautions import Remedies, about_polarity, about_threshold, about_ties
from .curve import BAYES_THRESHOLD, REJECTED_REAL_WEIGHT, Curve, SortedScores
from .inputs import EVEN_ODDS, InputError, Labels, Scores, as_scores, as_trials
from .records import EerMethod, ScoreType

PAPER_NAMES = {
    "eer": "EER",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1-Score",
}
RATES = (*PAPER_NAMES, "far", "frr", "balanced_accuracy", "auc", "miss_rate", "min_dcf", "act_dcf")
USUAL_FALSE_ALARM_RATE = 0.01
OPERATING_RATES = (0.001, 0.01, 0.05, 0.1)
_HIGHEST_ACTUAL_DCF = 1 + REJECTED_REAL_WEIGHT


@dataclass(frozen=True)
class System:
    """One detector's scores, with the settings that its rates are read at."""

    scores: Scores
    is_fake: Labels
    ranked: SortedScores
    score_type: ScoreType
    threshold: float
    method: EerMethod
    false_alarm_rate: float

    @property
    def has_both_classes(self) -> bool:
        return bool(len(self.ranked.real) and len(self.ranked.fake))

    @property
    def cuts(self) -> list[float]:
        return [self.threshold, BAYES_THRESHOLD]

    def read(self, curve: Curve) -> dict[str, NDArray[np.float64]]:
        rates = curve.decision_rates(self.threshold)
        if self.has_both_classes:
            rates |= curve.ranking_rates(self.false_alarm_rate)
            if self.score_type == "log_odds":
                rates["act_dcf"] = curve.actual_dcf()
        return rates

    def rates(self) -> dict[str, float]:
        """Every rate that is defined, and min Cllr."""
        curve = self.ranked.curve(self.ranked.corners(self.cuts))
        rates = {name: float(value) for name, value in self.read(curve).items() if not np.isnan(value)}
        if self.has_both_classes:
            rates["min_cllr"] = curve.min_cllr()
            if self.method == "nearest":
                rates["eer"] = self.ranked.nearest_point()[0]
        return rates

    def clips_behind(self, rate: str) -> int:
        """The count that bounds a rate when resampling shows no spread, as with no errors at all."""
        n_real, n_fake = len(self.ranked.real), len(self.ranked.fake)
        counts = {
            "accuracy": n_real + n_fake,
            "precision": int((self.scores >= self.threshold).sum()),
            "frr": n_real,
            **dict.fromkeys(("recall", "far", "f1"), n_fake),
        }
        return counts.get(rate, min(n_real, n_fake))


def system_of(
    predictions: Any,
    references: Any,
    threshold: float | None,
    method: EerMethod,
    score_type: ScoreType | None,
    fake_index: int = 1,
    false_alarm_rate: float = USUAL_FALSE_ALARM_RATE,
) -> System:
    if method not in get_args(EerMethod):
        raise InputError(f"method is {method!r}; expected 'interpolated' or 'nearest'.")
    if not 0 <= false_alarm_rate <= 1:
        raise InputError(f"false_alarm_rate is {false_alarm_rate}; expected a fraction within [0, 1].")
    values, is_fake = as_trials(predictions, references)
    scores, score_type = as_scores(values, score_type, fake_index)
    if threshold is None:
        threshold = EVEN_ODDS[score_type]
    if not math.isfinite(threshold):
        raise InputError(f"threshold is {threshold}; expected a finite number.")
    ranked = SortedScores.of(scores, is_fake)
    return System(scores, is_fake, ranked, score_type, float(threshold), method, false_alarm_rate)


def estimates_of(
    systems: Sequence[System], rates: Sequence[dict[str, float]], resampler: Resampler
) -> list[dict[str, Estimate]]:
    cuts = [cut for system in systems for cut in system.cuts]
    batches = [
        [system.read(curve) for system, curve in zip(systems, curves, strict=True)]
        for curves in resampler.curves(
            [system.scores for system in systems], cuts, systems[0].false_alarm_rate
        )
    ]
    return [
        {
            name: Estimate(
                value / range_of(name),
                np.concatenate([batch[index][name] for batch in batches]) / range_of(name),
                system.clips_behind(name),
                resampler.degrees_of_freedom,
            )
            for name, value in rates[index].items()
            if name in RATES
        }
        for index, system in enumerate(systems)
    ]


def range_of(rate: str) -> float:
    return _HIGHEST_ACTUAL_DCF if rate == "act_dcf" else 1.0


def cautions_about(system: System, rates: dict[str, float], remedies: Remedies) -> list[str]:
    ranked = system.ranked
    if not system.has_both_classes:
        return [f"EER is undefined: every clip is {'fake' if len(ranked.fake) else 'real'}."]
    found = (
        about_polarity(ranked, rates["eer"], rates["auc"], remedies),
        about_threshold(ranked, system.score_type, system.threshold, remedies),
        about_ties(ranked),
    )
    return [message for message in found if message]
