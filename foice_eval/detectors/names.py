"""Short names for detectors that were given as paths."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def short_names(sources: Sequence[str]) -> dict[str, str]:
    """Each source under its folder's name, or a checkpoint under its detector's. Repeats are numbered."""
    named = {}
    uses: Counter[str] = Counter()
    for source in dict.fromkeys(sources):
        name = Path(source).resolve().name if Path(source).is_dir() else source.partition(":")[0]
        named[numbered(name, uses)] = source
    return named


def numbered(name: str, uses: Counter[str]) -> str:
    uses[name] += 1
    return name if uses[name] == 1 else f"{name} ({uses[name]})"
