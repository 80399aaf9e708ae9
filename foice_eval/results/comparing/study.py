"""A study's findings: what each method changed, judged by the paper's questions.

Each question is one paired test, on the same resamples of speakers for every generator, detector and seed.
Holm's method adjusts for their number, in two families: the questions in the leading condition, and all
other tests. Each family wrongly finds a loss in at most 2.5% of studies.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, NamedTuple, TypedDict, cast, get_args

import numpy as np
import pandas as pd

from foice_dataset.support.progress import track
from foice_eer_metric import Difference
from foice_eer_metric.bootstrap import Bootstrap
from foice_eer_metric.intervals import SIGNIFICANCE, Estimate, holm, paired_difference
from foice_eer_metric.records import ProblemRecord
from foice_eer_metric.systems import System

from ..rows import plain_condition

Role = Literal["target", "seen", "unseen"]
Direction = Literal["better", "worse", "no clear change", "traded"]
Outcome = Literal["gained", "lost separation", "shifted threshold", "within noise"]
Row = Mapping[str, Any]  # of a run's results, with `base`, `training` and `role`

BASE = "base"  # the `training` of a detector as it was given
RECALIBRATED = "recalibrated"  # and of one that has only had its threshold moved
ROLES: tuple[Role, ...] = get_args(Role)
_RATES = ("eer", "far", "frr", "recall", "balanced_accuracy")
_ERRORS = ("eer", "far", "frr")


class Change(Difference):
    """A rate before (`a`) and after (`b`). The p-value is adjusted, and the interval is not."""

    direction: Direction  # "traded": it fell, but the other error rose by at least half as much


class Loss(TypedDict):
    generator: str
    rate: str
    a: float
    b: float


class Finding(TypedDict):
    """What one method did to one base in one condition, as the mean over seeds. None was not measured."""

    base: str
    training: str
    condition: str
    seeds: int
    target: Change | None  # these three are the mean EER over the generators of each role
    seen: Change | None
    unseen: Change | None
    false_alarms: Change | None
    missed: Change | None  # the mean over all generators
    generators: dict[Role, list[str]]
    losses: list[Loss]  # clear losses on single generators, which a mean can hide; the largest first
    problems: list[ProblemRecord]


class MeanChange(TypedDict, total=False):
    """What one method did on one generator in one condition, as the mean over seeds."""

    base: str
    training: str
    generator: str
    condition: str
    role: Role
    seeds: int
    eer: Difference
    far: Difference
    frr: Difference
    recall: Difference
    balanced_accuracy: Difference
    separation: Direction  # of the EER
    operating_point: Direction  # worse if missed fakes or false alarms rose, whatever the other did
    outcome: Outcome
    from_recalibrated: dict[str, Difference]


class Training(TypedDict):
    """What the methods learned from."""

    dataset: str
    conditions: list[str]
    detectors: dict[
        str, dict[str, int]
    ]  # `n_real` and `n_fake`, and where they apply `steps` and `batch_size`


class Study(TypedDict):
    """What fine-tuning gained and forgot."""

    on: list[str]  # the generators that were trained on
    verdict: list[str]
    findings: list[Finding]  # those of the leading condition first
    cells: list[MeanChange]
    untested: list[str]  # the generators of the data that have no result
    unknown_training: list[str]  # the bases that may have seen an "unseen" generator
    training: Training | None


class Changes(NamedTuple):
    rows: list[Any]  # each with its `change` from the base
    findings: list[Finding]
    cells: list[MeanChange]


class _Paired:
    """All variants of one base in one condition, resampled together on the clips that all of them scored."""

    def __init__(self, rows: Sequence[Row], scores: pd.DataFrame) -> None:
        is_own = scores.detector.isin({row["detector"] for row in rows})
        own = scores[is_own & scores.condition.isin({row["condition"] for row in rows})]
        wide = own.pivot(index=["dataset", "id"], columns="detector", values="score").dropna()
        clips = own.drop_duplicates(["dataset", "id"]).set_index(["dataset", "id"]).loc[wide.index]
        labels, datasets = clips.label.to_numpy(), clips.index.get_level_values("dataset")
        places = {
            (dataset, name): np.flatnonzero(
                (datasets == dataset) & ((labels == 0) | (clips.generator == name))
            )
            for dataset, name in {_place(row) for row in rows}
        }
        self.rows = [row for row in rows if len(places[_place(row)])]
        systems = []
        for row in self.rows:
            at, settings = places[_place(row)], (row["threshold"], row["method"], row["score_type"])
            systems.append(System.of(wide[row["detector"]].to_numpy()[at], labels[at], *settings))
        self._rates = [system.rates for system in systems]
        self._bootstrap = Bootstrap(systems, clips.speaker, rows=[places[_place(row)] for row in self.rows])
        self._positions = {(row["training"], _place(row)): at for at, row in enumerate(self.rows)}
        self._estimates: dict[tuple[int, ...], dict[str, Estimate]] = {}

    def having(self, rate: str, members: Iterable[int]) -> tuple[int, ...]:
        return tuple(at for at in members if rate in self._rates[at])

    def change(self, members: Sequence[int], since: str = BASE) -> dict[str, Difference]:
        """Of the mean of each rate over these rows. Empty if there is nothing to compare them with."""
        keys = [(since, _place(self.rows[at])) for at in members]
        if self.rows[members[0]]["training"] in (since, BASE) or keys[0] not in self._positions:
            return {}
        before, after = self._estimate(self._positions[key] for key in keys), self._estimate(members)
        return {rate: paired_difference(before[rate], after[rate]) for rate in after}

    def problems(self, members: Sequence[int]) -> list[ProblemRecord]:
        return [cast(ProblemRecord, asdict(each)) for each in self._bootstrap.problems(members)]

    def _estimate(self, members: Iterable[int]) -> dict[str, Estimate]:
        key = tuple(dict.fromkeys(members))
        if key not in self._estimates:
            self._estimates[key] = self._bootstrap.estimates(key, _RATES)
        return self._estimates[key]


class _Tests:
    """The tests of a study. Two questions that come down to the same test count once."""

    def __init__(self) -> None:
        self.changes: dict[Hashable, Change] = {}
        self.leading: set[Hashable] = set()

    def add(
        self, paired: _Paired, rate: str, members: Sequence[int], is_leading: bool = False
    ) -> Change | None:
        rows = [paired.rows[at] for at in paired.having(rate, members)]
        if not rows:
            return None
        # Generators share their real clips, so false alarms are one test for each dataset.
        key = rate, frozenset((*_system(row), None if rate == "frr" else row["generator"]) for row in rows)
        if key not in self.changes:
            difference = paired.change(paired.having(rate, members))[rate]
            self.changes[key] = Change(**difference, direction="no clear change")
        if rate == "eer" and rows[0]["training"] == RECALIBRATED:
            return self.changes.pop(key)  # a threshold cannot change the EER, so this is no test
        if is_leading:
            self.leading.add(key)
        return self.changes[key]

    def decide(self) -> None:
        for is_leading in (True, False):
            family = [each for key, each in self.changes.items() if (key in self.leading) == is_leading]
            for change, p_value in zip(family, holm([each["p_value"] for each in family]), strict=True):
                change["p_value"] = p_value
                if p_value < SIGNIFICANCE:
                    change["direction"] = "worse" if change["difference"] > 0 else "better"


def find_changes(rows: Sequence[Row], scores: pd.DataFrame) -> Changes:
    """Compare each trained detector with its base. A base that has no results has no findings."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: plain_condition(row) != "clean"):
        groups[plain_condition(row), row["base"]].append(row)
    groups_with_base = {
        key: own for key, own in groups.items() if any(row["training"] == BASE for row in own)
    }
    leading = next(iter(groups_with_base), [None])[0]
    tests, findings, cells, of_rows = _Tests(), [], [], {}
    for (condition, _), own in track(groups_with_base.items(), "Comparing with the base", unit="condition"):
        paired = _Paired(own, scores)
        for at, row in enumerate(paired.rows):
            beyond = paired.change([at], RECALIBRATED)
            of_rows[*_system(row), row["generator"]] = {
                "change": paired.change([at]) or None,
                **({"change_from_recalibrated": beyond} if beyond else {}),
            }
        for members in _grouped(paired, range(len(paired.rows)), "training"):
            if paired.rows[members[0]]["training"] != BASE:
                finding = _finding(paired, members, tests, condition == leading)
                seeds = _grouped(paired, paired.having("eer", members), "dataset", "generator")
                findings.append(finding)
                cells += [(finding, _cell(paired, each, tests)) for each in seeds]
    tests.decide()
    for finding, cell in cells:
        _judge(cell, finding)
    for finding in findings:
        finding["losses"].sort(key=lambda loss: loss["a"] - loss["b"])
        false_alarms, missed = finding["false_alarms"], finding["missed"]
        finding["false_alarms"], finding["missed"] = _net(false_alarms, missed), _net(missed, false_alarms)
    described = [
        {**row, "change": None, **of_rows.get((*_system(row), row["generator"]), {})} for row in rows
    ]
    return Changes(described, findings, [cast(MeanChange, cell) for _, cell in cells])


def added_to_study(rows: Sequence[Row], scores: pd.DataFrame) -> dict[str, Any]:
    """The keys that a study has beside `on`, `verdict` and `cells`, as far as its scores tell them."""
    findings = find_changes(rows, scores).findings
    return {"findings": findings, "untested": [], "unknown_training": [], "training": None}


def _finding(paired: _Paired, members: Sequence[int], tests: _Tests, is_leading: bool) -> Finding:
    first = paired.rows[members[0]]
    of_role = {role: [at for at in members if paired.rows[at]["role"] == role] for role in ROLES}
    one_for_each_system = [own[0] for own in _grouped(paired, members, "detector", "dataset")]
    return Finding(
        base=first["base"],
        training=first["training"],
        condition=plain_condition(first),
        seeds=len(_grouped(paired, members, "detector")),
        target=tests.add(paired, "eer", of_role["target"], is_leading),
        seen=tests.add(paired, "eer", of_role["seen"], is_leading),
        unseen=tests.add(paired, "eer", of_role["unseen"], is_leading),
        false_alarms=tests.add(paired, "frr", one_for_each_system, is_leading),
        missed=tests.add(paired, "far", members, is_leading),
        generators={
            role: sorted({paired.rows[at]["generator"] for at in paired.having("eer", own)})
            for role, own in of_role.items()
        },
        losses=[],
        problems=paired.problems(members),
    )


def _cell(paired: _Paired, seeds: Sequence[int], tests: _Tests) -> dict[str, Any]:
    first = paired.rows[seeds[0]]
    cell = {key: first[key] for key in ("base", "training", "generator", "condition", "role")}
    cell |= {"seeds": len(seeds), **paired.change(seeds)}
    cell |= {rate: tests.add(paired, rate, seeds) for rate in _ERRORS}
    if beyond := paired.change(seeds, RECALIBRATED):
        cell["from_recalibrated"] = {rate: beyond[rate] for rate in ("far", "frr")}
    return cell


def _judge(cell: dict[str, Any], finding: Finding) -> None:
    """Give a cell its conclusions, and its finding the losses that no question has covered."""
    errors = [_net(cell["far"], cell["frr"]), _net(cell["frr"], cell["far"])]
    directions = [each["direction"] for each in errors if each]
    at_threshold = next((each for each in ("worse", "better") if each in directions), "no clear change")
    is_better_balanced = (cell["balanced_accuracy"]["interval"] or [0])[0] > 0
    separation, outcome = cell["eer"]["direction"], "within noise"
    if separation == "worse":
        outcome = "lost separation"
    elif at_threshold == "worse" and not is_better_balanced:
        outcome = "shifted threshold"
    elif "better" in (separation, *directions):
        outcome = "gained"
    cell |= {"separation": separation, "operating_point": at_threshold, "outcome": outcome}
    for rate, question in (("eer", finding.get(cell["role"])), ("far", finding["missed"])):
        if cell[rate]["direction"] == "worse" and cell[rate] is not question:
            loss = Loss(generator=cell["generator"], rate=rate, a=cell[rate]["a"], b=cell[rate]["b"])
            finding["losses"].append(loss)


def _net(error: Change | None, other: Change | None) -> Change | None:
    """Fewer errors of one kind are no gain if they were bought with errors of the other."""
    if error and other and error["direction"] == "better" and other["difference"] >= -error["difference"] / 2:
        return {**error, "direction": "traded"}
    return error


def _grouped(paired: _Paired, members: Iterable[int], *keys: str) -> list[list[int]]:
    groups = defaultdict(list)
    for at in members:
        groups[tuple(paired.rows[at][key] for key in keys)].append(at)
    return list(groups.values())


def _system(row: Row) -> tuple[str, str, str]:
    return row["detector"], row["dataset"], row["condition"]


def _place(row: Row) -> tuple[str, str]:
    return row["dataset"], row["generator"]
