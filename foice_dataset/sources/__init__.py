"""Finding clips in folders, protocols, public corpora and `datasets` datasets."""

from .finding import find_clips, read_source
from .layouts import LAYOUTS
from .source import Source

__all__ = ["LAYOUTS", "Source", "find_clips", "read_source"]
