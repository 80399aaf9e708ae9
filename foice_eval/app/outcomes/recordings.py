"""A recording's result: one verdict, and a stress test of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foice_dataset.audio import RATE, encode
from foice_dataset.conditions import DEFAULT_SNR_DB, resolve

from ...detectors.protocol import ResolvedDetector
from ...report.figures.recordings import waveforms_with_scores
from ...report.tables.notes import threshold_origin
from ...scoring.recordings import RecordingResult, ScoredWindow, judged, score_recording
from ..catalogue import Catalogue
from ..inputs.speech import Span, speech_spans
from ..inputs.uploads import recording
from ..jobs import step
from ..store import Store
from .headlines import Headline, headline, unjudgeable
from .result import Result, part

_STRESSES = {"noisy": f"With noise, at {DEFAULT_SNR_DB:g} dB SNR", "denoised": "With noise, then denoised"}


class Version(NamedTuple):
    """The recording as it was uploaded, or under stress."""

    title: str
    result: RecordingResult
    headline: Headline
    chart: str
    link: str


def checked(catalogue: Catalogue, store: Store, audio: str | None, detector: str) -> Result:
    name = catalogue.check(detector)
    step("Listening for speech")
    path, waveform = recording(audio)
    seconds, speech, folder = len(waveform) / RATE, speech_spans(waveform), store.new_folder()
    subject = f"{path.name}, {seconds:.1f} s"
    if refusal := unjudgeable(seconds, speech):
        link = folder.add("recording.flac", encode(waveform))
        return Result(part("unjudged", refusal, subject), part("player", link, path.name), [folder])

    loaded = ResolvedDetector.of(catalogue.get(name), name)
    waveforms, results = [waveform], [_judged_speech(loaded, path, speech)]
    for condition in resolve(list(_STRESSES)):
        step("Adding noise, for the stress test")
        waveforms.append(condition.apply(waveform, "upload"))
        results.append(_judged_speech(loaded, encode(waveforms[-1]), speech))
    step("Drawing")
    charts, titles = waveforms_with_scores(waveforms, results), ["As uploaded", *_STRESSES.values()]
    links = [
        folder.add(f"{each}.flac", encode(own))
        for each, own in zip(["recording", *_STRESSES], waveforms, strict=True)
    ]
    main, *stressed = map(Version, titles, results, map(headline, results), charts, links)
    origin = threshold_origin(main.result["threshold_source"], main.result["calibration"])
    return Result(
        part("verdict", main, subject, origin, catalogue.known_errors(name)),
        part("versions", main, stressed),
        [folder],
    )


def _judged_speech(
    detector: ResolvedDetector, audio: Path | bytes, speech: Sequence[Span]
) -> RecordingResult:
    """A window of rain between two sentences counts no more than a silent one."""
    scored = score_recording(detector.detector, audio)
    windows: list[ScoredWindow] = [
        each if _holds(each, speech) else {**each, "score": None} for each in scored["windows"]
    ]
    return judged(detector, {"windows": windows, "warnings": scored["warnings"]}, None)


def _holds(window: ScoredWindow, speech: Sequence[Span]) -> bool:
    return any(start < window["end"] and window["start"] < end for start, end in speech)
