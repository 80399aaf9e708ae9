"""The check for a CI job: whether a run is worse than a stored one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

from .records import ComparisonRow, Rate
from .runs import RunData

SIGNIFICANCE = 0.05
GATED_RATES: tuple[Rate, ...] = ("eer", "far", "frr")


@dataclass(frozen=True)
class Regression:
    row: ComparisonRow
    rate: Rate
    p_value: float  # adjusted


def check_baseline(baseline: Path, dataset: BuiltDataset, split: str) -> None:
    """Refuse, before anything is scored, a stored run that was made on other clips or conditions."""
    run = RunData.open(baseline)
    stored = [each["conditions"] for each in run.provenance.get("datasets", [])]
    ids = {clip.id for clip in dataset.clips(dataset.select(split, dataset.plainest_condition))}
    if stored != [dataset.conditions] or ids != set(run.scores.id):
        raise InputError(
            f"{baseline} was made on other clips or conditions than the {split} split of {dataset.folder}; "
            "evaluate the earlier detector on this data first."
        )


def regressions(rows: Sequence[ComparisonRow]) -> list[Regression]:
    """Each error rate that rose significantly, allowing for how many were tested."""
    tests = [(row, rate) for row in rows for rate in GATED_RATES if rate in row]
    adjusted = holm([row[rate]["p_value"] for row, rate in tests])
    return [
        Regression(row, rate, p_value)
        for (row, rate), p_value in zip(tests, adjusted, strict=True)
        if p_value < SIGNIFICANCE and row[rate]["difference"] > 0
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the nominal level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1).tolist()
