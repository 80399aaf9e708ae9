"""Adding detectors or datasets to a stored run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from foice_dataset.support.files import digest
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...detectors.names import free_name
from ...detectors.protocol import ResolvedDetector
from ...results.runs import RESULTS, RunData
from ...results.slicing import Slicing
from .datasets import Datasets, with_one_type
from .plan import Plan


def earlier_run(folder: Path | None) -> RunData | None:
    """None where there is none yet, so that a loop can append from its first turn."""
    if folder is None:
        raise InputError("`append` adds to the run in `out`, and none was given.")
    if not (folder / RESULTS).exists():
        return None
    run = RunData.open(folder)
    if run.study or "detectors" not in run.provenance:
        raise InputError(
            f"{folder} was not made by `evaluate`, so nothing can be appended to it. To add to a study, "
            "run it again with the further detector or dataset: finished work is reused."
        )
    return run


def continued_plan(earlier: RunData, plan: Plan) -> Plan:
    """One table must hold like figures, so whatever chooses or measures the clips must be as it was."""
    made = earlier.provenance
    for option, before, now in (
        ("split", made["split"], plan.split),
        ("method", made["method"], plan.method),
        ("limit", made.get("limit"), plan.limit),
        ("where", _as_typed(made.get("where", {})), _as_typed(plan.slicing.where)),
    ):
        if before != now:
            raise InputError(
                f"The run was made with {option} {before or 'unset'}, and this is {now or 'unset'}. "
                "Append with the same, or choose another --out."
            )
    slices = Slicing.of(
        by=[*made.get("by", []), *plan.slicing.by], cross=[*made.get("cross", []), *plan.slicing.cross]
    )
    return replace(plan, slicing=replace(slices, where=plan.slicing.where))


def _as_typed(where: dict[str, list[str]]) -> str:
    """In one spelling, since neither order nor letter case changes which clips are chosen."""
    conditions = (f"{name}={','.join(sorted(values, key=str.casefold))}" for name, values in where.items())
    return " ".join(sorted(map(str.casefold, conditions)))


def named_as_before(earlier: RunData, datasets: Datasets) -> Datasets:
    """A dataset is known by its contents. A new one never takes the name of an old one."""
    before = {each["name"]: each["fingerprint"] for each in earlier.provenance["datasets"]}
    named: Datasets = {}
    for name, dataset in datasets.items():
        same = [
            each for each in (name, *before) if before.get(each) == dataset.fingerprint and each not in named
        ]
        named[same[0] if same else free_name(name, before.keys() | named.keys())] = dataset
    return named


def detector_name(earlier: RunData, detector: ResolvedDetector, datasets: Sequence[str]) -> str:
    """A detector is known by its provenance. A new one never takes the name of an old one."""
    before = earlier.provenance["detectors"]
    if not detector.provenance:
        # Only its name tells. Under a name that has these datasets already, it may be another detector.
        scored = earlier.scores.dataset[earlier.scores.detector == detector.name]
        return free_name(detector.name, before) if scored.isin(datasets).any() else detector.name
    # The weights tell the revision too, which format 1 did not record.
    own = {key: value for key, value in detector.provenance.items() if key not in ("device", "revision")}
    own = (own or detector.provenance) | {"calibration": detector.calibration}
    for name in (detector.name, *before):
        stored = dict(before.get(name, {}))
        if name in before and all(digest(stored.get(key)) == digest(own[key]) for key in own):
            if name != detector.name:
                note(f"The run has {detector.name} already, as {name}.")
            return name
    return free_name(detector.name, before)


def joined(earlier: RunData, new: RunData) -> RunData:
    """Both runs' scores, with no results yet. A detector that was scored again on a dataset is replaced."""
    old, made = earlier.provenance, new.provenance
    for name in old["detectors"].keys() & made["detectors"].keys():
        if old["detectors"][name]["window_seconds"] != made["detectors"][name]["window_seconds"]:
            raise InputError(
                f"The run has {name} with another window. Append with the same, or choose another --out."
            )
    again = set(zip(new.scores.detector, new.scores.dataset, strict=True))
    kept = earlier.scores[~pd.MultiIndex.from_frame(earlier.scores[["detector", "dataset"]]).isin(again)]
    redone = {(row["detector"], row["dataset"]) for row in new.shortcuts}
    skipped = [clip for clip in earlier.skipped if (clip.get("detector"), clip.get("dataset")) not in again]
    skipped += new.skipped
    failed_clips = Counter(clip.get("detector") for clip in skipped)
    for name, detector in made["detectors"].items():
        detector["failed_clips"] = failed_clips[name]
    return RunData(
        with_one_type([kept, new.scores]),
        [],
        {
            **made,
            "command": " && ".join(filter(None, (old.get("command"), made["command"]))),
            "notice": old["notice"] or made["notice"],
            "detectors": old["detectors"] | made["detectors"],
            "datasets": list({each["name"]: each for each in (*old["datasets"], *made["datasets"])}.values()),
        },
        skipped=skipped,
        shortcuts=[
            *(row for row in earlier.shortcuts if (row["detector"], row["dataset"]) not in redone),
            *new.shortcuts,
        ],
        audits=earlier.audits | new.audits,
    )
