"""`foice metrics` and `foice compare` on simulated files of the size of ASVspoof 2021 DF, against a release.

python benchmarks/large_score_files.py --released CHECKOUT [--command compare] [--speakers 0]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from releases import ROOT, processor, run_foice

REAL_SHARE = 22_617 / 611_829


def write_files(folder, trials, attacks, speakers):
    """A key and two detectors' scores. With speakers the key is as the organisers', and without, a CSV."""
    rng = np.random.default_rng(0)
    is_fake = rng.random(trials) > REAL_SHARE
    attack, speaker = rng.integers(attacks, size=trials), rng.integers(max(speakers, 1), size=trials)
    ease = (
        np.where(is_fake, rng.uniform(1, 5, attacks)[attack], 0) + rng.normal(0, 0.3, speakers + 1)[speaker]
    )
    rows = [
        (f"S{who}", f"DF_E_{2_000_000 + row}", f"A{how:03}" if fake else "-", "spoof" if fake else "bonafide")
        for row, (who, how, fake) in enumerate(zip(speaker, attack, is_fake, strict=True))
    ]
    if speakers:
        header, line = "", "{} {} nocodec vcc2020 {} {} notrim eval traditional_vocoder - - - -\n"
    else:
        header, line = "id,attack,label\n", "{1},{2},{3}\n"
    (folder / "key.txt").write_text(header + "".join(line.format(*row) for row in rows))
    for name in "ab":
        scores = zip(rows, 2 * (ease + rng.normal(size=trials)) - 3, strict=True)
        (folder / f"{name}.txt").write_text("".join(f"{row[1]} {score:.6f}\n" for row, score in scores))


def eers(result):
    """Each row's EER, or difference in EER, with the ends of its interval."""
    if "comparisons" in result:
        return [[row["eer"]["difference"], *row["eer"]["interval"]] for row in result["comparisons"]]
    return [[row["eer"], *row["eer_interval"]] for row in (result, *result["by_generator"].values())]


def main(options, folder):
    write_files(folder, options.trials, options.attacks, options.speakers)
    files = [folder / "a.txt", folder / "b.txt"] if options.command == "compare" else [folder / "a.txt"]
    command = [options.command, *files, "--key", folder / "key.txt", "--json"]
    before, after = (run_foice(checkout, *command) for checkout in (options.released, ROOT))
    print(processor())
    print(f"{options.trials:,} trials, {options.attacks} attacks, {options.speakers} speakers")
    for name, run in (("released", before), ("now", after)):
        print(
            f"{name}: {run.seconds:.1f} s, of the processor {run.cpu_seconds:.1f} s, {run.megabytes:.0f} MB"
        )
    print(f"{before.seconds / after.seconds:.2f} times as fast")
    old, new = (np.array(eers(json.loads(run.output))) for run in (before, after))
    moved = np.abs(new - old)
    share = (moved[:, 1:].max(axis=1) / (old[:, 2] - old[:, 1])).max()
    print(
        f"largest change of an EER: {moved[:, 0].max():.1g}; of an interval's end: {share:.1%} of its width"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", type=Path, required=True)
    parser.add_argument("--command", choices=["metrics", "compare"], default="metrics")
    parser.add_argument("--trials", type=int, default=611_829)
    parser.add_argument("--attacks", type=int, default=110)
    parser.add_argument("--speakers", type=int, default=93, help="0 resamples clips")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
