"""A study's changes one error rate at a time: which way each went, and what caused it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..records import Direction, MeanChange, MeanDifference, Role

ErrorRate = Literal["eer", "far", "frr"]
ThresholdRate = Literal["far", "frr"]

RECALIBRATED = "recalibrated"  # the training of a base that has only had its threshold moved
OTHER_ERROR: dict[ThresholdRate, ThresholdRate] = {"far": "frr", "frr": "far"}


@dataclass(frozen=True)
class Recalibration:
    """What moving the base's threshold does for an error that a method lowered too."""

    reaches: float
    is_enough: bool  # the method is not clearly better
    costs_more: bool  # of the other error, than the method does


@dataclass(frozen=True)
class Effect:
    """What one method did to one error rate."""

    base: str
    training: str
    condition: str
    generator: str | None  # None for the real clips, which all generators share
    role: Role | None
    rate: ErrorRate
    change: MeanDifference
    is_traded: bool = False  # this error fell at the threshold, and the other rose
    recalibration: Recalibration | None = None

    @property
    def direction(self) -> Direction:
        return direction(self.change)

    @property
    def is_due_to_recalibration(self) -> bool:
        return self.recalibration is not None and self.recalibration.is_enough


def rose(rate: MeanDifference) -> bool:
    return rate["interval"][0] > 0


def fell(rate: MeanDifference) -> bool:
    return rate["interval"][1] < 0


def direction(*errors: MeanDifference) -> Direction:
    """A clear rise in any of these errors is a loss, whatever the others did."""
    if any(map(rose, errors)):
        return "worse"
    return "better" if any(map(fell, errors)) else "no clear change"


def effects(cells: Sequence[MeanChange]) -> list[Effect]:
    """Read from the rates alone, which the studies of every release hold."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell["base"], cell["training"], cell["condition"]].append(cell)
    found = []
    for (base, training, condition), own in groups.items():
        controls = [] if training == RECALIBRATED else groups.get((base, RECALIBRATED, condition), [])
        for cell in own:
            control = [each for each in controls if each["generator"] == cell["generator"]]
            separation = Effect(
                base, training, condition, cell["generator"], cell["role"], "eer", cell["eer"]
            )
            found += [separation, _at_threshold("far", [cell], control)]
        found.append(_at_threshold("frr", own, controls))
    return found


def losses(found: Sequence[Effect]) -> list[Effect]:
    """The worst first."""
    worse = [each for each in found if each.direction == "worse"]
    return sorted(worse, key=lambda each: -each.change["difference"])


def gains(found: Sequence[Effect]) -> list[Effect]:
    """Those that the method earned come first, then those on the target, and then the largest."""
    better = [each for each in found if each.direction == "better"]
    return sorted(
        better, key=lambda each: (not is_earned(each), each.role != "target", each.change["difference"])
    )


def is_earned(gain: Effect) -> bool:
    return not gain.is_traded and not gain.is_due_to_recalibration


def _at_threshold(rate: ThresholdRate, cells: Sequence[MeanChange], controls: Sequence[MeanChange]) -> Effect:
    cell = _least_flattering(rate, cells)
    is_gain = fell(cell[rate])
    return Effect(
        cell["base"],
        cell["training"],
        cell["condition"],
        generator=cell["generator"] if rate == "far" else None,
        role=cell["role"] if rate == "far" else None,
        rate=rate,
        change=cell[rate],
        is_traded=is_gain and any(rose(each[OTHER_ERROR[rate]]) for each in cells),
        recalibration=_recalibration(rate, cells, controls) if is_gain and controls else None,
    )


def _least_flattering(rate: ThresholdRate, cells: Sequence[MeanChange]) -> MeanChange:
    """Each generator's test resamples the same real clips anew, so their intervals differ a little."""
    return max(cells, key=lambda cell: (rose(cell[rate]), cell[rate]["interval"][1]))


def _recalibration(
    rate: ThresholdRate, cells: Sequence[MeanChange], controls: Sequence[MeanChange]
) -> Recalibration | None:
    control = _least_flattering(rate, controls)[rate]
    beyond = [compared for cell in cells if (compared := cell.get("from_recalibrated"))]
    if not beyond or not fell(control):
        return None
    return Recalibration(
        reaches=control["b"],
        is_enough=not all(fell(each[rate]) for each in beyond),
        costs_more=any(fell(each[OTHER_ERROR[rate]]) for each in beyond),
    )
