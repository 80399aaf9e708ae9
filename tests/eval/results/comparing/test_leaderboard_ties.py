import numpy as np
import pandas as pd

from foice_eer_metric import measure
from foice_eval.results.comparing.leaderboard import leaderboard


def standings(skills, seed, datasets=("data",)):
    rng, labels = np.random.default_rng(seed), np.arange(200) % 2
    clips = pd.DataFrame({"id": np.arange(200), "label": labels, "speaker": "", "condition": "clean"})
    tables = [
        clips.assign(detector=str(at), dataset=dataset, score=rng.normal(skill * (labels - 0.5)))
        for at, skill in enumerate(skills)
        for dataset in datasets
    ]
    pooled = [{**own.iloc[0], **measure(own.score, labels, warn=False)} for own in tables]
    return leaderboard(pd.concat(tables), pooled)


def test_equal_detectors_stay_tied_however_many_there_are():
    assert (
        sum(not all(each["tied_with_best"] for each in standings([1.5] * 8, seed)) for seed in range(8)) <= 1
    )


def test_a_worse_detector_is_not_tied_and_its_interval_says_so():
    *best, last = standings([3, 3, 1], 0, ("one", "two"))
    assert (last["detector"], last["rank"], last["tied_with_best"]) == ("2", 3, False)
    assert 0 < last["behind_best"][0] < last["mean_eer"] - best[0]["mean_eer"] < last["behind_best"][1]
    assert all(each["tied_with_best"] and each["behind_best"][0] <= 0 for each in best)
