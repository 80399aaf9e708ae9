"""In-the-Wild: one folder of numbered files, and `meta.csv`."""

from .layout import by_protocols

LAYOUT = by_protocols(
    "meta.csv beside the audio", r"meta\.csv", first_line=r"^\W?file\W+speaker\W+label\b", split="test"
)
