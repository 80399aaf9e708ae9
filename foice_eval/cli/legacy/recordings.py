"""`score`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foice_dataset.support import processes
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...detectors.options import LoadOptions
from ...detectors.protocol import ScoringFailure, calibration_origin
from ...detectors.resolving import resolve_all
from ...scoring.folders import Outcome, check_table, recordings_in, score_files, write_table
from ...scoring.recordings import RecordingResult, warn_of_scale
from ..terminal import say, show_json


def score(
    detector: str,
    files: list[Path],
    out: Path | None = None,
    json: bool = False,
    window: float | None = None,
    threshold: float | None = None,
    cache: bool = True,
    skip_failures: bool = False,
    **loading: Any,
) -> None:
    recordings = recordings_in(files)
    if out:
        check_table(out)
    processes.meet()
    (loaded,) = resolve_all([detector], LoadOptions(**loading))
    if (calibration := loaded.calibration) and threshold is None:
        note(f"The threshold is {calibration['threshold']:.3g}, {calibration_origin(calibration)}.")
    mine = {}
    for outcome in score_files(loaded, recordings, window, threshold, cache):
        mine[str(outcome.file)] = outcome
        if outcome.result is None:
            note(f"Skipped {outcome.file}: {outcome.error}")
            continue
        for warning in outcome.result["warnings"]:
            note(f"Warning: {outcome.file}: {warning}")
        if not json and not out:
            _show_recording(outcome.file, outcome.result)
    merged = processes.merge(mine)
    if processes.rank() == 0:
        outcomes = [merged[str(file)] for file in recordings]
        warn_of_scale(loaded, [each.result for each in outcomes if each.result])
        _finish(outcomes, out, json, skip_failures)


def _finish(outcomes: Sequence[Outcome], out: Path | None, json: bool, skip_failures: bool) -> None:
    results = [{"file": str(each.file), **each.result} for each in outcomes if each.result]
    failed = [each for each in outcomes if isinstance(each.error, ScoringFailure)]
    if not results and not failed:
        raise InputError("No file could be read; expected audio such as WAV, FLAC, MP3, Ogg or M4A.")
    skipped = [{"id": str(each.file), "reason": str(each.error)} for each in outcomes if each.error]
    if out and results:
        write_table(outcomes, out)
        counts = ", ".join(
            f"{count} {verdict}" for verdict, count in Counter(each["verdict"] for each in results).items()
        )
        (note if json else say)(f"{counts}, {len(skipped)} skipped. The verdicts are in {out}.")
    if json and results:
        show_json({"results": results, "skipped": skipped})
    if failed and not (skip_failures and results):
        advice = " The other verdicts stand, and --skip-failures accepts that." if results else ""
        raise InputError(f"The detector failed on {len(failed)} file(s), such as {failed[0].file}.{advice}")


def _show_recording(file: Path, result: RecordingResult) -> None:
    score = "" if result["score"] is None else f" (log-odds of fake {result['score']:+.2f})"
    say(f"{file}: {result['verdict']}{score}")
    if len(result["windows"]) == 1:
        return
    for window in result["windows"]:
        called = " fake" if window["score"] is not None and window["score"] >= result["threshold"] else ""
        value = "no speech" if window["score"] is None else f"{window['score']:+7.2f}{called}"
        say(f"  {window['start']:7.1f} to {window['end']:7.1f} s  {value}")
