"""Replaced by `foice_eval.detectors.catalogue`; this goes once its callers have."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..detectors.catalogue import CATALOGUE, releases

RELEASES = {
    name: SimpleNamespace(model=releases._network(CATALOGUE[name]))
    for name in ("aasist", "aasist-l", "tcm", "sun", "ren")
}


def release_file(name: str, checkpoint: str) -> Path:
    return Path(checkpoint).expanduser() if checkpoint else releases._fetch(name, CATALOGUE[name], {})[0]


def from_authors(name: str, state: Any, path: Path, settings: dict[str, Any]) -> Any:
    return releases.load(f"{name}:{path}", settings)[0]
