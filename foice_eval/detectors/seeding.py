"""Seeding the random generators that other people's code draws from."""

import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from foice_dataset.audio import Waveform


def seed_of(clip: Waveform) -> int:
    return zlib.crc32(clip.tobytes())


@contextmanager
def seeded(seed: int) -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether a number was drawn. The caller's own state is restored."""
    generators = _generators()
    before = [get_state() for get_state, _, _ in generators]
    for _, _, set_seed in generators:
        set_seed(seed)

    def snapshot() -> list[bytes]:
        states = (get_state() for get_state, _, _ in generators)
        return [each.numpy().tobytes() if hasattr(each, "numpy") else pickle.dumps(each) for each in states]

    untouched = snapshot()
    try:
        yield lambda: snapshot() != untouched
    finally:
        for (_, set_state, _), state in zip(generators, before, strict=True):
            set_state(state)


def _generators() -> list[Any]:
    """For each, the functions that get its state, set its state and seed it."""
    found: list[Any] = [(random.getstate, random.setstate, random.seed)]
    found.append((np.random.get_state, np.random.set_state, np.random.seed))
    if torch := sys.modules.get("torch"):  # a model that has not imported it draws nothing from it
        own = (torch.default_generator, *torch.cuda.default_generators)
        found += [(each.get_state, each.set_state, each.manual_seed) for each in own]
        if torch.backends.mps.is_available():
            found.append((torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed))
    return found
