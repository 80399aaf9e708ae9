"""What frozen encoders make of each clip: computed once, shared out among processes, and cached."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from foice_dataset.audio import RATE, Waveform, decode
from foice_dataset.clips import StoredClip
from foice_dataset.conditions import Condition
from foice_dataset.support import processes
from foice_dataset.support.files import cache_dir, digest, replacing, seed_from
from foice_dataset.support.progress import track
from foice_dataset.version import VERSION

from ...detectors.acceleration.cores import on_cores
from ...detectors.acceleration.layers import replace_layers
from ...detectors.classifiers.base import tensors_digest
from ...detectors.classifiers.encoders import Encoder, assemble
from ...scoring.batches import in_batches
from ..augmenting import Augmentation
from ..base_model import TRAINING_SECONDS

Features = NDArray[
    np.float32
]  # of one encoder: (layers, statistics), with rows before them for several clips


_NOISE_SEED = seed_from("training")  # not a dataset's, so that no copy has the noise of a stored clip
_CLIPS_AT_ONCE = 96  # a denoiser is faster on many


@dataclass(frozen=True)
class Example:
    """A clip as it is, or a copy under one condition."""

    clip: StoredClip
    condition: Condition | None

    @classmethod
    def of(cls, clip: StoredClip, augmentation: Augmentation | None) -> "Example":
        """Drawn by the clip's id alone, so that other seeds and targets find it in the cache."""
        if augmentation is None:
            return cls(clip, None)
        return cls(clip, augmentation.draw(np.random.default_rng(seed_from(clip.id, augmentation.name))))

    def key(self) -> str:
        if self.condition is None:
            return digest(self.clip.audio)
        if self.condition.is_custom:  # its code may have changed under the same name
            return digest(_waveforms([self])[0].tobytes())
        return digest([digest(self.clip.audio), self.clip.id, self.condition.name, self.condition.settings])


def pooled_features(
    encoders: Sequence[Encoder], examples: Sequence[Example], device: torch.device
) -> list[Features]:
    """For each encoder, a row for each example."""
    probe = assemble(encoders)
    folders = [
        cache_dir("features") / digest([VERSION, each.record["config"], pooled.level, _weights(pooled)])
        for each, pooled in zip(encoders, probe.encoders, strict=True)
    ]
    with torch.no_grad():
        replace_layers(nn.Module.to(probe, device), device, torch.float32)

    def encoded(pooled: nn.Module, waveform: Waveform) -> Features:
        with torch.inference_mode():
            return pooled(probe.windows(torch.from_numpy(waveform)).to(device)).cpu().numpy()

    keys: list[str] = []
    found: list[dict[str, Features]] = [{} for _ in encoders]
    for batch in in_batches(track(examples, "Encoding", len(examples)), _CLIPS_AT_ONCE):
        keyed = [(example.key(), example) for example in batch]
        keys += [key for key, _ in keyed]
        mine = {key: example for key, example in keyed if processes.is_mine(key)}
        for folder, own in zip(folders, found, strict=True):
            own |= {key: cached for key in mine if (cached := _read(folder / f"{key}.npz")) is not None}
        wanted = [key for key in mine if any(key not in own for own in found)]
        waveforms = dict(zip(wanted, _waveforms([mine[key] for key in wanted]), strict=True))
        for folder, own, pooled in zip(folders, found, probe.encoders, strict=True):
            missing = [key for key in wanted if key not in own]
            computed = on_cores(partial(encoded, pooled), [waveforms[key] for key in missing])
            for key, features in zip(missing, computed, strict=True):
                own[key] = features
                _write(folder / f"{key}.npz", features)
    return [np.stack([every[key] for key in keys]) for every in map(processes.merge, found)]


def _waveforms(examples: Sequence[Example]) -> list[Waveform]:
    """The middle of each clip, under its condition."""
    length = TRAINING_SECONDS * RATE
    wholes = (decode(example.clip.audio) for example in examples)
    waveforms = [whole[max(len(whole) - length, 0) // 2 :][:length].copy() for whole in wholes]
    for condition in {each.condition.name: each.condition for each in examples if each.condition}.values():
        places = [place for place, each in enumerate(examples) if each.condition is condition]
        clips = [(waveforms[place], examples[place].clip.id) for place in places]
        for place, waveform in zip(places, condition.apply_all(clips, _NOISE_SEED), strict=True):
            waveforms[place] = waveform
    return waveforms


def _weights(module: nn.Module) -> str:
    return tensors_digest(module.state_dict())


def _read(path: Path) -> Features | None:
    """An archive has a checksum, so a damaged one is computed again."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as archive:
        return archive["features"]
    return None


def _write(path: Path, features: Features) -> None:
    # A cache that cannot be written never stops the work.
    with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, features=features)
