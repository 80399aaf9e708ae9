"""Several runs as one, with what is the same joined and what only shares a name kept apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, cast

import numpy as np
import pandas as pd

from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...results.comparing.leaderboard import leaderboard
from ...results.records import DatasetProvenance, DetectorProvenance, Provenance
from ...results.rows import plain_condition
from ...results.runs import RunData

_ROW_LISTS = ("results", "pooled", "by", "cross", "cross_summary", "own_corpus", "shortcuts")
_ROW_NAMES = ("detector", "dataset", "condition", "generator", "column", "value", "real", "cue")
_CLIP = ["dataset", "condition", "id"]
# What a detector's provenance may say differently from one run to the next.
_OF_THE_RUN = {"threshold", "threshold_source", "source", "speed", "device", "failed_clips", "warnings"}
_SCORE_TOLERANCE = 1e-3  # two machines differ by less


def merged(runs: Sequence[RunData]) -> RunData:
    """Every row stays as it was measured. Only the leaderboard is made anew."""
    if len(runs) == 1:
        return runs[0]
    if len(methods := {run.provenance["method"] for run in runs}) > 1:
        raise InputError(
            f"The runs read the EER in different ways ({' and '.join(sorted(methods))}), so their figures "
            "cannot share a table. Evaluate again with one --method, or export them apart."
        )
    # Where the runs chose their clips differently, each dataset's name says how.
    is_mixed = len({_selection(run.provenance) for run in runs}) > 1
    shared = Provenance(method=methods.pop(), detectors={}, datasets=[])
    if not is_mixed:
        shared.update(
            {"where": runs[0].provenance.get("where", {}), "limit": runs[0].provenance.get("limit")}
        )
    whole = RunData(runs[0].scores.iloc[:0], [], shared)
    for run in runs:
        label = f" ({_selection(run.provenance)})" if is_mixed else ""
        run = _renamed(run, datasets=_dataset_names(whole, run, label))
        whole = _joined(whole, _renamed(run, detectors=_detector_names(whole, run)))
    return replace(whole, leaderboard=leaderboard(whole.scores, whole.pooled))


def _selection(provenance: Provenance) -> str:
    where = [f"{column}={','.join(sorted(values))}" for column, values in provenance.get("where", {}).items()]
    trial = [f"trial of {limit}"] if (limit := provenance.get("limit")) else []
    return ", ".join([provenance.get("split", "score file"), *sorted(where), *trial])


def _datasets(run: RunData) -> dict[str, DatasetProvenance]:
    """A score file describes no dataset, so the hashes of its files stand for one."""
    described = {each["name"]: each for each in run.provenance.get("datasets", [])}
    files = ",".join(run.provenance.get("files", {}).values())
    return {
        name: described.get(name)
        or DatasetProvenance(name=name, fingerprint=files, conditions={}, preparation={})
        for name in run.scores.dataset.unique()
    }


def _detectors(run: RunData) -> dict[str, DetectorProvenance]:
    return run.provenance.get("detectors") or {
        name: DetectorProvenance(
            window_seconds=None, threshold=each.value, threshold_source=each.source, generators_seen=[]
        )
        for name, each in run.thresholds.items()
    }


def _dataset_names(whole: RunData, run: RunData, label: str) -> dict[str, str]:
    before, own = _datasets(whole), _datasets(run)

    def is_same(name: str, other: str) -> bool:
        ours, theirs = own[name], before[other]
        clips = ours.get("split_fingerprint", 0) == theirs.get("split_fingerprint")
        return clips or ours["fingerprint"] == theirs["fingerprint"]

    return _names({name: name + label for name in own}, before, is_same, "dataset", "other clips")


def _detector_names(whole: RunData, run: RunData) -> dict[str, str]:
    before, own = _detectors(whole), _detectors(run)

    def is_same(name: str, other: str) -> bool:
        ours, theirs = dict(own[name]), dict(before[other])
        compared = (ours.keys() & theirs.keys()) - _OF_THE_RUN
        return (
            all(ours[key] == theirs[key] for key in compared)
            and ("weights" in ours) == ("weights" in theirs)
            and _agree(run, name, whole, other)
        )

    differences = "other weights, settings, scores or threshold"
    return _names({name: name for name in own}, before, is_same, "detector", differences)


def _agree(run: RunData, name: str, whole: RunData, other: str) -> bool:
    """Whether two detectors have the same scores and threshold wherever both were used."""
    both = run.scores[run.scores.detector == name].merge(
        whole.scores[whole.scores.detector == other], on=_CLIP
    )
    thresholds = {row["dataset"]: row["threshold"] for row in whole.pooled if row["detector"] == other}
    return np.allclose(both.score_x, both.score_y, atol=_SCORE_TOLERANCE) and all(
        thresholds.get(row["dataset"], row["threshold"]) == row["threshold"]
        for row in run.pooled
        if row["detector"] == name
    )


def _names(
    wanted: dict[str, str],
    before: Mapping[str, Any],
    is_same: Callable[[str, str], bool],
    kind: str,
    differences: str,
) -> dict[str, str]:
    """Each keeps its name, unless something else has that already."""
    names: dict[str, str] = {}
    for name, plain in wanted.items():
        taken = {*names.values(), *wanted.values()} - {plain}
        choices = chain([plain], (f"{plain} ({number})" for number in count(2)))
        names[name] = next(
            each for each in choices if each not in taken and (each not in before or is_same(name, each))
        )
        if names[name] != plain:
            note(f"A later run's {kind} {plain} has {differences}, so it is shown as {names[name]}.")
    return names


def _renamed(run: RunData, datasets: Mapping[str, str] = {}, detectors: Mapping[str, str] = {}) -> RunData:
    """The datasets tell themselves apart here, so a study's conditions lose their `@dataset`."""
    conditions = {row["condition"]: plain_condition(row) for row in run.pooled}
    names = {"dataset": datasets, "detector": detectors, "base": detectors, "condition": conditions}
    lists: dict[str, Any] = {
        key: [
            row
            | {column: new.get(row[column], row[column]) for column, new in names.items() if column in row}
            for row in getattr(run, key)
        ]
        for key in _ROW_LISTS
    }
    columns = {
        column: run.scores[column].map(dict(new)).fillna(run.scores[column])
        for column, new in names.items()
        if new and column != "base"
    }
    provenance: Provenance = {
        "detectors": {detectors.get(name, name): each for name, each in _detectors(run).items()},
        "datasets": [each | {"name": datasets.get(name, name)} for name, each in _datasets(run).items()],
    }
    return RunData(run.scores.assign(**columns), provenance=provenance, **lists)


def _joined(whole: RunData, run: RunData) -> RunData:
    lists: dict[str, Any] = {key: _once(getattr(whole, key) + getattr(run, key)) for key in _ROW_LISTS}
    scores = pd.concat([whole.scores, run.scores], ignore_index=True).drop_duplicates(["detector", *_CLIP])
    provenance = whole.provenance | {
        "detectors": _detectors(whole) | _detectors(run),
        "datasets": list((_datasets(whole) | _datasets(run)).values()),
    }
    return RunData(scores, provenance=cast(Provenance, provenance), **lists)


def _once(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of two rows for the same thing, the later only adds keys, such as those of a study."""
    known: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        change = row["change"] if "cue" in row else None  # in a study's rows that key holds figures
        key = (*map(row.get, _ROW_NAMES), change)
        known[key] = row | known.get(key, {})
    return list(known.values())
