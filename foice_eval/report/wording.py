"""Whatever limits a run's figures, in words: its scope, its problems and its thresholds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import Any

import pandas as pd

from foice_dataset import Audit, Finding
from foice_dataset.clips import REAL, UNKNOWN_GENERATOR
from foice_dataset.support.privacy import shareable, shareable_path
from foice_eer_metric.cautions import describe
from foice_eer_metric.problems import Problem, option

from ..results.rows import SYSTEM, UNNAMED, plain_condition
from ..results.run import Run
from ..text import counted, joined, share, some
from . import verdict

Row = Mapping[str, Any]  # any of the records in a run

MEASURES = {
    "eer": "EER",
    "mean_eer": "mean EER",
    "far": "rate of missed fakes",
    "frr": "rate of false alarms",
}
ERRORS = "Missed fakes (FAR) are fakes called real, and false alarms (FRR) are real clips called fake."

# The metric words its own codes. These are the others.
_PROBLEMS = {
    "random": "The model is random, so another run may give other scores.",
    "outdated_calibration": (
        "Its calibration does not hold, because the detector or its window has changed since, so no rate of "
        "false alarms is claimed."
    ),
    "stored_warning": "{text}",
}
_CHOSEN_BY_HAND = ("given", "slider", "eer_point", "false_alarm_point")  # sources of a threshold


def varies(run: Run, key: str) -> bool:
    """Whether the run has more than one detector, dataset, condition or generator."""
    rows: Sequence[Row] = run.results if key == "generator" else run.pooled
    return len({plain_condition(row) if key == "condition" else row[key] for row in rows}) > 1


def place(run: Run, row: Row) -> str:
    """Words to follow a figure, such as " on zoo in noisy audio". What never varies is left out."""
    dataset = f" on {row['dataset']}" if "dataset" in row and varies(run, "dataset") else ""
    condition = plain_condition(row) if "dataset" in row else row["condition"]
    return f"{dataset} in {condition} audio" if varies(run, "condition") else dataset


def against(run: Run) -> str:
    """Such as " against speecht5", where the run has one generator with a name."""
    generator, *others = {row["generator"] for row in run.results}
    return "" if others or generator in (REAL, UNKNOWN_GENERATOR) else f" against {generator}"


def titled(run: Run, title: str) -> str:
    """An exported table or figure stands alone, so its title names what all its rows share."""
    row = run.pooled[0]
    shared: list[str] = []
    if len(bases := {each.get("base", each["detector"]) for each in run.results}) == 1:
        shared += bases
    if not varies(run, "dataset") and is_named(row["dataset"]):
        shared.append(f"on {row['dataset']}")
    if not varies(run, "condition") and is_named(row["condition"]):
        shared.append(f"in {plain_condition(row)} audio")
    return f"{title} ({' '.join(shared)})" if shared else title


def system_name(run: Run, row: Row, keys: Sequence[str] = SYSTEM) -> str:
    names = {**row, "detector": short_name(run, row["detector"]), "condition": plain_condition(row)}
    return ", ".join(names[key] for key in keys if varies(run, key))


def short_name(run: Run, detector: str) -> str:
    """In a study of one base, a detector goes by its method."""
    bases = {each["base"] for each in run.study["findings"]} if run.study else set()
    if len(bases) != 1:
        return detector
    (base,) = bases
    return "base" if detector == base else detector.removeprefix(f"{base}+")


def describe_problem(problem: Problem) -> str:
    """A statement with no advice, which may be stored."""
    own = _PROBLEMS.get(problem.code)
    return own.format(**problem.data) if own else describe(problem)


def problems_of(record: Row) -> list[Problem]:
    """Of a row or a detector."""
    return [Problem(**each) for each in record.get("problems", [])]


def describe_thresholds(run: Run, most: int | None = None) -> str:
    """Where the decisions were made. More than `most` different thresholds are not listed."""
    users = defaultdict(list)
    for row in run.pooled:
        if (threshold := run.threshold_of(row)).value is not None:
            side = "above" if threshold.scale.higher_is == "fake" else "below"
            users[f"at or {side} {threshold.description}"].append(short_name(run, row["detector"]))
    if most and len(users) > most:
        origin, *others = {each.origin for each in run.thresholds.values()}
        return f"Each detector decides at its own threshold{'' if others else f' ({origin})'}."
    if [len(names) for names in users.values()] == [len(run.pooled)]:
        return f"Scores {next(iter(users))} are called fake."
    each = [f"{at} for {joined(dict.fromkeys(names))}" for at, names in users.items()]
    return f"Scores are called fake {'; '.join(each)}." if each else ""


def describe_clips(run: Run) -> str:
    rows = pd.DataFrame(run.pooled).assign(condition=list(map(plain_condition, run.pooled)))
    sizes = rows.groupby(["detector", "condition"])[["n_real", "n_fake"]].sum()
    real, fake = sizes.max()
    bound = "up to " if len(sizes.drop_duplicates()) > 1 else ""
    only = rows.condition[0]
    audio = "" if only in ("clean", UNNAMED) else f" in {only} audio"
    where = " in each condition" if varies(run, "condition") else audio
    return f"Tested on {bound}{real:,} real and {counted(fake, 'fake clip')}{where}."


def describe_test(run: Run) -> str:
    """The clips and the thresholds, as briefly as a first screen needs."""
    return f"{describe_clips(run)} {describe_thresholds(run, most=1 if run.study else 2)}".strip()


def limits(run: Run, advise: bool = False) -> list[str]:
    """All that a reader must know before using a figure, each thing once."""
    said = [shareable(each).removesuffix(".") + "." for each in _scope(run) if each]
    said += list(_score_problems(run, advise, " ".join(said)))
    if run.study or not any(row["n_fake"] for row in run.pooled):  # a study gives each generator's role
        return said
    seen = [(row["detector"], row["generator"]) for row in run.results if row["seen"]]
    return [*said, *describe_training_data(run.provenance["detectors"], seen)]


def _scope(run: Run) -> Iterator[str]:
    """Which clips and detectors the figures cover, and what is wrong with them."""
    made = run.provenance
    yield (notice := made.get("notice") or "")
    if (limit := made.get("limit")) and "subset" not in notice:
        yield f"This is a subset of at most {counted(limit, 'clip')}, not a full result."
    if where := made.get("where"):
        wanted = " and ".join(f"{column} is {' or '.join(values)}" for column, values in where.items())
        yield f"Only clips whose {wanted} are counted."
    if run.study:
        yield from verdict.limits(run.study)
    for name, reason in made.get("failed", {}).items():
        yield f"{name} failed and has no results: {reason}"
    yield describe_skipped(run.skipped)
    if doubtful := {clip["id"] for clip in doubtful_clips(run)}:
        yield f"The figures include {counted(len(doubtful), 'clip')} that the build marked as doubtful."
    for name, detector in made["detectors"].items():
        yield from (f"{name}: {describe_problem(each)}" for each in problems_of(detector))
    if kinds := dict.fromkeys(each["kind"] for audit in run.audits.values() for each in audit["findings"]):
        cues = joined(kinds).replace("_", " ")
        yield f"The dataset's audit found shortcuts or leaks ({cues}), which may flatter a detector."


def doubtful_clips(run: Run) -> list[Row]:
    return [clip for each in run.provenance.get("datasets", []) for clip in each.get("warnings", [])]


def describe_skipped(clips: Sequence[Row]) -> str:
    ids = dict.fromkeys(shareable_path(clip["id"]) for clip in clips)
    if not ids:
        return ""
    reason, *others = {clip["reason"] for clip in clips}
    why = "" if others else f" ({reason})"
    return f"The figures leave out {counted(len(ids), 'clip')}{why}: {some(ids)}."


def _score_problems(run: Run, advise: bool, known: str) -> Iterator[str]:
    """Those of all generators together. A single generator's are in its row."""
    places = defaultdict(list)
    tuned = {row["detector"] for row in run.results if row.get("training", "base") != "base"}
    for row in run.pooled:
        for problem in problems_of(row):
            if run.study and row["detector"] in tuned and problem.code == "one_sided":  # as its findings say
                continue
            places[describe_problem(problem), _advice(run, row, problem) if advise else ""].append(row)
    for (statement, advice), rows in places.items():
        where = "" if len(rows) == len(run.pooled) else f"{_places(run, rows)}: "
        if statement not in known:
            yield f"{where}{statement} {advice}".strip()


def _places(run: Run, rows: Sequence[Row]) -> str:
    """A detector is named alone if all its rows are meant."""
    partly = {row["detector"] for row in run.pooled if row not in rows}
    names = (row["detector"] + (place(run, row) if row["detector"] in partly else "") for row in rows)
    return some(dict.fromkeys(names), 3)


def _advice(run: Run, row: Row, problem: Problem) -> str:
    """Advice is given only where following it leads to the right result."""
    match problem.code:
        case "one_sided" if row["threshold_source"] in _CHOSEN_BY_HAND:
            return ""
        case "one_sided" if run.is_score_file:
            return f"If that threshold does not suit these scores, set {option('threshold')}."
        case "one_sided":
            return "Calibrate the detector on audio like this to get a threshold that suits it."
        case "unknown_scale":
            return f"Set {option('score_type')} or {option('threshold')} to get them."
        case "worse_than_chance" if _may_be_inverted(run, row["detector"]):
            if run.is_score_file:
                return f"If a higher score means real, set {option('higher_is', 'real')}."
            return "If its score is high for real speech, set `real_index: 0` in its YAML file."
    return ""


def _may_be_inverted(run: Run, detector: str) -> bool:
    """Never a detector whose classes are known, or one that is no worse than chance somewhere."""
    if any(row["detector"] == detector and (row["eer"] or 0) <= 0.5 for row in run.pooled):
        return False
    if run.is_score_file:
        return any(each.get("higher_is_source") == "assumed" for each in run.provenance.get("read_as", []))
    return run.provenance["detectors"][detector].get("classes_known") is False


def describe_training_data(detectors: Mapping[str, Row], seen: Iterable[tuple[str, str]]) -> Iterator[str]:
    """`seen` pairs a detector with each tested generator that it was trained on."""
    generators = defaultdict(list)
    for detector, generator in dict.fromkeys(seen):
        generators[detector].append(generator)
    for detector, own in generators.items():
        yield f"{detector} was trained on {some(own)}, so it may do worse on new generators."
    if unknown := [name for name, each in detectors.items() if not each["training_data_known"]]:
        state = (
            "not fully known" if any(detectors[name]["generators_seen"] for name in unknown) else "unknown"
        )
        yield f"The training data of {some(unknown)} is {state}, and may include the tested generators."


def describe_audit(audit: Audit) -> list[str]:
    """One paragraph for each cue, however many generators have it."""
    cues = defaultdict(list)
    for finding in audit["findings"]:
        cues[finding.get("cue", finding["kind"]) if "eer" in finding else finding["message"]].append(finding)
    return [own[0]["message"] if len(own) == 1 else _describe_cue(cue, own) for cue, own in cues.items()]


def _describe_cue(cue: str, findings: Sequence[Finding]) -> str:
    generators = dict.fromkeys(
        str(each["generator"]) for each in sorted(findings, key=lambda each: each["eer"])
    )
    return (
        f"{cue.capitalize()} alone tells {counted(len(generators), 'generator')} from real speech "
        f"({some(generators)}), with a median EER of {share(median(each['eer'] for each in findings))}. "
        f"{findings[0].get('remedy', '')}"
    ).strip()


def describe_conditions(conditions: Mapping[str, Mapping[str, Any]]) -> str:
    """A built dataset's conditions, with the noise in each."""
    said = []
    for name, settings in conditions.items():
        noise = "white" if settings.get("noise") == "white" else "recorded"
        level = f" ({noise} noise at an SNR of {settings['snr_db']:g} dB)" if "snr_db" in settings else ""
        said.append(name + level)
    return ", ".join(said)


def is_named(dataset_or_condition: str) -> bool:
    """A score file names neither."""
    return dataset_or_condition != UNNAMED
