"""A Hub model that a visitor names: fetched by id, with no code or pickle, and within a size."""

from foice_eer_metric import InputError

from ..detectors.base import Detector
from ..detectors.spec import DetectorSpec
from . import limits

_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]
_BYTES_A_PARAMETER = 4  # it is loaded in float32


def visitors_model(name: str, device: str | None) -> Detector:
    """Never through the table of kinds: a snapshot in the cache is a folder, and may hold anything."""
    from ..detectors.pretrained import load_pretrained, loading

    with loading(name):
        folder = _snapshot(name)
        # The settings decide what is built, however small the files are.
        _check_size(name, _BYTES_A_PARAMETER * _parameters(folder))
        spec = DetectorSpec(folder, name=name, device=device, settings={"safetensors_only": True})
        return load_pretrained(spec).prepare()


def _snapshot(name: str) -> str:
    from huggingface_hub import is_offline_mode, snapshot_download

    if is_offline_mode():  # nothing can be downloaded, so there is nothing to measure
        return str(snapshot_download(name, allow_patterns=_FILES))
    files = snapshot_download(name, allow_patterns=_FILES, dry_run=True)
    _check_size(name, sum(file.file_size or 0 for file in files))
    # The very commit that was measured.
    revision = files[0].commit_hash if files else None
    return str(snapshot_download(name, allow_patterns=_FILES, revision=revision))


def _parameters(folder: str) -> int:
    import torch
    from transformers import AutoConfig, AutoModelForAudioClassification

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    with torch.device("meta"):
        return AutoModelForAudioClassification.from_config(config, trust_remote_code=False).num_parameters()


def _check_size(name: str, size: int) -> None:
    if size > limits.HUB_MODEL_MEGABYTES * limits.MEGABYTE:
        raise InputError(
            f"{name} takes {size / limits.MEGABYTE:,.0f} MB, and the limit is "
            f"{limits.HUB_MODEL_MEGABYTES:,} MB. Choose a smaller detector.",
            "model_too_large",
        )
