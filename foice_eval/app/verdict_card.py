"""The verdict on a recording as a card: a gauge, a player and a timeline, with the figures folded."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foice_dataset.audio import RATE, UnreadableAudio, Waveform, encode, stream_channels
from foice_dataset.conditions import DEFAULT_SNR_DB, resolve
from foice_eer_metric import InputError

from ..detectors.base import Detector
from ..scoring.verdicts import RecordingResult, score_recording
from . import limits
from .jobs import step
from .menu import About
from .parts import Result, part
from .space import Space
from .store import Folder
from .uploads import uploaded

_TITLES = {
    "fake": "Sounds fake",
    "partly fake": "Parts sound fake",
    "real": "Sounds real",
    "unsure": "Unsure",
    "too short": "Too short",
    "no speech": "No speech",
}
_STRESSES = {"noisy": f"With noise at {DEFAULT_SNR_DB:g} dB SNR", "denoised": "With noise, then denoised"}
_STRONG_FROM = 3.0  # log-odds from the threshold: odds of about 20 to 1
_TIMELINE_BARS = 250


class Headline(NamedTuple):
    title: str
    strength: str = ""
    needle: float | None = None  # from 0 for real to 1 for fake, with the threshold at 0.5


class Stressed(NamedTuple):
    title: str
    answer: str
    link: str


def judge_upload(space: Space, audio: str | None, detector: str) -> tuple[Path, RecordingResult]:
    """For the page and the endpoint alike."""
    name = space.menu.validate_name(detector)
    if not audio:
        raise InputError("Upload or record some audio first.")
    path = uploaded(audio, limits.recording_megabytes(space.max_seconds))
    try:
        return path, score_recording(space.menu.get(name), path, max_seconds=space.max_seconds)
    except UnreadableAudio as error:
        raise InputError(f"Cannot use {path.name}: {error}.") from None


def show_verdict(space: Space, audio: str | None, detector: str) -> Result:
    path, result = judge_upload(space, audio, detector)
    about, folder = space.menu.about(result["detector"]), space.store.new_folder()
    channels = np.concatenate(list(stream_channels(path)), axis=1)
    mixed = channels.mean(axis=0)
    lanes = {each["channel"]: _outline(_channel(channels, each["channel"])) for each in result["channels"]}
    stressed = []
    if result["score"] is not None and result["seconds"] <= limits.CLIP_SECONDS:
        stressed = _stress(space.menu.get(detector), about, _channel(channels, result["channel"]), folder)
    link = folder.add("recording.flac", encode(mixed))
    card = part(
        "card", result, headline(result, about), about, path.name, link, lanes or {None: _outline(mixed)}
    )
    return Result(card, part("figures", result, stressed) if result["score"] is not None else "", [folder])


def headline(result: RecordingResult, about: About) -> Headline:
    verdict = result["verdict"]
    if result["score"] is None:
        return Headline(_TITLES[verdict])
    margin = result["score"] - result["threshold"]
    if verdict == "partly fake":
        assert result["peak_score"] is not None and result["peak_threshold"] is not None
        margin = result["peak_score"] - result["peak_threshold"]
    strength = "Strong signal" if abs(margin) >= _STRONG_FROM else "Moderate signal"
    if verdict == "real" and not about.catches_modern_fakes:
        # Its low score says little, however low it is.
        title = _TITLES[verdict] if about.catches_modern_fakes is None else "No sign of a fake"
        return Headline(title, "Weak evidence", _needle(max(margin, -_STRONG_FROM / 2)))
    if verdict == "unsure":
        return Headline(_TITLES[verdict], needle=_needle(min(max(margin, -0.5), 0.5)))
    return Headline(_TITLES[verdict], strength, _needle(margin))


def _needle(margin: float) -> float:
    return 0.5 + 0.48 * math.tanh(margin / 5)


def _channel(channels: np.ndarray, number: int | None) -> Waveform:
    return channels.mean(axis=0) if number is None else channels[number - 1]


def _outline(waveform: Waveform) -> str:
    """An SVG path of upright bars, in a box of 1 by 1."""
    peaks = np.array([np.abs(each).max(initial=0) for each in np.array_split(waveform, _TIMELINE_BARS)])
    heights = 0.02 + 0.88 * peaks / max(peaks.max(), 1e-6)
    places = (np.arange(_TIMELINE_BARS) + 0.5) / _TIMELINE_BARS
    return "".join(
        f"M{x:.3f} {(1 - height) / 2:.2f}v{height:.2f}" for x, height in zip(places, heights, strict=True)
    )


def _stress(detector: Detector, about: About, waveform: Waveform, folder: Folder) -> list[Stressed]:
    stressed = []
    for condition, (name, title) in zip(resolve(list(_STRESSES)), _STRESSES.items(), strict=True):
        step("Adding noise, for the stress test")
        audio = encode(condition.apply(waveform, "upload"), RATE)
        answer = headline(score_recording(detector, audio), about).title
        stressed.append(Stressed(title, answer, folder.add(f"{name}.flac", audio)))
    return stressed
