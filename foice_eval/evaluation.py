"""The main job: detectors and a dataset in, a run out."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

import pandas as pd

from foice_dataset import audit
from foice_dataset.clips import require_split
from foice_dataset.storage import BuiltDataset
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, measure
from foice_eer_metric.records import EerMethod

from . import processes
from .detectors.loading import DetectorSource, as_list, check_settings, open_detector
from .detectors.names import numbered
from .detectors.options import LoadOptions, Precision, settings_as_keywords
from .detectors.protocol import ResolvedDetector
from .detectors.windows import check_window
from .results.analysis import analyse
from .results.records import DatasetProvenance, DetectorProvenance, Provenance
from .results.rows import Measuring, Threshold
from .results.runs import check_destination
from .results.slicing import Slicing
from .runs import Run
from .scoring.scorer import Scorer

ThresholdChoice = float | Literal["validation"] | None


@settings_as_keywords
def evaluate(
    detectors: DetectorSource | Sequence[DetectorSource],
    data: str | Path,
    out: str | Path | None = None,
    *,
    split: str = "test",
    window: float | None = None,
    threshold: ThresholdChoice = None,
    method: EerMethod = "interpolated",
    cache: bool = True,
    precision: Precision = "float32",
    device: str | None = None,
    fake_label: str | int | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Run:
    """Score every condition of one split.

    Args:
        detectors: One or several, each as `load_detector` takes it.
        data: A folder from `foice_dataset.build`.
        out: The folder to write the run to, if any.
        split: "train", "validation" or "test".
        window: Cover each clip in windows of this many seconds. By default a detector gets its
            published input.
        threshold: In log-odds, or "validation" for each detector's EER threshold on the clean audio of
            that split. By default 0.
        method: How the EER is read off the curve.
        cache: Whether to reuse and store scores.
        precision: As in `load_detector`.
        device: As in `load_detector`.
        fake_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.
        settings: As in `load_detector`.

    Returns:
        The scores, and the results for each detector, generator and condition.

    Raises:
        InputError: A detector, the dataset or a keyword is wrong, or `out` holds someone else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1)
        >>> class Loudness:
        ...     def score(self, waveforms, sampling_rate):
        ...         return [100 * waveform.std() - 5 for waveform in waveforms]
        >>> run = evaluate(Loudness(), data)
        >>> [row["generator"] for row in run.results]
        ['griffinlim', 'piper', 'world']
    """
    sources = as_list(detectors)
    options = LoadOptions(
        precision=precision,
        device=device,
        fake_label=fake_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
        settings=settings or {},
    )
    check_settings(sources, options)
    if out is not None:
        check_destination(Path(out))
    run = run_detectors(
        (ResolvedDetector.of(open_detector(source, options)) for source in sources),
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


def run_detectors(
    detectors: Iterable[ResolvedDetector],
    datasets: Sequence[BuiltDataset],
    *,
    split: str = "test",
    window: float | None = None,
    threshold: ThresholdChoice = None,
    method: EerMethod = "interpolated",
    cache: bool = True,
) -> Run:
    """Detectors are taken one at a time, to spare memory.

    A further dataset has real clips of its own, so its conditions are kept apart as `condition@folder`.
    """
    check_choices(datasets, split, threshold, window)
    tables, thresholds, described = [], {}, {}
    skipped = [clip for dataset in datasets for clip in dataset.skipped]
    uses: Counter[str] = Counter()
    for detector in detectors:
        name = numbered(detector.name, uses)
        scorer = Scorer(detector, window, cache)
        thresholds[name] = _threshold(scorer, datasets[0], threshold)
        for dataset in datasets:
            scored = scorer.score(dataset, dataset.select(split))
            suffix = "" if dataset is datasets[0] else f"@{dataset.folder.resolve().name}"
            tables.append(
                scored.table.assign(
                    detector=name,
                    dataset=dataset.folder.resolve().name,
                    condition=scored.table.condition + suffix,
                )
            )
            skipped += [clip for clip in scored.skipped if clip not in skipped]
        described[name] = _detector_provenance(scorer, thresholds[name])
    scores = pd.concat(tables, ignore_index=True)
    provenance: Provenance = {
        "version": VERSION,
        "method": method,
        "split": split,
        "notice": datasets[0].notice,
        "detectors": described,
        "datasets": [_dataset_provenance(dataset) for dataset in datasets],
    }
    audits = {datasets[0].folder.resolve().name: audit(datasets[0].folder, cache=cache)}
    data = analyse(scores, thresholds, Measuring(method), Slicing(), provenance)
    return Run(**vars(replace(data, skipped=skipped, audits=audits)))


def check_choices(
    datasets: Sequence[BuiltDataset], split: str, threshold: ThresholdChoice, window: float | None
) -> None:
    if window is not None:
        check_window(window)
    for dataset in datasets:
        dataset.require_split(split)
    if threshold == "validation":
        datasets[0].require_split("validation")
    elif threshold is not None and (isinstance(threshold, str) or not math.isfinite(threshold)):
        raise InputError(f"The threshold is {threshold!r}; expected a number or 'validation'.")


def _threshold(scorer: Scorer, dataset: BuiltDataset, wanted: ThresholdChoice) -> Threshold:
    if wanted != "validation":
        return Threshold() if wanted is None else Threshold(float(wanted), "given")
    clips = scorer.score(dataset, dataset.select("validation", dataset.plainest_condition)).table
    value = measure(clips.score, clips.label, score_type="log_odds", warn=False)["eer_threshold"]
    if value is None:
        raise InputError("The validation split has one class only, so it cannot fix a threshold.")
    return Threshold(value, "validation")


def _detector_provenance(scorer: Scorer, threshold: Threshold) -> DetectorProvenance:
    detector = scorer.detector
    ours: DetectorProvenance = {
        "window_seconds": scorer.window and scorer.window / detector.sampling_rate,
        "threshold": threshold.value,
        "threshold_source": threshold.source,
        "generators_seen": detector.generators_seen,
    }
    return cast(DetectorProvenance, {**(detector.provenance or {}), **ours})


def _dataset_provenance(dataset: BuiltDataset) -> DatasetProvenance:
    return {
        "name": dataset.folder.resolve().name,
        "fingerprint": dataset.fingerprint,
        "conditions": dataset.conditions,
        "preparation": dataset.preparation,
    }
