"""`build`, `synthesize` and `audit`."""

from pathlib import Path
from typing import Any

import foice_dataset
from foice_dataset.storage import BuiltDataset

from ...text import percent
from ..terminal import say, show_json, show_table


def build(**options: Any) -> None:
    _show_dataset(BuiltDataset.open(foice_dataset.build(**options)))


def synthesize(**options: Any) -> None:
    say(f"The fakes and the record of how they were made are in {foice_dataset.synthesize(**options)}.")


def audit(data: Path, json: bool = False) -> None:
    found = foice_dataset.audit(data)
    if json:
        show_json(found)
    else:
        _show_audit(found)


def _show_dataset(dataset: BuiltDataset) -> None:
    lines = [[generator, *map(str, counts)] for generator, counts in dataset.clip_counts().items()]
    show_table(["Clips", *dataset.splits], lines, 1)
    say(f"Built {dataset.folder} in {', '.join(dataset.conditions)}. Skipped {len(dataset.skipped)} clip(s).")
    say(dataset.notice or "Check it for shortcuts with `foice audit`.")


def _show_audit(audit: "foice_dataset.Audit") -> None:
    if cues := audit["cue_eer"]:
        lines = [[generator, *map(percent, eers.values())] for generator, eers in cues.items()]
        show_table(["EER % from one cue", *next(iter(cues.values()))], lines, 1)
    say(
        "\n".join(f"- {finding['message']}" for finding in audit["findings"])
        or "No shortcut or leak was found."
    )
