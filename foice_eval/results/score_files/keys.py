"""The true labels of a score file: its own, or those of a key that it is joined to."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from foice_dataset.clips import REAL, Skipped, generator_named, one_spelling
from foice_dataset.support.progress import examples
from foice_dataset.tables import Table, match, may_be_decision
from foice_eer_metric import InputError
from foice_eer_metric.problems import option

from ...text import counted
from ..measuring import MAX_DETECTORS
from ..rows import SCORE_COLUMNS, SYSTEM, WRITTEN_SCORE, systems

_THEIRS = "file_"  # before the name of a user's column that is also one of ours, such as `dataset`
_SYSTEM_NAMES = re.compile("model|system|checkpoint|ckpt|classifier|detector|condition", re.IGNORECASE)
_FEWEST_TO_DOUBT = 8  # on fewer clips, most detectors make no mistake


def describe_clips(table: Table) -> pd.DataFrame:
    """For each row: its label, generator and speaker where the table has them, and every further column."""
    roles = ("generator", "speaker", "path", "split", "text")
    columns = {role: table.columns[role] for role in roles if role in table.columns}
    columns |= {
        _THEIRS + name if name in (*SCORE_COLUMNS, WRITTEN_SCORE) else name: cells
        for name, cells in table.extra.items()
    }
    labels = {"label": np.array(table.labels(), int)} if "label" in table.columns else {}
    return pd.DataFrame({**labels, **columns}, index=range(len(table)))


def without_shared_folder(names: list[str]) -> list[str]:
    """Detectors that are named by their checkpoints' absolute paths get names that can be shared."""
    paths = {name for name in set(names) if Path(name).is_absolute()}
    if not paths:
        return names
    shared = os.path.commonpath([Path(path).parent for path in paths])
    return [os.path.relpath(name, shared) if name in paths else name for name in names]


def with_generators(clips: pd.DataFrame) -> pd.DataFrame:
    """Labelled clips with one spelling of each generator, and a speaker, even where the table has neither."""
    clips = clips.assign(**{name: "" for name in ("generator", "speaker") if name not in clips})
    distinct = sorted(clips.generator.unique())
    names = dict(zip(distinct, one_spelling(list(map(generator_named, distinct))), strict=True))
    return clips.assign(generator=clips.generator.map(names).where(clips.label == 1, REAL))


def drop_repeats(clips: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Of the rows that repeat a clip, the first. They must agree."""
    keys = [name for name in (*SYSTEM, "id") if name in clips]
    if clips.id.is_unique or not clips.duplicated(keys).any():
        return clips
    facts = with_generators(clips) if "label" in clips else clips
    distinct = facts.drop_duplicates([name for name in SCORE_COLUMNS if name in facts])
    if not len(conflicts := distinct.id[distinct.duplicated(keys)].unique()):
        return clips.loc[distinct.index]
    if "score" in clips and (column := _column_of_systems(clips, table)):
        advice = _name_systems(column, table)
    else:
        advice = f"Keep one row for each clip. If the rows are different clips, {table.suggest('id=COLUMN')}"
        if {"label", "score"} <= set(clips) and not distinct.duplicated([*keys, "label"]).any():
            advice += f" If real and fake clips only share their names, pass {table.choice('id=,path=')}."
    raise InputError(
        f"{table.path} has {counted(len(conflicts), 'duplicate id')} whose rows disagree: "
        f"{examples(conflicts)}. {advice}",
        "duplicate_ids",
        ids=list(conflicts),
    )


def refuse_pooled_systems(clips: pd.DataFrame, table: Table) -> None:
    """With no ids to repeat, only a column's name and its equal groups show several systems."""
    if not table.has_ids and (column := _column_of_systems(clips, table)):
        raise InputError(
            f"{table.path} seems to hold several systems, which no figure should pool. "
            f"{_name_systems(column, table)} If it is one system, pass {table.choice('detector=')}.",
            "pooled_systems",
            column=column,
        )


def labels_follow_scores(clips: pd.DataFrame) -> bool:
    """Whether some threshold gives every label, as it gives a detector's own decisions."""
    mixed = [own for own in systems(clips) if own.label.nunique() == 2]
    return bool(mixed) and all(_is_separated(own.score, own.label == 1) for own in mixed)


def refuse_decisions_as_labels(clips: pd.DataFrame, table: Table) -> None:
    """Measured against its own decisions, any detector is perfect."""
    name = table.read_as["columns"]["label"]
    if len(clips) < _FEWEST_TO_DOUBT and not may_be_decision(name):
        return
    is_confidence = _may_be_confidence(clips)
    if not (is_confidence or labels_follow_scores(clips)) or _is_corroborated(clips, table):
        return
    evidence = f"{name} follows the score without one error, so it"
    if is_confidence:
        evidence = f"no score is below one half, as in a classifier's confidence, so {name}"
    raise InputError(
        f"In {table.path}, {evidence} may be the detector's own decision. "
        f"If it is, give the true labels with {option('key')}. If it holds the true labels, "
        f"confirm that with {table.choice(f'label={name}'.replace('=column ', '='))}.",
        "labels_follow_scores",
        column=name,
    )


def join_key(
    scores: pd.DataFrame, known: pd.DataFrame, wanted: pd.Index, names: tuple[str, str], partial: bool
) -> tuple[pd.DataFrame, list[Skipped]]:
    """The scored clips with the key's columns, indexed by its rows. Those in `wanted` must all be scored."""
    codes, distinct = pd.factorize(scores.id)
    ids, known_ids = distinct.to_numpy().tolist(), known.id.to_numpy().tolist()
    rows = pd.Series(np.array(match(ids, known_ids), float)[codes], scores.index)  # NaN where there is none
    if rows.isna().all():
        raise InputError(
            f"No id of {names[0]} ({examples(ids)}) is in {names[1]} ({examples(known_ids)}). Check that the "
            f"key belongs to these scores, or name its ids with {option('key_columns', 'id=COLUMN')}.",
            "no_shared_ids",
        )
    needed = known.index.get_indexer(wanted)
    by_system = rows.groupby([scores.detector, scores.condition], sort=False)
    missing = [
        known_ids[row] + (f" ({', '.join(system)})" if by_system.ngroups > 1 else "")
        for system, own in by_system
        for row in needed[~np.isin(needed, own)]
    ]
    extra = scores.id[rows.isna()].unique().tolist()
    skipped = list_unmatched(missing, extra, *names, partial and rows.isin(needed).any())
    theirs = known.iloc[rows.dropna().astype(int)]
    scores = scores[rows.notna()].set_axis(theirs.index)
    if "label" in scores and (
        conflicts := scores.id[scores.label.to_numpy() != theirs.label.to_numpy()].tolist()
    ):
        raise InputError(
            f"{names[0]} and {names[1]} disagree on {counted(len(conflicts), 'label')}: "
            f"{examples(conflicts)}. Check the key, or if only the key has the true labels, "
            f"pass {option('columns', 'label=')}.",
            "conflicting_labels",
            ids=conflicts,
        )
    # Where both have a further column, the key's has the name.
    shadowed = {name: _THEIRS + name for name in scores if name in theirs and name not in SCORE_COLUMNS}
    scores = scores.rename(columns={name: new for name, new in shadowed.items() if new not in scores})
    return pd.concat([scores.drop(columns=theirs.columns, errors="ignore"), theirs], axis=1), skipped


def list_unmatched(
    missing: list[str], extra: list[str], here: str, there: str, partial: bool
) -> list[Skipped]:
    """Ids that only one side has: an error, or with `partial`, a record of what was left out."""
    sides = ((missing, f"missing from {here}"), (extra, f"extra, not in {there}"))
    if (missing or extra) and not partial:
        found = "; ".join(
            f"{counted(len(ids), 'id')} {reason}: {examples(ids)}" for ids, reason in sides if ids
        )
        raise InputError(
            f"{found}.\nFix the files, or pass {option('partial', True)} to use the clips that both have.",
            "unmatched_ids",
            missing=missing,
            extra=extra,
        )
    return [{"id": name, "reason": reason} for ids, reason in sides for name in ids]


def _column_of_systems(clips: pd.DataFrame, table: Table) -> str | None:
    """The header of a column whose every value has the same clips, as detectors and conditions do."""
    headers = {name: name for name in table.extra if name in clips}
    if "generator" in clips:
        headers["generator"] = table.header_of("generator")
    for column, header in headers.items():
        if not header or not 1 < clips[column].nunique() <= min(MAX_DETECTORS, len(clips) / 2):
            continue
        if table.has_ids:
            if not clips.duplicated([*SYSTEM, "id", column]).any():
                return header
        elif (
            _SYSTEM_NAMES.search(header)
            and pd.crosstab(clips.label, clips[column]).nunique(axis=1).eq(1).all()
        ):
            return header
    return None


def _name_systems(column: str, table: Table) -> str:
    options = (table.choice(f"{role}={column}") for role in ("detector", "condition"))
    return f"The column {column} tells them apart: pass {' or '.join(options)}."


def _may_be_confidence(clips: pd.DataFrame) -> bool:
    """A pipeline writes its decision as `label`, and as `score` its confidence, which is high for both."""
    if not clips.score.between(0.5, 1).all() or clips.score.nunique() < _FEWEST_TO_DOUBT:
        return False
    return bool(clips.label.nunique() == 2 and abs(clips.score.rank().corr(clips.label)) < 0.4)


def _is_separated(scores: pd.Series, is_fake: pd.Series) -> bool:
    lower, upper = sorted((scores[is_fake], scores[~is_fake]), key=pd.Series.mean)
    # Scores that were rounded after the decision can tie at the threshold.
    is_rounded = lower.max() == upper.min() and lower.min() < lower.max() < upper.max()
    return bool(lower.max() < upper.min() or (is_rounded and scores.nunique() > _FEWEST_TO_DOUBT))


def _is_corroborated(clips: pd.DataFrame, table: Table) -> bool:
    """Whether something that no detector writes agrees with the labels."""
    names = table.read_as["columns"]
    if names.get("generator", names["label"]) != names["label"]:
        real, fake = (set(clips.generator[clips.label == label]) for label in (0, 1))
        if real.isdisjoint(fake):
            return True
    # Several detectors or conditions that give each clip the same label have copied it from the truth.
    by_clip = clips.groupby(["dataset", "id"]).label
    return table.has_ids and bool(by_clip.size().min() > 1 and by_clip.nunique().max() == 1)
