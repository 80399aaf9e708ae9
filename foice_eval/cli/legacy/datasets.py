"""`build`, `synthesize` and `audit`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import foice_dataset
from foice_dataset.clips import REAL
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.progress import examples

from ...text import percent
from ..terminal import say, show_json, show_table

_COMPARISONS = {
    "own_corpus": "against the real clips of its own corpus",
    "all_real": "against all real clips",
    "present": "against all real clips, and its own corpus shows it too",
    "absent": "against all real clips, caused by the other corpora",
    "unknown": "against all real clips, with too few in its own corpus to find the cause",
}


def build(
    columns: Sequence[str] = (), key_columns: Sequence[str] = (), json: bool = False, **options: Any
) -> None:
    folder = foice_dataset.build(
        columns=",".join(columns), key_columns=",".join(key_columns), distributed=True, **options
    )
    if processes.rank() != 0:
        return
    dataset = BuiltDataset.open(folder)
    if json:
        show_json(_summary(dataset))
    else:
        _show_dataset(dataset)


def synthesize(source: Path, **options: Any) -> None:
    from foice_dataset.generators import RECORD, fake_folders

    folder = foice_dataset.synthesize(source=source, **options)
    written = ", ".join(map(str, fake_folders(source, folder.name)))
    say(f"The fakes are in {written}." if written else "No fake was made.")
    say(f"{folder / RECORD} records how they are made.")


def audit(data: Path, json: bool = False) -> None:
    found = foice_dataset.audit(data)
    if json:
        show_json(found)
    else:
        _show_audit(found)


def _summary(dataset: BuiltDataset) -> dict[str, object]:
    counts = dataset.clip_counts()
    n_real = sum(counts[REAL])
    return {
        "folder": str(dataset.folder),
        "fingerprint": dataset.fingerprint,
        "notice": dataset.notice,
        "n_real": n_real,
        "n_fake": sum(map(sum, counts.values())) - n_real,
        "clips": {name: dict(zip(dataset.splits, row, strict=True)) for name, row in counts.items()},
        "conditions": dataset.conditions,
        "columns": dataset.columns,
        "n_skipped": len(dataset.skipped),
        "skipped": dataset.skipped,
        "warnings": dataset.warnings,
        "layout": dataset.layout,
        "read_as": dataset.read_as,
    }


def _show_dataset(dataset: BuiltDataset) -> None:
    lines = [[generator, *map(str, counts)] for generator, counts in dataset.clip_counts().items()]
    show_table(["Clips", *dataset.splits], lines, 1)
    say(f"Built {dataset.folder} in {', '.join(dataset.conditions)}. Skipped {len(dataset.skipped)} clip(s).")
    if suspect := dict.fromkeys(clip["id"] for clip in dataset.warnings):
        say(f"Kept {len(suspect)} clip(s) with a warning: {examples(suspect)}.")
    say(f"Columns to slice by: {', '.join(dataset.columns)}.")
    say(dataset.notice or "Check it for shortcuts with `foice audit`.")


def _show_audit(audit: "foice_dataset.Audit") -> None:
    _show_cues(["EER % from one cue"], {(name,): eers for name, eers in audit["cue_eer"].items()})
    by_corpus = audit.get("cue_eer_by_corpus", {})
    _show_cues(
        ["Within its own corpus", "corpus"],
        {(name, corpus): eers for corpus, found in by_corpus.items() for name, eers in found.items()},
    )
    by_cue = defaultdict(list)
    for finding in audit["findings"]:
        by_cue[finding.get("cue")].append(finding)
    for cue, findings in by_cue.items():
        if cue is None or len(findings) == 1:
            say("\n".join(f"- {finding['message']}" for finding in findings))
        else:
            _show_shortcuts(cue, findings)
    if not audit["cue_eer"]:
        say("No shortcut was looked for, since that takes both real and fake clips.")
    elif not by_cue:
        say("No shortcut or leak was found.")


def _show_cues(titles: list[str], rows: Mapping[tuple[str, ...], dict[str, float]]) -> None:
    if rows:
        lines = [[*names, *map(percent, eers.values())] for names, eers in rows.items()]
        show_table([*titles, *next(iter(rows.values()))], lines, len(titles))


def _show_shortcuts(cue: str, findings: list["foice_dataset.Finding"]) -> None:
    """One cue's findings, with a line for each kind of comparison."""
    count = len({finding["generator"] for finding in findings})
    say(
        f"- {cue.capitalize()} alone tells {count} generator(s) from real speech, "
        f"so a detector can score well without hearing a fake. {findings[0]['remedy']}"
    )
    groups: dict[str, list[str]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding["eer"]):
        where = f" in {finding['corpus']}" if "corpus" in finding else ""
        entry = f"{finding['generator']}{where} {percent(finding['eer'])}"
        groups[finding.get("in_own_corpus", finding["comparison"])].append(entry)
    for key, title in _COMPARISONS.items():
        if key in groups:
            say(f"    EER % {title}: {', '.join(groups[key])}")
