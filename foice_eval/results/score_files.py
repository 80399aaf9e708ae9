"""Results from anyone's score file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from foice_dataset.clips import REAL, Skipped, generator_named, one_spelling
from foice_dataset.files import file_digest
from foice_dataset.progress import examples
from foice_dataset.tables import Table, match, read_table, refuse_duplicates
from foice_dataset.version import VERSION
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores, as_scores
from foice_eer_metric.records import ScoreType

from .records import Provenance
from .rows import ALL_GENERATORS, Measuring, RowKey, Threshold, result_rows
from .runs import SCORES, RunData

NO_CONDITION = "all"


@dataclass(frozen=True)
class Reading:
    """How to read a score file, and which part of it."""

    key: Path | None = None
    higher_is: Literal["fake", "real"] = "fake"
    score_type: ScoreType | None = None
    partial: bool = False  # go on with the clips that both sides have
    detector: str | None = None
    condition: str | None = None


@dataclass(frozen=True)
class ScoreFile:
    scores: pd.DataFrame  # the columns of a run, with higher meaning fake
    score_type: ScoreType
    thresholds: dict[str, Threshold]
    skipped: list[Skipped]
    provenance: Provenance


def read_scores(path: Path, reading: Reading, threshold: float | None = None) -> ScoreFile:
    """A score file or a run's folder. `threshold` is on the file's own scale."""
    if reading.higher_is not in ("fake", "real"):
        raise InputError(f"--higher-is is {reading.higher_is!r}; expected fake or real.")
    run = RunData.open(path) if path.is_dir() else None
    file = path / SCORES if run else path
    table = read_table(file, "score")
    is_ours = {"detector", "condition"} <= set(table.columns) and file.suffix == ".parquet"
    values, score_type = as_scores(
        np.array(table.scores()), reading.score_type or ("log_odds" if is_ours else None)
    )
    if reading.higher_is == "real":
        values = _reversed(values, score_type)
        threshold = None if threshold is None else float(_reversed(np.array([threshold]), score_type)[0])
    scores = pd.DataFrame(
        {
            "detector": table.columns.get("detector", path.stem),
            "condition": table.columns.get("condition", NO_CONDITION),
            # Ids are needed only to join; a file with labels of its own may do without.
            "id": table.ids() if reading.key or "id" in table.columns else list(map(str, table.lines)),
            "score": values,
        }
    )
    scores = _selected(_selected(scores, "detector", reading.detector), "condition", reading.condition)
    for _, group in scores.groupby(["detector", "condition"]):
        refuse_duplicates(group.id.tolist(), file)
    scores, skipped = _labelled(scores, table, reading)

    thresholds = dict.fromkeys(
        scores.detector.unique(), Threshold(threshold, "default" if threshold is None else "given")
    )
    if run and threshold is None:
        described = run.provenance["detectors"]
        thresholds = {
            name: Threshold(described[name]["threshold"], described[name]["threshold_source"])
            for name in thresholds
        }
    files = {each.name: file_digest(each) for each in (file, reading.key) if each}
    provenance: Provenance = {
        "version": VERSION,
        "files": files,
        "higher_is": reading.higher_is,
        "has_ids": "id" in table.columns,
        "notice": run.provenance.get("notice") if run else None,
    }
    return ScoreFile(scores, score_type, thresholds, skipped, provenance)


def as_run(file: ScoreFile, measuring: Measuring) -> RunData:
    rows = result_rows(
        file.scores, file.thresholds, replace(measuring, score_type=file.score_type), pooled=True
    )
    return RunData(file.scores, rows, {**file.provenance, "method": measuring.method}, file.skipped)


def summary(file: ScoreFile, run: RunData, measuring: Measuring) -> dict[str, Any]:
    """What `foice metrics --json` prints: the figures over all clips, then for each generator."""
    rows, separate = run.results, {}
    systems = file.scores.groupby(["detector", "condition"]).ngroups
    if systems > 1:
        separate = {"results": [row for row in rows if row["generator"] != ALL_GENERATORS]}
        merged = file.scores.assign(detector=rows[0]["detector"], condition=NO_CONDITION)
        rows = as_run(replace(file, scores=merged), measuring).results
        rows[0]["warnings"].append(
            f"The top-level figures pool {systems} detectors or conditions, so their intervals are too "
            "narrow. Read `results`, or choose with --detector and --condition."
        )
    figures = {
        row["generator"]: {key: value for key, value in row.items() if key not in RowKey._fields}
        for row in rows
    }
    pooled = figures[rows[0]["generator"]]
    figures.pop(ALL_GENERATORS, None)
    return {
        **pooled,
        "by_generator": figures,
        **separate,
        "skipped": run.skipped,
        "provenance": run.provenance,
    }


def unmatched(
    missing: list[str], extra: list[str], here: object, there: object, partial: bool
) -> list[Skipped]:
    """Ids that only one side has: an error, or with `partial`, a record of what was left out."""
    sides = ((missing, f"missing from {here}"), (extra, f"extra, not in {there}"))
    if (missing or extra) and not partial:
        found = "; ".join(f"{len(ids)} id(s) {reason}: {examples(ids)}" for ids, reason in sides if ids)
        raise InputError(f"{found}.\nMend the files, or pass --partial to use the clips that both have.")
    return [{"id": name, "reason": reason} for ids, reason in sides for name in ids]


def _reversed(values: Scores, score_type: ScoreType) -> Scores:
    return _complements(values) if score_type == "probability" else 0 - values


def _complements(probabilities: Scores) -> Scores:
    """1 - p, with the values that would round to one number kept apart by the smallest possible steps."""
    distinct, positions = np.unique(probabilities, return_inverse=True)
    steps = np.arange(len(distinct))
    # Positive floats sort as their bits do.
    falling = np.minimum.accumulate((1 - distinct).view(np.int64) + steps) - steps
    return falling.view(np.float64)[positions]


def _selected(scores: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    if wanted is not None and wanted not in set(scores[column]):
        raise InputError(
            f"No {column} {wanted!r} in the scores; they have {examples(scores[column].unique(), 8)}."
        )
    return scores if wanted is None else scores[scores[column] == wanted]


def _labelled(scores: pd.DataFrame, table: Table, reading: Reading) -> tuple[pd.DataFrame, list[Skipped]]:
    if reading.key is None:
        if "label" not in table.columns:
            raise InputError(f"{table.path} has no labels; give a file of ids and labels with --key.")
        return scores.join(_descriptions(table)), []
    key = read_table(reading.key, "label")
    known, ids = key.ids(), scores.id.unique().tolist()
    refuse_duplicates(known, key.path)
    row_of = {name: row for name, row in zip(ids, match(ids, known), strict=True) if row is not None}
    if not row_of:
        raise InputError(
            f"No id of {table.path.name} ({examples(ids)}) is in {key.path.name} ({examples(known)}); "
            "check that the key belongs to these scores."
        )
    systems = scores.groupby(["detector", "condition"], sort=False).id
    missing = []
    for system, own in systems:
        used = set(map(row_of.get, own.tolist()))
        whose = f" ({', '.join(system)})" if systems.ngroups > 1 else ""
        missing += [name + whose for row, name in enumerate(known) if row not in used]
    extra = [name for name in ids if name not in row_of]
    skipped = unmatched(missing, extra, table.path.name, key.path.name, reading.partial)
    scores = scores[scores.id.isin(row_of)] if extra else scores
    described = _descriptions(key).iloc[[row_of[name] for name in scores.id.tolist()]].set_axis(scores.index)
    if "label" in table.columns:
        own = _descriptions(table).loc[scores.index]
        if conflicts := scores.id[own.label != described.label].tolist():
            raise InputError(
                f"{len(conflicts)} label(s) of {table.path.name} differ from the key's: "
                f"{examples(conflicts)}. Check the key, and that 1 means fake."
            )
        described = described.assign(
            **{name: own[name] for name in ("generator", "speaker") if name not in key.columns}
        )
    return scores.join(described), skipped


def _descriptions(table: Table) -> pd.DataFrame:
    cells, labels = table.cells("generator"), table.labels()
    distinct = sorted(set(cells))
    names = dict(zip(distinct, one_spelling(list(map(generator_named, distinct))), strict=True))
    generators = [names[cell] if is_fake else REAL for cell, is_fake in zip(cells, labels, strict=True)]
    return pd.DataFrame(
        {"label": np.array(labels, int), "generator": generators, "speaker": table.cells("speaker")}
    )
