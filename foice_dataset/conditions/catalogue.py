"""The table of conditions, and a user's choice from it."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from foice_eer_metric import InputError

from ..audio import (
    RATE,
    Waveform,
    unclipped,
)
from ..files import digest, file_digest, seed_from
from ..progress import note
from .codecs import through_codec
from .denoisers import denoised
from .noise import DEFAULT_SNR_DB, noise_recordings, noisy
from .rooms import reverberant

Transform = Callable[[Waveform, Generator], Waveform]

DEFAULT_CONDITIONS = ("clean", "noisy", "denoised")


def clean(waveform: Waveform, rng: Generator) -> Waveform:
    return waveform


CONDITIONS: dict[str, Transform] = {
    "clean": clean,
    "noisy": noisy,
    "denoised": denoised,
    "telephone": partial(through_codec, container="wav", codec="pcm_mulaw", rate=8000),
    "opus": partial(through_codec, container="ogg", codec="libopus", rate=RATE, bit_rate=16_000),
    "mp3": partial(through_codec, container="mp3", codec="libmp3lame", rate=RATE, bit_rate=32_000),
    "reverb": reverberant,
}
_USES_NOISE = ("noisy", "denoised")


@dataclass(frozen=True)
class Condition:
    name: str
    transform: Transform
    settings: dict[str, Any]

    @property
    def is_custom(self) -> bool:
        return "function" in self.settings

    def apply(self, waveform: Waveform, clip_id: str, seed: int = 0) -> Waveform:
        """Randomness comes from the clip's id alone, so order and workers change nothing."""
        rng = np.random.default_rng(seed_from(clip_id, seed))
        result = np.asarray(self.transform(waveform.copy(), rng), np.float32)
        if result.ndim != 1 or not result.size or not np.isfinite(result).all():
            raise InputError(f"Condition {self.name} gave NaN, empty or multi-channel audio for {clip_id}.")
        return unclipped(result)


def resolve(
    wanted: Sequence[str | Transform], snrs_db: Sequence[float] = (DEFAULT_SNR_DB,), noise: Path | None = None
) -> list[Condition]:
    """Conditions from names, functions and `module:function` texts. Several SNRs make one of each."""
    if not snrs_db or not all(-40 <= snr <= 60 for snr in snrs_db):
        raise InputError(f"The SNR is {list(snrs_db)}; expected values from -40 to 60 dB.")
    recordings = noise_recordings(noise) if noise else []
    kind = f"{len(recordings)} recordings, {digest(list(map(file_digest, recordings)))}" if noise else "white"
    conditions: list[Condition] = []
    for item in wanted:
        if callable(item) or ":" in item:
            conditions.append(_custom(item))
        elif (name := item.strip().lower()) in _USES_NOISE:
            conditions += [
                Condition(
                    f"{name}_{snr:g}db" if len(snrs_db) > 1 else name,
                    partial(CONDITIONS[name], **{"snr_db": snr, "recordings": recordings}),
                    {"kind": name, "snr_db": float(snr), "noise": kind},
                )
                for snr in snrs_db
            ]
        elif name in CONDITIONS:
            conditions.append(Condition(name, CONDITIONS[name], getattr(CONDITIONS[name], "keywords", {})))
        else:
            raise InputError(f"No condition {item!r}; expected {', '.join(CONDITIONS)} or module:function.")
    is_noise_set = noise is not None or list(snrs_db) != [DEFAULT_SNR_DB]
    if is_noise_set and not any("snr_db" in condition.settings for condition in conditions):
        note("--noise and --snr have no effect without the noisy or denoised condition.")
    names = [condition.name for condition in conditions]
    if not names or len(set(names)) < len(names):
        raise InputError(f"The conditions are {names}; expected one or more, each named once.")
    return conditions


def _custom(item: str | Transform) -> Condition:
    try:
        function = pkgutil.resolve_name(item) if isinstance(item, str) else item
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the condition {item}: {error}. Is it on PYTHONPATH?") from None
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise InputError("A condition takes its name from its function; define it with `def`.")
    return Condition(name, function, {"function": f"{function.__module__}.{name}"})
