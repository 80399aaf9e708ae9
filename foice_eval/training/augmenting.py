"""Conditions applied to training audio, to real clips and fakes alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foice_dataset.conditions import Condition, resolve

SNRS_DB = (5.0, 10.0, 15.0, 20.0)


@dataclass(frozen=True)
class Augmentation:
    name: str
    variants: Sequence[Condition]  # one for each SNR, if it adds noise

    def draw(self, rng: np.random.Generator) -> Condition:
        return self.variants[int(rng.integers(len(self.variants)))]


def augmentations(names: Sequence[str]) -> list[Augmentation]:
    """Each of `build`'s conditions, chains and functions will do. Clean audio is always trained on."""
    found = {}
    for name in names:
        (condition,) = resolve([name])
        variants = resolve([name], SNRS_DB) if "snr_db" in condition.settings else [condition]
        found[condition.name] = Augmentation(condition.name, variants)
    return [each for each in found.values() if each.name != "clean"]
