"""Scores and keys in the form of ASVspoof 2019, where a higher score means real."""

import re
from urllib.parse import quote

import pandas as pd

from ...results.rows import systems
from ...results.runs import RunData

_LONGEST_PART = 60  # bytes of a file name, of which three must fit in 255


def asvspoof_files(run: RunData) -> dict[str, bytes]:
    """A key beside each score file, since a detector may have failed on some clips."""
    files: dict[str, bytes] = {}
    stems: list[str] = []
    for clips in systems(run.scores):
        first = clips.iloc[0]
        stem = "_".join(map(_safe, (first.detector, first.dataset, first.condition)))
        # Some file systems ignore letter case. No safe name has a tilde of its own.
        repeats = stems.count(stem.casefold())
        stems.append(stem.casefold())
        stem += f"~{repeats + 1}" if repeats else ""
        files[f"scores/{stem}.scores.txt"] = _lines(_words(clips.id), (0 - clips.score).map(float.__repr__))
        files[f"scores/{stem}.key.txt"] = _key(clips)
    return files


def _key(clips: pd.DataFrame) -> bytes:
    attacks = _words(clips.generator).where(clips.label == 1, "-")
    labels = clips.label.map({0: "bonafide", 1: "spoof"})
    return _lines(_words(clips.speaker), _words(clips.id), pd.Series("-", clips.index), attacks, labels)


def _words(names: pd.Series) -> pd.Series:
    """Spaces part the columns, so names are escaped as in a URL, which keeps different ones different."""
    return names.fillna("").map(lambda name: re.sub(r"[^\w./+-]", lambda char: quote(char[0]), name) or "-")


def _lines(*columns: pd.Series) -> bytes:
    return "".join(f"{' '.join(cells)}\n" for cells in zip(*columns, strict=True)).encode()


def _safe(name: str) -> str:
    plain = re.sub(r"[^\w+-]+", "-", name).encode()[:_LONGEST_PART].decode(errors="ignore")
    return plain.strip("-") or "unnamed"
