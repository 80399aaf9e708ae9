"""A detector made of others: each member's score is scaled and shifted, and a rule joins them."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, FiniteFloat
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from foice_dataset.audio import RATE, Waveform
from foice_dataset.support.documents import validate
from foice_dataset.support.files import digest, read_record, write_json
from foice_dataset.support.outputs import OutputKind, finish_swap
from foice_dataset.version import VERSION
from foice_eer_metric.inputs import Scores

from .base import Detector
from .behaviour import observe, reference_scores

FORMAT = 2
RECORD, MEMBERS = "detector.json", "members"
COMBINED = OutputKind("detector", (RECORD, MEMBERS), lambda folder: bool(read_combined(folder)))

Rule = Literal["sum", "max"]
# A sum pools the members' evidence. With the largest, a clip is fake if any member says so.
RULES: dict[Rule, Callable[..., Scores]] = {"sum": np.sum, "max": np.max}

# How far a member's reference scores may move, in standard deviations of its scores on real speech.
_LARGEST_SHIFT = 0.2  # which takes 5% false alarms to 7.4%
_LARGEST_RANDOM_SHIFT = 5.0  # all of that deviation may be noise


class RecordingRule(TypedDict):
    """Thresholds for windows of speech, which hold a false-alarm rate for whole recordings."""

    false_alarm_rate: float
    n_real: int
    window_seconds: float
    threshold: FiniteFloat  # for a recording that fits one window
    thresholds: Annotated[list[FiniteFloat], Field(min_length=1)]  # entry k holds the rate over 4**k windows


class Calibration(TypedDict):
    """A calibrated detector's threshold for the clips of a dataset, and the clips that it was set on."""

    threshold: FiniteFloat
    false_alarm_rate: float
    dataset: str
    conditions: list[str]
    n_real: int  # recordings, however many conditions they are in
    n_speakers: NotRequired[int | None]  # None unless each recording names one
    window_seconds: float | None
    recordings: RecordingRule | None  # None where no rate for a whole recording is known
    errors: NotRequired[dict[str, dict[str, float | None]]]  # `frr` and `far` there, in each condition


class Member(BaseModel):
    name: str
    path: str = ""  # within the folder
    scale: FiniteFloat
    offset: FiniteFloat
    reference_scores: Annotated[list[float], Field(min_length=2, max_length=2)] | None
    tolerance: float  # how far those may move before the calibration is outdated


class CombinedRecord(BaseModel):
    """What `detector.json` holds."""

    format: int = FORMAT
    version: str = VERSION
    rule: Rule
    members: Annotated[list[Member], Field(min_length=1)]
    calibration: Calibration
    data_fingerprint: str = ""


class Combination(Detector):
    """`maps` has the scale and the offset of each member."""

    def __init__(self, members: Sequence[Detector], maps: Sequence[Member], rule: Rule) -> None:
        self.name = " + ".join(member.name for member in members)
        self.members, self.maps, self._rule = members, maps, rule
        # Members that differ were fitted on a dataset's rate. By way of another, they would score otherwise.
        rates = {member.sampling_rate for member in members}
        self.sampling_rate = rates.pop() if len(rates) == 1 else RATE
        self.clips_at_once = max(member.clips_at_once for member in members)
        # The shortest input, so that in a window no member leaves anything out.
        inputs = [
            each.input_samples * self.sampling_rate // each.sampling_rate
            for each in members
            if each.input_samples
        ]
        self.input_samples = min(inputs, default=None)
        counts = [member.parameters for member in members if member.parameters is not None]
        self.parameters = sum(counts) if len(counts) == len(members) else None
        self.generators_seen = list(dict.fromkeys(name for each in members for name in each.generators_seen))
        self.training_data_known = all(member.training_data_known for member in members)
        self.classes_known = all(member.classes_known for member in members)
        if all(own := [member.provenance for member in members]):
            weights = digest([rule, [[each.scale, each.offset] for each in maps], own])
            self.provenance = {"weights": weights, "members": own}

    def join(self, scores: Sequence[ArrayLike]) -> Scores:
        """From each member's scores for the same waveforms."""
        self.is_random |= any(member.is_random for member in self.members)
        mapped = [
            each.scale * np.asarray(own) + each.offset for each, own in zip(self.maps, scores, strict=True)
        ]
        return RULES[self._rule](mapped, axis=0)

    def _score(self, clips: list[Waveform]) -> Scores:
        return self.join([member.score(clips, self.sampling_rate) for member in self.members])


class CombinedDetector(Combination):
    """A combination that is stored in a folder, with its calibration."""

    def __init__(self, folder: Path, open_member: Callable[[Path], Detector]) -> None:
        record = read_combined(folder)
        members = [open_member(folder / each.path) for each in record.members]
        for member, stored in zip(members, record.members, strict=True):
            member.name = stored.name
        super().__init__(members, record.members, record.rule)
        self.calibration, self._folder = record.calibration, folder.resolve()

    def save(self, folder: Path) -> None:
        shutil.copytree(self._folder / MEMBERS, folder / MEMBERS)
        shutil.copy(self._folder / RECORD, folder)


def describe_member(detector: Detector, scale: float, offset: float, real_scores: Scores) -> Member:
    """With what `changed_members` needs. `real_scores` are the detector's own, on the calibration's clips."""
    scores, is_repeatable = observe(detector) or (None, False)
    shift = _LARGEST_SHIFT if is_repeatable else _LARGEST_RANDOM_SHIFT
    tolerance = max(shift * float(np.std(real_scores)), 1e-6)
    return Member(
        name=detector.name, scale=scale, offset=offset, reference_scores=scores, tolerance=tolerance
    )


def changed_members(detector: Detector) -> list[str]:
    """The names of the members that do not score as they did when the detector was calibrated."""
    if not isinstance(detector, Combination):
        return []
    return [
        stored.name
        for stored, member in zip(detector.maps, detector.members, strict=True)
        if stored.reference_scores
        and not np.allclose(reference_scores(member), stored.reference_scores, 0, stored.tolerance)
    ]


def member_folder(folder: Path, number: int) -> Path:
    """Where a member is stored. They are numbered from 1."""
    return folder / MEMBERS / str(number)


def write_combined(
    folder: Path, rule: Rule, members: Sequence[Member], calibration: Calibration, data_fingerprint: str
) -> None:
    """Make a detector of a folder that holds its members."""
    placed = [
        member.model_copy(update={"path": member_folder(Path(), number).as_posix()})
        for number, member in enumerate(members, 1)
    ]
    record = CombinedRecord(
        rule=rule, members=placed, calibration=calibration, data_fingerprint=data_fingerprint
    )
    write_json(folder / RECORD, record.model_dump())


def is_combined(source: str | Path) -> bool:
    if Path(source).is_dir():
        finish_swap(Path(source), COMBINED)
    return (Path(source) / RECORD).is_file() and (Path(source) / MEMBERS).is_dir()


def read_combined(folder: Path) -> CombinedRecord:
    return validate(CombinedRecord, upgrade(read_record(folder / RECORD, FORMAT)), folder / RECORD)


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no rule for recordings, and nothing to check its members by."""
    if record["format"] == 1:
        with suppress(KeyError, TypeError):  # validation names what is wrong
            record["calibration"] = {"window_seconds": None, **record["calibration"], "recordings": None}
            record["members"] = [
                {**member, "reference_scores": None, "tolerance": 0} for member in record["members"]
            ]
    return record
