"""What a table says of each clip, and joining scores to a key."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from foice_dataset.clips import REAL, Skipped, generator_named, one_spelling
from foice_dataset.support.progress import examples
from foice_dataset.tables import Table, match
from foice_eer_metric import InputError

from ..rows import SCORE_COLUMNS, SYSTEM
from .options import Reading

# Before the name of a user's column that is also one of ours, such as `dataset`.
THEIRS = "file_"


def described(table: Table) -> pd.DataFrame:
    """For each row: its label, generator and speaker where the table has labels, and every further column."""
    further: dict[str, list[str]] = {
        role: table.columns[role] for role in ("path", "split", "text") if role in table.columns
    }
    further |= {
        THEIRS + name if name in SCORE_COLUMNS else name: cells for name, cells in table.extra.items()
    }
    own: dict[str, list[str]] = {
        role: table.columns[role] for role in ("generator", "speaker") if role in table.columns
    }
    labels = {"label": np.array(table.labels(), int)} if "label" in table.columns else {}
    return pd.DataFrame({**labels, **own, **further}, index=range(len(table)))


def with_generators(clips: pd.DataFrame) -> pd.DataFrame:
    """Labelled clips with one spelling of each generator, and a speaker, even where the table has neither."""
    clips = clips.assign(**{name: "" for name in ("generator", "speaker") if name not in clips})
    distinct = sorted(clips.generator.unique())
    names = dict(zip(distinct, one_spelling(list(map(generator_named, distinct))), strict=True))
    return clips.assign(generator=clips.generator.map(names).where(clips.label == 1, REAL))


def once_each(clips: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Of the rows that repeat a clip, the first. They must agree."""
    keys = [name for name in (*SYSTEM, "id") if name in clips]
    if clips.id.is_unique or not clips.duplicated(keys).any():
        return clips
    facts = with_generators(clips) if "label" in clips else clips
    distinct = facts.drop_duplicates([name for name in SCORE_COLUMNS if name in facts])
    if len(conflicts := distinct.id[distinct.duplicated(keys)].unique()):
        other = "id=COLUMN"
        if "score" in clips:
            other += ", detector=COLUMN or condition=COLUMN, or to use no ids, id=,path="
        raise InputError(
            f"{table.path} has {len(conflicts)} duplicate id(s): {examples(conflicts)}. "
            "Their rows disagree; keep one row for each clip.\n"
            f"If they are different trials, another column may tell them apart. {table.advice} {other}."
        )
    return clips.loc[distinct.index]


def joined(
    scores: pd.DataFrame, known: pd.DataFrame, wanted: pd.Index, names: tuple[str, str], reading: Reading
) -> tuple[pd.DataFrame, list[Skipped]]:
    """The scores of the key's `wanted` rows, with its columns. Those of its other rows are not extra."""
    codes, distinct = pd.factorize(scores.id)
    ids, known_ids = distinct.to_numpy().tolist(), known.id.to_numpy().tolist()
    rows = pd.Series(np.array(match(ids, known_ids), float)[codes], scores.index)  # NaN where there is none
    if rows.isna().all():
        raise InputError(
            f"No id of {names[0]} ({examples(ids)}) is in {names[1]} ({examples(known_ids)}); check that "
            f"the key belongs to these scores, or name the ids with {reading.name('key_columns')} id=COLUMN."
        )
    needed = known.index.get_indexer(wanted)
    systems = rows.groupby([scores.detector, scores.condition], sort=False)
    missing = [
        known_ids[row] + (f" ({', '.join(system)})" if systems.ngroups > 1 else "")
        for system, own in systems
        for row in needed[~np.isin(needed, own)]
    ]
    is_used = rows.isin(needed)
    extra = scores.id[rows.isna()].unique().tolist()
    skipped = unmatched(missing, extra, *names, reading.partial and is_used.any())
    scores = scores[is_used]
    theirs = known.iloc[rows[is_used].astype(int)].set_axis(scores.index)
    if "label" in scores and (conflicts := scores.id[scores.label != theirs.label].tolist()):
        raise InputError(
            f"{len(conflicts)} label(s) of {names[0]} differ from the key's: {examples(conflicts)}. "
            f"Check the key, or if those are not the true labels, {reading.advice('columns', 'label=')}."
        )
    # Where both have a further column, the key's has the name.
    shadowed = {name: THEIRS + name for name in scores if name in theirs and name not in SCORE_COLUMNS}
    scores = scores.rename(columns={name: new for name, new in shadowed.items() if new not in scores})
    return pd.concat([scores.drop(columns=theirs.columns, errors="ignore"), theirs], axis=1), skipped


def unmatched(
    missing: list[str], extra: list[str], here: object, there: object, partial: bool
) -> list[Skipped]:
    """Ids that only one side has: an error, or with `partial`, a record of what was left out."""
    sides = ((missing, f"missing from {here}"), (extra, f"extra, not in {there}"))
    if (missing or extra) and not partial:
        found = "; ".join(f"{len(ids)} id(s) {reason}: {examples(ids)}" for ids, reason in sides if ids)
        raise InputError(f"{found}.\nMend the files, or pass --partial to use the clips that both have.")
    return [{"id": name, "reason": reason} for ids, reason in sides for name in ids]


def column_of(clips: pd.DataFrame, name: str) -> str | None:
    """The column that a user means. Their own `dataset` comes before ours, if ours is constant."""
    columns = {column.casefold(): column for column in clips.columns}
    name = name.casefold()
    if THEIRS + name in columns and (name not in columns or (name in SYSTEM and clips[name].nunique() == 1)):
        return columns[THEIRS + name]
    return columns.get(name)


def conditions_on(clips: pd.DataFrame, where: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The column of these clips for each condition that they can meet."""
    return {name: column for name in where if (column := column_of(clips, name))}
