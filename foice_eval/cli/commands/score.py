"""`foice score`."""

from collections import Counter
from functools import wraps
from pathlib import Path
from typing import Any

from foice_dataset.support import processes
from foice_eer_metric import InputError

from ...report.terminal import say, show_json
from ...results.thresholds import Threshold
from ...scoring.verdicts import RecordingResult
from ...text import counted, share
from ...workflows import score as workflow


@wraps(workflow.score)
def score(**options: Any) -> workflow.Verdicts | InputError:
    """The verdicts on the other files are shown before a failure is."""
    try:
        return workflow.score(**options)
    except InputError as error:
        if "verdicts" not in error.data:
            raise
        return error


def show(outcome: workflow.Verdicts | InputError, out: Path | None, json: bool) -> None:
    verdicts = outcome.data["verdicts"] if isinstance(outcome, InputError) else outcome
    if verdicts["results"] and processes.rank() == 0:
        if json:
            show_json(verdicts)
        else:
            _show_verdicts(verdicts, out)
    if isinstance(outcome, InputError):
        raise outcome


def _show_verdicts(verdicts: workflow.Verdicts, out: Path | None) -> None:
    results, skipped = verdicts["results"], verdicts["skipped"]
    if judged := next((each for each in results if each["score"] is not None), None):
        say(_about_rate(judged))
    for each in () if out else results:
        say(f"{each['file']}: {each['verdict']}. {each['reason']}")
    if out or len(results) + len(skipped) > 1:
        counts = Counter(each["verdict"] for each in results) + Counter(skipped=len(skipped))
        summary = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
        place = f" The verdicts are in {out}." if out else ""
        say(f"{counted(counts.total(), 'file')}: {summary}.{place}")


def _about_rate(result: RecordingResult) -> str:
    if rate := result["false_alarm_rate"]:
        return f"Calibrated for {share(rate)} false alarms per recording, on speech like its validation data."
    origin = Threshold(source=result["threshold_source"], fitted_on=result["calibration"]).origin
    advice = "" if result["threshold_source"] == "given" else " `foice calibrate` sets one."
    return (
        f"The threshold is {result['threshold']:.3g} ({origin}). "
        f"Its false-alarm rate for a whole recording is unknown.{advice}"
    )
