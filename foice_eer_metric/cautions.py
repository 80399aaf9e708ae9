"""Warnings about scores that look wrong, with each remedy in the caller's own words."""

import math
from dataclasses import dataclass

from .curve import SortedScores, real_clips_needed
from .records import ScoreType

# A Mann-Whitney z that one in forty detectors at chance passes.
_BEYOND_CHANCE = 1.96


class ScoreWarning(UserWarning):
    """The figures are right for these scores, but the scores look wrong."""


@dataclass(frozen=True)
class Remedies:
    """The last sentence of each warning, which says what to do. By default it names `measure`'s keywords."""

    polarity: str = "A higher score must mean fake: turn the scores round, or for two columns set fake_index."
    log_probability: str = "If they are log-probabilities, pass score_type='log_probability'."
    probability: str = "If they are probabilities, pass score_type='probability'."
    threshold: str = "If they are on another scale, pass a threshold that suits them."


def about_polarity(scores: SortedScores, eer: float, auc: float, remedies: Remedies) -> str | None:
    n_real, n_fake = len(scores.real), len(scores.fake)
    spread_at_chance = math.sqrt((n_real + n_fake + 1) / (12 * n_real * n_fake))
    # On very many clips even a slight lean is beyond chance, but turning the scores round would not mend it.
    if eer <= 0.5 or auc >= min(0.45, 0.5 - _BEYOND_CHANCE * spread_at_chance):
        return None
    return f"Real clips look more fake than the fakes, beyond chance: check the polarity. {remedies.polarity}"


def about_threshold(
    scores: SortedScores, score_type: ScoreType, threshold: float, remedies: Remedies
) -> str | None:
    lowest, highest = min(scores.real[0], scores.fake[0]), max(scores.real[-1], scores.fake[-1])
    # Log-probabilities that have saturated reach 0, and no further.
    if lowest < threshold < highest:
        return None
    advice = remedies.threshold
    if score_type == "log_odds" and threshold == 0:
        if lowest >= 0 and highest <= 1:
            advice = remedies.probability
        elif highest <= 0:
            advice = remedies.log_probability
    side = "real" if lowest < threshold else "fake"
    return f"Every score is on one side of the threshold, that of {side} clips. {advice}"


def about_ties(scores: SortedScores) -> str | None:
    if not scores.is_coarse():
        return None
    return "The scores are hard decisions or heavily tied, so the curve and its EER are coarse."


def about_real_clips(n_real: int, false_alarm_rate: float) -> str | None:
    needed = real_clips_needed(false_alarm_rate)
    if n_real >= needed:
        return None
    return (
        f"There are too few real clips to resolve a false-alarm rate of {100 * false_alarm_rate:g} %, "
        f"which takes at least {needed:,}."
    )
