"""The audio files under a folder."""

import os
import re
from pathlib import Path

from foice_eer_metric import InputError

# Every other file is tried as audio, so that a clip with an odd ending is never passed over in silence.
_ENDINGS_OF_OTHER_FILES = {
    "documents": "txt md rst rtf doc docx odt pdf html htm tex bib log ppt pptx jpg jpeg png gif svg",
    "tables": "csv tsv json jsonl xls xlsx ods parquet arrow db xml lst scp ark lab textgrid srt vtt rttm",
    "programs": "py pyc ipynb sh yaml yml toml ini cfg",
    "models and features": "ckpt pt pth bin safetensors onnx h5 hdf5 pkl pickle npy npz",
    "downloads": r"zip z\d\d 7z rar tar tgz gz bz2 xz zst md5 sha\d+ torrent part crdownload aria2",
}
_NOT_AUDIO = re.compile(
    rf"\.({'|'.join(' '.join(_ENDINGS_OF_OTHER_FILES.values()).split())})$"
    r"|\.(zip|7z|tar|gz)[._]?(part\w*|a[a-t]|\d+)$"  # a piece of a split archive
    r"|^(readme|licen[sc]e|copying|notes)$|^(readme|licen[sc]e)\.(?!wav|flac|mp3|ogg|opus|m4a)",
    re.IGNORECASE,
)


def audio_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; expected a folder of audio files.")
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}  # a link back to one of these is a loop
        folders[:] = [name for name in folders if _is_visible(name) and (here / name).resolve() not in above]
        found += [here / name for name in names if _is_visible(name) and not _NOT_AUDIO.search(name)]
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _raise(error: OSError) -> None:
    raise error
