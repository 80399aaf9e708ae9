"""A run's scores and results, and their form on disk."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from foice_dataset import Audit
from foice_dataset.clips import Skipped
from foice_dataset.support.files import read_record, replacing, set_aside, to_json
from foice_eer_metric import InputError

from ..detectors.names import free_name
from .records import CrossRow, CrossSummary, Provenance, ResultRow, ShortcutRow, SliceRow, Standing, Study
from .rows import NO_DATASET, SCORE_COLUMNS, Measuring, Threshold, pooled_rows

FORMAT = 2
SCORES, RESULTS, REPORT = "scores.parquet", "results.json", "report.html"
_ADDED_IN_2 = ("pooled", "by", "cross", "cross_summary", "own_corpus", "leaderboard", "shortcuts", "audits")


@dataclass(frozen=True)
class RunData:
    """All that a report is made from. `Run` adds the report itself."""

    scores: pd.DataFrame
    results: list[ResultRow]
    provenance: Provenance
    skipped: list[Skipped] = field(default_factory=list)
    study: Study | None = None
    pooled: list[ResultRow] = field(default_factory=list)
    by: list[SliceRow] = field(default_factory=list)
    cross: list[CrossRow] = field(default_factory=list)
    cross_summary: list[CrossSummary] = field(default_factory=list)
    own_corpus: list[CrossRow] = field(default_factory=list)
    leaderboard: list[Standing] = field(default_factory=list)
    shortcuts: list[ShortcutRow] = field(default_factory=list)
    audits: dict[str, Audit] = field(default_factory=dict)  # by dataset

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read a folder that `evaluate` or `study` wrote, in this release or an earlier one."""
        folder = Path(folder)
        if not (folder / RESULTS).is_file() or not (folder / SCORES).is_file():
            raise InputError(f"{folder} is not a run; expected {RESULTS} and {SCORES} from `foice evaluate`.")
        record = read_record(folder / RESULTS, FORMAT)
        try:
            scores = pd.read_parquet(folder / SCORES)
        except (ValueError, OSError, pa.ArrowException):
            raise InputError(f"{folder / SCORES} is damaged; run the evaluation again.") from None
        try:
            if record["format"] == 1:
                scores, record = _from_format_1(scores, record)
            run = cls(
                scores,
                **{key: record[key] for key in ("results", "provenance", "skipped", "study", *_ADDED_IN_2)},
            )
            is_whole = _is_whole(run)
        except (KeyError, IndexError, TypeError, AttributeError):
            is_whole = False
        if not is_whole:
            raise InputError(
                f"{folder / RESULTS} is incomplete, or belongs to other scores; run the evaluation again."
            )
        return run

    @property
    def audit(self) -> Audit | None:
        """Of the first dataset."""
        return next(iter(self.audits.values()), None)

    @property
    def thresholds(self) -> dict[str, Threshold]:
        return _thresholds(self.results)

    @property
    def record(self) -> dict[str, Any]:
        """What `results.json` holds."""
        return {
            "format": FORMAT,
            "results": self.results,
            "n_skipped": len(self.skipped),
            "skipped": self.skipped,
            "provenance": self.provenance,
            "audit": self.audit,
            "study": self.study,
            **{key: getattr(self, key) for key in _ADDED_IN_2},
        }


def _thresholds(rows: list[ResultRow]) -> dict[str, Threshold]:
    return {row["detector"]: Threshold(row["threshold"], row["threshold_source"]) for row in rows}


def _is_whole(run: RunData) -> bool:
    # The metric gains keys from release to release, so only those that every release wrote are asked for.
    needed = {
        "generator",
        "condition",
        "eer",
        "accuracy",
        "precision",
        "recall",
        "f1",
        "far",
        "frr",
        "n_real",
        "n_fake",
        "method",
        "score_type",
        "resampled",
        "undefined",
        "warnings",
    }
    described = run.provenance.get("detectors", run.thresholds)
    return (
        set(SCORE_COLUMNS) <= set(run.scores)
        and all(needed <= row.keys() for row in run.results)
        and set(run.scores.detector.unique()) == set(run.thresholds) == set(described)
        and "method" in run.provenance
        and isinstance(run.skipped, list)
    )


def _from_format_1(scores: pd.DataFrame, record: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """It told a further dataset only by the ending of its conditions, and had no pooled rows."""
    described = record["provenance"].get("datasets", [])
    first = described[0]["name"] if described else NO_DATASET
    endings = {}
    for further in described[1:]:  # its folder may have had the name of the first
        ending, further["name"] = f"@{further['name']}", free_name(further["name"], [first])
        endings[ending] = further["name"]
    dataset_of = {
        condition: next((name for ending, name in endings.items() if condition.endswith(ending)), first)
        for condition in scores.condition.unique()
    }
    scores = scores.assign(dataset=scores.condition.map(dataset_of))
    rows = [row | {"dataset": dataset_of[row["condition"]]} for row in record["results"]]
    measuring = Measuring(rows[0]["method"], rows[0]["score_type"])
    return scores, {
        **{key: [] for key in _ADDED_IN_2},
        **record,
        "results": rows,
        "pooled": pooled_rows(scores, _thresholds(rows), measuring),
        "audits": {first: record["audit"]} if record["audit"] else {},
    }


def write_run(run: RunData, page: str, folder: Path) -> None:
    """An earlier run in the folder is set aside, unless this one holds all its results."""
    check_destination(folder)
    # All three are ready before any is swapped in, so a failure leaves an earlier run whole.
    with (
        replacing(folder / RESULTS) as results,
        replacing(folder / REPORT) as report,
        replacing(folder / SCORES) as scores,
    ):
        results.write_text(to_json(run.record), "utf-8")
        report.write_text(page, "utf-8")
        columns = [*SCORE_COLUMNS, *(name for name in run.scores if name not in SCORE_COLUMNS)]
        run.scores[columns].to_parquet(scores, index=False)
        if (folder / RESULTS).exists() and not _is_kept_in(run, folder):
            set_aside(folder, (RESULTS, SCORES, REPORT))


def _is_kept_in(run: RunData, folder: Path) -> bool:
    earlier = read_record(folder / RESULTS, FORMAT)
    kept = {to_json(row) for key in ("results", "by", "cross", "shortcuts") for row in getattr(run, key)}
    rows = [row for key in ("results", "by", "cross", "shortcuts") for row in earlier.get(key) or ()]
    return bool(rows) and all(to_json(row) in kept for row in rows)


def check_destination(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be written or holds someone else's results."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write a run to {folder} ({error.strerror}); choose another --out."
        ) from None
    is_run = (folder / RESULTS).is_file() and read_record(folder / RESULTS, FORMAT)
    taken = [folder / name for name in (RESULTS, SCORES, REPORT) if (folder / name).exists()]
    if theirs := [path for path in taken if path.is_dir() or not is_run]:
        raise InputError(f"{theirs[0]} is not part of a run and would be lost; choose another --out.")
