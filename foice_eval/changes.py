"""What fine-tuning changed in each cell of a study, and the verdict in words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from .comparison import compare_clips
from .results import CELL, Row, cells

CHANGED_RATES = ("eer", "far", "frr", "recall", "balanced_accuracy")
GAINED, LOST, SHIFTED, NOISE = "gained", "lost separation", "shifted threshold", "within noise"
_TRADED = "traded"
_ERRORS = {"far", "frr"}
_RATE_WORDS = {"eer": "EER", "far": "fakes missed", "frr": "real clips rejected"}


@dataclass(frozen=True)
class Variant:
    """One detector of a study."""

    name: str
    base: str
    training: str = "base"  # or the fine-tuning method
    seed: int | None = None


def with_changes(
    rows: Sequence[Row],
    scores: pd.DataFrame,
    variants: Sequence[Variant],
    on: Sequence[str],
    seen: dict[str, list[str]],
) -> list[Row]:
    """Each row with its generator's role and, after fine-tuning, its paired change from the base."""
    by_name = {variant.name: variant for variant in variants}
    clips = dict(cells(scores))
    thresholds = {row["detector"]: row["threshold"] for row in rows}
    described = []
    for row in rows:
        detector, generator, condition = (row[key] for key in CELL)
        variant = by_name[detector]
        change = None
        if variant.training != "base":
            after = clips[detector, generator, condition][["id", "score"]]
            paired = clips[variant.base, generator, condition].merge(after, on="id", suffixes=("", "_b"))
            compared = compare_clips(
                paired,
                thresholds=(thresholds[variant.base], thresholds[detector]),
                score_types=("log_odds", "log_odds"),
                method=row["method"],
            )
            change = {rate: compared[rate] for rate in CHANGED_RATES if rate in compared}
        role = _role(generator, on, seen[variant.base], seen[detector])
        origin = {"base": variant.base, "training": variant.training, "seed": variant.seed}
        described.append({**row, **origin, "role": role, "change": change})
    return described


def _role(generator: str, on: Sequence[str], before: Sequence[str], after: Sequence[str]) -> str:
    if generator in on:
        return "target"
    # What `retain` resynthesises with is not unseen, though the base never heard it.
    return "seen" if generator.casefold() in {name.casefold() for name in (*before, *after)} else "unseen"


def summarise(rows: Sequence[Row]) -> list[Row]:
    """Each cell's change as the mean over seeds, with its outcome.

    The seeds share their test clips, so the mean of their intervals stands for the mean's, erring wide.
    """
    keys = ("base", "training", "generator", "condition", "role")
    groups = defaultdict(list)
    for row in rows:
        if row["change"] and "eer" in row["change"]:
            groups[tuple(row[key] for key in keys)].append(row["change"])
    summaries = []
    for cell, changes in groups.items():
        means = {rate: _mean([change[rate] for change in changes]) for rate in CHANGED_RATES}
        summaries.append(
            {**dict(zip(keys, cell, strict=True)), "seeds": len(changes), **means, "outcome": _outcome(means)}
        )
    return summaries


def _mean(changes: list[dict[str, Any]]) -> dict[str, Any]:
    means: dict[str, Any] = {
        key: fmean(change[key] for change in changes) for key in ("a", "b", "difference")
    }
    return means | {"interval": [fmean(change["interval"][end] for change in changes) for end in (0, 1)]}


def _moved(change: dict[str, Any]) -> tuple[set[str], set[str]]:
    """The rates that rose and those that fell, beyond noise."""
    rose = {rate for rate in CHANGED_RATES if change[rate]["interval"][0] > 0}
    fell = {rate for rate in CHANGED_RATES if change[rate]["interval"][1] < 0}
    return rose, fell


def _outcome(change: dict[str, Any]) -> str:
    rose, fell = _moved(change)
    if "eer" in rose:
        return LOST
    # The classes are as far apart as before, but the fixed threshold sits in the wrong place.
    if "balanced_accuracy" in fell or (rose & _ERRORS and "balanced_accuracy" not in rose):
        return SHIFTED
    return GAINED if "eer" in fell or "balanced_accuracy" in rose else NOISE


def verdict(summaries: Sequence[Row]) -> list[str]:
    """For each base and method: what was gained, forgotten or traded, and what is within noise."""
    groups: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for cell in summaries:
        groups[cell["base"], cell["training"]][_TRADED if _is_trade(cell) else cell["outcome"]].append(cell)
    return [
        f"{base} after {training} fine-tuning\nGained: {_listed(own[GAINED])}.\n"
        f"Forgotten: {_listed(own[LOST] + own[SHIFTED])}.\n"
        + (f"Traded one error for the other: {_listed(own[_TRADED])}.\n" if own[_TRADED] else "")
        + f"Within noise: {_listed(own[NOISE])}."
        for (base, training), own in groups.items()
    ]


def _is_trade(cell: Row) -> bool:
    """A threshold that made one error rarer, and is no worse on balance, has forgotten nothing."""
    _, fell = _moved(cell)
    return cell["outcome"] == SHIFTED and bool(fell & _ERRORS) and "balanced_accuracy" not in fell


def _listed(summaries: Sequence[Row]) -> str:
    """Each generator with each outcome, in which conditions, and the figures for the first of them."""
    alike, by_details = defaultdict(list), defaultdict(list)
    for cell in summaries:
        alike[cell["generator"], cell["outcome"]].append(cell)
    for (generator, _), own in alike.items():
        conditions = ", ".join(cell["condition"] for cell in own)
        by_details[conditions + _evidence(own[0], len(own) > 1)].append(generator)
    phrases = [f"{', '.join(generators)} ({details})" for details, generators in by_details.items()]
    return "; ".join(phrases) or "nothing"


def _evidence(cell: Row, name_condition: bool) -> str:
    outcome = cell["outcome"]
    if outcome == NOISE:
        return ""
    rose, fell = _moved(cell)
    moved = [rate for rate in _RATE_WORDS if rate in rose | fell]
    at_threshold = [rate for rate in moved if rate != "eer"] or ["far", "frr"]
    rates = ["eer"] if "eer" in moved and outcome != SHIFTED else at_threshold
    figures = " and ".join(
        f"{_RATE_WORDS[rate]} {cell[rate]['a']:.0%} to {cell[rate]['b']:.0%}" for rate in rates
    )
    kind = "" if outcome == GAINED else f"{outcome}, "
    return f": {kind}{figures}" + (f" on {cell['condition']}" if name_condition else "")
