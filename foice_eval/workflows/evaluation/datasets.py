"""The datasets of a run, and which of their clips are scored."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from foice_dataset.storage import BuiltDataset, balanced_sample
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...detectors.names import folder_names
from ...results.slicing import as_text, column_named, groups_of, selected
from .plan import Plan

Datasets = dict[str, BuiltDataset]  # by name, the main one first


def open_datasets(data: str | Path | Sequence[str | Path]) -> Datasets:
    folders = [data] if isinstance(data, str | Path) else list(data)
    if not folders:
        raise InputError("No dataset was given; expected at least one.")
    opened = {str(Path(folder).resolve()): BuiltDataset.open(folder) for folder in folders}
    if len(opened) < len(folders):
        note("A dataset that is given more than once is scored once.")
    return {name: opened[folder] for name, folder in folder_names(opened).items()}


def chosen_clips(datasets: Datasets, plan: Plan) -> dict[str, pd.DataFrame]:
    """The clips to score, by dataset. Every mistake in the plan shows here, before any long work."""
    for dataset in datasets.values():
        dataset.require_split(plan.split)
    if plan.threshold == "validation":
        next(iter(datasets.values())).require_split("validation")
    described = [
        dataset.describe(dataset.select(plan.split)).assign(dataset=name)
        for name, dataset in datasets.items()
    ]
    clips = selected(with_one_type(described), plan.slicing.where)
    for name in (*plan.slicing.by, *plan.slicing.cross):
        groups_of(clips, column_named(clips.drop(columns="split"), name))  # a run has one split
    chosen = {str(name): sampled(own, plan.limit) for name, own in clips.groupby("dataset", sort=False)}
    for name in datasets.keys() - chosen.keys():
        note(f"No clip of {name} meets the conditions, so it is left out.")
    return chosen


def sampled(clips: pd.DataFrame, limit: int | None) -> pd.DataFrame:
    """A seeded, balanced choice of ids, each in all its conditions."""
    if limit is None:
        return clips
    return clips[
        clips.id.isin(balanced_sample(zip(clips.id, clips.generator, clips.split, strict=True), limit))
    ]


def with_one_type(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The tables end to end. A column of numbers in one and of words in another becomes text.

    `Gender` in one and `gender` in another are one column, under the first spelling.
    """
    spellings: dict[str, str] = {}
    respelled = []
    for table in tables:
        names = {name: spellings.setdefault(name.casefold(), name) for name in table}
        respelled.append(table.rename(columns={old: new for old, new in names.items() if new not in table}))
    joined = pd.concat(respelled, ignore_index=True)
    mixed = [name for name in joined if joined[name].dtype == object]
    return joined.assign(**{name: joined[name].map(as_text, "ignore") for name in mixed})
