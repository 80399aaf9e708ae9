"""Verdicts on many unlabelled recordings, with progress and resume."""

import csv
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from foice_dataset.audio import UnreadableAudio, audio_files
from foice_dataset.support import processes
from foice_dataset.support.files import digest, file_digest, replacing, set_aside
from foice_dataset.support.progress import track
from foice_eer_metric import InputError

from ..detectors.protocol import ResolvedDetector, ScoringFailure
from ..text import spreadsheet_text
from .cache import ScoreCache
from .recordings import RecordingResult, judged
from .streaming import ScoredRecording, scored_recordings

_COLUMNS = [
    "file",
    "verdict",
    "score",
    "threshold",
    "threshold_source",
    "seconds",
    "fake_spans",
    "detector",
    "note",
]


@dataclass(frozen=True)
class Outcome:
    """What became of one file: a result, or the error that it gave."""

    file: Path
    result: RecordingResult | None = None
    error: UnreadableAudio | ScoringFailure | None = None


def recordings_in(paths: Sequence[Path]) -> list[Path]:
    files = [file for path in paths for file in (audio_files(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(
            f"Found no audio in {', '.join(map(str, paths))}; expected files such as WAV or MP3."
        )
    return files


def score_files(
    detector: ResolvedDetector,
    files: Sequence[Path],
    window: float | None,
    threshold: float | None,
    cache: bool,
) -> Iterator[Outcome]:
    """This process's share of the files. What an earlier call scored is not scored again."""
    window = detector.calibrated_window if window is None else window
    stored: ScoreCache[ScoredRecording] = ScoreCache(detector, ["recordings", window], cache)
    mine = [file for file in files if processes.is_mine(digest(str(file)))]
    hashes = {file: _audio_hash(file) for file in track(mine, "Reading", len(mine), "file")}
    # In order of first appearance, so each is ready when its file's turn comes.
    unscored = {
        key: file for file, key in hashes.items() if isinstance(key, str) and key not in stored.entries
    }
    arriving = scored_recordings(detector, unscored.values(), window)
    errors: dict[str, UnreadableAudio | ScoringFailure] = {}
    try:
        for file in track(mine, f"Scoring with {detector.name}", len(mine), "file"):
            if not isinstance(key := hashes[file], str):
                yield Outcome(file, error=key)
                continue
            if key not in stored.entries and key not in errors:
                if isinstance(scored := next(arriving), Exception):
                    errors[key] = scored
                else:
                    stored.add({key: scored})
            if key in errors:
                yield Outcome(file, error=errors[key])
            else:
                yield Outcome(file, judged(detector, stored.entries[key], threshold))
    finally:
        stored.save()


def _audio_hash(file: Path) -> str | UnreadableAudio:
    try:
        return file_digest(file)
    except OSError as error:
        return UnreadableAudio(f"cannot be opened ({error.strerror})")


def check_table(path: Path) -> None:
    """Refuse, before any long work, a file that is someone else's or cannot be written."""
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"--out is {path}; expected a file name that ends in .csv.")
    held = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    if held and held.splitlines()[0] != ",".join(_COLUMNS):
        raise InputError(f"{path} is not a table of verdicts and would be lost; choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()


def write_table(outcomes: Sequence[Outcome], path: Path) -> None:
    """A row for every file, also for those with no verdict. A table that holds other rows is set aside."""
    with replacing(path) as scratch:
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows({"file": spreadsheet_text(str(each.file)), **_cells(each)} for each in outcomes)
        if path.exists() and set(path.read_bytes().splitlines()) - set(scratch.read_bytes().splitlines()):
            set_aside(path.parent, [path.name])


def _cells(outcome: Outcome) -> dict[str, object]:
    if outcome.result is None:
        verdict = "unreadable" if isinstance(outcome.error, UnreadableAudio) else "failed"
        return {"verdict": verdict, "note": spreadsheet_text(str(outcome.error))}
    spans = "; ".join(f"{start:.1f} to {end:.1f}" for start, end in outcome.result["fake_spans"])
    texts = {
        "detector": spreadsheet_text(outcome.result["detector"]),
        "note": "; ".join(outcome.result["warnings"]),
    }
    return {**outcome.result, "fake_spans": spans, **texts}
