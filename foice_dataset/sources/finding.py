"""Clips from whatever users have: folders, protocols and manifests, or a `datasets` dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_eer_metric import InputError

from ..audio import audio_files
from ..clips import Clip, one_spelling
from ..tables import refuse_duplicates
from .folders import read_folders
from .protocols import labelled_manifests, read_protocols, with_metadata


def find_clips(source: Any, protocols: Sequence[str | Path] = (), config: str | None = None) -> list[Clip]:
    """Every clip of a source, sorted by id."""
    if not isinstance(source, str | Path) or (not protocols and _is_dataset(source)):
        from .hub import read_dataset

        clips = read_dataset(source, config)
    elif Path(source).is_file():
        clips = read_protocols(Path(source).parent, [source, *protocols])
    elif protocols := protocols or labelled_manifests(Path(source)):
        clips = read_protocols(Path(source), protocols)
    else:
        clips = with_metadata(read_folders(Path(source)), Path(source))
    if not clips:
        raise InputError(f"Found no audio in {source}; expected real/ and fake/<generator>/ folders.")
    refuse_duplicates(
        [clip.id for clip in clips], source if isinstance(source, str | Path) else "The dataset"
    )
    generators = one_spelling([clip.generator for clip in clips])
    speakers = one_spelling([clip.speaker for clip in clips])
    clips = [
        replace(clip, generator=generators[row], speaker=speakers[row]) for row, clip in enumerate(clips)
    ]
    return sorted(clips, key=lambda clip: clip.id)


def _is_dataset(source: str | Path) -> bool:
    folder = Path(source)
    if not folder.exists():
        return isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) is not None
    markers = ("dataset_dict.json", "state.json", "*.parquet", "*/*.parquet")
    return folder.is_dir() and any(any(folder.glob(marker)) for marker in markers) and not audio_files(folder)
