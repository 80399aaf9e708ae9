"""A stored run to compare a new one with."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from foice_eer_metric import InputError

from ...results.runs import RunData
from .datasets import Datasets, chosen_clips
from .plan import Plan
from .provenance import split_fingerprint


def open_baseline(folder: Path, datasets: Datasets, plan: Plan) -> RunData:
    """The run, with its datasets under their present names. One of other clips is refused."""
    run = RunData.open(folder)
    present = {}
    for name, clips in chosen_clips(datasets, plan).items():
        dataset = datasets[name]
        same_audio = [
            each["name"]
            for each in run.provenance.get("datasets", [])
            if each["fingerprint"] == dataset.fingerprint
            or each.get("split_fingerprint") == split_fingerprint(dataset, plan.split)
        ]
        stored = run.scores[run.scores.dataset.isin(same_audio[:1])]
        covered = set(stored.id) | {clip["id"] for clip in run.skipped}
        if stored.empty or not covered >= set(clips.id) or not set(stored.condition) >= set(clips.condition):
            raise InputError(
                f"{folder} was made on other clips, audio or conditions than the {plan.split} split of "
                f"{dataset.folder}; evaluate the earlier detector on this data first."
            )
        present[name] = stored.assign(dataset=name)
    return replace(run, scores=pd.concat(present.values()))
