"""What fine-tuning changed, for each generator and condition of a study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, cast, get_args

import pandas as pd

from foice_eer_metric import Comparison, Difference
from foice_eer_metric.records import EerMethod

from ..records import MeanChange, MeanDifference, Outcome, ResultRow, Role
from ..rows import RowKey, clips_by_row, paired
from .effects import OTHER_ERROR, RECALIBRATED, direction, fell, rose
from .pairs import compare_clips

ChangedRate = Literal["eer", "far", "frr", "recall", "balanced_accuracy"]
CHANGED_RATES: tuple[ChangedRate, ...] = get_args(ChangedRate)


@dataclass(frozen=True)
class Variant:
    """One detector of a study."""

    name: str
    base: str
    training: str = "base"  # or RECALIBRATED, or the fine-tuning method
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
    recalibrated = {variant.base: variant.name for variant in variants if variant.training == RECALIBRATED}

    def change_from(before: str | None, key: RowKey, method: EerMethod) -> Comparison | None:
        if before is None or before == key.detector or key._replace(detector=before) not in clips:
            return None  # the last is a detector that failed
        both = paired(clips[key._replace(detector=before)], clips[key])
        compared = compare_clips(both, (thresholds[before], thresholds[key.detector]), method)
        return cast(Comparison, {rate: compared[rate] for rate in CHANGED_RATES if rate in compared})

    described = []
    for row in rows:
        key = RowKey(row["detector"], row["generator"], row["condition"], row["dataset"])
        variant = by_name[key.detector]
        own: ResultRow = {
            **row,
            "base": variant.base,
            "training": variant.training,
            "seed": variant.seed,
            "role": _role(key.generator, on, seen.get(variant.base, []), seen[key.detector]),
            "change": change_from(variant.base, key, row["method"]),
        }
        if own["change"] and (beyond := change_from(recalibrated.get(variant.base), key, row["method"])):
            own["change_from_recalibrated"] = beyond
        described.append(own)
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
            groups[row["base"], row["training"], row["generator"], row["condition"], row["role"]].append(row)
    means = []
    for (base, training, generator, condition, role), seeds in groups.items():
        changes = [change for row in seeds if (change := row["change"])]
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
            separation=direction(rates["eer"]),
            operating_point=direction(rates["far"], rates["frr"]),
        )
        if beyond := [change for row in seeds if (change := row.get("change_from_recalibrated"))]:
            mean["from_recalibrated"] = {rate: _mean([each[rate] for each in beyond]) for rate in OTHER_ERROR}
        means.append(mean)
    return means


def _mean(differences: list[Difference]) -> MeanDifference:
    return {
        "a": fmean(each["a"] for each in differences),
        "b": fmean(each["b"] for each in differences),
        "difference": fmean(each["difference"] for each in differences),
        "interval": [fmean(each["interval"][end] for each in differences) for end in (0, 1)],
    }


def _outcome(rates: Mapping[ChangedRate, MeanDifference]) -> Outcome:
    """One word for both findings, which released programs read."""
    if rose(rates["eer"]):
        return "lost separation"
    balance, an_error_rose = rates["balanced_accuracy"], rose(rates["far"]) or rose(rates["frr"])
    # The classes are as far apart as before, but the fixed threshold sits in the wrong place.
    if fell(balance) or (an_error_rose and not rose(balance)):
        return "shifted threshold"
    return "gained" if fell(rates["eer"]) or rose(balance) else "within noise"
