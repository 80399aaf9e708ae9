"""The view of a run that `foice metrics --json` prints."""

from collections.abc import Mapping
from typing import Any

from foice_dataset.tables import stem

from .measuring import measure_row
from .rows import RowKey, tracked_rows
from .run import Run

_INVERTED = {
    "probability": "1 minus the file's score",
    "percent": "100 minus the file's score",
    "log_probability": "ln(1 - exp(s)) of the file's score s",
}


def summary(run: Run) -> dict[str, Any]:
    """The run's tables. For one detector, also its figures over all clips and for each generator."""
    scale = next(iter(run.thresholds.values())).scale
    inverted = _INVERTED.get(scale.score_type, "the file's score, negated")
    tables = {
        name: [_with_file_thresholds(run, row) for row in getattr(run, name)]
        for name in ("results", "pooled", "by", "cross", "own_corpus")
    }
    return {
        "warnings": list(dict.fromkeys(warning for row in run.pooled for warning in row["warnings"])),
        **_top_level(run),
        "threshold_scale": inverted if scale.higher_is == "real" else "the file's score",
        **tables,
        "cross_summary": run.cross_summary,
        "leaderboard": run.leaderboard,
        "read_as": run.provenance.get("read_as", []),
        "skipped": run.skipped,
        "provenance": run.provenance,
    }


def _top_level(run: Run) -> dict[str, Any]:
    """Nothing for several detectors, or for conditions that share clips: no honest figure pools those."""
    overall: Mapping[str, Any] = run.pooled[0]
    rows: list[Any] = run.results
    if len(run.pooled) > 1:
        if len(run.thresholds) > 1 or _may_share_clips(run):
            return {}
        together = run.scores.assign(dataset=overall["dataset"], condition=overall["condition"])
        overall = measure_row(together, run.provenance)
        rows = [
            measure_row(clips, run.provenance, generator=key.generator)
            for key, clips in tracked_rows(together, "Measuring")
        ]

    def figures(row: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value for key, value in _with_file_thresholds(run, row).items() if key not in RowKey._fields
        }

    return {**figures(overall), "by_generator": {row["generator"]: figures(row) for row in rows}}


def _may_share_clips(run: Run) -> bool:
    """A file's name counts, since each condition often has a folder of its own."""
    names = run.scores.assign(id=run.scores.id.map(stem)).drop_duplicates(["dataset", "condition", "id"])
    return not run.provenance.get("has_ids", True) or bool(names.duplicated(["dataset", "id"]).any())


def _with_file_thresholds(run: Run, row: Mapping[str, Any]) -> dict[str, Any]:
    """Where the scores were inverted, each threshold is given on the file's own scale too."""
    scale = run.thresholds[row["detector"]].scale
    if scale.higher_is == "fake":
        return dict(row)
    own = {
        f"file_{key}": None if row[key] is None else scale.threshold_as_written(row[key])
        for key in ("threshold", "eer_threshold")
    }
    points = [
        each | {"file_threshold": scale.threshold_as_written(each["threshold"])}
        for each in row["operating_points"]
    ]
    return {**row, **own, "operating_points": points}
