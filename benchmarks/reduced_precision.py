"""What bfloat16 does to decisions and ties.

python benchmarks/reduced_precision.py DETECTOR FOLDER_OF_AUDIO...
"""

import sys
from pathlib import Path

import numpy as np

from foice_dataset.audio.coding import decode
from foice_dataset.audio.listing import audio_files
from foice_eval import load_detector

if __name__ == "__main__":
    clips = [decode(path) for folder in sys.argv[2:] for path in audio_files(Path(folder))]
    full, reduced = (
        load_detector(sys.argv[1], precision).score(clips) for precision in ("float32", "bfloat16")
    )
    print(f"{len(clips)} clips: {((full >= 0) != (reduced >= 0)).sum()} decisions changed")
    print(f"new ties: {len(set(full)) - len(set(reduced))}")
    print(f"largest change in log-odds: {np.abs(full - reduced).max():.2f}")
