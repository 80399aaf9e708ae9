"""Scoring each detector on each dataset, and making a run of the scores."""

import gc
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from foice_dataset import audit
from foice_dataset.clips import Skipped
from foice_dataset.selection import subset_notice
from foice_dataset.storage import count_clips
from foice_dataset.support import processes
from foice_dataset.support.options import current_command
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, ScoreWarning, measure
from foice_eer_metric.problems import Problem
from foice_eer_metric.records import EerMethod

from ...detectors.base import Detector, ScoringFailure
from ...detectors.custom.objects import ObjectDetector
from ...detectors.custom.outputs import DescribedDetector
from ...detectors.names import free_name
from ...report.wording import describe_problem
from ...results.measuring import inverted_eers
from ...results.merging import merge_runs
from ...results.records import FailedClip, Provenance, ShortcutRow
from ...results.run import Run, measure_run, unmeasured_run
from ...results.storage import with_defaults
from ...results.thresholds import Threshold, choose_threshold
from ...scoring.scorer import Scorer
from ...text import counted
from .plan import Datasets, Plan, describe_dataset, take_subset
from .shortcuts import shortcut_rows
from .stored_runs import name_detector_as_before


@dataclass(frozen=True)
class _Scored:
    """What one detector adds to a run."""

    name: str
    scores: pd.DataFrame
    threshold: Threshold
    record: dict[str, Any]
    skipped: list[Skipped]
    shortcuts: list[ShortcutRow]


def run_detectors(
    loaders: Mapping[str, Callable[[], Detector]], datasets: Datasets, plan: Plan, earlier: Run | None = None
) -> tuple[Run, list[InputError]]:
    """Load, score and free one detector at a time. The run holds `earlier` too.

    One that fails is recorded and the others go on, so the caller saves the run and calls `raise_failures`.
    """
    clips, selection = plan.choose_clips(datasets)
    finished: dict[str, _Scored] = {}
    failures: dict[str, InputError] = {}
    for name, load in loaders.items():
        # The last detector would live on in a traceback, or in a cycle through its own hooks.
        for failure in failures.values():
            failure.__traceback__ = failure.__cause__ = failure.__context__ = None
        if finished or failures:
            gc.collect()
        try:
            scored = _score_detector(load(), name, datasets, clips, plan, earlier)
            finished[free_name(scored.name, finished)] = scored
        except InputError as error:
            if not (finished or isinstance(error, ScoringFailure)):
                raise  # a mistake, and nothing is lost by stopping
            failures[name] = error
    if not finished:
        raise_failures(list(failures.values()), "")
    provenance = plan.record | {
        "by": selection.by,
        "cross": selection.cross,
        "failed": {name: getattr(error, "reason", "could not be used") for name, error in failures.items()},
    }
    run = _gather(finished, {name: datasets[name] for name in clips}, clips, provenance, plan)
    if earlier:
        # A detector has one threshold, so a new one also holds for the datasets that it has already.
        thresholds = {name: run.thresholds.get(name, own) for name, own in earlier.thresholds.items()}
        run = merge_runs([replace(earlier, provenance=with_defaults(earlier.provenance, thresholds)), run])
    return measure_run(run), list(failures.values())


def raise_failures(
    failures: list[InputError], ending: str = "\nThe other detectors' results were kept."
) -> None:
    if failures:
        raise ScoringFailure("\n".join(map(str, failures)) + ending) from failures[-1].__cause__


def _score_detector(
    detector: Detector,
    name: str,
    datasets: Datasets,
    clips: dict[str, pd.DataFrame],
    plan: Plan,
    earlier: Run | None,
) -> _Scored:
    scorer = Scorer(detector, plan.window, plan.cache, plan.skip_failures)
    if earlier:
        name = name_detector_as_before(
            earlier, name, _describe(scorer), detector.provenance or (), list(clips)
        )
    threshold = _choose_threshold(scorer, datasets, plan, earlier.thresholds.get(name) if earlier else None)
    tables, shortcuts, unreadable, failed = [], [], [], []
    for dataset, own in clips.items():
        scored = scorer.score_dataset(datasets[dataset], own)
        table = scored.joined(own).assign(detector=name)
        if table.empty:
            reason = (
                f"scored no clip of {dataset}; the first: {(scored.failed or scored.unreadable)[0]['reason']}"
            )
            raise ScoringFailure(f"{name} {reason}.", reason)
        if plan.shortcuts:
            shortcuts += shortcut_rows(scorer, datasets[dataset], table, threshold.value or 0.0)
        if plan.marks_further_datasets and dataset != next(iter(datasets)):
            table["condition"] += f"@{dataset}"
        tables.append(table)
        unreadable += scored.unreadable
        failed += [FailedClip(**clip, detector=name, dataset=dataset) for clip in scored.failed]
    scores = pd.concat(tables)
    _refuse_unclear_direction(detector, scores, plan.method)
    if failed:
        note(f"{name} failed on {counted(len(failed), 'clip')}, which its results leave out.")
    problems = [Problem("random")] if detector.is_random else []
    if threshold.source == "outdated":
        problems.append(Problem("outdated_calibration"))
        if processes.rank() == 0:
            warnings.warn(f"{name}: {describe_problem(problems[-1])}", ScoreWarning, stacklevel=2)
    speed = scorer.times_real_time()
    record = _describe(scorer) | {
        "speed": {"times_real_time": speed, "this_machine": processes.machine()} if speed else None,
        "failed_clips": len(failed),
        "problems": list(map(asdict, problems)),
        "warnings": list(map(describe_problem, problems)),
    }
    return _Scored(name, scores, threshold, record, [*unreadable, *failed], shortcuts)


def _refuse_unclear_direction(detector: Detector, scores: pd.DataFrame, method: EerMethod) -> None:
    """A `score` method promises the log-odds of fake. Of a network's one output, we only assume it."""
    if detector.classes_known or not isinstance(detector, DescribedDetector):
        return
    if isinstance(detector, ObjectDetector) or detector.spec.has_labels or detector.description.stored:
        return
    if eers := inverted_eers(scores, method):
        raise InputError(
            f"The direction of the one output of {detector.name} is unclear: the EER is {eers[0]:.2%} if a "
            f"higher value means fake, and {eers[1]:.2%} if it means real. Say which with `real_index: 0` or "
            "`fake_index: 0`, in its YAML file or as an attribute of the model.",
            "unclear_direction",
            eer_if_fake=eers[0],
            eer_if_real=eers[1],
        )


def _describe(scorer: Scorer) -> dict[str, Any]:
    detector = scorer.detector
    return {
        **(detector.provenance or {}),
        "source": detector.source,
        "window_seconds": scorer.window and scorer.window / detector.sampling_rate,
        "calibration": detector.calibration,
        "generators_seen": list(detector.generators_seen),
        "training_data_known": detector.training_data_known,
        "classes_known": detector.classes_known,
        "is_random": detector.is_random,
        "reference_scores": scorer.reference_scores,
        "parameters": detector.parameters,
    }


def _choose_threshold(scorer: Scorer, datasets: Datasets, plan: Plan, before: Threshold | None) -> Threshold:
    # On appending, one that the user chose stays, and one from validation stays that of the first dataset.
    if before and before.source in ("given", "validation") and plan.threshold in (None, before.source):
        return before
    if plan.threshold != "validation":
        return choose_threshold(plan.threshold, scorer.detector.calibration, scorer.calibration_holds)
    name, dataset = next(iter(datasets.items()))
    clips = dataset.describe(dataset.select("validation", dataset.plainest_condition))
    clips = take_subset(clips[~clips.id.isin(dataset.leaked_ids("validation"))], plan.limit)
    clips = scorer.score_dataset(dataset, clips).joined(clips)
    if clips.label.nunique() < 2:
        raise InputError(
            f"A threshold needs real and fake clips in the validation split of {name}, apart from any audio "
            "that is also in its test split.",
            "one_class",
        )
    figures = measure(clips.score, clips.label, score_type="log_odds", warn=False)
    counts = {"n_real": figures["n_real"], "n_fake": figures["n_fake"]}
    fitted_on = {"dataset": name, "conditions": [dataset.plainest_condition], **counts}
    return Threshold(figures["eer_threshold"], "validation", fitted_on=fitted_on)


def _gather(
    finished: dict[str, _Scored],
    datasets: Datasets,
    clips: dict[str, pd.DataFrame],
    provenance: Provenance,
    plan: Plan,
) -> Run:
    notices = [dataset.notice for dataset in datasets.values() if dataset.notice]
    if plan.limit is not None:
        total = sum(
            count_clips(each.select(plan.split, each.plainest_condition)) for each in datasets.values()
        )
        notices.append(subset_notice(sum(own.id.nunique() for own in clips.values()), total))
    described: dict[str, Any] = {name: each.record for name, each in finished.items()}
    provenance = provenance | {
        "version": VERSION,
        "command": current_command(),
        "notice": " ".join(dict.fromkeys(notices)) or None,
        "detectors": described,
        "datasets": [describe_dataset(name, dataset, plan.split) for name, dataset in datasets.items()],
    }
    skipped = [clip for dataset in datasets.values() for clip in dataset.skipped]
    skipped += [clip for each in finished.values() for clip in each.skipped]
    # A subset must be done in seconds, and the audit reads every clip.
    is_audited = processes.rank() == 0 and plan.limit is None
    return unmeasured_run(
        pd.concat([each.scores.assign(detector=name) for name, each in finished.items()]).drop(
            columns="split"
        ),
        {name: each.threshold for name, each in finished.items()},
        provenance,
        skipped=list({tuple(clip.values()): clip for clip in skipped}.values()),
        shortcuts=[row | {"detector": name} for name, each in finished.items() for row in each.shortcuts],
        audits={name: audit(each.folder, cache=plan.cache) for name, each in datasets.items() if is_audited},
    )
