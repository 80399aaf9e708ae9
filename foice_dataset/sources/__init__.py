"""Finding clips in folders, protocols, Kaldi folders, public corpora and `datasets` datasets."""

from .finding import SourceOptions, read_source
from .layouts import LAYOUTS
from .source import Source

__all__ = ["LAYOUTS", "Source", "SourceOptions", "read_source"]
