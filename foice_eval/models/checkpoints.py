"""The authors' own checkpoint files, loaded strictly into our models."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch
import torch
from torch import Tensor

from foice_dataset.support.files import cache_dir
from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

from . import aasist, ren, sun, tcm
from .base import WaveformClassifier, WaveformConfig

StateDict = dict[str, Tensor]

_AASIST_FILES = "https://raw.githubusercontent.com/clovaai/aasist/a04c986/models/weights"
_ASVSPOOF_2019 = ("A01", "A02", "A03", "A04", "A05", "A06")


@dataclass(frozen=True)
class Release:
    model: type[WaveformClassifier]
    configure: Callable[[StateDict], WaveformConfig]
    trained_on: tuple[str, ...]
    url: str
    sha256: str | None = None  # known only for the files that we download ourselves


def _tcm_config(state: StateDict) -> WaveformConfig:
    def depth(prefix: str) -> int:
        return len({key.removeprefix(prefix).split(".")[0] for key in state if key.startswith(prefix)})

    layers = depth("ssl_model.model.encoder.layers.")
    return tcm.TcmConfig(
        encoder_settings={"num_hidden_layers": layers}, blocks=depth("conformer.encoder_blocks.")
    )


RELEASES = {
    "aasist": Release(
        aasist.AasistForAudioClassification,
        lambda state: aasist.AasistConfig(),
        _ASVSPOOF_2019,
        f"{_AASIST_FILES}/AASIST.pth",
        "51d2d9cf0738172f61e2a384ec50a54a55363240f67c971ed55a92435bc1a1c0",
    ),
    "aasist-l": Release(
        aasist.AasistForAudioClassification,
        lambda state: aasist.AasistConfig.light(),
        _ASVSPOOF_2019,
        f"{_AASIST_FILES}/AASIST-L.pth",
        "814331d088032bb4c3fa61cc014789eadeed464209dd094ab3a2dd6ffbdce27a",
    ),
    "tcm": Release(
        tcm.TcmForAudioClassification, _tcm_config, _ASVSPOOF_2019, "https://github.com/ductuantruong/tcm_add"
    ),
    "sun": Release(
        sun.SunForAudioClassification,
        lambda state: sun.SunConfig(),
        tuple(sun.SunConfig.generator_names[1:]),
        "https://github.com/csun22/Synthetic-Voice-Detection-Vocoder-Artifacts",
    ),
    "ren": Release(
        ren.RenForAudioClassification,
        lambda state: ren.RenConfig(),
        tuple(ren.RenConfig.generator_names[1:]),
        "https://github.com/Purdue-M2/AI-Synthesized-Voice-Generalization",
    ),
}


def release_file(name: str, checkpoint: str) -> Path:
    return Path(checkpoint).expanduser() if checkpoint else _download(name, RELEASES[name])


def from_authors(name: str, state: StateDict, path: Path, settings: dict[str, Any]) -> WaveformClassifier:
    release = RELEASES[name]
    config = release.configure(state)
    config.update({**settings, "generators_seen": list(release.trained_on)})
    with torch.device("meta"):
        model = release.model(config)
    model.load_state_dict(_translated(state, model, f"{path} is not a checkpoint of {name}"), assign=True)
    return model.eval()


def _download(name: str, release: Release) -> Path:
    advice = f"Get the authors' file from {release.url} and pass it as {name}:PATH."
    if release.sha256 is None:
        raise InputError(f"{name} needs a checkpoint. {advice}")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(release.url, release.sha256, f"{name}.pth", cache_dir("weights")))
    except OSError:
        raise InputError(f"Cannot download {name}. {advice}") from None
    except ValueError:
        raise InputError(
            f"The download of {name} has the wrong SHA-256 and was discarded. {advice}"
        ) from None


def _translated(state: StateDict, model: WaveformClassifier, complaint: str) -> StateDict:
    expected = model.state_dict()
    ours, unexpected = {}, []
    for author_key, value in state.items():
        if re.match(model.author_unused, author_key):
            continue
        key = author_key
        for pattern, replacement in model.author_renames.items():
            key = re.sub(pattern, replacement, key)
        # A 1 x 1 convolution on a 1 x 1 map is a linear layer.
        if key in expected and value.shape in (expected[key].shape, (*expected[key].shape, 1, 1)):
            ours[key] = value.reshape(expected[key].shape).to(expected[key].dtype)
        else:
            unexpected.append(author_key)
    missing = [key for key in expected if key not in ours]
    if unexpected or missing:
        raise InputError(
            f"{complaint}: {len(unexpected)} tensor(s) have a wrong name or shape and {len(missing)} are "
            f"missing ({examples(unexpected or missing)}). Check the name before the colon."
        )
    return ours
