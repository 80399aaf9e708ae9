"""How often a study or a leaderboard finds a difference that is not there, and how often one that is.

python benchmarks/false_findings.py [SIMULATIONS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm

from foice_eer_metric import measure
from foice_eval.results.comparing.leaderboard import leaderboard
from foice_eval.results.comparing.study import ROLES, find_changes

EER = 0.15
SPEAKER_SHARE = 0.2  # of the variance of the scores
CORRELATION = 0.7  # of two detectors' scores of one clip
SETTINGS = {"dataset": "data", "threshold": 0.0, "method": "interpolated", "score_type": "log_odds"}


def simulate_scores(rng, eers, n_speakers, n_fake, conditions=("clean",)):
    """`eers[detector]` lists each generator's true EER. There are 400 real clips."""
    n_generators = len(next(iter(eers.values())))
    generator = np.repeat(np.arange(-1, n_generators), [400, *[n_fake] * n_generators])
    speaker, label = np.arange(len(generator)) % max(n_speakers, 1), (generator >= 0).astype(int)
    share = SPEAKER_SHARE if n_speakers else 0

    def noise():
        voices = rng.normal(size=(speaker.max() + 1, 2))[speaker, label]
        return np.sqrt(share) * voices + np.sqrt(1 - share) * rng.normal(size=len(label))

    clips = pd.DataFrame({"id": np.arange(len(label)), "label": label, "dataset": "data"}).assign(
        generator=np.where(label, generator.astype(str), "real"),
        speaker=speaker.astype(str) if n_speakers else "",
    )
    shared, tables = noise(), []
    for (name, rates), condition in product(eers.items(), conditions):
        centres = label * 2 * norm.isf(rates)[generator] - norm.isf(EER)
        score = centres + np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * noise()
        tables.append(clips.assign(detector=name, condition=condition, score=score))
    return pd.concat(tables, ignore_index=True)


def finds_a_loss(rng, after, n_speakers, n_fake, methods=("plain",), conditions=("clean",)):
    """Whether a study reports any loss at all. The first generator is the target, and the second is seen."""
    eers = {"base": [EER] * len(after)} | dict.fromkeys(methods, after)
    rows = [
        {"detector": name, "training": name, "base": "base", "condition": condition, **SETTINGS}
        | {"generator": str(number), "role": ROLES[min(number, 2)]}
        for name, number, condition in product(eers, range(len(after)), conditions)
    ]
    _, findings, cells = find_changes(rows, simulate_scores(rng, eers, n_speakers, n_fake, conditions))
    directions = [each[key]["direction"] for each in findings for key in (*ROLES, "false_alarms", "missed")]
    return "worse" in directions + [cell[key] for cell in cells for key in ("separation", "operating_point")]


def breaks_a_tie(rng, eers, n_speakers):
    scores = simulate_scores(rng, {str(at): [eer] for at, eer in enumerate(eers)}, n_speakers, 400)
    pooled = [
        {"detector": name, "condition": "clean", **SETTINGS, "eer": measure(own.score, own.label)["eer"]}
        for name, own in scores.groupby("detector")
    ]
    return not all(standing["tied_with_best"] for standing in leaderboard(scores, pooled))


SEVERAL = ("plain", "expert"), ("clean", "noisy", "denoised")
CASES = {
    "3 generators, no change": (finds_a_loss, [EER] * 3, 0, 100),
    "3 generators, 6 speakers, no change": (finds_a_loss, [EER] * 3, 6, 100),
    "3 generators, 20 speakers, 2 methods, 3 conditions, no change": (
        finds_a_loss,
        [EER] * 3,
        20,
        100,
        *SEVERAL,
    ),
    "43 generators, no change": (finds_a_loss, [EER] * 43, 0, 20),
    "43 generators, 20 speakers, no change": (finds_a_loss, [EER] * 43, 20, 20),
    "3 generators, the unseen one rises to 25 %": (finds_a_loss, [EER, EER, 0.25], 0, 100),
    "3 generators, 20 speakers, the unseen one rises to 25 %": (finds_a_loss, [EER, EER, 0.25], 20, 100),
    "3 generators, 6 speakers, the unseen one rises to 40 %": (finds_a_loss, [EER, EER, 0.4], 6, 100),
    "43 generators, all unseen ones rise to 20 %": (finds_a_loss, [EER, EER, *[0.2] * 41], 0, 20),
    "43 generators, one rises to 50 %": (finds_a_loss, [*[EER] * 42, 0.5], 0, 20),
    "Leaderboard of 3 equal detectors": (breaks_a_tie, [EER] * 3, 0),
    "Leaderboard of 8 equal detectors, 20 speakers": (breaks_a_tie, [EER] * 8, 20),
    "Leaderboard of 3 detectors, one at 20 %": (breaks_a_tie, [EER, EER, 0.2], 0),
}

if __name__ == "__main__":
    simulations = int(sys.argv[1]) if sys.argv[1:] else 200
    for seed, (name, (run, *design)) in enumerate(CASES.items()):
        rng = np.random.default_rng(seed)
        count = simulations if "no change" in name or "equal" in name else simulations // 4
        found = sum(run(rng, *design) for _ in range(count))
        print(f"{name}: {found} of {count} ({found / count:.1%})", flush=True)
