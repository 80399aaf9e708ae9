"""How often the 95 % intervals hold the truth, on simulated scores whose true rates are known."""

import numpy as np
from scipy.stats import norm

from foice_eer_metric import compare, measure

TRIALS = 1000
# Speakers, clips of each class a speaker, share of the variance that is the speaker's, true EER.
CASES = [
    (1, 100, 0.0, 0.10),
    (1, 1000, 0.0, 0.02),
    (1, 40, 0.0, 0.25),
    (30, 20, 0.0, 0.10),
    (8, 40, 0.3, 0.10),
    (20, 25, 0.3, 0.10),
    (60, 20, 0.3, 0.03),
    (20, 25, 0.6, 0.20),
]


def coverage(n_speakers, clips, speaker_share, eer, rng):
    labels = np.tile(np.repeat([0, 1], clips), n_speakers)
    speakers = np.repeat(np.arange(n_speakers), 2 * clips)

    def unit_noise():
        voices = rng.normal(size=(n_speakers, 2))[speakers, labels]
        return np.sqrt(speaker_share) * voices + np.sqrt(1 - speaker_share) * rng.normal(size=len(labels))

    def centres(rate):
        return norm.isf(rate) * (2 * labels - 1)

    auc = norm.cdf(np.sqrt(2) * norm.isf(eer))
    truth = {"eer": eer, "far": eer, "accuracy": 1 - eer, "f1": 1 - eer, "auc": auc}
    hits = dict.fromkeys([*truth, "difference"], 0)
    for _ in range(TRIALS):
        noise = unit_noise()
        first = centres(eer) + noise
        second = centres(1.3 * eer) + 0.7 * noise + np.sqrt(1 - 0.7**2) * unit_noise()
        result = measure(first, labels, intervals=True, speakers=speakers, resamples=300, warn=False)
        for name, value in truth.items():
            low, high = result[f"{name}_interval"]
            hits[name] += low <= value <= high
        low, high = compare(first, second, labels, speakers=speakers, resamples=300)["eer"]["interval"]
        hits["difference"] += low <= 0.3 * eer <= high
    return result["resampled"], [100 * count / TRIALS for count in hits.values()]


if __name__ == "__main__":
    print("speakers | clips | speaker share | EER | resampled | eer | far | accuracy | f1 | auc | difference")
    for seed, case in enumerate(CASES):
        unit, percentages = coverage(*case, np.random.default_rng(seed))
        print(*case, unit, *(f"{value:.1f}" for value in percentages), sep=" | ", flush=True)
