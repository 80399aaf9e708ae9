"""`foice build`."""

from pathlib import Path

from foice_dataset import build
from foice_dataset.clips import REAL
from foice_dataset.storage import MANIFEST, BuiltDataset
from foice_dataset.support import processes

from ...report.terminal import say, show_json, show_table
from ...text import counted, joined

__all__ = ["build", "show"]

_GENERATORS_SHOWN = 20


def show(folder: Path, json: bool) -> None:
    if processes.rank() != 0:
        return
    dataset = BuiltDataset.open(folder)
    counts = dataset.clip_counts()
    n_real = sum(counts[REAL])
    n_fake = sum(map(sum, counts.values())) - n_real
    if json:
        shown = ("fingerprint", "notice", "conditions", "columns", "skipped", "warnings", "layout", "read_as")
        clips = {name: dict(zip(dataset.splits, row, strict=True)) for name, row in counts.items()}
        totals = {"n_real": n_real, "n_fake": n_fake, "n_skipped": len(dataset.skipped), "clips": clips}
        show_json({"folder": str(folder), **totals, **{key: getattr(dataset, key) for key in shown}})
        return
    rows = list(counts.items())
    if len(rows) > _GENERATORS_SHOWN + 2:
        rows, rest = rows[: _GENERATORS_SHOWN + 1], [row for _, row in rows[_GENERATORS_SHOWN + 1 :]]
        rows.append((counted(len(rest), "other generator"), list(map(sum, zip(*rest, strict=True)))))
    show_table(["Clips", *dataset.splits], [[name, *map(str, row)] for name, row in rows], 1)
    say(f"Columns to select or group by: {', '.join(['generator', 'speaker', *dataset.columns])}.")
    for verb, records in (("Skipped", dataset.skipped), ("Kept, with a warning,", dataset.warnings)):
        if ids := {clip["id"] for clip in records}:
            say(f"{verb} {counted(len(ids), 'clip')}. See {folder / MANIFEST} for the reasons.")
    say(f"Built {folder}: {n_real:,} real and {n_fake:,} fake clips, in {joined(dataset.conditions)} audio.")
    say(dataset.notice or f"Check it for shortcuts and leaks with `foice audit {folder}`.")
