"""Codecfake: label/<part>.txt lists the folder <part>/. Parts other than train and dev are for testing."""

from .layout import by_protocols

LAYOUT = by_protocols(
    "label/train.txt or label/dev.txt, beside folders of those names",
    r"label/(?P<part>\w+)\.txt",
    first_line=r"^\S+ (real|fake) \d+$",
    split="test",
)
