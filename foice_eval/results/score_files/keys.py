"""The true labels of a score file: its own, or those of a key that it is joined to."""

import re

import numpy as np
import pandas as pd

from foice_dataset.clips import REAL, Skipped, generator_named, one_spelling
from foice_dataset.support.progress import examples
from foice_dataset.tables import Table, label_in_id, match, may_be_decision, stem
from foice_eer_metric import InputError
from foice_eer_metric.problems import option

from ...text import counted
from ..measuring import MAX_DETECTORS
from ..rows import SCORE_COLUMNS, SYSTEM, WRITTEN_SCORE, systems

_THEIRS = "file_"  # before the name of a user's column that is also one of ours, such as `dataset`
_DETECTOR_NAMES = "model|system|checkpoint|ckpt|classifier|detector"
_CONDITION_NAMES = "condition|codec|noise|snr|augment"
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
    headers = _grouping_columns(clips, table) if "score" in clips else {}
    if apart := [headers[name] for name in headers if not clips.duplicated([*keys, name]).any()]:
        advice = _name_systems(apart[0], table)
    elif headers and not clips.duplicated([*keys, *headers]).any():
        advice = (
            f"The columns {examples(headers.values(), 8)} tell them apart: "
            f"name two with {table.choice('detector=COLUMN,condition=COLUMN')}."
        )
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
    """Where no id repeats, only a column's name and its equal groups show several systems."""
    headers = _grouping_columns(clips, table, f"{_DETECTOR_NAMES}|{_CONDITION_NAMES}")
    if headers and clips.duplicated([*SYSTEM, "id"]).any():
        return  # `drop_repeats` tells them apart
    for column, header in headers.items():
        if all(_has_several_systems(own, column, header, table.has_ids) for own in systems(clips)):
            raise InputError(
                f"{table.path} seems to hold several systems, which no figure should pool. "
                f"{_name_systems(header, table)} If it is one system, pass {table.choice('detector=')}.",
                "pooled_systems",
                column=header,
            )


def labels_follow_scores(clips: pd.DataFrame) -> bool:
    """Whether some threshold gives every label, as it gives a detector's own decisions."""
    mixed = [own for own in systems(clips) if own.label.nunique() == 2]
    return bool(mixed) and all(_is_separated(own.score, own.label == 1) for own in mixed)


def refuse_decisions_as_labels(clips: pd.DataFrame, table: Table, even_odds: float | None) -> None:
    """Measured against its own decisions, any detector is perfect."""
    name = table.read_as["columns"]["label"]
    if len(clips) < _FEWEST_TO_DOUBT and not may_be_decision(name):
        return
    is_confidence = _may_be_confidence(clips)
    if not (is_confidence or labels_follow_scores(clips)) or _is_corroborated(clips, table):
        return
    if not (is_confidence or may_be_decision(name)) and _labels_follow_rows(clips, even_odds):
        return
    confirmation = table.choice(f"label={name.removeprefix('column ')}")
    evidence = f"{name} follows the score without one error, so it"
    if is_confidence:
        evidence = f"no score is below one half, as in a classifier's confidence, so {name}"
    raise InputError(
        f"In {table.path}, {evidence} may be the detector's own decision. "
        f"If it is, give the true labels with {option('key')} or name their column. "
        f"If it holds the true labels, confirm that with {confirmation}.",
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


def _grouping_columns(clips: pd.DataFrame, table: Table, pattern: str = ".") -> dict[str, str]:
    """The header of each column that has few enough values to name detectors or conditions."""
    headers = {name: name for name in table.extra} | {"generator": table.header_of("generator")}
    return {
        column: header
        for column, header in headers.items()
        if column in clips
        and re.search(pattern, header.lower())
        and 1 < clips[column].nunique() <= min(MAX_DETECTORS, len(clips) / 2)
    }


def _has_several_systems(clips: pd.DataFrame, column: str, header: str, has_ids: bool) -> bool:
    counts = pd.crosstab(clips.label, clips[column])
    if min(counts.shape) < 2 or counts.nunique(axis=1).gt(1).any():
        return False
    if not has_ids:
        return bool(re.search(f"{_DETECTOR_NAMES}|condition", header.lower()))
    # The ids may number the rows, or have a folder for each system.
    names_detectors = re.fullmatch(f"({_DETECTOR_NAMES})(.?name)?", header.lower())
    return bool(names_detectors or clips.groupby(clips.id.map(stem))[column].nunique().min() > 1)


def _name_systems(column: str, table: Table) -> str:
    options = (table.choice(f"{role}={column}") for role in ("detector", "condition"))
    return f"The column {column} tells them apart: pass {' or '.join(options)}."


def _may_be_confidence(clips: pd.DataFrame) -> bool:
    """A pipeline writes its decision as `label`, and as `score` its confidence, which is high for both."""
    is_high = any(clips.score.between(whole / 2, whole).all() for whole in (1, 100))
    if not is_high or clips.score.nunique() < _FEWEST_TO_DOUBT:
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
    if "generator" in clips:
        real, fake = (set(clips.generator[clips.label == label]) for label in (0, 1))
        if real.isdisjoint(fake) and (len(fake) > 1 or names["generator"] != names["label"]):
            return True
    labelled = zip(clips.id, clips.label, strict=True)
    if table.has_truth_and_decision or all(label_in_id(name) == label for name, label in labelled):
        return True
    # Several detectors or conditions that give each clip the same label have copied it from the truth.
    by_clip = clips.groupby(["dataset", "id"]).label
    is_shared = by_clip.size().min() > 1 and by_clip.nunique().max() == 1
    return bool(is_shared) and not may_be_decision(names["label"])


def _labels_follow_rows(clips: pd.DataFrame, even_odds: float | None) -> bool:
    """Whether the classes alternate or form two blocks, and neither a sort nor even odds explains that."""
    if even_odds is None or clips.score.is_monotonic_increasing or clips.score.is_monotonic_decreasing:
        return False
    lower, upper = sorted((clips.score[clips.label == label] for label in (0, 1)), key=pd.Series.mean)
    n_changes = np.count_nonzero(np.diff(clips.label))
    return n_changes in (1, len(clips) - 1) and not lower.max() <= even_odds <= upper.min()
