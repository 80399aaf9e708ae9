"""The training methods, and the options that `finetune` and `study` share. No torch is imported here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from foice_dataset.support.options import Count, Option, Positive

Names = str | Sequence[str]


@dataclass(frozen=True)
class Method:
    phrase: str  # what it is, for help texts and reports
    function: str  # MODULE:NAME in this package, imported when it is needed
    options: tuple[str, ...]  # those that it reads, beside the ones that every method reads
    changes_weights: bool


_DESCENT = ("steps", "batch_size", "learning_rate")
METHODS = {
    "plain": Method("trains all weights, as the paper does", "networks:train_plain", _DESCENT, True),
    "retain": Method(
        "trains all weights, held close to the base", "retain:train_retain", (*_DESCENT, "replay"), True
    ),
    "probe": Method("fits a linear head on frozen encoders", "probing:train_probe", ("encoder",), False),
    "expert": Method(
        "adds a probe beside the unchanged base",
        "expert:train_expert",
        ("encoder", "false_alarm_rate"),
        False,
    ),
}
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
        Names | None, Option("The encoders of an expert's probe. By default, openai/whisper-base.", "MODEL")
    ]
    layers: Annotated[Count | None, Option("Use at most this many layers of a bare encoder.", "N")]
    false_alarm_rate: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None,
        Option(
            "The share of real clips that an expert may call fake. By default 0.05, or the lowest rate "
            "that the real clips support.",
            "RATE",
        ),
    ]
    steps: Annotated[
        Count | None, Option("Training steps. By default six passes over the clips, within 20 to 5,000.", "N")
    ]
    batch_size: Annotated[
        Annotated[int, Field(ge=2, multiple_of=2)],
        Option("Clips in a training step. It is even, since half are real.", "N", default=16),
    ]
    learning_rate: Annotated[Positive | None, Option("By default, a rate that suits the model.", "RATE")]
