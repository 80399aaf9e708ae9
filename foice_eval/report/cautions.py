"""What should make a reader careful. Whatever repeats is said once."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from foice_dataset import Audit, Finding
from foice_dataset.support.progress import examples

from ..results.runs import RunData
from .tables.notes import scope
from .tables.table import Rows, is_named, varies


def cautions(run: RunData) -> list[str]:
    return [*about_coverage(run), *about_figures(run)]


def about_coverage(run: RunData) -> list[str]:
    """What the results are not about, which a reader must know before any figure."""
    made = run.provenance
    found = [notice] if (notice := made.get("notice")) else []
    found += scope({"where": made.get("where", {})})  # the notice tells of a trial
    found += [
        f"{name} failed and has no results. {reason}" for name, reason in made.get("failed", {}).items()
    ]
    if run.skipped:
        found.append(
            f"{len(run.skipped)} clip(s) were skipped: {examples(clip['id'] for clip in run.skipped)}."
        )
    return found


def about_figures(run: RunData) -> list[str]:
    return [*_about_detectors(run), *_about_datasets(run), *_about_scores(run)]


def _about_detectors(run: RunData) -> list[str]:
    found = []
    for name, described in run.provenance.get("detectors", {}).items():
        found += [each if name in each else f"{name}: {each}" for each in described.get("warnings", [])]
        if failed := described.get("failed_clips"):
            found.append(f"{name} failed on {failed} clip(s), which its figures leave out.")
    return found


def _about_datasets(run: RunData) -> list[str]:
    found = []
    for dataset in run.provenance.get("datasets", []):
        if doubtful := list(dict.fromkeys(clip["id"] for clip in dataset.get("warnings", []))):
            found.append(
                f"{len(doubtful)} clip(s) of {dataset['name']} are doubtful but kept: {examples(doubtful)}."
            )
    audited = []
    for name, audit in run.audits.items():
        if kinds := dict.fromkeys(finding["kind"].replace("_", " ") for finding in audit["findings"]):
            place = f" in {name}" if varies(run, "dataset") else ""
            audited.append(f"{len(audit['findings'])} finding(s){place} ({', '.join(kinds)})")
    if audited:
        found.append(f"The audit has {' and '.join(audited)}, so these figures may flatter the detector.")
    return found


def _about_scores(run: RunData) -> list[str]:
    """A warning about all of a detector's clips is not repeated for its generators."""
    pooled, single = defaultdict(list), defaultdict(list)
    for row in run.pooled:
        for warning in row["warnings"]:
            pooled[warning].append(row)
    for row in run.results:
        for warning in row["warnings"]:
            single[warning].append(row)
    said = [
        warning if len(rows) == len(run.pooled) else f"{warning} ({_places(run, rows, [])}.)"
        for warning, rows in pooled.items()
    ]
    return said + [
        f"For some generators only ({_places(run, rows, ['generator'])}): {warning}"
        for warning, rows in single.items()
        if warning not in pooled
    ]


def _places(run: RunData, rows: Rows, more: Sequence[str]) -> str:
    keys = [key for key in ("detector", "dataset", *more, "condition") if varies(run, key)]
    places = [" / ".join(filter(is_named, (row[key] for key in keys))) for row in rows]
    return examples(dict.fromkeys(places))


def grouped_findings(audit: Audit) -> list[str]:
    """One paragraph for each cue, however many generators have it."""
    cues = defaultdict(list)
    for finding in audit["findings"]:
        cues[finding.get("cue", finding["kind"]) if "eer" in finding else finding["message"]].append(finding)
    return [own[0]["message"] if len(own) == 1 else _about_cue(cue, own) for cue, own in cues.items()]


def _about_cue(cue: str, findings: Sequence[Finding]) -> str:
    within = [each for each in findings if each.get("comparison") == "own_corpus"]
    overall = [each for each in findings if each.get("comparison") != "own_corpus"]
    said: list[str] = []
    for own, real in ((overall, "real speech"), (within, "the real speech of their own corpus")):
        if own:
            generators = dict.fromkeys(
                each["generator"] for each in sorted(own, key=lambda each: each["eer"])
            )
            eers = [each["eer"] for each in own]
            subject = "It" if said else f"{cue.capitalize()} alone"
            said.append(
                f"{subject} tells {len(generators)} generator(s) from {real} "
                f"({examples(generators)}), with a median EER of {median(eers):.1%}."
            )
    if absent := [each for each in overall if each.get("in_own_corpus") == "absent"]:
        said.append(f"For {len(absent)}, only the real clips of other corpora cause this.")
    return " ".join([*said, findings[0].get("remedy", "")]).strip()
