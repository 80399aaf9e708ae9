"""What a reader must know of a table: its intervals, its thresholds and which clips it covers."""

from collections import defaultdict

from ...detectors.protocol import Calibration, calibration_origin
from ...results.records import Provenance, ThresholdSource
from ...results.runs import RunData
from .table import Rows

_THRESHOLD_SOURCES: dict[ThresholdSource, str] = {
    "default": "the default",
    "given": "chosen by the user",
    "slider": "moved by hand on these same clips, which flatters them",
    "validation": "fixed on the validation split",
    "calibrated": "calibrated",
}
ERRORS = "FAR is the share of fakes accepted, FRR of real clips rejected."


def note(run: RunData, rows: Rows, *explanations: str, with_intervals: bool = True) -> str:
    """For a table with rates that depend on the threshold. `rows` are the measured ones behind it."""
    threshold = f"All but EER are at {_thresholds(run, rows)}."
    intervals = _intervals(rows) if with_intervals else ""
    return _joined(*explanations, intervals, threshold, *_undefined(rows), *scope(run.provenance))


def eer_note(run: RunData, rows: Rows, *explanations: str) -> str:
    threshold = f"EER needs no threshold; decisions were made at {_thresholds(run, rows)}."
    return _joined(*explanations, _intervals(rows), threshold, *_undefined(rows), *scope(run.provenance))


def threshold_note(run: RunData, *explanations: str) -> str:
    return _joined(*explanations, f"Decisions are at {_thresholds(run, run.pooled)}.")


def threshold_origin(source: ThresholdSource, calibration: Calibration | None) -> str:
    return (
        calibration_origin(calibration)
        if calibration and source == "calibrated"
        else _THRESHOLD_SOURCES[source]
    )


def scope(provenance: Provenance) -> list[str]:
    """How the clips were narrowed."""
    said = []
    if where := provenance.get("where"):
        wanted = " and ".join(f"{column} is {' or '.join(values)}" for column, values in where.items())
        said.append(f"Only clips whose {wanted} are counted.")
    if limit := provenance.get("limit"):
        said.append(f"This is a trial on at most {limit:,} clips, not a full result.")
    return said


def _intervals(rows: Rows) -> str:
    return f"95 % intervals resample {' or '.join(sorted({row['resampled'] for row in rows}))}."


def _undefined(rows: Rows) -> list[str]:
    absent = [kind for kind in ("real", "fake") if any(row[f"n_{kind}"] == 0 for row in rows)]
    return [f"n/a is undefined, because there are no {' or no '.join(absent)} clips."] if absent else []


def _thresholds(run: RunData, rows: Rows) -> str:
    described = run.provenance.get("detectors", {})
    datasets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        calibration = described[row["detector"]].get("calibration") if described else None
        phrase = f"{row['threshold']:.3g} ({threshold_origin(row['threshold_source'], calibration)})"
        datasets[row["detector"]][phrase].append(row["dataset"])
    users = defaultdict(list)
    for detector, own in datasets.items():
        for phrase, where in own.items():
            # Runs that are exported together may have given one detector several thresholds.
            users[phrase].append(
                f"{detector} on {', '.join(dict.fromkeys(where))}" if len(own) > 1 else detector
            )
    turned = ", with the scores turned round" if run.provenance.get("higher_is") == "real" else ""
    if len(users) == 1:
        return f"the threshold of {next(iter(users))}{turned}"
    each = "; ".join(f"{phrase} for {', '.join(detectors)}" for phrase, detectors in users.items())
    return f"each detector's threshold{turned}: {each}"


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
