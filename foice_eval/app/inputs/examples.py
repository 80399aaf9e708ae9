"""The files that the page and the API page offer."""

import shutil
from pathlib import Path

from foice_dataset import SAMPLE
from foice_dataset.audio import decode, encode

from ..store import Store

SCORES = Path(__file__).with_name("simulated_scores.csv")
RECORDINGS = {"Real speech": "real", "Piper text to speech": "fake/piper", "WORLD resynthesis": "fake/world"}


def example_recording(store: Store, label: str) -> Path:
    """As FLAC, because few programs open the sample's G.722."""
    folder = SAMPLE / "test" / RECORDINGS[label]
    path = store.examples / f"{folder.name}.flac"
    path.write_bytes(encode(decode(min(folder.rglob("*.wav")))))
    return path


def example_scores(store: Store) -> Path:
    return shutil.copyfile(SCORES, store.examples / SCORES.name)
