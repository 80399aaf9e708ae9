"""Runs of simulated scores, which cost no model time."""

import numpy as np
import pandas as pd

from foice_eval.results.analysis import analyse
from foice_eval.results.rows import Measuring, Threshold
from foice_eval.results.slicing import Slicing
from foice_eval.runs import Run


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
    thresholds = {
        name: Threshold(calibrated[name], "calibrated") if name in calibrated else Threshold()
        for name in detectors
    }
    calibration = {"false_alarm_rate": 0.05, "dataset": "calls", "conditions": ["clean"], "n_real": 100}
    provenance = {
        "split": split,
        "detectors": {
            name: {
                "weights": str(detectors[name]),
                "threshold": each.value,
                "threshold_source": each.source,
                "calibration": {**calibration, "threshold": each.value} if name in calibrated else None,
            }
            for name, each in thresholds.items()
        },
        "datasets": [
            {"name": name, "fingerprint": str(size), "conditions": {}} for name, size in datasets.items()
        ],
    }
    return Run(**vars(analyse(scores, thresholds, Measuring(method), Slicing.of(**slicing), provenance)))
