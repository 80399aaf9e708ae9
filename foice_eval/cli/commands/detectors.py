"""`foice detectors`."""

from typing import Any

from ...detectors.catalogue import CATALOGUE, Entry
from ...detectors.catalogue import list_detectors as detectors
from ...report.terminal import say, show_json, show_table

__all__ = ["detectors", "show"]


def show(records: list[dict[str, Any]], json: bool) -> None:
    if json:
        show_json(records)
        return
    titles = ["Name", "Size", "Licence", "Training data", "Published EER", "Source"]
    show_table(titles, [_line(CATALOGUE[each["name"]]) for each in records], len(titles))
    say("* Compared with the authors' code on seeded weights only, not on the released file.")
    say("NAME:PATH needs the authors' file. --json gives the full licence, training data and origin of each.")


def _line(entry: Entry) -> list[str]:
    name = f"{entry.name}:PATH" if entry.needs_checkpoint else entry.name
    corpus, *others = entry.training_data or ["undisclosed"]
    return [
        f"{name} *" if entry.checked_with == "seeded weights" else name,
        entry.size,
        entry.license.partition(" (")[0],
        f"{corpus} +{len(others)}" if others else corpus,
        "" if entry.eer is None else f"{entry.eer:6.2%} {entry.eer_corpus}",
        entry.eer_source or "",
    ]
