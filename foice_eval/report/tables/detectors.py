"""Tables about the detectors themselves: operating points, cost, shortcuts and mistakes."""

from dataclasses import replace

from ...results.mistakes import worst_mistakes
from ...results.runs import RunData
from ...text import eer_digits, percent
from .notes import CHOSEN, scope, threshold_note, threshold_origin
from .table import (
    Column,
    Rows,
    Table,
    digits_for,
    is_turned,
    names,
    numbers,
    rates,
    remarks,
    system_names,
    thresholds,
)

_MISTAKES = 3  # of each class, for each detector and dataset


def operating_points_table(run: RunData) -> Table:
    rows = [row for row in run.pooled if row.get("operating_points")]
    points = [{point["false_alarm_rate"]: point for point in row["operating_points"]} for row in rows]
    columns = [names("Detector", rows, "detector"), *system_names(run, rows, ["dataset", "condition"])]
    for rate in sorted({rate for own in points for rate in own}):
        at_rate: Rows = [own.get(rate, {}) for own in points]
        missed, heading = rates("Missed", at_rate, "miss_rate", digits_for(rows)), f"At {100 * rate:g} %"
        texts = [
            text if point.get("resolved", True) else f"{text}*"
            for text, point in zip(missed.texts, at_rate, strict=True)
        ]
        columns += [
            missed.of(f"{rate:g}", texts=texts, group=heading),
            numbers("Threshold", at_rate, "threshold", "{:.3g}".format).of(f"{rate:g}", group=heading),
            numbers("Resolved", at_rate, "resolved").hidden().of(f"{rate:g}"),
        ]
    columns += [
        numbers("Cllr", rows, "cllr", "{:.3f}".format),
        numbers("min Cllr", rows, "min_cllr", "{:.3f}".format),
    ]
    is_starred = not all(point["resolved"] for own in points for point in own.values())
    sentences = [
        "The share of fakes missed when at most that share of real clips is rejected, with the threshold "
        "that does it. These thresholds are read off the same clips, which flatters them.",
        *(["A star marks too few real clips to resolve the rate."] if is_starred else []),
        *(["The thresholds are on the scores turned round."] if is_turned(run) else []),
        "Cllr is in bits, and its gap to min Cllr is what calibration could win.",
        *scope(run.provenance),
    ]
    return Table("Misses at fixed false-alarm rates", columns, " ".join(sentences))


def detectors_table(run: RunData) -> Table:
    described = run.provenance.get("detectors", {})
    speeds = {name: speed for name, each in described.items() if (speed := each.get("speed"))}
    rows = [
        {
            "detector": name,
            "parameters": each.get("parameters"),
            "times_real_time": speeds[name]["times_real_time"] if name in speeds else None,
            "threshold": threshold.value,
            "origin": threshold_origin(threshold.source, each.get("calibration")),
        }
        for name, threshold in run.thresholds.items()
        if (each := described.get(name))
    ]
    is_chosen = any(threshold.source in CHOSEN for threshold in run.thresholds.values())
    columns = [
        names("Detector", rows, "detector"),
        numbers("Parameters", rows, "parameters"),
        numbers("Times real time", rows, "times_real_time", "{:,.1f}".format),
        numbers("Threshold", rows, "threshold", "{:.6g}".format if is_chosen else "{:.3g}".format),
        names("Its origin", rows, "origin"),
    ]
    machines = "; ".join(dict.fromkeys(speed["this_machine"] for speed in speeds.values()))
    note = f"Speed is this machine's ({machines}), and says little of another." if machines else ""
    return Table("The detectors: size, speed and threshold", columns, note)


def shortcuts_table(run: RunData) -> Table:
    rows = run.shortcuts
    eers = Column(
        "EER %",
        [
            " to ".join(percent(eer, eer_digits(eer)) for eer in (row["eer_before"], row["eer_after"]))
            for row in rows
        ],
        {"eer_before": [row["eer_before"] for row in rows], "eer_after": [row["eer_after"] for row in rows]},
        is_number=True,
    )
    columns = [
        *system_names(run, rows, ["detector", "dataset"]),
        names("Cue", rows, "cue"),
        names("Change", rows, "change"),
        numbers("Clips", rows, "clips"),
        numbers("Real shift", rows, "real_shift", "{:+.2f}".format),
        numbers("Fake shift", rows, "fake_shift", "{:+.2f}".format),
        numbers("Move", rows, "mean_move").hidden(),
        replace(numbers("Move, SD", rows, "relative_move", "{:.2f}".format), is_lead=True),
        rates("Flipped", rows, "flipped"),
        eers,
        remarks(rows, "taken", "takes it"),
        *thresholds(run, rows),
    ]
    explanation = (
        "One cue is changed in a seeded sample of clips. A shift is the mean change in the log-odds of fake. "
        "The move is its mean size, in standard deviations of the unchanged scores. Flipped are the "
        "decisions that changed."
    )
    return Table("Shortcuts that each detector takes", columns, threshold_note(run, explanation))


def mistakes_table(run: RunData) -> Table:
    keys = ["detector", "dataset", "label"]
    worst = worst_mistakes(run).groupby(keys).head(_MISTAKES).sort_values(keys, kind="stable")
    rows = [
        {str(key): value for key, value in row.items()}
        | {"mistake": "fake accepted" if row["label"] else "real rejected"}
        for row in worst.to_dict("records")
    ]
    columns = [
        *system_names(run, rows, ["detector", "dataset"]),
        names("Mistake", rows, "mistake"),
        names("Clip" if run.provenance.get("has_ids", True) else "Line", rows, "id"),
        names("Generator", rows, "generator"),
        *system_names(run, rows, ["condition"]),
        numbers("Score", rows, "score", "{:+.3g}".format),
        *thresholds(run, rows),
    ]
    explanation = "The clips of each class that score furthest on the wrong side. A higher score means fake."
    return Table("Worst mistakes", columns, threshold_note(run, explanation))
