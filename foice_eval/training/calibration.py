"""`calibrate`: log-odds that mean what they say, and a threshold for a false-alarm rate."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, ScoreWarning
from foice_eer_metric.cautions import about_real_clips
from foice_eer_metric.curve import threshold_at
from foice_eer_metric.inputs import Scores

from ..detectors.calibrated import FORMAT, CombinedRecord, Member
from ..detectors.loading import DetectorSource, as_list, check_settings
from ..detectors.options import Labels, LoadOptions, Precision, settings_as_keywords
from ..detectors.protocol import POLARITY_ADVICE, Calibration, ResolvedDetector
from ..detectors.resolving import resolve_all
from ..scoring.scorer import Scorer
from ..text import names_in
from .combining import combined_folder
from .settings import check_false_alarm_rate

# In log-odds for one standard deviation. It keeps the order of the scores, and claims next to nothing.
_FLAT_SLOPE = 0.01


@settings_as_keywords
def calibrate(
    detectors: DetectorSource | Sequence[DetectorSource],
    data: str | Path,
    out: str | Path,
    *,
    false_alarm_rate: float = 0.01,
    conditions: str | Sequence[str] | None = None,
    window: float | None = None,
    skip_failures: bool = False,
    precision: Precision = "float32",
    device: str | None = None,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Fit a rising map to log-odds, and a threshold, on the validation split. Several detectors are fused.

    Args:
        detectors: One or several, each as `load_detector` takes it. The folder gets a copy of each.
        data: A folder from `foice_dataset.build`, with a validation split.
        out: The folder for the calibrated detector.
        false_alarm_rate: The share of real clips that the threshold may reject.
        conditions: Those that the detector will meet. By default, all that the dataset has.
        window: As in `evaluate`. It becomes the calibrated detector's default.
        skip_failures: As in `evaluate`.
        precision: As in `load_detector`.
        device: As in `load_detector`.
        fake_label: As in `load_detector`.
        real_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.
        settings: As in `load_detector`.

    Returns:
        `out`, which is a detector that carries its threshold.

    Raises:
        InputError: The validation split lacks a class, a detector cannot be stored, or `out` holds
            someone else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=40, workers=1)
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> calibrate("MODEL", data, "CALIBRATED", false_alarm_rate=0.25).name
        'CALIBRATED'
    """
    check_false_alarm_rate(false_alarm_rate)
    sources, dataset = as_list(detectors), BuiltDataset.open(data)
    options = LoadOptions(
        precision=precision,
        device=device,
        fake_label=fake_label,
        real_label=real_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
        settings=settings or {},
    )
    check_settings(sources, options)
    clips = validation_clips(dataset, conditions)
    with combined_folder(Path(out), sources, options) as folder:
        loaded = list(resolve_all(sources, options))
        names, window = [detector.name for detector in loaded], _shared_window(loaded, window)
        columns = [scores_of(Scorer(each, window, True, skip_failures), dataset, clips) for each in loaded]
        scores = pd.concat(columns, axis=1, join="inner")
        clips = clips.loc[scores.index]
        _require_both_classes(clips, dataset)
        scales, offset = _fitted(scores.to_numpy(), clips.label.to_numpy(), names)
        calibration = operating_point(
            clips.assign(score=scores.to_numpy() @ scales + offset), false_alarm_rate, dataset
        )
        calibration["window_seconds"] = window
        members = [
            Member(name=name, path=path, scale=float(scale), offset=offset / len(names))
            for name, path, scale in zip(names, folder.member_paths, scales, strict=True)
        ]
        folder.publish(
            CombinedRecord(
                format=FORMAT,
                version=VERSION,
                rule="sum",
                members=members,
                calibration=calibration,
                data_fingerprint=dataset.fingerprint,
            )
        )
    return Path(out)


def validation_clips(dataset: BuiltDataset, conditions: str | Sequence[str] | None) -> pd.DataFrame:
    dataset.require_split("validation")
    known = {name.casefold(): name for name in dataset.conditions}
    wanted = names_in(conditions or list(dataset.conditions))
    if unknown := [name for name in wanted if name.casefold() not in known]:
        raise InputError(
            f"{dataset.folder} has no condition {unknown[0]!r}; it has {', '.join(dataset.conditions)}."
        )
    clips = dataset.describe(dataset.select("validation"))
    if clips.label.nunique() < 2:
        raise InputError(
            f"The validation split of {dataset.folder} has one class only; calibration needs both."
        )
    return clips[clips.condition.isin([known[name.casefold()] for name in wanted])]


def _shared_window(members: Sequence[ResolvedDetector], window: float | None) -> float | None:
    """In seconds. The folder cuts one window for all its members, so each is fitted on that one."""
    if window is None:
        window = min(filter(None, (each.calibrated_window for each in members)), default=None)
    if window is None:
        return None
    return min(each.window_samples(window) / each.sampling_rate for each in members)


def scores_of(scorer: Scorer, dataset: BuiltDataset, clips: pd.DataFrame) -> pd.Series:
    scores = scorer.score_dataset(dataset, clips).joined(clips).score
    if len(scores) and (warning := scorer.detector.scale_warning(scores)):
        _warn(warning)
    return scores


def _require_both_classes(scored: pd.DataFrame, dataset: BuiltDataset) -> None:
    if scored.empty or scored.groupby("condition").label.nunique().min() < 2:
        raise InputError(
            f"Too many clips of {dataset.folder} were skipped; calibration needs scores for real and fake "
            "validation clips in each of the --conditions."
        )


def _fitted(
    scores: NDArray[np.float64], labels: NDArray[np.int64], names: Sequence[str]
) -> tuple[Scores, float]:
    """Each member's scale, and the offset, by logistic regression. No scale is negative."""
    from sklearn.linear_model import LogisticRegression

    mean, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-12)
    standard, weights, intercept = (scores - mean) / spread, np.full(len(names), _FLAT_SLOPE), 0.0
    useful = list(range(len(names)))
    while useful:
        # Balanced classes make the result a likelihood ratio. The penalty keeps separable scores finite.
        fit = LogisticRegression(C=10, class_weight="balanced").fit(standard[:, useful], labels)
        if fit.coef_.min() > 0:
            weights[useful], intercept = fit.coef_[0], float(fit.intercept_[0])
            break
        name = names[useful.pop(int(fit.coef_.argmin()))]
        _warn(
            f"On these validation clips, higher scores of {name} are no sign of a fake, so it gets next to "
            f"no weight. {POLARITY_ADVICE}"
        )
    return weights / spread, intercept - float(weights / spread @ mean)


def operating_point(
    clips: pd.DataFrame, false_alarm_rate: float, dataset: BuiltDataset, threshold: float | None = None
) -> Calibration:
    """One threshold for the real clips of all their conditions together, unless it is known already."""
    real = clips[clips.label == 0]
    if threshold is None:
        threshold = threshold_at(real.score.to_numpy(), false_alarm_rate)
    # A clip under several conditions is still one clip.
    if too_few := about_real_clips(real.id.nunique(), false_alarm_rate):
        _warn(f"{too_few} The validation split has {real.id.nunique()}.")
    for condition, own in clips.groupby("condition", sort=False):
        called_fake = (own.score >= threshold).groupby(own.label).mean()
        misses = f" and misses {1 - called_fake[1]:.1%} of the fakes" if 1 in called_fake else ""
        note(
            f"On {condition} validation audio, the threshold rejects {called_fake[0]:.1%} of the real clips"
            f"{misses}."
        )
    return {
        "threshold": threshold,
        "false_alarm_rate": false_alarm_rate,
        "dataset": dataset.folder.resolve().name,
        "conditions": list(clips.condition.unique()),
        "n_real": real.id.nunique(),
    }


def _warn(message: str) -> None:
    if processes.rank() == 0:
        warnings.warn(message, ScoreWarning, stacklevel=4)
