"""Storing a probe as its head alone, and putting it together again."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file

from foice_dataset.support.files import digest
from foice_eer_metric import InputError

from ..options import LoadOptions
from ..starter import HEAD, NAME
from .base import tensors_digest
from .encoders import assemble, read_encoder
from .pretrained import PretrainedClassifier


def save_head(probe: Any, layers: list[int], path: Path) -> None:
    described = {
        "encoders": dict(zip((each["name"] for each in probe.config.encoders), layers, strict=True)),
        "weights": _pretrained_digest(probe),
        "generators_seen": probe.config.generators_seen,
    }
    save_file(probe.classifier.state_dict(), path, {"probe": json.dumps(described)})


def load_starter(source: str, options: LoadOptions) -> PretrainedClassifier:
    with safe_open(HEAD, "pt") as file:
        described = json.loads(file.metadata()["probe"])
        head = {name: file.get_tensor(name) for name in ("weight", "bias")}
    fetching = LoadOptions(token=options.token, settings=options.settings)
    probe = assemble([read_encoder(name, name, n, fetching) for name, n in described["encoders"].items()])
    if _pretrained_digest(probe) != described["weights"]:
        raise InputError(
            f"{' and '.join(described['encoders'])} no longer has the weights that {NAME} was fitted on. "
            "If that is a folder here, run from another; otherwise upgrade foice."
        )
    probe.classifier.load_state_dict(head)
    probe.config.generators_seen = described["generators_seen"]
    return PretrainedClassifier(NAME, probe, probe.config.feature_extractor(), LoadOptions())


def _pretrained_digest(probe: Any) -> str:
    """By value alone, since `transformers` renames tensors from time to time."""
    tensors = [tensor for each in probe.encoders for tensor in each.network.state_dict().values()]
    return digest(sorted(tensors_digest({"": tensor}) for tensor in tensors))
