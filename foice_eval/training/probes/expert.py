"""`--method expert`: the base as it is, and a probe for the new generator. Either may call a clip fake."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.clips import REAL
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import read_record, seed_from
from foice_dataset.support.progress import reported_to
from foice_dataset.version import VERSION
from foice_eer_metric import InputError
from foice_eer_metric.curve import threshold_at
from foice_eer_metric.inputs import Scores

from ...detectors import calibrated
from ...detectors.calibrated import CombinedRecord, Member, is_combined, read_combined
from ...detectors.kinds import DetectorSource
from ...detectors.options import LoadOptions
from ...detectors.protocol import ResolvedDetector
from ...detectors.resolving import name_of, resolve
from ...scoring.scorer import Scorer
from .. import checkpoints
from ..calibration import operating_point, scores_of
from ..combining import combined_folder
from ..data import read_training_data
from ..settings import Settings
from .fitting import train_probe

_REAL_CLIPS_A_FALSE_ALARM = 50  # more would cost scoring, and hardly move the threshold


def train_expert(
    source: DetectorSource, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> None:
    earlier = _earlier_members(source)
    stored = options.for_stored()
    sources: list[DetectorSource] = [each for _, each in earlier] or [source]
    names = [*([name for name, _ in earlier] or [name_of(source)]), f"{'+'.join(settings.on)} probe"]
    with combined_folder(out, sources, stored if earlier else options, is_expert=True) as folder:
        probe = folder.add_member()
        train_probe(settings.encoder[0], dataset, probe, settings, stored)
        # One at a time, and as they are stored, which is how they will score from now on.
        members = (resolve(name, path, stored) for name, path in zip(names, folder.members, strict=True))
        clips, scores = _scored_real_clips(members, dataset, settings)
        scales, offsets = _standardised(scores, settings.false_alarm_rate)
        joined = clips.assign(score=(scores * scales + offsets).max(axis=1))
        record = CombinedRecord(
            format=calibrated.FORMAT,
            version=VERSION,
            rule="max",
            members=[
                Member(name=name, path=path, scale=float(scale), offset=float(offset))
                for name, path, scale, offset in zip(names, folder.member_paths, scales, offsets, strict=True)
            ],
            calibration=operating_point(joined, settings.false_alarm_rate, dataset, threshold=0.0),
            data_fingerprint=dataset.fingerprint,
        )
        training = read_record(probe / checkpoints.RECORD, checkpoints.FORMAT)
        base = checkpoints.Base(name=name_of(source), weights=None, revision=None)
        folder.publish(record, {**training, "base": base, "members": names})


def recalibrated(base: ResolvedDetector, dataset: BuiltDataset, settings: Settings) -> ResolvedDetector:
    """The base with only its threshold moved, on the clips that an expert's is set on."""
    clips, scores = _scored_real_clips([base], dataset, settings)
    calibration = operating_point(clips.assign(score=scores[:, 0]), settings.false_alarm_rate, dataset)
    return replace(base, calibration={**calibration, "window_seconds": base.calibrated_window})


def _earlier_members(source: DetectorSource) -> list[tuple[str, Path]]:
    """Those of a base that has experts already. The new one joins them as an equal."""
    folder = Path(source).expanduser() if isinstance(source, str | Path) else None
    if folder is None or not is_combined(str(folder)) or (record := read_combined(folder))["rule"] != "max":
        return []
    return [(member["name"], folder / member["path"]) for member in record["members"]]


def _scored_real_clips(
    detectors: Iterable[ResolvedDetector], dataset: BuiltDataset, settings: Settings
) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Real clips that the probe was not fitted on, in each of the dataset's conditions, and their scores."""
    with reported_to(lambda *_: None):  # the probe has said what is held out
        fitted = {
            clip.id
            for clip in read_training_data(dataset, settings.on, settings.conditions or ()).train[REAL]
        }
    clips = dataset.describe([*dataset.select("train", None, []), *dataset.select("validation", None, [])])
    most = round(_REAL_CLIPS_A_FALSE_ALARM / settings.false_alarm_rate)
    clips = clips[clips.id.isin(sorted(set(clips.id) - fitted, key=seed_from)[:most])]
    columns = [scores_of(Scorer(each, None, cache=True), dataset, clips) for each in detectors]
    scores = pd.concat(columns, axis=1, join="inner")
    if scores.empty:
        raise InputError(
            f"No real validation clip of {dataset.folder} could be scored, so none can set a threshold."
        )
    return clips.loc[scores.index], scores.to_numpy()


def _standardised(real: NDArray[np.float64], false_alarm_rate: float) -> tuple[Scores, Scores]:
    """Each member's scale and offset: a unit is its deviation on real speech, and 0 is its threshold.

    The members get equal shares of the false alarms, and the largest that keep their total within the rate.
    """
    for share in np.linspace(false_alarm_rate, false_alarm_rate / real.shape[1], 50):
        thresholds = np.array([threshold_at(own, share) for own in real.T])
        if (real >= thresholds).any(axis=1).mean() <= false_alarm_rate:
            break
    spreads = real.std(axis=0)
    scales = 1 / np.where(spreads > 0, spreads, 1)
    return scales, -thresholds * scales
