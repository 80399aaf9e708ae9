"""From whatever names a detector to one that is ready to score."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foice_eer_metric import InputError

from .kinds import DetectorSource, load_source, open_detector, unknown_settings
from .options import Labels, LoadOptions, Precision, UnknownKeyword, settings_as_keywords
from .own.code import has_score
from .own.opening import make_storable, store_object
from .protocol import Detector

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@settings_as_keywords
def load_detector(
    detector: DetectorSource,
    precision: Precision = "float32",
    *,
    device: str | None = None,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Detector:
    """Load a detector for scoring.

    Args:
        detector: A Hub id, a folder, "starter", "aasist", "aasist-l", "NAME:CHECKPOINT", "FILE.py:NAME",
            "MODULE:NAME", an ONNX or YAML file, or an `nn.Module`, which is copied. An object with a `score`
            method is returned as it is.
        precision: Of the arithmetic. The output layer stays in float32. "int8" needs an x86 processor.
        device: By default CUDA or MPS where present, and otherwise the CPU.
        fake_label: The names or indices of the fake classes, where the model does not tell.
        real_label: Those of the real classes. All the others are then fake.
        trust_remote_code: Whether a model may run code of its own.
        revision: The branch, tag or commit of a Hub model.
        token: For a private Hub model.
        subfolder: Where in its repository or folder the model is.
        settings: Values that override the model's configuration, such as `{"filter_rate": 16_000}`.

    Returns:
        An object whose `score(waveforms, sampling_rate)` gives the log-odds of fake.

    Raises:
        InputError: The detector does not load, its fake class is unclear, or a setting is unknown.

    Example:
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> load_detector("MODEL").score([[0.1, -0.1] * 8000]).shape
        (1,)
    """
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
    check_settings([detector], options)
    return open_detector(detector, options)


@settings_as_keywords
def load_model(
    detector: str | Path,
    *,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "PreTrainedModel":
    """Load the plain `transformers` model of a detector, to train, save or put in a `pipeline`.

    Args:
        detector: A Hub id, a folder, "aasist", "aasist-l" or "NAME:CHECKPOINT".
        fake_label: The names or indices of the fake classes, where the model does not tell.
        real_label: Those of the real classes. All the others are then fake.
        trust_remote_code: Whether a model may run code of its own.
        revision: The branch, tag or commit of a Hub model.
        token: For a private Hub model.
        subfolder: Where in its repository or folder the model is.
        settings: Values that override the model's configuration, such as `{"filter_rate": 16_000}`.

    Returns:
        The model, in float32 on the CPU. Of two classes, 0 is real and 1 is fake, as in a dataset.

    Raises:
        InputError: The detector does not load, its fake class is unclear, or a setting is unknown.

    Example:
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> load_model("MODEL").config.model_type
        'aasist'
    """
    from .classifiers.pretrained import PretrainedClassifier

    options = LoadOptions(
        fake_label=fake_label,
        real_label=real_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
        settings=settings or {},
    )
    check_settings([detector], options)
    if not isinstance(loaded := load_source(detector, options), PretrainedClassifier):
        raise InputError(f"{detector} is not a `transformers` model; use `load_detector` or `finetune`.")
    return loaded.in_dataset_order()


def store_detector(
    source: DetectorSource, options: LoadOptions, folder: Path, remember: bool = False
) -> Path:
    """Write a detector that opens with no options, wherever the folder is moved. Code stays where it is.

    With `remember`, a module that only Python could build is not refused, and opens in this process.
    """
    if has_score(source):
        store_object(source, folder)
        return folder
    loaded: Any = load_source(source, options)
    if not isinstance(loaded, Detector):
        make_storable(loaded, remember)
    loaded.save(folder)
    return folder


def check_settings(sources: Sequence[DetectorSource], options: LoadOptions) -> None:
    """Refuse a setting that none of these detectors has."""
    unknown = set(options.overrides)
    for source in sources:
        if unknown:
            unknown &= unknown_settings(source, options)
    if unknown:
        raise UnknownKeyword(
            f"Unknown keyword {', '.join(sorted(unknown))}: neither an option nor a setting of the model."
        )


def as_list(detectors: DetectorSource | Sequence[DetectorSource]) -> list[DetectorSource]:
    if isinstance(detectors, str) or not isinstance(detectors, Sequence):
        return [detectors]
    if not detectors:
        raise InputError("No detector was given; expected at least one.")
    return list(detectors)
