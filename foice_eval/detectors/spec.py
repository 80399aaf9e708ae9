"""What to load: a source with its own options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_args

from foice_dataset.support.options import Option
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric.problems import InputError, option

Precision = Literal["float32", "bfloat16", "int8"]
Labels = str | int | Sequence[str | int]  # names or indices of classes; a text may hold several, with commas
DetectorSource: TypeAlias = str | Path | object  # a name, a path, a `DetectorSpec`, or a model in memory

EXPECTED_FORMS = (
    "a name from `foice detectors`, a Hub id, a folder, NAME:CHECKPOINT, FILE.py:NAME, MODULE:NAME, "
    "FILE.onnx or FILE.yaml"
)
_FORMS = (
    f"{EXPECTED_FORMS}. In Python also a pipeline, a (model, feature extractor) pair, an nn.Module, "
    "an object with `score`, or a DetectorSpec."
)
OneDetector = Annotated[DetectorSource, Option(f"The detector: {_FORMS}", "DETECTOR", positional=True)]
Detectors = Annotated[
    DetectorSource | Sequence[DetectorSource],
    Option(f"One or more detectors. Each is {_FORMS}", "DETECTOR", positional=True),
]

# Settings that say how a model's files are fetched. The others override its configuration.
_FETCHING = ("cache_dir", "code_revision", "force_download", "local_files_only", "proxies")
_FOR_ANY_MODEL = (*_FETCHING, "safetensors_only", "generators_seen")


class ModelOptions(TypedDict, total=False):
    """Which model a source means, and how its classes are read."""

    fake_label: Annotated[
        Labels | None,
        Option("The names or indices of the fake classes, for a model that does not name them.", "LABEL"),
    ]
    real_label: Annotated[
        Labels | None, Option("The names or indices of the real classes. All the others are fake.", "LABEL")
    ]
    trust_remote_code: Annotated[bool, Option("Let a Hub model run its own code.", default=False)]
    revision: Annotated[str | None, Option("The branch, tag or commit of a Hub model.")]
    token: Annotated[str | bool | None, Option("The access token for a private Hub model.", python_only=True)]
    subfolder: Annotated[str | None, Option("The folder of the model within its repository.")]
    settings: Annotated[
        Mapping[str, Any] | None,
        Option(
            "Values that override the model's configuration, such as {'filter_rate': 16000}.",
            python_only=True,
        ),
    ]


class LoadOptions(ModelOptions, total=False):
    """The model's options, and how it is run."""

    precision: Annotated[
        Precision, Option("The number format for scoring. int8 needs an x86 processor.", default="float32")
    ]
    device: Annotated[
        str | None, Option("Such as cpu, cuda:1 or mps. By default a GPU if there is one, or else the CPU.")
    ]


@dataclass(frozen=True)
class DetectorSpec:
    """A detector with options of its own, for a call that takes several detectors.

    The options are those of `load_detector`. Any that is left at its default is taken from the call.

    Example:
        >>> DetectorSpec("net.py:Net", name="mine", fake_label=1).name
        'mine'
    """

    source: DetectorSource
    _: KW_ONLY
    name: str = ""  # by default made from the source
    precision: Precision = "float32"
    device: str | None = None
    fake_label: Labels | None = None
    real_label: Labels | None = None
    trust_remote_code: bool = False
    revision: str | None = None
    token: str | bool | None = field(default=None, repr=False)
    subfolder: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # What to do with labels that contradict the classes that the model names itself.
    on_label_conflict: Literal["obey", "ignore", "refuse"] = field(default="obey", repr=False)
    yaml_file: str | None = field(default=None, repr=False)  # the file that gave the source and its options

    def __post_init__(self) -> None:
        if self.precision not in (known := get_args(Precision)):
            message = f"{option('precision')} is {self.precision!r}; expected one of {', '.join(known)}."
            raise InputError(message, "bad_option", name="precision")

    @property
    def text(self) -> str:
        """The name or path to load; empty for a model in memory."""
        # `Path.expanduser` raises for an unknown user, and would respell a Hub id on Windows.
        return os.path.expanduser(self.source) if isinstance(self.source, str | Path) else ""  # noqa: PTH111

    @property
    def written(self) -> str | None:
        """The source as the user wrote it, without any absolute path."""
        return shareable_path(self.yaml_file or str(self.source)) if self.text else None

    @property
    def has_labels(self) -> bool:
        return self.fake_label is not None or self.real_label is not None

    @property
    def overrides_classes(self) -> bool:
        """Whether its labels win over the classes that the model names itself."""
        return self.has_labels and self.on_label_conflict == "obey"

    @property
    def hub(self) -> dict[str, Any]:
        """For every `from_pretrained`, so that the config, the weights and the extractor belong together."""
        given = {"revision": self.revision, "token": self.token, "subfolder": self.subfolder}
        given |= {name: self.settings.get(name) for name in _FETCHING}
        chosen = {name: value for name, value in given.items() if value is not None}
        return {**chosen, "trust_remote_code": self.trust_remote_code}

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that replace values in the model's configuration."""
        return {name: value for name, value in self.settings.items() if name not in _FOR_ANY_MODEL}
