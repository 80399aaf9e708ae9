"""Cues, such as loudness, that tell a generator from all real speech, or from that of its own corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from foice_eer_metric import measure

from ..audio import UnreadableAudio, stream
from ..audio.waveforms import RATE, Waveform, active_span, decibels, frame_levels_db, power
from ..clips import REAL
from ..selection import as_text
from ..storage import BuiltDataset, count_clips
from ..support.progress import track
from .findings import CueEers, Finding, FindingKind, InOwnCorpus

# A cue is a finding when it is both strong and more than chance, over all the cues tried.
SHORTCUT_EER = 0.35
FALSE_FINDING_RATE = 0.005
_FEWEST_TO_CLEAR = 5  # clips of each class, below which a weak cue says nothing

_IN_OWN_CORPUS: dict[InOwnCorpus, str] = {
    "present": "It does so within the generator's own corpus too.",
    "absent": "It does not within the generator's own corpus, so the other corpora's real clips cause this.",
    "unknown": "The generator's own corpus has too few clips to say whether other corpora cause this.",
}


class Cue(NamedTuple):
    kind: FindingKind
    unit: str
    resolution: float  # finer differences, such as what normalising leaves, do not rank clips
    remedy: str
    option: str | None = None  # of `build`, which removes the cue


_FRAME = 512  # of the spectrum
_BLOCK = 64 * RATE  # samples measured at a time: a whole number of half frames, and of the levels' frames
_SILENCE = Cue("silence", "s", 0.01, "Build again with silence trimmed.", "trim_silence")
CUES = {
    "duration": Cue(
        "duration", "s", 0.01, "Use the same sentences in both classes, or cut clips to similar lengths."
    ),
    "leading silence": _SILENCE,
    "trailing silence": _SILENCE,
    "loudness": Cue("loudness", "dBFS", 0.5, "Build again with loudness normalized.", "normalize_loudness"),
    "bandwidth": Cue("bandwidth", "kHz", 0.125, "Pass both classes through one sampling rate and codec."),
}


class Measured(NamedTuple):
    generator: str
    corpus: str | None
    cues: list[float]  # in the order of CUES


class Separation(NamedTuple):
    """How well one cue tells one generator from real clips."""

    cue: str
    generator: str
    corpus: str | None  # None for all the clips
    eer: float
    p_value: float
    median_fake: float
    median_real: float
    fewest_clips: int  # of either class


def measure_all(dataset: BuiltDataset) -> Iterator[Measured]:
    shards = dataset.select(None, dataset.plainest_condition)
    column = next((name for name in dataset.columns if name.casefold() == "corpus"), "")
    steps = [cue.resolution for cue in CUES.values()]
    for clip in track(dataset.clips(shards), "Auditing", count_clips(shards)):
        with suppress(UnreadableAudio):  # scoring names it
            values, corpus = _measure_cues(_blocks(stream(clip.audio))), clip.extra.get(column)
            rounded = [round(value / step) * step for value, step in zip(values, steps, strict=True)]
            yield Measured(clip.generator, None if corpus is None else as_text(corpus), rounded)


def _measure_cues(blocks: Iterable[Waveform]) -> tuple[float, ...]:
    """In the order of CUES. Measured block by block, so that a long clip takes little memory."""
    from scipy.signal import spectrogram  # slow to import, and reading a stored audit needs none

    samples, energy, levels, spectra, overlap = 0, 0.0, [], [], np.empty(0, np.float32)
    for block in blocks:
        samples += len(block)
        energy += power(block) * len(block)
        levels.append(frame_levels_db(block))
        joined, frame, overlap = np.append(overlap, block), min(_FRAME, samples), block[-_FRAME // 2 :]
        if len(joined) >= frame:
            # Welch's estimate. SciPy's own `welch` loops over the frames, and takes six times as long.
            spectra.append(spectrogram(joined, RATE, "hann", frame, frame // 2)[2].sum(axis=1))
    start, end = active_span(np.concatenate(levels), samples)
    # The bandwidth is the frequency above which only -50 dB of the energy lies.
    below = np.sum(spectra, axis=0).cumsum(dtype=np.float64)
    hertz = float(np.fft.rfftfreq(frame, 1 / RATE)[below.searchsorted(below[-1] * (1 - 1e-5))])
    return samples / RATE, start / RATE, (samples - end) / RATE, decibels(energy / samples), hertz / 1000


def _blocks(pieces: Iterable[Waveform]) -> Iterator[Waveform]:
    held, samples = [], 0
    for piece in pieces:
        held.append(piece)
        samples += len(piece)
        while samples > _BLOCK:
            block, rest = np.split(np.concatenate(held), [_BLOCK])
            yield block
            held, samples = [rest], len(rest)
    yield np.concatenate(held)


def separations(clips: Sequence[Measured], corpus: str | None = None) -> Iterator[Separation]:
    from scipy.stats import mannwhitneyu  # slow to import, and reading a stored audit needs none

    cues = defaultdict(list)
    for clip in clips:
        if corpus in (None, clip.corpus):
            cues[clip.generator].append(clip.cues)
    real = np.array(cues.pop(REAL, []))
    for generator in sorted(cues) if len(real) else ():
        fake = np.array(cues[generator])
        labels = np.repeat([0, 1], [len(real), len(fake)])
        for cue, real_values, fake_values in zip(CUES, real.T, fake.T, strict=True):
            values = np.append(real_values, fake_values)
            eer = measure(values, labels, score_type="unknown", warn=False)["eer"] or 0.0
            eer = min(eer, 1 - eer)  # a cue may point either way
            yield Separation(
                cue,
                generator,
                corpus,
                eer,
                p_value=float(mannwhitneyu(real_values, fake_values).pvalue) if eer <= SHORTCUT_EER else 1.0,
                median_fake=float(np.median(fake_values)),
                median_real=float(np.median(real_values)),
                fewest_clips=min(len(real), len(fake)),
            )


def cue_eers(measured: Sequence[Separation]) -> CueEers:
    eers: CueEers = {}
    for each in measured:
        eers.setdefault(each.generator, {})[each.cue] = each.eer
    return eers


def find_shortcuts(overall: Sequence[Separation], within: Sequence[Separation] | None) -> list[Finding]:
    """`within` holds those of every corpus, and is None where the dataset has no corpora to tell apart."""
    if within is None:
        return [_finding(each) for each in _beyond_chance(overall)]
    found = [_finding(each, _in_own_corpus(each, within)) for each in _beyond_chance(overall)]
    return found + [_finding(each) for each in _beyond_chance(within)]


def _beyond_chance(tried: Sequence[Separation]) -> list[Separation]:
    return [each for each in tried if each.p_value < FALSE_FINDING_RATE / len(tried)]


def _in_own_corpus(overall: Separation, within: Sequence[Separation]) -> InOwnCorpus:
    own = [each for each in within if (each.generator, each.cue) == (overall.generator, overall.cue)]
    # The cue is singled out already, so the test needs no allowance for the others.
    if any(each.p_value < FALSE_FINDING_RATE for each in own):
        return "present"
    if own and all(each.eer > SHORTCUT_EER and each.fewest_clips >= _FEWEST_TO_CLEAR for each in own):
        return "absent"
    return "unknown"


def _finding(found: Separation, in_own_corpus: InOwnCorpus | None = None) -> Finding:
    cue = CUES[found.cue]
    if found.corpus is not None:
        real = f"the real speech of its own corpus, {found.corpus},"
    else:
        real = "all real speech" if in_own_corpus else "real speech"
    sentences = [
        f"{found.cue.capitalize()} alone tells {found.generator} from {real} with an EER of {found.eer:.1%} "
        f"(median {found.median_fake:.2f} against {found.median_real:.2f} {cue.unit}), "
        "so a detector can score well without detecting synthesis.",
        *([_IN_OWN_CORPUS[in_own_corpus]] if in_own_corpus else []),
        cue.remedy,
    ]
    finding = Finding(
        kind=cue.kind,
        generator=found.generator,
        message=" ".join(sentences),
        code="shortcut",
        data={"options": {cue.option: True} if cue.option else {}},
        eer=found.eer,
        cue=found.cue,
        median_fake=round(found.median_fake, 4),
        median_real=round(found.median_real, 4),
        unit=cue.unit,
        remedy=cue.remedy,
        comparison="all_real" if found.corpus is None else "own_corpus",
    )
    if found.corpus is not None:
        finding["corpus"] = found.corpus
    if in_own_corpus:
        finding["in_own_corpus"] = in_own_corpus
    return finding
