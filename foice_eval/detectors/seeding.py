"""Seeding the random generators that other people's code draws from."""

import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from foice_dataset.audio import Waveform


class _Generator(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    seed: Callable[[int], Any]


def seed_of(clip: Waveform) -> int:
    return zlib.crc32(clip.tobytes())


@contextmanager
def seeded(seed: int) -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether a number was drawn. The caller's own state is restored."""
    generators = _generators()
    before = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.seed(seed)
    untouched = _snapshot(generators)
    try:
        yield lambda: _snapshot(generators) != untouched
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.set_state(state)


def _generators() -> list[_Generator]:
    legacy: Any = np.random
    found = [
        _Generator(random.getstate, random.setstate, random.seed),
        _Generator(legacy.get_state, legacy.set_state, legacy.seed),
    ]
    if torch := sys.modules.get("torch"):  # a model that has not imported it draws nothing from it
        own = (torch.default_generator, *torch.cuda.default_generators)
        found += [_Generator(each.get_state, each.set_state, each.manual_seed) for each in own]
        if torch.backends.mps.is_available():
            found.append(_Generator(torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed))
    return found


def _snapshot(generators: list[_Generator]) -> list[bytes]:
    states = (generator.get_state() for generator in generators)
    return [state.numpy().tobytes() if hasattr(state, "numpy") else pickle.dumps(state) for state in states]
