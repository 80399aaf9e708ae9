"""From whatever names a detector to one that is ready to score."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foice_eer_metric import InputError

from .options import Labels, LoadOptions, Precision, UnknownKeyword, settings_as_keywords
from .protocol import Detector

if TYPE_CHECKING:
    from transformers import PreTrainedModel

DetectorSource = str | Path | Detector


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
        detector: A Hub id, a folder, "aasist", "aasist-l" or "NAME:CHECKPOINT". An object with a `score`
            method is returned as it is.
        precision: Of the arithmetic. The output layer stays in float32.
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
        The model, in float32 on the CPU.

    Raises:
        InputError: The detector does not load, its fake class is unclear, or a setting is unknown.

    Example:
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> load_model("MODEL").config.model_type
        'aasist'
    """
    from .classifiers import load_classifier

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
    return load_classifier(detector, options).model


def open_detector(source: DetectorSource, options: LoadOptions) -> Detector:
    if isinstance(source, Detector):
        return source
    if not isinstance(source, str | Path):
        raise InputError(f"{source!r} is not a detector; expected a name, a path or an object with `score`.")
    from .classifiers import load_classifier
    from .torch_detector import TransformersDetector

    return TransformersDetector(load_classifier(source, options), options)


def check_settings(sources: Sequence[DetectorSource], options: LoadOptions) -> None:
    """Refuse a setting that none of these detectors has."""
    unknown = set(options.overrides)
    for source in sources:
        if unknown and isinstance(source, str | Path):
            from .classifiers import unknown_settings

            unknown &= unknown_settings(str(source), options)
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
