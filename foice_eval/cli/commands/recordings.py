"""`score`."""

from pathlib import Path
from typing import Any

from foice_dataset.audio import UnreadableAudio
from foice_dataset.progress import note
from foice_eer_metric import InputError

from ...detectors.loading import load_detector
from ...scoring.recordings import RecordingResult, score_recording
from ..terminal import say, show_json
from . import taken


def score(detector: str, files: list[Path], json: bool = False, **options: Any) -> None:
    scoring = taken(options, "window", "threshold")
    loaded = load_detector(detector, **options)
    results, skipped = [], []
    for file in files:
        try:
            result = score_recording(loaded, file, **scoring)
        except UnreadableAudio as error:
            skipped.append({"id": str(file), "reason": str(error)})
            note(f"Skipped {file}: {error}")
            continue
        results.append({"file": str(file), **result})
        if not json:
            _show_recording(file, result)
    if not results:
        raise InputError("No file could be read; expected audio such as WAV, FLAC, MP3, Ogg or M4A.")
    if json:
        show_json({"results": results, "skipped": skipped})


def _show_recording(file: Path, result: RecordingResult) -> None:
    score = "" if result["score"] is None else f" (log-odds of fake {result['score']:+.2f})"
    say(f"{file}: {result['verdict']}{score}")
    if len(result["windows"]) == 1:
        return
    for window in result["windows"]:
        called = " fake" if window["score"] is not None and window["score"] >= result["threshold"] else ""
        value = "no speech" if window["score"] is None else f"{window['score']:+7.2f}{called}"
        say(f"  {window['start']:7.1f} to {window['end']:7.1f} s  {value}")
