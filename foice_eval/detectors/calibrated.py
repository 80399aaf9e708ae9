"""A detector made of others: each member's score is scaled and shifted, and a rule joins them."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from foice_dataset.audio import RATE, Waveform, resample
from foice_dataset.support.files import digest, read_record
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from .protocol import Calibration, Detector, ResolvedDetector

FORMAT = 1
RECORD, MEMBERS = "detector.json", "members"

Rule = Literal["sum", "max"]
# A sum pools the members' evidence. With the largest, a clip is fake if any member says so.
RULES: dict[Rule, Callable[..., Scores]] = {"sum": np.sum, "max": np.max}


class Member(TypedDict):
    name: str
    path: str  # within the folder
    scale: float
    offset: float


class CombinedRecord(TypedDict):
    """What `detector.json` holds."""

    format: int
    version: str
    rule: Rule
    members: list[Member]
    calibration: Calibration
    data_fingerprint: str


class CombinedDetector:
    output = "log_odds"

    def __init__(self, folder: str, open_member: Callable[[Path], Detector]) -> None:
        self.name = folder
        self._folder = Path(folder).resolve()
        self._record = record = read_combined(Path(folder))
        self.members = members = [
            ResolvedDetector.of(open_member(Path(folder, each["path"])), each["name"])
            for each in record["members"]
        ]
        self.foice_calibration = record["calibration"]
        # Members that differ were fitted on a dataset's rate. By way of another, they would score otherwise.
        rates = {member.sampling_rate for member in members}
        self.sampling_rate = rates.pop() if len(rates) == 1 else RATE
        self.batch_size = max(getattr(member.detector, "batch_size", 1) for member in members)
        self.foice_clips_at_once = max(member.clips_at_once for member in members)
        # The shortest input, so that in a window no member leaves anything out.
        inputs = [
            each.input_samples * self.sampling_rate // each.sampling_rate
            for each in members
            if each.input_samples
        ]
        self.input_samples = min(inputs, default=None)
        counts = [member.parameters for member in members if member.parameters is not None]
        self.parameters = sum(counts) if len(counts) == len(members) else None
        self.generators_seen = list(
            dict.fromkeys(name for member in members for name in member.generators_seen)
        )
        maps = [[member["scale"], member["offset"]] for member in record["members"]]
        own = [member.provenance for member in members]
        self.provenance = (
            {"weights": digest([record["rule"], maps, own]), "members": own} if all(own) else None
        )

    def score(self, waveforms: Sequence[Waveform], sampling_rate: int = RATE) -> Scores:
        clips, scores = [np.asarray(each, np.float32) for each in waveforms], []
        for member in self.members:
            heard = [resample(clip, sampling_rate, member.sampling_rate) for clip in clips]
            scores.append(member.scores(heard, "this audio"))
        return self.join(scores)

    def join(self, scores: Sequence[ArrayLike]) -> Scores:
        """From each member's scores for the same waveforms."""
        mapped = [
            member["scale"] * np.asarray(own) + member["offset"]
            for member, own in zip(self._record["members"], scores, strict=True)
        ]
        return RULES[self._record["rule"]](mapped, axis=0)

    def save(self, folder: Path) -> None:
        shutil.copytree(self._folder / MEMBERS, folder / MEMBERS)
        shutil.copy(self._folder / RECORD, folder)


def is_combined(source: str) -> bool:
    return (Path(source) / RECORD).is_file() and (Path(source) / MEMBERS).is_dir()


def read_combined(folder: Path) -> CombinedRecord:
    record: dict[str, Any] = read_record(folder / RECORD, FORMAT)
    try:
        is_whole = (
            record["rule"] in RULES
            and record["calibration"].keys() >= Calibration.__required_keys__
            and all(member.keys() >= Member.__required_keys__ for member in record["members"])
        )
    except (KeyError, TypeError, AttributeError):
        is_whole = False
    if not is_whole:
        raise InputError(f"{folder / RECORD} is incomplete; make the detector again.")
    return cast(CombinedRecord, record)
