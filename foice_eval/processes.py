"""The processes of a job, and the machine that this one runs on."""

import os
import platform
import re
from functools import cache
from pathlib import Path

from foice_dataset.processes import count as count
from foice_dataset.processes import gather as gather
from foice_dataset.processes import is_mine as is_mine
from foice_dataset.processes import meet as meet
from foice_dataset.processes import merge as merge
from foice_dataset.processes import rank as rank


@cache
def machine() -> str:
    """The processor, for figures that hold on this machine alone."""
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return f"{model[1] if model else platform.processor() or platform.machine()}, {os.cpu_count()} cores"
