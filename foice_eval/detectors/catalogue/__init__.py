"""The detectors that are available by name. Torch is imported only to load one."""

from .entries import CATALOGUE, Entry, list_detectors
from .releases import FAMILIES, config_class, find, load, matches, short_name

__all__ = [
    "CATALOGUE",
    "FAMILIES",
    "Entry",
    "config_class",
    "find",
    "list_detectors",
    "load",
    "matches",
    "short_name",
]
