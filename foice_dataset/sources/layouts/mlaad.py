"""MLAAD: fake/<language>/<model>/, each with a `meta.csv`. Its real speech is M-AILABS, put beside it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ...clips import REAL, UNKNOWN_GENERATOR, Clip, generator_named
from ..folders import read_folders
from ..metadata import described_by, with_metadata
from ..source import Folder, Reading, Source
from .layout import Layout, opening


def _model_folders(folder: Folder) -> set[Path]:
    tables = [path for path in folder.tables.values() if path.name == "meta.csv"]
    return {path.parent for path in tables if re.search(r"model_name\W+architecture", opening(path))}


def _fake(name: str, path: Path, models: set[Path]) -> Clip | None:
    if path.parent not in models and not re.search(r"(^|/)fake/[a-z]{2,3}([-_]\w\w)?/[^/]+/[^/]+$", name):
        return None
    language, model = path.absolute().parts[-3:-1]
    return Clip(name, path, generator_named(model), extra={"language": language})


def _real(name: str, path: Path, languages: set[str]) -> Clip | None:
    if found := re.search(r"(?:^|/)([a-z]{2})_[A-Z]{2}/by_book/(?:(female|male)/([^/]+)/)?", name):
        return Clip(name, path, REAL, found[3] or "", extra={"language": found[1], "gender": found[2] or ""})
    if (found := re.match(r"real/([^/]+)/", name)) and found[1] in languages:
        return Clip(name, path, REAL, extra={"language": found[1]})
    return None


def _read(folder: Folder, reading: Reading) -> Source | None:
    models = _model_folders(folder)
    by_model = defaultdict(list)
    for name, path in folder.audio.items():
        if clip := _fake(name, path, models):
            by_model[path.parent].append(clip)
    if not by_model:
        return None
    # The folder names the generator, since `model_name` holds slashes, unless the user chose a column.
    reading_fakes = replace(reading, columns={"generator": "", **reading.columns})
    tables = {model: reading_fakes.table(model / "meta.csv", "text") for model in by_model if model in models}
    for model, table in tables.items():
        clips = by_model[model]
        if "generator" in table.columns:
            clips = [replace(clip, generator=UNKNOWN_GENERATOR) for clip in clips]
        by_model[model] = described_by(clips, table)
    fakes = [clip for clips in by_model.values() for clip in clips]
    languages = {clip.extra["language"] for clip in fakes}
    real = [clip for name, path in folder.audio.items() if (clip := _real(name, path, languages))]
    found = with_metadata(read_folders(folder, [*real, *fakes]), folder.root, reading)
    return Source(found.clips, [*found.read_as, *(table.read_as for table in tables.values())])


LAYOUT = Layout(
    "fake/<language>/<model>/", lambda folder: bool(_model_folders(folder)), _read, looks_sorted=True
)
