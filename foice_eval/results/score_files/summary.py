"""A score file's results, as a run and as the JSON of `foice metrics`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..analysis import analyse
from ..records import Provenance
from ..rows import SYSTEM, Measuring, RowKey, pooled_rows, result_rows
from ..runs import RunData
from ..slicing import Slicing
from .keys import column_of
from .reading import ScoreFile
from .scales import Scale

_SLICES = ("pooled", "by", "cross", "own_corpus")


def as_run(file: ScoreFile, measuring: Measuring, slicing: Slicing) -> RunData:
    """`slicing.where` was applied on reading."""
    by, cross = (
        [column_of(file.scores, name) or name for name in names] for names in (slicing.by, slicing.cross)
    )
    # A condition that is still unmet is refused here, with the columns or the values that there are.
    rest = Slicing(file.unmet, by, cross)
    run = analyse(file.scores, file.thresholds, _of(file, measuring), rest, file.provenance)
    provenance: Provenance = {**run.provenance, "where": file.provenance["where"]}
    return replace(run, provenance=provenance, skipped=file.skipped)


def summary(file: ScoreFile, run: RunData, measuring: Measuring) -> dict[str, Any]:
    """What `foice metrics --json` prints: the figures over all clips, then for each generator and slice."""
    overall, rows, separate = run.pooled[0], run.results, {}
    if len(run.pooled) > 1:
        separate = {"results": [_with_file_thresholds(row, file.scale) for row in rows]}
        merged = file.scores.assign(**{name: file.scores[name].iloc[0] for name in SYSTEM})
        rows = result_rows(merged, file.thresholds, _of(file, measuring))
        (together,) = pooled_rows(merged, file.thresholds, _of(file, measuring))
        pooling = (
            f"The top-level figures pool {len(run.pooled)} detectors, datasets or conditions, so their "
            "intervals are too narrow. Read `results`, or choose with --detector and --condition."
        )
        overall = {**together, "warnings": [*together["warnings"], pooling]}

    def figures(row: Mapping[str, Any]) -> dict[str, Any]:
        whole = _with_file_thresholds(row, file.scale)
        return {key: value for key, value in whole.items() if key not in RowKey._fields}

    return {
        **figures(overall),
        "warnings": [*file.warnings, *overall["warnings"]],
        "threshold_scale": file.scale.of_thresholds,
        "by_generator": {row["generator"]: figures(row) for row in rows},
        **separate,
        **{key: [_with_file_thresholds(row, file.scale) for row in getattr(run, key)] for key in _SLICES},
        "cross_summary": run.cross_summary,
        "leaderboard": run.leaderboard,
        "read_as": run.provenance["read_as"],
        "skipped": run.skipped,
        "provenance": run.provenance,
    }


def _of(file: ScoreFile, measuring: Measuring) -> Measuring:
    return replace(measuring, score_type=file.scale.score_type, remedies=file.remedies)


def _with_file_thresholds(row: Mapping[str, Any], scale: Scale) -> dict[str, Any]:
    """Where the scores were turned round, each threshold is given on the file's own scale too."""
    if scale.higher_is == "fake":
        return dict(row)
    own = {
        f"file_{key}": None if row[key] is None else scale.as_written(row[key])
        for key in ("threshold", "eer_threshold")
    }
    points = [
        {**each, "file_threshold": scale.as_written(each["threshold"])} for each in row["operating_points"]
    ]
    return {**row, **own, "operating_points": points}
