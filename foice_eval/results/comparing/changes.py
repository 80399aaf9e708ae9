"""What fine-tuning changed, for each generator and condition of a study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, cast, get_args

import pandas as pd

from foice_eer_metric import Comparison, Difference

from ..records import MeanChange, MeanDifference, Outcome, ResultRow, Role
from ..rows import RowKey, clips_by_row, paired
from .pairs import compare_clips

ChangedRate = Literal["eer", "far", "frr", "recall", "balanced_accuracy"]
CHANGED_RATES: tuple[ChangedRate, ...] = get_args(ChangedRate)


@dataclass(frozen=True)
class Variant:
    """One detector of a study."""

    name: str
    base: str
    training: str = "base"  # or the fine-tuning method
    seed: int | None = None


def with_changes(
    rows: Sequence[ResultRow],
    scores: pd.DataFrame,
    variants: Sequence[Variant],
    on: Sequence[str],
    seen: Mapping[str, list[str]],
) -> list[ResultRow]:
    """Each row with its generator's role and, after fine-tuning, its paired change from the base."""
    by_name = {variant.name: variant for variant in variants}
    clips = dict(clips_by_row(scores))
    thresholds = {row["detector"]: row["threshold"] for row in rows}
    described: list[ResultRow] = []
    for row in rows:
        key = RowKey(row["detector"], row["generator"], row["condition"], row["dataset"])
        variant = by_name[key.detector]
        change = None
        before = clips.get(key._replace(detector=variant.base))  # None if the base failed
        if variant.training != "base" and before is not None:
            both = paired(before, clips[key])
            compared = compare_clips(both, (thresholds[variant.base], row["threshold"]), row["method"])
            change = cast(Comparison, {rate: compared[rate] for rate in CHANGED_RATES if rate in compared})
        described.append(
            {
                **row,
                "base": variant.base,
                "training": variant.training,
                "seed": variant.seed,
                "role": _role(key.generator, on, seen.get(variant.base, []), seen[key.detector]),
                "change": change,
            }
        )
    return described


def _role(generator: str, on: Sequence[str], before: Sequence[str], after: Sequence[str]) -> Role:
    if generator in on:
        return "target"
    # What `retain` resynthesises with is not unseen, though the base never trained on it.
    return "seen" if generator.casefold() in {name.casefold() for name in (*before, *after)} else "unseen"


def mean_changes(rows: Sequence[ResultRow]) -> list[MeanChange]:
    """Each change as the mean over seeds, with its outcome.

    The seeds share their test clips, so the mean of their intervals stands for the mean's, erring wide.
    """
    groups = defaultdict(list)
    for row in rows:
        if row["change"] and "eer" in row["change"]:
            groups[row["base"], row["training"], row["generator"], row["condition"], row["role"]].append(
                row["change"]
            )
    means = []
    for (base, training, generator, condition, role), changes in groups.items():
        rates = {rate: _mean([change[rate] for change in changes]) for rate in CHANGED_RATES}
        mean = MeanChange(
            base=base,
            training=training,
            generator=generator,
            condition=condition,
            role=role,
            seeds=len(changes),
            eer=rates["eer"],
            far=rates["far"],
            frr=rates["frr"],
            recall=rates["recall"],
            balanced_accuracy=rates["balanced_accuracy"],
            outcome=_outcome(rates),
        )
        means.append(mean)
    return means


def _mean(differences: list[Difference]) -> MeanDifference:
    return {
        "a": fmean(each["a"] for each in differences),
        "b": fmean(each["b"] for each in differences),
        "difference": fmean(each["difference"] for each in differences),
        "interval": [fmean(each["interval"][end] for each in differences) for end in (0, 1)],
    }


def rose(rate: MeanDifference) -> bool:
    return rate["interval"][0] > 0


def fell(rate: MeanDifference) -> bool:
    return rate["interval"][1] < 0


def _outcome(rates: Mapping[ChangedRate, MeanDifference]) -> Outcome:
    if rose(rates["eer"]):
        return "lost separation"
    balance, an_error_rose = rates["balanced_accuracy"], rose(rates["far"]) or rose(rates["frr"])
    # The classes are as far apart as before, but the fixed threshold sits in the wrong place.
    if fell(balance) or (an_error_rose and not rose(balance)):
        return "shifted threshold"
    return "gained" if fell(rates["eer"]) or rose(balance) else "within noise"


def is_trade(change: MeanChange) -> bool:
    """A threshold that made one error rarer, and is no worse on balance, has forgotten nothing."""
    an_error_fell = fell(change["far"]) or fell(change["frr"])
    return (
        change["outcome"] == "shifted threshold" and an_error_fell and not fell(change["balanced_accuracy"])
    )
