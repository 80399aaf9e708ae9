"""What happens to audio before it is scored. Real and fake clips get the same treatment.

Each condition is a function of (waveform, rng), for mono audio at 16 kHz. It keeps the length and the
timing, and leaves its input as it is.
"""

import inspect
import pkgutil
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.random import Generator

from foice_eer_metric.problems import InputError, option

from ..audio import Waveform
from ..support.files import digest, file_digest
from ..support.progress import note
from . import rnnoise
from .channels import CODECS, LOSS_RATE, PACKET_MS, g722, mp3, opus, packet_loss, reverb, telephone
from .condition import Condition, Together, Transform
from .noise import AFFTDN_OPTIONS, DEFAULT_SNR_DB, afftdn, denoised, denoised_fft, noise_recordings, noisy

__all__ = [
    "CONDITIONS",
    "Transform",
    "clean",
    "denoised",
    "denoised_fft",
    "g722",
    "mp3",
    "noisy",
    "opus",
    "packet_loss",
    "reverb",
    "telephone",
]

DEFAULT_CONDITIONS = ("clean", "noisy", "denoised")

_ARGUMENTS = {
    "waveform": "Mono samples at 16 kHz.",
    "rng": "The source of any random choice.",
    "snr_db": "The signal-to-noise ratio, taken over the whole clip.",
    "recordings": "Files of noise, of which one is drawn. By default the noise is white.",
    "loss_rate": "The share of the packets to lose.",
}
_EXAMPLE = """Example:
    >>> import numpy as np
    >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
    >>> {}(tone, np.random.default_rng(0)).shape
    (16000,)
"""


def _document(function: Transform) -> Transform:
    """Complete the docstring with what all conditions have in common."""
    names = inspect.signature(function).parameters
    arguments = "".join(f"    {name}: {_ARGUMENTS[name]}\n" for name in names)
    function.__doc__ = f"{function.__doc__}\n\nArgs:\n{arguments}\n{_EXAMPLE.format(function.__name__)}"
    return function


def clean(waveform: Waveform, rng: Generator) -> Waveform:
    """No change."""
    return waveform


CONDITIONS: dict[str, Transform] = {
    each.__name__: _document(each)
    for each in (clean, noisy, denoised, telephone, opus, mp3, reverb, g722, packet_loss, denoised_fft)
}
_SETTINGS: dict[str, Mapping[str, Any]] = {
    **CODECS,
    "denoised_fft": {"denoiser": f"afftdn, {AFFTDN_OPTIONS}"},
    "packet_loss": {"loss_rate": LOSS_RATE, "packet_ms": PACKET_MS},
}
# Each of these is `noisy`, and then what removes the noise.
_DENOISERS: dict[Transform, Transform | Together] = {
    denoised: Together(rnnoise.suppress),
    denoised_fft: afftdn,
}
_USES_NOISE = (noisy, *_DENOISERS)


def resolve(
    wanted: Sequence[str | Transform], snrs_db: Sequence[float] = (DEFAULT_SNR_DB,), noise: Path | None = None
) -> list[Condition]:
    """Conditions from functions, names, `module:function` and chains. Several SNRs make one of each."""
    if not snrs_db or not all(-40 <= snr <= 60 for snr in snrs_db):
        raise InputError(
            f"The SNR is {list(snrs_db)}; expected values from -40 to 60 dB.", "bad_option", name="snr_db"
        )
    recordings = noise_recordings(noise) if noise else []
    kind = f"{len(recordings)} recordings, {digest(list(map(file_digest, recordings)))}" if noise else "white"
    conditions: list[Condition] = []
    for item in wanted:
        steps = [item] if callable(item) else [_function(part.strip()) for part in item.split("+")]
        name = "+".join(map(_name, steps))
        chain = {"steps": [{"name": _name(step), **_settings(step)} for step in steps]}
        settings = _settings(steps[0]) if len(steps) == 1 else chain
        if not any(step in _USES_NOISE for step in steps):
            conditions.append(Condition(name, steps, settings))
            continue
        conditions += [
            Condition(
                f"{name}_{snr:g}db" if len(snrs_db) > 1 else name,
                _with_noise(steps, snr, recordings),
                {"kind": name, "snr_db": float(snr), "noise": kind, **settings},
            )
            for snr in snrs_db
        ]
    is_noise_set = noise is not None or list(snrs_db) != [DEFAULT_SNR_DB]
    if is_noise_set and not any("snr_db" in condition.settings for condition in conditions):
        note(
            f"{option('noise')} and {option('snr_db')} have no effect without a noisy or denoised condition."
        )
    names = [condition.name for condition in conditions]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"The conditions are {names}; expected one or more, each named once.", "bad_condition"
        )
    return conditions


def condition_in(config_name: str) -> str | None:
    """The condition or chain of ours that a config's name ends in, without the SNR of a sweep."""
    step = f"(?:{'|'.join(CONDITIONS)})"
    found = re.search(rf"(?:^|_)({step}(?:\+{step})*)(?:_-?[\d.]+db)?$", config_name.lower())
    return found[1] if found else None


def _function(text: str) -> Transform:
    if ":" in text:
        try:
            return pkgutil.resolve_name(text)
        except (ImportError, AttributeError, ValueError) as error:
            message = f"Cannot import the condition {text}: {error}. Is it on PYTHONPATH?"
            raise InputError(message, "bad_condition") from None
    name = text.lower().replace("-", "_")
    if name not in CONDITIONS:
        raise InputError(
            f"No condition {text!r}; expected {', '.join(CONDITIONS)} or module:function, "
            "or several joined by +.",
            "bad_condition",
        )
    return CONDITIONS[name]


def _name(step: Transform) -> str:
    name = getattr(step, "__name__", "")
    if not name.isidentifier():
        raise InputError(
            "A condition takes its name from its function; define it with `def`.", "bad_condition"
        )
    return name


def _settings(step: Transform) -> dict[str, Any]:
    if step is denoised:
        return {"denoiser": f"RNNoise, {rnnoise.precision()}"}
    if step in CONDITIONS.values():
        return dict(_SETTINGS.get(_name(step), {}))
    return {"function": f"{step.__module__}.{_name(step)}"}


def _with_noise(
    steps: Sequence[Transform], snr_db: float, recordings: Sequence[Path]
) -> list[Transform | Together]:
    add_noise = partial(noisy, snr_db=snr_db, recordings=recordings)
    bound: list[Transform | Together] = []
    for position, step in enumerate(steps):
        if step not in _USES_NOISE:
            bound.append(step)
        elif step is noisy:
            bound.append(add_noise)
        elif noisy in steps[:position]:
            bound.append(_DENOISERS[step])  # the noise is there already
        else:
            bound += [add_noise, _DENOISERS[step]]
    return bound
