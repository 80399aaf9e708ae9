"""How often the 95 % intervals hold the truth, on simulated scores whose true rates are known.

python benchmarks/interval_coverage.py [SIMULATIONS]
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from foice_eer_metric import compare, measure

RATES = ("eer", "far", "frr", "accuracy", "auc")
RESAMPLES = 200


class Design(NamedTuple):
    name: str
    real: list[int]  # each speaker's clips; the first number counts the clips of no known speaker
    fake: list[int]
    speaker_share: float = 0.3  # of the variance of the scores
    eer: float = 0.1
    hard_in_both: bool = False  # whether a speaker whose real clips are hard has hard fakes too


DESIGNS = [
    Design("100 real and 100 fake clips", [100], [100]),
    Design("1,000 of each", [1000], [1000], eer=0.02),
    Design("400 real clips, 3 fakes", [400], [3]),
    Design("400 real clips, 5 fakes", [400], [5]),
    Design("400 real clips, 5 fakes", [400], [5], eer=0.25),
    Design("400 real clips, 10 fakes", [400], [10], eer=0.03),
    Design("2 speakers, 50 clips of each class", [0, 50, 50], [0, 50, 50]),
    Design("3 speakers, 50 clips of each class", [0, *[50] * 3], [0, *[50] * 3]),
    Design("7 speakers, 50 clips of each class", [0, *[50] * 7], [0, *[50] * 7]),
    Design("7 speakers, 50 clips of each class", [0, *[50] * 7], [0, *[50] * 7], 0.6, 0.03),
    Design("7 speakers, each hard or easy in both classes", [0, *[50] * 7], [0, *[50] * 7], 0.5, 0.1, True),
    Design("6 speakers, 5 to 160 clips", [0, 5, 10, 20, 40, 80, 160], [0, 5, 10, 20, 40, 80, 160]),
    Design("60 speakers, 20 clips of each class", [0, *[20] * 60], [0, *[20] * 60], eer=0.03),
    Design("20 real speakers, unnamed fakes", [0, *[25] * 20], [300], 0.5),
    Design("3 real speakers, unnamed fakes", [0, *[50] * 3], [300]),
    Design("8 speakers, 200 unnamed clips", [100, *[10] * 8], [100, *[10] * 8]),
    Design("8 speakers, 200 unnamed clips", [100, *[25] * 8], [100, *[25] * 8], 0.0),
]


def simulate(design, simulations, rng):
    """The coverage of each rate and of a paired difference in EER and FRR, and the EER interval's width."""
    speakers = np.concatenate([np.repeat(np.arange(len(own)) - 1, own) for own in (design.real, design.fake)])
    labels = np.repeat([0, 1], [sum(design.real), sum(design.fake)])
    share, eer = np.where(speakers < 0, 0, design.speaker_share), design.eer

    def noise():
        effects = rng.normal(size=(speakers.max() + 2, 2))
        voices = (effects[:, :1] * [1, -1] if design.hard_in_both else effects)[speakers, labels]
        return np.sqrt(share) * voices + np.sqrt(1 - share) * rng.normal(size=len(labels))

    def centres(rate):
        return norm.isf(rate) * (2 * labels - 1)

    truth = [eer, eer, eer, 1 - eer, norm.cdf(np.sqrt(2) * norm.isf(eer)), 0.3 * eer, 0.3 * eer]
    options = {"score_type": "log_odds", "intervals": True, "resamples": RESAMPLES, "warn": False}
    ends, as_independent = [], []
    for _ in range(simulations):
        shared = noise()
        first = centres(eer) + shared
        second = centres(1.3 * eer) + 0.7 * shared + np.sqrt(1 - 0.7**2) * noise()
        result = measure(first, labels, speakers=speakers, **options)
        kinds = ("log_odds", "log_odds")
        paired = compare(first, second, labels, score_types=kinds, speakers=speakers, resamples=RESAMPLES)
        differences = [paired[name]["interval"] for name in ("eer", "frr")]
        ends.append([*(result[f"{name}_interval"] for name in RATES), *differences])
        if not design.speaker_share:
            as_independent.append(np.ptp(measure(first, labels, **options)["eer_interval"]))
    low, high = np.moveaxis(ends, -1, 0)
    width = (high - low)[:, 0].mean()
    relative = (
        f" ({width / np.mean(as_independent):.2f} times that without speakers)" if as_independent else ""
    )
    return ((low <= truth) & (truth <= high)).mean(axis=0), f"{100 * width:.1f}{relative}"


if __name__ == "__main__":
    simulations = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("design | speaker share | true EER", *RATES, "paired eer | paired frr | width of eer", sep=" | ")
    for seed, design in enumerate(DESIGNS):
        coverage, width = simulate(design, simulations, np.random.default_rng(seed))
        share = design.speaker_share if len(design.real) > 1 else 0
        figures = (f"{100 * each:.1f}" for each in coverage)
        print(design.name, share, design.eer, *figures, width, sep=" | ", flush=True)
