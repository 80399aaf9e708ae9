"""What happens to audio before a detector hears it. Real and fake clips get the same treatment."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from foice_eer_metric import InputError

from .audio import (
    MAX_SECONDS,
    RATE,
    UnreadableAudio,
    Waveform,
    decode,
    encode,
    fit_length,
    resample,
    to_pcm16,
)
from .files import digest, file_digest, seed_from
from .folders import audio_files
from .levels import is_silent, power, unclipped
from .progress import note

Transform = Callable[[Waveform, Generator], Waveform]

DEFAULT_CONDITIONS = ("clean", "noisy", "denoised")
DEFAULT_SNR_DB = 10.0
_RNNOISE_RATE = 48_000
_RNNOISE_DELAY = 960  # two of its frames


def clean(waveform: Waveform, rng: Generator) -> Waveform:
    return waveform


def noisy(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[Path] = ()
) -> Waveform:
    """White noise, or one of `recordings`, at an SNR taken over the whole clip. Silence stays silent."""
    if recordings:
        recording = _recording(recordings[int(rng.integers(len(recordings)))])
        # Starting on an audible sample keeps a short clip from drawing only a gap in the recording.
        start = rng.choice(np.flatnonzero(np.abs(recording) >= np.sqrt(power(recording)) / 2))
        noise = np.resize(np.roll(recording, -start), len(waveform))
    else:
        noise = rng.standard_normal(len(waveform), np.float32)
    gain = np.sqrt(power(waveform) / power(noise)) * 10 ** (-snr_db / 20)
    return unclipped(waveform + np.float32(gain) * noise)


def denoised(waveform: Waveform, rng: Generator, **noise: Any) -> Waveform:
    """The very audio of `noisy`, through RNNoise."""
    from pyrnnoise import rnnoise

    upsampled = resample(noisy(waveform, rng, **noise), RATE, _RNNOISE_RATE)
    # Headroom, because the library wraps a sample that leaves the 16-bit range.
    gain = min(1.0, 0.7 / max(float(np.abs(upsampled).max()), 1e-9))
    pcm = to_pcm16(np.pad(gain * upsampled, (0, _RNNOISE_DELAY + -len(upsampled) % rnnoise.FRAME_SIZE)))
    state = rnnoise.create()
    try:
        frames = [rnnoise.process_mono_frame(state, part)[0] for part in pcm.reshape(-1, rnnoise.FRAME_SIZE)]
    finally:
        rnnoise.destroy(state)
    output = np.concatenate(frames)[_RNNOISE_DELAY:].astype(np.float32) / (32768 * gain)
    return fit_length(resample(output, _RNNOISE_RATE, RATE), len(waveform))


def through_codec(
    waveform: Waveform, rng: Generator, container: str, codec: str, rate: int, bit_rate: int | None = None
) -> Waveform:
    # The tail fills the codec's last frame, however short the clip.
    padded = np.pad(resample(waveform, RATE, rate), (0, rate // 10))
    return fit_length(decode(encode(padded, rate, container, codec, bit_rate)), len(waveform))


def reverberant(waveform: Waveform, rng: Generator) -> Waveform:
    """A simulated room of 0.3 to 0.6 s RT60, aligned on the direct sound, at the dry clip's level."""
    import pyroomacoustics as pra
    from scipy.signal import fftconvolve

    pra.constants.set("num_threads", 1)  # its sums depend on the number of threads
    size = rng.uniform((4, 3, 2.5), (8, 6, 3.5))
    absorption, order = pra.inverse_sabine(rng.uniform(0.3, 0.6), size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=min(order, 40))
    mouth, microphone = size * rng.uniform(0.15, 0.4, 3), size * rng.uniform(0.5, 0.75, 3)
    room.add_source(mouth).add_microphone(microphone).compute_rir()
    travel = round(np.linalg.norm(mouth - microphone) / room.c * RATE)
    delay = travel + pra.constants.get("frac_delay_length") // 2
    wet = fftconvolve(waveform, room.rir[0][0])[delay : delay + len(waveform)].astype(np.float32)
    return wet * np.float32(np.sqrt(power(waveform) / max(power(wet), 1e-20)))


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
    recordings = _noise_recordings(noise) if noise else []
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


def _noise_recordings(folder: Path) -> list[Path]:
    usable = []
    for path in audio_files(folder):
        try:
            if is_silent(_recording(path)):
                raise UnreadableAudio("it is silent")
            usable.append(path)
        except UnreadableAudio as error:
            note(f"Skipped the noise recording {path}: {error}")
    if not usable:
        raise InputError(f"Found no usable noise recordings in {folder}; expected audio files.")
    return usable


def _recording(path: Path) -> Waveform:
    return _decoded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _decoded(path: Path, modified: int) -> Waveform:
    """Workers outlive a build, so the time of change is part of the key."""
    return decode(path, max_seconds=MAX_SECONDS)
