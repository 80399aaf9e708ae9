"""Build speed, and whether memory stays flat as a corpus grows.

python benchmarks/scale.py FOLDER_OF_SPEECH
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from timing import peak_megabytes, race

from foice_dataset import build
from foice_dataset.audio import RATE, audio_files, decode, encode
from foice_dataset.support.processes import machine
from foice_dataset.support.progress import reported_to

SECONDS = 4
# A detector that costs nothing, so that what is measured is the scoring around it.
EVALUATE = """
import sys, foice_eval
class Level:
    provenance, output = {"weights": "none"}, "log_odds"
    def score(self, waveforms, sampling_rate):
        return [waveform.std() for waveform in waveforms]
foice_eval.evaluate(Level(), sys.argv[1], sys.argv[2], overwrite=True)
"""


def corpus(speech, folder, clips):
    """Distinct clips, cut from the speech at seeded places."""
    for index, start in enumerate(
        np.random.default_rng(0).choice(len(speech) - SECONDS * RATE, clips, False)
    ):
        path = folder / ("fake/a" if index % 2 else "real") / f"{index}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(speech[start : start + SECONDS * RATE]))
    return folder


def build_speed(source, clips, scratch):
    def with_workers(count):
        def run():
            shutil.rmtree(scratch / "timed", ignore_errors=True)
            with reported_to(lambda *progress: None):
                build(source, scratch / "timed", conditions=["clean", "noisy"], workers=count)

        return run

    seconds, _ = race({count: with_workers(count) for count in (1, 2)}, rounds=1)
    for count, taken in seconds.items():
        print(f"clean and noisy, workers={count}: {clips * SECONDS / taken:.0f}x real time")
    print(f"two workers against one: {seconds[1] / seconds[2]:.2f}x")


def main(folder, sizes, scratch):
    os.environ["FOICE_CACHE"] = str(scratch / "cache")
    speech = np.concatenate([decode(path) for path in audio_files(folder)])
    sources = {clips: corpus(speech, scratch / str(clips), clips) for clips in sizes}
    build_speed(sources[sizes[0]], sizes[0], scratch)
    for clips, source in sources.items():
        data = scratch / f"data{clips}"
        building = peak_megabytes(
            "-m", "foice_eval", "build", source, "--out", data, "--conditions=clean,noisy"
        )
        scoring = peak_megabytes("-c", EVALUATE, data, scratch / "run")
        print(f"{clips} clips: build {building:.0f} MB, evaluate {scoring:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        main(options.folder, options.clips, Path(temporary))
