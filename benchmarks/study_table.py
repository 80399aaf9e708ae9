"""The tables of docs/fine-tuning.md from finished studies: the mean over seeds, on clean audio.

python benchmarks/study_table.py RUN...
"""

import sys

import pandas as pd

from foice_eer_metric import measure
from foice_eval.results.rows import clips_by_row
from foice_eval.runs import Run

if __name__ == "__main__":
    for folder in sys.argv[1:]:
        run = Run.open(folder)
        training = {row["detector"]: row["training"] for row in run.results}
        clean = run.scores[run.scores.condition.str.startswith("clean")]
        # Another corpus has few clips of each attack, so its attacks are taken together.
        pooled = clean.assign(generator=clean.generator.where(clean.condition == "clean", clean.condition))
        rows = [
            {
                "training": training[detector],
                "generator": generator,
                **measure(clips.score, clips.label, warn=False),
            }
            for (detector, generator, *_), clips in clips_by_row(pooled)
        ]
        means = pd.DataFrame(rows).groupby(["generator", "training"])[
            ["eer", "recall", "frr", "balanced_accuracy"]
        ]
        print(folder, (100 * means.mean()).round(1).to_string(), sep="\n")
