"""SpoofCeleb: flac/<split>/<attack>/<speaker>/ and metadata/<split>.csv, where the attack `a00` is real."""

from .layout import by_protocols

LAYOUT = by_protocols(
    "flac/ and metadata/, with train.csv, development.csv or evaluation.csv",
    r"metadata/(?P<part>train|development|evaluation)\.csv",
    first_line=r"^\W?file\W+speaker\W+attack\b",
)
