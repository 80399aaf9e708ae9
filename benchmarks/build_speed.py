"""`denoised` and the default build against a released checkout, on one core, and what the denoisers gain.

python benchmarks/build_speed.py FOLDER_OF_SPEECH --released CHECKOUT
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from foice_dataset.audio import RATE, audio_files, decode, encode
from foice_dataset.conditions import resolve
from foice_dataset.support.processes import machine

# Runs in either checkout.
MEASURE = """
import pickle, sys, tempfile, time
from pathlib import Path
from foice_dataset import build
from foice_dataset.conditions import resolve

scratch = Path(sys.argv[1])
clips, (denoised,) = pickle.loads((scratch / "clips").read_bytes()), resolve(["denoised"])
source, out = scratch / "source", tempfile.mkdtemp(dir=scratch)
jobs = {"one clip at a time": lambda: [denoised.apply(*clip) for clip in clips]}
if hasattr(denoised, "apply_all"):
    jobs["many clips at once"] = lambda: list(denoised.apply_all(clips))
jobs["default build"] = lambda: build(source, out, workers=1)
denoised.apply(*clips[0])
seconds, results = {}, {}
for name, job in jobs.items():
    start = time.perf_counter()
    results[name] = job()
    seconds[name] = time.perf_counter() - start
(scratch / "result").write_bytes(pickle.dumps((seconds, results["one clip at a time"])))
"""


def measure(checkout, scratch):
    environment = {**os.environ, "PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", MEASURE, scratch], cwd=checkout, env=environment, check=True)
    return pickle.loads((scratch / "result").read_bytes())


def sdr_db(reference, output):
    return 10 * np.log10(np.sum(reference**2) / np.sum((reference - output) ** 2))


def main(folder, released, count, scratch):
    files = audio_files(folder)
    clips = [(decode(path)[: 4 * RATE], path.name) for path in files[:: max(1, len(files) // count)][:count]]
    (scratch / "clips").write_bytes(pickle.dumps(clips))
    for index, (waveform, _) in enumerate(clips):
        path = scratch / "source" / ("fake/a" if index % 2 else "real") / f"{index}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(waveform))
    before, theirs = measure(released, scratch)
    now, ours = measure(Path(__file__).parents[1], scratch)
    before["many clips at once"] = before["one clip at a time"]
    audio = sum(len(waveform) for waveform, _ in clips) / RATE
    print(f"{machine()}; {len(clips)} clips")
    for name, seconds in now.items():
        print(f"{name}: {before[name] / seconds:.1f}x released, {audio / seconds:.0f}x real time")
    agreement = list(map(sdr_db, theirs, ours))
    least = ", ".join(f"{each:.0f}" for each in sorted(agreement)[:3])
    print(f"SDR against released: median {np.median(agreement):.0f} dB; the least are {least} dB")
    for condition in resolve(["noisy", "denoised", "denoised_fft"]):
        pairs = zip((waveform for waveform, _ in clips), condition.apply_all(clips), strict=True)
        ratios = [sdr_db(speech * (speech @ output) / (speech @ speech), output) for speech, output in pairs]
        print(f"SI-SDR of {condition.name}: {np.mean(ratios):.1f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--released", type=Path, required=True)
    parser.add_argument("--clips", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(options.folder, options.released, options.clips, Path(temporary))
