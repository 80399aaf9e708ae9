"""The speed of `denoised` and of a default build on one core, and what the denoisers gain.

OMP_NUM_THREADS=1 python benchmarks/build_speed.py FOLDER_OF_SPEECH
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import race

from foice_dataset import build
from foice_dataset.audio import RATE, audio_files, decode, encode
from foice_dataset.conditions import resolve, rnnoise
from foice_dataset.support.processes import machine

LIBRARY = "RNNoise's library, frame by frame"


def sdr_db(reference, output):
    return 10 * np.log10(np.sum(reference**2) / np.sum((reference - output) ** 2))


def main(folder, count, scratch):
    files = audio_files(folder)
    clips = [(decode(path)[: 4 * RATE], path.name) for path in files[:: max(1, len(files) // count)][:count]]
    for index, (waveform, _) in enumerate(clips):
        path = scratch / "source" / ("fake/a" if index % 2 else "real") / f"{index}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(waveform))
    noisy, denoised, _ = conditions = resolve(["noisy", "denoised", "denoised_fft"])
    seconds, results = race(
        {
            LIBRARY: lambda: list(map(rnnoise.by_the_library, noisy.apply_all(clips))),
            "denoised, one clip at a time": lambda: [denoised.apply(*clip) for clip in clips],
            "denoised": lambda: list(denoised.apply_all(clips)),
            "default build": lambda: build(scratch / "source", tempfile.mkdtemp(dir=scratch), workers=1),
        },
        rounds=1,
    )
    audio = sum(len(waveform) for waveform, _ in clips) / RATE
    print(f"{machine()}; {len(clips)} clips")
    for name, taken in seconds.items():
        print(f"{name}: {audio / taken:.0f}x real time, {seconds[LIBRARY] / taken:.1f}x the library")
    agreement = sorted(map(sdr_db, results[LIBRARY], results["denoised"]))
    print(f"SDR against the library: median {np.median(agreement):.0f} dB, lowest {agreement[0]:.0f} dB")
    for condition in conditions:
        pairs = zip((waveform for waveform, _ in clips), condition.apply_all(clips), strict=True)
        ratios = [sdr_db(speech * (speech @ output) / (speech @ speech), output) for speech, output in pairs]
        print(f"SI-SDR of {condition.name}: {np.mean(ratios):.1f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(options.folder, options.clips, Path(temporary))
