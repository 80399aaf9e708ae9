"""How joining ids and grouping clips grow at ten times the size, and the audit's memory, against a release.

python benchmarks/growth.py --released CHECKOUT [--clips 5000] [--minutes 59]
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from releases import ROOT, processor, run_foice, run_python

NAMES_IN_FOLDER = 20  # as in VoxCeleb, every folder has a 00001.wav


def path_of(index):
    return f"id{index // 100}/v{index // NAMES_IN_FOLDER}/{index % NAMES_IN_FOLDER:05}.wav"


def steps(size):
    """The work on this many clips, for whichever checkout is on the path."""
    import scipy.cluster.hierarchy  # noqa: F401  (so that no step pays for it)

    from foice_dataset.clips import Clip
    from foice_dataset.splits import assign_splits, related_groups

    try:
        from foice_dataset.tables import match
    except ImportError:
        from foice_dataset.ids import match

    ids = list(map(path_of, range(size)))
    real = [Clip(f"real/{name}", Path(), "real", name.partition("/")[0]) for name in ids[: size // 2]]
    # No fake names a speaker, so its original could be any clip of its file name.
    unnamed = real + [Clip(f"fake/a/{name}", Path(), "a") for name in ids[: size // 2]]
    named = real + [Clip(f"fake/a/{clip.id}", Path(), "a", clip.speaker) for clip in real]
    return {
        "joining ids to a key of half of them": lambda: match(ids, ids[: size // 2]),
        "matching fakes to originals": lambda: related_groups(unnamed),
        "splitting by speaker": lambda: assign_splits(named, (0.6, 0.2, 0.2)),
    }


def timed(size):
    seconds = {}
    for name, step in steps(size).items():
        start = time.process_time()
        step()
        seconds[name] = time.process_time() - start
    return seconds


def show_steps(checkouts, clips):
    for label, checkout in checkouts.items():
        small, large = (
            json.loads(run_python(checkout, Path(__file__).resolve(), "--time", size).output)
            for size in (clips, 10 * clips)
        )
        for name in small:
            print(
                f"{label}, {name}: {small[name]:.3f} s at {clips:,} clips and {large[name]:.3f} s at "
                f"{10 * clips:,}, which is {large[name] / small[name]:.0f} times as long"
            )


def show_audit(checkouts, minutes, folder):
    """Each checkout builds its own dataset. All work is in other processes, which inherit this one's peak."""
    os.environ["FOICE_CACHE"] = str(folder / "cache")
    run_python(ROOT, "-c", LONG_CORPUS, folder / "source", minutes)
    eers = []
    for label, checkout in checkouts.items():
        run_foice(checkout, "build", folder / "source", "--out", folder / label, "--conditions", "clean")
        audit = run_foice(checkout, "audit", folder / label, "--json")
        found = json.loads(audit.output)
        eers.append((found["cue_eer"], [(each["kind"], each["generator"]) for each in found["findings"]]))
        print(f"{label}, the audit with a clip of {minutes} minutes: {audit.megabytes:.0f} MB")
    if len(eers) == 2:
        print("The findings are the same." if eers[0] == eers[1] else "The findings DIFFER.")


LONG_CORPUS = """
import shutil, sys
from pathlib import Path
import numpy as np
from foice_dataset import SAMPLE
from foice_dataset.audio import RATE, audio_files, decode, encode
source = Path(shutil.copytree(SAMPLE / "test", sys.argv[1]))
speech = np.concatenate([decode(path) for path in audio_files(source / "real")])
(source / "real/june/long.flac").write_bytes(encode(np.resize(speech, int(sys.argv[2]) * 60 * RATE)))
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", type=Path)
    parser.add_argument("--clips", type=int, default=5000, help="and ten times as many")
    parser.add_argument("--minutes", type=int, default=59)
    parser.add_argument("--time", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        print(json.dumps(timed(options.time)))
    else:
        print(processor())
        compared = {"released": options.released, "now": ROOT} if options.released else {"now": ROOT}
        show_steps(compared, options.clips)
        with tempfile.TemporaryDirectory() as temporary:
            show_audit(compared, options.minutes, Path(temporary))
