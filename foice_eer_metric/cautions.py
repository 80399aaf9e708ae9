"""What limits a detector's figures: found as codes, and put into words for callers in Python."""

import math
from dataclasses import replace
from typing import Any

from .curve import SortedScores, real_clips_needed
from .problems import Problem, option
from .systems import System

# Mann-Whitney z: one in forty detectors at chance passes the first, and one in a thousand the second.
_BEYOND_CHANCE, _BEYOND_DOUBT = 1.96, 3.09


class ScoreWarning(UserWarning):
    """The figures are right for these scores, but the scores look wrong."""


def find_problems(system: System) -> list[Problem]:
    ranked = system.ranked
    lowest, highest = system.scores.min(), system.scores.max()
    found = []
    if system.threshold is None:
        like = "log_probability" if highest <= 0 else "percent" if lowest >= 0 and highest <= 100 else None
        found.append(Problem("unknown_scale", {"looks_like": like}))
    if not system.has_both_classes:
        return [Problem("one_class", {"present": "fake" if len(ranked.fake) else "real"}), *found]
    if inverted := _worse_than_chance(system):
        found.insert(0, inverted)
    if system.threshold is not None and not lowest < system.threshold <= highest:
        found.append(Problem("one_sided", {"called": "real" if lowest < system.threshold else "fake"}))
    if ranked.is_coarse():
        found.append(Problem("coarse_scores"))
    if len(ranked.real) < (needed := real_clips_needed(system.false_alarm_rate)):
        found.append(Problem("few_real_clips", {"rate": system.false_alarm_rate, "needed": needed}))
    return found


def _worse_than_chance(system: System) -> Problem | None:
    real, fake, rates = system.ranked.real, system.ranked.fake, system.rates
    z = (0.5 - rates["auc"]) / math.sqrt((len(real) + len(fake) + 1) / (12 * len(real) * len(fake)))
    # On very many clips even a slight lean is beyond chance, but inverting the scores would not fix it.
    if rates["eer"] <= 0.5 or rates["auc"] >= 0.45 or z <= _BEYOND_CHANCE:
        return None
    inverted = replace(system, ranked=SortedScores(-real[::-1], -fake[::-1])).rates["eer"]
    data = {"eer": rates["eer"], "inverted_eer": inverted, "beyond_doubt": z > _BEYOND_DOUBT}
    return Problem("worse_than_chance", data)


def describe(problem: Problem) -> str:
    """One of the metric's problems as a statement. It holds no advice, so it may be stored."""
    data: Any = problem.data
    match problem.code:
        case "one_class":
            return f"EER is undefined: every clip is {data['present']}."
        case "unknown_scale":
            return "The scale of the scores is unclear, so figures that need a threshold are undefined."
        case "worse_than_chance":
            return "Real clips score as more fake than the fakes do, which is worse than chance."
        case "one_sided":
            return f"Every clip was called {data['called']}: all scores are on one side of the threshold."
        case "coarse_scores":
            return "The scores are hard decisions or heavily tied, so the curve and its EER are coarse."
        case "few_real_clips":
            return (
                f"There are too few real clips to resolve a false-alarm rate of {100 * data['rate']:g}%, "
                f"which takes at least {data['needed']:,}."
            )
        case "one_speaker":
            clips = "Each class has" if len(data["classes"]) > 1 else f"The {data['classes'][0]} clips have"
            return f"{clips} only one named speaker, so the intervals hold for that voice alone."
        case "no_interval":
            return (
                f"Figures that depend on the {' or '.join(data['classes'])} clips have no interval: "
                "there is only one such clip, or nearly all are of one speaker."
            )
    raise KeyError(problem.code)


def advise(problem: Problem) -> str:
    """The statement, with what to do about it."""
    advice = ""
    if problem.code == "unknown_scale":
        like = problem.data["looks_like"] or "log_odds"
        advice = f"Name it, as in {option('score_type', like)}, or pass {option('threshold')}."
    elif problem.code == "worse_than_chance":
        advice = f"Check the polarity: a higher score, or the column {option('fake_index')}, must mean fake."
    elif problem.code == "one_sided":
        advice = f"Check {option('score_type')}, or pass a {option('threshold')} that suits the detector."
    return f"{describe(problem)} {advice}".strip()
