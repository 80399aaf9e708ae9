"""`score`: a verdict on each of many recordings, with progress and resume."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, TypedDict, Unpack

from foice_dataset.audio import UnreadableAudio, audio_files
from foice_dataset.clips import Skipped
from foice_dataset.support import processes
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.options import Option, command
from foice_dataset.support.outputs import Output, Overwrite, claim_file
from foice_dataset.support.progress import examples, note, track
from foice_eer_metric.problems import InputError, option

from ..detectors.base import ScoringFailure
from ..detectors.loading import open_detector, specify
from ..detectors.spec import LoadOptions, OneDetector
from ..scoring.recordings import speech_stream
from ..scoring.scorer import Cache, shareable_reason
from ..scoring.verdicts import GivenThreshold, Judge, RecordingResult, SpeechWindow
from ..text import counted, spreadsheet_text

_COLUMNS = (
    *("file", "verdict", "reason", "channel", "peak_score", "peak_threshold", "score", "threshold"),
    *("threshold_source", "false_alarm_rate", "fake_seconds", "fake_spans", "speech_seconds", "seconds"),
    *("detector", "note"),
)

_Outcome = RecordingResult | UnreadableAudio | ScoringFailure


class FileResult(RecordingResult):
    file: str


class Verdicts(TypedDict):
    """The verdict on each file, and the files that could not be read or scored."""

    results: list[FileResult]
    skipped: list[Skipped]


@command
def score(
    detector: OneDetector,
    files: Annotated[
        str | Path | Sequence[str | Path], Option("Recordings, or folders of them.", "FILE", positional=True)
    ],
    out: Annotated[str | Path | None, Option("Write a table with a row for each file.", "FILE.csv")] = None,
    *,
    window: SpeechWindow = None,
    threshold: GivenThreshold = None,
    skip_failures: Annotated[bool, Option("Succeed even if the detector fails on some files.")] = False,
    cache: Cache = True,
    overwrite: Overwrite = False,
    **options: Unpack[LoadOptions],
) -> Verdicts:
    """Give a verdict on each recording, as `score_recording` does. The same call resumes.

    Returns:
        `results`, with the `file` and its verdict, and `skipped`, with the `id` and the `reason`.

    Raises:
        InputError: No file can be read, the calibration is outdated, or `out` is someone else's file.
            Also if the detector fails on a file, once the other verdicts are in `out`.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> class Loudness:
        ...     output = "log_odds"
        ...
        ...     def score(self, waveforms, sampling_rate):
        ...         return [waveform.std() - 5 for waveform in waveforms]
        >>> {each["verdict"] for each in score(Loudness(), SAMPLE / "validation/real")["results"]}
        {'real'}
    """
    recordings, (spec,) = _find_recordings(files), specify(detector, options)
    if out and Path(out).suffix.lower() != ".csv":
        raise InputError(f"{option('out')} is {out}; expected a file name that ends in .csv.", "bad_output")
    with claim_file(Path(out), _is_our_table, overwrite, shared=True) if out else nullcontext() as output:
        processes.meet()
        judge = Judge.of(open_detector(spec), window, threshold)
        merged = processes.merge(dict(_judge_files(judge, recordings, cache)))
        outcomes = {file: merged[file] for file in recordings}
        verdicts = _gather(outcomes)
        if out and output and verdicts["results"] and processes.rank() == 0:
            _write_table(outcomes, output, Path(out))
    failed = [file for file, outcome in outcomes.items() if isinstance(outcome, ScoringFailure)]
    if failed and not (skip_failures and verdicts["results"]):
        advice = f" To accept the other verdicts, pass {option('skip_failures', True)}."
        message = f"The detector failed on {counted(len(failed), 'file')}: {examples(failed)}."
        raise InputError(
            message + (advice if verdicts["results"] else ""), "detector_failed", verdicts=verdicts
        )
    if not verdicts["results"]:
        raise InputError("No file could be read; expected audio such as WAV, FLAC, MP3 or M4A.", "no_audio")
    return verdicts


def _find_recordings(files: str | Path | Sequence[str | Path]) -> list[Path]:
    paths = [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))
    found = [file for path in paths for file in (audio_files(path) if path.is_dir() else [path])]
    if not found:
        where = examples(paths) or "an empty list"
        raise InputError(f"Found no audio in {where}; expected files such as WAV or MP3.", "no_audio")
    return found


def _judge_files(judge: Judge, files: Sequence[Path], cache: bool) -> Iterator[tuple[Path, _Outcome]]:
    """This process's share of the files. Copies of one recording are scored once."""
    copies: dict[str, list[Path]] = {}
    for file in track(
        [each for each in files if processes.is_mine(digest(str(each)))], "Reading", unit="file"
    ):
        try:
            copies.setdefault(file_digest(file), []).append(file)
        except OSError:  # decoding meets the same error, and words it
            copies[str(file)] = [file]
    scored = speech_stream(judge.detector, judge.window, cache).score(
        (key, own[0]) for key, own in copies.items()
    )
    for key, outcome in track(scored, f"Scoring with {judge.detector.name}", len(copies), "file"):
        result = outcome if isinstance(outcome, Exception) else judge.decide(outcome)
        for file in copies[key]:
            if isinstance(result, Exception):
                note(f"Skipped {file}: {result}")
            elif result["warnings"]:
                note(f"Warning: {file}: {'; '.join(result['warnings'])}")
            yield file, result


def _gather(outcomes: dict[Path, _Outcome]) -> Verdicts:
    verdicts = Verdicts(results=[], skipped=[])
    for file, outcome in outcomes.items():
        if isinstance(outcome, Exception):
            verdicts["skipped"].append({"id": str(file), "reason": shareable_reason(outcome)})
        else:
            verdicts["results"].append({"file": str(file), **outcome})
    return verdicts


def _is_our_table(path: Path) -> bool:
    """By the columns that every release has written."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(1000).strip()
    names = set(header.split(","))
    return not path.stat().st_size or {"file", "verdict", "threshold_source", "fake_spans"} <= names <= {
        *_COLUMNS
    }


def _write_table(outcomes: dict[Path, _Outcome], output: Output, path: Path) -> None:
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for file, outcome in outcomes.items():
        cells = {"file": str(file), **_cells(outcome)}
        writer.writerow(
            {key: spreadsheet_text(each) if isinstance(each, str) else each for key, each in cells.items()}
        )
    table = text.getvalue().encode("utf-8", "backslashreplace")
    loses_rows = path.is_dir() or (
        path.exists() and set(path.read_bytes().splitlines()) - set(table.splitlines())
    )
    with output.replacing(keep=bool(loses_rows)) as new:
        (new / path.name).write_bytes(table)


def _cells(outcome: _Outcome) -> dict[str, object]:
    if isinstance(outcome, Exception):
        verdict = "unreadable" if isinstance(outcome, UnreadableAudio) else "failed"
        return {"verdict": verdict, **dict.fromkeys(("reason", "note"), shareable_reason(outcome))}
    spans = "; ".join(f"{start:.1f} to {end:.1f}" for start, end in outcome["fake_spans"])
    return {**outcome, "fake_spans": spans, "note": "; ".join(outcome["warnings"])}
