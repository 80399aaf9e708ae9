"""The metric against scikit-learn, its memory, and the start-up of the command line.

python benchmarks/metric_speed.py SCORES KEY    # ASVspoof 2019 LA eval: 71,237 clips, higher means real
"""

import subprocess
import sys
from pathlib import Path

import evaluate
import numpy as np
from sklearn import metrics
from timing import peak_megabytes, race

import foice_eval
from foice_eer_metric import measure

MODULE = str(Path(__file__).parents[1] / "foice_eer_metric")
TEN_MILLION = f"""
import evaluate, numpy as np
rng = np.random.default_rng(0)
labels = rng.integers(0, 2, 10_000_000)
scores = rng.normal(size=len(labels))
scores[labels == 1] += SEPARATION
evaluate.load({MODULE!r}).compute(predictions=scores, references=labels)
"""


def roc_eer(labels, scores):
    frr, caught, _ = metrics.roc_curve(labels, scores)
    return np.interp(0, frr + caught - 1, frr)


def five_scores():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 1_000_000)
    scores, metric = rng.normal(2 * labels - 1, 1), evaluate.load(MODULE)

    def scikit_learn():
        called = scores >= 0
        counts = metrics.precision_recall_fscore_support(labels, called, average="binary")
        return roc_eer(labels, scores), metrics.accuracy_score(labels, called), counts

    seconds, _ = race(
        {"theirs": scikit_learn, "ours": lambda: metric.compute(predictions=scores, references=labels)}
    )
    print(f"1M rows: {seconds['theirs'] / seconds['ours']:.1f}x scikit-learn")
    for separation in ("2", "0"):  # overlapping classes give the longest curve
        peak = peak_megabytes("-c", TEN_MILLION.replace("SEPARATION", separation))
        print(f"10M rows, classes {separation} deviations apart: {peak:.0f} MB for the whole process")


def bootstrap(scores_file, key):
    table = foice_eval.metrics(scores_file, key=key, higher_is="real").scores
    scores, labels, speakers = table.score.to_numpy(), table.label.to_numpy(), table.speaker.tolist()
    rng = np.random.default_rng(0)

    def loop():
        draws = (rng.integers(len(labels), size=len(labels)) for _ in range(1000))
        return [roc_eer(labels[rows], scores[rows]) for rows in draws]

    ours = {
        "clips": lambda: measure(scores, labels, intervals=True),
        "speakers": lambda: measure(scores, labels, intervals=True, speakers=speakers),
    }
    seconds, _ = race({"loop": loop, **ours}, rounds=1)
    for unit in ours:
        print(f"1,000 resamples of {unit}: {seconds['loop'] / seconds[unit]:.0f}x a loop over roc_curve")


def command_line(scores_file, key):
    def foice(*arguments):
        return lambda: subprocess.run(
            [sys.executable, "-m", "foice_eval", *arguments], capture_output=True, check=True
        )

    seconds, _ = race(
        {
            "--help": foice("--help"),
            "metrics": foice("metrics", scores_file, "--key", key, "--higher-is=real"),
        }
    )
    for command, taken in seconds.items():
        print(f"foice {command}: {taken:.2f} s")


if __name__ == "__main__":
    files = Path(sys.argv[1]), Path(sys.argv[2])
    five_scores()
    bootstrap(*files)
    command_line(*files)
