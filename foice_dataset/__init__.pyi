from . import conditions
from .auditing import Audit, Finding, audit
from .building import build
from .clips import SAMPLE
from .generators import synthesize
from .loading import load, waveform
from .version import __version__

__all__ = [
    "SAMPLE",
    "Audit",
    "Finding",
    "__version__",
    "audit",
    "build",
    "conditions",
    "load",
    "synthesize",
    "waveform",
]
