"""`foice calibrate`."""

from pathlib import Path

from foice_dataset.support import processes

from ...detectors.calibrated import Calibration, read_combined
from ...report.terminal import say, show_json, show_table
from ...results.thresholds import choose_threshold
from ...text import percent, share
from ...workflows.calibrate import calibrate

__all__ = ["calibrate", "show"]


def show(folder: Path, json: bool) -> None:
    if processes.rank():
        return
    record = read_combined(folder)
    if json:
        show_json(record.model_dump())
        return
    calibration = record.calibration
    terms = " + ".join(f"{member.scale:.3g} x {member.name}" for member in record.members)
    say(f"Log-odds of fake = {terms} {sum(member.offset for member in record.members):+.3g}")
    say(f"The threshold for clips is {choose_threshold(None, calibration).description}.")
    lines = [[name, percent(own["frr"]), percent(own["far"])] for name, own in calibration["errors"].items()]
    show_table(["Validation audio", "False alarms (FRR) %", "Missed fakes (FAR) %"], lines, 1)
    say(f"The detector is in {folder}. {_about_recordings(calibration)}")


def _about_recordings(calibration: Calibration) -> str:
    if not (rule := calibration["recordings"]):
        return "The real clips hold too little speech to set a false-alarm rate for whole recordings."
    voices = (
        "recordings of this one voice" if calibration["n_speakers"] == 1 else "real recordings like these"
    )
    return f"`foice score` flags at most {share(rule['false_alarm_rate'])} of {voices}, at any length."
