"""The `expert` method: the base as it is, and a probe for the new generator. Either may call a clip fake."""

import copy
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from foice_dataset.clips import REAL, StoredClip
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest, file_digest, seed_from
from foice_dataset.support.outputs import Output
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..detectors import calibrated
from ..detectors.base import Detector
from ..detectors.calibrated import (
    Combination,
    describe_member,
    is_combined,
    member_folder,
    read_combined,
    write_combined,
)
from ..detectors.loading import open_detector, store_detector
from ..detectors.names import has_seen
from ..detectors.spec import DetectorSpec
from ..scoring.recordings import speech_window
from ..scoring.scorer import Scorer, stored_clips
from ..text import counted
from .calibration import calibrate_on, fit_threshold, joined_speech_scores, speech_scores
from .checkpoints import RECORD, Base, holds, save_checkpoint, write_record
from .data import TrainingData, read_training_data, threshold_clips
from .methods import Settings
from .probing import Probe, base_of, fit_probe, note_rate, read_encoders

_KEY = ["id", "condition"]
_WINDOWED_RECORDINGS_A_FALSE_ALARM = 10  # each is scored twice more


def train_expert(spec: DetectorSpec, dataset: BuiltDataset, settings: Settings, output: Output) -> None:
    """Always fitted, from cached scores, since only its scores show whether a base has changed."""
    # Every process writes a draft, to meet the same errors. `transformers` saves weights in the first alone.
    draft, first = (output.folder / f".training-expert-{rank}" for rank in (processes.rank(), 0))
    shutil.rmtree(draft, ignore_errors=True)
    try:
        key = _write_expert(draft, first, spec, dataset, settings)
        processes.meet()
        if processes.rank() == 0 and holds(output, key):
            note(f"{output.folder} is already trained with these settings.")
        elif processes.rank() == 0:
            with output.replacing() as new:
                for path in list(draft.iterdir()):
                    path.replace(new / path.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    processes.meet()  # nobody goes on until it is there


def recalibrated(base: Detector, dataset: BuiltDataset, settings: Settings) -> Detector:
    """The base with only its threshold moved, on the real clips that an expert's is set on."""
    data = read_training_data(dataset, settings.on, settings)
    clips = _unseen_real_clips(base.spec, [base], dataset, data, settings)
    real = _score(base, dataset, _describe(dataset, clips))
    moved, window = copy.copy(base), base.calibration and base.calibration["window_seconds"]
    moved.calibration = calibrate_on(real, settings.options["false_alarm_rate"], dataset, None, window)
    return moved


def _write_expert(
    folder: Path, first: Path, spec: DetectorSpec, dataset: BuiltDataset, settings: Settings
) -> str:
    """Returns the key of its training record. Members are scored as they are stored in `first`."""

    def open_member(number: int, name: str) -> Detector:
        processes.meet()
        member = open_detector(_stored_spec(member_folder(first, number), name, spec))
        member.calibration = None  # within an expert, its own threshold and window do not apply
        return member

    data, encoders = read_training_data(dataset, settings.on, settings), read_encoders(settings)
    # Stored first, so that a base which cannot be is refused before any long work.
    bases = []
    for number, each in enumerate(_earlier_members(spec) or [spec], 1):
        store_detector(each, member_folder(folder, number), remember=True)
        bases.append(open_member(number, each.name))
    probe, number = fit_probe(encoders, dataset, data, settings), len(bases) + 1
    own = save_checkpoint(
        member_folder(folder, number), probe.network, probe.result, None, base_of(encoders), dataset
    )
    members = [*bases, open_member(number, f"{'+'.join(settings.on)} probe")]
    clips = _unseen_real_clips(spec, bases, dataset, data, settings)
    rate = _write_thresholds(folder, members, probe, dataset, clips, settings)

    identities = [member.identity for member in members]
    key = digest([file_digest(folder / calibrated.RECORD), identities, settings.used()])
    changes = {
        "key": key,
        "base": Base(name=spec.name),
        "settings": own.settings | {"false_alarm_rate": rate},
        "generators_seen": list(dict.fromkeys(name for each in members for name in each.generators_seen)),
        "members": [member.name for member in members],
    }
    write_record(folder, own.model_copy(update=changes))
    return key


def _write_thresholds(
    folder: Path,
    detectors: Sequence[Detector],
    probe: Probe,
    dataset: BuiltDataset,
    clips: Sequence[StoredClip],
    settings: Settings,
) -> float:
    """Each member gets an equal share of the false alarms, and its threshold becomes 0. Returns their sum."""
    rows = _describe(dataset, clips).join(probe.real.set_index(_KEY).score.rename("probe"), _KEY, "inner")
    scores = pd.concat(
        [*(_score(base, dataset, rows).score for base in detectors[:-1]), rows.probe], axis=1, join="inner"
    )
    rows, members, asked = rows.loc[scores.index], [], settings.options["false_alarm_rate"]
    if (n_real := rows.id.nunique()) < len(detectors):
        raise _too_few(n_real, dataset)
    is_plain = (rows.condition == dataset.plainest_condition).to_numpy()
    for detector, own in zip(detectors, scores.to_numpy().T, strict=True):
        threshold, share = fit_threshold(rows.assign(score=own), asked / len(detectors))
        scale = 1 / _unit(own[is_plain], threshold, share)
        members.append(describe_member(detector, scale, -threshold * scale, own))
    rate = max(asked, round(share * len(detectors), 6))
    expert = Combination(detectors, members, "max")
    rows = rows.assign(score=expert.join(list(scores.to_numpy().T)))

    some = sorted(set(rows.id), key=seed_from)[: round(_WINDOWED_RECORDINGS_A_FALSE_ALARM / asked)]
    windows = _score_windows(expert, probe, dataset, rows[rows.id.isin(some)])
    calibration = calibrate_on(rows, rate, dataset, windows, threshold=0.0)
    write_combined(folder, "max", members, calibration, dataset.fingerprint)
    note_rate(rate, rows, settings)
    return rate


def _unit(real: Scores, threshold: float, share: float) -> float:
    """How far below its threshold a member has twice its share of false alarms in clean audio.

    In these units the members stay balanced below the threshold too. In standard deviations, a base that is
    at chance would hide a probe whose threshold was raised by another condition.
    """
    distance = threshold - float(np.quantile(real, max(1 - 2 * share, 0.5)))
    return max(distance, 0.1 * float(real.std()), 1e-3)  # few or equal scores must not make it vanish


def _score_windows(
    expert: Combination, probe: Probe, dataset: BuiltDataset, rows: pd.DataFrame
) -> pd.DataFrame:
    """The windows of speech in these real clips, for the rule that judges whole recordings."""
    base, last = Combination(expert.members[:-1], expert.maps[:-1], "max"), expert.maps[-1]
    seconds = speech_window(base) / base.sampling_rate
    own = probe.held_out.score_windows(list(stored_clips(dataset, rows)), seconds)
    if own.empty:
        return own
    both = [speech_scores(base, dataset, rows), own.assign(score=last.scale * own.score + last.offset)]
    windows = pd.concat(both).groupby([*_KEY, "speaker", "window"], as_index=False).score.max()
    # A call joins speakers of several folds, so it has no held-out score. It can only raise a threshold.
    calls = joined_speech_scores(expert, dataset, rows[rows.id.isin(windows.id)])
    return pd.concat([windows, calls]).assign(window_seconds=seconds)


def _earlier_members(spec: DetectorSpec) -> list[DetectorSpec]:
    """Those of a base that has experts already. The new one joins them as an equal."""
    if not (spec.text and is_combined(spec.text)) or (record := read_combined(Path(spec.text))).rule != "max":
        return []
    return [_stored_spec(Path(spec.text, member.path), member.name, spec) for member in record.members]


def _stored_spec(folder: Path, name: str, base: DetectorSpec) -> DetectorSpec:
    """A folder of ours is local and names its labels, whatever it was made from."""
    return DetectorSpec(
        folder,
        name=name,
        precision=base.precision,
        device=base.device,
        trust_remote_code=base.trust_remote_code,
    )


def _unseen_real_clips(
    spec: DetectorSpec,
    bases: Sequence[Detector],
    dataset: BuiltDataset,
    data: TrainingData,
    settings: Settings,
) -> list[StoredClip]:
    """A base that was fine-tuned here, or knows a generator of this data, may know its real clips too."""
    clips = threshold_clips(dataset, data, settings.options["false_alarm_rate"])
    seen = [*settings.seen, *(name for base in bases for name in base.generators_seen)]
    is_fine_tuned = bool(spec.text) and Path(spec.text).is_dir() and Path(spec.text, RECORD).is_file()
    if is_fine_tuned or any(has_seen(name, seen, True) for name in dataset.generators("train")):
        trained = {clip.id for clip in data.train[REAL]}
        return [clip for clip in clips if clip.id not in trained]
    return clips


def _describe(dataset: BuiltDataset, clips: Sequence[StoredClip]) -> pd.DataFrame:
    rows = dataset.describe([*dataset.select("train", None, []), *dataset.select("validation", None, [])])
    return rows[rows.id.isin({clip.id for clip in clips})]


def _score(detector: Detector, dataset: BuiltDataset, rows: pd.DataFrame) -> pd.DataFrame:
    scored = Scorer(detector).score_dataset(dataset, rows).joined(rows)
    if scored.empty:
        raise _too_few(0, dataset)
    return scored


def _too_few(n_real: int, dataset: BuiltDataset) -> InputError:
    return InputError(
        f"{dataset.folder} has {counted(n_real, 'real recording')} that the base and the probe were not "
        "trained on, which is too few to set a threshold. Add real clips to its validation split.",
        "too_few_real_clips",
        n_real=n_real,
    )
