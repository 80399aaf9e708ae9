"""Scoring each detector on each dataset, and making a run of the scores."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from foice_dataset import audit
from foice_dataset.clips import Skipped
from foice_dataset.storage import count_clips, trial_notice
from foice_dataset.support import processes
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, ScoreWarning, measure

from ...detectors.names import free_name
from ...detectors.protocol import ResolvedDetector, ScoringFailure
from ...results.analysis import analyse
from ...results.commands import current_command
from ...results.records import DetectorProvenance, FailedClip, Provenance, ShortcutRow
from ...results.rows import SCORE_COLUMNS, Measuring, Threshold
from ...results.runs import RunData
from ...runs import Run
from ...scoring.scorer import Scorer
from . import appending, provenance
from .datasets import Datasets, chosen_clips, sampled
from .plan import Plan
from .shortcuts import shortcut_rows


@dataclass(frozen=True)
class _Finished:
    """What one detector adds to a run."""

    scores: pd.DataFrame
    provenance: DetectorProvenance
    skipped: list[Skipped]
    shortcuts: list[ShortcutRow]


def run_detectors(
    detectors: Iterable[ResolvedDetector], datasets: Datasets, plan: Plan, earlier: RunData | None = None
) -> Run:
    """Detectors are taken one at a time, to spare memory. The run holds `earlier` too.

    One that fails is recorded and the others go on, so the caller saves the run and calls `raise_failures`.
    """
    if earlier:
        datasets = appending.named_as_before(earlier, datasets)
    clips = chosen_clips(datasets, plan)
    if earlier:
        plan = appending.continued_plan(earlier, plan)
    finished: dict[str, _Finished] = {}
    failures: dict[str, ScoringFailure] = {}
    for detector in detectors:
        name = appending.detector_name(earlier, detector, list(clips)) if earlier else detector.name
        name = free_name(name, finished.keys() | failures.keys())
        scorer = Scorer(replace(detector, name=name), plan.window, plan.cache, plan.skip_failures)
        try:
            threshold = _threshold(scorer, datasets, plan, earlier)
            finished[name] = _score(scorer, threshold, datasets, clips, plan)
        except ScoringFailure as failure:
            failures[name] = failure
    if not finished:
        first = next(iter(failures.values()))
        raise ScoringFailure("\n".join(map(str, failures.values()))) from first.__cause__
    run = _gathered(finished, {name: datasets[name] for name in clips}, clips, plan)
    run.provenance["failed"] = {name: str(failure) for name, failure in failures.items()}
    return _analysed(appending.joined(earlier, run) if earlier else run, plan)


def raise_failures(run: RunData) -> None:
    if failed := run.provenance["failed"]:
        raise ScoringFailure("\n".join(failed.values()) + " The other detectors' results were kept.")


def _threshold(scorer: Scorer, datasets: Datasets, plan: Plan, earlier: RunData | None) -> Threshold:
    detector = scorer.detector
    before = earlier.thresholds.get(detector.name) if earlier else None
    # One that was fixed on validation stays that of the run's first dataset.
    if before and plan.threshold in (None, before.source):
        return before
    if plan.threshold == "validation":
        return _validation_threshold(scorer, datasets, plan)
    if plan.threshold is not None:
        return Threshold(float(plan.threshold), "given")
    return Threshold(detector.calibration["threshold"], "calibrated") if detector.calibration else Threshold()


def _validation_threshold(scorer: Scorer, datasets: Datasets, plan: Plan) -> Threshold:
    dataset = next(iter(datasets.values()))
    clips = sampled(dataset.describe(dataset.select("validation", dataset.plainest_condition)), plan.limit)
    clips = scorer.score_dataset(dataset, clips).joined(clips)
    if clips.label.nunique() < 2:
        raise InputError("The validation split has one class only, so it cannot fix a threshold.")
    figures = measure(clips.score, clips.label, score_type="log_odds", warn=False)
    return Threshold(figures["eer_threshold"], "validation")


def _score(
    scorer: Scorer, threshold: Threshold, datasets: Datasets, clips: dict[str, pd.DataFrame], plan: Plan
) -> _Finished:
    detector = scorer.detector
    tables, shortcuts, unreadable, failed = [], [], [], []
    for name, own in clips.items():
        scored = scorer.score_dataset(datasets[name], own)
        table = scored.joined(own).assign(detector=detector.name)
        if table.empty:
            reason = (scored.failed or scored.unreadable)[0]["reason"]
            raise ScoringFailure(f"{detector.name} scored no clip of {name}. The first: {reason}.")
        if plan.shortcuts:
            shortcuts += shortcut_rows(scorer, datasets[name], table, threshold.value or 0.0)
        if plan.marks_further_datasets and name != next(iter(datasets)):
            table["condition"] += f"@{name}"
        tables.append(table)
        unreadable += scored.unreadable
        failed += [FailedClip(**clip, detector=detector.name, dataset=name) for clip in scored.failed]
    scores = pd.concat(tables)
    cautions = list(filter(None, (detector.scale_warning(scores.score), _about_window(scorer, threshold))))
    for caution in cautions if processes.rank() == 0 else ():
        warnings.warn(caution, ScoreWarning, stacklevel=2)
    if failed:
        note(f"{detector.name} failed on {len(failed)} clip(s), which its results leave out.")
    described = provenance.of_detector(scorer, threshold, len(failed), cautions)
    return _Finished(scores, described, [*unreadable, *failed], shortcuts)


def _about_window(scorer: Scorer, threshold: Threshold) -> str | None:
    detector = scorer.detector
    own = detector.calibrated_window and detector.window_samples(detector.calibrated_window)
    if threshold.source != "calibrated" or scorer.window == own:
        return None
    return (
        f"{detector.name} was not calibrated with this window, so its false-alarm rate may not hold. "
        "Leave out --window, or calibrate with it."
    )


def _gathered(
    finished: dict[str, _Finished], datasets: Datasets, clips: dict[str, pd.DataFrame], plan: Plan
) -> RunData:
    """A run that has no results yet."""
    scores = pd.concat([each.scores for each in finished.values()], ignore_index=True).drop(columns="split")
    notices = [dataset.notice for dataset in datasets.values() if dataset.notice]
    if plan.limit is not None:
        total = sum(
            count_clips(each.select(plan.split, each.plainest_condition)) for each in datasets.values()
        )
        notices.append(trial_notice(sum(own.id.nunique() for own in clips.values()), total))
    made: Provenance = {
        "version": VERSION,
        "command": current_command(),
        "split": plan.split,
        "limit": plan.limit,
        "notice": " ".join(dict.fromkeys(notices)) or None,
        "detectors": {name: each.provenance for name, each in finished.items()},
        "datasets": [provenance.of_dataset(name, dataset, plan.split) for name, dataset in datasets.items()],
    }
    skipped = [clip for dataset in datasets.values() for clip in dataset.skipped]
    skipped += [clip for each in finished.values() for clip in each.skipped]
    # A trial must end in seconds, and the audit reads every clip.
    is_audited = processes.rank() == 0 and plan.limit is None
    return RunData(
        scores[[*SCORE_COLUMNS, *scores.columns.drop(SCORE_COLUMNS)]],
        [],
        made,
        skipped=skipped,
        shortcuts=[row for each in finished.values() for row in each.shortcuts],
        audits={name: audit(each.folder, cache=plan.cache) for name, each in datasets.items() if is_audited},
    )


def _analysed(run: RunData, plan: Plan) -> Run:
    described = run.provenance["detectors"]
    thresholds = {
        name: Threshold(each["threshold"], each["threshold_source"]) for name, each in described.items()
    }
    # The clips were chosen before they were scored.
    data = analyse(
        run.scores, thresholds, Measuring(plan.method), replace(plan.slicing, where={}), run.provenance
    )
    data.provenance.update({"where": plan.slicing.where, "detectors": provenance.ByNameOrSource(described)})
    once = list({tuple(clip.values()): clip for clip in run.skipped}.values())
    return Run(**vars(replace(data, skipped=once, shortcuts=run.shortcuts, audits=run.audits)))
