"""The training methods, and the options that `finetune` and `study` share. No torch is imported here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypedDict, Unpack

from pydantic import Field

from foice_dataset.support.options import Count, Option, Positive

from ..detectors.spec import DetectorSpec
from ..text import names_in

Names = str | Sequence[str]

DEFAULT_ENCODER = "openai/whisper-base"


@dataclass(frozen=True)
class Method:
    phrase: str  # what it is, for help texts and reports
    function: str  # MODULE:NAME in this package, called with the base, dataset, settings and output
    options: tuple[str, ...]  # those that it reads, beside the ones that every method reads
    changes_weights: bool


_OF_EVERY_METHOD = ("conditions", "seen", "augment", "layers")
_OF_DESCENT = ("steps", "batch_size", "learning_rate")
_OF_A_PROBE = ("encoder", "false_alarm_rate")
METHODS = {
    "plain": Method("trains all weights, as the paper does", "networks:train_plain", _OF_DESCENT, True),
    "retain": Method(
        "trains all weights, held close to the base", "retain:train_retain", (*_OF_DESCENT, "replay"), True
    ),
    "probe": Method("fits a linear head on frozen encoders", "probing:train_probe", _OF_A_PROBE, False),
    "expert": Method("adds a probe beside the unchanged base", "expert:train_expert", _OF_A_PROBE, False),
}
METHODS_HELP = "; ".join(f"{name} {method.phrase}" for name, method in METHODS.items())
TrainingMethod = Literal["plain", "retain", "probe", "expert"]

Targets = Annotated[Names, Option("The generators to train on, or all.", "G1,G2")]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class TrainingOptions(TypedDict, total=False):
    seen: Annotated[
        Names,
        Option("Generators that the base was trained on, beside those that it records.", "G1,G2", default=()),
    ]
    replay: Annotated[
        Names | None,
        Option("Generators that retain rehearses, or none. By default, the seen ones in the data.", "G1,G2"),
    ]
    conditions: Annotated[
        Names | None, Option("The dataset's conditions to train on. By default, clean alone.", "A,B")
    ]
    augment: Annotated[
        Names | None,
        Option("Conditions to apply to the training audio, such as noisy. By default, none.", "A,B"),
    ]
    encoder: Annotated[
        Names | None, Option(f"The encoders of an expert's probe. By default, {DEFAULT_ENCODER}.", "MODEL")
    ]
    layers: Annotated[Count | None, Option("Use at most this many layers of a bare encoder.", "N")]
    false_alarm_rate: Annotated[
        float,
        Field(gt=0, lt=1),
        Option(
            "The share of real clips that a probe or an expert may call fake. With too few real clips, the "
            "lowest rate that they support is used.",
            "RATE",
            default=0.05,
        ),
    ]
    steps: Annotated[
        Count | None, Option("Training steps. By default six passes over the clips, within 20 to 5,000.", "N")
    ]
    batch_size: Annotated[
        int,
        Field(ge=2, multiple_of=2),
        Option("The clips in a training step: an even number, since half are real.", "N", default=16),
    ]
    learning_rate: Annotated[
        Positive | None, Option("AdamW's learning rate. By default, one that suits the model.", "RATE")
    ]


@dataclass(frozen=True)
class Settings:
    """Everything that decides a training run but the base and the data."""

    on: list[str]
    method: TrainingMethod
    seed: int
    encoders: list[DetectorSpec]  # of a probe
    options: TrainingOptions

    @property
    def seen(self) -> list[str]:
        return self.names("seen")

    def names(self, option: Literal["seen", "replay", "conditions", "augment"]) -> list[str]:
        return [name for name in names_in(self.options[option] or ()) if name.lower() != "none"]

    def with_options(self, **options: Unpack[TrainingOptions]) -> "Settings":
        return replace(self, options=self.options | options)

    def used(self) -> dict[str, Any]:
        """Those that the method reads."""
        values: dict[str, Any] = {**self.options, "encoder": [each.name for each in self.encoders]}
        values |= {name: self.names(name) for name in ("seen", "replay", "conditions", "augment")}
        read = (*_OF_EVERY_METHOD, *METHODS[self.method].options)
        return {"on": self.on, "method": self.method, "seed": self.seed} | {key: values[key] for key in read}
