"""A run on disk, in today's format and in every earlier one. docs/formats.md describes them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from foice_dataset.support.documents import validate
from foice_dataset.support.files import read_record, to_json
from foice_dataset.support.outputs import Output, OutputKind, finish_swap
from foice_dataset.support.privacy import shareable, shareable_path
from foice_eer_metric import InputError
from foice_eer_metric.records import EerMethod
from foice_eer_metric.systems import USUAL_FALSE_ALARM_RATE

from ..detectors.names import free_name
from .comparing.study import added_to_study
from .measuring import MEASURED, mark_seen, measure_row
from .records import Provenance
from .rows import ALL_GENERATORS, SCORE_COLUMNS, UNNAMED, WRITTEN_SCORE, systems, without_shared_folder
from .thresholds import HigherIs, Scale, Threshold, ThresholdSource, TypeOrUnknown

FORMAT = 3
SCORES, RESULTS, REPORT = "scores.parquet", "results.json", "report.html"
TABLES = (*MEASURED, "cross_summary", "shortcuts")


def _is_run(folder: Path) -> bool:
    try:
        record = read_record(folder / RESULTS, FORMAT)
    except (InputError, OSError):
        return False
    return "provenance" in record and not any((folder / name).is_dir() for name in (SCORES, REPORT))


RUN = OutputKind("run", (RESULTS, SCORES, REPORT), _is_run)


class _Row(BaseModel):
    """The metric gains keys from release to release, so only those that every release wrote are asked for."""

    detector: str
    dataset: str
    condition: str
    threshold: float | None
    threshold_source: ThresholdSource
    method: EerMethod
    n_real: int
    n_fake: int
    eer: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    far: float | None
    frr: float | None
    undefined: dict[str, str]
    warnings: list[str]


class _GeneratorRow(_Row):
    generator: str


class _Detector(BaseModel):
    threshold: float | None
    threshold_source: ThresholdSource
    threshold_fitted_on: dict[str, Any] | None
    score_type: TypeOrUnknown
    higher_is: HigherIs
    generators_seen: list[str]


class _Provenance(BaseModel):
    method: EerMethod
    detectors: dict[str, _Detector]


class _Record(BaseModel):
    results: list[_GeneratorRow]
    pooled: list[_GeneratorRow]
    by: list[_Row]
    cross: list[_GeneratorRow]
    own_corpus: list[_GeneratorRow]
    cross_summary: list[dict[str, Any]]
    leaderboard: list[dict[str, Any]]
    shortcuts: list[dict[str, Any]]
    skipped: list[dict[str, Any]]
    provenance: _Provenance
    audits: dict[str, dict[str, Any]]
    study: dict[str, Any] | None
    gate: dict[str, Any] | None


def read_run(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The scores and the record, in today's format."""
    finish_swap(folder, RUN)
    if not (folder / RESULTS).is_file() or not (folder / SCORES).is_file():
        raise InputError(f"{folder} is not a run; expected {RESULTS} and {SCORES} in it.", "not_a_run")
    record = read_record(folder / RESULTS, FORMAT)
    try:
        scores = pd.read_parquet(folder / SCORES)
    except (ValueError, OSError, pa.ArrowException):
        raise InputError(f"{folder / SCORES} is damaged; run the evaluation again.", "damaged_run") from None
    try:
        scores, record = upgrade(scores, record)
        validate(_Record, record, RESULTS)
        detectors = set(scores[SCORE_COLUMNS].detector.unique())
        if (
            detectors
            == {row["detector"] for row in record["results"]}
            == set(record["provenance"]["detectors"])
        ):
            return scores, record
        cause = "it belongs to other scores"
    except (InputError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).rstrip(".") if isinstance(error, InputError) else "a key or a column is missing"
    raise InputError(f"The run in {folder} is incomplete ({cause}); run the evaluation again.", "damaged_run")


def write_run(output: Output, scores: pd.DataFrame, record: dict[str, Any], page: str) -> None:
    """An earlier run in the folder is kept, unless this one holds all of it."""
    with output.replacing(keep=not _holds_earlier_run(scores, record, output.folder)) as new:
        (new / RESULTS).write_text(to_json(record), "utf-8")
        (new / REPORT).write_text(page, "utf-8")
        scores.to_parquet(new / SCORES, index=False)


def with_defaults(provenance: Mapping[str, Any], thresholds: Mapping[str, Threshold]) -> Provenance:
    """The provenance with these thresholds, and with every key that all runs have."""
    usual = {
        "method": "interpolated",
        "false_alarm_rate": USUAL_FALSE_ALARM_RATE,
        "asked_rate": False,
        "seed": 0,
    }
    unknown = {"generators_seen": [], "training_data_known": False, "problems": [], "warnings": []}
    detectors = {
        name: {**unknown, **provenance.get("detectors", {}).get(name, {}), **threshold.record}
        for name, threshold in thresholds.items()
    }
    return cast(
        Provenance, {**usual, "where": {}, "by": [], "cross": [], **provenance, "detectors": detectors}
    )


def without_paths(value: Any) -> Any:
    """A record whose texts hold no absolute path, and no credentials from an address."""
    if isinstance(value, Mapping):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_paths, value))
    if isinstance(value, os.PathLike):
        return shareable_path(value)
    if isinstance(value, str) and ("/" in value or "\\" in value):
        return shareable(shareable_path(value) if value[0] in "/\\~" or value[1:2] == ":" else value)
    return value


def upgrade(scores: pd.DataFrame, record: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A run of any earlier format, in today's. No figure that it stored changes."""
    found = record["format"]
    if found == 1:
        scores, record = _shorten_names(*_add_datasets(scores, record))
    if found <= 2:
        scores, record = _add_scales_and_problems(scores, record)
    if found == 1:
        made = record["provenance"]
        record["pooled"] = [measure_row(clips, made, generator=ALL_GENERATORS) for clips in systems(scores)]
    if found <= 2 and record["study"]:
        record["study"] |= added_to_study(record["results"], scores)
    return scores, record


def _add_datasets(scores: pd.DataFrame, record: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Format 1 told a further dataset only by the ending of its conditions."""
    described = record["provenance"].get("datasets", [])
    first = described[0]["name"] if described else UNNAMED
    endings = {}
    for further in described[1:]:  # its folder may have had the name of the first
        ending, further["name"] = f"@{further['name']}", free_name(further["name"], [first])
        endings[ending] = further["name"]
    dataset_of = {
        condition: next((name for ending, name in endings.items() if condition.endswith(ending)), first)
        for condition in scores.condition.unique()
    }
    return scores.assign(dataset=scores.condition.map(dataset_of)), {
        **{name: [] for name in (*TABLES, "leaderboard")},
        **record,
        "results": [row | {"dataset": dataset_of[row["condition"]]} for row in record["results"]],
        "audits": {first: record["audit"]} if record["audit"] else {},
    }


def _shorten_names(scores: pd.DataFrame, record: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Format 1 named a detector by what the user gave, which may be an absolute path."""
    given = scores.detector.unique().tolist()
    names = dict(zip(given, without_shared_folder(given), strict=True))

    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {rename(key): rename(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(rename, value))
        return names.get(value, value)

    record = rename(record)
    for source, name in names.items():
        record["provenance"].get("detectors", {}).get(name, {}).setdefault("source", source)
    return scores.assign(detector=scores.detector.map(names)), record


def _add_scales_and_problems(
    scores: pd.DataFrame, record: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Formats 1 and 2 had the scale in their rows, warnings as text, and no detectors for a score file."""
    made, first = record["provenance"], record["results"][0]
    scale = Scale(first["score_type"], made.get("higher_is", "fake"))
    if scale.higher_is == "real":
        scores = scores.assign(**{WRITTEN_SCORE: scale.as_written(scores.score)})
    thresholds = {}
    for row in record["results"]:
        calibration = made.get("detectors", {}).get(row["detector"], {}).get("calibration")
        fitted_on = calibration if row["threshold_source"] == "calibrated" else None
        thresholds[row["detector"]] = Threshold(row["threshold"], row["threshold_source"], scale, fitted_on)
    rate = first["false_alarm_rate"]
    described = made.get("detectors", thresholds)
    made = with_defaults(
        made | {"false_alarm_rate": rate, "asked_rate": rate != USUAL_FALSE_ALARM_RATE},
        {name: thresholds[name] for name in described},
    )

    def problems(owner: Mapping[str, Any]) -> list[dict[str, Any]]:
        kept = [text for text in owner["warnings"] if made["asked_rate"] or "too few real clips" not in text]
        return [_stored_problem(text, owner) for text in kept]

    detectors = made["detectors"]
    for detector in detectors.values():
        detector["problems"] = problems(detector)
        if calibration := detector.get("calibration"):
            calibration.setdefault("recordings", None)
    tables = {
        name: [
            mark_seen(row | {"problems": problems(row)}, detectors[row["detector"]]) for row in record[name]
        ]
        for name in MEASURED
    }
    return scores, {**record, **tables, "provenance": made, "gate": None}


def _stored_problem(text: str, row: Mapping[str, Any]) -> dict[str, Any]:
    known = {
        "check the polarity": ("worse_than_chance", {"eer": row.get("eer"), "beyond_doubt": False}),
        "that of real clips": ("one_sided", {"called": "real"}),
        "that of fake clips": ("one_sided", {"called": "fake"}),
        "heavily tied": ("coarse_scores", {}),
        "every clip is real": ("one_class", {"present": "real"}),
        "every clip is fake": ("one_class", {"present": "fake"}),
    }
    code, data = next(
        (each for phrase, each in known.items() if phrase in text), ("stored_warning", {"text": text})
    )
    return {"code": code, "data": data}


def _holds_earlier_run(scores: pd.DataFrame, record: dict[str, Any], folder: Path) -> bool:
    try:
        old_scores, old = read_run(folder)
    except InputError:
        return False
    rows = {to_json(row) for name in TABLES for row in record[name]}
    named = {*record["provenance"]["detectors"], *record["provenance"].get("failed", ())}
    same_scores = old_scores[SCORE_COLUMNS].merge(scores[SCORE_COLUMNS].drop_duplicates())
    return (
        all(to_json(row) in rows for name in TABLES for row in old[name])
        and named >= set(old["provenance"].get("failed", ()))
        and old["study"] in (None, record["study"])
        and len(same_scores) == len(old_scores)
    )
