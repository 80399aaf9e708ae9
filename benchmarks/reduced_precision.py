"""What int8 and bfloat16 do to a detector's EER, decisions and ties.

python benchmarks/reduced_precision.py DETECTOR DATA

DATA is a folder from `foice build`. Scores are cached, so a detector that was evaluated is not run again.
"""

import argparse

import numpy as np

from foice_dataset.support.processes import machine
from foice_eer_metric import measure
from foice_eval import evaluate

CLIP = ["condition", "id"]


def eer(clips, column):
    return 100 * measure(clips[column], clips.label, score_type="log_odds", warn=False)["eer"]


def report(title, clips, threshold):
    before, after = eer(clips, "score"), eer(clips, "reduced")
    changed = ((clips.score >= threshold) != (clips.reduced >= threshold)).sum()
    moved = np.abs(clips.score - clips.reduced)
    print(
        f"  {title:24} EER {before:5.2f} to {after:5.2f} % ({after - before:+.2f})"
        f"  {changed} of {len(clips)} decisions changed"
        f"  {max(0, clips.score.nunique() - clips.reduced.nunique())} new ties"
        f"  log-odds moved by {moved.median():.3f} (median), {moved.max():.2f} (most)",
        flush=True,
    )


def main(detector, data, precisions, **options):
    full = evaluate(detector, data, **options)
    (described,) = full.provenance["detectors"].values()
    print(f"{detector} on {data}; {machine()}; decisions at {described['threshold']:.2f}")
    for precision in precisions:
        reduced = evaluate(detector, data, precision=precision, **options).scores
        clips = full.scores.join(reduced.set_index(CLIP).score.rename("reduced"), on=CLIP)
        for condition, own in clips.groupby("condition", sort=False):
            print(f"{precision}, {condition}")
            report("pooled", own, described["threshold"])
            for generator in own.generator[own.label == 1].unique():
                report(
                    generator, own[(own.label == 0) | (own.generator == generator)], described["threshold"]
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("detector")
    parser.add_argument("data")
    parser.add_argument("--precisions", nargs="+", default=["int8", "bfloat16"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--where", metavar="COLUMN=V,V", help="such as condition=clean")
    parser.add_argument("--limit", type=int, metavar="N", help="a balanced subset of N clips")
    parser.add_argument("--device", default="cpu")
    main(**vars(parser.parse_args()))
