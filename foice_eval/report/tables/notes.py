"""What a reader must know of a table: its intervals, its thresholds and which clips it covers."""

from collections import defaultdict

from ...detectors.protocol import Calibration, calibration_origin
from ...results.records import Provenance, ThresholdSource
from ...results.runs import RunData
from .table import Row, Rows, as_written, is_turned

_THRESHOLD_SOURCES: dict[ThresholdSource, str] = {
    "default": "the default",
    "given": "chosen by the user",
    "slider": "moved by hand on these same clips, which flatters them",
    "validation": "fixed on the validation split",
    "calibrated": "calibrated",
}
CHOSEN: tuple[ThresholdSource, ...] = ("given", "slider")
ERRORS = "FAR is the share of fakes accepted, FRR of real clips rejected."


def note(run: RunData, rows: Rows, *explanations: str, with_intervals: bool = True) -> str:
    """For a table with rates that depend on the threshold. `rows` are the measured ones behind it."""
    threshold = f"All but EER are at {thresholds_in_full(run, rows)}."
    intervals = _intervals(rows) if with_intervals else ""
    return _joined(*explanations, intervals, threshold, *_undefined(rows), *scope(run.provenance))


def eer_note(run: RunData, rows: Rows, *explanations: str) -> str:
    threshold = beside_eer(run, rows)
    return _joined(*explanations, _intervals(rows), threshold, *_undefined(rows), *scope(run.provenance))


def beside_eer(run: RunData, rows: Rows) -> str:
    return f"EER needs no threshold; decisions were made at {thresholds_in_full(run, rows)}."


def threshold_note(run: RunData, *explanations: str) -> str:
    return _joined(*explanations, f"Decisions are at {thresholds_in_full(run, run.pooled)}.")


def threshold_origin(source: ThresholdSource, calibration: Calibration | None) -> str:
    return (
        calibration_origin(calibration)
        if calibration and source == "calibrated"
        else _THRESHOLD_SOURCES[source]
    )


def threshold_text(run: RunData, row: Row) -> str:
    """As the user would type it: in full where they chose it, and on their own file's scale."""
    return _number(as_written(run, row), row)


def threshold_in_brief(run: RunData, row: Row) -> str:
    scale = " on the file's scale" if is_turned(run) else ""
    return (
        f"the threshold of {threshold_text(run, row)}{scale} ({_THRESHOLD_SOURCES[row['threshold_source']]})"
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


def thresholds_in_full(run: RunData, rows: Rows) -> str:
    described = run.provenance.get("detectors", {})
    datasets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        calibration = described[row["detector"]].get("calibration") if described else None
        phrase = f"{threshold_text(run, row)} ({threshold_origin(row['threshold_source'], calibration)})"
        if is_turned(run):
            turned = _number(row["threshold"], row)
            if turned != threshold_text(run, row):
                phrase += f" on the file's scale, which is {turned}"
            phrase += " with the scores turned round"
        datasets[row["detector"]][phrase].append(row["dataset"])
    users = defaultdict(list)
    for detector, own in datasets.items():
        for phrase, where in own.items():
            # Runs that are exported together may have given one detector several thresholds.
            users[phrase].append(
                f"{detector} on {', '.join(dict.fromkeys(where))}" if len(own) > 1 else detector
            )
    if len(users) == 1:
        return f"the threshold of {next(iter(users))}"
    each = "; ".join(f"{phrase} for {', '.join(detectors)}" for phrase, detectors in users.items())
    return f"each detector's threshold: {each}"


def _number(threshold: float, row: Row) -> str:
    # Probabilities crowd near 1, where three digits would not tell them apart.
    is_exact = row["threshold_source"] in CHOSEN or row["score_type"] == "probability"
    return f"{threshold:.6g}" if is_exact else f"{threshold:.3g}"


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
