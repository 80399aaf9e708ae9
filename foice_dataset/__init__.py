"""Audio to a dataset: clips, conditions, generators, the `datasets` builder and the audit."""

from pathlib import Path
from typing import TYPE_CHECKING

from .lazy import on_first_use
from .version import VERSION as __version__

if TYPE_CHECKING:
    from .auditing import audit
    from .building import build
    from .loading import load, waveform
    from .synthesis import synthesize

__all__ = ["SAMPLE", "__version__", "audit", "build", "load", "synthesize", "waveform"]

SAMPLE = Path(__file__).with_name("sample")

__getattr__ = on_first_use(
    __name__, audit="auditing", build="building", load="loading", synthesize="synthesis", waveform="loading"
)
