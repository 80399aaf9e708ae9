"""The main job: detectors and a dataset in, a run out."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from foice_dataset.auditing import audit
from foice_dataset.built import BuiltDataset
from foice_dataset.clips import require_split
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, measure

from . import processes
from .detectors import Detector, load_detector
from .hearing import name_of, rate_of
from .names import numbered
from .results import Threshold, result_rows
from .runs import Run, check_destination
from .scoring import Scorer
from .windows import check_window

AnyDetector = str | Path | Detector


def evaluate(
    detectors: AnyDetector | Sequence[AnyDetector],
    data: str | Path,
    out: str | Path | None = None,
    *,
    split: str = "test",
    window: float | None = None,
    threshold: float | str | None = None,
    method: str = "interpolated",
    cache: bool = True,
    **loading: Any,
) -> Run:
    """Score every condition of one split, and write the run to `out` if it is given.

    `threshold` is in log-odds, or "validation" for each detector's EER threshold on the clean audio of
    that split. `loading` holds the options of `load_detector`.
    """
    if out is not None:
        check_destination(Path(out))
    loaded = (load_detector(detector, **loading) for detector in as_list(detectors))
    run = run_detectors(
        ((name_of(detector), detector) for detector in loaded),
        [BuiltDataset.open(data)],
        split=require_split(split, "--split"),
        window=window,
        threshold=threshold,
        method=method,
        cache=cache,
    )
    if out is not None and processes.rank() == 0:
        run.save(Path(out))
    return run


def as_list(detectors: AnyDetector | Sequence[AnyDetector]) -> list[AnyDetector]:
    listed = (
        [detectors] if isinstance(detectors, str) or not isinstance(detectors, Sequence) else list(detectors)
    )
    if not listed:
        raise InputError("No detector was given; expected at least one.")
    return listed


def run_detectors(
    detectors: Iterable[tuple[str, Detector]],
    datasets: Sequence[BuiltDataset],
    *,
    split: str = "test",
    window: float | None = None,
    threshold: float | str | None = None,
    method: str = "interpolated",
    cache: bool = True,
) -> Run:
    """Detectors are taken one at a time, to spare memory.

    A further dataset has real clips of its own, so its conditions are kept apart as `condition@folder`.
    """
    check_settings(datasets, split, threshold, window)
    tables, thresholds, described = [], {}, {}
    skipped = [clip for dataset in datasets for clip in dataset.skipped]
    uses: Counter[str] = Counter()
    for name, detector in detectors:
        name = numbered(name, uses)
        scorer = Scorer(detector, window, cache)
        thresholds[name] = _threshold(scorer, datasets[0], threshold)
        for dataset in datasets:
            scored = scorer.score(dataset, dataset.select(split))
            suffix = "" if dataset is datasets[0] else f"@{dataset.folder.resolve().name}"
            tables.append(scored.table.assign(detector=name, condition=scored.table.condition + suffix))
            skipped += [clip for clip in scored.skipped if clip not in skipped]
        described[name] = {
            **(getattr(detector, "provenance", None) or {}),
            "window_seconds": scorer.window and scorer.window / rate_of(detector),
            "threshold": thresholds[name].value,
            "threshold_source": thresholds[name].source,
            "generators_seen": list(getattr(detector, "generators_seen", [])),
        }
    scores = pd.concat(tables, ignore_index=True)
    provenance = {
        "version": VERSION,
        "method": method,
        "split": split,
        "notice": datasets[0].notice,
        "detectors": described,
        "datasets": [_described(dataset) for dataset in datasets],
    }
    findings = audit(datasets[0].folder, cache=cache) if processes.rank() == 0 else None
    return Run(scores, result_rows(scores, thresholds, method=method), provenance, skipped, findings)


def check_settings(
    datasets: Sequence[BuiltDataset], split: str, threshold: float | str | None, window: float | None
) -> None:
    if window is not None:
        check_window(window)
    for dataset in datasets:
        dataset.require_split(split)
    if threshold == "validation":
        datasets[0].require_split("validation")
    elif threshold is not None and (isinstance(threshold, str) or not math.isfinite(threshold)):
        raise InputError(f"The threshold is {threshold!r}; expected a number or 'validation'.")


def _threshold(scorer: Scorer, dataset: BuiltDataset, wanted: float | str | None) -> Threshold:
    if wanted != "validation":
        return Threshold() if wanted is None else Threshold(float(wanted), "given")
    clips = scorer.score(dataset, dataset.select("validation", dataset.plainest_condition)).table
    value = measure(clips.score, clips.label, score_type="log_odds", warn=False)["eer_threshold"]
    if value is None:
        raise InputError("The validation split has one class only, so it cannot fix a threshold.")
    return Threshold(value, "validation")


def _described(dataset: BuiltDataset) -> dict[str, Any]:
    return {
        "name": dataset.folder.resolve().name,
        "fingerprint": dataset.fingerprint,
        "conditions": dataset.conditions,
        "preparation": dataset.preparation,
    }
