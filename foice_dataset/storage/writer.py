"""Making finished shards a dataset, without harm to what the folder holds."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path

from foice_eer_metric import InputError

from ..support.files import read_record, replacing, to_json
from ..support.progress import note
from ..version import VERSION
from . import card
from .folders import placed, remove_others
from .reader import FORMAT, MANIFEST, BuiltDataset


def check_destination(out: Path) -> None:
    if (out / MANIFEST).exists():
        read_record(out / MANIFEST, FORMAT)
    if (out / card.CARD).exists() and not card.is_ours(out / card.CARD):
        raise InputError(
            f"{out / card.CARD} is not a card that foice wrote; choose another --out or move it."
        )


def note_if_pattern(out: Path) -> None:
    if patterns := [part for part in Path(os.path.realpath(out)).parts if re.search(r"[*?]|\[.+\]", part)]:
        note(
            f"`load_dataset` will read the name {patterns[0]!r} as a pattern, and may not find {out}. "
            "foice itself opens it; for `load_dataset`, use a path without [ ] * or ?."
        )


def publish(dataset: BuiltDataset) -> None:
    """Swap in the card and the manifest once both are on disk, and only then drop the old shards."""
    dataset = replace(dataset, shards=placed(dataset.folder, dataset.shards))
    record = {"format": FORMAT, "version": VERSION, **asdict(dataset)}
    del record["folder"]
    with replacing(dataset.folder / MANIFEST) as manifest, replacing(dataset.folder / card.CARD) as readme:
        manifest.write_text(to_json(record), "utf-8")
        readme.write_text(card.render(dataset), "utf-8", "surrogateescape")
    remove_others(dataset.folder, dataset.shards)
