"""A score file with its key, a table in memory or a run, as one table of labelled scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd

from foice_dataset.clips import Skipped
from foice_dataset.selection import Selection, find_column
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.options import current_command
from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import examples, note
from foice_dataset.tables import (
    RUN_LAYOUT,
    SYNONYMS,
    Columns,
    LabelValues,
    Need,
    Table,
    as_table,
    chosen_columns,
    describe,
    fitting_ids,
    read_table,
)
from foice_dataset.version import VERSION
from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import option
from foice_eer_metric.records import EerMethod, ScoreType

from ...text import counted
from ..records import BareLabels, Provenance
from ..rows import SYSTEM, UNNAMED, WRITTEN_SCORE, without_shared_folder
from ..run import Run, unmeasured_run
from ..storage import RESULTS, RUN, SCORES
from ..thresholds import HigherIs, Threshold
from . import keys
from .scales import Meaning, default_threshold, read_scale, refuse_unclear_direction

TableSource: TypeAlias = str | Path | pd.DataFrame
ScoreSource: TypeAlias = TableSource | Run


@dataclass(frozen=True)
class Reading:
    """How to read scores, and which of them. `metrics` describes each field."""

    key: TableSource | None = None
    higher_is: HigherIs | None = None
    score_type: ScoreType | None = None
    columns: Columns = None
    key_columns: Columns = None
    real_label: LabelValues = None
    fake_label: LabelValues = None
    partial: bool = False
    method: EerMethod = "interpolated"
    selection: Selection = field(default_factory=Selection)


@dataclass
class _Source:
    """Scores before they are joined to a key or selected from."""

    table: Table
    clips: pd.DataFrame
    thresholds: dict[str, Threshold]
    meaning: Meaning
    fingerprint: str
    run: Run | None = None
    unsaid: Sequence[str] = ()  # the columns that it lacks and we filled in
    key_ids: Sequence[str] = ()  # the names of the key's clips that fit its own


def read_scores(source: ScoreSource, reading: Reading, lenient: bool = False) -> tuple[Run, list[str]]:
    """The scores as a run with no figures yet.

    With `lenient`, a condition on a column that the scores lack is not an error, and is listed instead.
    """
    key = None if reading.key is None else _read_table(reading.key, "label", reading)
    own = _open_run(source, key) or _open_table(cast(TableSource, source), key, reading)
    clips, record = _rows_that_count(own.clips, own.table, reading.selection)
    records, skipped = [record | own.meaning.record], list(own.run.skipped if own.run else ())
    where = _with_short_names(reading.selection.where, own.run)
    # Chosen first, so that no score is asked for in a system that is left out.
    of_systems = {name: where[name] for name in where if name.casefold() in set(SYSTEM) - set(own.unsaid)}
    labelled = clips = clips.loc[Selection(of_systems).apply(clips.assign(label=1)).index]  # of either class
    if key:
        clips, labelled, unmatched, record = _join(own, clips, key, reading)
        records, skipped = [*records, record], skipped + unmatched
    bare = _bare_labels(key or own.table, reading)
    # Judged before any clips are chosen: one generator that fools a detector says nothing of its direction.
    refuse_unclear_direction(labelled, own.meaning, bare, reading.method, own.table.path.name)

    earlier: Provenance = own.run.provenance if own.run else {}
    of_datasets = [each for dataset in earlier.get("datasets", []) for each in dataset.get("read_as", [])]
    names, said = [*records, *of_datasets, *SYNONYMS], clips.drop(columns=list(own.unsaid))
    unmet = [name for name in where if lenient and not find_column(said, name, names, where[name])]
    met = replace(reading.selection, where={name: where[name] for name in where if name not in unmet})
    clips = met.apply(keys.with_generators(clips), names)
    slices = Selection({}, met.by, met.cross).resolve(clips, names)
    files = {own.table.path.name: own.fingerprint}
    if key:
        files[key.path.name] = _fingerprint(cast(TableSource, reading.key))
    provenance: Provenance = {
        "notice": None,
        "limit": None,
        "has_ids": own.table.has_ids,
        "bare_labels": bare,
        **earlier,
        "version": VERSION,
        "command": current_command(),
        "method": reading.method,
        "where": earlier.get("where", {}) | met.where,
        "by": slices.by,
        "cross": slices.cross,
        "files": files,
        "higher_is": own.meaning.scale.higher_is,
        "read_as": records,
        "reading": _sentences(records[1:] if own.run else records, own, clips),
    }
    thresholds = {name: own.thresholds[name] for name in clips.detector.unique()}
    audits = own.run.audits if own.run else {}
    return unmeasured_run(clips, thresholds, provenance, skipped=skipped, audits=audits), unmet


def source_name(source: ScoreSource, in_memory: str = "scores") -> str:
    return Path(source).resolve().name if isinstance(source, str | Path) else in_memory


def _read_table(source: TableSource, need: Need, reading: Reading) -> Table:
    keyword = "columns" if need == "score" else "key_columns"
    options: dict[str, Any] = {"columns": getattr(reading, keyword), "option": keyword}
    options |= {"real_label": reading.real_label, "fake_label": reading.fake_label}
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if any(source.index.names) else source
        cells = {
            str(name): own.astype(object).where(own.notna(), None).tolist() for name, own in frame.items()
        }
        return as_table(cells, "scores" if need == "score" else "key", need, **options)
    if not isinstance(source, str | Path):
        message = f"Got a {type(source).__name__}; expected a path, a DataFrame or, for scores, a Run."
        raise InputError(message, "bad_option")
    return read_table(Path(source), need, **options)


def _fingerprint(source: TableSource) -> str:
    return digest(source.to_csv()) if isinstance(source, pd.DataFrame) else file_digest(Path(source))


def _run_folder(path: Path) -> Path | None:
    """A run's own file stands for the run, which alone knows its scale and its thresholds."""
    if path.name in (SCORES, RESULTS) and RUN.is_ours(path.parent):
        return path.parent
    return path if path.is_dir() else None


def _open_run(source: ScoreSource, key: Table | None) -> _Source | None:
    """A run is never inverted or retyped, and keeps its thresholds."""
    if isinstance(source, Run):
        run, fingerprint = source, digest(source.scores.score.to_numpy().tobytes())
    elif isinstance(source, str | Path) and (folder := _run_folder(Path(source))):
        run, fingerprint = Run.open(folder), file_digest(folder / SCORES)
    else:
        return None
    clips = run.scores.drop_duplicates(["dataset", "id"])
    table = as_table({"id": clips.id.tolist(), "label": clips.label.tolist()}, source_name(source, "the run"))
    read_as: Any = table.read_as | {
        "format": "run",
        "layout": RUN_LAYOUT,
        "columns": {each: each for each in run.scores},
    }
    table = replace(table, read_as=read_as)
    meaning = Meaning(next(iter(run.thresholds.values())).scale, "run", "run")
    key_ids = fitting_ids(table, key)[1] if key else ()
    return _Source(table, run.scores, run.thresholds, meaning, fingerprint, run, key_ids=key_ids)


def _open_table(source: TableSource, key: Table | None, reading: Reading) -> _Source:
    table = _read_table(source, "score", reading)
    if not key and "label" not in table.columns:
        raise InputError(
            f"{table.path} has no labels; give a file of ids and labels with {option('key')}. "
            f"If it does hold them, {table.suggest('label=COLUMN')}",
            "no_labels",
        )
    # Ids are needed only to join; a file with labels of its own may do without.
    ids, key_ids = fitting_ids(table, key) if key else (table.ids() if table.has_ids else table.lines, [])
    described = keys.describe_clips(table)
    written, meaning = read_scale(table, key, reading.score_type, reading.higher_is)
    scale, named = meaning.scale, table.columns.get("detector")
    clips = described.assign(
        detector=without_shared_folder(named) if named else table.path.stem,
        dataset=table.columns.get("dataset", UNNAMED),
        condition=table.columns.get("condition", UNNAMED),
        id=list(map(str, ids)),
        score=scale.as_fake(written),
        **({WRITTEN_SCORE: written} if scale.higher_is == "real" else {}),
    )
    # What the user states of the labels and the systems is obeyed.
    chosen = table.columns if table.is_run else chosen_columns(reading.columns)
    if "label" in clips and "label" not in chosen:
        if not key:
            keys.refuse_decisions_as_labels(clips, table, scale.even_odds)
        elif keys.labels_follow_scores(clips):
            note(f"The labels in {table.path.name} only follow its scores, so those of the key are used.")
            clips = clips.drop(columns="label")
    if not key and {"detector", "condition"}.isdisjoint(chosen):
        keys.refuse_pooled_systems(clips, table)
    thresholds = {
        name: default_threshold(written[rows], meaning)
        for name, rows in clips.groupby("detector", sort=False).indices.items()
    }
    unsaid = [name for name in SYSTEM if name not in table.columns]
    return _Source(table, clips, thresholds, meaning, _fingerprint(source), None, unsaid, key_ids)


def _rows_that_count(
    clips: pd.DataFrame, table: Table, selection: Selection
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table's clips, each once and of an ASVspoof 2021 key only the eval phase, and how they were read."""
    distinct = keys.drop_repeats(clips, table)
    record = {**table.read_as, "rows": len(clips), "repeated_rows": len(clips) - len(distinct)}
    default = table.default_rows([name.casefold() for name in selection.columns])
    if len(default) == len(table):
        return distinct, record
    return distinct.loc[distinct.index.intersection(default)], record | {"phase": "eval"}


def _join(
    own: _Source, clips: pd.DataFrame, key: Table, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame, list[Skipped], dict[str, Any]]:
    """The clips that count, all that the key knows, those left out, and how the key was read."""
    key.labels()  # a key without them is refused here, with the option that names them
    known = keys.describe_clips(key).assign(id=own.key_ids)
    counting, record = _rows_that_count(known, key, reading.selection)
    # Chosen in the key, so that no score is asked for outside the choice.
    where = {
        name: values
        for name, values in reading.selection.where.items()
        if find_column(known, name, [record, *SYNONYMS])
        and (name.casefold() not in SYSTEM or name.casefold() in own.unsaid)
    }
    wanted = Selection(where).apply(keys.with_generators(counting), [record, *SYNONYMS])
    names = own.table.path.name, key.path.name
    whole, skipped = keys.join_key(clips, known[~known.id.duplicated()], wanted.index, names, reading.partial)
    return whole[whole.index.isin(counting.index)].reset_index(drop=True), whole, skipped, record


def _bare_labels(table: Table, reading: Reading) -> BareLabels | None:
    labels = table.read_as["labels"]
    if table.is_run or sorted(labels.values()) != ["fake", "real"]:
        return None
    if any(word_is_fake(value) is not None for value in labels):
        return None
    values = {name: value for value, name in labels.items()}
    is_stated = table.names_label_class or any(
        each not in (None, "", (), []) for each in (reading.real_label, reading.fake_label)
    )
    return {"fake": values["fake"], "real": values["real"], "assumed": not is_stated}


def _with_short_names(where: dict[str, list[str]], run: Run | None) -> dict[str, list[str]]:
    """A run's detector may also be named as it was given to `evaluate`."""
    if not run or "detector" not in where:
        return where
    described = run.provenance["detectors"]
    names = {each.get("source"): name for name, each in described.items()}
    names |= {name: name for name in described}
    wanted = [names.get(name) or names.get(shareable_path(name)) for name in where["detector"]]
    if None in wanted:
        unknown = where["detector"][wanted.index(None)]
        message = f"The run has no detector {unknown!r}; it has {examples(described, 8)}."
        raise InputError(message, "unknown_detector", name=unknown)
    return where | {"detector": cast(list[str], wanted)}


def _sentences(records: list[Any], own: _Source, clips: pd.DataFrame) -> list[str]:
    sentences = []
    for record in records:
        sentences.append(describe(record).replace("\n", " "))
        if repeats := record["repeated_rows"]:
            sentences.append(
                f"Each clip of {record['file']} counts once, "
                f"which leaves out {counted(repeats, 'repeated row')}."
            )
        if "phase" in record:
            sentences.append(f"Only the {record['phase']} phase of {record['file']} is used.")
    sentences.append(f"The scores of {own.table.path.name} are {own.meaning.description}.")
    unclear = [name for name in clips.detector.unique() if own.thresholds[name].scale.score_type == "unknown"]
    if unclear and own.meaning.scale.score_type != "unknown":
        sentences[-1] += f" Those of {examples(unclear)} are on an unclear scale."
    labels = clips.drop_duplicates(["dataset", "id"]).label
    n_real, n_fake = (labels == 0).sum(), (labels == 1).sum()
    if not records or (n_real, n_fake) != (records[-1]["n_real"], records[-1]["n_fake"]):
        sentences[-1] += f" {n_real:,} real and {n_fake:,} fake clips are used."
    return sentences
