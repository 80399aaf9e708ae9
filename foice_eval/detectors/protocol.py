"""What a detector must offer, and the one form in which the rest of the code calls it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, Protocol, TypedDict, get_args, runtime_checkable

import numpy as np
from scipy.special import logit

from foice_dataset.audio import RATE, Waveform
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from .windows import window_samples

Output = Literal["log_odds", "probability"]

POLARITY_ADVICE = (
    "If the detector's classes are swapped, name the fake one with --fake-label. "
    "If your own gives one score, which is high for real speech, set `real_index: 0` in its YAML file."
)


@runtime_checkable
class Detector(Protocol):
    """`score` is all that a detector needs: mono waveforms in, and the log-odds of fake for each out.

    It may also have `output` ("log_odds", or "probability" of fake), `name`, `sampling_rate`,
    `input_samples` (the most that it takes at once), `batch_size`, `parameters` (how many it has),
    `generators_seen`, and `provenance` (a dict that identifies it, so that its scores are cached).
    """

    def score(self, waveforms: Sequence[Waveform], sampling_rate: int = RATE) -> Any: ...


class Calibration(TypedDict):
    """Where a calibrated detector's threshold came from."""

    threshold: float
    false_alarm_rate: float
    dataset: str  # its validation split was used
    conditions: list[str]
    n_real: int
    window_seconds: NotRequired[float | None]


def calibration_origin(calibration: Calibration) -> str:
    conditions = ", ".join(calibration["conditions"])
    if seconds := calibration.get("window_seconds"):
        conditions += f"; windows of {seconds:.3g} s"
    return (
        f"calibrated for {100 * calibration['false_alarm_rate']:g} % false alarms on the validation split "
        f"of {calibration['dataset']}, in {conditions} audio"
    )


class ScoringFailure(InputError):
    """A detector raised an error, or gave no number."""


class UnclearOutput(InputError):
    """A detector's values cannot be read until the user says what they mean. No clip is at fault."""


@dataclass(frozen=True)
class ResolvedDetector:
    """A detector with its optional attributes filled in."""

    detector: Detector
    name: str
    source: str | None  # as the user wrote it
    output: Output | None  # None where it does not say
    sampling_rate: int
    input_samples: int | None
    clips_at_once: int
    parameters: int | None
    generators_seen: list[str]
    provenance: dict[str, Any] | None
    identity: Any  # what decides its scores, and so names their cache; a stored copy has the same
    calibration: Calibration | None

    @classmethod
    def of(cls, detector: Detector, name: str | None = None, source: str | None = None) -> "ResolvedDetector":
        return cls(
            detector,
            name or str(getattr(detector, "name", type(detector).__name__)),
            source,
            _declared_output(detector),
            getattr(detector, "sampling_rate", RATE),
            getattr(detector, "input_samples", None),
            getattr(detector, "foice_clips_at_once", 4 * max(1, getattr(detector, "batch_size", 1))),
            _parameter_count(detector),
            list(getattr(detector, "generators_seen", [])),
            getattr(detector, "provenance", None),
            getattr(detector, "foice_identity", getattr(detector, "provenance", None)),
            getattr(detector, "foice_calibration", None),
        )

    @property
    def calibrated_window(self) -> float | None:
        """In seconds. Its threshold holds for this window, which is therefore its default."""
        return self.calibration.get("window_seconds") if self.calibration else None

    def window_samples(self, seconds: float) -> int:
        return window_samples(seconds, self.sampling_rate, self.input_samples)

    def scores(self, waveforms: Sequence[Waveform], subject: str) -> Scores:
        """Finite log-odds for each waveform. `subject` says in an error what they are of."""
        if not waveforms:
            return np.zeros(0)
        try:
            scores = np.asarray(self.detector.score(waveforms, sampling_rate=self.sampling_rate), np.float64)
        except UnclearOutput:
            raise
        except Exception as error:  # a user's code can raise anything
            raise ScoringFailure(
                f"{self.name} failed on {subject} with {type(error).__name__}: {error}"
            ) from error
        if scores.shape != (len(waveforms),):
            raise ScoringFailure(
                f"{self.name} returned shape {scores.shape} for {len(waveforms)} waveform(s) of {subject}; "
                "expected one score for each."
            )
        if not np.isfinite(scores).all():
            raise ScoringFailure(
                f"{self.name} scored {subject} as {scores[~np.isfinite(scores)][0]}; expected a number."
            )
        if self.output != "probability":
            return scores
        if (outside := scores[(scores < 0) | (scores > 1)]).size:
            raise ScoringFailure(
                f"{self.name} scored {subject} as {outside[0]}, but its output is a probability."
            )
        return logit(scores.clip(np.finfo(float).tiny, np.nextafter(1, 0)))  # 0 and 1 would be infinite

    def scale_warning(self, scores: Iterable[float]) -> str | None:
        if self.output or not all(0 <= score <= 1 for score in scores):
            return None
        return (
            f"Every score of {self.name} lies within [0, 1], and was read as log-odds. If they are "
            "probabilities of fake, declare `output` as probability, in its YAML file or as an attribute. "
            "If not, declare log_odds."
        )


def _declared_output(detector: Detector) -> Output | None:
    output: Any = getattr(detector, "output", None)
    # An object may use the name for something else, such as its last layer.
    return output if isinstance(output, str) and output in get_args(Output) else None  # type: ignore[return-value]


def _parameter_count(detector: Detector) -> int | None:
    parameters = getattr(detector, "parameters", None)
    if callable(parameters) and hasattr(detector, "state_dict"):  # a torch module with a `score` of its own
        return sum(each.numel() for each in parameters())
    return parameters if isinstance(parameters, int) else None
