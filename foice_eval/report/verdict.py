"""A study's verdict in words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..results.comparing.changes import ChangedRate, fell, is_trade, rose
from ..results.records import MeanChange

_RATE_WORDS: dict[ChangedRate, str] = {"eer": "EER", "far": "fakes missed", "frr": "real clips rejected"}


@dataclass(frozen=True)
class Verdict:
    """What one method did to one base."""

    heading: str
    points: dict[str, str]  # by label

    def __str__(self) -> str:
        return "\n".join([self.heading, *(f"{label}: {text}." for label, text in self.points.items())])


def verdicts(changes: Sequence[MeanChange]) -> list[Verdict]:
    groups = defaultdict(list)
    for change in changes:
        groups[change["base"], change["training"]].append(change)
    return [
        Verdict(f"{base} after {method} fine-tuning", _points(own)) for (base, method), own in groups.items()
    ]


def _points(changes: Sequence[MeanChange]) -> dict[str, str]:
    kinds = defaultdict(list)
    for change in changes:
        kinds["traded" if is_trade(change) else change["outcome"]].append(change)
    points = {
        "Gained": _listed(kinds["gained"]),
        "Forgotten": _listed(kinds["lost separation"] + kinds["shifted threshold"]),
    }
    if kinds["traded"]:
        points["Traded one error for the other"] = _listed(kinds["traded"])
    return points | {"Within noise": _listed(kinds["within noise"])}


def _listed(changes: Sequence[MeanChange]) -> str:
    """Each generator with each outcome, in which conditions, and the figures for the first of them."""
    alike, by_details = defaultdict(list), defaultdict(list)
    for change in changes:
        alike[change["generator"], change["outcome"]].append(change)
    for (generator, _), own in alike.items():
        conditions = ", ".join(change["condition"] for change in own)
        by_details[conditions + _evidence(own[0], len(own) > 1)].append(generator)
    phrases = [f"{', '.join(generators)} ({details})" for details, generators in by_details.items()]
    return "; ".join(phrases) or "nothing"


def _evidence(change: MeanChange, name_condition: bool) -> str:
    outcome = change["outcome"]
    if outcome == "within noise":
        return ""
    rates = [rate for rate in _RATE_WORDS if rose(change[rate]) or fell(change[rate])]
    if "eer" in rates and outcome != "shifted threshold":
        rates = ["eer"]
    else:
        rates = [rate for rate in rates if rate != "eer"] or ["far", "frr"]
    figures = " and ".join(
        f"{_RATE_WORDS[rate]} {change[rate]['a']:.0%} to {change[rate]['b']:.0%}" for rate in rates
    )
    kind = "" if outcome == "gained" else f"{outcome}, "
    return f": {kind}{figures}" + (f" on {change['condition']}" if name_condition else "")
