"""Balanced batches of crops, for the `Trainer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from foice_dataset.audio import Waveform, decode
from foice_dataset.clips import REAL, StoredClip

from ..detectors.classifiers.base import Classifier
from .base_model import TRAINING_SECONDS
from .data import Pools


@dataclass(frozen=True)
class Draws:
    """Pairs of a real clip and a fake. A pair depends on its index alone, so a resumed run sees the same."""

    pools: Pools
    shares: dict[str, float]  # of the fakes, by generator
    classifier: Classifier
    length: int
    seed: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> list[tuple[Waveform, str]]:
        rng = np.random.default_rng([self.seed, index])
        generator = str(rng.choice(list(self.shares), p=list(self.shares.values())))
        return [(self._crop(self.pools[name], rng), name) for name in (REAL, generator)]

    def _crop(self, pool: list[StoredClip], rng: np.random.Generator) -> Waveform:
        waveform = decode(pool[rng.integers(len(pool))].audio, self.classifier.sampling_rate)
        length = self.classifier.input_samples or TRAINING_SECONDS * self.classifier.sampling_rate
        start = rng.integers(max(len(waveform) - length, 0) + 1)
        crop = waveform[start : start + length]
        # A model of fixed input fills a short clip in its own way. For the others a batch must be even.
        return crop if self.classifier.input_samples else np.resize(crop, length)


def openings(pools: Pools, classifier: Classifier) -> list[list[tuple[Waveform, str]]]:
    """The start of every clip, each a batch of its own."""
    rate = classifier.sampling_rate
    length = classifier.input_samples or TRAINING_SECONDS * rate
    return [
        [(decode(clip.audio, rate)[:length].copy(), name)] for name, clips in pools.items() for clip in clips
    ]


def collate(
    items: Sequence[list[tuple[Waveform, str]]], classifier: Classifier, generators: Sequence[str]
) -> dict[str, Any]:
    waveforms, names = zip(*(clip for item in items for clip in item), strict=True)
    return {
        **classifier.inputs(waveforms),
        "sources": torch.tensor([generators.index(name) for name in names]),
    }
