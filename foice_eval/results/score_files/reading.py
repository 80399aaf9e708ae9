"""A score file with its key, or a run, as one table of scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired

import numpy as np
import pandas as pd

from foice_dataset.clips import Skipped
from foice_dataset.support.files import file_digest
from foice_dataset.support.progress import examples
from foice_dataset.tables import (
    ReadAs,
    Table,
    as_table,
    chosen_columns,
    describe,
    fitting_ids,
    may_be_decision,
    read_table,
)
from foice_dataset.version import VERSION
from foice_eer_metric import InputError
from foice_eer_metric.cautions import Remedies
from foice_eer_metric.records import ScoreType

from ..records import Provenance
from ..rows import NO_DATASET, SYSTEM, Threshold
from ..runs import SCORES, RunData
from ..slicing import selected
from .keys import conditions_on, described, joined, once_each, with_generators
from .options import Direction, Reading
from .scales import Scale, Source, remedies_for, scale_of

NO_CONDITION = "all"


class FileReadAs(ReadAs):
    """How a score file or a key was read."""

    rows: int
    repeated_rows: int  # those that repeat a clip, and were counted once
    phase: NotRequired[str]  # of an ASVspoof 2021 key, where that phase alone was used by default
    # Of the scores:
    score_type: NotRequired[ScoreType]
    score_type_source: NotRequired[Source]
    higher_is: NotRequired[Direction]
    higher_is_source: NotRequired[Source]


@dataclass(frozen=True)
class ScoreFile:
    scores: pd.DataFrame  # the columns of a run, with higher meaning fake
    scale: Scale
    thresholds: dict[str, Threshold]
    remedies: Remedies
    warnings: list[str]  # about the file as a whole
    unmet: dict[str, list[str]]  # the conditions on columns that it lacks, which the other of two may have
    skipped: list[Skipped]
    provenance: Provenance


@dataclass(frozen=True)
class _Rows:
    """A table's clips, each once."""

    clips: pd.DataFrame
    default: pd.Index  # those that count, which in an ASVspoof 2021 key are the eval phase
    read_as: FileReadAs


def read_scores(path: Path, reading: Reading, threshold: float | None = None) -> ScoreFile:
    """A score file or a run's folder. `threshold` is on the file's own scale."""
    if reading.higher_is not in (None, "fake", "real"):
        raise InputError(f"{reading.name('higher_is')} is {reading.higher_is!r}; expected fake or real.")
    run = RunData.open(path) if path.is_dir() else None
    table = _table_of(run, path) if run else _table(path, reading, is_key=False)
    key = _table(reading.key, reading, is_key=True) if reading.key else None
    if not key and "label" not in table.columns:
        raise InputError(
            f"{path} has no labels; give a file of ids and labels with {reading.name('key')}. "
            f"{table.advice} label=COLUMN, if it holds them."
        )
    has_ids = not {"id", "path"}.isdisjoint(table.columns)
    # Ids are needed only to join; a file with labels of its own may do without.
    ids, known_ids = fitting_ids(table, key) if key else (table.ids() if has_ids else table.lines, [])
    if run:
        clips, scale = run.scores, Scale(np.unique(run.scores.score), run.results[0]["score_type"])
    else:
        clips, scale, threshold = _scored(table, list(map(str, ids)), reading, threshold)
    own = _rows(clips, table, reading)
    records = [_with_scale(own.read_as, scale, run)]

    where = _with_short_names(reading.conditions, run)
    # What the file leaves unsaid, and we filled in, cannot be selected by.
    unsaid = [name for name in SYSTEM if name not in table.columns and not run]
    unsaid = [name for name in unsaid if where.get(name) != [clips[name].iloc[0]]]
    systems = [name for name in ("detector", "dataset", "condition") if name not in unsaid]
    clips = own.clips.loc[own.default]
    clips = selected(clips, {name: where.pop(name) for name in systems if name in where})
    skipped: list[Skipped] = []
    if key:
        known = _rows(described(key).assign(id=known_ids), key, reading)
        records.append(known.read_as)
        # Chosen in the key, so that no score is asked for outside the choice.
        wanted = known.clips.loc[known.default]
        wanted = _chosen(with_generators(wanted), where, lacking={"generator", "speaker"} - set(wanted))
        clips, skipped = joined(clips, known.clips, wanted.index, (path.name, key.path.name), reading)
    clips = _chosen(with_generators(clips), where, lacking=set(unsaid))

    given = Threshold(threshold, "default" if threshold is None else "given")
    thresholds = {
        name: run.thresholds[name] if run and threshold is None else given for name in clips.detector.unique()
    }
    doubt = None if run or key else _about_decisions(table, own.clips, reading)
    provenance: Provenance = {
        "version": VERSION,
        "files": {
            each.name: file_digest(each) for each in (path / SCORES if run else path, reading.key) if each
        },
        "higher_is": scale.higher_is,
        "has_ids": has_ids,
        "notice": run.provenance.get("notice") if run else doubt,
        "limit": run.provenance.get("limit") if run else None,
        "where": reading.conditions,
        "read_as": records,
        "reading": _sentences(records[1:] if run else records, path, scale, clips),
    }
    remedies = remedies_for(scale, [table, key] if key else [table], reading)
    return ScoreFile(
        clips.reset_index(drop=True),
        scale,
        thresholds,
        remedies,
        [doubt] if doubt else [],
        where,
        skipped,
        provenance,
    )


def _table(path: Path, reading: Reading, is_key: bool) -> Table:
    table = read_table(
        path,
        "label" if is_key else "score",
        columns=reading.key_columns if is_key else reading.columns,
        real_label=reading.real_label,
        fake_label=reading.fake_label,
        option=reading.name("key_columns" if is_key else "columns"),
    )
    if is_key:
        table.labels()  # a key without them is refused here, with the option that names them
    return table


def _table_of(run: RunData, path: Path) -> Table:
    """A run's clips, to be matched with a key's."""
    clips = run.scores.drop_duplicates(["dataset", "id"])
    return as_table({"id": clips.id.tolist(), "label": clips.label.tolist()}, path.name)


def _scored(
    table: Table, ids: list[str], reading: Reading, threshold: float | None
) -> tuple[pd.DataFrame, Scale, float | None]:
    """The table's rows and the threshold, with higher meaning fake."""
    values, scale = scale_of(table, reading)
    # Turned together, so that the threshold keeps its place among the scores.
    turned = scale.as_fake(values if threshold is None else np.append(values, threshold))
    clips = described(table).assign(
        detector=table.columns.get("detector", table.path.stem),
        dataset=table.columns.get("dataset", NO_DATASET),
        condition=table.columns.get("condition", NO_CONDITION),
        id=ids,
        score=turned[: len(values)],
    )
    return clips, scale, None if threshold is None else float(turned[-1])


def _about_decisions(table: Table, clips: pd.DataFrame, reading: Reading) -> str | None:
    """A name such as `is_fake` serves for the truth, and for what a detector decided from its own score."""
    name = table.read_as["columns"]["label"]
    if "label" in chosen_columns(reading.columns, reading.name("columns")) or not may_be_decision(name):
        return None
    real, fake = (clips.score[clips.label == label] for label in (0, 1))
    if not (real.max() < fake.min() or fake.max() < real.min()):
        return None
    return (
        f"The column {name} follows the score without one error, so it may be the detector's own decision, "
        f"which would make these figures meaningless. If so, give the true labels with {reading.name('key')} "
        f"and {reading.advice('columns', 'label=')}; "
        f"if it is the truth, {reading.advice('columns', f'label={name}')}."
    )


def _rows(clips: pd.DataFrame, table: Table, reading: Reading) -> _Rows:
    distinct = once_each(clips, table)
    record = FileReadAs(**table.read_as, rows=len(clips), repeated_rows=len(clips) - len(distinct))
    default = table.default_rows([name.casefold() for name in (*reading.where, *reading.sliced_by)])
    if len(default) == len(table):
        return _Rows(distinct, distinct.index, record)
    return _Rows(distinct, distinct.index.intersection(default), {**record, "phase": "eval"})


def _with_scale(record: FileReadAs, scale: Scale, run: RunData | None) -> FileReadAs:
    if run:
        record = {**record, "format": "run", "columns": {name: name for name in run.scores}}
    return {
        **record,
        "score_type": scale.score_type,
        "score_type_source": scale.score_type_source,
        "higher_is": scale.higher_is,
        "higher_is_source": scale.higher_is_source,
    }


def _with_short_names(where: dict[str, list[str]], run: RunData | None) -> dict[str, list[str]]:
    """A run's detector may also be named as it was given to `evaluate`."""
    if not run or "detector" not in where:
        return where
    names = {each.get("source"): name for name, each in run.provenance.get("detectors", {}).items()}
    wanted = [name if name in run.thresholds else names.get(name, name) for name in where["detector"]]
    if unknown := [name for name in wanted if name not in run.thresholds]:
        raise InputError(
            f"No detector {unknown[0]!r} in the scores; they have {examples(run.thresholds, 8)}."
        )
    return {**where, "detector": wanted}


def _chosen(clips: pd.DataFrame, where: dict[str, list[str]], lacking: set[str]) -> pd.DataFrame:
    """The clips that meet the conditions on their own columns, which are taken out of `where`."""
    columns = conditions_on(clips.drop(columns=list(lacking)), where)
    return selected(clips, {column: where.pop(name) for name, column in columns.items()})


def _sentences(records: list[FileReadAs], path: Path, scale: Scale, clips: pd.DataFrame) -> list[str]:
    sentences = []
    for record in records:
        sentences.append(describe(record).replace("\n", " "))
        if record["repeated_rows"]:
            sentences.append(
                f"{record['repeated_rows']} row(s) of {record['file']} repeat a clip and agree with its "
                "first row, so each clip is counted once, from that row."
            )
        if "phase" in record:
            sentences.append(f"Only the {record['phase']} phase of {record['file']} is used.")
    labels = clips.drop_duplicates(["dataset", "id"]).label
    sentences.append(
        f"The scores of {path.name} are {scale.description}. "
        f"{(labels == 0).sum()} real and {(labels == 1).sum()} fake clips are used."
    )
    return sentences
