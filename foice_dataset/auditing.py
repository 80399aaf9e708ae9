"""Shortcuts and leaks that would make an EER meaningless."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import numpy as np
from scipy.signal import welch
from scipy.stats import mannwhitneyu

from foice_eer_metric import measure

from .audio import RATE, UnreadableAudio, Waveform, decode, loudness_dbfs, speech_span
from .clips import REAL, StoredClip
from .files import cache_dir, digest, read_record, write_json
from .progress import examples, track
from .storage import BuiltDataset, count_clips
from .version import VERSION

# A cue is a finding when it is both strong and more than chance, over all the cues tried.
SHORTCUT_EER = 0.35
FALSE_FINDING_RATE = 0.005


FindingKind = Literal["duration", "silence", "loudness", "bandwidth", "speaker_leak", "duplicate"]


class Finding(TypedDict):
    """A shortcut or a leak."""

    kind: FindingKind
    generator: str | None  # None where it concerns them all
    message: str
    eer: NotRequired[float]  # of a shortcut
    between_splits: NotRequired[bool]  # of a leak


class Audit(TypedDict):
    """What a dataset gives away."""

    findings: list[Finding]
    cue_eer: dict[str, dict[str, float]]  # by generator, the EER that each cue reaches alone
    condition: str  # the one that was measured


@dataclass(frozen=True)
class Cue:
    kind: FindingKind
    unit: str
    resolution: float  # finer differences, such as what normalising leaves, do not rank clips
    remedy: str


_TRIM = "Rebuild with --trim-silence."
CUES = {
    "duration": Cue(
        "duration", "s", 0.01, "Use the same sentences in both classes, or cut clips to like lengths."
    ),
    "leading silence": Cue("silence", "s", 0.01, _TRIM),
    "trailing silence": Cue("silence", "s", 0.01, _TRIM),
    "loudness": Cue("loudness", "dBFS", 0.5, "Rebuild with --normalize-loudness."),
    "bandwidth": Cue("bandwidth", "kHz", 0.125, "Pass both classes through one sampling rate and codec."),
}


@dataclass(frozen=True, slots=True)
class _Measured:
    id: str
    split: str
    generator: str
    speaker: str
    audio_digest: str | None  # None for digital silence, which is alike everywhere
    cues: tuple[float, ...]  # in the order of CUES


def audit(data: str | Path, *, cache: bool = True) -> Audit:
    """Look for shortcuts and leaks in a dataset.

    Args:
        data: A folder from `build`.
        cache: Whether to reuse and store the audit of these same clips.

    Returns:
        The findings, and the EER that each cue, such as loudness, reaches alone.

    Raises:
        InputError: `data` is not a built dataset, or is damaged.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> audit(build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1))["findings"]
        []
    """
    dataset = BuiltDataset.open(data)
    stored = cache_dir("audits") / f"{digest([VERSION, dataset.fingerprint])}.json"
    if cache and stored.exists():
        return read_record(stored, 1)["audit"]
    clips = list(_measure_all(dataset))
    findings, cue_eer = _shortcuts(clips, dataset.generators())
    findings += [*_speaker_leaks(clips), *_duplicates(clips)]
    result = Audit(findings=findings, cue_eer=cue_eer, condition=dataset.plainest_condition)
    if cache:
        write_json(stored, {"format": 1, "audit": result})
    return result


def _measure_all(dataset: BuiltDataset) -> Iterator[_Measured]:
    for split in dataset.splits:
        shards = dataset.select(split, dataset.plainest_condition)
        for clip in track(dataset.clips(shards), f"Auditing {split}", count_clips(shards)):
            try:
                yield _measure(clip, split)
            except UnreadableAudio:
                continue  # scoring names it


def _measure(clip: StoredClip, split: str) -> _Measured:
    waveform = decode(clip.audio)
    start, end = speech_span(waveform)
    cues = (
        len(waveform) / RATE,
        start / RATE,
        (len(waveform) - end) / RATE,
        loudness_dbfs(waveform),
        _bandwidth_khz(waveform),
    )
    steps = (cue.resolution for cue in CUES.values())
    rounded = tuple(round(value / step) * step for value, step in zip(cues, steps, strict=True))
    audio_digest = digest(clip.audio) if waveform.any() else None
    return _Measured(clip.id, split, clip.generator, clip.speaker, audio_digest, rounded)


def _bandwidth_khz(waveform: Waveform) -> float:
    """The frequency above which only -50 dB of the energy lies."""
    frequencies, density = welch(waveform, RATE, nperseg=min(512, len(waveform)))
    energy = density.cumsum(dtype=np.float64)
    return float(frequencies[energy.searchsorted(energy[-1] * (1 - 1e-5))]) / 1000


def _shortcuts(
    clips: list[_Measured], generators: list[str]
) -> tuple[list[Finding], dict[str, dict[str, float]]]:
    findings: list[Finding] = []
    cue_eer: dict[str, dict[str, float]] = defaultdict(dict)
    real = np.array([clip.cues for clip in clips if clip.generator == REAL])
    for generator in generators if len(real) else ():
        fake = np.array([clip.cues for clip in clips if clip.generator == generator])
        labels = np.repeat([0, 1], [len(real), len(fake)])
        for (name, cue), real_values, fake_values in zip(CUES.items(), real.T, fake.T, strict=False):
            eer = measure(np.append(real_values, fake_values), labels, warn=False)["eer"] or 0.0
            eer = cue_eer[generator][name] = min(eer, 1 - eer)  # a cue may point either way
            p_value = mannwhitneyu(real_values, fake_values).pvalue if eer <= SHORTCUT_EER else math.inf
            if p_value < FALSE_FINDING_RATE / (len(CUES) * len(generators)):
                message = (
                    f"{name.capitalize()} alone tells {generator} from real speech with an EER of {eer:.1%} "
                    f"(median {np.median(fake_values):.2f} against {np.median(real_values):.2f} {cue.unit}), "
                    f"so a detector can score well without hearing a fake. {cue.remedy}"
                )
                findings.append({"kind": cue.kind, "generator": generator, "message": message, "eer": eer})
    return findings, dict(cue_eer)


def _speaker_leaks(clips: list[_Measured]) -> Iterator[Finding]:
    splits = defaultdict(set)
    for clip in clips:
        splits[clip.speaker].add(clip.split)
    if shared := sorted(speaker for speaker, found in splits.items() if speaker and len(found) > 1):
        message = (
            f"{len(shared)} speaker(s) are in more than one split ({examples(shared)}), so a detector can "
            "score well by knowing the voice. Rebuild with --splits 0.6,0.2,0.2."
        )
        yield {"kind": "speaker_leak", "generator": None, "message": message, "between_splits": True}


def _duplicates(clips: list[_Measured]) -> Iterator[Finding]:
    copies = defaultdict(list)
    for clip in clips:
        if clip.audio_digest:
            copies[clip.audio_digest].append(clip)
    across_splits = [same for same in copies.values() if len({clip.split for clip in same}) > 1]
    across_classes = [same for same in copies.values() if len({clip.generator == REAL for clip in same}) > 1]
    for groups, problem in (
        (across_splits, "are in more than one split, so a detector is tested on what it was trained on"),
        (across_classes, "are labelled both real and fake, so no detector can get them right"),
    ):
        if groups:
            pairs = examples((" = ".join(clip.id for clip in same[:3]) for same in groups), 2)
            message = f"{len(groups)} recording(s) {problem} ({pairs}). Remove the copies and rebuild."
            leaks = groups is across_splits
            yield {"kind": "duplicate", "generator": None, "message": message, "between_splits": leaks}
