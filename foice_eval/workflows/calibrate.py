"""`calibrate`: log-odds that mean what they say, and a threshold for a false-alarm rate."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Unpack

import numpy as np
import pandas as pd
from pydantic import Field

from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.options import Option, command
from foice_dataset.support.outputs import Output, Overwrite, claim
from foice_eer_metric import InputError, ScoreWarning
from foice_eer_metric.problems import option

from ..detectors.base import Detector
from ..detectors.calibrated import (
    COMBINED,
    Calibration,
    Combination,
    Member,
    describe_member,
    is_combined,
    member_folder,
    write_combined,
)
from ..detectors.loading import open_detector, specify, store_detector
from ..detectors.spec import Detectors, LoadOptions
from ..scoring.scorer import Scorer, SkipFailures
from ..scoring.windows import WindowSeconds, window_samples
from ..text import counted, names_in, share
from ..training.calibration import (
    calibrate_on,
    count_recordings,
    fit_log_odds,
    joined_speech_scores,
    recordings_needed,
    speech_scores,
    supported_rate,
)

_OF_AN_EXPERT = ("training.json", "README.md")
_OF_A_MODEL = ("*config.json", "*.safetensors", "training.json", "detector.yaml")


@command
def calibrate(
    detectors: Detectors,
    data: Annotated[str | Path, Option("A built dataset with a validation split.", "DATA")],
    out: Annotated[str | Path, Option("The folder for the calibrated detector.", "DIR")],
    *,
    false_alarm_rate: Annotated[
        float,
        Field(gt=0, lt=1),
        Option("The share of real recordings that may be called fake, as a fraction.", "RATE"),
    ] = 0.01,
    conditions: Annotated[
        str | Sequence[str] | None,
        Option("The conditions in which the rate must hold. By default all that the dataset has.", "A,B"),
    ] = None,
    window: Annotated[
        WindowSeconds | None,
        Option("Score in windows of this length. It becomes the calibrated detector's default.", "SECONDS"),
    ] = None,
    skip_failures: SkipFailures = False,
    overwrite: Overwrite = False,
    **options: Unpack[LoadOptions],
) -> Path:
    """Fit log-odds and thresholds on the validation split. Several detectors are fused into one.

    Returns:
        `out`, which is a detector that carries its thresholds and a copy of each of `detectors`.

    Raises:
        InputError: The validation split lacks a class or has too few real recordings for the rate,
            a detector cannot be stored, or `out` holds someone else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=40, workers=1)
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> calibrate("MODEL", data, "CALIBRATED", false_alarm_rate=0.25).name
        'CALIBRATED'
    """
    specs, dataset = specify(detectors, options), BuiltDataset.open(data)
    clips = _validation_clips(dataset, conditions)
    _require_enough(clips, false_alarm_rate, dataset)
    with _claim(Path(out), overwrite) as output, ExitStack() as stack:
        # Stored first, by every process, so that a detector which cannot be is refused before any long work.
        if processes.rank() == 0:
            folder = stack.enter_context(output.replacing())
        else:
            folder = Path(stack.enter_context(TemporaryDirectory()))
        for number, spec in enumerate(specs, 1):
            store_detector(spec, member_folder(folder, number))
        loaded = [open_detector(spec) for spec in specs]
        members, calibration = _fit(loaded, dataset, clips, false_alarm_rate, window, skip_failures)
        write_combined(folder, "sum", members, calibration, dataset.fingerprint)
    processes.meet()  # nobody goes on until it is there
    return Path(out)


def _claim(out: Path, overwrite: bool) -> AbstractContextManager[Output]:
    """An expert is replaced with its card. Any other model would be hidden by ours, so it is in the way."""
    if is_combined(out):
        others = _OF_AN_EXPERT if (out / _OF_AN_EXPERT[0]).exists() else ()
        kind = replace(COMBINED, entries=(*COMBINED.entries, *others))
    else:
        kind = replace(COMBINED, entries=(*COMBINED.entries, *_OF_A_MODEL), is_ours=lambda _: False)
    return claim(out, kind, overwrite, shared=True)


def _validation_clips(dataset: BuiltDataset, conditions: str | Sequence[str] | None) -> pd.DataFrame:
    """Without audio that is also in the test split."""
    dataset.require_split("validation")
    wanted = dataset.find_conditions(names_in(conditions or list(dataset.conditions)))
    ids = {clip.id for clip in dataset.clips_for_fitting("validation", dataset.plainest_condition)}
    clips = dataset.describe(dataset.select("validation"))
    return clips[clips.id.isin(ids) & clips.condition.isin(wanted)]


def _require_enough(clips: pd.DataFrame, rate: float, dataset: BuiltDataset, usable: str = "") -> None:
    if clips.empty or clips.groupby("condition").label.nunique().min() < 2:
        raise InputError(
            f"Calibration needs real and fake validation clips{usable} in each condition, and "
            f"{dataset.folder} does not have both.",
            "one_class",
        )
    n_real, needed = count_recordings(clips[clips.label == 0]), recordings_needed(rate)
    if n_real < needed:
        raise InputError(
            f"A false-alarm rate of {share(rate)} needs {counted(needed, 'real recording')}, and the "
            f"validation split of {dataset.folder} has {n_real:,}{usable}. Add more, or pass "
            f"{option('false_alarm_rate', supported_rate(n_real))}, the lowest rate that they support.",
            "too_few_real_clips",
            n_real=n_real,
            supported_rate=supported_rate(n_real),
        )


def _fit(
    detectors: Sequence[Detector],
    dataset: BuiltDataset,
    clips: pd.DataFrame,
    rate: float,
    window: float | None,
    skip_failures: bool,
) -> tuple[list[Member], Calibration]:
    window = _shared_window(detectors, window)
    columns = [
        Scorer(each, window, skip_failures=skip_failures).score_dataset(dataset, clips).joined(clips).score
        for each in detectors
    ]
    table = pd.concat(columns, axis=1, join="inner")
    clips, scores = clips.loc[table.index], table.to_numpy()
    _require_enough(clips, rate, dataset, " that could be scored")
    is_real = (clips.label == 0).to_numpy()
    scales, offset, useless = fit_log_odds(scores, clips.label.to_numpy())
    for column in useless if processes.rank() == 0 else ():
        warnings.warn(_about_useless(detectors[column]), ScoreWarning, stacklevel=4)
    members = [
        describe_member(each, scale, offset / len(detectors), own[is_real])
        for each, scale, own in zip(detectors, scales.tolist(), np.transpose(scores), strict=True)
    ]
    fused = Combination(detectors, members, "sum")
    windows = speech_scores(fused, dataset, clips[is_real], window, skip_failures)
    if len(windows):
        spoken = clips.loc[windows.index.unique()]
        windows = pd.concat([windows, joined_speech_scores(fused, dataset, spoken, window)])
    return members, calibrate_on(clips.assign(score=scores @ scales + offset), rate, dataset, windows, window)


def _shared_window(detectors: Sequence[Detector], window: float | None) -> float | None:
    """In seconds. The folder cuts one window for all its members, so each is fitted on that one."""
    own = [each.calibration and each.calibration["window_seconds"] for each in detectors]
    if window := window or min(filter(None, own), default=None):
        return min(window_samples(each, window) / each.sampling_rate for each in detectors)
    return None


def _about_useless(detector: Detector) -> str:
    advice = " If its score is high for real speech, set `real_index: 0` in its YAML file."
    return (
        f"Higher scores of {detector.name} are no sign of a fake on these validation clips, so it gets "
        f"almost no weight.{'' if detector.classes_known else advice}"
    )
