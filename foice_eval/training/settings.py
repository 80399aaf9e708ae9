"""The choices that decide a fine-tuning run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from foice_eer_metric import InputError

from ..detectors.options import Labels, Precision, check_precision

TrainingMethod = Literal["plain", "retain", "probe", "expert"]
METHODS: tuple[TrainingMethod, ...] = get_args(TrainingMethod)
DEFAULT_ENCODERS = ("openai/whisper-base",)
DEFAULT_FALSE_ALARM_RATE = 0.05


@dataclass(frozen=True)
class Settings:
    """Each field is an option of `finetune`. None asks for a default that suits the model and the data."""

    on: Sequence[str]
    method: TrainingMethod = "plain"
    seed: int = 0
    steps: int | None = None
    batch_size: int = 16
    learning_rate: float | None = None
    precision: Precision = "float32"
    conditions: Sequence[str] | None = None  # to train under; by default clean alone
    seen: Sequence[str] = ()  # generators that the base was trained on, beside those it records
    replay: Sequence[str] | None = None  # for `retain`; by default the seen ones that the data holds
    layers: int | None = None  # of a bare encoder to keep
    augment: Sequence[str] | None = None  # for `probe` and `expert`, None lets cross-validation decide
    encoder: Sequence[str] = DEFAULT_ENCODERS  # of a probe
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE  # of an expert
    fake_label: Labels | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is {self.method!r}; expected one of {', '.join(METHODS)}.")
        check_precision(self.precision)
        if self.precision == "int8":
            raise InputError("int8 is for scoring only. Train in float32 or bfloat16, then evaluate in int8.")
        check_false_alarm_rate(self.false_alarm_rate)
        if not self.encoder:
            raise InputError("--encoder names no model; expected at least one.")
        if not self.on:
            raise InputError("--on names no generator; expected at least one to train on.")
        if self.batch_size < 2 or self.batch_size % 2:
            raise InputError(f"--batch-size is {self.batch_size}; expected an even number, as half are real.")
        for option in ("steps", "learning_rate", "layers"):
            if (value := getattr(self, option)) is not None and not value > 0:
                raise InputError(f"--{option.replace('_', '-')} is {value}; expected a positive number.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed is {self.seed}; expected a whole number from 0 to 2**32 - 1.")

    def used(self) -> dict[str, Any]:
        """Those that the method reads."""
        return {
            name: value for name, value in asdict(self).items() if self.method in _READ_BY.get(name, METHODS)
        }


_READ_BY = {
    **dict.fromkeys(("steps", "batch_size", "learning_rate", "precision", "replay"), ("plain", "retain")),
    "encoder": ("probe", "expert"),
    "false_alarm_rate": ("expert",),
}


def check_false_alarm_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise InputError(f"The false-alarm rate is {rate}; expected a fraction, such as 0.01 for 1 %.")
