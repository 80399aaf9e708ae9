"""Uploaded files, within the limits, and the examples that stand in for them."""

import shutil
from pathlib import Path

from foice_dataset import SAMPLE
from foice_dataset.audio import decode, encode
from foice_eer_metric import InputError

from . import limits
from .store import Store

EXAMPLE_SCORES = Path(__file__).with_name("simulated_scores.csv")
EXAMPLE_RECORDINGS = {
    "Real: a person speaking": "real",
    "Fake: text to speech (Piper)": "fake/piper",
    "Fake: a vocoder's copy (WORLD)": "fake/world",
}


def still_there(name: str) -> Path:
    if not (path := Path(name)).is_file():
        raise InputError(
            f"{path.name} has been deleted, as every upload is after {limits.KEEP_MINUTES} minutes. "
            "Remove it here, and choose it again."
        )
    return path


def is_too_large(path: Path, megabytes: int = limits.FILE_MEGABYTES) -> bool:
    """The page sends only the start of a file that is past every limit."""
    return path.stat().st_size > megabytes * limits.MEGABYTE


def uploaded(name: str, megabytes: int = limits.FILE_MEGABYTES) -> Path:
    if is_too_large(path := still_there(name), megabytes):
        raise InputError(f"Cannot use {path.name}: larger than the limit of {megabytes} MB.")
    return path


def example_recording(store: Store, folder: str = "real") -> Path:
    """As FLAC, because few programs open the sample's G.722."""
    path = store.examples / f"{folder.replace('/', '-')}.flac"
    path.write_bytes(encode(decode(min((SAMPLE / "test" / folder).rglob("*.wav")))))
    return path


def example_scores(store: Store) -> Path:
    return shutil.copyfile(EXAMPLE_SCORES, store.examples / EXAMPLE_SCORES.name)
