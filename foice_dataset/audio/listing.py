"""The audio files under a folder."""

import os
from pathlib import Path

from foice_eer_metric import InputError

# Every other file is tried as audio, so that a clip with an odd ending is never passed over in silence.
_NOT_AUDIO = frozenset(
    ".txt .md .csv .tsv .json .jsonl .yaml .yml .xml .html .pdf .log .ini .db .lab .textgrid .srt .jpg "  # noqa: SIM905
    ".jpeg .png .npy .npz .pt .py .sh .zip .xlsx .docx .parquet .arrow".split()
)
_NOT_AUDIO_NAMES = frozenset({"readme", "license", "licence", "notes"})


def audio_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; expected a folder of audio files.")
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}  # a link back to one of these is a loop
        folders[:] = [name for name in folders if _is_visible(name) and (here / name).resolve() not in above]
        found += [here / name for name in names if _may_be_audio(name)]
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _may_be_audio(name: str) -> bool:
    lower = name.lower()
    return _is_visible(name) and Path(lower).suffix not in _NOT_AUDIO and lower not in _NOT_AUDIO_NAMES


def _raise(error: OSError) -> None:
    raise error
