"""A study's verdict in words. Separation and the errors at the threshold are two findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..results.comparing.effects import RECALIBRATED, Effect, effects, gains, is_earned, losses
from ..results.records import MeanChange, Study
from ..text import joined, share

_MOST_LISTED = 4  # under one label; the tables have them all
_SEPARATION, _OPERATING_POINT = "in separation", "at the threshold"


@dataclass(frozen=True)
class Verdict:
    """What one method did to one base."""

    heading: str
    points: dict[str, list[str]]  # by label
    effects: list[Effect]
    seeds: int

    def __str__(self) -> str:
        points = (f"{label}: {'; '.join(phrases)}." for label, phrases in self.points.items())
        return "\n".join([self.heading, *points])


def verdicts(cells: Sequence[MeanChange]) -> list[Verdict]:
    groups = defaultdict(list)
    for effect in effects(cells):
        groups[effect.base, effect.training].append(effect)
    seeds = {(cell["base"], cell["training"]): cell["seeds"] for cell in cells}
    methods_first = sorted(groups, key=lambda key: key[1] == RECALIBRATED)
    return [Verdict(_heading(*key), _points(groups[key]), groups[key], seeds[key]) for key in methods_first]


def _heading(base: str, training: str) -> str:
    return f"{base} after {'recalibration alone' if training == RECALIBRATED else f'{training} fine-tuning'}"


def _points(own: Sequence[Effect]) -> dict[str, list[str]]:
    """The worst loss comes first, whichever finding it belongs to."""
    clear = defaultdict(list)
    for verb, found in (("Lost", losses(own)), ("Gained", gains(own))):
        for effect in found:
            clear[f"{verb} {_finding(effect)}"].append(described(effect))
    points = {} if losses(own) else {"Lost": ["no error rose clearly"]}
    points |= {label: _shortened(phrases) for label, phrases in clear.items()}
    changed = {_finding(effect) for effect in own if effect.direction != "no clear change"}
    if unchanged := [finding for finding in (_SEPARATION, _OPERATING_POINT) if finding not in changed]:
        points["No clear change"] = [" or ".join(unchanged)]
    if not any(effect.role == "target" for effect in own):
        points["Not measured"] = ["the gain on the target, since none of its clips were tested"]
    return points


def _finding(effect: Effect) -> str:
    return _SEPARATION if effect.rate == "eer" else _OPERATING_POINT


def _shortened(phrases: list[str]) -> list[str]:
    rest = phrases[_MOST_LISTED:]
    return [*phrases[:_MOST_LISTED], f"and {len(rest)} more"] if len(rest) > 1 else phrases


def described(effect: Effect, eer: str = "EER") -> str:
    """One clear change, with its own figures and whatever else explains it."""
    subject = {
        "eer": f"{eer} on {effect.generator}",
        "far": f"{effect.generator} fakes missed",
        "frr": "real clips rejected",
    }[effect.rate]
    before, after = (share(value, effect.rate) for value in (effect.change["a"], effect.change["b"]))
    verb = "rose" if effect.direction == "worse" else "fell"
    causes = f" ({'; '.join(found)})" if (found := causes_of(effect)) else ""
    return f"{subject} in {effect.condition} audio {verb} from {before} to {after}{causes}"


def causes_of(effect: Effect) -> list[str]:
    other = "more real clips rejected" if effect.rate == "far" else "more fakes missed"
    causes = [f"at the cost of {other}"] if effect.is_traded else []
    if control := effect.recalibration:
        gives = "already gives" if control.is_enough else "gives part of that, reaching"
        cost = f", but with {other}" if control.costs_more else ""
        causes.append(f"recalibration alone {gives} {share(control.reaches)}{cost}")
    return causes


def gain_and_damage(study: Study) -> list[str]:
    """The two sentences that a study opens with."""
    everything = effects(study["cells"])
    # Recalibration is there to be compared with, and must not hide what a method did.
    found = [effect for effect in everything if effect.training != RECALIBRATED] or everything
    return [_gain(found, joined(study["on"])), _damage(found)]


def _gain(found: Sequence[Effect], targets: str) -> str:
    on_target = [effect for effect in found if effect.role == "target"]
    if not on_target:
        return f"No clip of {targets} was tested, so what training on it gains was not measured."
    if not (better := gains(on_target)):
        return f"Training on {targets} brought no clear gain on it."
    # Better separation is worth more than any gain at one threshold.
    best = next((effect for effect in better if effect.rate == "eer"), better[0])
    figures = described(best, "the equal error rate (EER)")
    if not is_earned(best):
        return f"Training on {targets} did not clearly separate it better: {_after(best, found)}{figures}."
    helped = _methods([effect for effect in better if is_earned(effect)], found)
    others = [name for name in _methods(found, found) if name not in helped]
    which = f" with {joined(helped)}, but not clearly with {joined(others, 'or')}" if others else ""
    return f"Training on {targets} helped{which}: at best, {_after(best, found)}{figures}."


def _damage(found: Sequence[Effect]) -> str:
    if not (worse := losses(found)):
        return "No error rose clearly, though a small test can miss a loss."
    unharmed = [name for name in _methods(found, found) if name not in _methods(worse, found)]
    rest = f"; after {joined(unharmed, 'or')}, no error rose clearly" if unharmed else ""
    damage = "The only clear loss" if len(worse) == 1 else f"The worst of {len(worse)} clear losses"
    return f"{damage} is that {_after(worse[0], found)}{described(worse[0])}{rest}."


def _after(effect: Effect, found: Sequence[Effect]) -> str:
    return f"after {_methods([effect], found)[0]}, "


def _methods(chosen: Sequence[Effect], found: Sequence[Effect]) -> list[str]:
    has_one_base = len({effect.base for effect in found}) == 1
    names = (each.training if has_one_base else f"{each.base}+{each.training}" for each in chosen)
    return list(dict.fromkeys(names))
