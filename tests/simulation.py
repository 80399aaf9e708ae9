"""Runs of simulated scores, which cost no model time."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from foice_dataset.selection import Selection
from foice_eval.results.run import Run
from foice_eval.results.thresholds import Threshold, choose_threshold


def clips(dataset, generators):
    """Sixty real clips, five of the generator g0, and twenty of each other."""
    names = np.repeat(["real", *(f"g{at}" for at in range(generators))], [60, 5, *[20] * (generators - 1)])
    rows = np.arange(len(names))
    table = pd.DataFrame({"id": [f"clip {row}.wav" for row in rows], "generator": names})
    return table.assign(
        dataset=dataset,
        condition="clean",
        speaker="",
        label=(names != "real").astype(int),
        corpus=np.where((names == "real") & (rows % 2 == 0), "meeting", "studio"),
        noise=np.random.default_rng(generators).normal(size=len(rows)),
    )


def simulated_run(detectors, datasets=None, calibrated=(), method="interpolated", split="test", **slicing):
    """`detectors` gives each one's skill, `datasets` each one's generators, and `calibrated` thresholds."""
    datasets = datasets or {"data": 2}
    tables = [clips(name, generators) for name, generators in datasets.items()]
    scores = pd.concat(
        [
            table.assign(detector=name, score=table.noise + skill * (table.label - 0.5)).drop(columns="noise")
            for name, skill in detectors.items()
            for table in tables
        ],
        ignore_index=True,
    )
    calibration = {"false_alarm_rate": 0.05, "dataset": "calls", "conditions": ["clean"], "n_real": 100}
    calibrations = {name: calibration | {"threshold": calibrated[name]} for name in calibrated}
    thresholds = {name: choose_threshold(None, calibrations.get(name)) for name in detectors}
    provenance = {
        "split": split,
        "detectors": {
            name: {"weights": str(skill), "calibration": calibrations.get(name)}
            for name, skill in detectors.items()
        },
        "datasets": [
            {"name": name, "fingerprint": str(size), "conditions": {}} for name, size in datasets.items()
        ],
    }
    return selected_run(scores, thresholds, provenance | {"method": method}, slicing)


def selected_run(scores, thresholds, provenance, options):
    selection = Selection.of(options)
    return Run.from_scores(selection.apply(scores), thresholds, provenance | asdict(selection))


def run_of_means(means, thresholds=None, where=None):
    """`means[detector][condition][generator]` is the mean score of 100 clips, which lie within 1 of it."""
    noise = np.random.default_rng(0).permutation(np.linspace(-0.99, 0.99, 100))
    tables = [
        pd.DataFrame({"id": [f"{generator}{row}" for row in range(100)], "score": mean + noise}).assign(
            detector=detector, condition=condition, generator=generator, label=int(generator != "real")
        )
        for detector, conditions in means.items()
        for condition, generators in conditions.items()
        for generator, mean in generators.items()
    ]
    scores = pd.concat(tables, ignore_index=True).assign(dataset="data", speaker="")
    settings = {"clean": {}} | {
        kind: {"kind": kind, "snr_db": 10.0, "noise": "white"} for kind in ("noisy", "denoised")
    }
    provenance = {"datasets": [{"name": "data", "conditions": settings}]}
    thresholds = {name: Threshold() for name in means} | (thresholds or {})
    return selected_run(scores, thresholds, provenance, {"where": where})


def study_of_means(means, thresholds=None, where=None):
    """Each detector is named after its training. The study is on `target`, and the base knew `known`."""
    from foice_eval.workflows.study import Variant, add_study

    variants = {name: Variant("base", name) for name in means}
    return add_study(run_of_means(means, thresholds, where), variants, on=["target"], seen=["KNOWN"])


def simulated(clips, detector="model", generator="g", condition="clean"):
    labels = np.arange(clips) % 2
    score = np.random.default_rng(0).normal(2 * labels - 1, 1)
    names = {"detector": detector, "condition": condition, "id": "", "speaker": "", "dataset": "data"}
    scores = pd.DataFrame(
        {"label": labels, "generator": np.where(labels, generator, "real"), "score": score, **names}
    )
    run = Run.from_scores(scores, {detector: Threshold()}, {"command": detector})
    return replace(run, skipped=[{"id": "<img src=x>", "reason": "empty"}])
