"""A stored run beside a new one: to append to, or as the baseline of the gate."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.problems import option

from ...detectors.names import free_name
from ...results.merging import describe_selection, is_same_dataset, is_same_detector
from ...results.run import Run
from ...results.storage import RESULTS, without_paths
from .plan import Datasets, describe_dataset


def open_earlier_run(folder: Path, asked: Mapping[str, Any]) -> Run | None:
    """The run to append to. None where there is none yet, so that a loop can append from its first turn.

    One table must hold like figures, so what `asked` says of the clips and the method must be as it was.
    """
    if not (folder / RESULTS).exists():
        return None
    run = Run.open(folder)
    if run.study or "split" not in run.provenance:
        raise InputError(
            f"{folder} was not made by `evaluate`, so nothing can be appended to it. To add to a study, "
            "run it again with the further detector or dataset: finished work is reused.",
            "cannot_append",
        )
    before, now = (f"{describe_selection(each)}, {each['method']} EER" for each in (run.provenance, asked))
    if before != now:
        raise InputError(
            f"The run in {folder} has other clips or another method ({before}) than this one ({now}). "
            f"Append with the same {option('split')}, {option('where')}, {option('limit')} and "
            f"{option('method')}, or choose another {option('out')}.",
            "cannot_append",
        )
    return run


def name_datasets_as_before(earlier: Run, datasets: Datasets) -> Datasets:
    """A dataset is known by its contents. A new one never takes the name of an old one."""
    before = {each["name"]: each for each in earlier.provenance["datasets"]}
    named: Datasets = {}
    for name, dataset in datasets.items():
        own = describe_dataset(name, dataset, earlier.provenance["split"])
        free = [each for each in (name, *before) if each in before and each not in named]
        same = [each for each in free if is_same_dataset(own, before[each])]
        named[same[0] if same else free_name(name, before.keys() | named.keys())] = dataset
    return named


def name_detector_as_before(
    earlier: Run,
    name: str,
    record: Mapping[str, Any],
    identifying: Collection[str],
    datasets: Collection[str],
) -> str:
    """A detector is known by the `identifying` keys of its record. A new one never takes an old name."""
    before, record = earlier.provenance["detectors"], without_paths(record)
    if not identifying:
        # Only its name tells. Under a name that has these datasets already, it may be another detector.
        is_taken = earlier.scores.dataset[earlier.scores.detector == name].isin(datasets).any()
        return (
            name
            if name in before and not is_taken and is_same_detector(record, before[name])
            else free_name(name, before)
        )
    # Under another name, it takes reference scores or the same source to tell.
    others = [
        key
        for key, each in before.items()
        if "reference_scores" in each or each.get("source") == record["source"]
    ]
    for other in (name, *others):
        if other in before and is_same_detector(record, before[other], identifying):
            if other != name:
                note(f"The run has {name} already, as {other}.")
            return other
    return free_name(name, before)


def open_baseline(folder: Path, datasets: Datasets, clips: Mapping[str, pd.DataFrame], split: str) -> Run:
    """The run, with its datasets under their present names. One of other clips is refused."""
    run = Run.open(folder)
    skipped, present = {clip["id"] for clip in run.skipped}, []
    for name, own in clips.items():
        described = describe_dataset(name, datasets[name], split)
        same = [
            each["name"] for each in run.provenance.get("datasets", []) if is_same_dataset(described, each)
        ]
        stored = run.scores[run.scores.dataset.isin(same[:1])]
        lacking = [
            each for each in set(own.id) - set(stored.id) - skipped if shareable_path(each) not in skipped
        ]
        if stored.empty or lacking or not set(stored.condition) >= set(own.condition):
            raise InputError(
                f"{folder} was made on other clips, audio or conditions than the {split} split of "
                f"{datasets[name].folder}; evaluate the earlier detector on this data first.",
                "other_clips",
            )
        present.append(stored.assign(dataset=name))
    return replace(run, scores=pd.concat(present, ignore_index=True))
