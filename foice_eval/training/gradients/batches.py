"""Balanced batches of crops, for the `Trainer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from foice_dataset.audio import RATE, Waveform, decode, resample
from foice_dataset.clips import REAL
from foice_dataset.conditions import Condition

from ...detectors.classifiers.base import Classifier
from ..augmenting import Augmentation
from ..base_model import TRAINING_SECONDS
from ..data import Pools


@dataclass(frozen=True)
class Draws:
    """Pairs of a real clip and a fake. A pair depends on its index alone, so a resumed run sees the same."""

    pools: Pools
    shares: dict[str, float]  # of the fakes, by generator
    classifier: Classifier
    length: int
    seed: int
    augmentations: Sequence[Augmentation] = ()

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> list[tuple[Waveform, str]]:
        rng = np.random.default_rng([self.seed, index])
        generator = str(rng.choice(list(self.shares), p=list(self.shares.values())))
        # One for both, so that it tells nothing of the class. Half of the pairs stay as they are.
        condition = None
        if self.augmentations and rng.random() < 0.5:
            condition = self.augmentations[int(rng.integers(len(self.augmentations)))].draw(rng)
        return [(self._crop(name, condition, rng), name) for name in (REAL, generator)]

    def _crop(self, generator: str, condition: Condition | None, rng: np.random.Generator) -> Waveform:
        pool, rate = self.pools[generator], self.classifier.sampling_rate
        waveform = decode(pool[rng.integers(len(pool))].audio, rate)
        length = self.classifier.input_samples or TRAINING_SECONDS * rate
        start = rng.integers(max(len(waveform) - length, 0) + 1)
        crop = waveform[start : start + length]
        if condition:
            changed = condition.apply(resample(crop, rate, RATE), "a training clip", int(rng.integers(2**63)))
            crop = resample(changed, RATE, rate)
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
