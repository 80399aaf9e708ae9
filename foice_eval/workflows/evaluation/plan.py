"""What an evaluation is to do: its options, its datasets, and which of their clips are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import pandas as pd

from foice_dataset.selection import Selection, SelectionOptions, balanced_sample
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import digest
from foice_dataset.support.options import Number, Option
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.records import EerMethod

from ...detectors.names import folder_names
from ...results.measuring import check_size
from ...results.merging import concat_clips
from ...results.records import DatasetProvenance, Provenance
from ...scoring.scorer import SkipFailures, Window

DataSource: TypeAlias = str | Path | object  # a built dataset's folder, or a `datasets.Dataset`
Datasets = dict[str, BuiltDataset]  # by name, the main one first
ThresholdChoice = Number | Literal["validation"] | None


class ScoringOptions(SelectionOptions, total=False):
    """What `evaluate` and `study` share."""

    window: Window
    threshold: Annotated[
        ThresholdChoice,
        Option(
            "Where to decide: a number in log-odds, or validation for each detector's EER point on the clean "
            "audio of that split. By default a calibrated detector's own threshold, and otherwise 0.",
            "T|validation",
        ),
    ]
    skip_failures: SkipFailures


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The choices that decide an evaluation, whatever the detectors. `evaluate` describes each."""

    split: str = "test"
    window: float | None = None
    threshold: ThresholdChoice = None
    method: EerMethod = "interpolated"
    selection: Selection = field(default_factory=Selection)
    limit: int | None = None
    shortcuts: bool = False
    skip_failures: bool = False
    cache: bool = True
    marks_further_datasets: bool = False  # a study names their conditions CONDITION@DATASET

    @classmethod
    def of(cls, options: Mapping[str, Any], **others: Any) -> Self:
        """From a function's options. Other keys are ignored."""
        given = {each.name: options[each.name] for each in fields(cls) if each.name in options}
        return cls(**given | others, selection=Selection.of(options))

    def choose_clips(self, datasets: Datasets) -> tuple[dict[str, pd.DataFrame], Selection]:
        """The clips to score, by dataset, and their slices. Mistakes show here, before any long work."""
        if self.threshold == "validation":
            next(iter(datasets.values())).require_split("validation")
        for dataset in datasets.values():
            dataset.require_split(self.split)
        read_as = [record for dataset in datasets.values() for record in dataset.read_as]
        described = [
            each.describe(each.select(self.split)).assign(dataset=name) for name, each in datasets.items()
        ]
        clips = self.selection.apply(concat_clips(described), read_as)
        # A run has one split, so it keeps no such column.
        slices = replace(self.selection, where={}).resolve(clips.drop(columns="split"), read_as)
        check_size(clips.assign(detector=""), slices.by, slices.cross)
        chosen = {
            str(name): take_subset(own, self.limit) for name, own in clips.groupby("dataset", sort=False)
        }
        for name in datasets.keys() - chosen.keys():
            note(f"No clip of {name} meets the conditions, so it is left out.")
        return chosen, slices

    @property
    def record(self) -> Provenance:
        return {
            "split": self.split,
            "method": self.method,
            "limit": self.limit,
            "where": self.selection.where,
        }


def open_datasets(data: DataSource | Sequence[DataSource], split: str = "test") -> Datasets:
    """`split` is given to a `datasets.Dataset`, which has none of its own."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No dataset was given; expected at least one.", "bad_option", name="data")
    opened = {str(each.folder.resolve()): each for each in (_open(source, split) for source in sources)}
    if len(opened) < len(sources):
        note("A dataset that is given more than once is scored once.")
    return {name: opened[folder] for name, folder in folder_names(opened).items()}


def take_subset(clips: pd.DataFrame, limit: int | None) -> pd.DataFrame:
    """A seeded, balanced choice of ids, each in all its conditions."""
    if limit is None:
        return clips
    described = zip(clips.id, clips.generator, clips.split, strict=True)
    return clips[clips.id.isin(balanced_sample(described, limit))]


def describe_dataset(name: str, dataset: BuiltDataset, split: str) -> DatasetProvenance:
    return {
        "name": name,
        "fingerprint": dataset.fingerprint,
        # Of the audio, ids and labels of this split, whatever the others hold.
        "split_fingerprint": digest(sorted(shard["contents"] for shard in dataset.select(split))),
        "conditions": dataset.conditions,
        "preparation": dataset.preparation,
        "notice": dataset.notice,
        "warnings": dataset.warnings,
        "read_as": list(dataset.read_as),
    }


def _open(source: DataSource, split: str) -> BuiltDataset:
    if isinstance(source, str | Path):
        return BuiltDataset.open(source)
    from foice_dataset.in_memory import as_built_dataset

    return as_built_dataset(source, split)
