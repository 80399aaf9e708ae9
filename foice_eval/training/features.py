"""The pooled layers of frozen encoders for each clip: computed once, shared among processes, and cached."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from foice_dataset.audio import Waveform
from foice_dataset.support import processes
from foice_dataset.support.files import cache_dir, digest, replacing
from foice_dataset.version import VERSION

from ..detectors.acceleration.devices import inference, on_cores
from ..detectors.acceleration.layers import accelerate
from ..detectors.network import tensors_digest
from ..detectors.starter.loading import Encoder, assemble

# Of one encoder: (layers, statistics), with rows before them for several clips.
Features = NDArray[np.float32]

_CLIPS_AT_ONCE = 64


class FeatureExtractor:
    def __init__(self, encoders: Sequence[Encoder], device: torch.device) -> None:
        self._probe, self._device = assemble(encoders), device
        self._folders = [
            cache_dir("features")
            / digest([VERSION, each.record["config"], pooled.level, tensors_digest(pooled.state_dict())])
            for each, pooled in zip(encoders, self._probe.encoders, strict=True)
        ]
        accelerate(self._probe, device, torch.float32)

    def __call__(self, waveforms: Iterable[Waveform]) -> Iterator[list[Features]]:
        """For each waveform, the features of each encoder."""
        remaining = iter(waveforms)
        while batch := [(digest(each.tobytes()), each) for each in islice(remaining, _CLIPS_AT_ONCE)]:
            mine = {key: waveform for key, waveform in batch if processes.is_mine(key)}
            encoders = zip(self._probe.encoders, self._folders, strict=True)
            found = [processes.merge(self._features(mine, *each)) for each in encoders]
            yield from ([every[key] for every in found] for key, _ in batch)

    def _features(
        self, waveforms: dict[str, Waveform], pooled: nn.Module, folder: Path
    ) -> dict[str, Features]:
        found = {key: cached for key in waveforms if (cached := _read(folder / f"{key}.npz")) is not None}
        missing = [key for key in waveforms if key not in found]
        computed = on_cores(lambda key: self._encode(pooled, waveforms[key]), missing, self._device)
        for key, features in zip(missing, computed, strict=True):
            found[key] = features
            _write(folder / f"{key}.npz", features)
        return found

    def _encode(self, pooled: nn.Module, waveform: Waveform) -> Features:
        with inference(self._device):
            return pooled(self._probe.windows(torch.tensor(waveform)).to(self._device)).cpu().numpy()


def _read(path: Path) -> Features | None:
    """An archive has a checksum, so a damaged one is computed again."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as archive:
        return archive["features"]
    return None


def _write(path: Path, features: Features) -> None:
    # A cache that cannot be written never stops the work.
    with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, features=features)
